"""Following an image back to the pointer that it was loaded through."""

from workbench.instrument.pointers import Pointers
from workbench.khronos.spirv import Op, StorageClass
from workbench.spirv.module import Words

_PASS_HANDLES = (Op.Load, Op.Image, Op.SampledImage, Op.CopyObject, Op.ImageTexelPointer)


class ImageHandles:
    def __init__(self, pointers: Pointers) -> None:
        self._pointers = pointers
        self.behind: dict[int, int] = {}
        """For an image, the pointer that it was loaded through."""
        self.texels: dict[int, Words] = {}
        """For a pointer to a texel, the words of the instruction that made it."""

    def is_pointer(self, value: int) -> bool:
        """Whether it points to an image or a sampler, or to an array of those."""
        return self._pointers.storage_of(value) == StorageClass.UniformConstant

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
