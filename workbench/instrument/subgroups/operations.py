"""Subgroup operations and built-ins, computed for subgroups of consecutive invocations."""

import functools
import operator
from collections.abc import Sequence

from workbench.errors import UnsupportedError
from workbench.instrument.numbers import as_index, bits_below
from workbench.instrument.subgroups import lane_values
from workbench.instrument.subgroups.exchanging import LaneExchange
from workbench.instrument.subgroups.lane_values import ARITHMETIC, from_words, to_words
from workbench.instrument.writer import ALL_ONES, Bool, Cell, Word, Writer
from workbench.khronos.spirv import BuiltIn, Op
from workbench.spirv.constants import Constants
from workbench.spirv.module import Words

_POISON = 0x7FFA7FFA
"""What is read from a lane that is inactive or absent: NaN at any width, or a large integer."""
_REDUCE, _INCLUSIVE_SCAN, _EXCLUSIVE_SCAN, _CLUSTERED_REDUCE = range(4)
_MASK_WORDS = 4

BUILT_INS = (
    BuiltIn.SubgroupSize,
    BuiltIn.NumSubgroups,
    BuiltIn.SubgroupId,
    BuiltIn.SubgroupLocalInvocationId,
    BuiltIn.SubgroupEqMask,
    BuiltIn.SubgroupGeMask,
    BuiltIn.SubgroupGtMask,
    BuiltIn.SubgroupLeMask,
    BuiltIn.SubgroupLtMask,
)
ON_MASKS = (
    Op.GroupNonUniformInverseBallot,
    Op.GroupNonUniformBallotBitExtract,
    Op.GroupNonUniformBallotBitCount,
    Op.GroupNonUniformBallotFindLSB,
    Op.GroupNonUniformBallotFindMSB,
)
"""The operations that need nothing of other lanes."""
_WITHOUT_SCOPE = {
    Op.SubgroupBallotKHR: Op.GroupNonUniformBallot,
    Op.SubgroupFirstInvocationKHR: Op.GroupNonUniformBroadcastFirst,
    Op.SubgroupReadInvocationKHR: Op.GroupNonUniformBroadcast,
    Op.SubgroupAllKHR: Op.GroupNonUniformAll,
    Op.SubgroupAnyKHR: Op.GroupNonUniformAny,
    Op.SubgroupAllEqualKHR: Op.GroupNonUniformAllEqual,
    Op.GroupNonUniformQuadAllKHR: Op.GroupNonUniformQuadAllKHR,
    Op.GroupNonUniformQuadAnyKHR: Op.GroupNonUniformQuadAnyKHR,
}
"""Those that have no scope among their operands, and what each is the same as."""
_SHUFFLES = (
    Op.GroupNonUniformBroadcast,
    Op.GroupNonUniformShuffle,
    Op.GroupNonUniformShuffleXor,
    Op.GroupNonUniformShuffleUp,
    Op.GroupNonUniformShuffleDown,
    Op.GroupNonUniformQuadBroadcast,
    Op.GroupNonUniformQuadSwap,
    Op.GroupNonUniformRotateKHR,
)
ACROSS_LANES = frozenset(
    {Op.GroupNonUniformElect, *_WITHOUT_SCOPE, *_WITHOUT_SCOPE.values(), *_SHUFFLES, *ARITHMETIC}
)


