"""The worker that holds CUPTI. It samples the whole GPU, while the device's worker runs shaders."""

import time
from contextlib import ExitStack
from typing import NamedTuple

from workbench.counters.nvidia.chip import Chip, MetricNames
from workbench.counters.nvidia.cupti import Cupti, cuda_index
from workbench.counters.nvidia.passes import PassPlan, plan_passes
from workbench.errors import OutOfMemoryError
from workbench.system.child import Service, serve

_BY_CYCLES, _BY_TIME = 0, 1
_WITHOUT_TIMER = ("TU", "GA100")
"""These chips can sample only by the cycles of a clock, which are about a nanosecond each."""
_RECORD_BYTES = 128 << 10
"""Room in the hardware's buffer for each sample."""
_DATA_FULL = 1
_MARGIN = 3
"""The idle intervals before and after the work."""


class CounterSample(NamedTuple):
    duration_ns: float
    values: dict[str, float]


class _CuptiWorker(Service):
    def open_chip(self, library: str, name: str) -> None:
        """Load CUPTI to plan for a chip, without any GPU."""
        self._chip = Chip(Cupti(library), name)

    def open_gpu(self, library: str, uuid: bytes) -> None:
        self._device = device = cuda_index(uuid)
        self._cupti = cupti = Cupti(library)
        self._pass = ExitStack()
        cupti.call("ProfilerInitialize")
        name = cupti.text(cupti.call("DeviceGetChipName", device=device).chip)
        size = cupti.call("PmSamplingGetCounterAvailability", device=device).size
        available = cupti.ffi.new("uint8_t[]", size)
        cupti.call(
            "PmSamplingGetCounterAvailability", device=device, size=size, available=available
        )
        self._chip = Chip(cupti, name, available)

    def plan(self, names: tuple[str, ...]) -> PassPlan:
        return plan_passes(self._chip, names)

    def begin_pass(self, metrics: list[str], interval_ns: int, most_samples: int) -> None:
        """Take the GPU's counters, and set them up for the metrics."""
        cupti = self._cupti
        self.end_pass()
        self._metrics, self._names = metrics, MetricNames(cupti.ffi, metrics)
        self._interval_ns, self._most_samples = interval_ns, most_samples
        self._host = self._pass.enter_context(self._chip.host())
        self._config = self._chip.config(self._host, metrics)
        self._sampler = sampler = cupti.call("PmSamplingEnable", device=self._device).sampler
        self._pass.callback(cupti.call, "PmSamplingDisable", sampler=sampler)
        cupti.call(
            "PmSamplingSetConfig",
            sampler=sampler,
            size=len(self._config),
            config=self._config,
            buffer_bytes=most_samples * _RECORD_BYTES,
            interval=interval_ns,
            trigger=_BY_CYCLES if self._chip.name.startswith(_WITHOUT_TIMER) else _BY_TIME,
        )
        size = cupti.call(
            "PmSamplingGetCounterDataSize",
            sampler=sampler,
            most_samples=most_samples,
            **self._names.members,
        ).size
        self._image = {"data": cupti.ffi.new("uint8_t[]", size), "size": size}

    def end_pass(self) -> None:
        """Give the counters back, for other programs to use."""
        self._pass.close()

    def clear(self) -> None:
        """Make room for the samples of the next `start`."""
        self._cupti.call(
            "PmSamplingCounterDataImageInitialize", sampler=self._sampler, **self._image
        )

    def start(self) -> None:
        """Start sampling, and return once the first sample has ended.

        The hardware counts on while sampling is stopped, and that sample holds all of it.
        """
        self._cupti.call("PmSamplingStart", sampler=self._sampler)
        time.sleep(_MARGIN * self._interval_ns / 1e9)

    def stop(self) -> list[CounterSample] | None:
        """The samples since `start` returned. None if there were too many to keep."""
        cupti, sampler = self._cupti, self._sampler
        time.sleep(_MARGIN * self._interval_ns / 1e9)  # A sample that has not ended is lost.
        cupti.call("PmSamplingStop", sampler=sampler)
        try:
            decoded = cupti.call("PmSamplingDecodeData", sampler=sampler, **self._image)
            is_full = decoded.overflow or decoded.why == _DATA_FULL
        except OutOfMemoryError:  # That is how it reports a full buffer too.
            is_full = True
        if is_full:
            self.begin_pass(self._metrics, self._interval_ns, self._most_samples)
            return None
        count = cupti.call("PmSamplingGetCounterDataInfo", **self._image).completed
        return [self._sample(index) for index in range(1, count)]

    def _sample(self, index: int) -> CounterSample:
        cupti, values = self._cupti, self._cupti.ffi.new("double[]", len(self._metrics))
        where = {"index": index, **self._image}
        span = cupti.call("PmSamplingCounterDataGetSampleInfo", sampler=self._sampler, **where)
        cupti.call(
            "ProfilerHostEvaluateToGpuValues",
            host=self._host,
            values=values,
            **where,
            **self._names.members,
        )
        return CounterSample(span.end - span.start, dict(zip(self._metrics, values, strict=True)))


def main(connection: int, parent: int) -> None:
    serve(_CuptiWorker, connection, parent)
