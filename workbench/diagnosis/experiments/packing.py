"""Packing a value of any type into the fewest words, and making one from words.

Each word costs an experiment an instruction, so narrow components share theirs. What comes back
has the right type and depends on every word, but need not be the value that was packed.
"""

from collections.abc import Iterator

from workbench.instrument import numbers
from workbench.instrument.writer import Word, Writer
from workbench.khronos.spirv import Op
from workbench.spirv.constants import scalar_type
from workbench.spirv.module import Module


def packed(writer: Writer, value: int) -> list[Word]:
    """Words that depend on all of a value. Its type must be one that `scalars_in` can count."""
    kind = writer.module.type_of[value]
    if not (count := _packed_words(writer.module, kind)):
        return list(numbers.all_bits_of(writer, value))
    words = writer.vector(writer.uint, count)
    whole = value if words == kind else writer.value(Op.Bitcast, words, value)
    return [Word(writer, each) for each in numbers.lanes_of(writer, whole)]


def packed_size(module: Module, kind: int) -> int:
    """How many words `unpacked` takes for a scalar or a vector."""
    per_lane = max(scalar_type(module, kind).nbytes // 4, 1)
    return _packed_words(module, kind) or numbers.lane_count(module, kind) * per_lane


def unpacked(writer: Writer, kind: int, words: Iterator[Word]) -> int:
    """A value of this type, with the bits of the next words."""
    module = writer.module
    op, declared = module.types[kind]
    if not numbers.is_number(module, kind):
        parts = (unpacked(writer, each, words) for each in parts_of(module, kind))
        return writer.value(Op.CompositeConstruct, kind, *parts)
    if count := _packed_words(module, kind):
        uints, own = writer.vector(writer.uint, count), [next(words).id for _ in range(count)]
        whole = writer.value(Op.CompositeConstruct, uints, *own) if count > 1 else own[0]
        return whole if uints == kind else writer.value(Op.Bitcast, kind, whole)
    if scalar_type(module, kind).nbytes < 4:
        wide = unpacked(writer, numbers.wide_type(writer, kind), words)
        return writer.value(numbers.conversion_of(module, kind), kind, wide)
    if op == Op.TypeBool:
        return (next(words) & 1).equals(1).id
    lanes = [unpacked(writer, declared[0], words) for _ in range(declared[1])]
    return writer.value(Op.CompositeConstruct, kind, *lanes)


def parts_of(module: Module, kind: int) -> list[int]:
    """The types of a struct's members, an array's items or a matrix's columns."""
    op, declared = module.types[kind]
    if op == Op.TypeStruct:
        return list(declared)
    count = declared[1] if op == Op.TypeMatrix else module.literal(declared[1])
    return [declared[0]] * (count or 0)


def _packed_words(module: Module, kind: int) -> int:
    """The words of a type that one cast turns into uints; 0 for any other."""
    if not numbers.is_number(module, kind) or numbers.is_for_storage_only(module, kind):
        return 0
    scalar = scalar_type(module, kind)
    nbytes = scalar.nbytes * numbers.lane_count(module, kind)
    return nbytes // 4 if scalar.kind != "b" and nbytes % 4 == 0 and nbytes <= 16 else 0
