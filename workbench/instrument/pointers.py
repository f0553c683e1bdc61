"""Following a pointer back to its variable: which bytes it means, and what must hold for it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from workbench.errors import UnsupportedError
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.numbers import as_index
from workbench.instrument.ranges import IndexRanges
from workbench.instrument.shapes import Pieces, Shape, Shapes
from workbench.instrument.sites import Act, Selector, Site, Tile
from workbench.instrument.writer import Bool, Word, Writer
from workbench.khronos.spirv import Decoration, Op, StorageClass
from workbench.spirv.constants import Constants, scalar_type
from workbench.spirv.module import ACCESS_CHAINS, Module, Words, name_in
from workbench.spirv.raw_buffers import MARK
from workbench.spirv.source_map import SourcePlace

BUFFERS = (StorageClass.StorageBuffer, StorageClass.Uniform)
IN_MEMORY = (*BUFFERS, StorageClass.Workgroup, StorageClass.PhysicalStorageBuffer)
"""What other invocations can reach too."""
POINTERS = (Op.TypePointer, Op.TypeUntypedPointerKHR)
UNTYPED_CHAINS = (Op.UntypedAccessChainKHR, Op.UntypedInBoundsAccessChainKHR)
ARRAYS = (Op.TypeArray, Op.TypeRuntimeArray)
DESCRIPTOR = "the index of the descriptor"
ADDRESS, BYTE, LAST_BYTE = "address", "byte", "last byte"
"""What the bounds are called that are not on an index."""
_ORDINALS = {0: "the index", 1: "the second index", 2: "the third index"}


@dataclass(frozen=True)
class Bound:
    """A check: `index` must be less than `limit`. `what` is the index's name in a message."""

    what: str
    index: Word
    limit: Word | int
    signed: bool = False
    is_end: bool = False
    """Whether the limit is the end of a bound buffer or image, which robust access guards too."""
    extent: Word | None = None
    """The one that an address is measured from."""
    follows_data: bool = False
    """Whether other members precede the array, so that a negative index would reach those."""

    def only_if(self, condition: Bool) -> "Bound":
        """This bound, failing only where the condition holds too."""
        index, limit = condition.pick(self.index, 0), condition.pick(self.limit, 1)
        return replace(self, index=index, limit=limit)


class Chain(NamedTuple):
    root: int
    storage: int
    links: tuple[tuple[int | None, Words], ...] = ()
    """Each access chain's indices, after the type that it takes its base for, if it says."""


@dataclass
class MemoryRef:
    """What a pointer points to. Only what is `IN_MEMORY` has an address."""

    storage: int
    root: int
    name: str
    shape: Shape
    bounds: list[Bound] = field(default_factory=list)
    offset: int = 0
    terms: list[Word] = field(default_factory=list)
    """Its address is the sum of the offset and these."""
    selectors: list[Selector] = field(default_factory=list)
    aliases: set[str] = field(default_factory=set)
    """The other names that a user may know its binding by."""
    endless: tuple[Bound, int] | None = None
    """The index of a runtime array, whose limit is not known yet, and its stride. It is no term."""
    extents: range = range(0)
    element: Word | None = None
    """Which of the extents, for an array of descriptors."""

    def site(
        self, act: Act, place: SourcePlace | None, pieces: Pieces, tile: Tile | None, nbytes: int
    ) -> Site:
        """The site of an access here. Memory reached by address is taken as items of `nbytes`."""
        is_physical = self.storage == StorageClass.PhysicalStorageBuffer
        selectors = (Selector(0, nbytes),) if is_physical else tuple(self.selectors)
        is_shared = self.storage == StorageClass.Workgroup
        return Site(act, place, self.name, is_shared, pieces, selectors, tile)


