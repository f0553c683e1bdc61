"""A job that is ready on a device, with what it reads, writes and returns."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from workbench.execution.memory import Memory
from workbench.measuring.checks import Tolerance, check
from workbench.model.errors import ArgumentError
from workbench.model.jobs import Job
from workbench.model.options import Settings
from workbench.model.packing import Reader
from workbench.model.results import Outputs
from workbench.workers.session import Session

POISON = 0x7FFA7FFA
"""NaN as a half, a float and a double, and an unlikely integer."""
BACKSTOP_S = 5.0
"""The worker keeps a dispatch's deadline itself; the parent waits this much longer."""


class Held(NamedTuple):
    """An argument on the device. `read` is None for the user's own buffer or texture."""

    memory: Memory
    read: Reader | None
    float_bytes: int
    origin: Any


class Use(NamedTuple):
    held: Held
    reads: bool
    writes: bool
    name: str
    write_only: bool = False
    """As declared, even if no store is left in the code."""


class _Output(NamedTuple):
    holds: list[Held]
    member: str | None
    gather: Callable[[list[Any]], Any] | None


class Prepared:
    """A job in the worker, released with this object."""

    def __init__(self, session: Session, number: int) -> None:
        self.session, self.number = session, number

    def run(self, timeout_s: float) -> None:
        self.session.call("run", self.number, timeout_s, timeout_s=timeout_s + BACKSTOP_S)

    def __del__(self) -> None:
        self.session.dropped.append(("job", self.number))


class Plan:
    """`originals` is shared by the plans of one workspace."""

    def __init__(self, session: Session, originals: dict[Memory, Memory]) -> None:
        self.session, self._originals = session, originals
        self.uses: list[Use] = []
        self._outputs: dict[Any, _Output] = {}

    def returns(
        self,
        key: Any,
        holds: list[Held],
        member: str | None,
        gather: Callable[[list[Any]], Any] | None,
    ) -> None:
        self._outputs[key] = _Output(holds, member, gather)

    def prepare(self, job: Job, timeout_s: float) -> None:
        written = {id(use.held.origin) for use in self.uses if use.writes}
        copies: dict[int, Memory] = {}
        for held, _, _, name, _ in self.uses if len(job.dispatches) > 1 else ():
            shared = hasattr(held.origin, "shape") and (
                held.read is None or id(held.origin) in written
            )
            if shared and copies.setdefault(id(held.origin), held.memory) is not held.memory:
                raise ArgumentError(
                    f"{name} is shared by steps that declare different layouts for it. "
                    "Declare it alike in both, or share a wb.buffer made from bytes."
                )
        self.dispatches, self.identity = len(job.order), job
        self.job = Prepared(self.session, self.session.call("prepare", job, timeout_s=timeout_s))

    @property
    def keys(self) -> list[Any]:
        """The keys of the outputs."""
        return list(self._outputs)

    def memories(self, keys: Iterable[Any]) -> list[Memory]:
        """Where the outputs with these keys are; nothing if one of them is no output."""
        if not self._outputs.keys() >= set(keys):
            return []
        return [held.memory for key in keys for held in self._outputs[key].holds]

    def outputs(self, settings: Settings, download: bool = False) -> Outputs:
        """With `download`, the user's buffers come as arrays too."""
        values: dict[int, Any] = {}

        def value(held: Held) -> Any:
            if held.read is None and not download:
                return held.origin
            if id(held) not in values:
                values[id(held)] = (
                    held.origin.numpy() if held.read is None else held.read(held.memory.download())
                )
            return values[id(held)]

        outputs = Outputs()
        outputs.options = settings
        for key, (holds, member, gather) in self._outputs.items():
            parts = [value(each) if member is None else value(each)[member] for each in holds]
            outputs[key] = gather(parts) if gather else parts[0]
        return outputs

    @property
    def float_bytes(self) -> dict[Any, int]:
        """The size of the floats that each output is stored in."""
        return {key: output.holds[0].float_bytes for key, output in self._outputs.items()}

    def check(self, outputs: Outputs, expect: Mapping[Any, Any], tolerance: Tolerance) -> None:
        check(outputs, expect, tolerance, self.float_bytes)

    def _written(self, read_first: bool) -> list[Memory]:
        """What is written, and either is or is not read before that."""
        # An output whose stores were all compiled out must be poisoned too, or that would pass.
        inputs = {use.held.memory for use in self.uses if use.reads or not use.write_only}
        first: dict[Memory, bool] = {}
        written: dict[Memory, None] = {}
        for use in self.uses:
            memory = use.held.memory
            writes = use.writes or memory not in inputs
            first.setdefault(memory, use.reads or not writes)
            if writes:
                written[memory] = None
        return [memory for memory in written if first[memory] == read_first]

    def remember(self) -> None:
        """Keep a copy of all that will be written, so that it can be restored."""
        new = [m for m in self._written(True) + self._written(False) if m not in self._originals]
        copies = {memory: Memory(memory.spec).allocate(self.session) for memory in new}
        if copies:
            self.session.call("copy", [(m.number, copy.number) for m, copy in copies.items()])
        self._originals.update(copies)

    def restores(self) -> tuple[tuple[int, int], ...]:
        """The copies that make a repeat do the same work."""
        return tuple((self._originals[m].number, m.number) for m in self._written(True))

    def reset(self, poison: bool = False) -> None:
        """Put back all that any plan of the workspace wrote, and poison this one's pure outputs."""
        pairs = [(copy.number, memory.number) for memory, copy in self._originals.items()]
        fills = [(memory.number, POISON) for memory in self._written(False) if poison]
        if pairs:
            self.session.call("copy", pairs, fills)
