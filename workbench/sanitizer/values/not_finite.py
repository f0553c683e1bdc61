"""The pass that follows NaN and infinity from the operation that first makes them to an output.

A float that is not finite takes the origin of an operand that is not finite either. That is 0 for
an input or a constant. If all operands are finite, or if an input's infinity becomes NaN, the
operation is the origin. A finite float has none, so a harmless infinity leaves no trace.

But what `min`, `max` and their like make of such a NaN is undefined. From there on the origin is
marked as swallowed, and passes to everything that is made of the value, finite or not.
"""

from collections.abc import Sequence

from workbench.instrument.blocks import Statement
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.writer import Word
from workbench.khronos.spirv import Op
from workbench.sanitizer.values import floats, sources, wording
from workbench.sanitizer.values.flow import WHOLE
from workbench.sanitizer.values.following import Following
from workbench.sanitizer.values.lanes import EXCHANGES, REDUCTIONS, VOTES, lane_domain
from workbench.sanitizer.values.moves import unless_settled
from workbench.sanitizer.values.passes import ValueQuery
from workbench.sanitizer.values.reports import FIRST_FLAG, ValueOrigin
from workbench.sanitizer.values.roles import Roles
from workbench.sanitizer.values.shadows import Shadowed
from workbench.spirv.constants import scalar_type
from workbench.spirv.source_map import SourcePlace

_INFINITE = FIRST_FLAG
_NAN = 2 * _INFINITE
"""An operand's *evidence* is its shadow, with one of these if it is not finite."""
SWALLOWED = _INFINITE | _NAN
"""The mark. It is kept in shadows too, and is greater than any other evidence."""
_CONVERSIONS = (Op.FConvert, Op.ConvertSToF, Op.ConvertUToF, Op.QuantizeToF16)


