"""A rough price for each instruction. It only chooses what to try: experiments give the figures."""

from workbench.diagnosis.code import FlatCode
from workbench.instrument.blocks import Statement
from workbench.instrument.numbers import is_number, lane_count
from workbench.khronos.spirv import CLASSES, TYPED, Op
from workbench.spirv.constants import scalar_type
from workbench.spirv.module import ACCESS_CHAINS

INTEGER_DIVISIONS = (Op.UDiv, Op.SDiv, Op.UMod, Op.SMod, Op.SRem)
DIVISION, WIDE_FLOAT, WIDE_PRODUCT = "integer division", "64-bit arithmetic", "64-bit product"
_FLOAT_DIVISIONS = (Op.FDiv, Op.FMod, Op.FRem)
_FUNCTIONS = {
    **dict(enumerate(("sin", "cos", "tan", "asin", "acos", "atan"), 13)),
    **dict(enumerate(("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "atan"), 19)),
    **dict(enumerate(("pow", "exp", "log", "exp2", "log2", "sqrt", "inversesqrt"), 26)),
    33: "determinant",
    66: "length",
    67: "distance",
    69: "normalize",
}
"""Those of GLSL.std.450 that take more than the plain arithmetic units."""
_ARITHMETIC = {*CLASSES["Arithmetic"], Op.ExtInst}
_FREE = {*CLASSES["Composite"], *ACCESS_CHAINS, Op.Bitcast, Op.Variable, Op.Undef}
_COSTLY, _MATRIX_OPERATION = 12, 64


def costly_name(code: FlatCode, statement: Statement) -> str | None:
    """What to call an operation that takes many times a multiply-add. None for any other."""
    module, (op, words, _) = code.module, statement
    if op not in _ARITHMETIC or not is_number(module, words[0]):
        return None
    scalar = scalar_type(module, words[0])
    if op == Op.ExtInst and words[3] in _FUNCTIONS:
        return _FUNCTIONS[words[3]]
    if op in INTEGER_DIVISIONS and words[3] not in module.constants:
        return DIVISION
    if scalar.nbytes == 8 and (scalar.kind == "f" or op == Op.IMul):
        return WIDE_FLOAT if scalar.kind == "f" else WIDE_PRODUCT
    return "division" if op in _FLOAT_DIVISIONS and words[3] not in module.constants else None


def cost_of(code: FlatCode, statement: Statement) -> float:
    """About how many plain instructions of a GPU it stands for."""
    module, (op, words, _) = code.module, statement
    if op in _FREE:
        return 0
    if op == Op.CooperativeMatrixMulAddKHR:
        return _MATRIX_OPERATION
    if op not in TYPED or op == Op.Load or not is_number(module, words[0]):
        return 1
    lanes = lane_count(module, module.type_of[words[2]] if op == Op.Dot else words[0])
    return lanes * (_COSTLY if costly_name(code, statement) else 1)
