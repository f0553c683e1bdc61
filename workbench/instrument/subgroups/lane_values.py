"""The operands of subgroup operations as words, bit for bit, and the arithmetic on them."""

import math
import struct
from collections.abc import Sequence

from workbench.instrument.numbers import component_of, halves_of, lane_count
from workbench.instrument.writer import ALL_ONES, Bool, Word, Writer
from workbench.khronos.spirv import Op
from workbench.spirv.constants import FLOAT_FORMATS, scalar_type
from workbench.spirv.module import Module

ARITHMETIC: dict[int, tuple[int, float]] = {
    Op.GroupNonUniformIAdd: (Op.IAdd, 0),
    Op.GroupNonUniformFAdd: (Op.FAdd, 0),
    Op.GroupNonUniformIMul: (Op.IMul, 1),
    Op.GroupNonUniformFMul: (Op.FMul, 1),
    Op.GroupNonUniformSMin: (Op.SLessThan, math.inf),
    Op.GroupNonUniformUMin: (Op.ULessThan, -1),
    Op.GroupNonUniformFMin: (Op.FOrdLessThan, math.inf),
    Op.GroupNonUniformSMax: (Op.SGreaterThan, -math.inf),
    Op.GroupNonUniformUMax: (Op.UGreaterThan, 0),
    Op.GroupNonUniformFMax: (Op.FOrdGreaterThan, -math.inf),
    Op.GroupNonUniformBitwiseAnd: (Op.BitwiseAnd, -1),
    Op.GroupNonUniformBitwiseOr: (Op.BitwiseOr, 0),
    Op.GroupNonUniformBitwiseXor: (Op.BitwiseXor, 0),
    Op.GroupNonUniformLogicalAnd: (Op.LogicalAnd, 1),
    Op.GroupNonUniformLogicalOr: (Op.LogicalOr, 0),
    Op.GroupNonUniformLogicalXor: (Op.LogicalNotEqual, 0),
}
"""For each reduction: what combines two values, or says that the first wins; and its identity."""
_FLOAT_ORDERS = (Op.FOrdLessThan, Op.FOrdGreaterThan)
_ORDERS = (Op.SLessThan, Op.ULessThan, Op.SGreaterThan, Op.UGreaterThan, *_FLOAT_ORDERS)


def word_count(module: Module, kind: int) -> int:
    return lane_count(module, kind) * max(scalar_type(module, kind).nbytes // 4, 1)


def to_words(writer: Writer, value: int) -> list[Word]:
    """A scalar or a vector as words. A narrow component has a word to itself, in its low bits."""
    module, found = writer.module, []
    kind = module.type_of[value]
    scalar, item = scalar_type(module, kind), component_of(module, kind)
    count = lane_count(module, kind)
    for index in range(count):
        part = value if count == 1 else writer.value(Op.CompositeExtract, item, value, index)
        if scalar.kind == "b":
            found.append(Bool(writer, part).pick(1, 0))
        elif scalar.nbytes == 8:
            found += halves_of(writer, part)
        else:
            if (copies := 4 // scalar.nbytes) > 1:
                filled = writer.vector(item, copies)
                part = writer.value(Op.CompositeConstruct, filled, *[part] * copies)
            found.append(Word(writer, _cast(writer, writer.uint, part)))
    return found


def from_words(writer: Writer, kind: int, words: Sequence[Word]) -> int:
    """The inverse of `to_words`. Words that the type has no room for are left out."""
    module, parts, rest = writer.module, [], iter(words)
    scalar, item = scalar_type(module, kind), component_of(module, kind)
    for _ in range(lane_count(module, kind)):
        word = next(rest)
        if scalar.kind == "b":
            parts.append((word > 0).id)
        elif scalar.nbytes == 8:
            halves = writer.vector(writer.uint, 2)
            pair = writer.value(Op.CompositeConstruct, halves, word.id, next(rest).id)
            parts.append(_cast(writer, item, pair))
        elif scalar.nbytes == 4:
            parts.append(_cast(writer, item, word.id))
        else:
            filled = _cast(writer, writer.vector(item, 4 // scalar.nbytes), word.id)
            parts.append(writer.value(Op.CompositeExtract, item, filled, 0))
    return parts[0] if len(parts) == 1 else writer.value(Op.CompositeConstruct, kind, *parts)


def identity_words(module: Module, op: int, kind: int) -> list[int]:
    """The value that leaves a reduction as it is."""
    scalar, identity = scalar_type(module, kind), ARITHMETIC[op][1]
    if scalar.kind == "f":
        bits = int.from_bytes(struct.pack(FLOAT_FORMATS[scalar.nbytes], identity), "little")
    else:
        half = 1 << 8 * scalar.nbytes - 1
        bits = int(min(max(identity, -half), half - 1))
    own = [bits & ALL_ONES, bits >> 32 & ALL_ONES] if scalar.nbytes == 8 else [bits & ALL_ONES]
    return own * lane_count(module, kind)


def combined(
    writer: Writer, op: int, kind: int, first: Sequence[Word], second: Sequence[Word]
) -> list[Word]:
    """One step of a reduction. Of a number and a NaN, the least and the greatest is the number."""
    one, other = from_words(writer, kind, first), from_words(writer, kind, second)
    operation = ARITHMETIC[op][0]
    if operation not in _ORDERS:
        return to_words(writer, writer.value(operation, kind, one, other))
    truths = writer.vector(writer.type(Op.TypeBool), lane_count(writer.module, kind))
    wins = writer.value(operation, truths, one, other)
    if operation in _FLOAT_ORDERS:
        wins = writer.value(Op.LogicalOr, truths, wins, writer.value(Op.IsNan, truths, other))
    return to_words(writer, writer.value(Op.Select, kind, wins, one, other))


def are_equal(writer: Writer, one: int, other: int) -> Bool:
    """Whether two scalars or vectors are equal as numbers."""
    module = writer.module
    kind = module.type_of[one]
    by_kind = {"f": Op.FOrdEqual, "b": Op.LogicalEqual}
    count = lane_count(module, kind)
    truths = writer.vector(writer.type(Op.TypeBool), count)
    each = writer.value(by_kind.get(scalar_type(module, kind).kind, Op.IEqual), truths, one, other)
    return Bool(writer, each) if count == 1 else writer.truth(Op.All, each)


def _cast(writer: Writer, kind: int, value: int) -> int:
    is_same = writer.module.type_of[value] == kind
    return value if is_same else writer.value(Op.Bitcast, kind, value)
