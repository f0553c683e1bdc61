"""What a shader's barriers promise about the order of its accesses."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument.sites import FENCING, Act, Reach
from workbench.workload.instrumented.logs import NEVER, Log
from workbench.workload.instrumented.memories import Memory, starts_of


class Spans(NamedTuple):
    """For some events, the stamps of the subgroup barriers before and after each."""

    since: AnyArray
    until: AnyArray


class Precedence:
    """The order of execution, in which every barrier counts."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._marks = np.flatnonzero(log.does([Act.SUBGROUP_BARRIER]))
        leaders = log.slot[self._marks] << 16 | log.address[self._marks]
        leaders = np.unique(leaders, return_inverse=True)[1]
        self._meeting = np.unique(leaders << 32 | log.value[self._marks], return_inverse=True)[1]
        """Equal for the marks of one execution of a subgroup barrier."""
        self.phase = log.phase
        """Equal for the events of one workgroup between the same two barriers."""
        self._counts = np.ones(len(self._marks), bool)

    def for_memory(self, memory: Memory, is_vulkan: bool) -> "Precedence":
        """The order of those barriers alone that surely order all accesses to this memory.

        If every barrier does, that is this very order.
        """
        log, classes = self._log, memory.storage_classes
        if any(each.coherence < Reach.WORKGROUP for each in memory.sites):
            return self.without_barriers(log.slot)
        sites = [each.semantics for each in log.sites if each.act in FENCING]
        needs_acquire = is_vulkan or any(e.releases(classes) > e.acquires(classes) for e in sites)
        barriers = np.flatnonzero(log.does([Act.BARRIER]))
        open_ends = log.phase[barriers[_fail(memory, barriers, Reach.WORKGROUP, needs_acquire)]]
        unfenced = self._meeting[_fail(memory, self._marks, Reach.SUBGROUP, needs_acquire)]
        if not len(open_ends) and not len(unfenced):
            return self
        weaker = copy.copy(self)
        weaker.phase = _joined_phases(log, open_ends)
        weaker._counts = ~np.isin(self._meeting, unfenced)
        return weaker

    def without_barriers(self, phase: AnyArray) -> "Precedence":
        """No order at all among the events that have the same `phase`."""
        weaker = copy.copy(self)
        weaker.phase, weaker._counts = phase, np.zeros_like(self._counts)
        return weaker

    @property
    def has_subgroup_barriers(self) -> bool:
        return bool(self._counts.any())

    def spans(self, events: AnyArray) -> Spans:
        """The events' spans. Events of one subgroup whose spans overlap are in no order.

        The others are in order, unless the subgroup has parted: then see `spans_by_lane`.
        """
        stamps = self._log.value[self._marks]
        return self._around(events, stamps, stamps)

    def spans_by_lane(self, events: AnyArray) -> Iterator[tuple[AnyArray, Spans]]:
        """For each lane, which events are its own, and everybody's spans between its barriers.

        Only where parts of a subgroup met at barriers of their own, so that no one clock serves.
        """
        if not self._has_parted:
            return
        log, marks = self._log, self._marks
        stamps = log.value[marks].astype(np.int64)
        by_stamp = np.argsort(stamps, kind="stable")
        rounds = np.split(by_stamp, starts_of(stamps[by_stamp])[1:])
        for lane in np.unique(log.lane[events]):
            is_own = log.lane[marks] == lane
            latest = self._passed_on(np.where(is_own, stamps, 0), rounds, 1)
            soonest = NEVER - self._passed_on(np.where(is_own, NEVER - stamps, 0), rounds[::-1], -1)
            yield log.lane[events] == lane, self._around(events, latest, soonest)

    @cached_property
    def _has_parted(self) -> bool:
        """Whether parts of a subgroup met apart. Such barriers share their stamps."""
        log = self._log
        one_each = self._marks[np.unique(self._meeting, return_index=True)[1]]
        stamped = np.stack([log.slot[one_each], log.subgroup[one_each], log.value[one_each]])
        return bool(np.unique(stamped, axis=1).shape[1] < len(one_each))

    def _passed_on(self, known: AnyArray, rounds: list[AnyArray], step: int) -> AnyArray:
        """For each mark, the greatest of `known` among the barriers that lead to it."""
        who = np.append(self._log.who[self._marks].astype(np.int64), -1)
        known, by_meeting = np.append(known, 0), np.zeros(len(known), np.int64)
        for marks in rounds:
            brought = np.where(who[marks - step] == who[marks], known[marks - step], 0)
            np.maximum.at(by_meeting, self._meeting[marks], np.maximum(known[marks], brought))
            known[marks] = by_meeting[self._meeting[marks]]
        return known[:-1]

    def _around(self, events: AnyArray, before: AnyArray, after: AnyArray) -> Spans:
        """The values of the marks around each event. `before` and `after` have one for each."""
        log, marks = self._log, self._marks[self._counts]
        before, after = (np.append(e[self._counts], 0).astype(np.int64) for e in (before, after))
        owners = np.append(log.who[marks].astype(np.int64), -1)
        at, who = np.searchsorted(marks, events), log.who[events]
        return Spans(
            np.where(owners[at - 1] == who, before[at - 1], 0),
            np.where(owners[at] == who, after[at], NEVER),
        )


def _joined_phases(log: Log, open_ends: AnyArray) -> AnyArray:
    """Each event's phase, if these run on into the next."""
    is_closed = np.ones(log.phase.max() + 1, bool)
    is_closed[open_ends] = False
    # A workgroup's last phase never joins the next workgroup's first.
    is_closed[np.maximum.reduceat(log.phase, starts_of(log.slot))] = True
    return np.asarray((np.cumsum(is_closed) - is_closed)[log.phase])


def _fail(memory: Memory, barriers: AnyArray, scope: Reach, needs_acquire: bool) -> AnyArray:
    """For each arrival at a barrier, whether it may leave an access to this memory unordered.

    It does if no release follows the invocation's access before it, or no acquire precedes its
    access after it.
    """
    log, classes = memory.log, memory.storage_classes
    wide = [
        e.semantics if e.act in FENCING and e.semantics.scope >= scope else None for e in log.sites
    ]
    releases = np.flatnonzero(log.by_site([bool(e and e.releases(classes)) for e in wide]))
    access, release = (
        np.append(each, -1)[np.searchsorted(each, barriers, side="right") - 1]
        for each in (memory.events, releases)
    )
    fails = (access > release) & (access >= log.first[barriers])
    if needs_acquire:
        acquires = np.flatnonzero(log.by_site([bool(e and e.acquires(classes)) for e in wide]))
        access, acquire = (
            np.append(each, len(log))[np.searchsorted(each, barriers)]
            for each in (memory.events, acquires)
        )
        is_own = log.who[np.minimum(access, len(log) - 1)] == log.who[barriers]
        fails |= (access < acquire) & is_own
    return np.asarray(fails)
