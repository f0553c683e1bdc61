"""Saying in words where a cost is."""

from pathlib import PurePath
from typing import NamedTuple

from workbench.inspection.lines.costs import LineCost, SourceCosts


class Clause(NamedTuple):
    text: str
    """It goes on from the middle of a sentence."""
    file: str | None
    line: int | None


def spills(costs: SourceCosts) -> Clause | None:
    """Where spills are: the innermost loop with over half, or else the loop or line with most."""
    total = sum(each.spills for each in costs.lines)
    line = max(costs.lines, key=lambda each: each.spills if each.line else 0)
    loops = [each for each in costs.loops if each.spills and each.first_line]
    chief = [each for each in loops if 2 * each.spills > total]
    loop = min(chief, key=lambda each: each.instructions, default=None)
    loop = loop or max(loops, key=lambda each: each.spills, default=None)
    if loop and (not line.line or loop.spills >= line.spills):
        first, last = loop.first_line, loop.last_line
        lines = f"line {first}" if first == last else f"lines {first} to {last}"
        where = f"in the loop at {lines}{_of(loop.file, costs)}"
        return Clause(f", {loop.spills} of them {where}", loop.file, first)
    if line.line and line.spills:
        return Clause(f", {line.spills} of them on {_named(line, costs)}", line.file, line.line)
    return None


def peak(costs: SourceCosts) -> Clause | None:
    if (line := costs.peak) is None:
        return None
    said = f"; live registers peak at {line.live_registers} on {_named(line, costs)}"
    return Clause(said, line.file, line.line)


def scratch(costs: SourceCosts) -> Clause | None:
    lines = [each for each in costs.lines if each.line and "scratch" in each.classes]
    if not lines:
        return None
    line = max(lines, key=lambda each: each.classes["scratch"])
    return Clause(f"; {_named(line, costs)} uses it most", line.file, line.line)


def _named(line: LineCost, costs: SourceCosts) -> str:
    return f"line {line.line}{_of(line.file, costs)}"


def _of(file: str | None, costs: SourceCosts) -> str:
    """The words " of FILE", or nothing for the main file."""
    return "" if file is None or file == next(iter(costs.texts)) else f" of {PurePath(file).name}"
