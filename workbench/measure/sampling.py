"""The measuring loop. The rules that stop it are in `samples` and `ratios`."""

import math
import random
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from workbench.device.handles import JobHandle, Resource
from workbench.device.jobs import Trial
from workbench.errors import ArgumentError, UnsupportedError
from workbench.measure.gauges import Gauges
from workbench.measure.ratios import comparison_stop, margin_side_by_side
from workbench.measure.restoring import plan_restores
from workbench.measure.samples import FEWEST_SAMPLES, Rule, stop_reason
from workbench.measure.throttling import Conditions, Pacer, conditions_of
from workbench.settings.backends import MODES
from workbench.settings.options import Settings
from workbench.workload.plans import Plan

_ROUND_S = 0.02
"""A submission is kept about this short, so that limits and Ctrl-C are heard promptly."""
_MOST_DISPATCHES = 4096
_BATCH_FLOORS = 100
"""A batch is sized to last this many times the timer's floor."""
_SLOW = (
    "The GPU ended far below the speed that it has shown before, by over 10%. It may be throttled, "
    "shared, or too lightly loaded to keep its clock, and the time is then too long."
)

GiveUp = Callable[[list[float]], bool]
"""From the samples so far, whether the rest are no longer wanted."""


@dataclass(frozen=True)
class Sampled:
    series_us: list[list[float]]
    """One list for each plan. The n-th samples of all plans were taken side by side."""
    batches: list[int]
    stopped_by: str
    floor_us: float
    conditions: Conditions
    is_slow: bool = False
    """Whether the GPU ended far below a clock that it has shown before."""

    @property
    def warnings(self) -> tuple[str, ...]:
        slow = [_SLOW] if self.is_slow else []
        return (*slow, *self.conditions.warnings)


def _rule_from(settings: Settings) -> Rule:
    return Rule(
        min_samples=min(settings["profiler.min_samples"], settings["profiler.max_samples"]),
        max_samples=settings["profiler.max_samples"],
        max_time_s=settings["profiler.max_time_s"],
        noise_target=settings["profiler.noise_target"],
    )


def with_mode(settings: Settings, mode: str | None) -> Settings:
    if mode is not None and mode not in MODES:
        raise ArgumentError(f"mode is one of {', '.join(MODES)}, not {mode!r}.")
    return settings if mode is None else {**settings, "profiler.mode": mode}


