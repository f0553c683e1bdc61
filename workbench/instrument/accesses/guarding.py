"""Checking each access against its bounds, and skipping it where it is outside them."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import ClassVar, NamedTuple

from workbench.instrument import numbers
from workbench.instrument.abi import StateLayout
from workbench.instrument.accesses import instructions
from workbench.instrument.accesses.callbacks import called_back
from workbench.instrument.accesses.images import TEXEL_ACCESSES, texel_bounds
from workbench.instrument.accesses.instructions import TileUse, Use
from workbench.instrument.accesses.locating import Location, Locator
from workbench.instrument.accesses.parts import UsedParts
from workbench.instrument.accesses.scattering import Scatter, Scatters
from workbench.instrument.accesses.skipping import only_if
from workbench.instrument.accesses.tensor_layouts import exposed_layouts
from workbench.instrument.accesses.texels import ImageHandles
from workbench.instrument.blocks import Routine, Statement
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.operands import TENSOR_ACCESSES
from workbench.instrument.pointers import BUFFERS, DESCRIPTOR, IN_MEMORY, Bound, MemoryRef, Pointers
from workbench.instrument.probes import Probes
from workbench.instrument.ranges import IndexRanges
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.shapes import Pieces
from workbench.instrument.sites import WRITING, Act, Check, Site
from workbench.instrument.writer import Bool, Word, all_of
from workbench.khronos.spirv import Dim, Op, StorageClass
from workbench.spirv.module import Words, name_in
from workbench.spirv.source_map import SourcePlace

_MEMORIES = {
    **dict.fromkeys((*BUFFERS, StorageClass.PhysicalStorageBuffer), "buffer"),
    StorageClass.Workgroup: "shared variable",
    StorageClass.PushConstant: "push constant",
}
_TAKE_POINTERS = {Op.FunctionCall: slice(3, None), Op.ArrayLength: slice(2, 3)}
_PICK_LANES = (Op.VectorExtractDynamic, Op.VectorInsertDynamic)


class Access(NamedTuple):
    """An access within its bounds, to memory that other invocations can reach too."""

    site: Site
    ref: MemoryRef
    location: Location
    value: int | None
    pointer: int
    is_scattered: bool = False
    """Whether it is a piece of an access by a tensor layout, or of a cooperative vector's."""


class TexelAccess(NamedTuple):
    """An access to a texel that is within its image."""

    image: int
    bounds: list[Bound]
    act: Act
    place: SourcePlace | None


_Observations = list[Callable[[], None]]
"""Each writes the code that tells of an access, where that is within its bounds."""


