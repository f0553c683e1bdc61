"""Recognising `for` loops that count: a local variable is tested first, and changed last."""

import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple

from workbench.instrument.blocks import BasicBlock, Loop, Routine
from workbench.instrument.operands import id_places
from workbench.khronos.spirv import TYPED, Op

_COMPARISONS: dict[int, Callable[[int, int], bool]] = {
    **dict.fromkeys((Op.ULessThan, Op.SLessThan), operator.lt),
    **dict.fromkeys((Op.ULessThanEqual, Op.SLessThanEqual), operator.le),
    **dict.fromkeys((Op.UGreaterThan, Op.SGreaterThan), operator.gt),
    **dict.fromkeys((Op.UGreaterThanEqual, Op.SGreaterThanEqual), operator.ge),
}
UNSIGNED = (Op.ULessThan, Op.ULessThanEqual, Op.UGreaterThan, Op.UGreaterThanEqual)
_MOST_TURNS = 1024


class CountingLoop(NamedTuple):
    """A loop that goes on while `counter` stands in this `comparison` to the value `limit`."""

    loop: Loop
    counter: int
    comparison: int
    limit: int
    loads: list[int]
    """The loads of the counter that come after the test, and give the value that passed it."""


def counting_loops(routine: Routine) -> Iterator[CountingLoop]:
    """The counting loops of a function. An outer one comes before those in it."""
    counters = {words[1] for op, words, _ in routine.statements() if op == Op.Variable}
    for op, words, _ in routine.statements():
        places = {Op.Load: [], Op.Store: [1]}.get(op)
        counters -= {words[at] for at in (id_places(op, words) if places is None else places)}
    for loop in routine.loops:
        test = routine.blocks[loop.header]
        if test.exit.op == Op.Branch:
            test = routine.blocks[test.exit.words[0]]
        if test.exit.op != Op.BranchConditional or test.exit.words[2] != loop.merge:
            continue
        made = {words[1]: (op, words[2:]) for op, words, _ in test.body if op in TYPED}
        comparison, operands = made.get(test.exit.words[0], (0, ()))
        if comparison not in _COMPARISONS or test.label == loop.onward:
            continue
        op, (counter, *_) = made.get(operands[0], (0, (0,)))
        if op != Op.Load or counter not in counters:
            continue
        if (loads := _loads_after(test, counter, loop, routine)) is not None:
            yield CountingLoop(loop, counter, comparison, operands[1], loads)


def _loads_after(test: BasicBlock, counter: int, loop: Loop, routine: Routine) -> list[int] | None:
    """The counter's loads after the test; None if it changes anywhere but at a turn's end."""
    loads = []
    for block in (routine.blocks[each] for each in loop.inside):
        has_passed = block.label not in (loop.header, test.label)
        for op, words, _ in block.body:
            if op == Op.Store and words[0] == counter:
                if block.label != loop.onward or routine.successors(block) != [loop.header]:
                    return None
                has_passed = False
            elif op == Op.Load and words[2] == counter and has_passed:
                loads.append(words[1])
    return loads


def turns_of(
    counting: CountingLoop, routine: Routine, constant: Callable[[int], int | None]
) -> int | None:
    """How often a loop turns; None unless constants alone decide that, and it has no `break`."""
    loop, counter, comparison, limit, loads = counting
    entries, exits = (
        [each for each in routine.blocks.values() if label in routine.successors(each)]
        for label in (loop.header, loop.merge)
    )
    before, onward = entries[0], routine.blocks[loop.onward]
    firsts, steps = (
        [words[1] for op, words, _ in block.body if op == Op.Store and words[0] == counter]
        for block in (before, onward)
    )
    if len(exits) != 1 or len(entries) != 2 or before is onward or not firsts or len(steps) != 1:
        return None
    sums = [e for e in onward.body if e.op in (Op.IAdd, Op.ISub) and e.words[1] == steps[0]]
    if not sums or sums[0].words[2] not in loads:
        return None
    value, end, step = constant(firsts[-1]), constant(limit), constant(sums[0].words[3])
    if value is None or end is None or step is None:
        return None
    least = 0 if comparison in UNSIGNED else -(1 << 31)
    for turns in range(_MOST_TURNS + 1):
        if not (least <= value < 1 << 31 and least <= end < 1 << 31):
            break
        if not _COMPARISONS[comparison](value, end):
            return turns
        value += step if sums[0].op == Op.IAdd else -step
    return None
