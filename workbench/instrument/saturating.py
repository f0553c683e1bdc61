"""Arithmetic on words that stops at the ends of their range, so that no overflow hides a fault."""

from workbench.instrument.writer import ALL_ONES, Word
from workbench.khronos.spirv import Op


def least(word: Word, other: Word | int) -> Word:
    return (word < other).pick(word, other)


def greatest(word: Word, other: Word | int) -> Word:
    return (word > other).pick(word, other)


def plus(word: Word, other: Word | int) -> Word:
    total = word + other
    return (total < word).pick(ALL_ONES, total)


def minus(word: Word, other: Word | int) -> Word:
    return (word < other).pick(0, word - other)


def times(word: Word, other: Word | int) -> Word:
    writer = word.writer
    if isinstance(other, int):
        return (word > ALL_ONES // max(other, 1)).pick(ALL_ONES, word * other)
    pair = writer.type(Op.TypeStruct, writer.uint, writer.uint)
    halves = writer.value(Op.UMulExtended, pair, word.id, other.id)
    low, high = (writer.compute(Op.CompositeExtract, halves, half) for half in (0, 1))
    return high.equals(0).pick(low, ALL_ONES)
