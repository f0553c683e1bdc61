"""The result of `.counters()`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from workbench.counters.names import COMMON
from workbench.errors import ArgumentError, suggest
from workbench.results.result import DataFrame, duration, make_frame, public_name
from workbench.results.sections import Details, Part, Plot, Section
from workbench.workload.instrumented.observation import Observation, ObservationRecord


class CounterValue(msgspec.Struct, frozen=True):
    """One counter, for one run of the workload. What is None shows as NaN."""

    name: str
    value: float | None
    """None for a ratio of which nothing happened, such as the hit rate of an unused cache."""
    unit: str
    percent_of_peak: float | None = None


class Counted(NamedTuple):
    """What a vendor's way of counting gives."""

    values: list[CounterValue]
    time_us: float
    remarks: list[str]


class CountersRecord(ObservationRecord, kw_only=True):
    values: list[CounterValue]
    time_us: float


class UnknownCounterError(ArgumentError, KeyError):
    """A result was asked for a counter that it does not hold."""

    __str__ = ArgumentError.__str__  # KeyError's own would put the message in quotes.


@dataclass(frozen=True, repr=False, eq=False)
class Counters(Observation[CountersRecord]):
    """What the GPU's hardware counted in one run of a workload. `counters[name]` is a value."""

    @property
    def time_us(self) -> float:
        """The time of one run while it was counted. The peaks are those of this time."""
        return self.record.time_us

    @property
    def frame(self) -> DataFrame:
        """A row for each counter: `name`, `value`, `unit` and `percent_of_peak`."""
        rows = (
            (each.name, _or_nan(each.value), each.unit, _or_nan(each.percent_of_peak))
            for each in self.record.values
        )
        return make_frame(rows, ("name", "value", "unit", "percent_of_peak"))

    @property
    def units(self) -> dict[str, float]:
        """How near each part of the GPU came to its peak, in percent, by labels like "L2 cache"."""
        return {
            COMMON[each.name].hardware: each.percent_of_peak
            for each in self.record.values
            if each.name in COMMON
            and COMMON[each.name].hardware
            and each.percent_of_peak is not None
        }

    def keys(self) -> list[str]:
        """The names of its counters. With this, `dict(counters)` gives all the values."""
        return [each.name for each in self.record.values]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __getitem__(self, name: str) -> float:
        for each in self.record.values:
            if each.name == name:
                return _or_nan(each.value)
        raise UnknownCounterError(f"{name!r} was not counted.{suggest(name, self.keys())}")

    def get(self, name: str, default: float | None = None) -> float | None:
        """The counter's value, or `default` if it was not counted."""
        return dict(self).get(name, default)

    def listed_time_us(self) -> float:
        return self.time_us

    def _headline(self) -> str:
        said = f"Counters of {self.name}: {duration(self.time_us)} on {self.provenance['device']}"
        if not (units := self.units):
            return said
        busiest = max(units, key=units.__getitem__)
        return f"{said}. Busiest: {busiest}, at {units[busiest]:.0f}% of the peak"

    def _notes(self) -> list[str]:
        return list(self.record.remarks)

    def _repr_html_(self) -> str:
        return str(public_name("to_html")(self))

    def sections(self, details: Details) -> Iterator[Section]:
        bars = Plot("plot_units", self, rows=len(self.units) // 2) if self.units else None
        yield Section(
            f"Counters: {self.name}", [Part(plot=bars, table=self.table, notes=self.notes)]
        )


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value
