"""The result of diagnosing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import PurePath
from typing import NamedTuple

from workbench.counters.counters import Counters
from workbench.diagnosis.faults import ExperimentRow, Fault
from workbench.measure.measurement import Measurement, device_notes
from workbench.results.quotes import source_line, with_quotes
from workbench.results.records import Record
from workbench.results.result import (
    DataFrame,
    ShaderResult,
    duration,
    json_rows,
    make_frame,
    public_name,
)
from workbench.results.sections import Details, Part, Plot, Section, TimedShader
from workbench.shader.provenance import Provenance

_COLUMNS = (
    *("kind", "file", "line", "gain_percent", "gain_low_percent", "gain_high_percent"),
    *("finding", "advice", "source", "shader"),
)
_GAINS = "A gain is the share of the time that would go, with its interval. Gains do not add up."
_NO_FAULT = "No experiment showed a clear gain. .experiments lists what was tried."
_CONTEXT_LINES = 4
_BAR_WIDTH = 20


class GainLine(NamedTuple):
    """A line of source, with the largest gain and the kinds of its faults, if it has any."""

    number: int
    source: str
    gain_percent: float | None
    kinds: str


@dataclass(frozen=True)
class DrawnPart(Part):
    """A part that HTML draws, as its plot or as its `lines`. Its `code` says the same as text."""

    lines: Sequence[GainLine] = ()


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Diagnosis(ShaderResult):
    """The limit that a shader is up against, and its faults with what mending each would gain."""

    name: str
    bound: str
    """"memory", "issue slots", "latency", "launch", or a pipe, such as "FMA pipe"."""
    reason: str
    """The measurements that the bound rests on, and what follows from them."""
    units: Mapping[str, float]
    """How busy each unit is, in percent of its peak: by the counters, or else by probes."""
    faults: tuple[Fault, ...]
    """The largest gain first. Gains overlap, and do not add up."""
    tried: tuple[ExperimentRow, ...]
    measurement: Measurement
    counters: Counters | None
    texts: Mapping[str, str]
    """The text of each file that a fault lies in."""
    run_share_percent: float | None = None
    """For a captured dispatch, its shader's share of the time of all dispatches."""
    remarks: tuple[str, ...] = ()

    @property
    def provenance(self) -> Provenance:
        return self.measurement.provenance

    @property
    def frame(self) -> DataFrame:
        """A row for each fault. A captured dispatch has `run_gain_percent` too."""
        gains = dict.fromkeys((each for each in _COLUMNS if "gain" in each), "float64")
        frame = make_frame(map(asdict, self.faults), _COLUMNS).astype({"line": "Int64", **gains})
        if self.run_share_percent is not None:
            of_run = frame["gain_percent"] * self.run_share_percent / 100
            frame.insert(_COLUMNS.index("finding"), "run_gain_percent", of_run)
        return frame

    @property
    def experiments(self) -> DataFrame:
        """A row for each suspect, also those that gained nothing or could not be tried."""
        frame = make_frame(map(asdict, self.tried), (each.name for each in fields(ExperimentRow)))
        return frame.astype({"line": "Int64", "gain_percent": "float64"})

    def of_run(self, fault: Fault) -> float | None:
        """A fault's gain in percent of the captured run; None if this is of no capture."""
        if self.run_share_percent is None:
            return None
        return fault.gain_percent * self.run_share_percent / 100

    @property
    def cautions(self) -> list[str]:
        """The warnings of its measurement, and what to keep in mind about the device."""
        return [*self.measurement.warnings, *device_notes(self.measurement)]

    def fault_note(self, fault: Fault, start: str = "• ") -> str:
        """A fault in words, with its gain and its line."""
        sentences = f"{start}{self.fault_title(fault)}: {fault.finding} {fault.advice}"
        return with_quotes(sentences, [(fault.file, fault.line, fault.source)])

    def fault_title(self, fault: Fault) -> str:
        """A fault's gain with its interval, and its kind."""
        title = f"{fault.gain_percent:.0f}% "
        title += f"({fault.gain_low_percent:.0f} to {fault.gain_high_percent:.0f})"
        if (of_run := self.of_run(fault)) is not None:
            title += f", {of_run:.1f}% of the run"
        owner = f" in {fault.shader}" if self.measurement.steps_us else ""
        return f"{title}, {fault.kind}{owner}"

    def listed_time_us(self) -> float:
        return self.measurement.median_us

    def _headline(self) -> str:
        timed = self.measurement
        return f"{self.name}: {duration(timed.median_us)} on {timed.device}. Bound: {self.bound}"

    @property
    def table(self) -> DataFrame:
        return make_frame([])

    def _notes(self) -> list[str]:
        notes = [self.reason]
        if self.units:
            busiest = sorted(self.units.items(), key=lambda each: -each[1])
            shares = ", ".join(f"{unit} {percent:.0f}%" for unit, percent in busiest)
            notes.append(f"Of their peaks: {shares}.")
        return [*notes, *map(self.fault_note, self.faults), *self._closing_notes()]

    def _closing_notes(self) -> list[str]:
        """How to read the faults, and what else to keep in mind."""
        said = [_GAINS if self.faults else _NO_FAULT, *self.remarks, *self.cautions]
        return list(dict.fromkeys(said))

    def _repr_html_(self) -> str:
        return str(public_name("to_html")(self))

    def timed_shaders(self) -> Iterator[TimedShader]:
        yield TimedShader(self.name, self.provenance)

    def paths(self) -> list[str]:
        return list(self.texts)

    def sections(self, details: Details) -> Iterator[Section]:
        yield Section(f"Diagnosis: {self.name}", list(self._parts()))

    def _parts(self) -> Iterator[Part]:
        yield Part(f"Bound: {self.bound}", notes=[self.reason])
        if self.units:
            plot = Plot("plot_units", self, rows=len(self.units) // 2)
            yield DrawnPart(plot=plot, code=_unit_bars(self.units), language="text")
        for rank, fault in enumerate(self.faults, 1):
            finding = with_quotes(fault.finding, [(fault.file, fault.line, fault.source)])
            yield Part(f"{rank}. Gain {self.fault_title(fault)}", notes=[finding, fault.advice])
        for file, text in self.texts.items():
            # Two shaders that have no path and share a name also share their `file`.
            own = [
                each
                for each in self.faults
                if each.file == file and each.source == source_line(self.texts, file, each.line)
            ]
            if lines := _lines_around(own, text):
                language = "glsl" if self.provenance["language"] == "glsl" else "hlsl"
                title = f"{PurePath(file).name}: the gain at each line"
                yield DrawnPart(title, code=_listing(lines), language=language, lines=lines)
        yield Part(notes=self._closing_notes())
        if self.tried:
            tried = self.experiments.rename(columns={"change": "experiment"})
            tried["file"] = [each.file and PurePath(each.file).name for each in self.tried]
            if not self.measurement.steps_us:
                tried = tried.drop(columns="shader")
            tried["why"] = [each.why or None for each in self.tried]
            yield Part("Every experiment", tried.dropna(axis="columns", how="all"), folded=True)
        if self.counters is not None:
            yield Part("Counters", self.counters.frame, folded=True)

    def csv_frames(self, details: Details) -> Iterator[DataFrame]:
        """A row for the bound, then one for each fault, and one for each unit."""
        timed = self.measurement
        bound = {"bound": self.bound, "reason": self.reason, "median_us": timed.median_us}
        tables = {
            "bound": make_frame([bound | {"device": timed.device}]),
            self.kind: self.frame,
            "unit": make_frame(self.units.items(), ("unit", "percent_of_peak")),
        }
        for result, table in tables.items():
            yield table.astype(object).assign(result=result, name=self.name)

    def json_entry(self, details: Details) -> Record:
        return super().json_entry(details) | {
            "bound": self.bound,
            "reason": self.reason,
            "median_us": self.measurement.median_us,
            "run_share_percent": self.run_share_percent,
            "units": dict(self.units),
            "experiments": json_rows(self.experiments),
            "counters": None if self.counters is None else json_rows(self.counters.frame),
        }


def _lines_around(faults: Sequence[Fault], text: str) -> list[GainLine]:
    """The lines of one file that have one of its faults, and those near them."""
    lines = []
    for number, source in enumerate(text.removesuffix("\n").split("\n"), 1):
        near = [each for each in faults if each.line and abs(each.line - number) <= _CONTEXT_LINES]
        own = [each for each in near if each.line == number]
        if near:
            gain = max((each.gain_percent for each in own), default=None)
            kinds = ", ".join(dict.fromkeys(each.kind for each in own))
            lines.append(GainLine(number, source, gain, kinds))
    return lines


def _listing(lines: Sequence[GainLine]) -> str:
    """The lines as text, each behind its gain and its number."""
    rows = []
    for before, line in zip([None, *lines], lines, strict=False):
        if before is not None and line.number > before.number + 1:
            rows.append(f"{'⋮':>10}")
        gain = "" if line.gain_percent is None else f"{line.gain_percent:.0f}%"
        rows.append(f"{gain:>4} {line.number:>5} | {line.source}".rstrip())
    return "\n".join(rows)


def _unit_bars(units: Mapping[str, float]) -> str:
    """A bar of characters for each unit, the busiest first."""
    width, rows = max(map(len, units)), []
    for unit, percent in sorted(units.items(), key=lambda each: -each[1]):
        filled = "█" * round(_BAR_WIDTH * min(percent, 100) / 100)
        rows.append(f"{unit:{width}} {filled:░<{_BAR_WIDTH}} {percent:3.0f}% of its peak")
    return "\n".join(rows)
