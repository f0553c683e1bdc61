"""The places in a shader that a pass watches. The log and the state refer to them by number."""

from enum import Enum, auto
from typing import NamedTuple

from workbench.analysis.lines.source_map import SourcePlace
from workbench.instrument.shapes import Pieces


class Act(Enum):
    START = auto()
    """Its value is the invocation's subgroup."""
    BARRIER = auto()
    """Its value tells which execution of the barrier this is."""
    SUBGROUP_BARRIER = auto()
    """Its value is a number that grows with each, and is the same for all who take part."""
    BLOCK = auto()
    READ = auto()
    WRITE = auto()
    ATOMIC_READ = auto()
    ATOMIC_WRITE = auto()
    ATOMIC_UPDATE = auto()


WRITING = (Act.WRITE, Act.ATOMIC_WRITE, Act.ATOMIC_UPDATE)
READING = (Act.READ, Act.ATOMIC_READ, Act.ATOMIC_UPDATE)
ATOMIC = (Act.ATOMIC_READ, Act.ATOMIC_WRITE, Act.ATOMIC_UPDATE)


class Tile(NamedTuple):
    """A cooperative matrix in memory. Each of its lines has the site's pieces."""

    lines: int
    by_workgroup: bool


class Site(NamedTuple):
    act: Act
    place: SourcePlace | None = None
    variable: str = ""
    shared: bool = False
    """Whether the event's home is a shared variable, and not an extent."""
    pieces: Pieces = ()
    levels: tuple[tuple[int, int], ...] = ()
    tile: Tile | None = None
    """For a cooperative matrix, whose event's value is the bytes from one line to the next."""

    def index_at(self, address: int) -> int | tuple[int, ...] | None:
        """The indices that lead to this address."""
        found = []
        for offset, stride in self.levels:
            address -= offset
            if stride:
                index, address = divmod(address, stride)
                found.append(index)
        return tuple(found) if len(found) > 1 else next(iter(found), None)


class Check(NamedTuple):
    """An access whose indices are checked."""

    place: SourcePlace | None
    variable: str
    verb: str
    memory: str
    """"buffer", "image", "shared array", "local array" and so on."""
    bounds: tuple[tuple[str, bool], ...]
    """What each index is called, and whether it is signed."""
