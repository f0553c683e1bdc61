"""Comparing outputs with what was expected."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.model.errors import ArgumentError, WrongAnswerError, suggest
from workbench.model.values import AnyArray, as_array

RTOL_BY_WIDTH = {2: 1e-2, 4: 1e-4, 8: 1e-9}
_CHUNK = 1 << 18


@dataclass(frozen=True)
class Tolerance:
    """None stands for the default of the output's dtype."""

    rtol: float | None = None
    atol: float | None = None


def mismatches(got: AnyArray, expected: AnyArray, tolerance: Tolerance, width: int = 8) -> AnyArray:
    """A mask of the elements that differ. `width` is the size of the floats the shader stored."""
    if got.dtype.kind != "f" and tolerance == Tolerance():
        return np.asarray(got != expected)
    rtol, atol = tolerance.rtol, tolerance.atol
    default = RTOL_BY_WIDTH[min(got.itemsize, width)] if got.dtype.kind == "f" else 0.0
    rtol = default if rtol is None else rtol
    flat, wanted = got.reshape(-1), expected.reshape(-1)
    if atol is None:
        # A sum that cancels keeps the error of its terms, so the output's typical size sets the
        # absolute tolerance. The median ignores a few huge values.
        sample = np.abs(wanted[:: max(1, wanted.size // 4096) | 1].astype(np.float64))
        sample = sample[np.isfinite(sample) & (sample > 0)]
        atol = min(rtol, default) * float(np.median(sample)) if sample.size else 0.0
    wrong = np.zeros(flat.size, bool)
    for start in range(0, flat.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        if not np.array_equal(flat[part], wanted[part]):
            with np.errstate(invalid="ignore"):
                a, b = flat[part].astype(np.float64), wanted[part].astype(np.float64)
            wrong[part] = ~np.isclose(a, b, rtol, atol, equal_nan=True)
    return wrong.reshape(got.shape)


def check(
    outputs: Mapping[Any, Any],
    expect: Mapping[Any, Any],
    tolerance: Tolerance,
    widths: Mapping[Any, int],
) -> None:
    """Raise `WrongAnswerError`, saying how many elements differ, where and by how much."""
    if not isinstance(expect, Mapping) or not expect:
        raise ArgumentError('expect maps outputs to their values, such as {"y": array}.')
    for key, expected in expect.items():
        if key not in outputs:
            raise ArgumentError(
                f"expect names {key!r}, which is not an output.{suggest(key, outputs)} "
                f"The outputs are: {', '.join(map(repr, outputs))}."
            )
        _check_value(outputs[key], expected, str(key), tolerance, widths.get(key, 8))


def _check_value(got: Any, expected: Any, name: str, tolerance: Tolerance, width: int) -> None:
    if isinstance(got, bytes):
        if not isinstance(expected, bytes | bytearray | memoryview):
            raise ArgumentError(f"{name} was passed as bytes, so expect it as bytes.")
        got, expected = np.frombuffer(got, np.uint8), np.frombuffer(expected, np.uint8)
    if isinstance(got, list | tuple):
        if not hasattr(expected, "__len__") or len(expected) != len(got):
            raise ArgumentError(f"{name} has {len(got)} items, and expect must have as many.")
        for index, item in enumerate(got):
            _check_value(item, expected[index], f"{name}[{index}]", tolerance, width)
        return
    if (fields := _field_names(got)) is not None:
        wanted = _field_names(expected)
        if not wanted or set(wanted) - set(fields):
            raise ArgumentError(f"expect for {name} must name some of: {', '.join(fields)}.")
        for key in wanted:
            _check_value(got[key], expected[key], f"{name}.{key}", tolerance, width)
        return
    got, expected = np.asarray(got), as_array(expected, f"expect[{name!r}]")
    if expected.ndim == 0:
        expected = np.broadcast_to(expected, got.shape)
    flat = min(got.squeeze().ndim, expected.squeeze().ndim) <= 1 and got.size == expected.size
    if not flat and got.squeeze().shape != expected.squeeze().shape:
        raise ArgumentError(f"{name} has shape {got.shape}, but expect has {expected.shape}.")
    expected = expected.reshape(got.shape)
    wrong = mismatches(got, expected, tolerance, width)
    if wrong.any():
        raise WrongAnswerError(_describe(got, expected, wrong, name))


def _field_names(value: Any) -> list[str] | None:
    if isinstance(value, Mapping):
        return list(value)
    names = getattr(getattr(value, "dtype", None), "names", None)
    return list(names) if names else None


def _describe(got: AnyArray, expected: AnyArray, wrong: AnyArray, name: str) -> str:
    places = np.flatnonzero(wrong)
    a, b = got.reshape(-1)[places], expected.reshape(-1)[places]
    with np.errstate(invalid="ignore"):
        errors = np.abs(a.astype(np.float64) - b.astype(np.float64))
    worst = int(np.argmax(errors))

    def at(which: int) -> str:
        index = ", ".join(str(int(i)) for i in np.unravel_index(places[which], got.shape))
        return f"[{index}] is {a[which]!s}, expected {b[which]!s}"

    return (
        f"{name}: {places.size:,} of {got.size:,} elements differ. First: {at(0)}. "
        f"Worst: {at(worst)}, off by {errors[worst]:.3g}. Pass rtol or atol to allow more."
    )
