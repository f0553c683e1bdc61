"""The result of timing."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from workbench.data.values import AnyArray
from workbench.device.addresses import is_remote
from workbench.device.jobs import CPU_NOTE
from workbench.measure import samples
from workbench.measure.roofs import Ceilings, cached_ceilings
from workbench.results.result import Result, duration, make_frame
from workbench.shader.kernel import UsersShader
from workbench.shader.provenance import Provenance

if TYPE_CHECKING:
    from pandas import DataFrame

UNWATCHED_NOTE = "The device shows no temperature or clock, so throttling would go unnoticed."
OPTIONAL_COLUMNS = {"unwritten": "Int64", "max_abs_error": "float64", "max_rel_error": "float64"}
"""The types of the columns that may have no value."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Measurement(Result):
    """Device times of one shader or sequence."""

    name: str
    samples_us: AnyArray
    stopped_by: str
    """"noise", "time_limit", "max_samples" or, in a sweep, "abandoned"."""
    mode: str
    batch: int
    """Dispatches per sample. A sample is their time divided by this."""
    floor_us: float
    """What an empty dispatch reads on this device."""
    checked: bool
    """Whether its outputs passed a check that could have failed."""
    why_unchecked: str = ""
    """Why a check that was made does not count. It is among the warnings too."""
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    """How close the check was. These two are None unless it was checked against values."""
    flops: float | None
    bytes: float | None
    groups: tuple[int, ...]
    warnings: tuple[str, ...]
    steps_us: tuple[tuple[str, float], ...] = ()
    """For a sequence, each dispatch's shader and median time."""
    unwritten: int | None = None
    """How many of the checked elements were never written; None where that is not known."""
    temperature_c: float | None = None
    clock_mhz: float | None = None
    """These two are known only of a device on another machine, and only if it shows them."""
    provenance: Provenance
    ceilings: Ceilings | None = None
    """The device's at the time. None if they had not been measured."""
    shader: UsersShader = None
    """None once the result has been stored."""

    @property
    def median_us(self) -> float:
        return float(statistics.median(self.samples_us.tolist()))

    @property
    def interval_us(self) -> tuple[float, float]:
        """The 95% confidence interval of the median."""
        return samples.median_interval(self.samples_us)

    @property
    def noise(self) -> float:
        """The samples' spread, as a fraction of the median."""
        return samples.noise(self.samples_us)

    @property
    def gb_per_s(self) -> float | None:
        return self._rate(self.bytes)

    @property
    def gflop_per_s(self) -> float | None:
        return self._rate(self.flops)

    @property
    def device(self) -> str:
        return str(self.provenance["device"])

    @property
    def options(self) -> Mapping[str, Any]:
        """Every option that was in force, by "backend.key"."""
        return dict(self.provenance["options"])

    @property
    def frame(self) -> DataFrame:
        return make_frame([{**row_of(self), **sensed(self)}]).astype(OPTIONAL_COLUMNS)

    @property
    def steps(self) -> DataFrame:
        """One row for each dispatch of a sequence."""
        rows = (
            {"step": index, "shader": name, "median_us": time, "device": self.device}
            for index, (name, time) in enumerate(self.steps_us)
        )
        return make_frame(rows, ("step", "shader", "median_us", "device"))

    def _rate(self, amount: float | None) -> float | None:
        return None if amount is None else amount / max(self.median_us, 1e-6) / 1000

    def _headline(self) -> str:
        return f"{self.name}: {duration(self.median_us)} on {self.device}"

    @property
    def table(self) -> DataFrame:
        hidden = ["shader", "device", "max_abs_error", "max_rel_error"]
        if not self.unwritten:
            hidden.append("unwritten")
        return self.frame.drop(columns=hidden).dropna(axis="columns")

    def _notes(self) -> list[str]:
        steps = [f"Step {i}, {name}: {duration(t)}" for i, (name, t) in enumerate(self.steps_us)]
        return [*steps[:10], *closeness(self), *self.warnings, *device_notes(self)]


def known_ceilings(measurement: Measurement) -> Ceilings | None:
    """Its own ceilings; or else, if this process took it, those that have been measured since."""
    if measurement.ceilings is not None or measurement.shader is None:
        return measurement.ceilings
    return cached_ceilings(measurement.device, measurement.provenance["driver"])


def closeness(measurement: Measurement) -> list[str]:
    """A sentence on how close the check was, if there was one against values."""
    absolute, relative = measurement.max_abs_error, measurement.max_rel_error
    if absolute is None or relative is None:
        return []
    return [f"Checked: the largest error is {absolute:.3g} absolute, and {relative:.3g} relative."]


def device_notes(measurement: Measurement) -> list[str]:
    notes = unwatched(measurement)
    if measurement.provenance["device_kind"] == "cpu":
        notes.append(CPU_NOTE)
    return notes


def sensed(measurement: Measurement) -> dict[str, float]:
    """The columns that only some devices have."""
    both = {"temperature_c": measurement.temperature_c, "clock_mhz": measurement.clock_mhz}
    return {name: value for name, value in both.items() if value is not None}


def unwatched(measurement: Measurement) -> list[str]:
    return [UNWATCHED_NOTE] if is_remote(measurement.device) and not sensed(measurement) else []


class MeasurementRow(TypedDict):
    shader: str
    median_us: float
    low_us: float
    high_us: float
    noise_percent: float
    gb_per_s: float | None
    gflop_per_s: float | None
    samples: int
    stopped_by: str
    mode: str
    checked: bool
    device: str
    unwritten: int | None
    max_abs_error: float | None
    max_rel_error: float | None


def row_of(measurement: Measurement) -> MeasurementRow:
    low, high = measurement.interval_us
    return {
        "shader": measurement.name,
        "median_us": measurement.median_us,
        "low_us": low,
        "high_us": high,
        "noise_percent": 100 * measurement.noise,
        "gb_per_s": measurement.gb_per_s,
        "gflop_per_s": measurement.gflop_per_s,
        "samples": len(measurement.samples_us),
        "stopped_by": measurement.stopped_by,
        "mode": measurement.mode,
        "checked": measurement.checked,
        "device": measurement.device,
        "unwritten": measurement.unwritten,
        "max_abs_error": measurement.max_abs_error,
        "max_rel_error": measurement.max_rel_error,
    }
