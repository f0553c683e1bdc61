"""Noting which workgroup uses each cell of the written memory, to find those that several use.

The *owner map* has a word for each cell: the first workgroup that came, and how the cell was used.
It covers a window of the cells, so that it fits any device, and a run is made for each window.
"""

import math
from collections.abc import Iterable
from typing import TypeVar

from workbench.data.values import AnyArray
from workbench.instrument import abi
from workbench.instrument.accesses.guarding import Guard
from workbench.instrument.blocks import Statement
from workbench.instrument.pointers import BUFFERS
from workbench.instrument.shapes import Shape
from workbench.instrument.sites import WRITING, Reach, Site
from workbench.instrument.writer import AddedBuffer, Word
from workbench.khronos.spirv import Op, StorageClass

FIRST_CELL, CELLS = range(2)
"""The map's first words, which are its window."""
BLOCK_WORDS = 128
"""The first words take one block, and the cells fill whole blocks."""
READ, WRITTEN, READ_ATOMICALLY, WRITTEN_ATOMICALLY, BY_SEVERAL, LOGGED = (1 << n for n in range(6))
"""The low bits of a cell's word. The host sets the last, to have the cell's accesses logged."""
_USE_BITS = 6
_BUFFERS = (*BUFFERS, StorageClass.PhysicalStorageBuffer)

Uses = TypeVar("Uses", Word, AnyArray)


def contested(uses: Uses) -> Uses:
    """Not zero for a cell that several workgroups use in ways that may race."""
    may_race = uses >> 1 | (uses >> 3 & uses)  # WRITTEN, or WRITTEN_ATOMICALLY and READ.
    found: Uses = uses >> 4 & may_race & 1
    return found


class OwnerMap:
    """Writes the code that keeps the map."""

    def __init__(self, guard: Guard, code: Iterable[Statement]) -> None:
        self._guard, self._writer = guard, guard.writer
        self.cell_bytes = _narrowest_store(guard, code)
        """A cell that is too large only makes the host look at accesses that do not conflict."""
        self._map = AddedBuffer(guard.writer, guard.launch.free_binding + 2)
        self._topics = guard.writer.cell()
        self._noting = guard.writer.define(self._write_note, 3)

    @property
    def cell_count(self) -> int:
        return self._guard.layout.sector_count * abi.SECTOR_BYTES // self.cell_bytes

    @property
    def fits(self) -> bool:
        """Whether 32 bits can number the dispatch's workgroups and cells."""
        return max(self._guard.launch.group_count << _USE_BITS, self.cell_count) < 1 << 32

    def note(self, site: Site, home: Word | int, address: Word) -> Word:
        """Note an access. Gives the topic CONTESTED if it is to be logged, and otherwise 0."""
        guard, shift = self._guard, self.cell_bytes.bit_length() - 1
        if isinstance(home, Word):
            first_word = guard.probes.about(home, abi.FIRST_WORD)
        else:
            first_word = self._writer.word(guard.layout.first_word(guard.launch.homes[home]))
        start = first_word << 2 - shift
        if site.is_atomic_within(Reach.DEVICE):
            use = WRITTEN_ATOMICALLY if site.act in WRITING else READ_ATOMICALLY
        else:
            use = WRITTEN if site.act in WRITING else READ
        self._topics.set(0)
        for offset, size in site.pieces:
            first, last = (start + (address + at >> shift) for at in (offset, offset + size - 1))
            self._writer.call(self._noting, first, last, use)
        return self._topics.get()

    def _write_note(self, first: Word, last: Word, use: Word) -> None:
        writer, window = self._writer, self._map[FIRST_CELL]
        with (
            writer.counting(first, last + 1) as cell,
            writer.when(cell - window < self._map[CELLS]),
        ):
            self._write_claim(_spread(cell - window) + BLOCK_WORDS, use)

    def _write_claim(self, at: Word, use: Word) -> None:
        """Note a use of a cell. Bits are only added, so a stale word merely costs an atomic."""
        writer, group, seen = self._writer, self._guard.group.get(), self._writer.local_cell()
        seen.set(self._map[at])
        with writer.when(seen.get().equals(0)):
            seen.set(self._map.claim(at, group << _USE_BITS | use))
        before = seen.get()
        added = use | (before >> _USE_BITS).equals(group).pick(0, BY_SEVERAL)
        with writer.when((before > 0) & ~(before & added).equals(added)):
            uses = self._map.atomic(Op.AtomicOr, at, added) | added
            with writer.when(contested(uses) > 0):
                self._guard.probes.meet_contested()
        self._topics.set(((before & LOGGED) > 0).pick(abi.CONTESTED, self._topics.get()))


def _spread(cell: Word) -> Word:
    """A cell's place. Every fourth lies side by side, as a subgroup meets them in vectors."""
    return cell & ~(BLOCK_WORDS - 1) | (cell & 3) << 5 | cell >> 2 & 31


def _narrowest_store(guard: Guard, code: Iterable[Statement]) -> int:
    """The bytes of the smallest piece that is stored to a buffer, if that is less than 4."""
    sizes = [each.texel_step for each in guard.launch.images if each.written]
    for op, words, _ in code:
        if op == Op.Store and guard.module.storage_of(words[0]) in _BUFFERS:
            stored = Shape(guard.module.type_of[words[1]])
            sizes += [size for _, size in guard.pointers.shapes.pieces(stored)]
    return math.gcd(4, *sizes)
