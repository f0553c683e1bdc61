"""How many floating-point operations an instruction stands for."""

from workbench.compiler.constants import Constants, scalar_type
from workbench.compiler.spirv import Module
from workbench.instrument.blocks import Statement
from workbench.khronos.spirv import Op, Scope

_ONE_EACH = (
    *(Op.FAdd, Op.FSub, Op.FMul, Op.FDiv, Op.FRem, Op.FMod),
    *(Op.VectorTimesScalar, Op.MatrixTimesScalar, Op.OuterProduct, Op.ExtInst),
    *(Op.GroupNonUniformFAdd, Op.GroupNonUniformFMul, Op.AtomicFAddEXT),
)
_FMA = 50
_FOR_EACH_LANE = {46: 3, 66: 2, 67: 3, 68: 3, 69: 3}
"""In GLSL.std.450: Fma; and FMix, Length, Distance, Cross and Normalize."""


def flops_of(
    statement: Statement, module: Module, constants: Constants, lanes: int, invocations: int
) -> float:
    """For one invocation. A function such as exp is one operation, and a multiply-add two."""

    def floats_in(type_id: int) -> float:
        op, words = module.types[type_id]
        if op in (Op.TypeVector, Op.TypeMatrix):
            return floats_in(words[0]) * words[1]
        if op == Op.TypeCooperativeMatrixKHR:
            scope, rows, columns = map(constants.integer, words[1:4])
            sharers = invocations if scope == Scope.Workgroup else lanes
            return floats_in(words[0]) * rows * columns / sharers
        return op == Op.TypeFloat and scalar_type(module, type_id).kind == "f"

    def side(value: int, which: int) -> int:
        return module.types[module.type_of[value]][1][which]

    op, words, _ = statement
    if op == Op.FmaKHR or (op == Op.ExtInst and words[3] == _FMA):
        return 2 * floats_in(words[0])
    if op == Op.ExtInst and words[3] in _FOR_EACH_LANE and len(words) > 4:
        return _FOR_EACH_LANE[words[3]] * floats_in(module.type_of.get(words[4], words[0]))
    if op in _ONE_EACH:
        return floats_in(words[0])
    if op in (Op.Dot, Op.VectorTimesMatrix, Op.MatrixTimesVector, Op.MatrixTimesMatrix):
        return 2 * floats_in(words[0]) * side(words[2], 1)
    if op == Op.CooperativeMatrixMulAddKHR:
        return 2 * floats_in(words[0]) * constants.integer(side(words[2], 3))
    return 0
