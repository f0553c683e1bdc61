"""Checking a candidate without a download, where it gives the very bits that passed before."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from workbench.api.compiling import load
from workbench.api.shader import Shader
from workbench.execution.memory import Memory
from workbench.execution.plans import Prepared
from workbench.model.interface import STORAGE_BUFFER
from workbench.model.jobs import BufferSpec, Descriptor, Dispatch, Job
from workbench.toolchain.paths import PACKAGE
from workbench.workers.session import Session

_GROUPS = (4096, 1, 1)
_WORTH_IT_BYTES = 1 << 18


@cache
def _shader() -> Shader:
    return load(PACKAGE / "analysis" / "probes" / "differs.glsl", target_env="vulkan1.1")


class Verified:
    """Copies, on the device, of outputs that have just passed a check."""

    def __init__(self, outputs: Sequence[Memory], session: Session) -> None:
        self._outputs, self._session = list(outputs), session
        self._copies = [Memory(BufferSpec(each.nbytes)).allocate(session) for each in outputs]
        # The shader reads buffers, so an image is first copied into one.
        self._linear = [
            each
            if isinstance(each.spec, BufferSpec)
            else Memory(BufferSpec(each.nbytes)).allocate(session)
            for each in outputs
        ]
        self._flag = Memory(BufferSpec(4)).allocate(session)
        self._copy_to(self._copies)
        pairs = [(a.number, b.number) for a, b in zip(self._linear, self._copies, strict=True)]
        program = _shader()._program(session.info)
        dispatches = tuple(
            Dispatch(
                program,
                tuple(
                    Descriptor(0, binding, 0, STORAGE_BUFFER, number, None)
                    for binding, number in enumerate((*pair, self._flag.number))
                ),
                b"",
                _GROUPS,
            )
            for pair in pairs
        )
        self._job = Prepared(
            session, session.call("prepare", Job(dispatches, tuple(range(len(pairs)))))
        )

    @staticmethod
    def suits(outputs: Sequence[Memory], session: Session) -> bool:
        """Whether these are whole words, and large enough for a download to matter."""
        most = session.info.limits["maxStorageBufferRange"]
        return sum(each.nbytes for each in outputs) >= _WORTH_IT_BYTES and all(
            each.nbytes % 4 == 0 and each.nbytes <= most for each in outputs
        )

    def matches(self, outputs: Sequence[Memory], timeout_s: float) -> bool:
        if list(outputs) != self._outputs:
            return False
        self._copy_to(self._linear)
        self._flag.upload(self._session, np.zeros(4, np.uint8))
        self._job.run(timeout_s)
        return not self._flag.download().any()

    def _copy_to(self, targets: list[Memory]) -> None:
        pairs = zip(self._outputs, targets, strict=True)
        if copies := [(a.number, b.number) for a, b in pairs if a is not b]:
            self._session.call("copy", copies)
