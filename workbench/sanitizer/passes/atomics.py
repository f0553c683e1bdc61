"""Working out the value that an atomic leaves, from the one that it found."""

from workbench.instrument import numbers
from workbench.instrument.blocks import Statement
from workbench.instrument.writer import Writer
from workbench.khronos.spirv import Op

_ARITHMETIC = {
    Op.AtomicIAdd: Op.IAdd,
    Op.AtomicISub: Op.ISub,
    Op.AtomicAnd: Op.BitwiseAnd,
    Op.AtomicOr: Op.BitwiseOr,
    Op.AtomicXor: Op.BitwiseXor,
    Op.AtomicFAddEXT: Op.FAdd,
}
_STEPS = {Op.AtomicIIncrement: Op.IAdd, Op.AtomicIDecrement: Op.ISub}
_REPLACES_IF = {
    Op.AtomicSMin: Op.SGreaterThan,
    Op.AtomicUMin: Op.UGreaterThan,
    Op.AtomicFMinEXT: Op.FOrdGreaterThan,
    Op.AtomicSMax: Op.SLessThan,
    Op.AtomicUMax: Op.ULessThan,
    Op.AtomicFMaxEXT: Op.FOrdLessThan,
    Op.AtomicCompareExchange: Op.IEqual,
}
"""How what is found must compare with the last operand."""


def found_and_left(writer: Writer, atomic: Statement) -> tuple[int, int]:
    """The values before and after an atomic that has just run. A store finds what it leaves."""
    op, words, _ = atomic
    if op == Op.AtomicStore:
        return words[3], words[3]
    kind, found = words[:2]
    if op == Op.AtomicExchange:
        return found, words[-1]
    if op in _STEPS:
        upper_words = [0] * (writer.module.types[kind][1][0] // 64)
        one = writer.constant(Op.Constant, kind, 1, *upper_words)
        return found, writer.value(_STEPS[op], kind, found, one)
    if op in _ARITHMETIC:
        return found, writer.value(_ARITHMETIC[op], kind, found, words[-1])
    if op in _REPLACES_IF:
        truths = writer.vector(writer.type(Op.TypeBool), numbers.lane_count(writer.module, kind))
        replaces = writer.value(_REPLACES_IF[op], truths, found, words[-1])
        new = words[-2] if op == Op.AtomicCompareExchange else words[-1]
        return found, writer.value(Op.Select, kind, replaces, new, found)
    return found, found
