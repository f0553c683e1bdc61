"""Turning a shader's values, of whatever type, into words."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from workbench.instrument.writer import ALL_ONES, Bool, Word, Writer, all_of
from workbench.khronos.spirv import Capability, Op
from workbench.spirv.constants import scalar_type
from workbench.spirv.module import Module

_NUMBERS = (Op.TypeBool, Op.TypeInt, Op.TypeFloat, Op.TypeVector)
_FOR_ARITHMETIC = {
    ("f", 2): Capability.Float16,
    ("i", 2): Capability.Int16,
    ("u", 2): Capability.Int16,
    ("i", 1): Capability.Int8,
    ("u", 1): Capability.Int8,
}
_CONVERSIONS = {"f": Op.FConvert, "i": Op.SConvert, "u": Op.UConvert}
_OF_COMPONENTS = (
    *(Op.TypeVector, Op.TypeMatrix, Op.TypeVectorIdEXT),
    *(Op.TypeCooperativeMatrixKHR, Op.TypeCooperativeMatrixNV),
)


class WordFormat(NamedTuple):
    """How the host reads the words that `bits_of` makes of a value."""

    dtype: str
    lanes: int


def word_format(module: Module, type_id: int) -> WordFormat:
    scalar = scalar_type(module, type_id)
    dtype = f"{scalar.kind.replace('b', 'u')}{max(scalar.nbytes, 4)}"
    return WordFormat(dtype, lane_count(module, type_id))


def component_of(module: Module, type_id: int) -> int:
    """The type of the scalars of a vector or a matrix. Any other type is its own."""
    op, words = module.types[type_id]
    return component_of(module, words[0]) if op in _OF_COMPONENTS else type_id


def lane_count(module: Module, type_id: int) -> int:
    op, words = module.types[type_id]
    return words[1] if op == Op.TypeVector else 1


def is_number(module: Module, type_id: int) -> bool:
    """Whether it is a scalar or a vector."""
    return module.types[type_id][0] in _NUMBERS


def is_for_storage_only(module: Module, type_id: int) -> bool:
    """Whether the module may only load, store and convert values of this narrow type."""
    if not is_number(module, type_id) or (scalar := scalar_type(module, type_id)).encoding:
        return False
    needed = _FOR_ARITHMETIC.get((scalar.kind, scalar.nbytes))
    return needed is not None and needed not in module.capabilities


def conversion_of(module: Module, type_id: int) -> int:
    """The opcode that changes the width of this type."""
    return _CONVERSIONS[scalar_type(module, type_id).kind]


def wide_type(writer: Writer, type_id: int) -> int:
    """The type with 32 bits a lane that holds the values of a narrower scalar or vector."""
    scalar = scalar_type(writer.module, type_id)
    kind = (Op.TypeFloat, 32) if scalar.kind == "f" else (Op.TypeInt, 32, int(scalar.kind == "i"))
    return writer.vector(writer.type(*kind), lane_count(writer.module, type_id))


def widened(writer: Writer, value: int) -> int:
    """A scalar or a vector converted, if need be, to at least 32 bits a lane."""
    own = writer.module.type_of[value]
    if scalar_type(writer.module, own).nbytes >= 4:
        return value
    return writer.value(conversion_of(writer.module, own), wide_type(writer, own), value)


def lanes_of(writer: Writer, value: int) -> list[int]:
    """The scalars of a scalar or a vector, widened."""
    value = widened(writer, value)
    op, words = writer.module.types[writer.module.type_of[value]]
    if op != Op.TypeVector:
        return [value]
    return [writer.value(Op.CompositeExtract, words[0], value, lane) for lane in range(words[1])]


def halves_of(writer: Writer, value: int) -> list[Word]:
    """The low and the high word of 64 bits."""
    module = writer.module
    is_pointer = module.types[module.type_of[value]][0] == Op.TypePointer
    if is_pointer and Capability.Int64 in module.capabilities:
        # The validator allows no cast of a pointer to a type that is for storage only.
        value = writer.value(Op.ConvertPtrToU, writer.type(Op.TypeInt, 64, 0), value)
    pair = writer.value(Op.Bitcast, writer.vector(writer.uint, 2), value)
    return [writer.compute(Op.CompositeExtract, pair, half) for half in (0, 1)]


def bits_of(writer: Writer, value: int) -> list[Word]:
    """The words of a scalar or a vector."""
    module, found = writer.module, []
    for lane in lanes_of(writer, value):
        scalar = scalar_type(module, module.type_of[lane])
        if scalar.kind == "b":
            found.append(Bool(writer, lane).pick(1, 0))
        elif scalar.nbytes == 8:
            found += halves_of(writer, lane)
        else:
            found.append(
                Word(writer, lane) if scalar.kind == "u" else writer.compute(Op.Bitcast, lane)
            )
    return found


def as_index(writer: Writer, value: int) -> Word:
    """An integer as a word. One that does not fit 32 bits becomes the greatest that does."""
    low, *high = bits_of(writer, value)
    return high[0].equals(0).pick(low, ALL_ONES) if high else low


def bits_below(end: Word, count: int) -> list[Word]:
    """A mask of `count` words, in which the bits before `end` are set."""
    partial = (end.writer.word(1) << (end & 31)) - 1
    firsts = range(0, 32 * count, 32)
    return [(end < each).pick(0, (end < each + 32).pick(partial, ALL_ONES)) for each in firsts]


def has_no_bits(mask: Sequence[Word], below: Word) -> Bool:
    kept = bits_below(below, len(mask))
    return all_of((word & own).equals(0) for word, own in zip(mask, kept, strict=True))


def scalars_in(module: Module, type_id: int) -> float:
    """How many scalars a type holds; infinite for one that cannot be taken apart."""
    op, words = module.types[type_id]
    if op == Op.TypeStruct:
        return sum(scalars_in(module, each) for each in words)
    if op == Op.TypeMatrix:
        return words[1] * scalars_in(module, words[0])
    if op == Op.TypeArray and (length := module.constants[words[1]])[0] == Op.Constant:
        return length[1][2] * scalars_in(module, words[0])
    return lane_count(module, type_id) if op in _NUMBERS else math.inf


def all_bits_of(writer: Writer, value: int) -> Iterator[Word]:
    """The words of anything that `scalars_in` can count."""
    module = writer.module
    op, words = module.types[module.type_of[value]]
    if op in _NUMBERS:
        yield from bits_of(writer, value)
        return
    if op == Op.TypeStruct:
        parts = list(words)
    else:
        parts = [words[0]] * (words[1] if op == Op.TypeMatrix else module.constants[words[1]][1][2])
    for index, part in enumerate(parts):
        yield from all_bits_of(writer, writer.value(Op.CompositeExtract, part, value, index))
