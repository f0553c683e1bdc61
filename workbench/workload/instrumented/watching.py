"""Running a watched shader: first to sort its workgroups into patterns, then to log some."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.device.handles import Resource
from workbench.errors import UnsupportedError
from workbench.instrument import journal
from workbench.instrument.accesses.guarding import Guard
from workbench.instrument.journal import StateLayout
from workbench.instrument.writer import ALL_ONES
from workbench.shader.kernel import Kernel
from workbench.workload.instrumented.logs import NEVER, Log
from workbench.workload.instrumented.rigs import Rig

_LOG_EVENTS = 1 << 23
"""They fill the largest buffer that every device allows."""
_MOST_SLOTS = 1 << 20
_LONGEST_CHUNK = 256
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class RunState:
    """What one run left."""

    layout: StateLayout
    words: AnyArray

    @property
    def groups(self) -> AnyArray:
        layout = self.layout
        return self.words[layout.groups_at : layout.maps_at].reshape(-1, layout.row_words)

    @property
    def images(self) -> AnyArray:
        layout = self.layout
        return self.words[layout.images_at : layout.groups_at].reshape(-1, journal.LEVEL_WORDS)

    @property
    def events(self) -> AnyArray:
        """For each workgroup, how many it would log."""
        return self.groups[:, journal.EVENTS].astype(np.int64)

    @property
    def faults(self) -> AnyArray:
        return self.words[self.layout.faults_at :].reshape(-1, journal.FAULT_WORDS)

    @property
    def marks(self) -> AnyArray:
        """A row for reads and one for writes, with 1 for each sector or texel that was reached."""
        maps = self.words[self.layout.maps_at :][: 2 * self.layout.map_words]
        bits = np.unpackbits(maps.view(np.uint8), bitorder="little")
        return bits.reshape(2, 32 * self.layout.map_words)

    @cached_property
    def patterns(self) -> AnyArray:
        """For each workgroup, a number that is equal for those that did the same."""
        rows = self.groups
        parts = [rows[:, journal.HASH]]
        for at in range(journal.GROUP_WORDS, rows.shape[1], journal.TRACK_WORDS):
            lowest, weights = ~rows[:, at + journal.LOWEST], rows[:, at + journal.WEIGHTS]
            own = [weights, rows[:, at + journal.MOMENTS] - weights * lowest]
            if self.layout.traces:
                parts += [*own, lowest % journal.SECTOR_BYTES]
            else:  # Where a workgroup only reads, or has only atomics, it cannot race with itself.
                may_race = rows[:, at + journal.HAZARDS] == journal.WRITES | journal.NOT_ATOMIC
                parts += [each * may_race for each in own]
        mixed = np.zeros(len(rows), np.uint64)
        for part in parts:
            mixed = (mixed ^ part) * _MIXER
            mixed ^= mixed >> np.uint64(32)
        return mixed


class Logged(NamedTuple):
    groups: AnyArray
    """The workgroup of each slot."""
    log: Log
    state: RunState

    def invocation_of(self, event: int) -> tuple[int, int]:
        """The workgroup that made an event, and the invocation in it."""
        return int(self.groups[self.log.slot[event]]), int(self.log.invocation[event])

    def weights(self, alone: Collection[int] = ()) -> tuple[AnyArray, int]:
        """By this run's own patterns: how many each slot stands for, and how many none does.

        A pattern that holds one of the workgroups `alone` has no stand-ins.
        """
        _, pattern_of, sizes = np.unique(
            self.state.patterns, return_inverse=True, return_counts=True
        )
        logged = np.bincount(pattern_of[self.groups], minlength=len(sizes))
        covered = np.where(logged > 0, sizes, 0)
        doubted = pattern_of[np.array(list(alone), np.int64)]
        covered[doubted] = logged[doubted]
        own = pattern_of[self.groups]
        return covered[own] / logged[own], int(sizes.sum() - covered.sum())


class Watch:
    """Makes the first run, which logs nothing. `tables` are bound after the state and the log."""

    def __init__(
        self, rig: Rig, kernel: Kernel, guard: Guard, tables: Sequence[Resource] = ()
    ) -> None:
        self._rig, self._kernel, self._guard, self._tables = rig, kernel, guard, tables
        self.keeps_time = False
        """Whether logs must be in the order of time, which is slower."""
        self.are_apart = False
        """Whether workgroups are known not to affect each other. Then only the logged ones run."""
        self.room: int = rig.settings["instrument.max_events"]
        """How many more events may be logged."""
        self.first = self.run()
        self.faults = self.first.faults.copy()
        """A row for each check."""
        self.is_steady = True
        """Whether each workgroup has done the same in every run. If not, as with tickets drawn
        from an atomic counter, what one run says of patterns does not hold for another."""
        _, self.leaders, self.pattern_of, self.sizes = np.unique(
            self.first.patterns, return_index=True, return_inverse=True, return_counts=True
        )
        """The first workgroup of each pattern, each workgroup's pattern, and each one's size."""

    def one_sample(self) -> Logged | None:
        """Log as many workgroups as fit one run, with the room anew. None if not even one does."""
        self.room = min(self._rig.settings["instrument.max_events"], _LOG_EVENTS * 7 // 8)
        chosen = self.affordable(self.spread(np.arange(len(self.pattern_of))))[:_MOST_SLOTS]
        return next(self.log(chosen), None)

    def spread(self, groups: AnyArray) -> AnyArray:
        """In an order of which any first part is a fair sample."""
        return np.random.default_rng(0).permutation(groups)

    def affordable(self, groups: AnyArray) -> AnyArray:
        """As many of them as there is room for."""
        return groups[np.cumsum(self.first.events[groups]) <= self.room]

    def log(self, groups: AnyArray) -> Iterator[Logged]:
        """In as many runs as it takes. One workgroup alone may overflow its log."""
        while len(groups):
            sums = np.cumsum(self.first.events[groups[:_MOST_SLOTS]])
            count = max(int((sums <= _LOG_EVENTS).sum()), 1)
            chosen, groups, expected = groups[:count], groups[count:], int(sums[count - 1])
            blank = self._blank()
            blank.groups[chosen, journal.SLOT] = np.arange(1, count + 1)
            # This leaves only the very first invocation to describe each failure.
            blank.faults[:, journal.FIRST] = np.maximum(self.first.faults[:, journal.FIRST], 1) - 1
            blank.faults[:, journal.WHO] = ALL_ONES
            # A shader whose workgroups affect each other need not do the same twice.
            most = _LOG_EVENTS if expected <= self.room else min(self.room, _LOG_EVENTS)
            # The first invocation of each failure must run again, to describe it.
            if self.are_apart and not self.faults[:, journal.COUNT].any():
                blank.words[journal.TOPICS] = journal.LEAVE
                with self._rig.keeping_results():
                    state, log = self._log_slots(blank, count, expected, most)
                if not np.array_equal(state.patterns[chosen], self.first.patterns[chosen]):
                    self.is_steady = self.are_apart = False
            else:
                state, log = self._log_slots(blank, count, expected, most)
                self.is_steady &= np.array_equal(state.patterns, self.first.patterns)
            self.room -= len(log)
            is_described = state.faults[:, journal.WHO] != ALL_ONES
            self.faults[is_described] = state.faults[is_described]
            yield Logged(chosen, log, state)

    def run(self) -> RunState:
        """Make a run that logs nothing."""
        return self._run(self._blank(), 0, 1)[0]

    def log_topics(self, topics: int) -> Logged:
        """Log the events of these topics in every workgroup, as far as they fit."""
        blank = self._blank()
        blank.words[journal.TOPICS] = topics
        capacity = min(self._rig.settings["instrument.max_events"], _LOG_EVENTS)
        state, log = self._run(blank, capacity, 1)
        return Logged(np.arange(len(state.groups)), log, state)

    def _log_slots(
        self, blank: RunState, slots: int, expected: int, most: int
    ) -> tuple[RunState, Log]:
        """A log that overflows is made in the order of time, so that it ends at one moment."""
        invocations = slots * self._rig.occasion.group_size
        chunk = min(expected // 16, max(most - expected, 0)) // invocations
        chunk = 1 if self.keeps_time else min(max(chunk, 1), _LONGEST_CHUNK)
        capacity = min(expected + expected // 8 + 1024, most)
        state, log = self._run(blank, capacity, chunk)
        if not log.is_whole and (chunk > 1 or capacity < most):
            return self._run(blank, most, 1)
        return state, log

    def _blank(self) -> RunState:
        layout, extents = self._guard.layout, self._rig.occasion.homes
        size = layout.faults_at + journal.FAULT_WORDS * len(self._guard.checks)
        self._rig.check_size(size)
        words = np.zeros(size, np.uint32)
        table = words[layout.extents_at : layout.images_at].reshape(-1, journal.EXTENT_WORDS)
        for row, each in zip(table, extents, strict=True):
            row[journal.NBYTES], row[journal.WATCHED] = min(each.nbytes, ALL_ONES), each.written
            row[journal.ADDRESS_HIGH], row[journal.ADDRESS_LOW] = divmod(each.address, 1 << 32)
            row[journal.FIRST_WORD] = layout.first_word(each) % (1 << 32)
        table = words[layout.images_at : layout.groups_at].reshape(-1, journal.LEVEL_WORDS)
        for row, image in zip(table, layout.occasion.images, strict=True):
            start = layout.image_bits[image].start if layout.traces else 0
            firsts = itertools.accumulate(image.levels[:-1], initial=start)
            row[: len(image.levels)] = list(firsts)
        return RunState(layout, words)

    def _run(self, blank: RunState, capacity: int, chunk: int) -> tuple[RunState, Log]:
        rig = self._rig
        blank.words[journal.CHUNK] = chunk
        state, log = rig.table(blank.words), rig.table(journal.EVENT_WORDS * max(capacity, 1))
        if chunk > 1:
            rig.device.fill([log], NEVER)
        rig.run(rig.prepare(self._kernel, [state, log, *self._tables]))
        words = rig.words_in(state)
        if words[journal.CUT_SHORT]:
            raise UnsupportedError(
                f"{rig.device.info.name} ends an invocation's loops after 65,535 turns in all, and "
                f"{rig.shader.name} reaches that when it is watched. Use a smaller problem, or a "
                "newer driver."
            )
        asked = int(words[journal.CURSOR])
        rows = rig.words_in(log) if asked else words[:0]
        rows = rows.reshape(-1, journal.EVENT_WORDS)[: min(asked, capacity)]
        events = Log(rows, self._guard.sites, rig.occasion.group_size, asked <= capacity)
        return RunState(blank.layout, words), events
