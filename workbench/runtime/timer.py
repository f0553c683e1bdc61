"""Timing trials with timestamp queries."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from workbench.model.errors import UnsupportedError
from workbench.model.jobs import BufferSpec, Trial
from workbench.runtime import vk
from workbench.runtime.device import Device, full_barrier
from workbench.runtime.prepared import Prepared
from workbench.runtime.resources import Resources
from workbench.runtime.vk import NULL, c, ffi, lib

# Written once all earlier commands have finished.
_WHEN = c.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT


class Timer:
    """Owns the query pool and the buffer that flushes the caches."""

    def __init__(self, device: Device, resources: Resources) -> None:
        self._device, self._resources = device, resources
        self._pool, self._capacity = NULL, 0
        self._flush: tuple[int, int] | None = None
        self.cleanup = ExitStack()

    def time(
        self, trials: Sequence[Trial], jobs: Mapping[int, Prepared], timeout_s: float
    ) -> list[list[float]]:
        """For each trial, its time in nanoseconds; or that of each dispatch, if it is split."""
        device = self._device
        if not device.info.timestamp_bits:
            raise UnsupportedError(f"{device.info.name} has no timestamps (timestampValidBits).")
        counts = [1 + (len(jobs[t.job].job.order) if t.split else 1) for t in trials]
        total = sum(counts)
        self._reserve(total)
        flush = self._flush_buffer(max(trial.flush_bytes for trial in trials))
        queries = itertools.count()
        with device.immediately(timeout_s) as commands:

            def stamp() -> None:
                lib.vkCmdWriteTimestamp(commands, _WHEN, self._pool, next(queries))

            lib.vkCmdResetQueryPool(commands, self._pool, 0, total)
            for trial in trials:
                for source, target in trial.restores:
                    self._resources.record_copy(commands, source, target)
                if trial.flush_bytes:
                    full_barrier(commands)
                    self._resources.record_fill(commands, flush, 0)
                if trial.restores or trial.flush_bytes:
                    full_barrier(commands)
                stamp()
                job = jobs[trial.job]
                job.record(commands, job.job.order * trial.repeat, stamp if trial.split else None)
                if not trial.split:
                    stamp()
                # A timestamp holds nothing back, so without this the trials would overlap.
                full_barrier(commands)
        return self._read(counts)

    def _read(self, counts: list[int]) -> list[list[float]]:
        info, total = self._device.info, sum(counts)
        ticks = ffi.new("uint64_t[]", total)
        flags = c.VK_QUERY_RESULT_64_BIT | c.VK_QUERY_RESULT_WAIT_BIT
        result = lib.vkGetQueryPoolResults(
            self._device.handle, self._pool, 0, total, 8 * total, ticks, 8, flags
        )
        vk.check(result, "reading timestamps")
        mask, period, stamps = (1 << info.timestamp_bits) - 1, info.timestamp_period_ns, iter(ticks)
        return [
            [
                (b - a & mask) * period
                for a, b in itertools.pairwise(itertools.islice(stamps, count))
            ]
            for count in counts
        ]

    def _reserve(self, count: int) -> None:
        if count > self._capacity:
            self.cleanup.close()
            self._capacity, capacity = 0, max(2 * count, 1024)
            self._pool = vk.create(
                self._device.handle,
                "QueryPool",
                self.cleanup,
                queryType=c.VK_QUERY_TYPE_TIMESTAMP,
                queryCount=capacity,
            )
            self._capacity = capacity

    def _flush_buffer(self, nbytes: int) -> int:
        """The buffer whose filling evicts everything else. It goes when a run needs none."""
        if self._flush is not None and self._flush[1] != nbytes:
            self._resources.release(self._flush[0])
            self._flush = None
        if nbytes and self._flush is None:
            self._flush = (self._resources.create(BufferSpec(nbytes))[0], nbytes)
        return self._flush[0] if self._flush else 0
