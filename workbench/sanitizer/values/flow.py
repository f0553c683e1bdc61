"""Where values can go, found without running the shader, so that only those need shadows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from workbench.instrument.accesses.callbacks import functions_in
from workbench.instrument.blocks import Routine, Statement
from workbench.instrument.graphs import reachable
from workbench.instrument.numbers import lane_count
from workbench.khronos.spirv import TYPED, Op
from workbench.sanitizer.values.roles import ShaderCode

WHOLE = -1
"""A set of a composite's parts has a bit for each. This one holds them all."""
_ELEMENT_PARAMETER = 2
"""A function that is called for each element takes its row and its column first."""


class ValueFlow:
    """A graph of ids: values, variables, parameters, and functions, which stand for their results.

    `carries` tells whether an instruction's result takes on what its inputs have. With `decides`,
    a branch or an index is a use, as an output always is. So are the values in `ends`.
    """

    def __init__(
        self,
        code: ShaderCode,
        carries: Callable[[Statement], bool],
        *,
        decides: bool,
        ends: Iterable[int] = (),
    ) -> None:
        self._code, self._carries, self._decides = code, carries, decides
        self._onward: dict[int, list[tuple[int, Statement | None]]] = defaultdict(list)
        self._uses = set(ends)
        for routine, statement in code.statements():
            self._add(routine, statement)
        self.used = self._leading_to_uses()
        """The ids from which there is a way to a use."""

    def reached_from(self, origins: Mapping[int, int]) -> set[int]:
        """The ids on the ways to a use from these, each of which comes with a set of its parts."""
        parts = {each: own for each, own in origins.items() if each in self.used}
        pending = list(parts)
        while pending:
            source = pending.pop()
            for target, statement in self._onward[source]:
                moved = self._moved(statement, source, parts[source]) if statement else WHOLE
                if target in self.used and moved & ~parts.get(target, 0):
                    parts[target] = parts.get(target, 0) | moved
                    pending.append(target)
        return set(parts)

    def is_used_among(self, reached: Iterable[int]) -> bool:
        return not self._uses.isdisjoint(reached)

    def _add(self, routine: Routine, statement: Statement) -> None:
        code, (op, words, _) = self._code, statement
        roles = code.roles(statement)
        if self._decides:
            self._uses.update(roles.deciders)
        if roles.inputs and self._carries(statement):
            for each in roles.inputs:
                self._onward[each].append((words[1], statement))
        links = list(self._across_functions(routine, statement))
        if code.is_output(roles):
            self._uses.update(roles.stored)
        elif roles.pointer is not None:
            home = code.home_of(roles.pointer)
            links += [(each, home) for each in roles.stored]
            if op in TYPED:
                links.append((home, words[1]))
        for source, target in links:
            self._onward[source].append((target, None))

    def _across_functions(
        self, routine: Routine, statement: Statement
    ) -> Iterator[tuple[int, int]]:
        code, (op, words, _) = self._code, statement
        if op == Op.ReturnValue:
            yield words[0], routine.id
        for function in functions_in(statement):
            yield function, words[1]
        if op == Op.CooperativeMatrixReduceEXT:
            yield words[2], words[1]
        for argument, parameter in arguments_of(code, statement):
            if code.is_local(argument):
                yield code.home_of(argument), parameter
                yield parameter, code.home_of(argument)
            else:
                yield argument, parameter

    def _leading_to_uses(self) -> set[int]:
        backward = defaultdict(list)
        for source, targets in self._onward.items():
            for target, _ in targets:
                backward[target].append(source)
        return reachable(self._uses, backward.__getitem__)

    def _moved(self, statement: Statement, source: int, parts: int) -> int:
        """Which parts of a result come from these parts of an input.

        An optimiser builds most vectors by filling an undefined one, which must leave no trace.
        """
        module, (op, words, _) = self._code.module, statement
        if op in (Op.Phi, Op.CopyObject):
            return parts
        if op == Op.CompositeExtract:
            return WHOLE if parts >> words[3] & 1 else 0
        if op == Op.CompositeInsert and source == words[3] and source != words[2]:
            kind, members = module.types[words[0]]
            if kind in (Op.TypeVector, Op.TypeMatrix, Op.TypeStruct):
                parts &= (1 << (len(members) if kind == Op.TypeStruct else members[1])) - 1
            return parts & ~(1 << words[4]) if len(words) == 5 else parts
        if op == Op.VectorShuffle:
            lanes = [
                vector == source and parts >> lane & 1
                for vector in words[2:4]
                for lane in range(lane_count(module, module.type_of[vector]))
            ]
            chosen = enumerate(words[4:])
            return sum(1 << at for at, lane in chosen if lane < len(lanes) and lanes[lane])
        return WHOLE


def arguments_of(code: ShaderCode, statement: Statement) -> list[tuple[int, int]]:
    """What a call or a callback passes, each with its parameter. A matrix passes its elements."""
    op, words, _ = statement
    if op == Op.FunctionCall:
        return code.routines[words[2]].passed(words)
    if op == Op.CooperativeMatrixPerElementOpEXT:
        parameters = code.routines[words[3]].parameters[_ELEMENT_PARAMETER:]
        return list(zip([words[2], *words[4:]], parameters, strict=True))
    if op == Op.CooperativeMatrixReduceEXT:
        return [(words[2], each) for each in code.routines[words[4]].parameters]
    return []
