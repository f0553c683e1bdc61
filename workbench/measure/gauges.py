"""What a device's timer and clock are doing, read with a probe shader."""

import math
import statistics

from workbench.device.device import Device
from workbench.device.jobs import Trial
from workbench.measure.probes import probe
from workbench.workload.plans import Plan
from workbench.workload.steps import Step
from workbench.workload.workspace import Workspace

_TIMEOUT_S = 60.0
_FLOOR_SAMPLES = 15
_CLOCK_ROUNDS = 4000
_WORK_ROUNDS = 200_000
_WORK_DISPATCHES = 8
_SAGGED = 1.03
"""Short dispatches leave a GPU mostly idle, and its clock sinks. The probe varies by 2%."""
_SLOW = 1.1
_ASLEEP = 1.3
"""Power limits slow a busy GPU by less than this. An idle H100 is five times slower."""


class Gauges:
    """Reads a device's timer floor and clock speed. A device has one, through `Device.kept`."""

    def __init__(self, device: Device) -> None:
        workspace = Workspace(device)
        self._empty, self._chain, self._work = (
            workspace.bind(
                [Step(probe("clock"), {"result": 0, "rounds": rounds}, groups=1)], _TIMEOUT_S
            )
            for rounds in (0, _CLOCK_ROUNDS, _WORK_ROUNDS)
        )
        self.sleeps = not device.info.is_cpu
        self.working_ns: float | None = None
        """The probe's time at the clock's working speed, once that is known."""
        self._sagged = _SAGGED
        self._fastest_ns, self._last_ns = math.inf, 0.0
        self.floor_us = self._floor_us()
        """What the timestamps around an empty dispatch read."""

    def asleep(self) -> bool:
        """Whether a GPU's clock is, or may be, far below its working speed."""
        if not self.sleeps:
            return False
        if self.working_ns is None:
            return True
        clock_ns = self._clock_ns()
        # What was taken for the working speed may have been a spell of throttling.
        self.working_ns = min(self.working_ns, clock_ns)
        return clock_ns > _ASLEEP * self.working_ns

    @property
    def is_slow(self) -> bool:
        """Whether the last look at the clock found it far below the fastest that it has been."""
        return self.sleeps and self._last_ns > _SLOW * self._fastest_ns

    @property
    def has_sagged(self) -> bool:
        """Whether the last look at the clock found it at all below its working speed."""
        working_ns = self.working_ns
        return self.sleeps and (working_ns is None or self._last_ns > self._sagged * working_ns)

    def work(self) -> None:
        """Keep the device busy for a moment, with one invocation, which draws little power."""
        _times_ns(self._work, _WORK_DISPATCHES)

    def note_awake(self) -> None:
        """Take the clock's speed after a spell of work as the best that waiting can bring."""
        clock_ns, self.floor_us = self._clock_ns(), self._floor_us()
        if self.working_ns is None or clock_ns > _ASLEEP * self.working_ns:
            self.working_ns = clock_ns
        elif self.has_sagged:
            self._sagged = _SAGGED * clock_ns / self.working_ns

    def _clock_ns(self) -> float:
        self._last_ns, slower_ns = sorted(_times_ns(self._chain, 2))
        # By the slower, so that one false reading does not set a record that nothing can meet.
        self._fastest_ns = min(self._fastest_ns, slower_ns or math.inf)
        return self._last_ns

    def _floor_us(self) -> float:
        return statistics.median(_times_ns(self._empty, _FLOOR_SAMPLES)) / 1000


def _times_ns(plan: Plan, count: int) -> list[float]:
    trials = [Trial(plan.handle.number)] * count
    return [each[0] for each in plan.device.time(trials, _TIMEOUT_S, keeps_busy=True)]
