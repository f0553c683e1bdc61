"""A log's events as columns, sorted by invocation and then in the order they happened."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np

from workbench.instrument.journal import INVOCATION_BITS, SITE_BITS
from workbench.instrument.sites import Act, Site
from workbench.model.values import AnyArray

NEVER = (1 << 32) - 1


class Log:
    """`is_whole` is false if the last events did not fit."""

    def __init__(self, rows: AnyArray, sites: Sequence[Site], is_whole: bool) -> None:
        self.sites, self.is_whole = sites, is_whole
        columns = np.take(rows, np.argsort(rows[:, 1], kind="stable"), axis=0).T
        origin, self.who, self.address, self.value = map(np.ascontiguousarray, columns)
        self.site, self.home = origin.astype(np.uint16), origin >> SITE_BITS
        self.slot = (self.who >> INVOCATION_BITS).astype(np.int64)
        self.invocation = (self.who & (1 << INVOCATION_BITS) - 1).astype(np.int32)

    def __len__(self) -> int:
        return len(self.who)

    def does(self, acts: Collection[Act]) -> AnyArray:
        return self.by_site([each.act in acts for each in self.sites])

    def by_site(self, values: Sequence[object]) -> AnyArray:
        """Each event's value, from one for each site."""
        return np.array(values)[self.site]

    def each_site(self) -> Iterator[tuple[int, AnyArray]]:
        """The sites that have events, each with those."""
        order = np.argsort(self.site, kind="stable")
        numbers, starts = np.unique(self.site[order], return_index=True)
        return zip(numbers.tolist(), np.split(order, starts[1:]), strict=False)

    @cached_property
    def first(self) -> AnyArray:
        """For each event, its invocation's first."""
        starts = np.flatnonzero(np.diff(self.who.astype(np.int64), prepend=-1))
        return np.repeat(starts, np.diff(starts, append=len(self)))

    @cached_property
    def epoch(self) -> AnyArray:
        """How many barriers the invocation had passed."""
        is_barrier = self.does([Act.BARRIER])
        passed = np.cumsum(is_barrier) - is_barrier
        return np.asarray(passed - passed[self.first])

    @cached_property
    def phase(self) -> AnyArray:
        """Equal for the events of one workgroup between the same two barriers."""
        epochs = np.zeros(self.slot[-1] + 1, np.int64)
        last = np.append(np.flatnonzero(np.diff(self.who)), len(self) - 1)
        np.maximum.at(epochs, self.slot[last], self.epoch[last] + 1)
        return np.asarray((np.cumsum(epochs) - epochs)[self.slot] + self.epoch)

    @cached_property
    def subgroup(self) -> AnyArray:
        return np.asarray(self.value[self.first].astype(np.int64))

    @cached_property
    def lane(self) -> AnyArray:
        return np.asarray(self.address[self.first])
