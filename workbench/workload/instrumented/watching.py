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
from workbench.instrument import abi
from workbench.instrument.abi import StateLayout
from workbench.instrument.accesses.guarding import Guard
from workbench.instrument.writer import ALL_ONES
from workbench.shader.kernel import Kernel
from workbench.workload.instrumented.logs import NEVER, Log
from workbench.workload.instrumented.runners import Runner

_LOG_EVENTS = 1 << 23
"""They fill the largest buffer that every device allows."""
_MOST_SLOTS = 1 << 20
_LONGEST_CHUNK = 256
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class RunState:
    """The state buffer of one run, with views of its parts."""

    layout: StateLayout
    words: AnyArray

    @property
    def groups(self) -> AnyArray:
        layout = self.layout
        return self.words[layout.groups_at : layout.maps_at].reshape(-1, layout.row_words)

    @property
    def images(self) -> AnyArray:
        layout = self.layout
        return self.words[layout.images_at : layout.groups_at].reshape(-1, abi.LEVEL_WORDS)

    @property
    def events(self) -> AnyArray:
        """For each workgroup, how many it would log."""
        return self.groups[:, abi.EVENTS].astype(np.int64)

    @property
    def faults(self) -> AnyArray:
        return self.words[self.layout.faults_at :].reshape(-1, abi.FAULT_WORDS)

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
        parts = [rows[:, abi.HASH]]
        for at in range(abi.GROUP_WORDS, rows.shape[1], abi.TRACK_WORDS):
            lowest, weights = ~rows[:, at + abi.LOWEST], rows[:, at + abi.WEIGHTS]
            own = [weights, rows[:, at + abi.MOMENTS] - weights * lowest]
            if self.layout.traces:
                parts += [*own, lowest % abi.SECTOR_BYTES]
            else:  # Where a workgroup only reads, or has only atomics, it cannot race with itself.
                may_race = rows[:, at + abi.HAZARDS] == abi.WRITES | abi.NOT_ATOMIC
                parts += [each * may_race for each in own]
        mixed = np.zeros(len(rows), np.uint64)
        for part in parts:
            mixed = (mixed ^ part) * _MIXER
            mixed ^= mixed >> np.uint64(32)
        return mixed


