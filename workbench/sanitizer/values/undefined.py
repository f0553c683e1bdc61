"""The pass that follows undefined values, and those of unwritten variables, to their use."""

from collections.abc import Sequence

from workbench.instrument import numbers
from workbench.instrument.blocks import Statement
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.operands import id_places
from workbench.instrument.writer import Bool, Word
from workbench.khronos.spirv import Op
from workbench.sanitizer.values import sources, wording
from workbench.sanitizer.values.assignment import Assignments
from workbench.sanitizer.values.flow import WHOLE
from workbench.sanitizer.values.following import Following
from workbench.sanitizer.values.lanes import EXCHANGES, REDUCTIONS, VOTES, lane_domain, lane_operand
from workbench.sanitizer.values.moves import unless_settled
from workbench.sanitizer.values.passes import ValueQuery
from workbench.sanitizer.values.reports import RECORD_BITS, ValueOrigin
from workbench.sanitizer.values.roles import Roles
from workbench.sanitizer.values.shadows import Shadowed

_NEVER_WRITTEN = ", though nothing has written it"
_MOST_RENAMED = 64
"""A larger value that is loaded whole keeps its variable for an origin, and not the load."""


class FollowingUndefined(Following):
    """Follows the query's suspects."""

    name = "follow-undefined"

    def __init__(self, data: bytes, launch: LaunchInfo, query: ValueQuery) -> None:
        super().__init__(data, launch, query)
        code, suspects = self.code, query.suspects
        doubted = Assignments(code, self.constants, self.shadows, self.entry).doubted
        made = [each for result, each in code.definitions.items() if result in suspects]
        unwritten: dict[int, int] = {}
        for load in made:
            for variable in sorted(doubted.get(load.words[1], set()) - unwritten.keys()):
                whole = self._read(load)._replace(action="")
                unwritten[variable] = self.reports.add(whole) << RECORD_BITS
        self._last_unread = max(unwritten.values(), default=0)
        """Up to this, a shadow stands for a variable that has been neither written nor read."""
        undefined = sources.undefined_constants(self)
        constants = {
            each: self._constant_shadow(each, undefined)
            for each in sorted(suspects)
            if each in undefined
        }
        self._numbers = {
            each.words[1]: self.reports.add(self._origin(each)) for each in reversed(made)
        }
        starts = {each: undefined.get(each, WHOLE) for each in [*suspects, *unwritten]}
        self.follow(sources.undefined_flow(code), starts, unwritten, constants)

    def stored_origin(self, statement: Statement, value: int) -> Word | None:
        if statement.op == Op.ImageWrite and value in self.reached:
            channels = self.channels_of(statement.words[0], value)
            return self.shadows.greatest([self.origin_in(each) for each in channels])
        return super().stored_origin(statement, value)

    def loaded(self, statement: Statement, shadow: int) -> int:
        kind, result = statement.words[:2]
        is_small = self.shadows.is_cooperative(kind) or (
            numbers.scalars_in(self.module, kind) <= _MOST_RENAMED
        )
        if result not in self._numbers or not is_small:
            return shadow
        indices = wording.part_read(self.code, self.constants, statement)[1]

        def renamed(scalar: Shadowed, _: Sequence[Shadowed]) -> Word:
            origin = Word(self.writer, scalar.shadow)
            is_unread = origin - 1 < self._last_unread
            return self.reports.made(self._numbers[result], is_unread, indices, origin)

        return self.shadows.mapped(Shadowed(result, shadow), [], renamed)

    def computed(self, statement: Statement, roles: Roles) -> int:
        (op, words, _), shadows = statement, self.shadows
        aligned, pooled = self.split(statement, roles, self.origin_in)
        number, is_outside = self._numbers.get(words[1]), None
        if lane_domain(statement):
            is_outside = self.lanes.is_outside(statement)
        elif number and self.domains.takes_whole(statement):
            is_outside = self.domains.is_outside(statement, roles.inputs)

        def rule(_: Shadowed, operands: Sequence[Shadowed]) -> Word:
            origin = shadows.greatest([pooled, self._passed_on(statement, operands, is_outside)])
            if number is None:
                return origin
            if is_outside is not None:
                return self._made_whole(statement, number, is_outside, origin)
            values = [each.value for each in operands]
            happens = origin.equals(0) & self.domains.is_outside(statement, values)
            return self.reports.made(number, happens, values, origin)

        if number and is_outside is None and len(aligned) < len(roles.inputs):
            # frexp of a vector, whose result is a pair of vectors.
            whole = self.shadowed(roles.inputs[0])
            parts = [rule(each, [each]) for each in shadows.parts_of(whole)]
            return shadows.spread(words[0], shadows.greatest(parts))
        if op in VOTES:
            origin = shadows.greatest([pooled, *(self.origin_in(each) for each in aligned)])
            return shadows.spread(words[0], self.lanes.greatest(origin))
        return shadows.mapped(shadows.plain(words[1]), aligned, rule)

    def _passed_on(
        self, statement: Statement, operands: Sequence[Shadowed], is_outside: Bool | None
    ) -> Word:
        """The origin that one scalar of a result takes from those of its operands."""
        op, origin = statement.op, self.shadows.greatest_of(operands)
        if op in EXCHANGES:
            return self.exchanged(statement, operands, is_outside)
        if op in REDUCTIONS:
            return self.lanes.reduced(statement, origin)
        return unless_settled(op, operands, origin)

    def _made_whole(self, statement: Statement, number: int, happens: Bool, origin: Word) -> Word:
        operands = []
        if lane_domain(statement) and (given := lane_operand(statement)):
            operands = [given, self.lanes.lane().id]
        return self.reports.made(number, happens & origin.equals(0), operands, origin)

    def _constant_shadow(self, constant: int, undefined: dict[int, int]) -> int:
        shadows = self.shadows
        takers = (s for _, s in self.code.statements() if _takes(s, constant))
        place = next((each.place for each in takers), None)
        action = "takes a value that nothing has written"
        origin = ValueOrigin("uninitialized", place, "", action, action, "", constant)
        word = self.reports.add(origin) << RECORD_BITS

        def shadow(value: int) -> int:
            own = self.module.type_of[value]
            if value not in undefined:
                return shadows.clean(own)
            if value not in self.module.constants or shadows.is_cooperative(own):
                return shadows.filled(own, word)
            parts = [shadow(each) for each in self.constants.parts(value)]
            return self.writer.constant(Op.ConstantComposite, shadows.type_for(own), *parts)

        return shadow(constant)

    def _read(self, load: Statement) -> ValueOrigin:
        name = wording.variable_read(self.code, load)
        part = wording.part_read(self.code, self.constants, load)[0]
        verdict = _NEVER_WRITTEN
        if self.shadows.count(load.words[0]):
            verdict = ", though not all of it has been written"
        action = f"reads {name}"
        return ValueOrigin(
            "uninitialized", load.place, name, action + part, action, verdict, load.words[1]
        )

    def _origin(self, statement: Statement) -> ValueOrigin:
        if statement.op == Op.Load:
            return self._read(statement)
        if in_lanes := lane_domain(statement):
            name, excluded = in_lanes
            action = f"calls {name} with {{}} in lane {{}}"
        else:
            domain = self.domains.of(statement)
            assert domain is not None
            name, excluded = domain.name, domain.excluded
            action = f"computes {wording.applied(name, len(self.code.roles(statement).inputs))}"
        brief = f"applies {wording.without_operands(name)}"
        verdict = f", which is undefined {excluded}"
        return ValueOrigin(
            "undefined", statement.place, name, action, brief, verdict, statement.words[1]
        )


def _takes(statement: Statement, value: int) -> bool:
    return any(statement.words[at] == value for at in id_places(statement.op, statement.words))
