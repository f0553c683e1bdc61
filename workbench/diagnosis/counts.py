"""Tracing one dispatch briefly, for how often each block and each access runs."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from workbench.data.values import AnyArray
from workbench.diagnosis.code import FLATTEN
from workbench.instrument.abi import SECTOR_BYTES
from workbench.instrument.accesses.guarding import Access
from workbench.instrument.blocks import BasicBlock, Statement
from workbench.instrument.launches import Extent, LaunchInfo
from workbench.instrument.sites import Act
from workbench.shader.instrumenting import instrumented
from workbench.tracer.lockstep import Traffic, add_traffic
from workbench.tracer.passes.tracing import Tracing
from workbench.tracer.work import TracedWork
from workbench.workload.instrumented.runners import Runner
from workbench.workload.instrumented.watching import WatchedRuns

_EVENTS = 1 << 20
"""Suspects need only rough counts, so the sample is smaller than a trace's."""
_MOST_OF_THE_WORK = 0.9


class Counting(Tracing):
    """The trace's pass, which also keeps its input and the instruction of each site.

    It counts the blocks with these `labels`, or else all.
    """

    def __init__(self, data: bytes, launch: LaunchInfo, labels: Collection[int] | None) -> None:
        super().__init__(data, launch)
        self._labels = labels
        self.unrolls = False  # The driver would take longer to compile than the loops to run.
        self.given = data
        self.statements: dict[int, Statement] = {}
        self._in_hand: Statement | None = None

    def tells_of(self, block: BasicBlock, code: list[Statement]) -> bool:
        return self._labels is None or block.label in self._labels

    def take(self, statement: Statement) -> None:
        self._in_hand = statement
        super().take(statement)

    def observe(self, access: Access) -> None:
        number = len(self.sites)
        super().observe(access)
        if len(self.sites) > number and self._in_hand:
            self.statements[number] = self._in_hand


class FlatCounting(Counting):
    """The same, for the flattened code."""

    prepared_by: ClassVar[tuple[str, ...]] = FLATTEN


class DispatchCounts:
    """What a dispatch did, estimated from a sample of its workgroups. Its bytes are exact."""

    def __init__(self, runner: Runner, like: "DispatchCounts | None" = None) -> None:
        """Trace a shader; or an experiment, in the blocks and workgroups that `like` has."""
        kind, labels = (Counting, like.blocks) if like else (FlatCounting, None)
        kernel, made = instrumented(runner.shader, kind, runner.launch, labels)
        self.made: Counting = made
        self.launch, self.subgroup_size = runner.launch, runner.launch.subgroup_size
        self._watch = watch = WatchedRuns(runner, kernel, self.made)
        self.work = TracedWork()
        self.work.add(watch, self.made)
        watch.room = min(watch.room, max(_EVENTS, int(watch.first.events.max())))
        self.events = int(watch.first.events.sum())
        """The blocks and accesses that invocations ran, in all workgroups."""
        self.sample: tuple[AnyArray, AnyArray] = like.sample if like else _sample(watch)
        groups, weights = self.sample
        self._log = next(watch.log(groups)).log
        self.is_whole = self._log.is_whole
        """False if even one workgroup did not fit the log. Then only its start was seen."""
        if not self.is_whole:
            weights = weights * watch.first.events[groups].sum() / len(self._log)
        self.traffic = [Traffic() for _ in self.made.sites]
        size = self.subgroup_size
        add_traffic(self.traffic, self._log, weights, size, self.launch.extents)
        self.blocks: dict[int, Traffic] = {
            label: self.traffic[each.site] for label, each in self.made.blocks.items()
        }

    def home_of(self, sites: Sequence[int]) -> Extent | None:
        """The stretch of a buffer that these sites reach, if it is only one."""
        homes = np.unique(self._log.home[self._events_of(sites)])
        return self.launch.extents[homes[0]] if len(homes) == 1 else None

    def bytes_in_workgroup(self, sites: Sequence[int]) -> int:
        """How many different bytes these sites reach in the workgroup where that is most."""
        log, events = self._log, self._events_of(sites)
        widths = log.by_site([sum(size for _, size in e.pieces) for e in log.sites])[events]
        places = log.slot[events] << 32 | log.address[events]
        distinct, firsts = np.unique(places, return_index=True)
        return int(np.bincount(distinct >> 32, widths[firsts]).max())

    def invocations_at(self, sites: Sequence[int]) -> AnyArray:
        """The invocations of a workgroup that run any of these sites, by their index in it."""
        return np.unique(self._log.invocation[self._events_of(sites)])

    def bytes_reached(self, extent: Extent) -> int:
        """The bytes of the sectors of a buffer that the whole dispatch reads or writes."""
        first = 4 * self.made.layout.first_word(extent) // SECTOR_BYTES
        marks = self._marks[first : first + -(-extent.nbytes // SECTOR_BYTES)]
        return min(SECTOR_BYTES * int(np.count_nonzero(marks)), extent.nbytes)

    def buffer_sites(self) -> Iterable[int]:
        return (n for n, e in enumerate(self.made.sites) if e.act != Act.BLOCK and not e.shared)

    @cached_property
    def _marks(self) -> AnyArray:
        return np.asarray(self._watch.first.marks.max(axis=0))

    def _events_of(self, sites: Sequence[int]) -> AnyArray:
        return np.flatnonzero(np.isin(self._log.site, sites))


def _sample(watch: WatchedRuns) -> tuple[AnyArray, AnyArray]:
    """Workgroups to log, and how many each stands for.

    They are one of each pattern, if those that fit do nearly all the work, and else a random few.
    """
    events = watch.first.events
    by_work = np.argsort(-watch.sizes * events[watch.leaders], kind="stable")
    chosen = watch.leaders[by_work[: max(len(watch.affordable(watch.leaders[by_work])), 1)]]
    weights = watch.sizes[watch.pattern_of[chosen]].astype(float)
    if weights @ events[chosen] < _MOST_OF_THE_WORK * events.sum():
        spread = watch.spread(np.arange(len(events)))
        chosen = spread[: max(len(watch.affordable(spread)), 1)]
        weights = np.ones(len(chosen))
    return chosen, weights * events.sum() / (weights @ events[chosen])
