"""Timing trials with timestamp queries."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from workbench.device.jobs import BufferSpec, Trial
from workbench.device.vulkan import vk
from workbench.device.vulkan.device import LogicalDevice, full_barrier
from workbench.device.vulkan.prepared import Prepared
from workbench.device.vulkan.resources import Resources
from workbench.device.vulkan.vk import Handle, c, ffi, lib
from workbench.errors import UnsupportedError

# Written once all earlier commands have finished.
_WHEN = c.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
_QUERIES = 4096
"""MoltenVK allows no more in one pool."""


class _TrialPart(NamedTuple):
    """A trial, or a part of a split one that has more dispatches than there are queries."""

    trial: int
    order: Sequence[int]
    opens: bool
    queries: int


class Timer:
    """Owns the query pool and the buffer that flushes the caches."""

    def __init__(self, device: LogicalDevice, resources: Resources) -> None:
        self._device, self._resources = device, resources
        self._flush: tuple[int, int] | None = None

    def time(
        self,
        trials: Sequence[Trial],
        jobs: Mapping[int, Prepared],
        timeout_s: float,
        keeps_busy: bool,
    ) -> list[list[float]]:
        device = self._device
        if not device.info.timestamp_bits:
            raise UnsupportedError(f"{device.info.name} has no timestamps (timestampValidBits).")
        if not 0 < (period := device.info.timestamp_period_ns) < math.inf:
            raise UnsupportedError(f"{device.info.name} says that its timer ticks in {period} ns.")
        flush = self._flush_buffer(max(trial.flush_bytes for trial in trials))
        times: list[list[float]] = [[] for _ in trials]
        for parts in _submissions(_parts(trials, jobs)):
            queries = itertools.count()
            with device.immediately(timeout_s) as commands:
                lib.vkCmdResetQueryPool(
                    commands, self._pool, 0, sum(each.queries for each in parts)
                )
                for part in parts:
                    trial = trials[part.trial]
                    if part.opens:
                        self._record_start(commands, trial, jobs, flush)
                    self._record_part(commands, jobs[trial.job], part.order, trial.split, queries)
            if keeps_busy:  # A GPU that idled for each round trip would lower its clock.
                vk.site.repeat_while_waiting(
                    partial(device.submit, device.scratch, timeout_s, True)
                )
            for part, read in zip(parts, self._read([each.queries for each in parts]), strict=True):
                times[part.trial] += read
        return times

    def _record_start(
        self, commands: Handle, trial: Trial, jobs: Mapping[int, Prepared], flush: int
    ) -> None:
        for source, target in trial.restores:
            self._resources.record_copy(commands, source, target)
        if trial.restoring_job is not None:
            restoring = jobs[trial.restoring_job]
            restoring.record(commands, restoring.job.order)
        if trial.flush_bytes:
            full_barrier(commands)
            self._resources.record_fill(commands, flush, 0)
        if trial.restores_any or trial.flush_bytes:
            full_barrier(commands)

    def _record_part(
        self,
        commands: Handle,
        job: Prepared,
        order: Sequence[int],
        split: bool,
        queries: Iterator[int],
    ) -> None:
        def stamp() -> None:
            lib.vkCmdWriteTimestamp(commands, _WHEN, self._pool, next(queries))

        job.record_start(commands)
        stamp()
        job.record(commands, order, stamp if split else None)
        if not split:
            stamp()
        # A timestamp holds nothing back, so without this the trials would overlap.
        full_barrier(commands)

    def _read(self, counts: list[int]) -> list[list[float]]:
        info, total = self._device.info, sum(counts)
        ticks = ffi.new("uint64_t[]", total)
        flags = c.VK_QUERY_RESULT_64_BIT | c.VK_QUERY_RESULT_WAIT_BIT
        result = lib.vkGetQueryPoolResults(
            self._device.handle, self._pool, 0, total, 8 * total, ticks, 8, flags
        )
        vk.check(result, "reading timestamps")
        mask = (1 << min(info.timestamp_bits, 64)) - 1
        period, stamps = info.timestamp_period_ns, iter(ticks)
        return [
            [
                (b - a & mask) * period
                for a, b in itertools.pairwise(itertools.islice(stamps, count))
            ]
            for count in counts
        ]

    @cached_property
    def _pool(self) -> Handle:
        fields = {"queryType": c.VK_QUERY_TYPE_TIMESTAMP, "queryCount": _QUERIES}
        return vk.create(self._device.handle, "QueryPool", self._device.cleanup, **fields)

    def _flush_buffer(self, nbytes: int) -> int:
        """The buffer whose filling evicts everything else. It goes when a run needs none."""
        if self._flush is not None and self._flush[1] != nbytes:
            self._resources.release(self._flush[0])
            self._flush = None
        if nbytes and self._flush is None:
            self._flush = (self._resources.create(BufferSpec(nbytes))[0], nbytes)
        return self._flush[0] if self._flush else 0


def _parts(trials: Sequence[Trial], jobs: Mapping[int, Prepared]) -> Iterator[_TrialPart]:
    for index, trial in enumerate(trials):
        order = jobs[trial.job].job.order * trial.repeat
        if not trial.split:
            yield _TrialPart(index, order, True, 2)
            continue
        for start in range(0, len(order), _QUERIES - 1):
            some = order[start : start + _QUERIES - 1]
            yield _TrialPart(index, some, start == 0, len(some) + 1)


def _submissions(parts: Iterable[_TrialPart]) -> Iterator[list[_TrialPart]]:
    """The parts in order, in groups whose queries fit the pool."""
    group: list[_TrialPart] = []
    used = 0
    for part in parts:
        if used + part.queries > _QUERIES:
            yield group
            group, used = [], 0
        group.append(part)
        used += part.queries
    yield group
