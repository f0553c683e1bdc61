"""Where the parts of a type lie in memory."""

from collections.abc import Collection
from typing import NamedTuple

from workbench.khronos.spirv import Decoration, Op
from workbench.spirv.constants import Constants
from workbench.spirv.layouts import Layouts
from workbench.spirv.module import Module
from workbench.spirv.types import round_up

Pieces = tuple[tuple[int, int], ...]
"""The offset and the size of each stretch of bytes."""
Path = tuple[int | None, ...]
"""The indices that lead to a part of a value. None stands for every index."""

_SEQUENCES = (Op.TypeArray, Op.TypeMatrix, Op.TypeVector, Op.TypeVectorIdEXT)


class Shape(NamedTuple):
    """A type, with the layout that the struct around it gives to matrices."""

    type: int
    matrix_stride: int = 0
    row_major: bool = False


class Shapes:
    """Sizes and offsets of types. What states no layout, as in shared memory, is as in std430."""

    def __init__(self, module: Module, constants: Constants) -> None:
        self._module, self._layouts = module, Layouts(module, constants)

    def length(self, type_id: int) -> int | None:
        """How many items a sequence has; None for a runtime array and a cooperative matrix."""
        op, words = self._module.types[type_id]
        if op in (Op.TypeArray, Op.TypeVectorIdEXT):
            return self._layouts.length(words[1])
        return words[1] if op in _SEQUENCES else None

    def nbytes(self, shape: Shape) -> int:
        """The size of a value, up to the end of its last byte."""
        return max((offset + size for offset, size in self.pieces(shape)), default=0)

    def member(self, shape: Shape, index: int) -> tuple[Shape, int]:
        """A member of a struct, and its offset."""
        module, key = self._module, (shape.type, index)
        members = module.types[shape.type][1]
        offset = module.decoration(key, Decoration.Offset)
        if offset is None:
            offset = end = 0
            for size, alignment in map(self._layouts.footprint, members[: index + 1]):
                offset = round_up(end, alignment)
                end = offset + size
        stride = module.decoration(key, Decoration.MatrixStride) or 0
        row_major = module.decoration(key, Decoration.RowMajor) is not None
        return Shape(members[index], stride, row_major), offset

    def level(self, shape: Shape) -> tuple[Shape, int]:
        """The item that an index into a sequence chooses, and its stride."""
        op, words = self._module.types[shape.type]
        item = shape._replace(type=words[0])
        stride = self._module.decoration(shape.type, Decoration.ArrayStride)
        if op == Op.TypeMatrix and shape.row_major:
            stride = self._layouts.footprint(self._module.types[item.type][1][0])[0]
        elif op == Op.TypeMatrix or (op == Op.TypeVector and shape.row_major):
            stride = shape.matrix_stride
        return item, stride or round_up(*self._layouts.footprint(item.type))

    def parts(self, shape: Shape) -> list[tuple[Shape, int]]:
        """The members of a struct or the items of a sequence, each with its offset."""
        op, words = self._module.types[shape.type]
        if op == Op.TypeStruct:
            return [self.member(shape, index) for index in range(len(words))]
        item, stride = self.level(shape)
        return [(item, index * stride) for index in range(self.length(shape.type) or 0)]

    def pieces(self, shape: Shape) -> Pieces:
        """The bytes that hold data, without the padding between them."""
        op = self._module.types[shape.type][0]
        if op == Op.TypeStruct:
            return joined(
                [(at + o, n) for part, at in self.parts(shape) for o, n in self.pieces(part)]
            )
        if op == Op.TypeRuntimeArray:
            return ()
        if op not in _SEQUENCES:
            return ((0, self._layouts.footprint(shape.type)[0]),)
        (item, stride), length = self.level(shape), self.length(shape.type) or 0
        inner = self.pieces(item)
        if inner == ((0, stride),):
            return ((0, stride * length),)
        return joined([(i * stride + at, size) for i in range(length) for at, size in inner])

    def pieces_at(self, shape: Shape, paths: Collection[Path]) -> Pieces:
        """The bytes of the parts that these lead to."""
        if () in paths or self._module.types[shape.type][0] not in (Op.TypeStruct, *_SEQUENCES):
            return self.pieces(shape)
        found = []
        for index, (part, at) in enumerate(self.parts(shape)):
            if inner := {path[1:] for path in paths if path[0] in (index, None)}:
                found += [(at + offset, size) for offset, size in self.pieces_at(part, inner)]
        return joined(found)


def joined(pieces: Collection[tuple[int, int]], widest_gap: int = 0) -> Pieces:
    """The pieces in order, with neighbours joined into one."""
    found: list[tuple[int, int]] = []
    for offset, size in sorted(pieces):
        if found and 0 <= offset - sum(found[-1]) <= widest_gap:
            found[-1] = found[-1][0], offset + size - found[-1][0]
        else:
            found.append((offset, size))
    return tuple(found)
