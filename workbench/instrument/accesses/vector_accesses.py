"""Which bytes the instructions of SPV_NV_cooperative_vector reach."""

from typing import NamedTuple

from workbench.instrument.sites import Act
from workbench.khronos.spirv import Op
from workbench.spirv.constants import Constants, scalar_type
from workbench.spirv.module import Module, Words

_ROW_MAJOR, _COLUMN_MAJOR = 0, 1
_COMPONENT_BYTES = dict(enumerate((2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8)))
_COMPONENT_BYTES |= dict.fromkeys(range(1000491000, 1000491004), 1)
"""By Component Type: floats, signed and unsigned integers; then packed bytes and 8-bit floats."""


class VectorUse(NamedTuple):
    """A vector, a bias or a matrix in memory, as lines of equal length."""

    pointer: int
    act: Act
    offset: int
    """The id of the number of bytes that precede it."""
    line_bytes: int
    """0 if only the driver knows, as with a matrix in an optimal layout."""
    lines: int = 1
    stride: int | None = None
    """The id of the number of bytes from one line to the next."""


def vector_uses(module: Module, constants: Constants, op: int, words: Words) -> list[VectorUse]:
    def length(vector: int) -> int:
        return constants.integer(module.types[module.type_of[vector]][1][1])

    def whole(pointer: int, offset: int, vector: int, act: Act) -> VectorUse:
        component = scalar_type(module, module.types[module.type_of[vector]][1][0])
        return VectorUse(pointer, act, offset, length(vector) * component.nbytes)

    def item_bytes(interpretation: int) -> int:
        return _COMPONENT_BYTES.get(constants.integer(interpretation), 0)

    if op == Op.CooperativeVectorLoadNV:
        return [whole(words[2], words[3], words[1], Act.READ)]
    if op == Op.CooperativeVectorStoreNV:
        return [whole(words[0], words[1], words[2], Act.WRITE)]
    if op == Op.CooperativeVectorReduceSumAccumulateNV:
        return [whole(words[0], words[1], words[2], Act.ATOMIC_UPDATE)]
    if op == Op.CooperativeVectorOuterProductAccumulateNV:
        pointer, offset, left, right, layout, interpretation, *stride = words
        one = VectorUse(pointer, Act.ATOMIC_UPDATE, offset, item_bytes(interpretation))
        return [_matrix_of(one, length(left), length(right), constants.integer(layout), stride)]
    if op not in (Op.CooperativeVectorMatrixMulNV, Op.CooperativeVectorMatrixMulAddNV):
        return []
    has_bias = op == Op.CooperativeVectorMatrixMulAddNV
    at = 10 if has_bias else 7
    rows, columns, order = map(constants.integer, words[at : at + 3])
    one = VectorUse(words[4], Act.READ, words[5], item_bytes(words[6]))
    uses = [_matrix_of(one, rows, columns, order, words[at + 4 :])]
    if has_bias:
        uses.append(VectorUse(words[7], Act.READ, words[8], rows * item_bytes(words[9])))
    return uses


def _matrix_of(one: VectorUse, rows: int, columns: int, layout: int, stride: Words) -> VectorUse:
    """The matrix that starts with this one component."""
    if layout not in (_ROW_MAJOR, _COLUMN_MAJOR) or not stride:
        return one._replace(line_bytes=0)
    lines, length = (rows, columns) if layout == _ROW_MAJOR else (columns, rows)
    return one._replace(line_bytes=length * one.line_bytes, lines=lines, stride=stride[0])
