"""The default absolute tolerance, element by element.

A sum that cancels keeps the error of its terms, so the typical size of the expected values sets
it. Where an element's component, column or row is far smaller, that size does.
"""

import math

import numpy as np

from workbench.data.values import AnyArray

_SAMPLE = 256
_NARROW = 16
"""A first or last axis up to this long holds components, which may be of quite different sizes."""
_PERIOD = 48
"""Elsewhere, components of 2, 3, 4, 8 or 16 interleaved values repeat with this period."""
_RUN = 64
_SLACK = 16
"""A part of an array counts as small once it is this many times below the whole."""
_ODDS = 300
"""How unlikely it must be that a component of few values is small only by chance."""
_ROUNDINGS = 64
_NOISE = 1e-12
"""What is this far below the rest is a reference's rounding error, and stands for zero."""
_LEAST_MASK = 1000
_MASK_GAP = (1 / 100, 1 / 4)
"""A mask's value, such as -1e9, stands alone: no other lies between these fractions of it."""


class Scales:
    def __init__(
        self, wanted: AnyArray, shape: tuple[int, ...], rtol: float, epsilon: float
    ) -> None:
        self._wanted, self._rtol = wanted, rtol
        self._random = np.random.default_rng(0)
        self._ceiling = math.inf
        """Values from this size on are masks, which say nothing of the others."""
        self._typical = self._typical_size()
        rounding = _ROUNDINGS * epsilon
        # A function's tail is small too, but keeps the rounding errors of the larger values.
        self._floor = rounding * self._typical

        last = shape[-1] if len(shape) > 1 else 0
        self._row = last if last > _NARROW else 0
        self._period = min(last if 1 < last <= _NARROW else _PERIOD, wanted.size)
        components = self._component_sizes(self._columns(np.arange(self._period), self._period))
        live = components > _NOISE * self._typical
        smallest = min(components[live].min(initial=math.inf) * _SLACK, self._typical)
        self._by_component = np.where(live, rtol * _SLACK * components, rounding * smallest)

        is_planar = len(shape) > 1 and shape[0] <= _NARROW < wanted.size // shape[0]
        self._plane = wanted.size // shape[0] if is_planar else wanted.size
        planes = self._component_sizes(
            self._runs(np.arange(wanted.size // self._plane), self._plane)
        )
        self._by_plane = np.where(planes > _NOISE * self._typical, rtol * _SLACK * planes, math.inf)

    def allow(self, excess: AnyArray, places: AnyArray) -> AnyArray:
        """Which of these errors, beyond the relative tolerance, the absolute one covers."""
        own = np.minimum(
            self._by_component[places % self._period], self._by_plane[places // self._plane]
        )
        allowed = excess <= np.minimum(own, self._rtol * self._typical)
        if (doubtful := np.flatnonzero(allowed & (excess > self._floor))).size:
            local = self._rtol * _SLACK * self._neighbours(places[doubtful])
            allowed[doubtful] = excess[doubtful] <= local
        return np.asarray(allowed)

    def _typical_size(self) -> float:
        """The median size, of the values below a mask's if most are masked."""
        places = self._some(self._wanted.size, 16 * _SAMPLE)
        while (typical := float(self._medians(places[np.newaxis])[0][0])) >= _LEAST_MASK:
            sizes, (low, high) = np.abs(self._wanted), typical * np.array(_MASK_GAP)
            below = np.flatnonzero((sizes > 0) & (sizes < high))
            if not below.size or sizes[below].max() >= low:
                break
            self._ceiling, places = low, below[self._some(below.size, 16 * _SAMPLE)]
        return typical

    def _component_sizes(self, places: AnyArray) -> AnyArray:
        """Each component's size. The fewer its values, the smaller they must be to count."""
        sizes, counts = self._medians(places)
        factor = (_ODDS * len(places)) ** (1 / (counts // 2 + 1))
        return np.where(sizes * factor < self._typical, sizes, self._typical)

    def _neighbours(self, places: AnyArray) -> AnyArray:
        """The size of each element's row and column, or in a flat array of the run around it."""
        length = self._row or _RUN
        rows, row_of = np.unique(places // length, return_inverse=True)
        sizes = self._medians(self._runs(rows, length))[0][row_of]
        if self._row and self._wanted.size > _NARROW * length:
            columns, column_of = np.unique(places % length, return_inverse=True)
            sizes = np.minimum(sizes, self._medians(self._columns(columns, length))[0][column_of])
        return np.asarray(sizes)

    def _runs(self, runs: AnyArray, length: int) -> AnyArray:
        """Some places in each of these runs."""
        return np.asarray(runs[:, np.newaxis] * length + self._some(length, _SAMPLE))

    def _columns(self, columns: AnyArray, length: int) -> AnyArray:
        """Some places in each of these columns."""
        rows = self._some(-(-self._wanted.size // length), _SAMPLE)
        return np.asarray(columns[:, np.newaxis] + length * rows)

    def _some(self, count: int, most: int) -> AnyArray:
        """Indices below `count`. They are drawn at random, since any stride meets some pattern."""
        return np.arange(count) if count <= most else self._random.integers(0, count, most)

    def _medians(self, places: AnyArray) -> tuple[AnyArray, AnyArray]:
        """For each row of places, the median size of the values that count, and their number."""
        sizes = np.abs(self._wanted.take(places, mode="clip").astype(np.float64))
        counted = (sizes > 0) & (sizes < self._ceiling) & (places < self._wanted.size)
        ordered = np.sort(np.where(counted, sizes, math.inf), axis=1)
        counts = counted.sum(axis=1)
        return np.where(counts > 0, ordered[np.arange(len(places)), counts // 2], 0.0), counts
