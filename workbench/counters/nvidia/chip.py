"""Which metrics a chip has, and which of them fit into one pass. This needs no GPU."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from workbench.counters.nvidia.cupti import Cupti
from workbench.errors import UnsupportedError

_PM_SAMPLING = 1
KINDS = ("counter", "ratio", "throughput")
"""The kinds of metric, in the order of CUpti_MetricType."""


class MetricNames:
    """Names as a C array, with the strings that it points to."""

    def __init__(self, ffi: Any, names: Sequence[str]) -> None:
        self._strings = [ffi.new("char[]", each.encode()) for each in names]
        self.members = {"names": ffi.new("char *[]", self._strings), "count": len(names)}


class Chip:
    """A chip such as "GH100". `available` is a GPU's own list of the counters that it can spare."""

    def __init__(self, cupti: Cupti, name: str, available: Any = None) -> None:
        self._cupti, self.name = cupti, name
        self._available = available or cupti.ffi.NULL

    @contextmanager
    def host(self) -> Iterator[Any]:
        """A new host object, which plans one pass and evaluates its samples."""
        cupti = self._cupti
        name = cupti.ffi.new("char[]", self.name.encode())
        made = cupti.call(
            "ProfilerHostInitialize", kind=_PM_SAMPLING, chip=name, available=self._available
        )
        try:
            yield made.host
        finally:
            cupti.call("ProfilerHostDeinitialize", host=made.host)

    @cached_property
    def metrics(self) -> dict[str, str]:
        """The kind of each metric, by its name without suffixes such as `.sum`."""
        found: dict[str, str] = {}
        with self.host() as host:
            for number, kind in enumerate(KINDS):
                listed = self._cupti.call("ProfilerHostGetBaseMetrics", host=host, kind=number)
                found |= {self._cupti.text(listed.names[i]): kind for i in range(listed.count)}
        return found

    def unit_of(self, metric: str) -> str:
        """NVIDIA's word for what a metric counts."""
        name = self._cupti.ffi.new("char[]", metric.encode())
        with self.host() as host:
            found = self._cupti.call("ProfilerHostGetMetricProperties", host=host, name=name)
            return self._cupti.text(found.unit)

    def config(self, host: Any, metrics: Sequence[str]) -> Any:
        """The image that sets the hardware up to count the metrics."""
        cupti = self._cupti
        names = MetricNames(cupti.ffi, metrics)
        cupti.call("ProfilerHostConfigAddMetrics", host=host, **names.members)
        size = cupti.call("ProfilerHostGetConfigImageSize", host=host).size
        config = cupti.ffi.new("uint8_t[]", size)
        cupti.call("ProfilerHostGetConfigImage", host=host, size=size, config=config)
        return config

    def passes(self, metrics: Sequence[str]) -> int | None:
        """How many passes the metrics need together. None if the chip lacks one of them."""
        with self.host() as host:
            try:
                config = self.config(host, metrics)
            except UnsupportedError:
                return None
        asked = self._cupti.call("ProfilerHostGetNumOfPasses", size=len(config), config=config)
        return int(asked.passes)
