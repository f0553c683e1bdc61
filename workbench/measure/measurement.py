"""The result of timing."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from workbench.data.values import AnyArray
from workbench.device.addresses import is_remote
from workbench.device.jobs import CPU_NOTE
from workbench.measure import samples
from workbench.measure.roofs import Ceilings, cached_ceilings
from workbench.results.records import NOT_STORED, Record
from workbench.results.result import DataFrame, Result, ShaderResult, duration, make_frame
from workbench.results.sections import Details, Part, Plot, Section, TimedShader
from workbench.shader.kernel import UsersShader
from workbench.shader.provenance import Provenance

UNWATCHED_NOTE = "The device shows no temperature or clock, so throttling would go unnoticed."
OPTIONAL_COLUMNS = {"unwritten": "Int64", "max_abs_error": "float64", "max_rel_error": "float64"}
"""The types of the columns that may have no value."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Measurement(ShaderResult):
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
    shader: UsersShader = field(default=None, metadata=NOT_STORED)
    launches: Mapping[UsersShader, int | None] = field(default_factory=dict, metadata=NOT_STORED)
    """Its own shader, and the most workgroups of each that ran. A stored result has neither."""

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
    def frame(self) -> DataFrame:
        return make_frame([{**row_of(self), **sensed(self)}]).astype(OPTIONAL_COLUMNS)

    @property
    def steps(self) -> DataFrame:
        """One row for each dispatch of a sequence."""
        rows = ((index, *step, self.device) for index, step in enumerate(self.steps_us))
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
        notes = steps[:10]
        absolute, relative = self.max_abs_error, self.max_rel_error
        if absolute is not None and relative is not None:
            notes.append(
                f"Checked: the largest error is {absolute:.3g} absolute, and {relative:.3g} "
                "relative."
            )
        return [*notes, *self.warnings, *device_notes(self)]

    def known_ceilings(self) -> Ceilings | None:
        """Its own ceilings; or else, if this process took it, any that were measured since."""
        if self.ceilings is not None or self.shader is None:
            return self.ceilings
        return cached_ceilings(self.device, self.provenance["driver"])

    def to_record(self) -> Record:
        ceilings = self.known_ceilings()
        return super().to_record() | {"ceilings": ceilings and ceilings.to_record()}

    def sections(self, details: Details) -> Iterator[Section]:
        yield Section(f"Timing: {self.name}", list(timing_parts(self, [self])))

    def timed_shaders(self) -> Iterator[TimedShader]:
        yield TimedShader(self.name, self.provenance)


def timing_parts(result: Result, timed: Sequence[Measurement]) -> Iterator[Part]:
    """A report's parts for a result's measurements: their samples, a roofline, and the table."""
    yield Part(plot=Plot("plot_samples", result, rows=len(timed)))
    roof = timed[0].known_ceilings()
    if roof and all(each.flops and each.bytes for each in timed):
        yield Part(plot=Plot("plot_roofline", result, {"limits": roof}))
    yield Part(table=result.table, notes=result.notes)


def device_notes(measurement: Measurement) -> list[str]:
    """What to keep in mind about the device that it was taken on."""
    notes = []
    if is_remote(measurement.device) and not sensed(measurement):
        notes.append(UNWATCHED_NOTE)
    if measurement.provenance["device_kind"] == "cpu":
        notes.append(CPU_NOTE)
    return notes


def sensed(measurement: Measurement) -> dict[str, float]:
    """Its temperature and clock by column name, as far as its device showed them."""
    both = {"temperature_c": measurement.temperature_c, "clock_mhz": measurement.clock_mhz}
    return {name: value for name, value in both.items() if value is not None}


def row_of(measurement: Measurement) -> dict[str, Any]:
    """The columns that every frame of timings has."""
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
