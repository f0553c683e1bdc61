"""Search spaces and budgets."""

import itertools
import math
import random
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np

from workbench.data.configs import Config, WatchedConfig, of_config
from workbench.errors import ArgumentError

_MOST_POINTS = 5_000_000
_MOST_UNSIZED = 1_000_000
"""The most values that are drawn from an iterator, which may be endless."""
LISTED = 10_000
"""A space up to this size is filtered at once. A larger one is, as its points are needed."""
_STRIDE = 128

Point = tuple[int, ...]
"""For each axis, the index of a value."""


class Space:
    """The product of some axes, less what `where` rules out."""

    def __init__(self, axes: Mapping[Any, Iterable[Any]] | None, where: Any = None) -> None:
        if not isinstance(axes, Mapping) or not axes:
            raise ArgumentError('A space maps keys to their values, such as {"TILE": [8, 16]}.')
        self.axes = {key: _values(key, values) for key, values in axes.items()}
        self._lengths = [len(values) for values in self.axes.values()]
        self._size = math.prod(self._lengths)
        if self._size > _MOST_POINTS:
            raise ArgumentError(
                f"The space has {self._size:,} points; the most is {_MOST_POINTS:,}."
            )
        self._tests = [of_config(rule) for rule in rules_in(where)]
        self._ruled_out = np.zeros(self._size, bool)
        """The points that are known to fail `where`, in order."""
        first = next(self.in_order(), None)
        if first is None:
            raise ArgumentError(f"where rules out all {self._size:,} configurations.")
        self.first = first

    def config(self, point: Point) -> Config:
        return Config(
            {key: values[i] for (key, values), i in zip(self.axes.items(), point, strict=True)}
        )

    def allows(self, point: Point) -> bool:
        config = self.config(point)
        for test in self._tests:
            watched = WatchedConfig(config)
            if not test(watched):
                self._rule_out(point, watched.keys_read())
                return False
        return True

    def varied(self, point: Point, keys: Collection[Any]) -> Iterator[Point]:
        """The points that are this one but for their values of these keys. It is among them."""
        choices = [
            range(length) if key in keys else [index]
            for key, index, length in zip(self.axes, point, self._lengths, strict=True)
        ]
        return filter(self.allows, itertools.product(*choices))

    def in_order(self) -> Iterator[Point]:
        return iter(self._listed) if self._size <= LISTED else self._allowed(self._still_open())

    def shuffled(self, seed: int | None) -> Iterator[Point]:
        if self._size > LISTED:
            return self._allowed(_permutation(self._size, random.Random(seed)))
        points = list(self._listed)
        random.Random(seed).shuffle(points)
        return iter(points)

    @property
    def most_points(self) -> int:
        """How many points there are; in a large space, how many there would be without `where`."""
        return len(self._listed) if self._size <= LISTED else self._size

    @cached_property
    def _listed(self) -> list[Point]:
        return list(self._allowed(range(self._size)))

    def _rule_out(self, point: Point, read: set[Any]) -> None:
        """Mark every point that has this one's values for the keys that a failed rule has read."""
        if read and self._size > LISTED:
            axes = [
                each for each in zip(self.axes, point, self._lengths, strict=True) if each[2] > 1
            ]
            grid = self._ruled_out.reshape([length for _, _, length in axes])
            grid[tuple(index if key in read else slice(None) for key, index, _ in axes)] = True

    def _still_open(self) -> Iterator[int]:
        for start in range(0, self._size, _STRIDE):
            yield from (start + np.flatnonzero(~self._ruled_out[start : start + _STRIDE])).tolist()

    def _allowed(self, numbers: Iterable[int]) -> Iterator[Point]:
        for number in numbers:
            if self._ruled_out[number]:
                continue
            indices, rest = [], number
            for length in reversed(self._lengths):
                rest, index = divmod(rest, length)
                indices.append(index)
            if self.allows(point := tuple(reversed(indices))):
                yield point


def rules_in(where: Any) -> list[Any]:
    rules = list(where) if isinstance(where, list | tuple) else [] if where is None else [where]
    for rule in rules:
        if not (callable(rule) or isinstance(rule, str)):
            raise ArgumentError(f"where takes functions or expressions, not {rule!r}.")
    return rules


def _permutation(count: int, chance: random.Random) -> Iterator[int]:
    """Fisher and Yates's shuffle, keeping only the places that were swapped."""
    moved: dict[int, int] = {}
    for at in range(count):
        other = chance.randrange(at, count)
        yield moved.get(other, other)
        moved[other] = moved.pop(at, at)


def _values(key: Any, values: Any) -> Sequence[Any]:
    if isinstance(values, Mapping):
        raise ArgumentError(f"The space takes a list of values for {key!r}, not a mapping.")
    if (
        isinstance(values, str)
        or not isinstance(values, Iterable)
        or getattr(values, "ndim", 1) == 0
    ):
        values = [values]
    most = _MOST_POINTS if isinstance(values, Sized) else _MOST_UNSIZED
    if not isinstance(values, Sized):
        values = list(itertools.islice(values, most + 1))
    if values[most:] if isinstance(values, range) else len(values) > most:
        raise ArgumentError(f"The space has over {most:,} values for {key!r}, which is the most.")
    if not isinstance(values, range):
        plain = (each.tolist() if hasattr(each, "tolist") else each for each in values)
        values = list({repr(each): each for each in plain}.values())
    if not values:
        raise ArgumentError(f"The space gives no values for {key!r}.")
    distinct: Sequence[Any] = values
    return distinct


@dataclass(frozen=True)
class Budget:
    trials: float = math.inf
    seconds: float = math.inf


def as_budget(given: Any) -> Budget:
    """Read a budget: an int of trials; a float, timedelta or "30s" of time; or a mapping."""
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
    elif str(given).isdecimal():
        budget = Budget(trials=int(given))
    if budget is None or not (budget.trials > 0 and budget.seconds > 0):
        raise ArgumentError(
            f'budget is a number of trials, or a time such as "30s", not {given!r}.'
        )
    return budget
