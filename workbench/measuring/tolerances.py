"""Which elements of an output differ from those expected."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from workbench.measuring.scales import Scales
from workbench.model.errors import ArgumentError
from workbench.model.forms import Field
from workbench.model.values import AnyArray

_RTOL_BY_WIDTH = {2: 1e-2, 4: 1e-4, 8: 1e-9}
_CHUNK = 1 << 18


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
    step: float
    """How far from any small number the nearest one that a device keeps may be."""


def precision_of(field: Field) -> Precision | None:
    if field.scale:
        as_floats = field.given.kind == "f"
        return Precision(_RTOL_BY_WIDTH[2], 2, 1 / field.scale) if as_floats else Precision(0, 2, 0)
    return precision_for(min(field.stored, field.given, key=lambda each: each.itemsize))


def precision_for(dtype: np.dtype[Any]) -> Precision | None:
    if dtype.kind != "f":
        return None
    width = min(dtype.itemsize, 8)
    limits = np.finfo(f"f{width}")
    # Devices flush the subnormal floats to zero, but for halves those are everyday values.
    step = limits.smallest_subnormal if width == 2 else limits.tiny
    return Precision(_RTOL_BY_WIDTH[width], width, float(step))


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
                    scales = scales or Scales(
                        wanted, got.shape, min(rtol, precision.rtol), precision.width
                    )
                    excess = np.abs(a[near] - b[near]) - rtol * np.abs(b[near])
                    wrong[start + near] = ~(
                        (excess <= precision.step) | scales.allow(excess, start + near)
                    )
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
