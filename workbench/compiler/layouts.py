"""Building the model's types from a module's."""

from workbench.compiler.constants import Constants, scalar_type
from workbench.compiler.features import vector_alignment
from workbench.compiler.spirv import Decoration, Module, Op
from workbench.model.errors import SpirvError
from workbench.model.formats import SPIRV_FORMATS
from workbench.model.types import Array, Image, Matrix, Member, Pointer, Struct, Type, Vector

_DIMENSIONS = {0: 1, 1: 2, 2: 3, 5: 0}


class Layouts:
    """The types of one module under one specialization."""

    def __init__(self, module: Module, constants: Constants) -> None:
        self._module = module
        self._constants = constants
        self._structs: dict[int, Struct] = {}
        self._open: set[int] = set()
        self._footprints: dict[int, tuple[int, int]] = {}

    def length(self, constant: int) -> int:
        length = self._constants.integer(constant)
        if length < 1:
            raise SpirvError(f"These specialization constants give an array the length {length}.")
        return length

    def struct(self, type_id: int) -> Struct:
        if type_id not in self._structs:
            module = self._module
            op, member_types = module.types[type_id]
            if op != Op.TYPE_STRUCT:
                raise SpirvError(f"SPIR-V type %{type_id} is used as a block but is no struct.")
            self._open.add(type_id)
            members = tuple(
                Member(
                    module.names.get((type_id, index)) or f"_{index}",
                    module.decoration((type_id, index), Decoration.OFFSET) or 0,
                    self._type(member, (type_id, index)),
                )
                for index, member in enumerate(member_types)
            )
            self._open.discard(type_id)
            self._structs[type_id] = Struct(module.names.get(type_id, ""), members)
        return self._structs[type_id]

    def all_members(self, type_id: int, which: Decoration) -> bool:
        """Whether this is a struct whose members all have a decoration."""
        op, members = self._module.types[type_id]
        return op == Op.TYPE_STRUCT and all(
            self._module.decoration((type_id, index), which) is not None
            for index in range(len(members))
        )

    def _type(self, type_id: int, member: tuple[int, int]) -> Type:
        """`member` is the struct member that carries the decorations of any matrix inside."""
        module = self._module
        op, words = module.types[type_id]
        if op == Op.TYPE_STRUCT:
            return self.struct(type_id)
        if op in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY):
            length = self.length(words[1]) if op == Op.TYPE_ARRAY else None
            stride = module.decoration(type_id, Decoration.ARRAY_STRIDE) or 0
            return Array(self._type(words[0], member), length, stride)
        if op == Op.TYPE_MATRIX:
            return Matrix(
                scalar_type(module, words[0]),
                module.types[words[0]][1][1],
                words[1],
                module.decoration(member, Decoration.MATRIX_STRIDE) or 0,
                module.decoration(member, Decoration.ROW_MAJOR) is not None,
            )
        if op == Op.TYPE_POINTER:
            target = None if words[1] in self._open else self._type(words[1], member)
            return Pointer(target, not self.all_members(words[1], Decoration.NON_WRITABLE))
        scalar = scalar_type(module, type_id)
        return Vector(scalar, words[1]) if op == Op.TYPE_VECTOR else scalar

    def image(self, type_id: int) -> Image:
        sampled_type, dim, depth, layered, multisampled, _, form = self._module.types[type_id][1][
            :7
        ]
        unsupported = None
        if dim not in _DIMENSIONS:
            unsupported = "cube and rectangle images"
        elif multisampled or depth == 1:
            unsupported = "multisampled and shadow images"
        return Image(
            _DIMENSIONS.get(dim, 2),
            bool(layered),
            scalar_type(self._module, sampled_type).kind,
            SPIRV_FORMATS[form] if form else None,
            unsupported,
        )

    def footprint(self, type_id: int) -> tuple[int, int]:
        """Size and alignment in shared memory, which the specification counts as std430."""
        if type_id not in self._footprints:
            self._footprints[type_id] = self._footprint(type_id)
        return self._footprints[type_id]

    def _footprint(self, type_id: int) -> tuple[int, int]:
        op, words = self._module.types[type_id]
        if op in (Op.TYPE_ARRAY, Op.TYPE_MATRIX):
            size, alignment = self.footprint(words[0])
            count = self.length(words[1]) if op == Op.TYPE_ARRAY else words[1]
            return round_up(size, alignment) * count, alignment
        if op == Op.TYPE_STRUCT:
            if self._module.decoration(type_id, Decoration.BLOCK) is not None:
                return self.struct(type_id).nbytes, 1
            end, largest = 0, 1
            for size, alignment in map(self.footprint, words):
                end, largest = round_up(end, alignment) + size, max(largest, alignment)
            return round_up(end, largest), largest
        if op == Op.TYPE_POINTER:
            return 8, 8
        scalar = scalar_type(self._module, type_id)
        if op == Op.TYPE_VECTOR:
            return scalar.nbytes * words[1], vector_alignment(scalar, words[1])
        return scalar.nbytes, scalar.nbytes


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
