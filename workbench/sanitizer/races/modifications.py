"""The order in which atomics changed each location, and which change each atomic found.

The log has an event before each atomic and an outcome after it, in the order of time. Atomics that
overlap in time are put in order by the values that they found and left.
"""

import bisect
import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from workbench.instrument.launches import Extent
from workbench.instrument.sites import ATOMIC, Act
from workbench.workload.instrumented.logs import Log


class Version(NamedTuple):
    """A value of a location. A store begins a release sequence, and each update continues it."""

    sequence: int
    depth: int


class _Atomic(NamedTuple):
    end: int
    start: int
    """The rows of its outcome and of its own event."""
    event: int
    found: int | None
    """None for a store."""
    left: int


def versions_in(log: Log, homes: Sequence[Extent], by_workgroup: bool) -> dict[int, Version]:
    """By an atomic's event, the version that it made, or found if it changed nothing.

    What a location held before the dispatch has the depth -1. With `by_workgroup`, each workgroup
    sees only its own changes, as if a lock that went by way of others had come straight back.
    """
    versions: dict[int, Version] = {}
    for atomics in _by_location(log, homes, by_workgroup):
        changes = list(_in_order([each for each in atomics if each.found != each.left]))
        sequence = -1 - atomics[0].event
        initial = Version(sequence, -1)
        for depth, change in enumerate(changes):
            sequence = change.event if change.found is None else sequence
            versions[change.event] = Version(sequence, depth)
        depths = defaultdict(list)
        for depth, change in enumerate(changes):
            depths[change.left].append(depth)
        # A change may have happened by a time if it and all before it had started.
        starts = list(itertools.accumulate((each.start for each in changes), max))
        ends = list(itertools.accumulate((each.end for each in reversed(changes)), min))[::-1]
        for each in (each for each in atomics if each.found == each.left):
            own = depths[each.left]
            possible = bisect.bisect(own, bisect.bisect(starts, each.end) - 1)
            # What it found may have been left by a workgroup whose changes it does not see.
            depth = max(own[possible - 1] if possible else -1, bisect.bisect(ends, each.start) - 1)
            versions[each.event] = versions[changes[depth].event] if depth >= 0 else initial
    return versions


def _by_location(log: Log, homes: Sequence[Extent], by_workgroup: bool) -> Iterator[list[_Atomic]]:
    events = np.flatnonzero(log.does(ATOMIC)[:-1] & log.does([Act.OUTCOME])[1:])
    events = events[log.who[events] == log.who[events + 1]]
    columns = (
        events,
        *(each[events] for each in (log.site, log.slot, log.home, log.address, log.row)),
        *(each[events + 1] for each in (log.row, log.address, log.value)),
    )
    located: dict[tuple[int, ...], list[_Atomic]] = defaultdict(list)
    for row in zip(*(each.tolist() for each in columns), strict=True):
        event, number, slot, home, address, start, end, found, left = row
        site, location = log.sites[number], (slot, home, address)
        if not site.shared:
            buffer, offset = homes[home].buffer, homes[home].offset
            location = slot if by_workgroup else -1, -1 - buffer, offset + address
        is_store = site.act == Act.ATOMIC_WRITE and found == left  # Or else an exchange.
        located[location].append(_Atomic(end, start, event, None if is_store else found, left))
    return iter(located.values())


def _in_order(changes: list[_Atomic]) -> Iterator[_Atomic]:
    """Order changes: next is one that found what the last left, or leads to the first to end."""
    unstarted = sorted(changes, key=lambda each: -each.start)
    finding: dict[int | None, list[_Atomic]] = defaultdict(list)
    leaving: dict[int | None, list[_Atomic]] = defaultdict(list)
    placed: set[int] = set()

    def soonest(heap: list[_Atomic]) -> _Atomic | None:
        while heap and heap[0].event in placed:
            heapq.heappop(heap)
        return heap[0] if heap else None

    value = -1
    for urgent in sorted(changes):
        while unstarted and unstarted[-1].start < urgent.end:
            started = unstarted.pop()
            heapq.heappush(finding[started.found], started)
            heapq.heappush(leaving[started.left], started)
        while urgent.event not in placed:
            if (following := soonest(finding[value])) is None:
                following, seen = urgent, {urgent}
                while (earlier := soonest(leaving[following.found])) and earlier not in seen:
                    seen.add(following := earlier)
            placed.add(following.event)
            value = following.left
            yield following
