"""What a dispatch needs on the device, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from workbench.workload.storage import Kind

Gather = Callable[[list[Any]], Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Demand:
    """One value that a dispatch needs on the device."""

    value: Any
    kind: Kind
    name: str
    descriptor: str = ""
    """Its kind of descriptor; empty behind a pointer."""
    reads: bool
    writes: bool
    """These two say what the code does, and the next two what the source declares."""
    writable: bool
    write_only: bool = False
    assembled: bool = False
    """Whether `value` is a mapping made here, out of several keys of `args`."""
    targets: tuple["Demand", ...] | None = None
    """For a block that holds addresses, what they point to."""

    @property
    def touches(self) -> bool:
        """Whether it is written, or is an output that a check poisons."""
        return self.writes or (self.writable and not self.reads)


class Returned(NamedTuple):
    """An output: one member of these, or all. `gather` joins an array of descriptors."""

    demands: list[Demand]
    member: str | None
    gather: Gather | None
