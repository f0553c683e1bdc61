"""Where an access to a buffer or to shared memory lands, and whether it ends inside."""

from dataclasses import replace
from typing import NamedTuple

from workbench.instrument import journal, numbers
from workbench.instrument.accesses.instructions import TileUse
from workbench.instrument.launches import Occasion
from workbench.instrument.pointers import ADDRESS, BYTE, LAST_BYTE, Bound, Pointers, Spot
from workbench.instrument.saturating import plus, times
from workbench.instrument.scribe import Scribe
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
        """Those that keep so many bytes from there on inside the home."""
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
        self, writer: Writer, pointers: Pointers, scribe: Scribe, occasion: Occasion
    ) -> None:
        self._writer, self._pointers, self._scribe = writer, pointers, scribe
        self._extents = occasion.extents
        self._shared: dict[int, int] = {}

    def of_value(self, pointer: int, spot: Spot, nbytes: int) -> Location:
        return self._locate(pointer, spot, self._writer.word(nbytes), False)

    def of_tile(self, pointer: int, spot: Spot, use: TileUse) -> Location:
        writer, item_bytes = self._writer, self._pointers.shapes.nbytes(spot.shape)
        most = _LONGEST_SPAN // (item_bytes * use.tile.lines)
        items = self._pointers.bound("the stride", use.stride or writer.id_of(0), most)
        stride = items.index * item_bytes
        found = self._locate(pointer, spot, stride * (use.tile.lines - 1) + use.line_bytes, True)
        bounds = [
            replace(e, what=e.what.replace("the index", "the matrix's first index"))
            for e in found.bounds
        ]
        return found._replace(bounds=[items, *bounds], stride=stride)

    def base_of(self, pointer: int, spot: Spot) -> BaseAddress:
        writer = self._writer
        if spot.storage == StorageClass.PhysicalStorageBuffer:
            extent, distance = self._found(pointer)
            nbytes = self._scribe.about(extent, journal.NBYTES)
            return BaseAddress(extent, distance, nbytes, spot.storage)
        home, nbytes = self._home(spot)
        address = sum(spot.terms, writer.word(spot.offset))
        if spot.endless is not None:
            bound, step = spot.endless
            address = plus(address, times(bound.index, step))
        return BaseAddress(home, address, nbytes, spot.storage)

    def _found(self, pointer: int) -> tuple[Word, Word]:
        """The extent that an address is in or after, and the distance from its start."""
        self._writer.require(extension="SPV_KHR_physical_storage_buffer")
        return self._scribe.find(*numbers.halves_of(self._writer, pointer))

    def _locate(self, pointer: int, spot: Spot, span: Word, is_tile: bool) -> Location:
        writer = self._writer
        if spot.storage == StorageClass.PhysicalStorageBuffer:
            extent, distance = self._found(pointer)
            room = _room(self._scribe.about(extent, journal.NBYTES), span)
            return Location(extent, distance, [Bound(ADDRESS, distance, room, extent=extent)])
        home, nbytes = self._home(spot)
        address = sum(spot.terms, writer.word(spot.offset))
        is_buffer = spot.storage != StorageClass.Workgroup
        if spot.endless is not None:
            bound, step = spot.endless
            limit = (_room(nbytes, address + span) + (step - 1)) // step
            bound = replace(bound, limit=limit, is_end=is_buffer)
            return Location(home, address + bound.index * step, [bound])
        bounds = [Bound(BYTE, address, _room(nbytes, span), is_end=is_buffer)] if is_tile else []
        return Location(home, address, bounds)

    def _home(self, spot: Spot) -> tuple[Word | int, Word]:
        """Which extent or shared variable it is in, and the size of that."""
        writer = self._writer
        if spot.storage == StorageClass.Workgroup:
            held = writer.module.held_by(spot.root)
            # Shared blocks all start at the same address.
            is_block = writer.module.decoration(held, Decoration.Block) is not None
            home = self._shared.setdefault(0 if is_block else spot.root, len(self._shared))
            return home, writer.word(self._pointers.shapes.nbytes(Shape(held)))
        if not spot.extents:
            return 0, writer.word(0)
        if spot.element is None:
            return spot.extents[0], writer.word(self._extents[spot.extents[0]].nbytes)
        extent = (spot.element < len(spot.extents)).pick(spot.element, 0) + spot.extents[0]
        return extent, self._scribe.about(extent, journal.NBYTES)


def _room(nbytes: Word, span: Word) -> Word:
    """At how many addresses something of this span can start."""
    return (span <= nbytes).pick(nbytes - span + 1, 0)
