"""Checking each access against its bounds, and skipping it where it is outside them."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from workbench.analysis.lines.source_map import SourcePlace
from workbench.compiler.spirv import Words, name_in
from workbench.instrument import accesses, journal, numbers
from workbench.instrument.accesses import TileUse, Use
from workbench.instrument.blocks import Routine, Statement
from workbench.instrument.images import TEXEL_ACCESSES, texel_bounds
from workbench.instrument.journal import Scribe, StateLayout
from workbench.instrument.launches import Occasion
from workbench.instrument.pointers import BUFFERS, IN_MEMORY, POINTERS, Bound, Pointers, Spot
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.shapes import Pieces, Shape, joined
from workbench.instrument.sites import WRITING, Check, Site
from workbench.instrument.writer import Truth, Word
from workbench.khronos.spirv import TYPED, Decoration, Op, StorageClass

BUFFER, IMAGE = "buffer", "image"
_MEMORIES = {
    **dict.fromkeys((*BUFFERS, StorageClass.PhysicalStorageBuffer), BUFFER),
    StorageClass.Workgroup: "shared variable",
    StorageClass.PushConstant: "push constant",
}
_PASS_HANDLES = (Op.Load, Op.Image, Op.SampledImage, Op.CopyObject, Op.ImageTexelPointer)


class Access(NamedTuple):
    """One that is within its bounds, to memory that other invocations can reach too."""

    site: Site
    spot: Spot
    home: Word | int
    """The extent's index, or the shared variable's."""
    address: Word
    value: int | None
    stride: Word | None
    """For a cooperative matrix, the bytes from one line to the next."""


class Guard(Rewriter):
    """A load that is skipped gives zero. Subclasses are shown the others, in `observe`."""

    def __init__(self, data: bytes, occasion: Occasion, layout: StateLayout) -> None:
        super().__init__(data, occasion)
        self.layout, self.scribe = layout, Scribe(self, layout)
        self.pointers = Pointers(self.writer, self.constants, occasion)
        self.sites: list[Site] = []
        self.checks: list[Check] = []
        self.unseen: dict[str, str] = {}
        """The variables that some instruction reaches unwatched, each with that instruction."""
        # Compiling the unrolled checks would take a CPU driver longer than running them.
        self.unrolls = not occasion.on_cpu
        self._shared: dict[int, int] = {}
        self._handles: dict[int, str] = {}
        self._texels: dict[int, Words] = {}
        self._lanes: dict[int, set[int]] = {}

    def observe(self, access: Access) -> None:
        raise NotImplementedError

    def add_site(self, site: Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1

    def begin(self) -> None:
        self.scribe.begin()

    def end(self) -> None:
        self.scribe.end()

    def enter_routine(self, routine: Routine) -> None:
        self._lanes = accesses.lanes_used(routine, self.module)

    def take(self, statement: Statement) -> None:
        op, words, place = statement
        self.pointers.note(op, words)
        if op in _PASS_HANDLES:
            self._note_handle(op, words)
        if op == Op.AccessChain and self._is_handle(words[2]):
            self._choose_descriptor(statement)
            return
        checks: list[Truth | None] = []
        seen: list[Access] = []
        if op in TEXEL_ACCESSES:
            at, options = TEXEL_ACCESSES[op]
            verb = "write" if op == Op.ImageWrite else "read"
            checks.append(self._texel(words[at], words[at + 1], words[options:], verb, place))
        elif uses := accesses.uses_in(op, words):
            tile = accesses.tile_use(self.module, self.constants, op, words)
            checks += [self._use(each, tile, place, seen) for each in uses]
        elif op in (Op.FunctionCall, Op.ExtInst):
            checks += self._arguments(words[3 if op == Op.FunctionCall else 4 :], place)
        else:
            for pointer in accesses.unknown_uses_in(op, words):
                if self.pointers.storage_of(pointer) in IN_MEMORY:
                    self.unseen[self.pointers.spot(pointer).name] = f"Op{name_in(Op, op)}"

        def write(own: Words) -> None:
            for each in seen:
                self.observe(each)
            self.writer.emit(op, *own)

        if conditions := [each for each in checks if each]:
            self._only_if(functools.reduce(operator.and_, conditions), statement, write)
        else:
            write(words)

    def _is_handle(self, pointer: int) -> bool:
        return self.pointers.storage_of(pointer) == StorageClass.UniformConstant

    def _note_handle(self, op: int, words: Words) -> None:
        if self._is_handle(words[2]):
            self._handles[words[1]] = self.pointers.name_of(words[2])
        elif words[2] in self._handles:
            self._handles[words[1]] = self._handles[words[2]]
        if op == Op.ImageTexelPointer:
            self._texels[words[1]] = words

    def _choose_descriptor(self, statement: Statement) -> None:
        """No image can stand in for one that is missing, but the first of the array."""
        op, (kind, result, array, index, *_), place = statement
        count = self.occasion.descriptors.get(self.module.place_of(array), 0)
        if array not in self.module.variables:
            count = self.pointers.shapes.length(self._pointee(array)) or 0
        bound = self.pointers.bound("descriptor", index, count)
        holds = self._check([bound], self.pointers.name_of(array), "use", "array of images", place)
        self.writer.emit(op, kind, result, array, holds.pick(bound.index, 0).id)

    def _pointee(self, pointer: int) -> int:
        return self.module.types[self.module.type_of[pointer]][1][1]

    def _texel(
        self, image: int, coordinate: int, options: Words, verb: str, place: SourcePlace | None
    ) -> Truth:
        bounds = texel_bounds(self.writer, self.pointers, image, coordinate, options)
        name = self._handles.get(image) or self.pointers.name_of(image)
        return self._check(bounds, name, verb, IMAGE, place)

    def _arguments(self, arguments: Words, place: SourcePlace | None) -> list[Truth | None]:
        """A function checks what it adds to a pointer, but not the pointer that it was given."""
        local = (StorageClass.Function, StorageClass.Private)
        spots = (self.pointers.spot(e) for e in arguments if self.pointers.storage_of(e) in local)
        return [
            self._check(s.bounds, s.name, "use", "local variable", place) for s in spots if s.bounds
        ]

    def _use(
        self, use: Use, tile: TileUse | None, place: SourcePlace | None, seen: list[Access]
    ) -> Truth | None:
        verb = "write" if use.act in WRITING else "read"
        if use.pointer in self._texels:
            _, _, variable, coordinate, *_ = self._texels[use.pointer]
            image = self.writer.value(Op.Load, self._pointee(variable), variable)
            self._handles[image] = self._handles[use.pointer]
            return self._texel(image, coordinate, (), verb, place)
        if self._is_handle(use.pointer):
            return None
        spot = self.pointers.spot(use.pointer)
        if spot.storage in IN_MEMORY:
            seen.append(self._access(use, tile, spot, place))
        memory = _MEMORIES.get(spot.storage, "local variable")
        return self._check(spot.bounds, spot.name, verb, memory, place) if spot.bounds else None

    def _access(
        self, use: Use, tile: TileUse | None, spot: Spot, place: SourcePlace | None
    ) -> Access:
        """Adds to the spot's bounds those that depend on where its memory ends."""
        writer, stride = self.writer, None
        pieces = ((0, tile.line_bytes),) if tile else self._pieces(use, spot.shape)
        span = writer.word(sum(pieces[-1]) if pieces else 0)
        if tile is not None:
            items = numbers.as_index(writer, tile.stride) if tile.stride else writer.word(0)
            stride = items * self.pointers.shapes.nbytes(spot.shape)
            span += stride * (tile.tile.lines - 1)
        address = functools.reduce(operator.add, spot.terms, writer.word(spot.offset))
        home: Word | int
        if spot.storage == StorageClass.PhysicalStorageBuffer:
            writer.require(extension="SPV_KHR_physical_storage_buffer")
            home, address = self.scribe.find(*numbers.halves_of(writer, use.pointer))
            spot.levels = [(0, sum(pieces[-1]))]
            room = _room(self.scribe.about(home, journal.NBYTES), span)
            spot.bounds.append(Bound("address", address, room, False))
        else:
            home, nbytes = self._home(spot)
            if spot.endless is not None:
                bound, step = spot.endless
                limit = (_room(nbytes, address + span) + (step - 1)) // step
                spot.bounds.insert(spot.element is not None, replace(bound, limit=limit))
                address += bound.index * step
            elif tile is not None:
                spot.bounds.append(Bound("byte", address, _room(nbytes, span), False))
        is_shared = spot.storage == StorageClass.Workgroup
        levels, lines = tuple(spot.levels), tile.tile if tile else None
        site = Site(use.act, place, spot.name, is_shared, pieces, levels, lines)
        return Access(site, spot, home, address, use.value, stride)

    def _pieces(self, use: Use, shape: Shape) -> Pieces:
        shapes = self.pointers.shapes
        if use.value is not None:  # An untyped pointer does not tell.
            shape = shape._replace(type=self.module.type_of[use.value])
        if use.act in WRITING or use.value not in self._lanes:
            return shapes.pieces(shape)
        lane, stride = shapes.level(shape)
        return joined([(each * stride, shapes.nbytes(lane)) for each in self._lanes[use.value]])

    def _home(self, spot: Spot) -> tuple[Word | int, Word]:
        """Which extent or shared variable it is in, and the size of that."""
        writer = self.writer
        if spot.storage == StorageClass.Workgroup:
            held = self.module.held_by(spot.root)
            # Shared blocks all start at the same address.
            is_block = self.module.decoration(held, Decoration.Block) is not None
            home = self._shared.setdefault(0 if is_block else spot.root, len(self._shared))
            return home, writer.word(self.pointers.shapes.nbytes(Shape(held)))
        if not spot.extents:
            return 0, writer.word(0)
        if spot.element is None:
            return spot.extents[0], writer.word(self.occasion.extents[spot.extents[0]].nbytes)
        extent = (spot.element < len(spot.extents)).pick(spot.element, 0) + spot.extents[0]
        return extent, self.scribe.about(extent, journal.NBYTES)

    def _check(
        self, bounds: Sequence[Bound], name: str, verb: str, memory: str, place: SourcePlace | None
    ) -> Truth:
        holds = functools.reduce(operator.and_, [each.index < each.limit for each in bounds])
        with self.writer.when(~holds):
            self.scribe.fault(len(self.checks), bounds)
        named = tuple((each.what, each.signed) for each in bounds)
        self.checks.append(Check(place, name, verb, memory, named))
        return holds

    def _only_if(self, holds: Truth, statement: Statement, write: Callable[[Words], None]) -> None:
        writer, module, (op, words, _) = self.writer, self.module, statement
        if op not in TYPED or words[0] == writer.void:
            with writer.when(holds):
                write(words)
            return
        (kind, result), inner, skipped = words[:2], writer.new_id(), writer.block
        module.type_of[inner] = kind
        is_narrow = numbers.is_for_storage_only(module, kind)
        with writer.when(holds):
            write([kind, inner, *words[2:]])
            inner, done = numbers.widened(writer, inner) if is_narrow else inner, writer.block
        merged = module.type_of[inner]
        zero = writer.constant(Op.Undef if self._has_pointer(kind) else Op.ConstantNull, merged)
        if is_narrow:
            chosen = writer.value(Op.Phi, merged, inner, done, zero, skipped)
            writer.emit(numbers.conversion_of(module, kind), kind, result, chosen)
        else:
            writer.emit(Op.Phi, kind, result, inner, done, zero, skipped)

    def _has_pointer(self, type_id: int) -> bool:
        op, words = self.module.types[type_id]
        parts = {Op.TypeStruct: words, Op.TypeArray: words[:1]}.get(op, ())
        return op in POINTERS or any(map(self._has_pointer, parts))


def _room(nbytes: Word, span: Word) -> Word:
    """At how many addresses something of this span can start."""
    return (span <= nbytes).pick(nbytes - span + 1, 0)
