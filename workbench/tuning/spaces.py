"""Search spaces and budgets."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from workbench.model.errors import ArgumentError
from workbench.model.expressions import Config, of_config

_MOST_POINTS = 5_000_000

Point = tuple[int, ...]
"""For each axis, the index of a value."""


class Space:
    """The product of some axes, less what `where` rules out."""

    def __init__(self, axes: Mapping[Any, Iterable[Any]], where: Any = None) -> None:
        if not isinstance(axes, Mapping) or not axes:
            raise ArgumentError('A space maps keys to their values, such as {"TILE": [8, 16]}.')
        self.axes = {key: _values(key, values) for key, values in axes.items()}
        count = math.prod(map(len, self.axes.values()))
        if count > _MOST_POINTS:
            raise ArgumentError(f"The space has {count:,} points; the most is {_MOST_POINTS:,}.")
        rules = where if isinstance(where, list | tuple) else [] if where is None else [where]
        tests = [of_config(rule) for rule in rules]
        every = itertools.product(*(range(len(values)) for values in self.axes.values()))
        self.points = [p for p in every if all(test(self.config(p)) for test in tests)]
        if not self.points:
            raise ArgumentError(f"where rules out all {count:,} configurations.")

    def config(self, point: Point) -> Config:
        return Config(
            {key: values[i] for (key, values), i in zip(self.axes.items(), point, strict=True)}
        )


def _values(key: Any, values: Any) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    plain = (each.tolist() if hasattr(each, "tolist") else each for each in values)
    distinct = list({repr(each): each for each in plain}.values())
    if not distinct:
        raise ArgumentError(f"The space gives no values for {key!r}.")
    return distinct


@dataclass(frozen=True)
class Budget:
    trials: float = math.inf
    seconds: float = math.inf


def as_budget(given: Any) -> Budget:
    """An int counts trials; a float, a timedelta or "30s" is time; a mapping may give both."""
    budget = None
    if given is None:
        budget = Budget()
    elif isinstance(given, Mapping) and given.keys() <= {"trials", "seconds"}:
        numbers = all(isinstance(each, int | float) for each in given.values())
        budget = Budget(**given) if numbers else None
    elif isinstance(given, timedelta):
        budget = Budget(seconds=given.total_seconds())
    elif isinstance(given, float):
        budget = Budget(seconds=given)
    elif timed := re.fullmatch(r"(\d+\.?\d*) *(s|min|h)", str(given)):
        budget = Budget(seconds=float(timed[1]) * {"s": 1, "min": 60, "h": 3600}[timed[2]])
    elif str(given).isdigit():
        budget = Budget(trials=int(given))
    if budget is None or not (budget.trials > 0 and budget.seconds > 0):
        raise ArgumentError(
            f'budget is a number of trials, or a time such as "30s", not {given!r}.'
        )
    return budget
