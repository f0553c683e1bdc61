"""Which blocks a branch decides, and how a loop is left."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from workbench.instrument.blocks import Loop, Routine
from workbench.instrument.graphs import postorder, reachable
from workbench.khronos.spirv import Op

END = 0
"""Stands for the end of the function. No block has this label."""


class LoopTest(NamedTuple):
    """A branch that every turn of a loop passes, and that can end the loop."""

    block: int
    condition: int
    goes_on_if: bool
    is_only_exit: bool


class ControlFlow:
    """The graph of one function's blocks."""

    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        self.successors = {label: routine.successors(e) for label, e in routine.blocks.items()}
        self.predecessors: dict[int, list[int]] = defaultdict(list)
        for label, following in self.successors.items():
            for each in following or [END]:
                self.predecessors[each].append(label)

    def join_of(self, label: int) -> int:
        """The first block that all ways from this one pass: its immediate post-dominator."""
        return self._joins.get(label, END)

    def decided_by(self, label: int) -> set[int]:
        """The blocks that run, or run again, depending on where this one branches to."""
        join = {self.join_of(label)}
        return reachable({*self.successors[label]} - join, lambda e: {*self.successors[e]} - join)

    def deciders_of(self, label: int) -> list[int]:
        """The branches that choose how a block is reached; or how often, if it heads a loop."""
        loop = next((each for each in self.routine.loops if each.header == label), None)
        cycle = self.cycle_of(loop) if loop else set()
        return [
            each
            for each, following in self.successors.items()
            if len(following) > 1
            and (self.join_of(each) == label or (each in cycle and not cycle.issuperset(following)))
        ]

    def cycle_of(self, loop: Loop) -> set[int]:
        """The blocks of a loop from which another turn can follow."""
        return reachable([loop.header], lambda e: loop.inside.intersection(self.predecessors[e]))

    def entries_of(self, loop: Loop) -> list[int]:
        """The blocks outside a loop that lead to its header."""
        cycle = self.cycle_of(loop)
        return [each for each in self.predecessors[loop.header] if each not in cycle]

    def test_of(self, loop: Loop) -> LoopTest | None:
        cycle = self.cycle_of(loop)
        exits = [each for each in sorted(cycle) if not cycle.issuperset(self.successors[each])]
        for label in exits:
            op, (condition, *targets), _ = self.routine.blocks[label].exit
            if op == Op.BranchConditional and self._is_in_every_turn(label, loop.header, cycle):
                return LoopTest(label, condition, targets[0] in cycle, len(exits) == 1)
        return None

    def _is_in_every_turn(self, label: int, header: int, cycle: set[int]) -> bool:
        def onward(block: int) -> set[int]:
            return set() if block == label else cycle.intersection(self.successors[block])

        return header not in reachable(onward(header), onward)

    @cached_property
    def _joins(self) -> dict[int, int]:
        """Dominators of the reversed graph, each found as the meeting point of its successors'."""
        order = postorder(END, self.predecessors.__getitem__)
        rank, joins = {label: at for at, label in enumerate(order)}, {END: END}
        is_settled = False
        while not is_settled:
            is_settled = True
            for label in reversed(order[:-1]):
                join, *others = (each for each in self.successors[label] or [END] if each in joins)
                for other in others:
                    while join != other:
                        join, other = sorted((join, other), key=rank.__getitem__)
                        join = joins[join]
                is_settled &= joins.get(label) == join
                joins[label] = join
        return joins
