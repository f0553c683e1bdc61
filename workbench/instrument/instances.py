"""Telling the executions of an instruction apart: by the calls and the turns of loops around it.

Invocations that agree in this are at the same point of the program. They meet at a barrier, and
a subgroup runs them in lockstep.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from workbench.instrument.blocks import BasicBlock, Loop, Routine
from workbench.instrument.writer import Cell, Word, Writer


class DynamicInstances:
    """Writes code that numbers them. `matters` picks the blocks that ask `now`, even by a call."""

    def __init__(self, writer: Writer, matters: Callable[[BasicBlock], bool]) -> None:
        self._writer, self._matters = writer, matters
        self._callers = writer.cell()
        self._counters: dict[Loop, Cell] = {}
        self._label = 0

    def enter_routine(self, routine: Routine) -> None:
        self._counters = {
            loop: self._writer.local_cell()
            for loop in routine.loops
            if any(self._matters(routine.blocks[label]) for label in loop.inside)
        }

    def enter(self, block: BasicBlock) -> None:
        self._label = block.label
        for loop, counter in self._counters.items():
            if block.label == loop.merge:
                counter.set(0)
            if block.label == loop.header:
                counter.set(counter.get() + 1)

    def now(self) -> Word:
        turn = self._callers.get()
        for loop, counter in self._counters.items():
            if self._label in loop.inside:
                turn = turn.mixed_with(loop.header) + counter.get()
        return turn

    @contextmanager
    def calling(self, call: int) -> Iterator[None]:
        before = self._callers.get()
        self._callers.set(self.now().mixed_with(call))
        yield
        self._callers.set(before)
