"""Estimating how often machine instructions run, from how often the source's blocks did."""

import math
from collections import Counter, defaultdict

from workbench.inspection.lines.costs import SourceCosts
from workbench.instrument.blocks import Loop
from workbench.khronos.spirv import Op
from workbench.spirv.source_map import SourcePlace
from workbench.tracer.totals import ShaderTotals


def runs_by_line(totals: ShaderTotals, costs: SourceCosts) -> dict[SourcePlace | None, float]:
    """For each line, how often a subgroup executes the average of its machine instructions.

    The machine code holds a copy of a block for each call that leads to it, and for each turn
    of an unrolled loop around it. Its executions are shared among those copies.
    """
    code, spans = totals.code, totals.code.lines.spans()
    runs = {label: each.subgroups for label, each in totals.blocks.items()}

    def turns_of(loop: Loop) -> float:
        return max(runs[loop.onward] / max(runs[loop.merge], 1), 1)

    # A loop that has left no instruction of its own is in neither list.
    rolled = {(e.file, e.first_line, e.last_line) for e in costs.loops if not e.unrolled}
    executed: dict[SourcePlace | None, float] = defaultdict(float)
    present: dict[SourcePlace | None, float] = defaultdict(float)
    calls: dict[int, float] = defaultdict(float, {code.entry: 1})
    for routine in (code.routines[each] for each in reversed(code.called)):
        loops = [e for e in routine.loops if e.place and spans.get(e.place) not in rolled]
        for label, block in routine.blocks.items():
            copies = calls[routine.id] * math.prod(turns_of(e) for e in loops if label in e.inside)
            for callee in (each.words[2] for each in block.body if each.op == Op.FunctionCall):
                calls[callee] += copies
            lines = code.blocks[label].lines if label in code.blocks else Counter()
            for place, instructions in lines.items():
                executed[place] += instructions * runs[label]
                present[place] += instructions * copies
    return {place: executed[place] / each for place, each in present.items() if each}
