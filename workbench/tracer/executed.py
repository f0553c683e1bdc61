"""From how often the source's blocks ran, how often their machine code does."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from workbench.inspection.lines.costs import SourceCosts
from workbench.instrument.blocks import Loop
from workbench.khronos.spirv import Op
from workbench.spirv.source_map import SourcePlace
from workbench.tracer.lockstep import Traffic
from workbench.tracer.passes.tracing import Tracing


class Profile:
    def __init__(self, made: Tracing, totals: Sequence[Traffic]) -> None:
        self._made, self._totals = made, totals

    def runs_by_line(self, costs: SourceCosts) -> dict[SourcePlace | None, float]:
        """For each line, how often a subgroup executes the average of its machine instructions.

        The machine code holds a copy of a block for each call that leads to it, and for each turn
        of an unrolled loop around it. Its executions are shared among those copies.
        """
        made, spans = self._made, self._made.lines.spans()
        # A loop that has left no instruction of its own is in neither list.
        rolled = {(e.file, e.first_line, e.last_line) for e in costs.loops if not e.unrolled}
        executed: dict[SourcePlace | None, float] = defaultdict(float)
        present: dict[SourcePlace | None, float] = defaultdict(float)
        calls: dict[int, float] = defaultdict(float, {made.entry: 1})
        for routine in (made.routines[each] for each in reversed(made.called)):
            loops = [e for e in routine.loops if e.place and spans.get(e.place) not in rolled]
            for label, block in routine.blocks.items():
                turns = (self._turns(each) for each in loops if label in each.inside)
                copies = calls[routine.id] * math.prod(turns)
                for callee in (each.words[2] for each in block.body if each.op == Op.FunctionCall):
                    calls[callee] += copies
                lines = made.blocks[label].lines if label in made.blocks else Counter()
                for place, instructions in lines.items():
                    executed[place] += instructions * self._runs(label)
                    present[place] += instructions * copies
        return {place: executed[place] / each for place, each in present.items() if each}

    def _runs(self, label: int) -> float:
        return self._totals[self._made.blocks[label].site].subgroups

    def _turns(self, loop: Loop) -> float:
        return max(self._runs(loop.onward) / max(self._runs(loop.merge), 1), 1)