class EmulatedLanes:
    """Writes the code for subgroups of `size`. `index` holds the invocation's local index."""

    def __init__(self, writer: Writer, constants: Constants, size: int, invocations: int) -> None:
        self._writer, self._constants = writer, constants
        self._size, self._invocations = size, invocations
        self.index: Cell = writer.cell()

    def built_in(self, which: int) -> list[Word]:
        writer, size, lane = self._writer, self._size, self._lane()
        numbers: dict[int, Word | int] = {
            BuiltIn.SubgroupSize: size,
            BuiltIn.NumSubgroups: -(-self._invocations // size),
            BuiltIn.SubgroupId: self.index.get() // size,
            BuiltIn.SubgroupLocalInvocationId: lane,
        }
        if which in numbers:
            return [writer.word(numbers[which])]
        spans: dict[int, tuple[Word | int, Word | int]] = {
            BuiltIn.SubgroupEqMask: (lane, lane + 1),
            BuiltIn.SubgroupGeMask: (lane, size),
            BuiltIn.SubgroupGtMask: (lane + 1, size),
            BuiltIn.SubgroupLeMask: (0, lane + 1),
            BuiltIn.SubgroupLtMask: (0, lane),
        }
        first, end = map(self._mask_below, spans[which])
        return [a ^ b for a, b in zip(first, end, strict=True)]

    def on_mask(self, op: int, words: Words) -> int:
        """The result of an operation of `ON_MASKS`."""
        writer, (kind, _, _, *operands) = self._writer, words
        end: Word | int = self._size
        if op == Op.GroupNonUniformBallotBitCount:
            lane = self._lane()
            end = {_INCLUSIVE_SCAN: lane + 1, _EXCLUSIVE_SCAN: lane}.get(operands.pop(0), end)
        given = to_words(writer, operands[0])
        mask = [a & b for a, b in zip(given, self._mask_below(end), strict=True)]
        if op == Op.GroupNonUniformBallotBitCount:
            found = functools.reduce(operator.add, map(self._bit_count, mask))
        elif op == Op.GroupNonUniformBallotFindLSB:
            found = self._lowest(mask)
        elif op == Op.GroupNonUniformBallotFindMSB:
            mirrored = [writer.compute(Op.BitReverse, each.id) for each in reversed(mask)]
            found = writer.word(32 * _MASK_WORDS - 1) - self._lowest(mirrored)
        elif op == Op.GroupNonUniformBallotBitExtract:
            found = self._bits_from(mask, as_index(writer, operands[1])) & 1
        else:
            found = self._bits_from(mask, self._lane()) & 1
        return from_words(writer, kind, [found, writer.word(0)])

    def across_lanes(self, op: int, words: Words, active: Bool, exchange: LaneExchange) -> int:
        """The result of an operation of `ACROSS_LANES`, among the lanes that are `active`."""
        writer, kind = self._writer, words[0]
        operands = words[2:] if op in _WITHOUT_SCOPE else words[3:]
        op = _WITHOUT_SCOPE.get(op, op)
        if op in ARITHMETIC:
            return from_words(writer, kind, self._arithmetic(op, operands, active, exchange))
        if op in _SHUFFLES:
            value, given, *cluster = operands
            span = self._constants.integer(cluster[0]) if cluster else self._size
            source = source_lane(op, self._lane(), as_index(writer, given), span)
            return self._shuffled(value, source, active, exchange)
        if op == Op.GroupNonUniformElect:
            return self._lowest(self._ballot(active, exchange)).equals(self._lane()).id
        if op in (Op.GroupNonUniformBroadcastFirst, Op.GroupNonUniformAllEqual):
            lowest = self._lowest(self._ballot(active, exchange))
            first = self._shuffled(operands[0], lowest, active, exchange)
            if op == Op.GroupNonUniformBroadcastFirst:
                return first
            op, holds = Op.GroupNonUniformAll, lane_values.are_equal(writer, first, operands[0])
        else:
            holds = Bool(writer, operands[0])
        wants_all = op in (Op.GroupNonUniformAll, Op.GroupNonUniformQuadAllKHR)
        mask = self._ballot(active & (~holds if wants_all else holds), exchange)
        if op == Op.GroupNonUniformBallot:
            return from_words(writer, kind, mask)
        if op in (Op.GroupNonUniformQuadAllKHR, Op.GroupNonUniformQuadAnyKHR):
            mask = [self._bits_from(mask, self._lane() & ~3) & 0xF]
        is_empty = functools.reduce(operator.or_, mask).equals(0)
        return (is_empty if wants_all else ~is_empty).id

    def _shuffled(self, value: int, source: Word, active: Bool, exchange: LaneExchange) -> int:
        writer = self._writer
        given = [active.pick(each, _POISON) for each in to_words(writer, value)]
        found = self._read(given, source, [_POISON] * len(given), exchange)
        return from_words(writer, writer.module.type_of[value], found)

    def _arithmetic(
        self, op: int, operands: Words, active: Bool, exchange: LaneExchange
    ) -> list[Word]:
        """A reduction or a scan as a tree. Inactive lanes take part with the identity."""
        writer, lane, (operation, value, *cluster) = self._writer, self._lane(), operands
        if operation > _CLUSTERED_REDUCE:
            raise UnsupportedError("It uses partitioned subgroup operations.")
        kind = writer.module.type_of[value]
        identity = lane_values.identity_words(writer.module, op, kind)
        span = self._constants.integer(cluster[0]) if cluster else self._size
        if span > self._size:  # The result is undefined.
            return [writer.word(_POISON)] * len(identity)
        own = _picked(active, to_words(writer, value), identity)
        if operation == _EXCLUSIVE_SCAN:
            own = self._read(own, lane - 1, identity, exchange)
        for distance in (1 << step for step in range(span.bit_length() - 1)):
            if operation in (_INCLUSIVE_SCAN, _EXCLUSIVE_SCAN):
                low, high = self._read(own, lane - distance, identity, exchange), own
            else:
                # All lanes of the other half hold the same, but only its first is sure to exist.
                other = self._read(own, (lane ^ distance) & -distance, identity, exchange)
                is_low = (lane & distance).equals(0)
                low, high = _picked(is_low, own, other), _picked(is_low, other, own)
            own = lane_values.combined(writer, op, kind, low, high)
        return own

    def _read(
        self, words: Sequence[Word], source: Word, absent: Sequence[int], exchange: LaneExchange
    ) -> list[Word]:
        """The words of the lane `source`, or `absent` if the subgroup has no such lane."""
        exists, invocation = self._invocation_of(source)
        return _picked(exists, exchange.read_from(self.index.get(), invocation, words), absent)

    def _ballot(self, holds: Bool, exchange: LaneExchange) -> list[Word]:
        """The mask of the lanes where it holds. Each word is gathered at its first lane."""
        writer, lane, own = self._writer, self._lane(), self.index.get()
        firsts = [self._invocation_of(writer.word(each)) for each in range(0, self._size, 32)]
        bit = holds.pick(writer.word(1) << (lane & 31), 0)
        found = exchange.united(own, own - (lane & 31), bit, [each for _, each in firsts])
        mask = [exists.pick(word, 0) for (exists, _), word in zip(firsts, found, strict=True)]
        return mask + [writer.word(0)] * (_MASK_WORDS - len(mask))

    def _invocation_of(self, lane: Word) -> tuple[Bool, Word]:
        """Whether this subgroup has that lane; and its local index, or else this lane's."""
        own = self.index.get()
        other = (own & -self._size) + lane
        exists = (lane < self._size) & (other < self._invocations)
        return exists, exists.pick(other, own)

    def _lane(self) -> Word:
        return self.index.get() & (self._size - 1)

    def _mask_below(self, end: Word | int) -> list[Word]:
        """The mask of the lanes before `end`."""
        return bits_below(self._writer.word(end), _MASK_WORDS)

    def _bit_count(self, word: Word) -> Word:
        return self._writer.compute(Op.BitCount, word.id)

    def _lowest(self, mask: Sequence[Word]) -> Word:
        """The first lane in a mask."""
        found = self._writer.word(_POISON)
        for at, word in reversed(list(enumerate(mask))):
            trailing_zeros = self._bit_count((word - 1) & (word ^ ALL_ONES))
            found = word.equals(0).pick(found, trailing_zeros + 32 * at)
        return found

    def _bits_from(self, mask: Sequence[Word], lane: Word) -> Word:
        """The word of a mask that has this lane, with the lane's bit shifted to the bottom."""
        found = mask[0]
        for at, word in enumerate(mask[1:], 1):
            found = (lane >> 5).equals(at).pick(word, found)
        return found >> (lane & 31)


def source_lane(op: int, lane: Word, given: Word, span: Word | int) -> Word:
    """The lane that a shuffle reads, in a subgroup or cluster of `span`. It may be outside that."""
    match op:
        case Op.GroupNonUniformShuffleXor:
            return lane ^ given
        case Op.GroupNonUniformShuffleUp:
            return (given <= lane).pick(lane - given, ALL_ONES)
        case Op.GroupNonUniformShuffleDown:
            return (given < span).pick(lane + given, ALL_ONES)
        case Op.GroupNonUniformQuadBroadcast:
            return (given < 4).pick(lane & ~3 | given, ALL_ONES)
        case Op.GroupNonUniformQuadSwap:
            return lane ^ (given + 1)
        case Op.GroupNonUniformRotateKHR:
            last = span - 1
            return (lane + given & last) + (lane & (last ^ ALL_ONES))
    return given


def _picked(
    condition: Bool, if_so: Sequence[Word | int], if_not: Sequence[Word | int]
) -> list[Word]:
    return [condition.pick(a, b) for a, b in zip(if_so, if_not, strict=True)]
