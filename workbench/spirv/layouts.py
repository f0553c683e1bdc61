"""Reading the types of a shader's interface, with their layouts, from its module."""

import re
from collections.abc import Sequence
from itertools import pairwise

from workbench.errors import SpirvError
from workbench.khronos.spirv import Decoration, Dim, ImageFormat, Op
from workbench.spirv.alignments import vector_alignment
from workbench.spirv.constants import Constants, scalar_type
from workbench.spirv.formats import format_in_spirv
from workbench.spirv.module import POINTER_TYPES, Module, name_in
from workbench.spirv.strides import stride_of
from workbench.spirv.types import (
    Array,
    Image,
    Matrix,
    Member,
    Pointer,
    Struct,
    Type,
    Vector,
    round_up,
)

_DIMENSIONS = {Dim.Dim1D: 1, Dim.Dim2D: 2, Dim.Dim3D: 3, Dim.Cube: 2, Dim.Buffer: 0}
_SLANG_WRAPPER = re.compile(r"_Array_|_MatrixStorage_")


class Layouts:
    """The types of one module under one specialization.

    With `transposed`, the source's rows are the module's columns, as for HLSL and Slang.
    `texts` is the source, if there is one.
    """

    def __init__(
        self,
        module: Module,
        constants: Constants,
        transposed: bool = False,
        texts: Sequence[str] = (),
    ) -> None:
        self._module = module
        self._constants = constants
        self._transposed, self._texts = transposed, texts
        self._structs: dict[int, Struct] = {}
        self._open: set[int] = set()
        self._footprints: dict[int, tuple[int, int]] = {}

    def length(self, constant: int) -> int:
        length = self._constants.integer(constant)
        if length < 1:
            why = f"These specialization constants give an array the length {length}."
            self._constants.refuse(constant, why)
        return max(length, 0)

    def block(self, type_id: int) -> Struct:
        """A block's struct, without the wrapper that Slang adds if it is also used as a member."""
        block = self.struct(type_id)
        if [each.name for each in block.members] == ["__member0"]:
            inner = block.members[0].type
            return inner if isinstance(inner, Struct) else block
        return block

    def struct(self, type_id: int) -> Struct:
        if type_id not in self._structs:
            module = self._module
            op, member_types = module.types[type_id]
            if op != Op.TypeStruct:
                raise SpirvError(f"SPIR-V type %{type_id} is used as a block but is no struct.")
            self._open.add(type_id)
            members = tuple(
                Member(
                    module.names.get((type_id, index)) or f"_{index}",
                    module.decoration((type_id, index), Decoration.Offset) or 0,
                    self._type(member, (type_id, index)),
                )
                for index, member in enumerate(member_types)
            )
            self._open.discard(type_id)
            self._structs[type_id] = Struct(module.names.get(type_id, ""), members)
        return self._structs[type_id]

    def all_members(self, type_id: int, which: int) -> bool:
        """Whether this is a struct whose members all have a decoration."""
        op, members = self._module.types[type_id]
        return op == Op.TypeStruct and all(
            self._module.decoration((type_id, index), which) is not None
            for index in range(len(members))
        )

    def _type(self, type_id: int, member: tuple[int, int]) -> Type:
        """Read a type. `member` is the struct member that has the decorations of its matrices."""
        module = self._module
        op, words = module.types[type_id]
        if op == Op.TypeStruct:
            return _unwrapped(self.struct(type_id))
        if op in (Op.TypeArray, Op.TypeRuntimeArray):
            length = self.length(words[1]) if op == Op.TypeArray else None
            stride = module.decoration(type_id, Decoration.ArrayStride) or 0
            return Array(self._type(words[0], member), length, stride)
        if op == Op.TypeMatrix:
            column, columns = words
            scalar, rows = scalar_type(module, column), module.types[column][1][1]
            stride = module.decoration(member, Decoration.MatrixStride) or 0
            row_major = module.decoration(member, Decoration.RowMajor) is not None
            if self._transposed:
                return Matrix(scalar, columns, rows, stride, not row_major)
            return Matrix(scalar, rows, columns, stride, row_major)
        if op == Op.TypeUntypedPointerKHR:
            return Pointer(None, True)
        if op == Op.TypePointer:
            return self._pointer(type_id, words[1], member)
        scalar = scalar_type(module, type_id)
        return Vector(scalar, words[1]) if op == Op.TypeVector else scalar

    def _pointer(self, type_id: int, target_id: int, member: tuple[int, int]) -> Pointer:
        writable = not self.all_members(target_id, Decoration.NonWritable)
        if target_id in self._open or self._module.types[target_id][0] == Op.TypeVoid:
            return Pointer(None, writable)
        target = self._type(target_id, member)
        last = target.members[-1].type if isinstance(target, Struct) and target.members else target
        if isinstance(last, Array) and last.length is None:
            return Pointer(target, writable)
        return Pointer(
            target, writable, stride_of(self._module, type_id, target.nbytes, self._texts)
        )

    def image(self, type_id: int) -> Image:
        sampled, dim, depth, layered, multisampled, _, form, *_ = self._module.types[type_id][1]
        unsupported = None
        if dim not in _DIMENSIONS:
            unsupported = f"{name_in(Dim, dim)} images"
        elif multisampled or depth == 1:
            unsupported = "multisampled and shadow images"
        return Image(
            _DIMENSIONS.get(dim, 2),
            bool(layered),
            scalar_type(self._module, sampled).kind,
            format_in_spirv(name_in(ImageFormat, form)) if form else None,
            unsupported,
            dim == Dim.Cube,
        )

    def footprint(self, type_id: int) -> tuple[int, int]:
        """Size and alignment in shared memory, which the specification counts as std430."""
        if type_id not in self._footprints:
            self._footprints[type_id] = self._footprint(type_id)
        return self._footprints[type_id]

    def _footprint(self, type_id: int) -> tuple[int, int]:
        op, words = self._module.types[type_id]
        if op in (Op.TypeArray, Op.TypeMatrix):
            size, alignment = self.footprint(words[0])
            count = self.length(words[1]) if op == Op.TypeArray else words[1]
            return round_up(size, alignment) * count, alignment
        if op == Op.TypeStruct:
            if self._module.decoration(type_id, Decoration.Block) is not None:
                return self.struct(type_id).nbytes, 1
            end, largest = 0, 1
            for size, alignment in map(self.footprint, words):
                end, largest = round_up(end, alignment) + size, max(largest, alignment)
            return round_up(end, largest), largest
        if op in POINTER_TYPES:
            return 8, 8
        if op == Op.TypeVectorIdEXT:
            size, alignment = self.footprint(words[0])
            return size * self.length(words[1]), alignment
        scalar = scalar_type(self._module, type_id)
        if op == Op.TypeVector:
            return scalar.nbytes * words[1], vector_alignment(scalar, words[1])
        return scalar.nbytes, scalar.nbytes


