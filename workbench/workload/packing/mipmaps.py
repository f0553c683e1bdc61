"""The smaller levels of an image."""

from collections.abc import Sequence

import numpy as np

from workbench.data.floats import kind_of
from workbench.data.values import AnyArray
from workbench.errors import ArgumentError

Mipmaps = bool | Sequence[AnyArray]
"""True to make the levels by averaging, or those after the first."""


def smaller_levels(first: AnyArray, axes: range, mipmaps: Mipmaps, name: str) -> list[AnyArray]:
    """The levels after the first. `axes` are those that shrink. The last holds the channels."""
    shapes = [first.shape]
    while any(shapes[-1][axis] > 1 for axis in axes):
        shapes.append(tuple(max(n // 2, 1) if at in axes else n for at, n in enumerate(shapes[-1])))
    if isinstance(mipmaps, bool):
        return _averaged(first, axes, len(shapes) - 1) if mipmaps else []
    if len(mipmaps) >= len(shapes):
        raise ArgumentError(
            f"{name} has {len(mipmaps) + 1} levels, but an image of its size has {len(shapes)}."
        )
    levels = []
    for index, (level, shape) in enumerate(zip(mipmaps, shapes[1:], strict=False), 1):
        if shape not in (level.shape, (*level.shape, 1)):
            raise ArgumentError(f"Level {index} of {name} has shape {level.shape}, not {shape}.")
        levels.append(level.reshape(shape))
    return levels


def _averaged(first: AnyArray, axes: range, count: int) -> list[AnyArray]:
    levels, exact = [], first.astype(np.float64)
    for _ in range(count):
        for axis in axes:
            exact = np.moveaxis(_halved(np.moveaxis(exact, axis, -1)), -1, axis)
        levels.append(
            (exact if kind_of(first.dtype) == "f" else np.rint(exact)).astype(first.dtype)
        )
    return levels


def _halved(rows: AnyArray) -> AnyArray:
    """Halve the last axis. Each new texel is the mean of the stretch that it covers."""
    length = rows.shape[-1]
    half = length // 2
    if length % 2 == 0:
        return np.asarray((rows[..., ::2] + rows[..., 1::2]) / 2)
    if length == 1:
        return rows
    at = np.arange(half)
    sides = (half - at) * rows[..., :-1:2] + (at + 1) * rows[..., 2::2]
    return np.asarray((sides + half * rows[..., 1::2]) / length)
