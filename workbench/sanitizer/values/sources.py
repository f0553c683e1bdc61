"""The instructions that can make an undefined value, NaN or infinity, and those that pass it on."""

from collections.abc import Iterable

from workbench.instrument import numbers
from workbench.instrument.blocks import Statement
from workbench.khronos.spirv import CLASSES, Op
from workbench.sanitizer.values.floats import holds_floats
from workbench.sanitizer.values.flow import WHOLE, ValueFlow
from workbench.sanitizer.values.lanes import EXCHANGES
from workbench.sanitizer.values.passes import ValuePass
from workbench.sanitizer.values.roles import GLSL, UNDEFINED, ShaderCode
from workbench.spirv.constants import scalar_type

PACK_HALVES = GLSL + 58
REINTERPRETING = (Op.Bitcast, Op.BitcastExtractEXT, PACK_HALVES, GLSL + 59, GLSL + 62, GLSL + 65)
"""Casts, and the packing and unpacking of halves and doubles."""
SWALLOWING = {
    GLSL + 37: "min",
    GLSL + 40: "max",
    GLSL + 43: "clamp",
    GLSL + 49: "smoothstep",
    **dict(
        enumerate(["packSnorm4x8", "packUnorm4x8", "packSnorm2x16", "packUnorm2x16"], GLSL + 54)
    ),
}
"""For NaN, each driver gives a result of its own choice, which is most often finite."""
_CHOOSING = (GLSL + 37, GLSL + 40, GLSL + 43, GLSL + 79, GLSL + 80, GLSL + 81)
"""FMin, FMax and FClamp; and NMin, NMax and NClamp, which are defined for NaN."""
_MOVING = {*CLASSES["Composite"], *EXCHANGES, Op.Phi, Op.Select}
_ASSEMBLING = (
    *(Op.BitwiseOr, Op.BitwiseAnd, Op.BitwiseXor, Op.BitFieldInsert),
    *(Op.IAdd, Op.UConvert, Op.SConvert),
)
"""With shifts by 16, these round a float's bits to bfloat16, and put halves into a word."""
_SHIFTS = (Op.ShiftLeftLogical, Op.ShiftRightLogical)


def undefined_constants(rewriter: ValuePass) -> dict[int, int]:
    """Each OpUndef and OpPoisonKHR, and the constants that hold one, with the set of such parts."""
    found: dict[int, int] = {}
    for op, words in rewriter.writer.head:
        if op in UNDEFINED:
            found[words[1]] = WHOLE
        elif op == Op.ConstantComposite and not found.keys().isdisjoint(words[2:]):
            found[words[1]] = sum(1 << at for at, each in enumerate(words[2:]) if each in found)
    return found


def undefined_flow(code: ShaderCode) -> ValueFlow:
    return ValueFlow(code, lambda _: True, decides=True)


def float_flow(rewriter: ValuePass, swallowers: Iterable[Statement]) -> ValueFlow:
    """The ways of floats to the outputs and to these instructions, also as the bits of integers."""
    code = rewriter.code
    ends = [each for statement in swallowers for each in code.roles(statement).inputs]
    return ValueFlow(code, lambda each: carries_floats(rewriter, each), decides=False, ends=ends)


def carries_floats(rewriter: ValuePass, statement: Statement) -> bool:
    """Whether its result can hold an operand's NaN or infinity."""
    module, op, words = rewriter.module, rewriter.code.operation(statement), statement.words
    if op in _SHIFTS:
        return words[3] in module.constants and rewriter.constants[words[3]] == 16
    if op in _MOVING or op in REINTERPRETING or op in _ASSEMBLING:
        return module.types[words[0]][0] != Op.TypeBool
    return holds_floats(module, words[0])


def can_overflow(code: ShaderCode, statement: Statement) -> bool:
    """Whether its result can be the first that is not finite. Of constants alone, that is meant."""
    module, op, words = code.module, code.operation(statement), statement.words
    inputs = code.roles(statement).inputs
    if op in _MOVING or op in _CHOOSING or all(each in module.constants for each in inputs):
        return False
    if op in REINTERPRETING:
        return op == PACK_HALVES
    if op in (Op.FConvert, Op.ConvertSToF, Op.ConvertUToF) and numbers.is_number(module, words[0]):
        before, after = (scalar_type(module, e) for e in (module.type_of[words[2]], words[0]))
        if after.nbytes >= 4 and (before.kind != "f" or before.nbytes < after.nbytes):
            return False
    return holds_floats(module, words[0])


def rounds_to_half(rewriter: ValuePass, statement: Statement) -> bool:
    """Whether it writes what is no constant to an image of 16-bit floats."""
    op, words, _ = statement
    if op != Op.ImageWrite or words[2] in rewriter.module.constants:
        return False
    own = rewriter.format_of(words[0])
    return own is not None and own.dtype == "f2"


def is_normalised(rewriter: ValuePass, statement: Statement) -> bool:
    """Whether it writes to an image in which infinity saturates, and NaN has no place."""
    own = rewriter.format_of(statement.words[0]) if statement.op == Op.ImageWrite else None
    return own is not None and own.normalised
