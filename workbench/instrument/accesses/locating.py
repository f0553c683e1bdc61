"""Where an access to a buffer or to shared memory lands, and whether it ends inside."""

from dataclasses import replace
from typing import NamedTuple

from workbench.instrument import abi, numbers
from workbench.instrument.accesses.instructions import TileUse
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.pointers import ADDRESS, BYTE, LAST_BYTE, Bound, MemoryRef, Pointers
from workbench.instrument.probes import Probes
from workbench.instrument.saturating import plus, times
from workbench.instrument.shapes import Shape
from workbench.instrument.writer import ALL_ONES, Word, Writer
from workbench.khronos.spirv import Decoration, StorageClass

_LONGEST_SPAN = 1 << 31


class Location(NamedTuple):
    home: Word | int
    """The extent's index, or the shared variable's."""
    address: Word
    bounds: list[Bound]
    """Those that keep it inside its home."""
    stride: Word | None = None
    """For a cooperative matrix, the bytes from one line to the next."""


class BaseAddress(NamedTuple):
    """Where a pointer leads, for an instruction that adds offsets of its own to it."""

    home: Word | int
    address: Word
    nbytes: Word
    """The size of the home."""
    storage: int

    def bounds_on(self, span: Word) -> list[Bound]:
        """The bounds that keep so many bytes from there on inside the home."""
        end = plus(self.address, span)
        last = end.equals(ALL_ONES).pick(ALL_ONES, end - 1)
        if self.storage != StorageClass.PhysicalStorageBuffer:
            is_buffer = self.storage != StorageClass.Workgroup
            return [Bound(LAST_BYTE, last, self.nbytes, is_end=is_buffer)]
        extent = end.writer.word(self.home)
        return [
            Bound(ADDRESS, self.address, ALL_ONES, extent=extent),
            Bound(LAST_BYTE, last, self.nbytes),
        ]


class Locator:
    def __init__(
        self, writer: Writer, pointers: Pointers, probes: Probes, launch: LaunchInfo
    ) -> None:
        self._writer, self._pointers, self._probes = writer, pointers, probes
        self._extents = launch.extents
        self._shared: dict[int, int] = {}

    def of_value(self, pointer: int, ref: MemoryRef, nbytes: int) -> Location:
        return self._locate(pointer, ref, self._writer.word(nbytes), False)

    def of_tile(self, pointer: int, ref: MemoryRef, use: TileUse) -> Location:
        writer, item_bytes = self._writer, self._pointers.shapes.nbytes(ref.shape)
        most = _LONGEST_SPAN // (item_bytes * use.tile.lines)
        items = self._pointers.bound("the stride", use.stride or writer.id_of(0), most)
        stride = items.index * item_bytes
        found = self._locate(pointer, ref, stride * (use.tile.lines - 1) + use.line_bytes, True)
        bounds = [
            replace(e, what=e.what.replace("the index", "the matrix's first index"))
            for e in found.bounds
        ]
        return found._replace(bounds=[items, *bounds], stride=stride)

    def base_of(self, pointer: int, ref: MemoryRef) -> BaseAddress:
        writer = self._writer
        if ref.storage == StorageClass.PhysicalStorageBuffer:
            writer.require(extension="SPV_KHR_physical_storage_buffer")
            extent, distance = self._probes.find(*numbers.halves_of(writer, pointer))
            nbytes = self._probes.about(extent, abi.NBYTES)
            return BaseAddress(extent, distance, nbytes, ref.storage)
        home, nbytes = self._home(ref)
        address = sum(ref.terms, writer.word(ref.offset))
        if ref.endless is not None:
            bound, step = ref.endless
            address = plus(address, times(bound.index, step))
        return BaseAddress(home, address, nbytes, ref.storage)

    def _locate(self, pointer: int, ref: MemoryRef, span: Word, is_tile: bool) -> Location:
        writer = self._writer
        if ref.storage == StorageClass.PhysicalStorageBuffer:
            home, distance, nbytes, _ = self.base_of(pointer, ref)
            bound = Bound(ADDRESS, distance, _room(nbytes, span), extent=writer.word(home))
            return Location(home, distance, [bound])
        home, nbytes = self._home(ref)
        address = sum(ref.terms, writer.word(ref.offset))
        is_buffer = ref.storage != StorageClass.Workgroup
        if ref.endless is not None:
            bound, step = ref.endless
            limit = (_room(nbytes, address + span) + (step - 1)) // step
            bound = replace(bound, limit=limit, is_end=is_buffer)
            return Location(home, address + bound.index * step, [bound])
        bounds = [Bound(BYTE, address, _room(nbytes, span), is_end=is_buffer)] if is_tile else []
        return Location(home, address, bounds)

    def _home(self, ref: MemoryRef) -> tuple[Word | int, Word]:
        """Which extent or shared variable it is in, and the size of that."""
        writer = self._writer
        if ref.storage == StorageClass.Workgroup:
            held = writer.module.held_by(ref.root)
            # Shared blocks all start at the same address.
            is_block = writer.module.decoration(held, Decoration.Block) is not None
            home = self._shared.setdefault(0 if is_block else ref.root, len(self._shared))
            return home, writer.word(self._pointers.shapes.nbytes(Shape(held)))
        if not ref.extents:
            return 0, writer.word(0)
        if ref.element is None:
            return ref.extents[0], writer.word(self._extents[ref.extents[0]].nbytes)
        extent = (ref.element < len(ref.extents)).pick(ref.element, 0) + ref.extents[0]
        return extent, self._probes.about(extent, abi.NBYTES)


def _room(nbytes: Word, span: Word) -> Word:
    """At how many addresses something of this span can start."""
    return (span <= nbytes).pick(nbytes - span + 1, 0)
