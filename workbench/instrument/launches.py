"""What a pass is told of the one dispatch that it instruments a shader for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from workbench.spirv.source_text import SourceFile

Triple = tuple[int, int, int]
_WIDEST_GRID = 1 << 15


class Extent(NamedTuple):
    """A stretch of a buffer that the shader can reach."""

    buffer: int
    """Equal for extents that may overlap."""
    offset: int
    nbytes: int
    address: int
    """0 unless the shader reaches it by address."""
    written: bool
    """Whether the dispatch may write to that buffer, through any extent."""
    name: str = ""
    """That of the argument, for one that is reached by address."""


class BoundImage(NamedTuple):
    """The image or the texel buffer of a descriptor. Equal ones are the same texels."""

    resource: int
    offset: int
    texel_bytes: int
    sides: tuple[tuple[int, ...], ...]
    """For each level, its width, its height and so on, and last its layers."""
    written: bool
    """Whether the dispatch may write to it, through any descriptor."""
    is_buffer: bool

    @property
    def levels(self) -> tuple[int, ...]:
        """How many texels each level has."""
        return tuple(map(math.prod, self.sides))

    @property
    def texel_step(self) -> int:
        """From one texel's address to the next. Only a texel buffer shares bytes with buffers."""
        return self.texel_bytes if self.is_buffer else 4

    def texel_at(self, address: int) -> tuple[int, list[int]]:
        """The level and the coordinates of the texel that has this address."""
        level, number = 0, address // self.texel_step
        while number >= self.levels[level]:
            number -= self.levels[level]
            level += 1
        coordinates = []
        for side in self.sides[level]:
            number, coordinate = divmod(number, side)
            coordinates.append(coordinate)
        return level, coordinates


@dataclass(frozen=True, kw_only=True)
class LaunchInfo:
    """A dispatch as a pass needs it: its geometry, its constants, and what is bound."""

    entry: str
    constants: Mapping[int, bytes]
    files: Sequence[SourceFile]
    local_size: Triple
    groups: Triple
    base: Triple
    """The id of the first workgroup."""
    free_binding: int
    """In set 0, this one and those after it are free."""
    descriptors: Mapping[tuple[int, int], int]
    """By set and binding, how many descriptors it has."""
    extents: Sequence[Extent]
    bound: Mapping[tuple[int, int], range]
    """By set and binding, the indices of a buffer's extents."""
    images: Sequence[BoundImage]
    first_images: Mapping[tuple[int, int], int]
    """By set and binding, the index in `images` of its first descriptor."""
    subgroup_size: int
    on_cpu: bool
    clock_scope: int | None = None
    """That of the best shader clock, if the device has one."""

    @property
    def group_size(self) -> int:
        return math.prod(self.local_size)

    @property
    def group_count(self) -> int:
        return math.prod(self.groups)

    @property
    def subgroups_in_group(self) -> int:
        return -(-self.group_size // self.subgroup_size)

    @property
    def subgroup_count(self) -> int:
        """How many subgroups all the workgroups have together."""
        return self.group_count * self.subgroups_in_group

    @property
    def addressed(self) -> list[int]:
        return [index for index, each in enumerate(self.extents) if each.address]

    @property
    def homes(self) -> list[Extent]:
        """The extents, and then each image as if it were one. An event names its home by index."""
        images = (
            Extent(each.resource, each.offset, sum(each.levels) * each.texel_step, 0, each.written)
            for each in self.images
        )
        return [*self.extents, *images]

    def workgroup_id(self, number: int) -> Triple:
        x, y, z = (a + b for a, b in zip(_unfolded(number, self.groups), self.base, strict=True))
        return x, y, z

    def local_id(self, number: int) -> Triple:
        return _unfolded(number, self.local_size)


def grid_for(workgroups: int) -> Triple:
    """A grid of at least so many workgroups, in rows that are short enough for any device."""
    width = min(workgroups, _WIDEST_GRID)
    return width, -(-workgroups // width), 1


def _unfolded(number: int, sides: Triple) -> Triple:
    rest, x = divmod(int(number), sides[0])
    z, y = divmod(rest, sides[1])
    return x, y, z
