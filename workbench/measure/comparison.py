"""The result of timing shaders against each other."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec

from workbench.errors import ArgumentError
from workbench.measure import measurement, ratios
from workbench.results.records import Record, plain
from workbench.results.result import DataFrame, Result, duration, make_frame
from workbench.results.sections import (
    Details,
    Part,
    Plot,
    Section,
    TimedShader,
    differences_section,
)
from workbench.results.tagged import tagged, untagged
from workbench.shader.diffs import source_diff
from workbench.shader.provenance import Provenance

_PAIRED = (
    "Each ratio is paired: it is the median over samples taken side by side, and so may differ "
    "from the ratio of the medians."
)


class _ComparisonRecord(msgspec.Struct):
    measurements: list[tuple[str, Record]]
    margin: float
    tagged_labels: list[Any] | None = None
    """The labels with their types. An older record has them only as text."""


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Measurements taken side by side. Ratios are of time, against the first."""

    measurements: Mapping[Any, measurement.Measurement]
    margin: float
    """Differences below this fraction are a tie."""

    @property
    def name(self) -> str:
        return " vs ".join(map(str, self.measurements))

    @property
    def options(self) -> Mapping[str, Any]:
        return self._baseline.options

    @property
    def frame(self) -> DataFrame:
        pairs = zip(self.measurements.items(), self._ratios(), strict=True)
        rows = (
            {
                "label": label,
                "median_us": each.median_us,
                "ratio": ratio.value,
                "ratio_low": ratio.low,
                "ratio_high": ratio.high,
                "verdict": self._verdict(each, ratio) if index else "baseline",
                **measurement.row_of(each),
                **measurement.sensed(each),
            }
            for index, ((label, each), ratio) in enumerate(pairs)
        )
        return make_frame(rows).drop(columns="shader").astype(measurement.OPTIONAL_COLUMNS)

    @property
    def _baseline(self) -> measurement.Measurement:
        return next(iter(self.measurements.values()))

    def _ratios(self) -> list[ratios.Ratio]:
        first, *others = (each.samples_us for each in self.measurements.values())
        return [ratios.Ratio.exactly(1.0), *(ratios.paired_ratio(each, first) for each in others)]

    def _verdict(self, candidate: measurement.Measurement, ratio: ratios.Ratio) -> str:
        """The verdict on a candidate. A shader does not win by writing less than the other."""
        verdict = ratios.verdict(ratio, self.margin)
        if (verdict == "faster" and _writes_less(candidate, self._baseline)) or (
            verdict == "slower" and _writes_less(self._baseline, candidate)
        ):
            return "not alike"
        return verdict

    def _headline(self) -> str:
        first, *others = self.measurements
        by_label = dict(zip(others, self._ratios()[1:], strict=True))
        whole = [e for e in others if not _writes_less(self.measurements[e], self._baseline)]
        best = min(whole or others, key=lambda label: by_label[label].value)
        ratio = by_label[best]
        verdict = self._verdict(self.measurements[best], ratio)
        if verdict == "not alike":
            said = f"Neither {best} nor {first} wins"
        elif verdict == "faster":
            said = f"{best} is {1 / ratio.value:.3g}× as fast as {first}"
        elif verdict == "slower":
            said = f"{first} is {ratio.value:.3g}× as fast as {best}"
            best, first = first, best
        elif verdict == "tie":
            said = f"{best} ties with {first}, within {100 * self.margin:g}%"
        else:
            said = f"It is unclear whether {best} or {first} is faster"
        times = (duration(self.measurements[label].median_us) for label in (best, first))
        said = f"{said} ({' against '.join(times)}) on {self._baseline.device}"
        ours, theirs = self.measurements[best], self.measurements[first]
        if not (ours.checked and theirs.checked):
            return f"{said}, but their outputs are unchecked"
        if _writes_less(ours, theirs) or _writes_less(theirs, ours):
            return f"{said}: they do not write the same elements"
        return said

    @property
    def table(self) -> DataFrame:
        hidden = ["low_us", "high_us", "stopped_by", "mode", "device"]
        if not any(each.unwritten for each in self.measurements.values()):
            hidden.append("unwritten")
        return self.frame.drop(columns=hidden).dropna(axis="columns", how="all")

    def _notes(self) -> list[str]:
        said = [f"{label}: {text}" for label, m in self.measurements.items() for text in m.warnings]
        if len({each.unwritten for each in self.measurements.values()} - {None}) > 1:
            said.append("The candidates do not all write the same elements, so their work differs.")
        return [*said, _PAIRED, *measurement.device_notes(self._baseline)]

    def origins(self) -> list[Provenance]:
        return [each.provenance for each in self.measurements.values()]

    def to_record(self) -> Record:
        pairs = [(str(label), each.to_record()) for label, each in self.measurements.items()]
        return plain(_ComparisonRecord(pairs, self.margin, list(map(tagged, self.measurements))))

    @classmethod
    def from_record(cls, record: Record) -> Self:
        stored = msgspec.convert(record, _ComparisonRecord)
        labels = stored.tagged_labels or [label for label, _ in stored.measurements]
        timed = (measurement.Measurement.from_record(each) for _, each in stored.measurements)
        return cls(dict(zip(map(untagged, labels), timed, strict=True)), stored.margin)

    def listed_time_us(self) -> float:
        return min(each.median_us for each in self.measurements.values())

    def sections(self, details: Details) -> Iterator[Section]:
        base, *others = timed = list(self.measurements.values())
        bars = Part(plot=Plot("plot_comparison", self, rows=len(timed)))
        yield Section(f"Timing: {self.name}", [bars, *measurement.timing_parts(self, timed)])
        diffs = [
            Part(f"Source, {base.name} to {other.name}", code=text, language="diff")
            for other in others
            if (text := source_diff(base.provenance, other.provenance))
        ]
        yield differences_section(diffs)

    def timed_shaders(self) -> Iterator[TimedShader]:
        return (TimedShader(each.name, each.provenance) for each in self.measurements.values())

    def labelled_results(self) -> Iterable[measurement.Measurement]:
        return self.measurements.values()


def _writes_less(one: measurement.Measurement, other: measurement.Measurement) -> bool:
    if one.unwritten is None or other.unwritten is None:
        return False
    return one.unwritten > other.unwritten


def measurements_in(results: Any) -> list[measurement.Measurement]:
    """The measurements of a measurement, a comparison, a trace, or a list or mapping of those."""
    if isinstance(results, measurement.Measurement):
        return [results]
    if isinstance(results, Mapping):
        pairs = ((label, m) for label, each in results.items() for m in measurements_in(each))
        return [replace(each, name=str(label)) for label, each in pairs]
    if hasattr(type(results), "measurement"):
        return [results.measurement]
    if hasattr(results, "measurements"):
        return list(results.measurements.values())
    if not isinstance(results, Iterable) or isinstance(results, str):
        raise ArgumentError(f"Expected measurements or a comparison, not {results!r}.")
    return [each for result in results for each in measurements_in(result)]
