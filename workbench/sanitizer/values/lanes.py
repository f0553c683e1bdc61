"""Subgroup operations: when they are undefined, and how origins pass between their lanes."""

from typing import NamedTuple

from workbench.instrument.blocks import Statement
from workbench.instrument.numbers import as_index, bits_of, has_no_bits
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.subgroups.operations import source_lane
from workbench.instrument.writer import Bool, Cell, Word
from workbench.khronos.spirv import BuiltIn, Capability, Op, Scope

REDUCTIONS = range(Op.GroupNonUniformIAdd, Op.GroupNonUniformLogicalXor + 1)
VOTES = (
    *(Op.GroupNonUniformAll, Op.GroupNonUniformAny, Op.GroupNonUniformAllEqual),
    *(Op.GroupNonUniformBallot, Op.GroupNonUniformQuadAllKHR, Op.GroupNonUniformQuadAnyKHR),
    *(Op.SubgroupAllKHR, Op.SubgroupAnyKHR, Op.SubgroupAllEqualKHR, Op.SubgroupBallotKHR),
)
EXCHANGES: dict[int, int] = {
    **dict.fromkeys(range(Op.GroupNonUniformShuffle, Op.GroupNonUniformShuffleDown + 1), 3),
    **dict.fromkeys((Op.GroupNonUniformBroadcast, Op.GroupNonUniformBroadcastFirst), 3),
    **dict.fromkeys((Op.GroupNonUniformQuadBroadcast, Op.GroupNonUniformQuadSwap), 3),
    Op.GroupNonUniformRotateKHR: 3,
    Op.SubgroupFirstInvocationKHR: 2,
    Op.SubgroupReadInvocationKHR: 2,
}
"""They hand one lane's value to another. With each, the operand that is that value."""
_CLUSTERED = 3
_ABSENT = "if the lane that it reads is inactive, or outside the subgroup"


class LaneDomain(NamedTuple):
    name: str
    excluded: str


_DOMAINS = {
    Op.GroupNonUniformBroadcast: LaneDomain("subgroupBroadcast", _ABSENT),
    Op.SubgroupReadInvocationKHR: LaneDomain("readInvocationARB", _ABSENT),
    Op.GroupNonUniformShuffle: LaneDomain("subgroupShuffle", _ABSENT),
    Op.GroupNonUniformShuffleXor: LaneDomain("subgroupShuffleXor", _ABSENT),
    Op.GroupNonUniformShuffleUp: LaneDomain("subgroupShuffleUp", _ABSENT),
    Op.GroupNonUniformShuffleDown: LaneDomain("subgroupShuffleDown", _ABSENT),
    Op.GroupNonUniformRotateKHR: LaneDomain("subgroupRotate", _ABSENT),
    Op.GroupNonUniformQuadBroadcast: LaneDomain("subgroupQuadBroadcast", _ABSENT),
    Op.GroupNonUniformQuadSwap: LaneDomain("subgroupQuadSwap", _ABSENT),
    Op.GroupNonUniformBallotBitExtract: LaneDomain(
        "subgroupBallotBitExtract", "for a lane outside the subgroup"
    ),
    Op.GroupNonUniformBallotFindLSB: LaneDomain("subgroupBallotFindLSB", "for an empty ballot"),
    Op.GroupNonUniformBallotFindMSB: LaneDomain("subgroupBallotFindMSB", "for an empty ballot"),
}
_CLUSTERS = LaneDomain("subgroupClustered", "for a cluster that is larger than the subgroup")
_ROTATED_CLUSTERS = LaneDomain("subgroupClusteredRotate", f"{_CLUSTERS.excluded}, and {_ABSENT}")


def lane_domain(statement: Statement) -> LaneDomain | None:
    op, words, _ = statement
    if _rotates_clusters(statement):
        return _ROTATED_CLUSTERS
    return _CLUSTERS if op in REDUCTIONS and words[3] == _CLUSTERED else _DOMAINS.get(op)


def lane_operand(statement: Statement) -> int | None:
    """The integer that says which lane is meant, or how many."""
    op, words, _ = statement
    if op in (Op.GroupNonUniformBallotFindLSB, Op.GroupNonUniformBallotFindMSB):
        return None
    return words[4] if op == Op.GroupNonUniformRotateKHR else words[-1]


def _rotates_clusters(statement: Statement) -> bool:
    return statement.op == Op.GroupNonUniformRotateKHR and len(statement.words) > 5


class SubgroupLanes:
    """Writes code that needs to know the subgroup. Call `begin` at the start of the shader."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter, self._writer = rewriter, rewriter.writer
        self._built_ins: dict[int, Cell] = {}

    def begin(self) -> None:
        for which, cell in self._built_ins.items():
            self._writer.require(Capability.GroupNonUniform)
            cell.set(self._rewriter.built_in(which)[0])

    def lane(self) -> Word:
        return self._built_in(BuiltIn.SubgroupLocalInvocationId)

    def is_outside(self, statement: Statement) -> Bool:
        """Whether an instruction that has a `lane_domain` is undefined in this lane."""
        writer, (op, words, _) = self._writer, statement
        size = self._built_in(BuiltIn.SubgroupSize)
        if (operand := lane_operand(statement)) is None:
            return has_no_bits(bits_of(writer, words[3]), below=size)
        given = as_index(writer, operand)
        if op in REDUCTIONS:
            return given > size
        if op == Op.GroupNonUniformBallotBitExtract:
            return size <= given
        span = as_index(writer, words[5]) if _rotates_clusters(statement) else size
        source = source_lane(op, self.lane(), given, span)
        writer.require(Capability.GroupNonUniformBallot)
        scope, true = writer.id_of(Scope.Subgroup), writer.word(0).equals(0)
        active = writer.value(
            Op.GroupNonUniformBallot, writer.vector(writer.uint, 4), scope, true.id
        )
        exists = (source < size) & (span <= size)
        bit = exists.pick(source, 0)
        return ~(exists & writer.truth(Op.GroupNonUniformBallotBitExtract, scope, active, bit.id))

    def exchanged(self, statement: Statement, origin: Word) -> Word:
        """The origin that comes from the lane that one of the `EXCHANGES` reads."""
        op, words, _ = statement
        at = EXCHANGES[op]
        return self._writer.compute(op, *words[2:at], origin.id, *words[at + 1 :])

    def reduced(self, statement: Statement, word: Word) -> Word:
        """The greatest among the lanes that one of the `REDUCTIONS` combines."""
        _, words, _ = statement
        self._writer.require(Capability.GroupNonUniformArithmetic)
        most = self._writer.compute(Op.GroupNonUniformUMax, *words[2:4], word.id, *words[5:])
        # For a cluster that is too large, this is as undefined as the shader's own result.
        return self.is_outside(statement).pick(word, most) if lane_domain(statement) else most

    def greatest(self, word: Word) -> Word:
        self._writer.require(Capability.GroupNonUniformArithmetic)
        return word.across_subgroup(Op.GroupNonUniformUMax)

    def _built_in(self, which: int) -> Word:
        if which not in self._built_ins:
            self._built_ins[which] = self._writer.cell()
        return self._built_ins[which].get()
