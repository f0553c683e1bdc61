"""The first, cheap pass: it notes whether a suspect value arises at all, and does not follow it."""

from collections.abc import Callable, Sequence

from workbench.instrument.blocks import Statement
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.writer import AddedBuffer, Bool, Word, Writer
from workbench.khronos.spirv import TYPED, Op
from workbench.sanitizer.values import floats, sources
from workbench.sanitizer.values.assignment import Assignments
from workbench.sanitizer.values.flow import WHOLE, arguments_of
from workbench.sanitizer.values.lanes import lane_domain
from workbench.sanitizer.values.passes import ValuePass, ValueQuery
from workbench.sanitizer.values.roles import LOCAL
from workbench.sanitizer.values.shadows import Shadowed
from workbench.sanitizer.values.variables import ShadowVariables

NOT_FINITE = 0
"""The bit for NaN or infinity that may have reached an output. Each suspect has a later one."""


class Screening(ValuePass):
    """Sets a bit for each suspect that arises, in one table of `flag_words`."""

    name = "screen-values"

    def __init__(self, data: bytes, launch: LaunchInfo, query: ValueQuery) -> None:
        super().__init__(data, launch, query)
        code, flow = self.code, sources.undefined_flow(self.code)
        doubted = Assignments(code, self.constants, self.shadows, self.entry).doubted
        self._doubted = {load: each for load, each in doubted.items() if load in flow.used}
        self.bits = {
            result: NOT_FINITE + 1 + number
            for number, result in enumerate(
                result
                for result, statement in code.definitions.items()
                if result in self._doubted
                or (result in flow.used and (lane_domain(statement) or self.domains.of(statement)))
            )
        }
        """The bit of each result that may be undefined."""
        self.always_undefined = frozenset(
            each
            for each, parts in sources.undefined_constants(self).items()
            if flow.is_used_among(flow.reached_from({each: parts}))
        )
        """The undefined constants that may be used. Only following them can tell."""
        made = {
            r: WHOLE for r, each in code.definitions.items() if sources.can_overflow(code, each)
        }
        swallowers = {
            result: each
            for result, each in code.definitions.items()
            if result in flow.used and code.operation(each) in sources.SWALLOWING
        }
        self._floats = sources.float_flow(self, swallowers.values()).reached_from(made)
        exposed = (r for r, each in swallowers.items() if self._computed_inputs(each))
        self.nan_bits = {r: bit for bit, r in enumerate(exposed, NOT_FINITE + 1 + len(self.bits))}
        """The bit of each result that may swallow a NaN which the shader made."""
        unwritten = {variable: 1 for each in self._doubted.values() for variable in each}
        self._variables = ShadowVariables(
            self.writer, code, self.constants, self.shadows, self._borrowers(unwritten), unwritten
        )
        self.flag_words = (len(self.bits) + len(self.nan_bits)) // 32 + 1
        self._flags = [self.writer.cell() for _ in range(self.flag_words)]
        self._table = AddedBuffer(self.writer, launch.free_binding + 2)
        self.is_needed = False
        """Whether any bit can be set."""

    def end(self) -> None:
        for at, flags in enumerate(self._flags):
            with self.writer.when(flags.get() > 0):
                known = self._table.atomic_load(at)
                with self.writer.when((known | flags.get()) > known):
                    self._table.atomic(Op.AtomicOr, at, flags.get())
        super().end()

    def take(self, statement: Statement) -> None:
        (op, words, _), variables = statement, self._variables
        if op == Op.FunctionCall:
            with variables.lending(statement):
                super().take(statement)
            return
        super().take(statement)
        if op == Op.Store and variables.has(words[0]):
            variables.store(words[0], self.shadows.clean(self.module.pointee(words[0])))
        if op == Op.Load and self.module.storage_of(words[2]) in LOCAL:
            self._note_untyped(words[2])
        if op in TYPED and words[1] in self.bits:
            self._flag(self.bits[words[1]], self._is_undefined(statement))
        if op in TYPED and words[1] in self.nan_bits:
            found = [self._holds(floats.is_nan, each) for each in self._computed_inputs(statement)]
            self._flag(self.nan_bits[words[1]], self.shadows.greatest(found))
        if (is_not_finite := self._stores_not_finite(statement)) is not None:
            self._flag(NOT_FINITE, is_not_finite)

    def _computed_inputs(self, statement: Statement) -> list[int]:
        """The inputs that can be NaN or infinity by the shader's own doing."""
        return [each for each in self.code.roles(statement).inputs if each in self._floats]

    def _borrowers(self, variables: dict[int, int]) -> set[int]:
        """These variables, and the parameters that they are passed to."""
        code, found = self.code, set(variables)
        for routine in reversed(code.routines.values()):
            for statement in routine.statements():
                for argument, parameter in arguments_of(code, statement):
                    if code.is_local(argument) and code.home_of(argument) in found:
                        found.add(parameter)
        return found

    def _note_untyped(self, pointer: int) -> None:
        if not self.code.is_local(pointer):
            self.gaps.append(
                f"{self.pointers.name_of(pointer)} is reached through an untyped pointer, so the "
                "values in it were not checked."
            )

    def _flag(self, bit: int, unless_zero: Word) -> None:
        flags = self._flags[bit // 32]
        flags.set(flags.get() | unless_zero.equals(0).pick(0, 1 << bit % 32))
        self.is_needed = True

    def _is_undefined(self, statement: Statement) -> Word:
        (op, words, _), shadows = statement, self.shadows
        if op == Op.Load:
            return shadows.merged(words[0], self._variables.load(words[2]))
        if lane_domain(statement):
            return self.lanes.is_outside(statement).pick(1, 0)
        inputs = self.code.roles(statement).inputs
        if self.domains.takes_whole(statement):
            return self.domains.is_outside(statement, inputs).pick(1, 0)

        def rule(_: Shadowed, operands: Sequence[Shadowed]) -> Word:
            return self.domains.is_outside(statement, [e.value for e in operands]).pick(1, 0)

        operands = [shadows.plain(each) for each in inputs]
        shadow = shadows.mapped(operands[0], operands, rule)
        return shadows.merged(self.module.type_of[inputs[0]], shadow)

    def _stores_not_finite(self, statement: Statement) -> Word | None:
        """1 where it stores NaN or infinity, or casts one to an integer; None if it cannot."""
        code, writer, words = self.code, self.writer, statement.words
        op, roles = code.operation(statement), code.roles(statement)
        is_half = op == sources.PACK_HALVES or sources.rounds_to_half(self, statement)
        if op in sources.REINTERPRETING and words[1] in self._floats:
            value = roles.inputs[0]
        elif op == Op.AtomicFAddEXT:
            value = writer.value(Op.FAdd, words[0], words[1], roles.stored[0])
        elif (
            roles.stored and code.is_output(roles) and (is_half or roles.stored[0] in self._floats)
        ):
            value = roles.stored[0]
        else:
            return None
        if not floats.holds_floats(self.module, self.module.type_of[value]):
            return None
        if sources.is_normalised(self, statement):
            return self._holds(floats.is_nan, value)
        return self._holds(floats.exceeds_half if is_half else floats.is_not_finite, value)

    def _holds(self, test: Callable[[Writer, int], Bool], value: int) -> Word:
        """1 if it does for any float in the value."""

        def rule(scalar: Shadowed) -> Word:
            if not floats.is_float(self.module, scalar.value):
                return self.writer.word(0)
            return test(self.writer, scalar.value).pick(1, 0)

        return self.shadows.folded(self.shadows.plain(value), rule)
