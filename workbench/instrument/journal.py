"""What a watched shader leaves in its two buffers, and the code that puts it there.

Every invocation hashes its events into its workgroup's row of the *state*. Workgroups whose rows
agree did the same, but for where in each buffer they did it. So only one of them need be examined,
and only the workgroups that the host has given a slot write all their events to the *log*. The
others write those of the *topics* that the host asks for.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from workbench.instrument.launches import BoundImage, Extent, Occasion
from workbench.instrument.pointers import Bound
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.writer import ALL_ONES, AddedBuffer, Truth, Word
from workbench.khronos.spirv import Op
from workbench.model.errors import UnsupportedError
from workbench.model.types import round_up

CURSOR, CHUNK, TOPICS, CUT_SHORT, ANY_CONTESTED, FLOPS_LOW, FLOPS_HIGH, GAPS = range(8)
"""The state's first words: how many rows of the log were asked for, and how many an invocation
takes at a time; what workgroups without a slot log; whether the driver ended some loop early;
whether the owner map has a contested cell; and for a trace, its FLOPs in `flop_parts`, and a bit
for each gap that was met."""
HEADER_WORDS = 8
IN_SLOT, SYNCHRONIZING, CONTESTED = 1, 2, 4
"""The topics: any event of a workgroup with a slot; barriers, fences and atomics; and accesses to
memory that several workgroups use."""
LEAVE = 8
"""In the place of the topics, this has workgroups without a slot end at once."""
LEVEL_WORDS, SAMPLES = 32, 31
"""An image's row: the number of each level's first texel, and last its count of samples."""
_MOST_SAMPLES = 1 << 31
NBYTES, ADDRESS_LOW, ADDRESS_HIGH, FIRST_WORD, WATCHED = range(EXTENT_WORDS := 5)
"""The row of an extent or an image. Its first word is counted over the buffers, end to end."""
SLOT, EVENTS, HASH = range(GROUP_WORDS := 3)
"""A workgroup's row. Its slot counts from 1."""
LOWEST, WEIGHTS, MOMENTS, HAZARDS = range(TRACK_WORDS := 4)
"""The rest of that row, for each track: the lowest address, inverted; the sum of a random weight
for each access; the sum of weight times address; and the hazards of its accesses. A track is a
buffer, with those that it overlaps. Its accesses are not in the workgroup's `HASH`."""
WRITES, NOT_ATOMIC = 1, 2
"""The hazards. A race takes both."""
WHO, WHICH, INDEX, LIMIT, COUNT, FIRST, _, _ = range(FAULT_WORDS := 8)
"""A check's row. `FIRST` is the lowest invocation that failed it, inverted. Each that lowers it
describes its failure in the first four words. `WHICH` is the bound, with an extent above it."""
BOUND_BITS = 8
EVENT_WORDS = 4
"""In the log: site and home; the invocation, counted over all slots; address; value."""
SITE_BITS = 16
SECTOR_BYTES = 32


