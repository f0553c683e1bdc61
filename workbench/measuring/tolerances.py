"""Which elements of an output differ from those expected."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from workbench.model.errors import ArgumentError
from workbench.model.forms import Field
from workbench.model.values import AnyArray

_RTOL_BY_WIDTH = {2: 1e-2, 4: 1e-4, 8: 1e-9}
_CHUNK = 1 << 18
_SAMPLE = 256
_NARROW = 16
"""A last axis up to this long holds components, which may be of quite different sizes."""
_PERIOD = 48
"""Elsewhere, components of 2, 3, 4, 8 or 16 interleaved values repeat with this period."""
_RUN = 64
_SLACK = 16
"""A part of an array counts as small once it is this many times below the whole."""
_ROUNDINGS = 64
_NOISE = 1e-12
"""What is this far below the rest is a reference's rounding error, and stands for zero."""


def check_amount(name: str, amount: object) -> None:
    if amount is not None and not (isinstance(amount, Real) and 0 <= float(amount) <= math.inf):
        raise ArgumentError(f"{name} must be a number of 0 or more, not {amount!r}.")


@dataclass(frozen=True)
class Tolerance:
    """None stands for the default of the output's type."""

    rtol: float | None = None
    atol: float | None = None

    def __post_init__(self) -> None:
        check_amount("rtol", self.rtol)
        check_amount("atol", self.atol)


@dataclass(frozen=True)
class Precision:
    """How exact a type is. Integers have none."""

    rtol: float
    width: int


def precision_of(field: Field) -> Precision | None:
    if field.scale:
        return Precision(_RTOL_BY_WIDTH[2] if field.given.kind == "f" else 0.0, 2)
    return precision_for(min(field.stored, field.given, key=lambda each: each.itemsize))


def precision_for(dtype: np.dtype[Any]) -> Precision | None:
    width = min(dtype.itemsize, 8)
    return Precision(_RTOL_BY_WIDTH[width], width) if dtype.kind == "f" else None


def mismatches(
    got: AnyArray, expected: AnyArray, tolerance: Tolerance, precision: Precision | None
) -> AnyArray:
    """A mask of the elements that differ. For integers, `rtol` counts for nothing."""
    flat, wanted = got.reshape(-1), expected.reshape(-1)
    wrong = np.zeros(flat.size, bool)
    rtol = tolerance.rtol if tolerance.rtol is not None else precision.rtol if precision else 0.0
    scales = None
    for start in range(0, flat.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        if precision is None:
            wrong[part] = _integers_differ(flat[part], wanted[part], tolerance.atol or 0)
        elif not np.array_equal(flat[part], wanted[part]):
            with np.errstate(invalid="ignore", over="ignore"):
                a, b = flat[part].astype(np.float64), wanted[part].astype(np.float64)
                wrong[part] = ~np.isclose(a, b, rtol, tolerance.atol or 0.0, equal_nan=True)
                if tolerance.atol is None and (near := np.flatnonzero(wrong[part])).size:
                    scales = scales or _Scales(
                        wanted, got.shape, min(rtol, precision.rtol), precision.width
                    )
                    excess = np.abs(a[near] - b[near]) - rtol * np.abs(b[near])
                    wrong[start + near] = ~scales.allow(excess, start + near)
    return wrong.reshape(got.shape)


def _integers_differ(got: AnyArray, expected: AnyArray, atol: float) -> AnyArray:
    """Exact at any width: neither side passes through a float."""
    got = got.astype(np.uint8) if got.dtype.kind == "b" else got
    with np.errstate(invalid="ignore"):
        cast = expected.astype(got.dtype)
        if expected.dtype.kind == "f":
            bounds, wide = np.iinfo(got.dtype), expected.astype(np.float64)
            fits = (wide >= bounds.min) & (wide < float(bounds.max + 1)) & (wide == np.floor(wide))
        else:
            fits = (cast.astype(expected.dtype) == expected) & ((cast < 0) == (expected < 0))
    if not atol:
        return np.asarray(~fits | (got != cast))
    distance = (np.maximum(got, cast) - np.minimum(got, cast)).view(f"u{got.itemsize}")
    roughly = np.abs(got.astype(np.float64) - expected) <= atol
    return np.asarray(~np.where(fits, distance <= atol, roughly))


class _Scales:
    """The default absolute tolerance, element by element.

    A sum that cancels keeps the error of its terms, so the typical size of the expected values
    sets it. Where an element's component, column or row is far smaller, that size does.
    """

    def __init__(self, wanted: AnyArray, shape: tuple[int, ...], rtol: float, width: int) -> None:
        self._wanted, self._rtol = wanted, rtol
        last = shape[-1] if len(shape) > 1 else 0
        self._period = min(last if 1 < last <= _NARROW else _PERIOD, wanted.size)
        self._row = last if last > _NARROW else 0
        self._random = np.random.default_rng(0)
        limits = np.finfo(f"f{width}")
        (self._typical,) = self._sizes(self._some(wanted.size, 16 * _SAMPLE)[np.newaxis])
        components = self._columns(np.arange(self._period), self._period)
        live = components > _NOISE * self._typical
        smallest = min(components[live].min(initial=math.inf) * _SLACK, self._typical)
        rounding = _ROUNDINGS * float(limits.eps)
        self._by_component = np.where(live, rtol * _SLACK * components, rounding * smallest)
        # A function's tail is small too, but keeps the rounding errors of the larger values.
        self._floor = rounding * self._typical
        self._tiny = float(limits.tiny)

    def allow(self, excess: AnyArray, places: AnyArray) -> AnyArray:
        """Which of these errors, beyond the relative tolerance, the absolute one covers."""
        atol = np.maximum(self._by_component[places % self._period], self._tiny)
        allowed = excess <= np.minimum(atol, self._rtol * self._typical)
        if (doubtful := np.flatnonzero(allowed & (excess > self._floor))).size:
            local = self._rtol * _SLACK * self._neighbours(places[doubtful])
            allowed[doubtful] = excess[doubtful] <= local
        return np.asarray(allowed)

    def _neighbours(self, places: AnyArray) -> AnyArray:
        """The size of each element's row and column, or in a flat array of the run around it."""
        length = self._row or _RUN
        rows, row_of = np.unique(places // length, return_inverse=True)
        sizes = self._sizes(rows[:, np.newaxis] * length + self._some(length, _SAMPLE))[row_of]
        if self._row and self._wanted.size > _NARROW * length:
            columns, column_of = np.unique(places % length, return_inverse=True)
            sizes = np.minimum(sizes, self._columns(columns, length)[column_of])
        return np.asarray(sizes)

    def _columns(self, columns: AnyArray, length: int) -> AnyArray:
        rows = self._some(-(-self._wanted.size // length), _SAMPLE)
        return self._sizes(columns[:, np.newaxis] + length * rows)

    def _some(self, count: int, most: int) -> AnyArray:
        """Indices below `count`. They are drawn at random, since any stride meets some pattern."""
        return np.arange(count) if count <= most else self._random.integers(0, count, most)

    def _sizes(self, places: AnyArray) -> AnyArray:
        """For each row of places, the median size of the finite values that are not 0."""
        sizes = np.abs(self._wanted.take(places, mode="clip").astype(np.float64))
        counted = np.isfinite(sizes) & (sizes > 0) & (places < self._wanted.size)
        ordered = np.sort(np.where(counted, sizes, math.inf), axis=1)
        counts = counted.sum(axis=1)
        return np.where(counts > 0, ordered[np.arange(len(places)), counts // 2], 0.0)
