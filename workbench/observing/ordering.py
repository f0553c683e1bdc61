"""What a shader's barriers promise about the order of its accesses."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.instrument.sites import ORDERS_BUFFERS, ORDERS_SHARED, Act
from workbench.model.values import AnyArray
from workbench.observing.logs import NEVER, Log
from workbench.observing.memories import Memory, starts_of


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

    def for_memory(self, memory: Memory) -> "Precedence":
        """A barrier counts only if all at it have fenced their accesses to this memory.

        If every barrier does, that is this very order.
        """
        log, kind = self._log, ORDERS_SHARED if memory.is_shared else ORDERS_BUFFERS
        fences = np.flatnonzero(log.by_site([bool(each.orders & kind) for each in log.sites]))
        is_wide = np.array([each.orders_workgroup for each in log.sites])[log.site[fences]]
        barriers = np.flatnonzero(log.does([Act.BARRIER]))
        open_ends = log.phase[barriers[_is_unfenced(memory, fences[is_wide], barriers)]]
        unfenced = self._meeting[_is_unfenced(memory, fences, self._marks)]
        if not len(open_ends) and not len(unfenced):
            return self
        weaker = copy.copy(self)
        weaker.phase = _joined_phases(log, open_ends)
        weaker._counts = ~np.isin(self._meeting, unfenced)
        return weaker

    @property
    def has_subgroup_barriers(self) -> bool:
        return bool(self._counts.any())

    def spans(self, events: AnyArray) -> Spans:
        """Events of one subgroup whose spans overlap are in no order.

        The others are in order, unless the subgroup has parted: then see `spans_by_lane`.
        """
        stamps = self._log.value[self._marks]
        return self._around(events, stamps, stamps)

    def spans_by_lane(self, events: AnyArray) -> Iterator[tuple[AnyArray, Spans]]:
        """If parts of a subgroup met at barriers of their own, no one clock serves them all.

        Then this gives, for each lane, which of the events are its own, and everybody's spans
        between that lane's barriers.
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
        """A stamp is 1 more than the greatest before it, so unrelated barriers share some."""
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
        """`before` and `after` have a value for each mark."""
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


def _is_unfenced(memory: Memory, fences: AnyArray, barriers: AnyArray) -> AnyArray:
    """Whether the invocation's last access before each barrier came after its last fence."""
    access, fence = (
        np.append(each, -1)[np.searchsorted(each, barriers, side="right") - 1]
        for each in (memory.events, fences)
    )
    return np.asarray((access > fence) & (access >= memory.log.first[barriers]))
