"""The accesses to one buffer or shared variable, cell by cell."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument.launches import Extent
from workbench.instrument.sites import READING, WRITING, Reach, Site
from workbench.workload.instrumented.logs import INVOCATION_BITS, Log

_CHUNK = 1 << 19
_WHOLE = 1 << INVOCATION_BITS
"""Added to a subgroup's number, it stands for that subgroup acting as one."""
_WORKGROUP = 2 * _WHOLE


class Cells(NamedTuple):
    """One entry for each cell of each event."""

    event: AnyArray
    cell: AnyArray


class Memory:
    """One memory's events, each by an `actor`. A cell is the largest unit that no access cuts."""

    def __init__(self, log: Log, events: AnyArray, starts: AnyArray, actor: AnyArray) -> None:
        self.log, self.events, self.actor, self._starts = log, events, actor, starts
        used = np.flatnonzero(np.bincount(log.site[events], minlength=len(log.sites))).tolist()
        self.sites = [log.sites[each] for each in used]
        self.is_shared = self.sites[0].shared
        self.storage_classes = sum({each.storage_class for each in self.sites})
        self._is_tile = np.array([each.tile is not None for each in log.sites])
        edges = [n for each in used for piece in log.sites[each].pieces for n in piece]
        strides = log.value[events[self._is_tile[log.site[events]]]]
        bits = [np.bitwise_or.reduce(each) for each in (starts[events], strides, edges)]
        combined = int(bits[0]) | int(bits[1]) | int(bits[2])
        self.cell_bytes = combined & -combined
        tables = {each: self._table(log.sites[each]) for each in used}
        self._counts = np.array([len(tables.get(n, ())) for n in range(len(log.sites))])
        self._lines, self._offsets = np.concatenate(list(tables.values())).T

    def cells(self, events: AnyArray) -> Cells:
        log = self.log
        sites = log.site[events]
        counts = self._counts[sites]
        in_table = (np.cumsum(self._counts) - self._counts)[sites]
        rows = ranges(in_table, counts)
        event = np.repeat(events, counts)
        address = self._starts[event] + self._offsets[rows]
        if self._lines.any():
            address += self._lines[rows] * log.value[event]
        return Cells(event, address // self.cell_bytes)

    def in_chunks(self, events: AnyArray) -> Iterator[Cells]:
        return (self.cells(events[at : at + _CHUNK]) for at in range(0, len(events), _CHUNK))

    def scope_of(self, event: int, other: int) -> Reach:
        """The narrowest scope that holds the invocations of both events."""
        log = self.log
        if log.slot[event] != log.slot[other]:
            return Reach.DEVICE
        return Reach.SUBGROUP if log.subgroup[event] == log.subgroup[other] else Reach.WORKGROUP

    def written_values(self, events: AnyArray) -> AnyArray:
        """A key for each event, equal for writes of one value to the very same bytes."""
        spans = np.array([sum(each.pieces[-1]) if each.pieces else 0 for each in self.log.sites])
        place = self._starts[events] + spans[self.log.site[events]] * 0x10001
        return np.asarray((place & 0x3FFFFFFF) << 32 | self.log.value[events])

    def _table(self, site: Site) -> AnyArray:
        """The line and the offset of each of its cells."""
        offsets = [at for o, size in site.pieces for at in range(o, o + size, self.cell_bytes)]
        lines = range(site.tile.lines if site.tile else 1)
        return np.array([(line, at) for line in lines for at in offsets], np.int64).reshape(-1, 2)


def memories_in(
    log: Log, extents: Sequence[Extent], trusted: AnyArray, by_workgroups: bool = False
) -> Iterator[Memory]:
    """The `trusted` accesses, by memory. A cooperative matrix's access counts only once.

    With `by_workgroups`, each workgroup is one actor, and shared memory is left out.
    """
    is_access = log.by_site(
        [bool(each.pieces) and each.act in (*READING, *WRITING) for each in log.sites]
    )
    is_shared = log.by_site([each.shared for each in log.sites])
    actor: AnyArray = log.invocation
    kept = is_access & trusted
    if by_workgroups:
        kept, actor = kept & ~is_shared, log.slot
    elif any(each.tile for each in log.sites):
        is_tile = log.by_site([each.tile is not None for each in log.sites])
        by_all = log.by_site([bool(each.tile and each.tile.by_workgroup) for each in log.sites])
        repeats = log.by_site([bool(e.tile and not e.tile.is_shared_out) for e in log.sites])
        _, leaders = np.unique(log.slot << 32 | log.subgroup, return_index=True)
        leads = np.where(by_all, log.invocation == 0, np.isin(log.first, leaders))
        kept &= leads | ~repeats
        actor = np.where(is_tile, np.where(by_all, _WORKGROUP, _WHOLE + log.subgroup), actor)
    table = np.array([(each.buffer, each.offset) for each in extents] or [(0, 0)], np.int64)
    extent = np.where(is_shared, 0, log.home)
    space = np.where(is_shared, -1 - log.home.astype(np.int64), table[extent, 0])
    starts = log.address + np.where(is_shared, 0, table[extent, 1])
    for each in np.unique(space[kept]):
        yield Memory(log, np.flatnonzero(kept & (space == each)), starts, actor)


def looked_up(keys: AnyArray, wanted: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Where each wanted key is among sorted ones, and whether it is there at all."""
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return at, keys[at] == wanted


def ranges(firsts: AnyArray, counts: AnyArray) -> AnyArray:
    """So many consecutive numbers from each of the firsts, one range after another."""
    before = np.cumsum(counts) - counts
    return np.asarray(np.repeat(firsts - before, counts) + np.arange(counts.sum()))


def starts_of(keys: AnyArray) -> AnyArray:
    """Where each run of equal keys begins."""
    return np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
