"""The shadows of shared memory. They lie in a buffer, as the shader may fill all shared memory."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from workbench.instrument.accesses.guarding import Access
from workbench.instrument.shapes import Shape
from workbench.instrument.writer import AddedBuffer, Word
from workbench.khronos.spirv import Op
from workbench.sanitizer.values.passes import ValuePass
from workbench.sanitizer.values.reports import Reports


class SharedShadows:
    """Lays out a workgroup's slot: a word for each narrowest scalar that fits in `homes`."""

    def __init__(self, rewriter: ValuePass, reports: Reports, homes: Collection[int]) -> None:
        self.rewriter, self.reports = rewriter, reports
        self.words = AddedBuffer(rewriter.writer, rewriter.launch.free_binding + 3)
        self.slot_words = 0
        self._homes: dict[int, tuple[int, int]] = {}
        for home in sorted(homes):
            kinds = [rewriter.module.held_by(each) for each in rewriter.code.aliases_of(home)]
            grain = min(map(self._narrowest, kinds))
            self._homes[home] = self.slot_words, grain
            nbytes = max(rewriter.pointers.shapes.nbytes(Shape(each)) for each in kinds)
            self.slot_words += -(-nbytes // grain)

    def access(self, home: int) -> "SharedAccess":
        return SharedAccess(self, *self._homes[home])

    def _narrowest(self, kind: int) -> int:
        shadows = self.rewriter.shadows
        if not (count := shadows.count(kind)):
            return self.rewriter.pointers.shapes.nbytes(Shape(kind))
        return min(map(self._narrowest, {shadows.part_type(kind, at) for at in range(count)}))


class SharedAccess:
    """The shadows of one access. Make it before, have it `note` the access, and then use it.

    The variable's shadows start at the word `first` of a slot, with one for every `grain` bytes.
    """

    def __init__(self, memory: SharedShadows, first: int, grain: int) -> None:
        self._memory, self._first, self._grain = memory, first, grain
        self._writer, self._shadows = memory.rewriter.writer, memory.rewriter.shadows
        self._shapes = memory.rewriter.pointers.shapes
        self._happened, self._address, self._stride = (self._writer.local_cell() for _ in range(3))
        self._happened.set(0)
        self._access: Access

    def note(self, access: Access) -> None:
        self._access = access
        self._happened.set(1)
        self._address.set(access.location.address)
        self._stride.set(access.location.stride or 0)

    def load(self, kind: int) -> int:
        """The shadow of what was loaded. All of a cooperative matrix gets any element's origin."""
        writer, shadows, own = self._writer, self._shadows, self._shadows.type_for(kind)
        found = shadows.temporary(own, shadows.clean(kind))
        with self._with_slot():
            if shadows.is_cooperative(kind):
                with self._in_tile() as word:
                    so_far = writer.compute(
                        Op.CompositeExtract, writer.value(Op.Load, own, found), 0
                    )
                    origin = shadows.greatest([so_far, self._memory.words.atomic_load(word)])
                    writer.emit(Op.Store, found, shadows.spread(kind, origin))
            else:
                writer.emit(Op.Store, found, self._load(self._shape(kind), 0))
        return writer.value(Op.Load, own, found)

    def store(self, kind: int, shadow: int) -> None:
        origin = self._shadows.merged(kind, shadow)
        self._ask_for_slot(origin)
        with self._with_slot():
            if self._shadows.is_cooperative(kind):
                with self._in_tile() as word:
                    self._memory.words.atomic_store(word, origin)
            else:
                self._store(self._shape(kind), 0, shadow)

    def add(self, kind: int, origin: Word) -> None:
        """Note an atomic, after which a scalar has its old origin or this one."""
        self._ask_for_slot(origin)
        with self._with_slot():
            for each in self._words_of(self._shape(kind), 0):
                self._memory.words.atomic(Op.AtomicUMax, each, origin)

    def _ask_for_slot(self, origin: Word) -> None:
        if not self._shadows.is_clean(origin.id):
            with self._writer.when(origin > 0):
                self._memory.reports.want_slot()

    @contextmanager
    def _with_slot(self) -> Iterator[None]:
        with self._writer.when((self._happened.get() > 0) & (self._memory.reports.slot() > 0)):
            yield

    def _shape(self, kind: int) -> Shape:
        return self._access.ref.shape._replace(type=kind)

    def _load(self, shape: Shape, offset: int) -> int:
        if self._shadows.count(shape.type):
            parts = [self._load(part, offset + at) for part, at in self._shapes.parts(shape)]
            return self._shadows.joined(shape.type, parts)
        words = self._words_of(shape, offset)
        return self._shadows.greatest([self._memory.words.atomic_load(e) for e in words]).id

    def _store(self, shape: Shape, offset: int, shadow: int) -> None:
        if self._shadows.count(shape.type):
            for index, (part, at) in enumerate(self._shapes.parts(shape)):
                self._store(part, offset + at, self._shadows.part(shape.type, shadow, index))
        else:
            for each in self._words_of(shape, offset):
                self._memory.words.atomic_store(each, Word(self._writer, shadow))

    @contextmanager
    def _in_tile(self) -> Iterator[Word]:
        """A loop over the words for a cooperative matrix."""
        tile, ((_, line_bytes),) = self._access.site.tile, self._access.site.pieces
        assert tile is not None
        across = -(-line_bytes // self._grain)
        with self._writer.counting(0, tile.lines * across) as number:
            line = number // across
            yield self._word_at(line * self._stride.get()) + (number - line * across)

    def _word_at(self, offset: Word | int) -> Word:
        start = (self._memory.reports.slot() - 1) * self._memory.slot_words + self._first
        return start + (self._address.get() + offset) // self._grain

    def _words_of(self, scalar: Shape, offset: int) -> list[Word]:
        first = self._word_at(offset)
        return [first + each for each in range(-(-self._shapes.nbytes(scalar) // self._grain))]
