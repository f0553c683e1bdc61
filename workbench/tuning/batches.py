"""How many candidates a sweep builds before it measures them."""

import math
from time import monotonic

_LONGEST_S = 20.0
"""Rows should keep coming, and Ctrl-C should lose little."""
_MOST_GROWTH = 8


class Batches:
    """Sizes each batch by the time that the last one took, so that none outlasts the budget.

    Building on every core is quicker, but nothing can be timed meanwhile. A driver may also take
    seconds for one pipeline, or build only one at a time.
    """

    def __init__(self, budget_s: float, cores: int, most: int) -> None:
        self._deadline = monotonic() + budget_s
        self._least = min(cores, most) if budget_s == math.inf else 1
        self._most = most
        self.size = self._least
        """How many candidates the next batch has."""

    @property
    def overrun_s(self) -> float:
        """How far the budget is exceeded. Negative while some is left."""
        return monotonic() - self._deadline

    def note(self, count: int, took_s: float) -> None:
        """Size the next batch, after one of `count` candidates was built and measured."""
        allowed_s = min(-self.overrun_s / 2, _LONGEST_S)
        fitting = int(count * allowed_s / max(took_s, 1e-6))
        self.size = max(min(fitting, _MOST_GROWTH * count, self._most), self._least)
