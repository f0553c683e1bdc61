"""Where each element of a tensor lies, and the numbers that tell a shader so.

As in the shaders, dimensions count from the last: 0 is the width, 1 the height, 2 the channels and
3 the batch. The runtime cuts two of them into blocks. A block's elements lie together, and in a
texture they are one texel.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.errors import ArgumentError

BUFFER, TEXTURE_2D, TEXTURE_3D = STORAGES = ("buffer", "texture2d", "texture3d")
DEFAULT_AXIS_MAP = (0, 1, 2, 2)
MOST_DIMENSIONS = 8
_BATCH = 3


class Packing(NamedTuple):
    dim: int
    """The dimension that changes fastest within a block."""
    outer: int
    is_int8: bool = False
    outer_block: int = 1
    transposed: bool = False
    """Whether a buffer's blocks follow one another along `outer` first."""


PACKINGS = {
    "width": Packing(0, 1),
    "height": Packing(1, 0),
    "channels": Packing(2, 0),
    "4w": Packing(0, 1, True),
    "4c": Packing(2, 0, True),
    "4c1w": Packing(2, 0, True, transposed=True),
    "4w4c": Packing(2, 0, True, 4),
    "4h4w": Packing(0, 1, True, 4),
}


@dataclass(frozen=True)
class TensorLayout:
    """A tensor's storage. PyTorch's `dim_order` counts in a buffer, `axis_map` in a texture."""

    shape: tuple[int, ...]
    storage: str
    packed: str
    dim_order: tuple[int, ...] | None = None
    axis_map: tuple[int, ...] = DEFAULT_AXIS_MAP

    def check(self, name: str) -> None:
        most = MOST_DIMENSIONS if self.storage == BUFFER else 4
        if 0 in self.shape:
            raise ArgumentError(f"{name} is empty: it has the shape {self.shape}.")
        if len(self.shape) > most:
            raise ArgumentError(
                f"{name} has the shape {self.shape}, but a {self.storage} tensor has at most "
                f"{most} dimensions. Only storage='buffer' takes more than 4."
            )
        if self.storage == TEXTURE_2D and self.extents[2] > 1:
            raise ArgumentError(
                f"{name}, of the shape {self.shape} and packed by {self.packed}, is "
                f"{self.extents[2]} texels deep, so it does not fit a texture2d."
            )

    @property
    def packing(self) -> Packing:
        return PACKINGS[self.packed]

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The size along each of four or eight dimensions, filled up with ones."""
        return (*self.shape[::-1], *[1] * 8)[: 4 if len(self.shape) <= 4 else 8]

    @cached_property
    def block(self) -> tuple[int, ...]:
        """A block's size along each dimension."""
        packing = self.packing
        elements = 4 if packing.is_int8 else 1  # In one 32-bit word.
        if self.storage != BUFFER and packing.outer_block == 1:
            elements *= 4
        along = {packing.dim: elements, packing.outer: packing.outer_block}
        return tuple(along.get(dim, 1) for dim in range(len(self.sizes)))

    @cached_property
    def blocks(self) -> tuple[int, ...]:
        """How many blocks there are along each dimension."""
        return tuple(-(-size // side) for size, side in zip(self.sizes, self.block, strict=True))

    @property
    def padded_count(self) -> int:
        return math.prod(self.blocks) * math.prod(self.block)

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The dimensions as a buffer has them, fastest first. Those that it lacks come last."""
        packing, count = self.packing, max(len(self.shape), 1)
        if self.dim_order is not None and self.storage == BUFFER:
            first = [count - 1 - each for each in reversed(self.dim_order)]
        else:
            first = [packing.dim, packing.outer][:: -1 if packing.transposed else 1]
        own = [dim for dim in first if dim < count]
        return tuple(dict.fromkeys([*own, *range(MOST_DIMENSIONS)]))

    def strides(self, beyond: int) -> tuple[int, ...]:
        """The strides in blocks. `beyond` stands for the dimensions that the tensor lacks."""
        strides, step = [beyond] * MOST_DIMENSIONS, 1
        for dim in self.order[: max(len(self.shape), 1)]:
            strides[dim], step = step, step * self.blocks[dim]
        return tuple(strides)

    @cached_property
    def limits(self) -> tuple[int, ...]:
        """The texels along the width, height and channels, with the batches along one of them."""
        limits = list(self.blocks[:3])
        if self.block[self.packing.dim] == 1:  # The runtime gives a buffer those of a texture.
            limits[self.packing.dim] = -(-limits[self.packing.dim] // 4)
        limits[self.axis_map[3]] *= self.sizes[_BATCH]
        return tuple(limits)

    @property
    def extents(self) -> tuple[int, ...]:
        """The image's x, y and z."""
        return tuple(self.limits[self.axis_map.index(axis)] for axis in range(3))

    @property
    def launch(self) -> tuple[int, ...]:
        """The invocations that the runtime starts for an output, by default."""
        return (math.prod(self.shape), 1, 1) if self.storage == BUFFER else self.limits

    @property
    def hashed(self) -> int:
        """The layout in eight fields of four bits. A block of 16 carries, as in the runtime."""
        dim, outer = self.packing.dim, self.packing.outer
        places = self.order[:4] if self.storage == BUFFER else self.axis_map
        fields = (*places, dim, outer, self.block[dim], self.block[outer])
        return sum(value << 4 * index for index, value in enumerate(fields))

    @property
    def meta(self) -> dict[str, Any]:
        """The members of `BufferMetadata` or `TextureMetadata`."""
        if self.storage != BUFFER:
            return {
                "sizes": self.sizes,
                "limits": self.limits,
                "axis_map": self.axis_map,
                "packed_dim": self.packing.dim,
            }
        return {
            "sizes": (*self.sizes, 1, 1, 1, 1)[:MOST_DIMENSIONS],
            "dim_order": self.order,
            "strides": self.strides(self.padded_count),
            "ndim_numel": (len(self.shape), self.padded_count),
        }

    def arranged(self, array: AnyArray) -> AnyArray:
        """The elements as they are stored, flat, with zeros for padding."""
        padded = np.zeros(self._padded_shape, array.dtype)
        padded[self._own_part] = array.reshape(self.sizes[::-1])
        return padded.reshape(self._cut_shape).transpose(self._axes).reshape(-1)

    def restored(self, stored: AnyArray) -> AnyArray:
        """The inverse of `arranged`."""
        cut = stored[: self.padded_count].reshape([self._cut_shape[each] for each in self._axes])
        padded = cut.transpose(np.argsort(self._axes)).reshape(self._padded_shape)
        return padded[self._own_part].reshape(self.shape)

    @property
    def _padded_shape(self) -> list[int]:
        return [count * side for count, side in zip(self.blocks, self.block, strict=True)][::-1]

    @property
    def _own_part(self) -> tuple[slice, ...]:
        return tuple(slice(size) for size in self.sizes[::-1])

    @property
    def _cut_shape(self) -> list[int]:
        """Each of NumPy's axes as two: which block, and where in it."""
        pairs = zip(self.blocks[::-1], self.block[::-1], strict=True)
        return [each for pair in pairs for each in pair]

    @property
    def _axes(self) -> list[int]:
        """The axes of `_cut_shape` in the order in which they are stored, slowest first."""
        count, packing = len(self.sizes), self.packing
        if self.storage == BUFFER:
            between = [dim for dim in reversed(self.order) if dim < count]
        else:
            between = [self.axis_map.index(axis) for axis in (2, 1, 0)]
            between.insert(between.index(self.axis_map[3]), _BATCH)
        uncut = [dim for dim in range(count) if dim not in (packing.dim, packing.outer)]
        within = [*uncut, packing.outer, packing.dim]
        outer_axes = [2 * (count - 1 - dim) for dim in between]
        return outer_axes + [2 * (count - dim) - 1 for dim in within]
