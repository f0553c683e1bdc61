"""Which elements of an output differ from those expected."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.data.floats import is_narrow, kind_of, limits_of
from workbench.data.values import AnyArray
from workbench.measure.check.scales import Scales
from workbench.workload.expectations import Tolerance
from workbench.workload.packing.forms import Field

_RTOL_BY_WIDTH = {2: 1e-2, 4: 1e-4, 8: 1e-9}
_HALF_EPSILON = float(np.finfo(np.float16).eps)
_CHUNK = 1 << 18


@dataclass(frozen=True)
class Precision:
    """How exact a type is. Integers have none."""

    rtol: float
    epsilon: float
    """The largest gap between two of its values, relative to them."""
    step: float
    """How far from any small number the nearest one that a device keeps may be."""


def precision_of(field: Field) -> Precision | None:
    if field.scale and kind_of(field.given) == "f":
        return Precision(_RTOL_BY_WIDTH[2], _HALF_EPSILON, 1 / field.scale)
    if field.scale:
        return Precision(0, _HALF_EPSILON, 0)
    if step := field.relative_step:
        return Precision(step, step, step * float(np.finfo(np.float16).tiny))
    both = [precision_for(field.stored), precision_for(field.given)]
    if None in both:
        return precision_for(min(field.stored, field.given, key=lambda each: each.itemsize))
    return max(filter(None, both), key=lambda each: each.epsilon)


def precision_for(dtype: np.dtype[Any]) -> Precision | None:
    if kind_of(dtype) != "f":
        return None
    width = min(dtype.itemsize, 8)
    limits = limits_of(dtype if is_narrow(dtype) else np.dtype(f"f{width}"))
    epsilon = float(limits.eps)
    # Devices flush the subnormal floats to zero, but for the small ones those are everyday values.
    step = limits.smallest_subnormal if width <= 2 and dtype.name != "bfloat16" else limits.tiny
    # Two steps for a bfloat16, and one for a float of 8 bits.
    rtol = width * epsilon if is_narrow(dtype) else _RTOL_BY_WIDTH[width]
    return Precision(rtol, epsilon, float(step))


def differing(one: AnyArray, other: AnyArray) -> AnyArray:
    """A mask of the elements that are not exactly equal. NaN equals NaN."""
    with np.errstate(invalid="ignore"):
        return np.asarray((one != other) & ((one == one) | (other == other)))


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
                        wanted, got.shape, min(rtol, precision.rtol), precision.epsilon
                    )
                    excess = np.abs(a[near] - b[near]) - rtol * np.abs(b[near])
                    wrong[start + near] = ~(
                        (excess <= precision.step) | scales.allow(excess, start + near)
                    )
    return wrong.reshape(got.shape)


def _integers_differ(got: AnyArray, expected: AnyArray, atol: float) -> AnyArray:
    """A mask of the integers that are over `atol` apart. Neither passes through a float."""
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