class Logged(NamedTuple):
    """One run's log, and the workgroups that it is of."""

    groups: AnyArray
    """The workgroup of each slot."""
    log: Log
    state: RunState

    def invocation_of(self, event: int) -> tuple[int, int]:
        """The workgroup that made an event, and the invocation in it."""
        return int(self.groups[self.log.slot[event]]), int(self.log.invocation[event])

    def weights(self, alone: Collection[int] = ()) -> tuple[AnyArray, int]:
        """How many workgroups each slot stands for in this run, and how many none does.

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


class WatchedRuns:
    """Runs a watched shader: first without a log. `tables` are bound after the state and log."""

    def __init__(
        self, runner: Runner, kernel: Kernel, guard: Guard, tables: Sequence[Resource] = ()
    ) -> None:
        self._runner, self._kernel, self._guard, self._tables = runner, kernel, guard, tables
        self.keeps_time = False
        """Whether logs must be in the order of time, which is slower."""
        self.are_apart = False
        """Whether workgroups are known not to affect each other. Then only the logged ones run."""
        self.room: int = runner.settings["instrument.max_events"]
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
        self.room = min(self._runner.settings["instrument.max_events"], _LOG_EVENTS * 7 // 8)
        chosen = self.affordable(self.spread(np.arange(len(self.pattern_of))))[:_MOST_SLOTS]
        return next(self.log(chosen), None)

    def spread(self, groups: AnyArray) -> AnyArray:
        """The workgroups in an order of which any first part is a fair sample."""
        return np.random.default_rng(0).permutation(groups)

    def affordable(self, groups: AnyArray) -> AnyArray:
        """The first of these workgroups, as many as there is room to log."""
        return groups[np.cumsum(self.first.events[groups]) <= self.room]

    def log(self, groups: AnyArray) -> Iterator[Logged]:
        """Log these workgroups, in as many runs as it takes. One alone may overflow its log."""
        while len(groups):
            sums = np.cumsum(self.first.events[groups[:_MOST_SLOTS]])
            count = max(int((sums <= _LOG_EVENTS).sum()), 1)
            chosen, groups, expected = groups[:count], groups[count:], int(sums[count - 1])
            blank = self._blank()
            blank.groups[chosen, abi.SLOT] = np.arange(1, count + 1)
            # This leaves only the very first invocation to describe each failure.
            blank.faults[:, abi.FIRST] = np.maximum(self.first.faults[:, abi.FIRST], 1) - 1
            blank.faults[:, abi.WHO] = ALL_ONES
            # A shader whose workgroups affect each other need not do the same twice.
            most = _LOG_EVENTS if expected <= self.room else min(self.room, _LOG_EVENTS)
            # The first invocation of each failure must run again, to describe it.
            if self.are_apart and not self.faults[:, abi.COUNT].any():
                blank.words[abi.TOPICS] = abi.LEAVE
                with self._runner.keeping_results():
                    state, log = self._log_slots(blank, count, expected, most)
                if not np.array_equal(state.patterns[chosen], self.first.patterns[chosen]):
                    self.is_steady = self.are_apart = False
            else:
                state, log = self._log_slots(blank, count, expected, most)
                self.is_steady &= np.array_equal(state.patterns, self.first.patterns)
            self.room -= len(log)
            is_described = state.faults[:, abi.WHO] != ALL_ONES
            self.faults[is_described] = state.faults[is_described]
            yield Logged(chosen, log, state)

    def run(self) -> RunState:
        """Make a run that logs nothing."""
        return self._run(self._blank(), 0, 1)[0]

    def log_topics(self, topics: int) -> Logged:
        """Log the events of these topics in every workgroup, as far as they fit."""
        blank = self._blank()
        blank.words[abi.TOPICS] = topics
        capacity = min(self._runner.settings["instrument.max_events"], _LOG_EVENTS)
        state, log = self._run(blank, capacity, 1)
        return Logged(np.arange(len(state.groups)), log, state)

    def _log_slots(
        self, blank: RunState, slots: int, expected: int, most: int
    ) -> tuple[RunState, Log]:
        """Log the slots. A log that overflows is made in time order, to end at one moment."""
        invocations = slots * self._runner.launch.group_size
        chunk = min(expected // 16, max(most - expected, 0)) // invocations
        chunk = 1 if self.keeps_time else min(max(chunk, 1), _LONGEST_CHUNK)
        capacity = min(expected + expected // 8 + 1024, most)
        state, log = self._run(blank, capacity, chunk)
        if not log.is_whole and (chunk > 1 or capacity < most):
            return self._run(blank, most, 1)
        return state, log

    def _blank(self) -> RunState:
        layout, extents = self._guard.layout, self._runner.launch.homes
        size = layout.faults_at + abi.FAULT_WORDS * len(self._guard.checks)
        self._runner.check_size(size)
        words = np.zeros(size, np.uint32)
        table = words[layout.extents_at : layout.images_at].reshape(-1, abi.EXTENT_WORDS)
        for row, each in zip(table, extents, strict=True):
            row[abi.NBYTES], row[abi.WATCHED] = min(each.nbytes, ALL_ONES), each.written
            row[abi.ADDRESS_HIGH], row[abi.ADDRESS_LOW] = divmod(each.address, 1 << 32)
            row[abi.FIRST_WORD] = layout.first_word(each) % (1 << 32)
        table = words[layout.images_at : layout.groups_at].reshape(-1, abi.LEVEL_WORDS)
        for row, image in zip(table, layout.launch.images, strict=True):
            start = layout.image_bits[image].start if layout.traces else 0
            firsts = itertools.accumulate(image.levels[:-1], initial=start)
            row[: len(image.levels)] = list(firsts)
        return RunState(layout, words)

    def _run(self, blank: RunState, capacity: int, chunk: int) -> tuple[RunState, Log]:
        runner = self._runner
        blank.words[abi.CHUNK] = chunk
        state, log = runner.table(blank.words), runner.table(abi.EVENT_WORDS * max(capacity, 1))
        if chunk > 1:
            runner.device.fill([log], NEVER)
        runner.run(runner.prepare(self._kernel, [state, log, *self._tables]))
        words = runner.words_in(state)
        if words[abi.CUT_SHORT]:
            raise UnsupportedError(
                f"{runner.device.info.name} ends an invocation's loops after 65,535 turns in all, "
                f"and {runner.shader.name} reaches that when it is watched. Use a smaller problem, "
                "or a newer driver."
            )
        asked = int(words[abi.CURSOR])
        rows = runner.words_in(log) if asked else words[:0]
        rows = rows.reshape(-1, abi.EVENT_WORDS)[: min(asked, capacity)]
        events = Log(rows, self._guard.sites, runner.launch.group_size, asked <= capacity)
        return RunState(blank.layout, words), events
