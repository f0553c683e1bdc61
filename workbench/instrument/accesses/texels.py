"""Telling which texel of which image a shader reads or writes."""

from collections.abc import Sequence

from workbench.instrument import numbers
from workbench.instrument.accesses.images import LEVEL
from workbench.instrument.blocks import Routine
from workbench.instrument.launches import Occasion
from workbench.instrument.pointers import Bound, Pointers
from workbench.instrument.scribe import Scribe
from workbench.instrument.writer import Cell, Word, Writer
from workbench.khronos.spirv import Op


class TexelMarks:
    """An image goes by its index in the occasion's `images`.

    A function that takes an image finds that index in a cell, which its caller sets.
    """

    def __init__(
        self, writer: Writer, pointers: Pointers, scribe: Scribe, occasion: Occasion
    ) -> None:
        self._writer, self._pointers, self._scribe = writer, pointers, scribe
        self._occasion = occasion
        self._parameters: dict[int, Cell] = {}

    def parameters_of(self, routine: Routine) -> list[Cell | None]:
        """For each parameter of a function, its cell; None if it is no image."""
        cells = []
        for _, (kind, parameter) in routine.opening[1:]:
            if self._holds_images(kind) and parameter not in self._parameters:
                self._parameters[parameter] = self._writer.cell()
            cells.append(self._parameters.get(parameter))
        return cells

    def index_of(self, pointer: int) -> Word | None:
        """Which image a pointer leads to; None if that cannot be told."""
        writer, module = self._writer, self._writer.module
        root, _, links = self._pointers.chain(pointer)
        if root in self._parameters:
            first = self._parameters[root].get()
        elif root in module.variables and module.place_of(root) in self._occasion.first_images:
            first = writer.word(self._occasion.first_images[module.place_of(root)])
        else:
            return None
        for _, (element, *_) in links:
            first += numbers.as_index(writer, element)
        return (first < len(self._occasion.images)).pick(first, 0)

    def mark(self, image: Word, bounds: Sequence[Bound], written: bool) -> None:
        """Mark a texel for a trace."""
        self._scribe.mark_bit(self.number_of(image, bounds), written)

    def number_of(self, image: Word, bounds: Sequence[Bound]) -> Word:
        """The number of the texel whose coordinates, and perhaps level, are those of `bounds`."""
        level, texel = self._writer.word(0), self._writer.word(0)
        for each in reversed(bounds):
            if each.what == LEVEL:
                level = each.index
            else:
                texel = texel * each.limit + each.index
        return self._scribe.first_texel(image, level) + texel

    def _holds_images(self, type_id: int) -> bool:
        op, words = self._writer.module.types[type_id]
        if op == Op.TypePointer:
            return self._holds_images(words[1])
        if op in (Op.TypeArray, Op.TypeRuntimeArray):
            return self._holds_images(words[0])
        return op in (Op.TypeImage, Op.TypeSampledImage)
