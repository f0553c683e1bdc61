"""Checking a candidate without a download, where it gives the very bits that passed before."""

from collections.abc import Sequence

from workbench.device.device import Device
from workbench.device.handles import Resource
from workbench.device.jobs import BufferSpec, Descriptor, Job, JobStep
from workbench.measure.probes import probe
from workbench.shader.program import program_for
from workbench.spirv.interface import STORAGE_BUFFER

_GROUPS = (4096, 1, 1)
_WORTH_IT_BYTES = 1 << 18


class Verified:
    """Copies, on the device, of outputs as they are now."""

    def __init__(
        self, outputs: Sequence[Resource], device: Device, compile_timeout_s: float
    ) -> None:
        self._outputs, self._device = list(outputs), device
        self._copies = [device.create(BufferSpec(each.spec.nbytes)) for each in outputs]
        # The shader reads buffers, so an image is first copied into one.
        self._linear = [device.linear(each) for each in outputs]
        self._flag = device.create(BufferSpec(4))
        device.copy(zip(outputs, self._copies, strict=True))
        program, dispatches = program_for(probe("differs"), device.info), []
        for pair in zip(self._linear, self._copies, strict=True):
            descriptors = tuple(
                Descriptor(0, binding, 0, STORAGE_BUFFER, each.number, None)
                for binding, each in enumerate((*pair, self._flag))
            )
            dispatches.append(JobStep(program, descriptors, b"", _GROUPS))
        job = Job(tuple(dispatches), tuple(range(len(dispatches))))
        self._job = device.prepare(job, compile_timeout_s)

    @staticmethod
    def suits(outputs: Sequence[Resource], device: Device) -> bool:
        """Whether these are whole words, and large enough for a download to matter."""
        most = device.info.limits["maxStorageBufferRange"]
        sizes = [each.spec.nbytes for each in outputs]
        return sum(sizes) >= _WORTH_IT_BYTES and all(n % 4 == 0 and 0 < n <= most for n in sizes)

    def matches(self, outputs: Sequence[Resource], timeout_s: float) -> bool:
        if list(outputs) != self._outputs:
            return False
        device = self._device
        device.copy(zip(outputs, self._linear, strict=True))
        device.fill([self._flag], 0)
        device.run(self._job, timeout_s)
        return not device.read(self._flag).any()