class FollowingNotFinite(Following):
    """Follows NaN and infinity. The query's suspects are results seen to swallow a NaN."""

    name = "follow-not-finite"

    def __init__(self, data: bytes, launch: LaunchInfo, query: ValueQuery) -> None:
        super().__init__(data, launch, query)
        code = self.code
        self._swallowers = {each: code.definitions[each] for each in sorted(query.suspects)}
        flow = sources.float_flow(self, self._swallowers.values())
        self._numbers: dict[tuple[object, ...], int] = {}
        starts = {}
        for _, statement in reversed(list(code.statements())):
            op, words, _ = statement
            if sources.can_overflow(code, statement) and words[1] in flow.used:
                starts[words[1]] = WHOLE
            elif op == Op.AtomicFAddEXT and not code.is_output(code.roles(statement)):
                starts[code.home_of(words[2])] = WHOLE
            elif op != Op.AtomicFAddEXT and not sources.rounds_to_half(self, statement):
                continue
            self._numbers[_key(statement)] = self.reports.add(self._origin(statement))
        spoiled = sources.undefined_flow(code).reached_from(dict.fromkeys(self._swallowers, WHOLE))
        self.follow(flow, starts, {}, {}, spoiled)

    def swallowers_of(self, origin: ValueOrigin) -> list[tuple[str, SourcePlace | None]]:
        """The names and places of the operations that can have swallowed an origin's NaN."""
        code, onward = self.code, self.flow.reached_from({origin.value: WHOLE})
        takers = [e for e in self._swallowers.values() if onward & set(code.roles(e).inputs)]
        return list(dict.fromkeys((sources.SWALLOWING[code.operation(e)], e.place) for e in takers))

    def if_undefined(self, origin: Word) -> Word:
        if not self._swallowers or self.shadows.is_clean(origin.id):
            return self.shadows.greatest([])
        return (origin < SWALLOWED).pick(0, origin)

    def origin_in(self, whole: Shadowed) -> Word:
        if self.shadows.is_clean(whole.shadow):
            return self.shadows.greatest([])
        return self.shadows.folded(whole, lambda each: self._inherited(self._evidence(each)))

    def stored_origin(self, statement: Statement, value: int) -> Word | None:
        (op, words, _), number = statement, self._numbers.get(_key(statement))
        if op == Op.AtomicFAddEXT:
            total = self.shadows.plain(self.writer.value(Op.FAdd, words[0], words[1], value))
            operands = [self.shadows.plain(words[1]), self.shadowed(value)]
            evidence = self.shadows.greatest([self._evidence(each) for each in operands])
            return self._judged(total, evidence, number, [words[1], value, total.value])
        if op != Op.ImageWrite:
            return super().stored_origin(statement, value)
        if number is None and value not in self.reached:
            return None
        channels = self.channels_of(words[0], value)
        if sources.is_normalised(self, statement):
            evidence = self.shadows.greatest([self._evidence(each) for each in channels])
            return (evidence > _NAN).pick(self._inherited(evidence), 0)
        return self._rounded(channels, number)

    def computed(self, statement: Statement, roles: Roles) -> int:
        (op, words, _), shadows = statement, self.shadows
        number = self._numbers.get(_key(statement))
        if self.code.operation(statement) == sources.PACK_HALVES:
            return self._rounded(shadows.parts_of(self.shadowed(roles.inputs[0])), number).id
        aligned, pooled = self.split(statement, roles, lambda e: shadows.folded(e, self._evidence))
        is_outside = self.lanes.is_outside(statement) if lane_domain(statement) else None
        if op in VOTES:
            origin = self.if_undefined(shadows.greatest([pooled, *map(self.origin_in, aligned)]))
            return shadows.spread(words[0], self.lanes.greatest(origin))

        def rule(result: Shadowed, operands: Sequence[Shadowed]) -> Word:
            if op in EXCHANGES:
                return self.exchanged(statement, operands, is_outside)
            evidence = shadows.greatest([pooled, *map(self._evidence, operands)])
            if op in REDUCTIONS:
                evidence = self.lanes.reduced(statement, evidence)
            if words[1] in self._swallowers:
                evidence = (evidence > _NAN).pick(evidence | SWALLOWED, evidence)
            if self._swallowers:
                evidence = unless_settled(op, operands, evidence)
            if not sources.carries_floats(self, statement):
                return self.if_undefined(evidence)
            is_by_lanes = len(operands) == len(roles.inputs)
            shown = [each.value for each in operands] if is_by_lanes else roles.inputs
            shown = shown if op in _CONVERSIONS else [*shown, result.value]
            return self._judged(result, evidence, number, shown)

        return shadows.mapped(shadows.plain(words[1]), aligned, rule)

    def _evidence(self, scalar: Shadowed) -> Word:
        """A scalar's shadow, flagged if it is not finite. An integer with one holds a float."""
        writer, (value, shadow) = self.writer, scalar
        if not floats.is_float(self.module, value):
            return Word(writer, shadow)
        sort = floats.is_nan(writer, value).pick(_NAN, _INFINITE)
        origin = Word(writer, shadow)
        return floats.is_not_finite(writer, value).pick(sort | origin, self.if_undefined(origin))

    def _inherited(self, evidence: Word) -> Word:
        """The shadow within some evidence."""
        return self.shadows.greatest([evidence & _INFINITE - 1, self.if_undefined(evidence)])

    def _judged(
        self, result: Shadowed, evidence: Word, number: int | None, shown: Sequence[int]
    ) -> Word:
        """The shadow of one scalar of a result. `number` is the operation's, if it can be first."""
        writer, inherited = self.writer, self._inherited(evidence)
        if not floats.is_float(self.module, result.value):
            return inherited
        is_not_finite = floats.is_not_finite(writer, result.value)
        inherited = is_not_finite.pick(inherited, self.if_undefined(evidence))
        if number is None:
            return inherited
        is_new_nan = evidence.equals(_INFINITE) & floats.is_nan(writer, result.value)
        is_first = (is_not_finite & evidence.equals(0)) | is_new_nan
        return self.reports.made(number, is_first, shown, inherited)

    def _rounded(self, scalars: Sequence[Shadowed], number: int | None) -> Word:
        """One origin for floats that are rounded to 16 bits there, if there is a `number`.

        The operand decides, as some drivers round towards zero, and so hide the overflow.
        """
        origins = []
        for each in scalars:
            evidence = self._evidence(each)
            origin = self._inherited(evidence)
            if number is not None:
                is_first = evidence.equals(0) & floats.exceeds_half(self.writer, each.value)
                origin = self.reports.made(number, is_first, [each.value], origin)
            origins.append(origin)
        return self.shadows.greatest(origins)

    def _origin(self, statement: Statement) -> ValueOrigin:
        op, (_, words, place) = self.code.operation(statement), statement
        if op in (Op.ImageWrite, sources.PACK_HALVES):
            return _narrowing(statement, "rounds {} to 16 bits")
        kind, inputs = words[0], self.code.roles(statement).inputs
        while self.module.types[kind][0] != Op.TypeFloat:
            kind = self.module.types[kind][1][0]
        bits = 16 if op == Op.QuantizeToF16 else 8 * scalar_type(self.module, kind).nbytes
        name = "atomicAdd" if op == Op.AtomicFAddEXT else wording.operation_name(op)
        brief = f"gets NaN or infinity from {wording.without_operands(name)} in {bits} bits"
        if op in _CONVERSIONS:
            return _narrowing(statement, f"converts {{}} to {bits} bits")
        if op in REDUCTIONS:
            action = f"gives {{}} to {name} in {bits} bits, and gets {{}}"
        else:
            action = f"computes {wording.applied(name, len(inputs) or 2)} = {{}} in {bits} bits"
        return ValueOrigin("not_finite", place, "", action, brief, "", words[1])


def _narrowing(statement: Statement, action: str) -> ValueOrigin:
    op, words, place = statement
    value, brief = words[2 if op == Op.ImageWrite else 1], action.format("a number")
    return ValueOrigin("not_finite", place, "", action, brief, ", which cannot hold it", value)


def _key(statement: Statement) -> tuple[object, ...]:
    """Tells instructions apart, also those without a result."""
    return statement.op, *statement.words, statement.place
