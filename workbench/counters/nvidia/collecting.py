"""Counting a workload on an NVIDIA GPU: a few windows for each pass, with only its runs in them."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from workbench.counters.counters import Counted
from workbench.counters.nvidia.passes import PassPlan
from workbench.counters.nvidia.windows import (
    Window,
    background_percent,
    disturbance,
    evaluated,
    per_run,
)
from workbench.counters.runs import Runs
from workbench.device.device import Device
from workbench.errors import CrashError, TimedOutError, UnsupportedError
from workbench.system.cancelling import heed_cancellation
from workbench.system.libraries import library_file
from workbench.system.worker import Worker
from workbench.toolchain.search import libraries

WORKER_MAIN = "workbench.counters.nvidia.sampler"
_DEADLINE_S = 60.0
_WINDOW_US = 2000
"""Short runs are repeated to fill this much time. It fits between a display's frames."""
_MOST_DISPATCHES = 200
_WINDOWS = 3
"""Each metric is the median of so many, unless a run is long."""
_LONG_US = 20_000
_PATIENCE_S = 1.0
"""How long a pass waits for a window that nothing disturbs."""
_FEWEST_TRIES = 3
_FAINT_PERCENT, _FAINT_SHARE = 0.05, 0.02
"""Other traffic goes unmentioned below this much of the peak, or this share of the workload's."""
_SAMPLES = 20
"""How many the runs should span, as far as the shortest and the longest interval allow."""
_INTERVALS_NS = (100_000, 5_000_000)
_SPARE_SAMPLES = 150
"""For the idle time before and after the runs."""


def cupti_library() -> str:
    """The path of CUPTI, from NVIDIA's wheel or else from the system."""
    name, wheel = library_file("cupti", 13), find_spec("nvidia")
    folders = (wheel.submodule_search_locations if wheel else None) or ()
    found = [str(path) for each in folders for path in Path(each).glob(f"*/lib/{name}")]
    for path in (*found, *libraries(name)):
        return path
    raise UnsupportedError(
        "NVIDIA's counters need its library CUPTI: pip install 'shader-workbench[counters]'."
    )


class CuptiCounting:
    """One GPU's counters. A device has one, through `Device.kept`, and its worker ends with it."""

    def __init__(self, device: Device) -> None:
        self._library, self._uuid = cupti_library(), device.uuid()
        self._worker: Worker | None = None
        self._plans: dict[tuple[str, ...], PassPlan] = {}

    def plan(self, names: tuple[str, ...]) -> PassPlan:
        """How to count these names, or without any the common set. Raises if that cannot be."""
        if names not in self._plans:
            self._plans[names] = self.call("plan", names)
        return self._plans[names]

    def count(self, runs: Runs, names: tuple[str, ...]) -> Counted:
        plan = self.plan(names)
        metrics: dict[str, float] = {}
        times_us: list[float] = []
        backgrounds: list[float] = []
        for each in plan.passes:
            windows = self._windows(runs, plan, each)
            found = [per_run(window, plan.guards) for window in windows]
            metrics |= {name: statistics.median(own[name] for own in found) for name in each}
            times_us += [statistics.fmean(window.times_us) for window in windows]
            backgrounds += [background_percent(window, plan.guards) for window in windows]
        values = [evaluated(name, formula, metrics) for name, formula in plan.formulas.items()]
        remarks = []
        background = statistics.median(backgrounds)
        if background > max(_FAINT_PERCENT, _FAINT_SHARE * metrics.get(plan.guards.memory, 0.0)):
            remarks.append(
                f"Something else, such as a display, uses {background:.2g}% of the memory's "
                "bandwidth. The figures for memory include that."
            )
        if not names and "stall_memory" not in plan.formulas:
            remarks.append(f"CUPTI cannot sample stall reasons on the chip {plan.chip}.")
        return Counted(values, statistics.median(times_us), remarks)

    def _windows(self, runs: Runs, plan: PassPlan, metrics: list[str]) -> list[Window]:
        """Windows of one pass that nothing disturbed. Those that were are taken again."""
        repeats = 1
        if runs.can_repeat:
            fitting = int(_WINDOW_US / max(runs.expected_us, 1))
            repeats = max(min(fitting, _MOST_DISPATCHES // max(runs.dispatches, 1)), 1)
        wanted = _WINDOWS if runs.expected_us < _LONG_US else 1
        windows: list[Window] = []
        tries, why = 0, ""
        with self.sampling(metrics, repeats * runs.expected_us):
            runs.wake()
            until = time.monotonic() + _PATIENCE_S
            while len(windows) < wanted and (tries < _FEWEST_TRIES or time.monotonic() < until):
                heed_cancellation()
                tries += 1
                self.call("clear")
                runs.set_up()
                self.call("start")
                times_us = runs.run(repeats)
                if (samples := self.call("stop")) is None:
                    why = "the GPU took far longer than it had, as when another program uses it"
                    continue
                window = Window(samples, times_us)
                if not (why := disturbance(window, plan.guards, runs.dispatches)):
                    windows.append(window)
        if not windows:
            raise UnsupportedError(
                f"The counters see the whole GPU, and none of {tries} tries held the workload "
                f"alone: {why}. End what else uses the GPU. nvidia-smi lists that."
            )
        return windows

    @contextmanager
    def sampling(self, metrics: list[str], work_us: float) -> Iterator[None]:
        """Hold the GPU's counters, set up to sample the metrics over work of about this length."""
        shortest, longest = _INTERVALS_NS
        interval_ns = min(max(round(1000 * work_us / _SAMPLES), shortest), longest)
        most_samples = _SPARE_SAMPLES + 2 * round(1000 * work_us / interval_ns)
        try:
            self.call("begin_pass", metrics, interval_ns, most_samples)
            yield
            self.call("end_pass")
        except BaseException:
            if self._worker is not None:
                self._worker.stop()  # Whatever state the counters are in, that frees them.
            raise

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of the worker, which starts if it is not running."""
        try:
            if self._worker is None or not self._worker.alive:
                worker = Worker("NVIDIA's CUPTI", WORKER_MAIN)
                worker.call("open_gpu", (self._library, self._uuid), _DEADLINE_S)
                self._worker = worker
            return self._worker.call(method, arguments, _DEADLINE_S)
        except TimedOutError:
            raise UnsupportedError(
                f"NVIDIA's CUPTI did not answer in {_DEADLINE_S:g} s, and was stopped."
            ) from None
        except CrashError as fault:  # It must not pass for a crash of the shader.
            raise UnsupportedError(f"The counters could not be read. {fault}") from None
