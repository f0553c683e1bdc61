"""Telling which texel of which image a shader reads or writes."""

from collections.abc import Sequence

from workbench.instrument import numbers
from workbench.instrument.accesses.images import LEVEL
from workbench.instrument.blocks import Routine
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.pointers import Bound, Pointers
from workbench.instrument.probes import Probes
from workbench.instrument.writer import Cell, Word, Writer
from workbench.khronos.spirv import Op, StorageClass
from workbench.spirv.module import Module, Words


class TexelMarks:
    """Numbers texels, and images by their index in the launch's `images`.

    A function that takes an image finds that index in a cell, which its caller sets.
    """

    def __init__(
        self, writer: Writer, pointers: Pointers, probes: Probes, launch: LaunchInfo
    ) -> None:
        self._writer, self._pointers, self._probes = writer, pointers, probes
        self._launch = launch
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
        elif root in module.variables and module.place_of(root) in self._launch.first_images:
            first = writer.word(self._launch.first_images[module.place_of(root)])
        else:
            return None
        for _, (element, *_) in links:
            first += numbers.as_index(writer, element)
        return (first < len(self._launch.images)).pick(first, 0)

    def number_of(self, image: Word, bounds: Sequence[Bound]) -> Word:
        """The number of the texel whose coordinates, and perhaps level, are those of `bounds`."""
        level, texel = self._writer.word(0), self._writer.word(0)
        for each in reversed(bounds):
            if each.what == LEVEL:
                level = each.index
            else:
                texel = texel * each.limit + each.index
        return self._probes.first_texel(image, level) + texel

    def _holds_images(self, type_id: int) -> bool:
        op, words = self._writer.module.types[type_id]
        if op == Op.TypePointer:
            return self._holds_images(words[1])
        if op in (Op.TypeArray, Op.TypeRuntimeArray):
            return self._holds_images(words[0])
        return op in (Op.TypeImage, Op.TypeSampledImage)


_PASS_HANDLES = (Op.Load, Op.Image, Op.SampledImage, Op.CopyObject, Op.ImageTexelPointer)


class ImageHandles:
    """Follows an image back to the pointer that it was loaded through."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self.behind: dict[int, int] = {}
        """For an image, the pointer that it was loaded through."""
        self.texels: dict[int, Words] = {}
        """For a pointer to a texel, the words of the instruction that made it."""

    def is_pointer(self, value: int) -> bool:
        """Whether it points to an image or a sampler, or to an array of those."""
        return self._module.storage_of(value) == StorageClass.UniformConstant

    def note(self, op: int, words: Words) -> None:
        """Learn of an instruction that may pass an image on."""
        if op not in _PASS_HANDLES:
            return
        if self.is_pointer(words[2]):
            self.behind[words[1]] = words[2]
        elif words[2] in self.behind:
            self.behind[words[1]] = self.behind[words[2]]
        elif op in (Op.Image, Op.SampledImage):
            self.behind[words[1]] = words[2]
        if op == Op.ImageTexelPointer:
            self.texels[words[1]] = words