class Pointers:
    """Follows a function's pointers, as `note` is shown its instructions in order."""

    def __init__(
        self, writer: Writer, constants: Constants, launch: LaunchInfo, ranges: IndexRanges
    ) -> None:
        self._writer, self._module = writer, writer.module
        self._constants, self._launch = constants, launch
        self._ranges = ranges
        self.shapes = Shapes(self._module, constants)
        self._chains: dict[int, Chain] = {}

    def note(self, op: int, words: Words) -> None:
        """Learn of a pointer that an instruction derives from another."""
        if op in ACCESS_CHAINS or op in UNTYPED_CHAINS:
            stated = None if op in ACCESS_CHAINS else words[2]
            base, *indices = words[3 if stated else 2 :]
            chain = self.chain(base)
            self._chains[words[1]] = chain._replace(links=(*chain.links, (stated, indices)))
        elif op == Op.CopyObject and words[2] in self._chains.keys() | self._module.variables:
            self._chains[words[1]] = self.chain(words[2])

    def chain(self, pointer: int) -> Chain:
        return self._chains.get(pointer) or Chain(pointer, self._module.storage_of(pointer) or 0)

    def name_of(self, pointer: int) -> str:
        """The name of the variable that a pointer leads into."""
        root = self.chain(pointer).root
        name = self._module.names.get(root, "").removesuffix(MARK)
        is_bound = self._module.decoration(root, Decoration.Binding) is not None
        return name or (str(self._module.place_of(root)) if is_bound else f"%{root}")

    def bound(self, what: str, index: int, limit: Word | int) -> Bound:
        signed = scalar_type(self._module, self._module.type_of[index]).kind == "i"
        return Bound(what, as_index(self._writer, index), limit, signed)

    def resolve(self, pointer: int) -> MemoryRef:
        """Find what a pointer points to, and write the code that computes its indices."""
        module, (root, storage, links) = self._module, self.chain(pointer)
        is_physical = storage == StorageClass.PhysicalStorageBuffer
        if storage in IN_MEMORY and not is_physical and root not in module.variables:
            raise UnsupportedError(
                f"It chooses among pointers to {name_in(StorageClass, storage)} memory as it runs "
                "(variable pointers), which cannot be followed."
            )
        held = module.pointee(root)
        ref = MemoryRef(storage, root, self.name_of(root), Shape(held))
        if storage in BUFFERS:
            ref.extents = self._launch.bound.get(self._module.place_of(root), range(0))
            ref.aliases = {str(module.place_of(root))}
        picks_descriptor = storage in BUFFERS and module.types[held][0] in ARRAYS
        names_member = storage in (*BUFFERS, StorageClass.PushConstant) or is_physical
        for stated, indices in links:
            ref.shape = Shape(stated) if stated else ref.shape
            for index in indices:
                op, words = module.types[ref.shape.type]
                if picks_descriptor:
                    ref.bounds.append(self.bound(DESCRIPTOR, index, len(ref.extents)))
                    ref.shape, ref.element = Shape(words[0]), ref.bounds[-1].index
                    picks_descriptor = False
                elif op == Op.TypeStruct:
                    self._to_member(ref, self._constants.integer(index), names_member)
                    names_member = False
                else:
                    self._to_item(ref, index)
        return ref

    def _to_member(self, ref: MemoryRef, index: int, is_named: bool) -> None:
        module, struct = self._module, ref.shape.type
        members, member = module.types[struct][1], module.names.get((struct, index), "")
        member = member if member[:1].isalpha() else ""
        if is_named:
            block, instance = module.names.get(struct, ""), module.names.get(ref.root)
            ref.aliases |= {block, member, ref.name, f"{block}.{member}"}
            if member:
                ref.name = f"{ref.name}.{member}" if instance else member
        offset = 0
        if ref.storage in IN_MEMORY:
            ref.shape, offset = self.shapes.member(ref.shape, index)
        else:
            ref.shape = Shape(members[index])
        ref.offset += offset
        ref.selectors.append(Selector(offset, 0, "" if is_named else member))

    def _to_item(self, ref: MemoryRef, index: int) -> None:
        whole, in_memory = ref.shape.type, ref.storage in IN_MEMORY
        (op, words), length = self._module.types[whole], self.shapes.length(whole)
        ref.shape, stride = self.shapes.level(ref.shape) if in_memory else (Shape(words[0]), 1)
        what = _ORDINALS.get(sum(each.stride > 0 for each in ref.selectors), "a later index")
        ref.selectors.append(Selector(0, stride))
        known = self._constants.integer(index) if index in self._module.constants else -1
        if length is not None and 0 <= known < length:
            ref.offset += known * stride
        elif op == Op.TypeRuntimeArray:
            ref.endless = replace(self.bound(what, index, 0), follows_data=ref.offset > 0), stride
        elif op == Op.TypeCooperativeMatrixKHR:
            if not self._ranges.is_in_matrix(index, whole):
                held = self._writer.compute(Op.CooperativeMatrixLengthKHR, whole)
                ref.bounds.append(self.bound(what, index, held))
        elif length is not None:
            bound = self.bound(what, index, length)
            if not self._ranges.is_below(index, length):
                ref.bounds.append(bound)
            if in_memory:
                ref.terms.append(bound.index * stride)


def shared_blocks(module: Module) -> list[int]:
    """The shared variables that are blocks, and so all lie at the same address."""
    return [
        variable
        for variable, each in module.variables.items()
        if each.storage == StorageClass.Workgroup
        and module.decoration(each.held or 0, Decoration.Block) is not None
    ]


def passes_pointers(module: Module, to: Collection[int]) -> bool:
    """Whether a function takes a pointer into one of these storage classes."""
    taken = (words[1:] for op, words in module.types.values() if op == Op.TypeFunction)
    kinds = (module.types[each] for parameters in taken for each in parameters)
    return any(op in POINTERS and words[0] in to for op, words in kinds)
