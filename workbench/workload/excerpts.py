"""Arguments that are parts of a captured program's memory.

They keep their very bytes, whatever type a shader declares. Those that overlapped in the program
overlap on the device, and the addresses in them are changed to where their targets now are.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from workbench.data.values import AnyArray
from workbench.device.jobs import BufferSpec, ImageSpec, Sampler
from workbench.spirv.formats import FORMATS
from workbench.spirv.interface import Binding
from workbench.spirv.types import Image


@dataclass(frozen=True, eq=False)
class Region:
    """A stretch of memory, or an image. It becomes one resource."""

    data: AnyArray
    spec: BufferSpec | ImageSpec
    pointers: Sequence[int] = ()
    """The offsets of the addresses in `data`."""
    later_pointers: Sequence[int] = ()
    """Those of the addresses that the dispatch leaves in it."""


class Cut(NamedTuple):
    """Where an argument lies, and what its bytes are shown and compared as."""

    region: int
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    nbytes: int
    texel_format: str | None = None
    sampler: Sampler | None = None


class Reached(NamedTuple):
    """A buffer that an address leads to."""

    name: str
    cut: Cut
    address: int
    writable: bool


@dataclass(frozen=True, eq=False)
class CapturedMemory:
    """All the memory of one captured dispatch."""

    regions: tuple[Region, ...]
    reached: tuple[Reached, ...]


class Excerpt(np.ndarray[Any, Any]):
    """A read-only array that views a part of a captured dispatch's memory.

    Whatever is derived from it is an ordinary array, whose `memory` is None.
    """

    memory: CapturedMemory | None = None
    cut: Cut

    def __new__(cls, memory: CapturedMemory, cut: Cut) -> Self:
        made = super().__new__(
            cls, cut.shape, cut.dtype, memory.regions[cut.region].data, cut.offset
        )
        made.memory, made.cut = memory, cut
        made.flags.writeable = False
        return made

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.memory is None:
            return np.asarray(self).__reduce_ex__(protocol)
        return Excerpt, (self.memory, self.cut)

    def __deepcopy__(self, memo: Any) -> Any:
        return self if self.memory else np.array(self)


class Pushed(bytes):
    """Push constants that hold addresses, at the offsets `pointers`."""

    memory: CapturedMemory
    pointers: Sequence[int]


def memory_of(value: object) -> CapturedMemory | None:
    """The captured memory that an argument is part of, if it is."""
    return value.memory if isinstance(value, Excerpt | Pushed) else None


class Relocation:
    """Translates addresses between the captured program's buffers and the replay's."""

    def __init__(self, memory: CapturedMemory, region_addresses: Sequence[int]) -> None:
        self._spans = [
            (each.address, region_addresses[each.cut.region] + each.cut.offset, each.cut.nbytes)
            for each in memory.reached
        ]

    def forwards(self, data: AnyArray, pointers: Sequence[int]) -> AnyArray:
        return _moved(data, pointers, self._spans)

    def backwards(self, data: AnyArray, pointers: Sequence[int]) -> AnyArray:
        return _moved(data, pointers, [(new, old, size) for old, new, size in self._spans])


def _moved(data: AnyArray, pointers: Sequence[int], spans: list[tuple[int, int, int]]) -> AnyArray:
    """A copy of `data`, with each pointer that leads into a span moved to its target."""
    if not len(pointers):
        return data
    places = np.add.outer(np.asarray(pointers), np.arange(8))
    old = data[places].view("<u8")
    new = old.copy()
    # An address just past one buffer's end may also be the start of another, which then wins.
    for past_end in (1, 0):
        for start, target, nbytes in spans:
            inside = (old >= start) & (old < start + nbytes + past_end)
            new[inside] = old[inside] - np.uint64(start) + np.uint64(target)
    result = data.copy()
    result[places] = new.view(np.uint8)
    return result


def misfits(binding: Binding, excerpt: Excerpt) -> Iterable[str]:
    """How the data is not what the binding declares."""
    assert excerpt.memory is not None
    spec = excerpt.memory.regions[excerpt.cut.region].spec
    held = spec.format if isinstance(spec, ImageSpec) else excerpt.cut.texel_format
    shape = spec.view if isinstance(spec, ImageSpec) else "texel buffer" if held else "buffer"
    for declared in (each.type for each in binding.variables if each.used):
        if shape != _shape_of(declared):
            yield f"was a {shape}, but is declared as {declared or 'a sampler'}"
        elif isinstance(declared, Image) and held is not None and not _reads_as(held, declared):
            yield f"had the format {held}, but is declared as {declared}"


def _reads_as(held: str, declared: Image) -> bool:
    return declared.format in (None, held) and FORMATS[held].kind == declared.kind


def _shape_of(declared: object) -> str:
    if not isinstance(declared, Image):
        return "buffer"
    return declared.view if declared.dimensions else "texel buffer"
