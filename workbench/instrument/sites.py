"""The places in a shader that a pass watches. The log and the state refer to them by number."""

from enum import Enum, IntEnum, auto
from typing import NamedTuple

from workbench.instrument.shapes import Pieces
from workbench.spirv.source_map import SourcePlace


class Act(Enum):
    START = auto()
    """Its value is the invocation's subgroup, and its address the lane in that."""
    BARRIER = auto()
    """Its value tells which execution of the barrier this is."""
    SUBGROUP_BARRIER = auto()
    """Its value is a stamp, which grows with each. Its address is the first invocation of those
    that take part. Both are the same for all of them."""
    FENCE = auto()
    """A memory barrier, at which nobody waits."""
    BLOCK = auto()
    READ = auto()
    WRITE = auto()
    ATOMIC_READ = auto()
    ATOMIC_WRITE = auto()
    ATOMIC_UPDATE = auto()
    ATOMIC_SWAP = auto()
    """It reads, but what it writes does not depend on that."""
    OUTCOME = auto()
    """It follows an atomic. Its address is the value that was found, and its value the one left."""


ORDERS_BUFFERS, ORDERS_SHARED, ORDERS_IMAGES = 0x40, 0x100, 0x800
"""The storage classes among memory semantics: UniformMemory, WorkgroupMemory and ImageMemory."""
ORDERS_ALL = ORDERS_BUFFERS | ORDERS_SHARED | ORDERS_IMAGES
FENCING = (Act.BARRIER, Act.SUBGROUP_BARRIER, Act.FENCE)
OVERWRITING = (Act.WRITE, Act.ATOMIC_WRITE, Act.ATOMIC_SWAP)
WRITING = (*OVERWRITING, Act.ATOMIC_UPDATE)
READING = (Act.READ, Act.ATOMIC_READ, Act.ATOMIC_UPDATE, Act.ATOMIC_SWAP)
ATOMIC = (Act.ATOMIC_READ, Act.ATOMIC_WRITE, Act.ATOMIC_UPDATE, Act.ATOMIC_SWAP)


class Reach(IntEnum):
    """The scopes of the memory model, from the narrowest to the widest."""

    INVOCATION = 0
    SUBGROUP = 1
    WORKGROUP = 2
    DEVICE = 3


class Semantics(NamedTuple):
    """The scope of a barrier, a fence or an atomic, and the storage classes that it orders."""

    scope: Reach = Reach.INVOCATION
    released: int = 0
    acquired: int = 0

    def releases(self, classes: int) -> bool:
        return self.scope > Reach.INVOCATION and self.released & classes == classes

    def acquires(self, classes: int) -> bool:
        return self.scope > Reach.INVOCATION and self.acquired & classes == classes


class Tile(NamedTuple):
    """A cooperative matrix in memory. Each of its lines has the site's pieces."""

    lines: int
    by_workgroup: bool
    is_shared_out: bool = False
    """Whether each invocation tells of other pieces of it. If not, all tell of the whole."""


class Selector(NamedTuple):
    """An index with its stride; or a member with its offset, and a stride of 0."""

    offset: int
    stride: int
    member: str = ""


class Site(NamedTuple):
    act: Act
    place: SourcePlace | None = None
    variable: str = ""
    shared: bool = False
    """Whether the event's home is a shared variable, and not an extent."""
    pieces: Pieces = ()
    selectors: tuple[Selector, ...] = ()
    tile: Tile | None = None
    """For a cooperative matrix, whose event's value is the bytes from one line to the next."""
    semantics: Semantics = Semantics()
    coherence: Reach = Reach.DEVICE
    """For an access, among which invocations a release and an acquire can carry its data."""
    is_texel: bool = False
    whole: int | None = None
    """In a trace, the same for sites that may be parts of one access of the source."""

    @property
    def storage_class(self) -> int:
        """For an access, the bit that memory semantics have for its memory."""
        if self.shared:
            return ORDERS_SHARED
        return ORDERS_IMAGES if self.is_texel else ORDERS_BUFFERS

    def is_atomic_within(self, scope: Reach) -> bool:
        return self.act in ATOMIC and self.semantics.scope >= scope

    def element_at(self, address: int) -> tuple[str, list[int]]:
        """What an access at this address is to, as the source would write it; and its indices."""
        text, indices = self.variable, []
        following = [*(each.stride for each in self.selectors[1:]), 0]
        for (offset, stride, member), inner in zip(self.selectors, following, strict=False):
            address -= offset
            if stride:
                # In a row-major matrix, the inner index has the longer stride.
                indices.append((address % inner if inner > stride else address) // stride)
                address -= indices[-1] * stride
                text += f"[{indices[-1]}]"
            elif member:
                text += f".{member}"
        return text, indices


class Check(NamedTuple):
    """An access whose indices are checked."""

    place: SourcePlace | None
    variable: str
    verb: str
    memory: str
    """"buffer", "image", "shared array", "local array" and so on."""
    bounds: tuple[tuple[str, bool], ...] = ()
    """What each index is called, and whether it is signed."""
    robust_as: frozenset[str] = frozenset()
    """The names by which it can be allowed as robust; none if robust access would not help."""
    is_matrix: bool = False
    """Whether it loads or stores a cooperative matrix."""
