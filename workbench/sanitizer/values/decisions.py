"""Following values that are undefined: they spoil what they decide, unless it is settled anyway."""

from collections.abc import Sequence

from workbench.instrument import numbers
from workbench.instrument.blocks import BasicBlock, Statement
from workbench.instrument.writer import ALL_ONES, Truth, Word
from workbench.khronos.spirv import CLASSES, Op
from workbench.sanitizer.values.following import Following
from workbench.sanitizer.values.reports import ValueUse
from workbench.sanitizer.values.shadows import Shaded

_ABSORBING = {
    Op.LogicalAnd: 0,
    Op.LogicalOr: 1,
    Op.BitwiseAnd: 0,
    Op.IMul: 0,
    Op.BitwiseOr: ALL_ONES,
}
"""An operand with this value settles the result, whatever the other is."""


class FollowingDecisions(Following):
    """Also a branch, an index and a coordinate are uses."""

    def if_undefined(self, origin: Word) -> Word:
        """The origin if it stands for an undefined value, and else 0."""
        return origin

    def take(self, statement: Statement) -> None:
        super().take(statement)
        is_texel = statement.op in CLASSES["Image"] or statement.op == Op.ImageTexelPointer
        self._decide(
            statement, f"uses it as {'a coordinate' if is_texel else 'an index or address'}"
        )

    def leave(self, block: BasicBlock) -> None:
        super().leave(block)
        self._decide(block.exit, "branches on it")

    def finished(self, statement: Statement, shadow: int) -> int:
        """What a select gives is undefined if its condition is."""
        op, words, _ = statement
        if op != Op.Select or words[2] not in self.reached:
            return shadow
        return self.shadows.mapped(
            Shaded(words[1], shadow),
            [self.shaded(words[2])],
            lambda own, condition: self.greatest_of([own, *condition]),
        )

    def unless_settled(self, op: int, operands: Sequence[Shaded], origin: Word) -> Word:
        """The origin of a scalar result, or 0 where one sound operand gives that result alone."""
        for each in operands if op in _ABSORBING else ():
            settles = Word(self.writer, each.shadow).equals(0)
            for word in numbers.bits_of(self.writer, each.value):
                settles &= word.equals(_ABSORBING[op])
            origin = settles.pick(0, origin)
        return origin

    def exchanged(
        self, statement: Statement, operands: Sequence[Shaded], is_outside: Truth | None
    ) -> Word:
        """The origin of what a shuffle gives: that of the value read, or of the lane's number."""
        arrived = self.lanes.exchanged(statement, Word(self.writer, operands[0].shadow))
        arrived = is_outside.pick(0, arrived) if is_outside else arrived
        return self.shadows.greatest([self.if_undefined(self.greatest_of(operands[1:])), arrived])

    def greatest_of(self, scalars: Sequence[Shaded]) -> Word:
        return self.shadows.greatest([Word(self.writer, each.shadow) for each in scalars])

    def _decide(self, statement: Statement, deed: str) -> None:
        deciders = [each for each in self.code.roles(statement).deciders if each in self.reached]
        origins = [self.origin_in(self.shaded(each)) for each in deciders]
        origin = self.if_undefined(self.shadows.greatest(origins))
        if not self.shadows.is_clean(origin.id):
            self.reports.use(origin, ValueUse(statement.place, deed))
