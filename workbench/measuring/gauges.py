"""What a device's timer and clock are doing, read with a probe shader."""

import math
import statistics

from workbench.execution.workspace import Step, Workspace
from workbench.model.jobs import Trial
from workbench.toolchain.paths import PACKAGE
from workbench.workers.session import Session

_TIMEOUT_S = 60.0
_FLOOR_SAMPLES = 15
_CLOCK_ROUNDS = 4000
_ASLEEP = 1.3
"""Power limits slow a busy GPU by less than this. An idle H100 is five times slower."""


class Gauges:
    def __init__(self, session: Session) -> None:
        from workbench.api.compiling import load  # Shader's own methods lead here.

        probe = load(PACKAGE / "analysis" / "probes" / "clock.glsl", target_env="vulkan1.1")
        self._session, workspace = session, Workspace(session)
        self._empty, self._chain = (
            workspace.bind([Step(probe, {"result": 0, "rounds": rounds}, groups=1)], _TIMEOUT_S)
            for rounds in (0, _CLOCK_ROUNDS)
        )
        self._quickest_ns: float | None = None
        self.floor_us = math.inf
        """What the timestamps around an empty dispatch read."""
        self._measure_floor()

    def asleep(self) -> bool:
        """Whether a GPU's clock is, or may be, far below its working speed."""
        if self._session.info.is_cpu:
            return False
        return self._quickest_ns is None or self._clock_ns() > _ASLEEP * self._quickest_ns

    def note_awake(self) -> None:
        """Take the present clock for the working speed. Call it after a spell of work."""
        self._quickest_ns = self._clock_ns()
        self._measure_floor()

    def _clock_ns(self) -> float:
        return min(self._times_ns(self._chain.job.number, 2))

    def _measure_floor(self) -> None:
        self.floor_us = (
            statistics.median(self._times_ns(self._empty.job.number, _FLOOR_SAMPLES)) / 1000
        )

    def _times_ns(self, job: int, count: int) -> list[float]:
        return [each[0] for each in self._session.call("time", [Trial(job)] * count, _TIMEOUT_S)]


def gauges_of(session: Session) -> Gauges:
    if "gauges" not in session.notes:
        session.notes["gauges"] = Gauges(session)
    found: Gauges = session.notes["gauges"]
    return found
