"""Finding, without running the shader, the loads that may find their variable unwritten."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from workbench.instrument.accesses.callbacks import functions_in
from workbench.instrument.blocks import Routine, Statement
from workbench.instrument.graphs import postorder
from workbench.khronos.spirv import Op
from workbench.sanitizer.values.flow import arguments_of
from workbench.sanitizer.values.roles import ShaderCode
from workbench.sanitizer.values.shadows import Shadows
from workbench.spirv.constants import Constants

Part = tuple[int, ...]
"""A variable or a parameter, and the constant indices that lead into it."""


class _Summary(NamedTuple):
    """What a function does to its parameters and to the private variables."""

    writes: set[Part]
    """On every way through it."""
    reads: set[tuple[Part, int]]
    """Perhaps before it writes them, each with its load."""


class Assignments:
    """Definite assignment. A store through an index that is no constant proves nothing."""

    def __init__(
        self, code: ShaderCode, constants: Constants, shadows: Shadows, entry: int
    ) -> None:
        self._code, self._constants, self._shadows = code, constants, shadows
        self._summaries: dict[int, _Summary] = {}
        self.doubted: dict[int, set[int]] = defaultdict(set)
        """For each such load, the variables that it may find unwritten."""
        for routine in code.routines.values():
            self._summaries[routine.id] = self._summarize(routine)
        for (root, *_), load in self._summaries[entry].reads:
            if not code.module.variables[root].initialized:
                self.doubted[load].add(root)

    def _summarize(self, routine: Routine) -> _Summary:
        before: dict[int, set[Part]] = {routine.entry: set()}
        reads: set[tuple[Part, int]] = set()
        at_returns = []
        order = postorder(routine.entry, lambda label: routine.successors(routine.blocks[label]))
        for label in reversed(order):
            # A way back to a loop's header has passed that header, so it has written no less.
            block, written = routine.blocks[label], before[label]
            for statement in block.body:
                reads.update(e for e in self._reads(statement) if not _covers(written, e[0]))
                for part in self._writes(statement):
                    self._note(written, part)
            for following in routine.successors(block):
                before[following] = _common(before.get(following, written), written)
            if block.exit.op in (Op.Return, Op.ReturnValue):
                at_returns.append(written)
        writes = reduce(_common, at_returns) if at_returns else set()
        own = self._code.definitions
        for (root, *_), load in reads:
            if root in own:
                self.doubted[load].add(root)
        return _Summary(
            {each for each in writes if each[0] not in own},
            {each for each in reads if each[0][0] not in own},
        )

    def _reads(self, statement: Statement) -> Iterator[tuple[Part, int]]:
        op, words, _ = statement
        if op == Op.Load and self._code.is_local(words[2]):
            yield self._part(words[2])[0], words[1]
        for function in functions_in(statement):
            for part, load in self._summaries[function].reads:
                yield self._for_caller(statement, part)[0], load

    def _writes(self, statement: Statement) -> Iterator[Part]:
        op, words, _ = statement
        found = []
        if op == Op.Variable and len(words) > 3:
            yield (words[1],)
        elif op == Op.Store and self._code.is_local(words[0]):
            found = [self._part(words[0])]
        elif op == Op.FunctionCall:
            found = [self._for_caller(statement, e) for e in self._summaries[words[2]].writes]
        yield from (part for part, is_exact in found if is_exact)

    def _part(self, pointer: int) -> tuple[Part, bool]:
        """The smallest part that surely holds what a pointer leads to, and whether it is that."""
        root, indices = self._code.path_to(pointer)
        part = [root]
        for index in indices:
            if index not in self._code.module.constants:
                return tuple(part), False
            part.append(self._constants.integer(index))
        return tuple(part), True

    def _for_caller(self, call: Statement, part: Part) -> tuple[Part, bool]:
        for argument, parameter in arguments_of(self._code, call):
            if parameter == part[0]:
                outer, is_exact = self._part(argument)
                return (outer + part[1:] if is_exact else outer), is_exact
        return part, True

    def _note(self, written: set[Part], part: Part) -> None:
        """Add a part to what is written. With the last of its parts, a composite is too."""
        written.add(part)
        if len(part) > 1:
            whole, kind = part[:-1], self._code.module.pointee(part[0])
            for index in whole[1:]:
                kind = self._shadows.part_type(kind, index)
            count = self._shadows.count(kind)
            if count and all((*whole, index) in written for index in reversed(range(count))):
                self._note(written, whole)


def _covers(written: set[Part], part: Part) -> bool:
    return any(part[:length] in written for length in range(1, len(part) + 1))


def _common(one: set[Part], other: set[Part]) -> set[Part]:
    both = one & other
    return both | {e for e in one ^ other if _covers(one, e) and _covers(other, e)}
