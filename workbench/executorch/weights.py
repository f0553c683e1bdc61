"""Weights as the runtime rearranges them once, before a model runs."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np

from workbench.data.floats import kind_of
from workbench.data.values import AnyArray, as_array
from workbench.errors import ArgumentError, suggest
from workbench.executorch.tensor import Tensor


class Prepacked(Tensor):
    """Rows of texels, which stay as they are whatever packing the activations take."""

    can_be_repacked = False


def weights(array: Any, kind: str) -> Tensor:
    """A layer's weights, in PyTorch's shape, as the tensor that its shaders read."""
    if kind not in _KINDS:
        raise ArgumentError(
            f"kind is one of {', '.join(_KINDS)}, not {kind!r}.{suggest(kind, _KINDS)}"
        )
    return Prepacked(_KINDS[kind](as_array(array, "The weights")), "texture2d")


def _shaped(array: AnyArray, fits: bool, wanted: str) -> AnyArray:
    if not fits or not array.size:
        raise ArgumentError(f"These weights have the shape {wanted}, not {array.shape}.")
    return array


def _padded(array: AnyArray, *multiples: int) -> AnyArray:
    """Pad with zeros, so that the first axes are multiples of these."""
    sides = zip_longest(array.shape, multiples, fillvalue=1)
    return np.pad(array, [(0, -size % step) for size, step in sides])


def _conv2d(array: AnyArray) -> AnyArray:
    """A texel is four outputs. Four texels are four inputs, and a row is a row of each kernel."""
    padded = _padded(_shaped(array, array.ndim == 4, "(outputs, inputs, height, width)"), 4, 4)
    outputs, inputs, height, width = padded.shape
    blocks = padded.reshape(outputs // 4, 4, inputs // 4, 4, height, width)
    return blocks.transpose(0, 4, 2, 5, 3, 1).reshape(outputs // 4 * height, -1)


def _depthwise(array: AnyArray) -> AnyArray:
    """A texel is four channels, and a row is their whole kernel."""
    fits = array.ndim == 4 and array.shape[1] == 1
    padded = _padded(_shaped(array, fits, "(channels, 1, height, width)"), 4)
    rows = len(padded) // 4
    return padded.reshape(rows, 4, -1).transpose(0, 2, 1).reshape(rows, -1)


def _linear(array: AnyArray) -> AnyArray:
    """A texel is four outputs. Four texels are four inputs, which a row has for every output."""
    fits = array.ndim == 2 or array.shape[2:] == (1, 1)
    matrix = _shaped(array, fits, "(outputs, inputs)").reshape(array.shape[:2])
    padded = _padded(matrix, 4, 4)
    outputs, inputs = padded.shape
    blocks = padded.reshape(outputs // 4, 4, inputs // 4, 4)
    return blocks.transpose(2, 0, 3, 1).reshape(inputs // 4, -1)


def _linear_int4(array: AnyArray) -> AnyArray:
    """A texel is 8 outputs by 4 inputs, each raised by 8. Its word n has outputs n and n + 4."""
    fits = array.ndim == 2 and array.shape[1] % 8 == 0
    _shaped(array, fits, "(outputs, a multiple of 8 inputs)")
    if kind_of(array.dtype) not in "iu" or array.min() < -8 or array.max() > 7:
        raise ArgumentError("4-bit weights are integers from -8 to 7, one to an element.")
    codes = (_padded(array, 8).astype(np.int8) + 8).astype(np.uint8)
    halves = codes.reshape(len(codes) // 8, 2, 4, -1, 4)
    pairs = halves[:, 0] | halves[:, 1] << 4
    return np.ascontiguousarray(pairs.transpose(0, 2, 1, 3)).reshape(len(pairs), -1).view("<i4")


_KINDS: dict[str, Callable[[AnyArray], AnyArray]] = {
    "linear": _linear,
    "linear_int4": _linear_int4,
    "conv2d": _conv2d,
    "conv2d_depthwise": _depthwise,
    "conv2d_pointwise": _linear,
}