class Stopwatch:
    """Times plans of one workspace that have each run once, and so are known to finish."""

    def __init__(
        self,
        plans: Sequence[Plan],
        originals: Mapping[Resource, Resource],
        by_address: set[Resource],
        settings: Settings,
        timeout_s: float,
    ) -> None:
        self._device, self._timeout_s = plans[0].device, timeout_s
        self._warmup_s = settings["profiler.warmup_s"]
        self._gauges, self._wake_s = self._device.kept(Gauges), settings["profiler.wake_s"]
        self._rule = _rule_from(settings)
        self._margin = margin_side_by_side(self._device.info.kind, settings["profiler.tie_margin"])
        mode = settings["profiler.mode"]
        flush = settings["profiler.flush_mb"] << 20 if mode == "cold" else 0
        # Every sample must do the same work, whichever plan wrote to its inputs last.
        written = {each for plan in plans for each in plan.written}
        self._restores = [
            plan_restores(
                self._device,
                [(originals[each], each) for each in (plan.inputs & written) | by_address],
                settings["compiler.timeout_s"],
            )
            for plan in plans
        ]
        self._trials = [
            Trial(
                plan.handle.number,
                copies,
                flush_bytes=flush,
                restoring_job=None if job is None else job.number,
            )
            for plan, (copies, job) in zip(plans, self._restores, strict=True)
        ]
        self._dispatches = sum(len(plan.job.order) for plan in plans)
        self._block_s = math.inf
        self.runs_in_sample = 1
        """Only the last is kept. With 2, a plan finds its own code in the caches, not another's."""
        self.device_s = 0.0
        self._blocks(1)
        # That run has filled the copies, so the samples can do without making them.
        self._handles = [_without_copies(plan, settings["compiler.timeout_s"]) for plan in plans]
        self._trials = [
            trial._replace(job=handle.number)
            for trial, handle in zip(self._trials, self._handles, strict=True)
        ]
        self.wake()
        if mode == "batched":
            first, floor_us = self._blocks(1), self._gauges.floor_us
            self._trials = [
                trial._replace(repeat=settings["profiler.batch"] or _batch(times[0], floor_us))
                for trial, times in zip(self._trials, first, strict=True)
            ]
            repeat = max(trial.repeat for trial in self._trials)
            self._dispatches *= repeat
            self._block_s *= repeat

    @property
    def trials(self) -> Sequence[Trial]:
        """For each plan, how it is run for one sample."""
        return self._trials

    def wake(self) -> None:
        """Work until an idle GPU has raised its clock.

        Its low clock is perfectly steady, so the samples themselves would never show it.
        """
        if not self._wake_s:
            return
        gauges, until = self._gauges, time.perf_counter() + self._wake_s
        asleep = gauges.asleep()
        if not (asleep or gauges.has_sagged):
            return
        while time.perf_counter() < until and (asleep or gauges.has_sagged):
            if asleep:  # The shader's own work also wakes the memory.
                self._blocks(self._affordable(_ROUND_S))
            gauges.work()
            asleep = gauges.asleep()
        gauges.note_awake()

    def warm_up(self) -> None:
        seconds = self._warmup_s
        until = time.perf_counter() + seconds
        while (left := until - time.perf_counter()) > 0 and self._block_s < seconds:
            self._blocks(self._affordable(min(left, _ROUND_S)))

    def sample(self, pacer: Pacer, give_up: GiveUp | None) -> Sampled:
        """Take the samples. A hot device rests first, and a slowed one rests and is timed again."""
        if pacer.is_hot():
            self._rest(pacer, for_the_clock=False)
        sampled = self._sample_awake(give_up)
        if pacer.was_slowed(sampled.conditions):
            self._rest(pacer, for_the_clock=True)
            both = (self._sample_awake(give_up), sampled)
            sampled = max(both, key=lambda each: each.conditions.clock_mhz or 0)
        pacer.note(sampled.conditions)
        return sampled

    def _sample_awake(self, give_up: GiveUp | None) -> Sampled:
        sampled = self._sample(give_up)
        # If the clock fell on the way, the samples are of two different machines.
        if self._wake_s and self._gauges.asleep():
            self.wake()
            sampled = self._sample(give_up)
        return replace(sampled, is_slow=bool(self._wake_s) and self._gauges.is_slow)

    def _rest(self, pacer: Pacer, for_the_clock: bool) -> None:
        pacer.rest(self._device, for_the_clock)
        self.wake()
        self.warm_up()

    def _sample(self, give_up: GiveUp | None) -> Sampled:
        rule, started, started_there = self._rule, time.perf_counter(), self._device.clock_s()
        series: list[list[float]] = [[] for _ in self._trials]
        readings = []
        wanted, reason = FEWEST_SAMPLES if give_up else rule.min_samples, None
        while reason is None:
            count = min(wanted, self._affordable(_ROUND_S), rule.max_samples - len(series[0]))
            for samples, new in zip(series, self._blocks(count), strict=True):
                samples += self._ticking(new)
            readings.append(self._device.reading())
            have, elapsed_s = len(series[0]), time.perf_counter() - started
            if have < rule.min_samples:  # A slow link is no reason to stop short of these.
                elapsed_s = self._device.clock_s() - started_there
            if len(series) > 1:
                reason = comparison_stop(series, elapsed_s, rule, self._margin)
            elif give_up and give_up(series[0]):
                reason = "abandoned"
            else:
                reason = stop_reason(series[0], elapsed_s, rule)
            wanted = max(rule.min_samples - have, have // 2, FEWEST_SAMPLES)
        batches = [trial.repeat for trial in self._trials]
        return Sampled(series, batches, reason, self._gauges.floor_us, conditions_of(readings))

    def _ticking(self, times: list[float]) -> list[float]:
        if not all(times):
            is_in_place = any(each.restores_any for each in self._trials)
            cure = "" if is_in_place else ", or use mode='batched'"
            raise UnsupportedError(
                f"The timer of {self._device.info.name} did not advance during a sample, so the "
                f"time is unknown. Give the dispatch more work{cure}."
            )
        return times

    def split(self, count: int) -> list[float]:
        """The median time of each dispatch of the first plan, with timestamps between them."""
        trial = self._trials[0]._replace(repeat=1, split=True)
        rows: list[list[float]] = []
        while len(rows) < count:
            rows += self._submit([trial] * min(count - len(rows), self._affordable(_ROUND_S)))
        return self._ticking(
            [statistics.median(column) / 1000 for column in zip(*rows, strict=True)]
        )

    def _affordable(self, seconds: float) -> int:
        return max(min(int(seconds / self._block_s), _MOST_DISPATCHES // self._dispatches), 1)

    def _blocks(self, count: int) -> list[list[float]]:
        """`count` samples of each plan. Each block has them in a new order, so none is favoured."""
        plans = range(len(self._trials))
        order = [index for _ in range(count) for index in _shuffler.sample(plans, len(plans))]
        started = self._device.clock_s()
        runs = self.runs_in_sample
        times = self._submit([self._trials[index] for index in order for _ in range(runs)])
        self._block_s = (self._device.clock_s() - started) / count
        series: list[list[float]] = [[] for _ in plans]
        for index, (nanoseconds,) in zip(order, times[runs - 1 :: runs], strict=True):
            series[index].append(nanoseconds / 1000 / self._trials[index].repeat)
            self.device_s += nanoseconds / 1e9
        return series

    def _submit(self, trials: list[Trial]) -> list[list[float]]:
        expected_s = _ROUND_S + (0 if self._block_s == math.inf else self._block_s)
        timeout_s = self._timeout_s * len(self._trials) * self.runs_in_sample + 10 * expected_s
        return self._device.time(trials, timeout_s, keeps_busy=True)


_shuffler = random.Random()  # Its own, so that the user's seeded sequence is left alone.


def _without_copies(plan: Plan, compile_timeout_s: float) -> JobHandle:
    """Its job, less the copy that a step gets of an array which it is given twice."""
    job = plan.job
    copying = [index for index in job.order if job.dispatches[index].copies]
    if not copying:
        return plan.handle
    if len(set(copying)) < len(copying):
        raise ArgumentError(
            "A step that is repeated was given one array twice, so it needs a new copy each time, "
            "and the time would include those. Alternate between two arrays, or pass a wb.buffer "
            "to work in place."
        )
    dispatches = tuple(each._replace(copies=()) for each in job.dispatches)
    return plan.device.prepare(job._replace(dispatches=dispatches), compile_timeout_s)


def _batch(single_us: float, floor_us: float) -> int:
    return min(max(math.ceil(_BATCH_FLOORS * floor_us / max(single_us, 1e-3)), 2), 1000)
