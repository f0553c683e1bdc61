"""Finding accesses that conflict with no barrier between them, whatever order they came in."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument.sites import WRITING, Act, Reach
from workbench.sanitizer.races.ordering import Precedence, Spans
from workbench.workload.instrumented.memories import Cells, Memory, looked_up, ranges, starts_of


class Conflict(NamedTuple):
    """Accesses, each with a write that it conflicts with."""

    event: AnyArray
    write: AnyArray


class RaceSearch:
    """Finds one memory's conflicts. Atomics with at least this `scope` have none among them."""

    def __init__(self, memory: Memory, order: Precedence, scope: Reach) -> None:
        self._memory, self._log, self._order, self._phase = memory, memory.log, order, order.phase
        log = memory.log
        self._writes = log.does(WRITING)
        self._is_atomic = log.by_site([each.is_atomic_within(scope) for each in log.sites])
        self._has_value = log.by_site([e.act == Act.WRITE and e.tile is None for e in log.sites])
        self.suspects = self._contested()
        self.equal_stores: list[tuple[int, int]] = []
        """Examples of stores that would conflict if their values differed. See `conflicts`."""

    def slots_with_rival_writes(self) -> AnyArray:
        """The slots in which it depends on the values written whether there is a race."""
        event, cell = (each[self._has_value[self.suspects.event]] for each in self.suspects)
        if not len(event):
            return np.zeros(0, np.int64)
        key = self._phase[event] << 32 | cell
        order = np.argsort(key, kind="stable")
        starts, actors = starts_of(key[order]), self._memory.actor[event[order]]
        several = np.minimum.reduceat(actors, starts) != np.maximum.reduceat(actors, starts)
        return np.unique(self._log.slot[event[order][starts[several]]])

    def conflicts(self) -> Iterator[Conflict]:
        log, (event, cell) = self._log, self.suspects
        if not len(event):
            return
        key = np.unique(self._phase[event] << 32 | cell, return_inverse=True)[1]
        kept = ~self._reads_own_agreed_write(event, key)
        event, key = event[kept], key[kept]
        if not self._order.has_subgroup_barriers:
            yield from self._between(event, key, self._memory.actor[event], self._writes[event])
            return
        subgroup, writes = log.subgroup[event], self._writes[event]
        yield from self._between(event, key, subgroup, writes)
        key = np.unique(key << 16 | subgroup, return_inverse=True)[1]
        yield from self._overlapping(event, key, self._order.spans(event), writes)
        for is_own, spans in self._order.spans_by_lane(event):
            yield from self._overlapping(event, key, spans, writes & is_own)

    def _overlapping(
        self, event: AnyArray, key: AnyArray, spans: Spans, writes: AnyArray
    ) -> Iterator[Conflict]:
        """Conflicts between overlapping spans. Each is entered under all starts that it holds."""
        starts = np.unique(key << 32 | spans.since)
        low, high = (np.searchsorted(starts, key << 32 | each) for each in spans)
        counts = high - low
        event, writes = np.repeat(event, counts), np.repeat(writes, counts)
        yield from self._between(event, ranges(low, counts), self._memory.actor[event], writes)

    def _contested(self) -> Cells:
        """The accesses to cells that one writes and another uses, between the same two barriers."""
        memory = self._memory
        is_write = self._writes[memory.events]
        event, cell = memory.cells(memory.events[is_write])
        if not len(event):
            return Cells(event, cell)
        key = self._phase[event] << 32 | cell
        order = np.argsort(key)
        event, cell, key = event[order], cell[order], key[order]
        starts = starts_of(key)
        lowest = np.minimum.reduceat(memory.actor[event], starts)
        highest = np.maximum.reduceat(memory.actor[event], starts)
        is_plain = np.logical_or.reduceat(~self._is_atomic[event], starts)
        contested, found = is_plain & (lowest != highest), []
        has_writes = np.zeros(self._phase.max() + 1, bool)
        has_writes[self._phase[event]] = True
        reads = memory.events[~is_write]
        for chunk in memory.in_chunks(reads[has_writes[self._phase[reads]]]):
            at, is_written = looked_up(key[starts], self._phase[chunk.event] << 32 | chunk.cell)
            actor = memory.actor[chunk.event]
            by_another = (lowest[at] != actor) | (highest[at] != actor)
            hit = is_written & by_another & (is_plain[at] | ~self._is_atomic[chunk.event])
            contested[at[hit]] = True
            found.append((chunk.event[hit], chunk.cell[hit]))
        kept = np.repeat(contested, np.diff(starts, append=len(key)))
        return Cells(*map(np.concatenate, zip((event[kept], cell[kept]), *found, strict=True)))

    def _reads_own_agreed_write(self, event: AnyArray, key: AnyArray) -> AnyArray:
        """Which events read a cell that they wrote, and to which all write the same value."""
        log, writes = self._log, self._writes[event]
        lowest, highest = np.full(key.max() + 1, 1 << 62), np.full(key.max() + 1, -1)
        values = self._memory.written_values(event[writes])
        is_known = self._has_value[event[writes]]
        np.minimum.at(lowest, key[writes], np.where(is_known, values, -1))
        np.maximum.at(highest, key[writes], np.where(is_known, values, 1 << 62))
        place = key << 32 | event
        written = np.sort(place[writes])
        before = written[np.searchsorted(written, place) - 1]
        has_written = (before < place) & (before >= (key << 32 | log.first[event]))
        return np.asarray(~writes & has_written & (lowest == highest)[key])

    def _between(
        self, event: AnyArray, key: AnyArray, actor: AnyArray, writes: AnyArray
    ) -> Iterator[Conflict]:
        """Conflicts with these `writes`, between different actors under one key.

        Of each site's writes it takes those with the least and the greatest actor, and value. If
        any write conflicts with anything, so does one of those four.
        """
        log = self._log
        site, value = log.site[event], self._memory.written_values(event)
        is_atomic, has_value = self._is_atomic[event], self._has_value[event]
        for number in np.unique(site[writes]):
            own, witness = np.flatnonzero(writes & (site == number)), np.full(len(event), -1)
            for rank in (actor, value):
                order = own[np.lexsort((rank[own], key[own]))]
                starts = starts_of(key[order])
                at, is_there = looked_up(key[order[starts]], key)
                for extremes in (order[starts], order[np.append(starts[1:], len(order)) - 1]):
                    other = extremes[at]
                    agree = has_value & has_value[other] & (value == value[other])
                    meets = is_there & (actor != actor[other]) & ~(is_atomic & is_atomic[other])
                    witness = np.where(meets & ~agree & (witness < 0), other, witness)
                    for example in np.flatnonzero(meets & agree)[:1]:
                        self.equal_stores.append((event[other[example]], event[example]))
            if (hit := witness >= 0).any():
                yield Conflict(event[hit], event[witness[hit]])