def _unwrapped(struct: Struct) -> Type:
    """What the source declares, where Slang has put a struct around an array or a matrix."""
    if len(struct.members) != 1 or not _SLANG_WRAPPER.match(struct.name):
        return struct
    inner = struct.members[0].type
    if not isinstance(inner, Array) or not inner.length:
        return struct
    if not struct.name.startswith("_MatrixStorage_") or not isinstance(inner.element, Vector):
        return inner
    scalar, length = inner.element.scalar, inner.element.count
    if "_ColMajor" in struct.name:
        return Matrix(scalar, length, inner.length, inner.stride, False)
    return Matrix(scalar, inner.length, length, inner.stride, True)


def overlap_in(kind: Type, name: str, seen: set[int]) -> str | None:
    """What overlaps in a type, if a constant made an array too long for its fixed offsets."""
    if isinstance(kind, Array):
        if kind.length != 1 and kind.element.nbytes > kind.stride > 0:
            return f"each item of {name} overlaps the next"
        return overlap_in(kind.element, name, seen)
    if isinstance(kind, Pointer) and kind.target is not None:
        return overlap_in(kind.target, name, seen)
    if not isinstance(kind, Struct) or id(kind) in seen:
        return None
    seen.add(id(kind))
    for first, second in pairwise(sorted(kind.members, key=lambda each: each.offset)):
        if first.offset + first.type.nbytes > second.offset:
            return f"{first.name} overlaps {second.name}"
    return next(filter(None, (overlap_in(m.type, m.name, seen) for m in kind.members)), None)
