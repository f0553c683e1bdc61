"""Counting a workload through VK_KHR_performance_query, as on AMD, Intel and Adreno GPUs."""

import math
import statistics
from collections.abc import Mapping
from typing import NamedTuple

from workbench.counters.counters import Counted, CounterValue
from workbench.counters.mesa_names import DERIVATIONS, TRUE_UNITS, Derivation
from workbench.counters.names import COMMON, COMMON_SET
from workbench.counters.runs import Runs
from workbench.device.device import Device
from workbench.errors import ArgumentError, UnsupportedError, suggest

_READINGS = 5
_MOST_SPREAD = 0.1
"""Of the middle three readings, as a share of their median."""
_FEW = 100_000
"""A count below this can vary that much by itself."""
_UNTRIED = (
    "These come from VK_KHR_performance_query, which the workbench has not yet met on hardware. "
    "The driver may count other programs' work too, and may raise the clock while it counts."
)


class QueriedCounter(NamedTuple):
    unit: str
    derivation: Derivation


class QueryCounting:
    """The counters that a device's driver lists. A device has one, through `Device.kept`."""

    def __init__(self, device: Device) -> None:
        self._title = device.info.title
        # Where a name comes twice, the first is the one in the driver's most basic set.
        self.offered = {each.name: each for each in reversed(device.offered_counters())}
        if not self.offered:
            raise UnsupportedError(
                f"The driver of {self._title} ({device.info.driver_label}) offers no hardware "
                "counters through VK_KHR_performance_query. Among Mesa's, RADV has them for "
                "RDNA 2, ANV for root or with the sysctl dev.i915.perf_stream_paranoid=0 (or "
                "dev.xe.observation_paranoid=0), and Turnip with TU_DEBUG=perfcraw or perfc."
            )

    def plan(self, names: tuple[str, ...]) -> dict[str, QueriedCounter]:
        """How to count these names, or without any the common set. Raises if that cannot be."""
        if names:
            return {name: self._named(name) for name in names}
        common = {name: found for name in COMMON_SET if (found := self._common(name))}
        if not common:
            raise UnsupportedError(
                f"No counter of {self._title} has a common name. Ask for some of its own with "
                f"names=, such as {min(self.offered)!r}."
            )
        return common

    def _common(self, name: str) -> QueriedCounter | None:
        for each in DERIVATIONS.get(name, ()):
            if self.offered.keys() >= {*each.terms, *each.divisors}:
                return QueriedCounter(COMMON[name].unit, each)
        return None

    def _named(self, name: str) -> QueriedCounter:
        if name in self.offered:
            unit = TRUE_UNITS.get(name, self.offered[name].unit)
            return QueriedCounter(unit or "count", Derivation((name,)))
        if name not in COMMON:
            near = suggest(name, [*COMMON, *self.offered])
            raise ArgumentError(f"{self._title} has no counter {name!r}.{near}")
        if found := self._common(name):
            return found
        raise UnsupportedError(f"The driver of {self._title} has no counter for {name}.")

    def count(self, runs: Runs, names: tuple[str, ...]) -> Counted:
        plan = self.plan(names)
        derivations = [each.derivation for each in plan.values()]
        needed = sorted({name for each in derivations for name in (*each.terms, *each.divisors)})
        numbers = [self.offered[name].number for name in needed]
        readings, times_us = [], []
        for _ in range(_READINGS):
            readings.append(dict(zip(needed, runs.read_counters(numbers), strict=True)))
            runs.set_up()
            times_us += runs.run(1)
        if not any(value > 0 for each in readings for value in each.values()) and not names:
            raise UnsupportedError(f"{self._title} ran the work, but all its counters read 0.")
        values, unsteady = [], []
        for name, (unit, derivation) in plan.items():
            series = sorted(filter(math.isfinite, (derived(derivation, e) for e in readings)))
            value = statistics.median(series) if series else None
            has_peak = name in COMMON and unit == "%" and not name.endswith("hit_rate")
            values.append(CounterValue(name, value, unit, value if has_peak else None))
            middle = series[1:-1]
            if middle and value and value > _FEW and middle[-1] - middle[0] > _MOST_SPREAD * value:
                unsteady.append(name)
        remarks = [_UNTRIED]
        if unsteady:
            remarks.append(
                f"{', '.join(unsteady)} varied by over {_MOST_SPREAD:.0%} between runs. Another "
                "program may be using the GPU."
            )
        return Counted(values, statistics.median(times_us), remarks)


def derived(derivation: Derivation, reading: Mapping[str, float]) -> float:
    """A common counter's value in one reading of the driver's. NaN for a share of nothing."""
    total = derivation.scale * sum(reading[each] for each in derivation.terms)
    if not derivation.divisors:
        return total
    divisor = sum(reading[each] for each in derivation.divisors)
    return total / divisor if divisor else math.nan
