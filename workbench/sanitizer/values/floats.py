"""Telling NaN and infinity by their bits, which no driver may assume away."""

from workbench.instrument.numbers import bits_of, component_of, is_number, lanes_of
from workbench.instrument.writer import Bool, Word, Writer
from workbench.khronos.spirv import Op
from workbench.spirv.constants import scalar_type
from workbench.spirv.module import Module
from workbench.spirv.types import Scalar

_SIGN, _INFINITY, _DOUBLE_INFINITY = 0x80000000, 0x7F800000, 0x7FF00000
_TOO_LARGE_FOR_HALF = 0x477FF000
"""65520 as a float. It is the least that rounds to infinity in 16 bits."""


def holds_floats(module: Module, kind: int) -> bool:
    op, words = module.types[kind := component_of(module, kind)]
    if op == Op.TypeStruct:
        return any(holds_floats(module, each) for each in words)
    if op == Op.TypeArray:
        return holds_floats(module, words[0])
    return op == Op.TypeFloat and scalar_type(module, kind).kind == "f"


def is_float(module: Module, scalar: int) -> bool:
    return holds_floats(module, module.type_of[scalar])


def is_half(module: Module, kind: int) -> bool:
    """Whether it is a 16-bit float of IEEE's format, or a vector of them."""
    return is_number(module, kind) and scalar_type(module, kind) == Scalar("f", 2)


def is_not_finite(writer: Writer, scalar: int) -> Bool:
    if is_half(writer.module, writer.module.type_of[scalar]):
        # A driver may drop a conversion to 16 bits together with the one back, that this needs.
        return exceeds_half(writer, scalar)
    magnitude, infinity = _magnitude(writer, scalar)
    return magnitude > infinity - 1


def is_nan(writer: Writer, scalar: int) -> Bool:
    magnitude, infinity = _magnitude(writer, scalar)
    return magnitude > infinity


def exceeds_half(writer: Writer, scalar: int) -> Bool:
    """Whether a float of at most 32 bits is not finite once it is rounded to 16."""
    return _magnitude(writer, scalar)[0] > _TOO_LARGE_FOR_HALF - 1


def overflowed(writer: Writer, value: int) -> int:
    """Floats of 32 bits, with infinity in place of the finite ones that 16 bits cannot hold."""
    kind, lanes = writer.module.type_of[value], []
    for lane in lanes_of(writer, value):
        (bits,) = bits_of(writer, lane)
        overflows = exceeds_half(writer, lane) & ~is_not_finite(writer, lane)
        bits = overflows.pick(bits & _SIGN | _INFINITY, bits)
        lanes.append(writer.value(Op.Bitcast, writer.module.type_of[lane], bits.id))
    return writer.value(Op.CompositeConstruct, kind, *lanes) if len(lanes) > 1 else lanes[0]


def _magnitude(writer: Writer, scalar: int) -> tuple[Word, int]:
    """The bits without the sign, or a double's upper ones; and those that infinity has."""
    *low, high = bits_of(writer, scalar)
    return high & ~_SIGN, _DOUBLE_INFINITY if low else _INFINITY
