"""A log's events as columns, sorted by invocation and then in the order they happened."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument.abi import SITE_BITS
from workbench.instrument.numbers import WordFormat
from workbench.instrument.sites import Act, Site

NEVER = (1 << 32) - 1
INVOCATION_BITS = 12


class Log:
    """The events of one run. `is_whole` is false if the last of them did not fit."""

    def __init__(
        self, rows: AnyArray, sites: Sequence[Site], group_size: int, is_whole: bool
    ) -> None:
        self.sites, self.is_whole = sites, is_whole
        self.row = np.argsort(rows[:, 1], kind="stable")[: np.count_nonzero(rows[:, 1] != NEVER)]
        """Where each event stood. If rows were taken one at a time, that is the order of time."""
        columns = np.take(rows, self.row, axis=0).T
        origin, number, self.address, self.value = map(np.ascontiguousarray, columns)
        self.site, self.home = origin.astype(np.uint16), origin >> SITE_BITS
        slot, invocation = np.divmod(number, group_size)
        self.slot, self.invocation = slot.astype(np.int64), invocation.astype(np.int32)
        self.who = self.slot << INVOCATION_BITS | self.invocation

    def __len__(self) -> int:
        return len(self.who)

    def does(self, acts: Collection[Act]) -> AnyArray:
        return self.by_site([each.act in acts for each in self.sites])

    def site_of(self, event: int) -> Site:
        return self.sites[int(self.site[event])]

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
        starts = np.flatnonzero(np.diff(self.who, prepend=-1))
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


def unpacked(words: AnyArray, formats: Sequence[WordFormat]) -> Iterator[AnyArray]:
    """The values that a shader wrote one after another, each as an array of its lanes."""
    data, offset = words.tobytes(), 0
    for dtype, lanes in formats:
        yield (value := np.frombuffer(data, dtype, lanes, offset))
        offset += value.nbytes
