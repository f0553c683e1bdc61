"""From the layer's copies of one dispatch to regions, in which what overlapped still does."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from workbench.captures.file.reader import ImageRecord
from workbench.captures.record.journals import ImageNote, PieceNote, WindowNote
from workbench.data.values import AnyArray
from workbench.errors import UnsupportedError
from workbench.spirv.formats import FORMATS

_GLSL_FORMATS = {each.vulkan: name for name, each in FORMATS.items()}
_VIEWS = ("1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "CUBE_ARRAY")
"""In the order of VkImageViewType."""
_ALIGNMENT = 256
"""The most that any device asks of a window's offset."""


@dataclass(eq=False)
class RegionCopy:
    """A region's bytes before and after the dispatch, and the offsets of the addresses in them."""

    before: AnyArray
    after: AnyArray
    image: ImageRecord | None = None
    pointers: set[int] = field(default_factory=set)
    later_pointers: set[int] = field(default_factory=set)


def glsl_format(vulkan: str) -> str:
    if vulkan not in _GLSL_FORMATS:
        raise UnsupportedError(f"it has the format {vulkan}, which the workbench does not support")
    return _GLSL_FORMATS[vulkan]


class Copies:
    """What the layer copied. `blob` takes an offset and a size."""

    def __init__(self, pieces: list[PieceNote], blob: Callable[[int, int], AnyArray]) -> None:
        self._pieces, self._blob = pieces, blob

    def read(self, wanted: WindowNote, after: bool) -> AnyArray:
        """A window's bytes before or after the dispatch, with zeros where nothing was copied."""
        data = np.zeros(wanted.size, np.uint8)
        sources = [(each.window, each.before) for each in self._pieces]
        if after:
            sources += [
                (each.window, each.after) for each in self._pieces if each.after is not None
            ]
        for window, at in sources:
            if window is None or window.memory != wanted.memory:
                continue
            start, end = max(window.start, wanted.start), min(window.end, wanted.end)
            if start < end:
                part = self._blob(at + start - window.start, end - start)
                data[start - wanted.start : end - wanted.start] = part
        return data

    def placed(self, windows: Iterable[WindowNote]) -> dict[WindowNote, tuple[RegionCopy, int]]:
        """Each window's region, and its offset in that."""
        places: dict[WindowNote, tuple[RegionCopy, int]] = {}
        for group in _overlapping(windows):
            start, end = group[0].start, max(each.end for each in group)
            if any(each.start != start for each in group):
                start -= start % _ALIGNMENT
            whole = WindowNote(group[0].memory, start, end - start, "")
            region = RegionCopy(self.read(whole, False), self.read(whole, True))
            places |= {each: (region, each.start - start) for each in group}
        return places

    def images(self, views: Collection[ImageNote]) -> dict[ImageNote, RegionCopy]:
        found = {}
        written = {each.image for each in self._pieces if each.after is not None}
        for view in views:
            if view in written and any(_share_texels(view, other) for other in views):
                raise UnsupportedError("it writes an image that it also sees through another view")
            own = [each for each in self._pieces if each.image == view]
            piece = max(own, key=lambda each: each.after is not None)
            before = self._blob(piece.before, piece.size)
            after = before if piece.after is None else self._blob(piece.after, piece.size)
            found[view] = RegionCopy(before, after, _record_of(view))
        return found


def _overlapping(windows: Iterable[WindowNote]) -> list[list[WindowNote]]:
    groups: list[list[WindowNote]] = []
    reach = (-1, 0)
    for each in sorted(set(windows), key=lambda window: (window.memory, window.start)):
        if (each.memory, each.start) >= reach:
            groups.append([])
        groups[-1].append(each)
        reach = max(reach, (each.memory, each.end))
    return groups


def _share_texels(one: ImageNote, other: ImageNote) -> bool:
    return (
        one != other
        and one.id == other.id
        and -one.levels < one.first_level - other.first_level < other.levels
        and -one.layers < one.first_layer - other.first_layer < other.layers
    )


def _record_of(note: ImageNote) -> ImageRecord:
    view = _VIEWS[note.view]
    dimensions = 2 if "CUBE" in view else int(view[0])
    layers = note.layers if "CUBE" in view or "ARRAY" in view else None
    return ImageRecord(
        format=glsl_format(note.format),
        dimensions=dimensions,
        extent=note.extent,
        layers=layers,
        view=view,
        levels=note.levels,
        tiling="linear" if note.is_linear else "optimal",
    )
