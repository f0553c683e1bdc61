"""From the samples that were taken around some runs to each counter's value for one run."""

import math
import re
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from workbench.counters.counters import CounterValue
from workbench.counters.nvidia.formulas import Formula
from workbench.counters.nvidia.passes import Guards
from workbench.counters.nvidia.sampler import CounterSample

_ADDS_UP = re.compile(r"\.(sum|avg)(\.peak_sustained_active)?$")
_IS_RATE = re.compile(r"(?<!cycles_elapsed)\.(sum|avg)\.(per_second|\w+_elapsed)$")
"""A clock's rate is left out, since a clock runs on while the GPU is idle."""
_IDLE_CYCLES = 1000
"""Taking a sample keeps the engine busy for some 350 cycles, and any submission for far more."""
_QUIET_MEMORY_PERCENT = 2.0
"""Of the memory's peak. A display that is being refreshed takes less."""


class Window(NamedTuple):
    """The samples from one start of the counters to their stop, and the runs' own times."""

    samples: Sequence[CounterSample]
    times_us: Sequence[float]


def disturbance(window: Window, guards: Guards, dispatches: int) -> str:
    """Why the window holds something else than its runs of so many dispatches each; or nothing."""

    def total(metric: str) -> float:
        return sum(each.values.get(metric, 0.0) for each in window.samples)

    expected, seen = dispatches * len(window.times_us), total(guards.dispatches)
    if total(guards.switches) or seen > expected:
        return "another program ran on the GPU"
    if seen < expected:
        return f"the counters saw {seen:,.0f} of {expected:,} dispatches"
    if background_percent(window, guards) > _QUIET_MEMORY_PERCENT:
        return "another program moved data on the GPU"
    return ""


def _span(window: Window, guards: Guards) -> slice:
    """The samples from the start of the runs to their end."""
    active = [
        index
        for index, each in enumerate(window.samples)
        if each.values[guards.busy] > _IDLE_CYCLES or each.values[guards.dispatches]
    ]
    return slice(active[0], active[-1] + 1) if active else slice(0, 0)


def background_percent(window: Window, guards: Guards) -> float:
    """The memory's use before and after the runs, as a percentage of its peak."""
    span = _span(window, guards)
    idle = [*window.samples[: span.start], *window.samples[span.stop :]]
    return statistics.median([each.values.get(guards.memory, 0.0) for each in idle] or [0.0])


def per_run(window: Window, guards: Guards) -> dict[str, float]:
    """Each metric for one run. The samples before and after the runs are left out."""
    busy = window.samples[_span(window, guards)]
    found = {}
    for metric in window.samples[0].values:
        known = [each for each in busy if math.isfinite(each.values[metric])]
        if _ADDS_UP.search(metric):
            found[metric] = sum(each.values[metric] for each in known) / len(window.times_us)
        elif _IS_RATE.search(metric):
            # A sample's rate is over its whole length, of which the runs may fill only a part.
            amount = sum(each.values[metric] * each.duration_ns for each in known)
            found[metric] = amount / (1000 * sum(window.times_us))
        elif any(weights := [each.values[guards.busy] for each in known]):
            found[metric] = statistics.fmean([each.values[metric] for each in known], weights)
        else:
            found[metric] = math.nan
    return found


def evaluated(name: str, formula: Formula, metrics: Mapping[str, float]) -> CounterValue:
    """A counter's value, from those of the metrics."""
    divisor = metrics[formula.divisor] if formula.divisor else 1.0
    largest = max(metrics[each] for each in formula.metrics)
    if not divisor or math.isnan(largest):
        return CounterValue(name, None, formula.unit)
    value = formula.scale * largest / divisor
    if isinstance(formula.peak, str):
        return CounterValue(name, value, formula.unit, metrics[formula.peak])
    return CounterValue(name, value, formula.unit, formula.peak and 100 * value / formula.peak)