class Guard(Rewriter):
    """A pass that skips accesses out of bounds: a load gives zero. `observe` is shown the rest."""

    follows: ClassVar[Collection[int]] = (*BUFFERS, StorageClass.Workgroup)
    unrolls_itself = True
    is_optimized = False  # The optimiser would take longer than the run.

    def __init__(self, data: bytes, launch: LaunchInfo, layout: StateLayout) -> None:
        data, states = exposed_layouts(data, launch.constants)
        super().__init__(data, launch)
        self.called_back = called_back(self.called, self.routines)
        """The functions that only the driver calls. They must not get subgroup operations."""
        self.called = [*self.called, *self.called_back]
        self.layout, self.probes = layout, Probes(self, layout)
        self._ranges = IndexRanges(self)
        self.pointers = Pointers(self.writer, self.constants, launch, self._ranges)
        self.sites: list[Site] = []
        self.checks: list[Check] = []
        self.unseen: dict[str, str] = {}
        """The variables that some instruction reaches unwatched, each with that instruction."""
        # Compiling the unrolled checks would take a CPU driver longer than running them.
        self.unrolls = not launch.on_cpu
        self._locator = Locator(self.writer, self.pointers, self.probes, launch)
        self._handles = ImageHandles(self.module)
        self._scatters = Scatters(self, self.pointers, self._locator, states)
        self._used = UsedParts(self)
        self._unused_swaps: set[int] = set()

    def observe(self, access: Access) -> None:
        """Write the code that tells of an access. It runs only where that is within bounds."""

    def wants(self, ref: MemoryRef) -> bool:
        """Whether `observe` has a use for accesses there. If not, a costly walk is left out."""
        return True

    def observe_texel(self, access: TexelAccess) -> None:
        """Called as `observe` is, for an image."""

    def overlook(self, statement: Statement, ref: MemoryRef) -> None:
        """Called for an instruction that reaches memory in a way that is not modelled."""
        self.unseen[ref.name] = f"Op{name_in(Op, statement.op)}"

    def report(self, check: Check, bounds: Sequence[Bound], fails: Bool) -> None:
        """Write the code that tells of a check where it `fails`. The access is skipped anyway."""
        with self.writer.when(fails):
            self.probes.fault(len(self.checks), bounds)
        self.checks.append(check._replace(bounds=tuple((e.what, e.signed) for e in bounds)))

    def pointer_behind(self, image: int) -> int:
        """The pointer that an image was loaded through, or else the value that it came from."""
        return self._handles.behind.get(image, image)

    def add_site(self, site: Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1

    def begin(self) -> None:
        self.probes.begin()

    def end(self) -> None:
        self.probes.end()

    def enter_routine(self, routine: Routine) -> None:
        self._unused_swaps = instructions.unused_swaps(routine)
        routine.keep_rolled(TENSOR_ACCESSES)  # Their checks are long, and slow to compile.

    def take(self, statement: Statement) -> None:
        op, words, place = statement
        if op == Op.Variable and words[1] in self._ranges.variables and len(words) == 3:
            words = [*words, self.writer.constant(Op.ConstantNull, self.module.pointee(words[1]))]
        self.pointers.note(op, words)
        self._handles.note(op, words)
        if op == Op.AccessChain and self._handles.is_pointer(words[2]):
            self._choose_descriptor(statement)
            return
        checks: list[Bool | None] = []
        seen: _Observations = []
        if op in TEXEL_ACCESSES:
            at, options = TEXEL_ACCESSES[op]
            act = Act.WRITE if op == Op.ImageWrite else Act.READ
            checks.append(self._texel(words[at], words[at + 1], words[options:], act, place, seen))
        elif uses := instructions.uses_in(op, words):
            tile = instructions.tile_use(self.module, self.constants, op, words)
            checks += [self._use(each, tile, place, seen) for each in uses]
        elif scatters := list(self._scatters.of(statement)):
            checks += [self._scatter(each, statement, seen) for each in scatters]
        elif op in _TAKE_POINTERS:
            checks += self._arguments(words[_TAKE_POINTERS[op]], place)
        elif op in _PICK_LANES:
            lanes = numbers.lane_count(self.module, self.module.type_of[words[2]])
            bound = self.pointers.bound("the index", words[-1], lanes)
            self._check([bound], Check(place, "", "read", "vector"))
        else:
            for pointer in instructions.unknown_uses_in(op, words):
                if self.module.storage_of(pointer) in IN_MEMORY:
                    self.overlook(statement, self.pointers.resolve(pointer))

        def write(own: Words) -> None:
            for observe in seen:
                observe()
            self.writer.emit(op, *own)

        if conditions := [each for each in checks if each]:
            only_if(all_of(conditions), statement, write)
        else:
            write(words)

    def _choose_descriptor(self, statement: Statement) -> None:
        """Check the index into an array of images. The first stands in for one that is missing."""
        op, (kind, result, array, index, *_), place = statement
        count = self.launch.descriptors.get(self.module.place_of(array), 0)
        if array not in self.module.variables:
            count = self.pointers.shapes.length(self.module.pointee(array)) or 0
        bound = self.pointers.bound(DESCRIPTOR, index, count)
        holds = self._check([bound], Check(place, self.pointers.name_of(array), "point", "array"))
        self.writer.emit(op, kind, result, array, holds.pick(bound.index, 0).id)

    def _texel(
        self,
        image: int,
        coordinate: int,
        options: Words,
        act: Act,
        place: SourcePlace | None,
        seen: _Observations,
    ) -> Bool:
        bounds = texel_bounds(self.writer, self.pointers, image, coordinate, options)
        seen.append(lambda: self.observe_texel(TexelAccess(image, bounds, act, place)))
        pointer, verb = self.pointer_behind(image), "write" if act in WRITING else "read"
        name, root = self.pointers.name_of(pointer), self.pointers.chain(pointer).root
        known_as = frozenset([name, str(self.module.place_of(root))])
        dimensions = self.module.types[self.module.type_of[image]][1][1]
        memory = "texel buffer" if dimensions == Dim.Buffer else "image"
        return self._check(bounds, Check(place, name, verb, memory, robust_as=known_as))

    def _arguments(self, arguments: Words, place: SourcePlace | None) -> list[Bool | None]:
        """Check the pointers that are passed to a function, which checks only what it adds."""
        checked = (StorageClass.Function, StorageClass.Private, *BUFFERS)
        refs = (self.pointers.resolve(e) for e in arguments if self.module.storage_of(e) in checked)
        return [self._check_ref(each, each.bounds, "point", place) for each in refs]

    def _use(
        self, use: Use, tile: TileUse | None, place: SourcePlace | None, seen: _Observations
    ) -> Bool | None:
        verb = "write" if use.act in WRITING else "read"
        if use.pointer in self._handles.texels:
            _, _, variable, coordinate, *_ = self._handles.texels[use.pointer]
            image = self.writer.value(Op.Load, self.module.pointee(variable), variable)
            self._handles.behind[image] = self._handles.behind[use.pointer]
            return self._texel(image, coordinate, (), use.act, place, seen)
        if self._handles.is_pointer(use.pointer):
            return None
        ref = self.pointers.resolve(use.pointer)
        if ref.storage not in IN_MEMORY or use.pointer in self._scatters.decoders.into_blocks:
            return self._check_ref(ref, ref.bounds, verb, place)
        access = self._access(use, tile, ref, place)
        seen.append(lambda: self.observe(access))
        bounds = [*ref.bounds, *access.location.bounds]
        return self._check_ref(ref, bounds, verb, place, is_matrix=tile is not None)

    def _scatter(self, scatter: Scatter, statement: Statement, seen: _Observations) -> Bool | None:
        ref, place = scatter.ref, statement.place

        def visit(address: Word, nbytes: int) -> None:
            site = ref.site(scatter.act, place, ((0, nbytes),), scatter.tile, nbytes)
            location = Location(scatter.home, address, [])
            self.observe(Access(site, ref, location, None, scatter.pointer, is_scattered=True))

        if not scatter.is_whole:
            self.overlook(statement, ref)
        if scatter.walk and self.wants(ref):
            seen.append(functools.partial(scatter.walk, visit))
        verb, bounds = "write" if scatter.act in WRITING else "read", ref.bounds + scatter.bounds
        return self._check_ref(ref, bounds, verb, place, is_matrix=scatter.tile is not None)

    def _access(
        self, use: Use, tile: TileUse | None, ref: MemoryRef, place: SourcePlace | None
    ) -> Access:
        shapes, shape = self.pointers.shapes, ref.shape
        pieces: Pieces
        if tile is not None:
            location = self._locator.of_tile(use.pointer, ref, tile)
            pieces = ((0, tile.line_bytes),)
        else:
            if use.value is not None:  # An untyped pointer does not tell the type.
                shape = shape._replace(type=self.module.type_of[use.value])
            location = self._locator.of_value(use.pointer, ref, shapes.nbytes(shape))
            used = self._used.of(use.value) if use.act == Act.READ and use.value else ()
            pieces = shapes.pieces_at(shape, used) or shapes.pieces(shape)
        act = Act.ATOMIC_WRITE if use.value in self._unused_swaps else use.act
        site = ref.site(act, place, pieces, tile.tile if tile else None, shapes.nbytes(shape))
        return Access(site, ref, location, use.value, use.pointer)

    def _check_ref(
        self,
        ref: MemoryRef,
        bounds: list[Bound],
        verb: str,
        place: SourcePlace | None,
        is_matrix: bool = False,
    ) -> Bool | None:
        """Check an access. Bounds that robust access guards are a check apart, to be allowed."""
        memory = _MEMORIES.get(ref.storage, "local variable")
        check = Check(place, ref.name, verb, memory, is_matrix=is_matrix)
        holds = None
        inner = [each for each in bounds if not each.is_end]
        # Robust access does not keep a negative index from the members before the array.
        inner += [e.only_if(e.index > 0x7FFFFFFF) for e in bounds if e.is_end and e.follows_data]
        if inner:
            holds = self._check(inner, check)
        if ends := [each for each in bounds if each.is_end]:
            known_as = frozenset({ref.name, *ref.aliases} - {""})
            holds = self._check(ends, check._replace(robust_as=known_as), holds)
        return holds

    def _check(self, bounds: Sequence[Bound], check: Check, earlier: Bool | None = None) -> Bool:
        """Whether these bounds hold, and the `earlier` ones, whose failure was reported before."""
        holds = all_of([each.index < each.limit for each in bounds])
        self.report(check, bounds, ~holds & earlier if earlier else ~holds)
        return holds & earlier if earlier else holds
