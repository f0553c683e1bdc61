"""Joining the parts of an access that the front end split, as a driver does."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument.shapes import Pieces, joined
from workbench.workload.instrumented.logs import Log

WIDEST_BYTES = 16
"""What a lane loads or stores in one request."""


class WideAccess(NamedTuple):
    """A site's events. Its pieces include those of the sites that were joined to it."""

    site: int
    events: AnyArray
    pieces: Pieces


def wide_accesses(log: Log) -> Iterator[WideAccess]:
    """The log's accesses: one for each site that has events, unless it continues another."""
    parts: dict[int, list[WideAccess]] = defaultdict(list)
    for number, events in log.each_site():
        site = log.sites[number]
        if site.whole is None:
            yield WideAccess(number, events, site.pieces)
        else:
            parts[site.whole].append(WideAccess(number, events, site.pieces))
    for own in parts.values():
        own.sort(key=lambda each: _start(log, each))
        while own:
            yield _extended(log, own.pop(0), own)


def _start(log: Log, access: WideAccess) -> int:
    """The first byte of its first event."""
    return int(log.address[access.events[0]]) + access.pieces[0][0]


def _extended(log: Log, access: WideAccess, later: list[WideAccess]) -> WideAccess:
    """An access with the parts that continue it, which are taken out of `later`."""
    at = 0
    while at < len(later):
        part = later[at]
        distance = int(log.address[part.events[0]]) - int(log.address[access.events[0]])
        gap = distance + part.pieces[0][0] - sum(access.pieces[-1])
        if gap > 0:
            break
        pieces = joined([*access.pieces, *((distance + o, size) for o, size in part.pieces)])
        wider = access._replace(pieces=pieces)
        if gap == 0 and _keeps_distance(log, access, part, distance) and _is_possible(log, wider):
            access = wider
            del later[at]
        else:
            at += 1
    return access


def _keeps_distance(log: Log, first: WideAccess, second: WideAccess, distance: int) -> bool:
    """Whether each event of `second` follows one of `first` in its invocation, so far from it.

    It has fewer events where it lay past its buffer's end, and was skipped.
    """
    is_later = second.events[0] > first.events[0]
    nearest = np.searchsorted(first.events, second.events) - is_later
    own, other = first.events[np.minimum(nearest, len(first.events) - 1)], second.events
    return all(np.array_equal(each[own], each[other]) for each in (log.who, log.home)) and bool(
        np.all(log.address[other].astype(np.int64) - log.address[own] == distance)
    )


def _is_possible(log: Log, access: WideAccess) -> bool:
    """Whether a driver could make it one access. In shared memory it must be aligned."""
    if not log.sites[access.site].shared:
        return True
    offset, size = access.pieces[-1]
    width = min(1 << (size - 1).bit_length(), WIDEST_BYTES)
    return not np.any((log.address[access.events] + offset) % width)
