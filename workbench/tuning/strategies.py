"""Choosing which points of a space to try next. No point is offered twice."""

import itertools
import math
from numbers import Integral
from typing import Any

import numpy as np

from workbench.errors import ArgumentError, SetupError, suggest
from workbench.tuning.spaces import LISTED, Point, Space


class Grid:
    """Every point in order."""

    batch = 64
    """How many points can be asked for before any is told."""

    def __init__(self, space: Space, seed: int | None) -> None:
        self._points = space.in_order()

    def ask(self, count: int) -> list[Point]:
        return list(itertools.islice(self._points, count))

    def tell(self, point: Point, cost: float | None) -> None:
        """Learn what a point cost, or with None that it failed."""


class Random(Grid):
    def __init__(self, space: Space, seed: int | None) -> None:
        self._points = space.shuffled(seed)


class Bayesian(Grid):
    """Optuna's tree-structured Parzen estimator, moved to the nearest point not yet tried."""

    batch = 2

    def __init__(self, space: Space, seed: int | None) -> None:
        try:
            import optuna
        except ImportError:
            raise SetupError(
                "Bayesian search needs Optuna. Install the 'search' extra: pip install optuna"
            ) from None
        self._optuna = optuna
        kinds = optuna.distributions
        self._axes: dict[str, Any] = {
            str(axis): kinds.IntDistribution(0, len(values) - 1)
            if isinstance(values, range) or all(isinstance(each, int | float) for each in values)
            else kinds.CategoricalDistribution(range(len(values)))
            for axis, values in enumerate(space.axes.values())
        }
        # A large space is searched through samples of its points, one after another.
        self._points = space.in_order() if space.most_points <= LISTED else space.shuffled(seed)
        self._grid, self._tried = np.empty((0, 0), int), np.zeros(0, bool)
        seed = None if seed is None else seed % 2**32
        self._shuffle = np.random.default_rng(seed)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        optuna.logging.set_verbosity(verbosity)

    def ask(self, count: int) -> list[Point]:
        points: list[Point] = []
        while len(points) < count and self._has_untried():
            trial = self._study.ask(self._axes)
            self._study.tell(trial, state=self._optuna.trial.TrialState.FAIL)
            distance = np.abs(self._grid - [trial.params[axis] for axis in self._axes]).sum(axis=1)
            ties = self._shuffle.random(len(distance))
            nearest = int(np.argmin(np.where(self._tried, np.inf, distance + ties)))
            self._tried[nearest] = True
            points.append(tuple(self._grid[nearest].tolist()))
        return points

    def _has_untried(self) -> bool:
        if self._tried.all():
            self._grid = np.array(super().ask(LISTED))
            self._tried = np.zeros(len(self._grid), bool)
        return not self._tried.all()

    def tell(self, point: Point, cost: float | None) -> None:
        done = self._optuna.trial.create_trial(
            params=dict(zip(self._axes, point, strict=True)),
            distributions=self._axes,
            value=math.inf if cost is None else cost,
        )
        self._study.add_trial(done)


_STRATEGIES = {"grid": Grid, "random": Random, "bayesian": Bayesian}


def strategy_for(name: str, space: Space, seed: int | None) -> Grid:
    if not isinstance(seed, Integral | None):
        raise ArgumentError(f"seed is an integer, not {seed!r}.")
    if str(name) not in _STRATEGIES:
        raise ArgumentError(
            f"strategy is grid, random or bayesian, not {name!r}.{suggest(name, _STRATEGIES)}"
        )
    return _STRATEGIES[name](space, None if seed is None else int(seed))
