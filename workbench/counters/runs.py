"""A workload's runs, parted from what must precede each, so that only the runs are counted."""

from collections.abc import Sequence

import numpy as np

from workbench.device.device import Device
from workbench.device.jobs import Trial
from workbench.measure.bench import Bench
from workbench.measure.probes import probe
from workbench.workload.plans import Plan
from workbench.workload.steps import Step
from workbench.workload.workspace import Workspace

_GROUP_BYTES = 256 * 16
"""What a workgroup of the probe reads."""


class Runs:
    """Runs one plan on a device that is awake. Call `set_up` before each `run`."""

    def __init__(self, bench: Bench, plan: Plan) -> None:
        self.device, self.dispatches = plan.device, len(plan.job.order)
        self._timeout_s = bench.timeout_s
        self._stopwatch = bench.stopwatch([plan])
        (whole,) = self._stopwatch.trials
        self._job = whole.job
        warming = whole._replace(repeat=1, flush_bytes=0)
        self._setting_up = [warming]
        if whole.restores_any:
            self._setting_up.append(warming._replace(repeat=0))
        if whole.flush_bytes:
            self._eviction = _eviction(self.device, whole.flush_bytes, bench.timeout_s)
            self._setting_up.append(Trial(self._eviction.handle.number))
        self.can_repeat = len(self._setting_up) == 1
        """Whether one run may follow another with no `set_up` between them."""
        self.is_restored = whole.restores_any and not whole.flush_bytes
        """Whether a run finds what was restored for it in the cache."""
        self._stopwatch.warm_up()
        self.set_up()
        (self.expected_us,) = self.run(1)

    def wake(self) -> None:
        """Bring the GPU's clock up again after a pause."""
        self._stopwatch.wake()

    def set_up(self) -> None:
        """Leave the data and the caches as a timed run finds them."""
        self._time(self._setting_up)

    def run(self, count: int) -> list[float]:
        """Run the workload `count` times and nothing else. Gives the times in microseconds."""
        return self._time([Trial(self._job)] * count)

    def read_counters(self, numbers: Sequence[int]) -> list[float]:
        """The driver's counters with these numbers, for one run. This sets each pass up itself."""
        return self.device.read_counters(self._job, numbers, self._setting_up, self._timeout_s)

    def _time(self, trials: Sequence[Trial]) -> list[float]:
        timeout_s = self._timeout_s * min(len(trials), 2) + 1
        return [each[0] / 1000 for each in self.device.time(trials, timeout_s)]


def _eviction(device: Device, nbytes: int, timeout_s: float) -> Plan:
    """A plan that empties the caches by reading.

    Timing does that by writing. The cache would then write those lines back during the run, and
    they would count as the workload's.
    """
    limits = device.info.limits
    groups = min(nbytes, limits["maxStorageBufferRange"]) // _GROUP_BYTES
    groups = max(min(groups, limits["maxComputeWorkGroupCount.x"]), 1)
    args = {"source": np.zeros(groups * _GROUP_BYTES // 4, np.float32), "result": 0.0}
    return Workspace(device).bind([Step(probe("evict"), args, groups=groups)], timeout_s)