@dataclass(frozen=True)
class StateLayout:
    """Where each part of the state starts, in words."""

    occasion: Occasion
    tracks: int
    traces: bool
    """Whether sectors are marked, and reads alone set a workgroup apart."""

    extents_at = HEADER_WORDS

    @property
    def row_words(self) -> int:
        return GROUP_WORDS + TRACK_WORDS * self.tracks

    @property
    def map_words(self) -> int:
        bits = max((each.stop for each in self.image_bits.values()), default=self.sector_count)
        return -(-bits // 32) if self.traces else 0

    @property
    def flop_parts(self) -> int:
        """Into how many parts an operation is cut, so that each invocation's share is whole."""
        return math.lcm(self.occasion.subgroup_size, self.occasion.group_size)

    @property
    def sector_count(self) -> int:
        return self._sectors[1]

    @cached_property
    def image_bits(self) -> dict[BoundImage, range]:
        """After the sectors, each image has a bit for each texel."""
        bits, first = {}, self.sector_count
        for each in dict.fromkeys(self.occasion.images):
            bits[each] = range(first, first + sum(each.levels))
            first = bits[each].stop
        return bits

    def first_word(self, extent: Extent) -> int:
        return (self._sectors[0].get(extent.buffer, 0) * SECTOR_BYTES + extent.offset) // 4

    @cached_property
    def _sectors(self) -> tuple[dict[int, int], int]:
        """With the buffers one after another: the sector where each starts, and their number.

        A trace takes all buffers. The sanitizer takes those that are written, and such images.
        """
        ends: Counter[int] = Counter()
        written = [each for each in self.occasion.homes if each.written]
        for each in self.occasion.extents if self.traces else written:
            ends[each.buffer] = max(ends[each.buffer], each.offset + each.nbytes)
        firsts, total = {}, 0
        for buffer, nbytes in ends.items():
            firsts[buffer] = total
            total += round_up(nbytes, SECTOR_BYTES) // SECTOR_BYTES
        return firsts, total

    @cached_property
    def images_at(self) -> int:
        return self.extents_at + EXTENT_WORDS * len(self.occasion.homes)

    @cached_property
    def groups_at(self) -> int:
        return self.images_at + LEVEL_WORDS * len(self.occasion.images)

    @cached_property
    def maps_at(self) -> int:
        """A bit for each sector and texel that is read, and then the same for writes."""
        return self.groups_at + self.row_words * self.occasion.group_count

    @cached_property
    def faults_at(self) -> int:
        return round_up(self.maps_at + 2 * self.map_words, FAULT_WORDS)


class Scribe:
    """Writes the code that keeps the state and the log."""

    def __init__(self, rewriter: Rewriter, layout: StateLayout) -> None:
        self._rewriter, self._layout = rewriter, layout
        self._writer = writer = rewriter.writer
        self._state = AddedBuffer(writer, layout.occasion.free_binding)
        self._state_in_fours = AddedBuffer(writer, layout.occasion.free_binding, 4)
        self._log = AddedBuffer(writer, layout.occasion.free_binding + 1, EVENT_WORDS)
        self._events, self._hash = writer.cell(), writer.cell()
        self._topics, self._who = writer.cell(), writer.cell()
        self._next_row, self._chunk_end = writer.cell(), writer.cell()
        self._tracks = [[writer.cell() for _ in range(TRACK_WORDS)] for _ in range(layout.tracks)]
        self._found, self._distance = writer.cell(), writer.cell()
        self._logging = writer.define(self._write_event, 4)
        self._reporting = writer.define(self._write_fault, 4)
        self._finding = writer.define(self._write_search, 2)
        self._marking = writer.define(self._write_mark, 2)
        self._flops = writer.cell(), writer.cell()

    def begin(self) -> None:
        rewriter, slot = self._rewriter, self._state[self._row() + SLOT]
        self._topics.set((slot > 0).pick(IN_SLOT, self._state[TOPICS]))
        with self._writer.when(self.wants(LEAVE)):
            self._writer.emit(Op.Return)
            self._writer.emit(Op.Label, self._writer.new_id())
        group = (slot > 0).pick(slot - 1, rewriter.group.get())
        self._who.set(group * rewriter.occasion.group_size + rewriter.invocation.get())
        self._hash.set(self._rewriter.invocation.get().mixed_with(0x85EBCA6B))

    def end(self) -> None:
        row, state = self._row(), self._state
        state.atomic(Op.AtomicIAdd, row + EVENTS, self._events.get())
        state.atomic(Op.AtomicIAdd, row + HASH, self._hash.get().mixed_with(0))
        for number, cells in enumerate(self._tracks):
            at = row + (GROUP_WORDS + TRACK_WORDS * number)
            with self._writer.when(cells[LOWEST].get() > 0):
                state.atomic(Op.AtomicUMax, at + LOWEST, cells[LOWEST].get())
                state.atomic(Op.AtomicIAdd, at + WEIGHTS, cells[WEIGHTS].get())
                state.atomic(Op.AtomicIAdd, at + MOMENTS, cells[MOMENTS].get())
                state.atomic(Op.AtomicOr, at + HAZARDS, cells[HAZARDS].get())
        if self._layout.traces:
            low, high = (each.get() for each in self._flops)
            carries = state.atomic(Op.AtomicIAdd, FLOPS_LOW, low) + low < low
            state.atomic(Op.AtomicIAdd, FLOPS_HIGH, high + carries.pick(1, 0))
        if self._layout.occasion.on_cpu:
            self._check_loops()

    def add_flops(self, flops: float) -> None:
        more_high, more_low = divmod(round(flops * self._layout.flop_parts), 1 << 32)
        low, high = self._flops
        total = low.get() + more_low
        low.set(total)
        high.set(high.get() + more_high + (total < more_low).pick(1, 0))

    def meet_gap(self, number: int) -> None:
        self._state.atomic(Op.AtomicOr, GAPS, 1 << number)

    def meet_contested(self) -> None:
        with self._writer.when(self._state[ANY_CONTESTED].equals(0)):
            self._state.atomic(Op.AtomicOr, ANY_CONTESTED, 1)

    def event(
        self,
        site: int,
        *,
        home: Word | int = 0,
        address: Word | int = 0,
        value: Word | int = 0,
        track: int | None = None,
        hazards: int = 0,
        hashes_value: bool = True,
        topics: Word | int = IN_SLOT,
    ) -> None:
        """On a track, an address counts only by its distance from the workgroup's others."""
        writer = self._writer
        mixed = self._hash.get().mixed_with(home << SITE_BITS | site)
        mixed = mixed.mixed_with(address if track is None else self._tracks[track][WEIGHTS].get())
        mixed = mixed.mixed_with(value) if hashes_value else mixed
        if track is None:
            self._hash.set(mixed)
        else:
            lowest, weights, moments, met = self._tracks[track]
            met.set(met.get() | hazards)
            inverted, before = writer.word(address) ^ ALL_ONES, lowest.get()
            lowest.set((inverted > before).pick(inverted, before))
            weight = mixed | 1  # Times an odd number, no difference between addresses is lost.
            weights.set(weights.get() + weight)
            moments.set(moments.get() + weight * address)
        self.count_event()
        self.log(site, topics, home, address, value)

    def count_event(self) -> None:
        """Count one that takes a row in the log if the workgroup has a slot."""
        self._events.set(self._events.get() + 1)

    def log(
        self,
        site: int,
        topics: Word | int,
        home: Word | int,
        address: Word | int,
        value: Word | int,
    ) -> None:
        """Write an event to the log if one of its topics is wanted. It is not hashed."""
        if site >> SITE_BITS:
            raise UnsupportedError(f"It has more than {1 << SITE_BITS:,} places to watch.")
        self._writer.call(self._logging, topics, home << SITE_BITS | site, address, value)

    def wants(self, topics: Word | int) -> Truth:
        """Whether this invocation logs events of any of these topics."""
        return (self._topics.get() & topics) > 0

    def fault(self, check: int, bounds: Sequence[Bound]) -> None:
        """Report the first of these that does not hold."""
        writer = self._writer
        failures: list[list[Word | int]] = [
            [each.extent << BOUND_BITS | which if each.extent else which, each.index, each.limit]
            for which, each in enumerate(bounds)
        ]
        told = [writer.word(each) for each in failures[-1]]
        for bound, own in reversed(list(zip(bounds[:-1], failures, strict=False))):
            holds = bound.index < bound.limit
            told = [holds.pick(later, this) for later, this in zip(told, own, strict=True)]
        writer.call(self._reporting, self._layout.faults_at + FAULT_WORDS * check, *told)

    def about(self, extent: Word, column: int) -> Word:
        return self._state[extent * EXTENT_WORDS + (self._layout.extents_at + column)]

    def find(self, low: Word, high: Word) -> tuple[Word, Word]:
        """The extent that starts nearest below an address, and the distance; all ones if none."""
        self._writer.call(self._finding, low, high)
        return self._found.get(), self._distance.get()

    def mark(self, extent: Word, address: Word, nbytes: int, written: bool) -> None:
        """Mark the sectors that hold these bytes."""
        start = self.about(extent, FIRST_WORD)
        first, last = (
            (start + (each >> 2)) // (SECTOR_BYTES // 4)
            for each in (address, address + (nbytes - 1))
        )
        if nbytes <= SECTOR_BYTES:  # A loop would count towards lavapipe's limit.
            self.mark_bit(first, written)
            self.mark_bit(last, written)
        else:
            with self._writer.counting(first, last + 1) as sector:
                self.mark_bit(sector, written)

    def mark_bit(self, bit: Word, written: bool) -> None:
        at = self._layout.maps_at + (self._layout.map_words if written else 0)
        self._writer.call(self._marking, at, bit)

    def first_texel(self, image: Word, level: Word | int) -> Word:
        """The number of the first texel of an image's level. In a trace, that is its bit."""
        return self._state[image * LEVEL_WORDS + level + self._layout.images_at]

    def count_sample(self, image: Word) -> None:
        at = image * LEVEL_WORDS + (self._layout.images_at + SAMPLES)
        with self._writer.when(self._state[at] < _MOST_SAMPLES):  # So that it cannot wrap.
            self._state.atomic(Op.AtomicIAdd, at, 1)

    def _check_loops(self) -> None:
        """Find out whether loops still run. lavapipe allows so many turns, and then ends them."""
        writer, turns = self._writer, self._writer.local_cell()
        wanted = self._state[CUT_SHORT] + 2  # The compiler must not know this, or it would unroll.
        with writer.counting(0, wanted):
            turns.set(turns.get().mixed_with(1))
        with writer.when(turns.get().equals(writer.word(0).mixed_with(1))):
            self._state.atomic(Op.AtomicOr, CUT_SHORT, 1)

    def _row(self) -> Word:
        return self._rewriter.group.get() * self._layout.row_words + self._layout.groups_at

    def _write_event(self, topics: Word, origin: Word, address: Word, value: Word) -> None:
        """Waiting for an atomic at every event would take a GPU far longer than the shader."""
        writer = self._writer
        with writer.when(self.wants(topics)):
            with writer.when(self._next_row.get().equals(self._chunk_end.get())):
                chunk = self._state[CHUNK]
                first = self._state.atomic(Op.AtomicIAdd, CURSOR, chunk)
                self._next_row.set(first)
                self._chunk_end.set(first + chunk)
            row = self._next_row.get()
            self._next_row.set(row + 1)
            has_room = row < self._log.length()
            self._topics.set(has_room.pick(self._topics.get(), 0))  # So the cursor cannot wrap.
            with writer.when(has_room):
                self._log[row] = [origin, self._who.get(), address, value]

    def _write_fault(self, row: Word, which: Word, index: Word, limit: Word) -> None:
        writer, state, who = self._writer, self._state, self._rewriter.number_in_dispatch()
        state.atomic(Op.AtomicIAdd, row + COUNT, 1)
        inverted = who ^ ALL_ONES
        with writer.when(inverted > state.atomic(Op.AtomicUMax, row + FIRST, inverted)):
            self._state_in_fours[row >> 2] = [who, which, index, limit]

    def _write_search(self, low: Word, high: Word) -> None:
        writer, addressed = self._writer, self._layout.occasion.addressed or [0]
        self._found.set(addressed[0])
        self._distance.set(ALL_ONES)
        if self._layout.occasion.addressed:
            with writer.counting(addressed[0], addressed[-1] + 1) as extent:
                start = self.about(extent, ADDRESS_LOW)
                above = high - self.about(extent, ADDRESS_HIGH) - (low < start).pick(1, 0)
                with writer.when(above.equals(0) & (low - start < self._distance.get())):
                    self._found.set(extent)
                    self._distance.set(low - start)

    def _write_mark(self, at: Word, number: Word) -> None:
        word, bit = at + (number >> 5), self._writer.word(1) << (number & 31)
        with self._writer.when((self._state[word] & bit).equals(0)):
            self._state.atomic(Op.AtomicOr, word, bit)
