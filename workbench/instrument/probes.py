"""The probes of a watched shader: the added code that keeps its state and its log."""

from collections.abc import Sequence

from workbench.errors import UnsupportedError
from workbench.instrument import abi
from workbench.instrument.abi import StateLayout
from workbench.instrument.pointers import Bound
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.writer import ALL_ONES, AddedBuffer, Bool, Word
from workbench.khronos.spirv import Op

_MOST_SAMPLES = 1 << 31


class Probes:
    """Writes the probes. `abi.py` describes the two buffers that they fill."""

    def __init__(self, rewriter: Rewriter, layout: StateLayout) -> None:
        self._rewriter, self._layout = rewriter, layout
        self._writer = writer = rewriter.writer
        self._state = AddedBuffer(writer, layout.launch.free_binding)
        self._state_in_fours = AddedBuffer(writer, layout.launch.free_binding, 4)
        self._log = AddedBuffer(writer, layout.launch.free_binding + 1, abi.EVENT_WORDS)
        self._events, self._hash = writer.cell(), writer.cell()
        self._topics, self._who = writer.cell(), writer.cell()
        self._next_row, self._chunk_end = writer.cell(), writer.cell()
        self._tracks = [
            [writer.cell() for _ in range(abi.TRACK_WORDS)] for _ in range(layout.tracks)
        ]
        self._found, self._distance = writer.cell(), writer.cell()
        self._logging = writer.define(self._write_event, 4)
        self._reporting = writer.define(self._write_fault, 4)
        self._finding = writer.define(self._write_search, 2)
        self._marking = writer.define(self._write_mark, 2)
        self._flops = writer.cell(), writer.cell()

    def begin(self) -> None:
        rewriter, slot = self._rewriter, self._state[self._row() + abi.SLOT]
        self._topics.set((slot > 0).pick(abi.IN_SLOT, self._state[abi.TOPICS]))
        with self._writer.when(self.wants(abi.LEAVE)):
            self._writer.emit(Op.Return)
            self._writer.emit(Op.Label, self._writer.new_id())
        group = (slot > 0).pick(slot - 1, rewriter.group.get())
        self._who.set(group * rewriter.launch.group_size + rewriter.invocation.get())
        self._hash.set(self._rewriter.invocation.get().mixed_with(0x85EBCA6B))

    def end(self) -> None:
        row, state = self._row(), self._state
        state.atomic(Op.AtomicIAdd, row + abi.EVENTS, self._events.get())
        state.atomic(Op.AtomicIAdd, row + abi.HASH, self._hash.get().mixed_with(0))
        for number, cells in enumerate(self._tracks):
            at = row + (abi.GROUP_WORDS + abi.TRACK_WORDS * number)
            with self._writer.when(cells[abi.LOWEST].get() > 0):
                state.atomic(Op.AtomicUMax, at + abi.LOWEST, cells[abi.LOWEST].get())
                state.atomic(Op.AtomicIAdd, at + abi.WEIGHTS, cells[abi.WEIGHTS].get())
                state.atomic(Op.AtomicIAdd, at + abi.MOMENTS, cells[abi.MOMENTS].get())
                state.atomic(Op.AtomicOr, at + abi.HAZARDS, cells[abi.HAZARDS].get())
        if self._layout.traces:
            low, high = (each.get() for each in self._flops)
            carries = state.atomic(Op.AtomicIAdd, abi.FLOPS_LOW, low) + low < low
            state.atomic(Op.AtomicIAdd, abi.FLOPS_HIGH, high + carries.pick(1, 0))
        if self._layout.launch.on_cpu:
            self._check_loops()

    def add_flops(self, flops: float) -> None:
        more_high, more_low = divmod(round(flops * self._layout.flop_parts), 1 << 32)
        low, high = self._flops
        total = low.get() + more_low
        low.set(total)
        high.set(high.get() + more_high + (total < more_low).pick(1, 0))

    def meet_gap(self, number: int) -> None:
        self._state.atomic(Op.AtomicOr, abi.GAPS, 1 << number)

    def meet_contested(self) -> None:
        with self._writer.when(self._state[abi.ANY_CONTESTED].equals(0)):
            self._state.atomic(Op.AtomicOr, abi.ANY_CONTESTED, 1)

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
        topics: Word | int = abi.IN_SLOT,
    ) -> None:
        """Hash and log an event. On a track, only an address's distance from others counts."""
        writer = self._writer
        mixed = self._hash.get().mixed_with(home << abi.SITE_BITS | site)
        mixed = mixed.mixed_with(
            address if track is None else self._tracks[track][abi.WEIGHTS].get()
        )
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
        """Count an event that takes a row in the log if the workgroup has a slot."""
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
        if site >> abi.SITE_BITS:
            raise UnsupportedError(f"It has more than {1 << abi.SITE_BITS:,} places to watch.")
        self._writer.call(self._logging, topics, home << abi.SITE_BITS | site, address, value)

    def wants(self, topics: Word | int) -> Bool:
        """Whether this invocation logs events of any of these topics."""
        return (self._topics.get() & topics) > 0

    def fault(self, check: int, bounds: Sequence[Bound]) -> None:
        """Report a check that failed, with the first of its bounds that does not hold."""
        writer = self._writer
        failures: list[tuple[Word | int, ...]] = [
            (e.extent << abi.BOUND_BITS | which if e.extent else which, e.index, e.limit)
            for which, e in enumerate(bounds)
        ]
        told = [writer.word(each) for each in failures[-1]]
        for bound, own in reversed(list(zip(bounds[:-1], failures, strict=False))):
            holds = bound.index < bound.limit
            told = [holds.pick(later, this) for later, this in zip(told, own, strict=True)]
        writer.call(self._reporting, self._layout.faults_at + abi.FAULT_WORDS * check, *told)

    def about(self, extent: Word, column: int) -> Word:
        return self._state[extent * abi.EXTENT_WORDS + (self._layout.extents_at + column)]

    def find(self, low: Word, high: Word) -> tuple[Word, Word]:
        """The extent that starts nearest below an address, and the distance; all ones if none."""
        self._writer.call(self._finding, low, high)
        return self._found.get(), self._distance.get()

    def mark(self, extent: Word, address: Word, nbytes: int, written: bool) -> None:
        """Mark the sectors that hold these bytes."""
        start = self.about(extent, abi.FIRST_WORD)
        first, last = (
            (start + (each >> 2)) // (abi.SECTOR_BYTES // 4)
            for each in (address, address + (nbytes - 1))
        )
        if nbytes <= abi.SECTOR_BYTES:  # A loop would count towards lavapipe's limit.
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
        return self._state[image * abi.LEVEL_WORDS + level + self._layout.images_at]

    def count_sample(self, image: Word) -> None:
        at = image * abi.LEVEL_WORDS + (self._layout.images_at + abi.SAMPLES)
        with self._writer.when(self._state[at] < _MOST_SAMPLES):  # So that it cannot wrap.
            self._state.atomic(Op.AtomicIAdd, at, 1)

    def _check_loops(self) -> None:
        """Find out whether loops still run. lavapipe allows so many turns, and then ends them."""
        writer, turns = self._writer, self._writer.local_cell()
        # The compiler must not know this, or it would unroll.
        wanted = self._state[abi.CUT_SHORT] + 2
        with writer.counting(0, wanted):
            turns.set(turns.get().mixed_with(1))
        with writer.when(turns.get().equals(writer.word(0).mixed_with(1))):
            self._state.atomic(Op.AtomicOr, abi.CUT_SHORT, 1)

    def _row(self) -> Word:
        return self._rewriter.group.get() * self._layout.row_words + self._layout.groups_at

    def _write_event(self, topics: Word, origin: Word, address: Word, value: Word) -> None:
        """Log an event. Rows are taken in chunks, as an atomic for each would be far slower."""
        writer = self._writer
        with writer.when(self.wants(topics)):
            with writer.when(self._next_row.get().equals(self._chunk_end.get())):
                chunk = self._state[abi.CHUNK]
                first = self._state.atomic(Op.AtomicIAdd, abi.CURSOR, chunk)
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
        state.atomic(Op.AtomicIAdd, row + abi.COUNT, 1)
        inverted = who ^ ALL_ONES
        with writer.when(inverted > state.atomic(Op.AtomicUMax, row + abi.FIRST, inverted)):
            self._state_in_fours[row >> 2] = [who, which, index, limit]

    def _write_search(self, low: Word, high: Word) -> None:
        writer, addressed = self._writer, self._layout.launch.addressed or [0]
        self._found.set(addressed[0])
        self._distance.set(ALL_ONES)
        if self._layout.launch.addressed:
            with writer.counting(addressed[0], addressed[-1] + 1) as extent:
                start = self.about(extent, abi.ADDRESS_LOW)
                above = high - self.about(extent, abi.ADDRESS_HIGH) - (low < start).pick(1, 0)
                with writer.when(above.equals(0) & (low - start < self._distance.get())):
                    self._found.set(extent)
                    self._distance.set(low - start)

    def _write_mark(self, at: Word, number: Word) -> None:
        word, bit = at + (number >> 5), self._writer.word(1) << (number & 31)
        with self._writer.when((self._state[word] & bit).equals(0)):
            self._state.atomic(Op.AtomicOr, word, bit)
