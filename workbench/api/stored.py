"""Each kind of result as the record that a history file holds."""

import base64
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import numpy as np

from workbench.analysis.lines.costs import SourceCosts
from workbench.inspection.inspection import Inspection, Report, costs_of, inspection_from, report_of
from workbench.inspection.later import Later
from workbench.inspection.survey import Survey, SurveyRow, rows_of
from workbench.kernel.provenance import Provenance
from workbench.measuring.comparison import Comparison
from workbench.measuring.measurement import Measurement
from workbench.model.errors import ArgumentError, UnsupportedError
from workbench.model.jobs import Executable, Statistic
from workbench.observing.observation import Observation, record_in
from workbench.observing.regions import Regions, RegionsRecord
from workbench.observing.soundness import Soundness, SoundnessRecord
from workbench.observing.trace import Trace, TraceRecord
from workbench.tuning import journal
from workbench.tuning.sweep_result import Sweep

Stored = Measurement | Comparison | Inspection | Survey | Sweep | Soundness | Trace | Regions

_KINDS = {
    "measurement": Measurement,
    "comparison": Comparison,
    "inspection": Inspection,
    "survey": Survey,
    "sweep": Sweep,
    "soundness": Soundness,
    "trace": Trace,
    "regions": Regions,
}


class _MeasurementRecord(msgspec.Struct):
    name: str
    samples_us: list[float]
    stopped_by: str
    mode: str
    batch: int
    floor_us: float
    checked: bool
    flops: float | None
    bytes: float | None
    groups: tuple[int, ...]
    warnings: tuple[str, ...]
    steps_us: tuple[tuple[str, float], ...]
    provenance: Provenance
    unwritten: int | None = None
    temperature_c: float | None = None
    clock_mhz: float | None = None
    why_unchecked: str = ""
    max_abs_error: float | None = None
    max_rel_error: float | None = None


class _ComparisonRecord(msgspec.Struct):
    measurements: list[tuple[str, _MeasurementRecord]]
    margin: float


class _Binary(msgspec.Struct):
    base64: str


class _ExecutableRecord(msgspec.Struct):
    name: str
    description: str
    subgroup_size: int
    statistics: tuple[Statistic, ...]
    representations: list[tuple[str, str | _Binary]]


class _InspectionRecord(msgspec.Struct):
    name: str
    target: str
    provenance: Provenance
    executables: list[_ExecutableRecord]
    family: str | None
    occupancy: dict[str, int]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    costs: SourceCosts | None = None
    why_no_costs: str = ""


class _SurveyRecord(msgspec.Struct):
    name: str
    rows: tuple[SurveyRow, ...]
    inspections: list[_InspectionRecord]
    skipped: dict[str, str] = msgspec.field(default_factory=dict)


def kind_of(result: object) -> str:
    for kind, cls in _KINDS.items():
        if isinstance(result, cls):
            return kind
    raise ArgumentError(f"Expected a {', '.join(_KINDS)}, not a {type(result).__name__}.")


def origins(result: Stored) -> list[Provenance]:
    """The provenance of each shader in a result."""
    if isinstance(result, Comparison | Survey):
        parts = result.measurements if isinstance(result, Comparison) else result.inspections
        return [each.provenance for each in parts.values()]
    return [result.provenance]


def record_of(result: Stored) -> msgspec.Struct:
    """A sweep's rows are stored apart."""
    if isinstance(result, Inspection):
        costs_of(result).if_possible()
    return record_as_it_is(result)


def record_as_it_is(result: Stored) -> msgspec.Struct:
    """With costs by line only where they are known already."""
    if isinstance(result, Measurement):
        return _measurement_record(result)
    if isinstance(result, Comparison):
        pairs = result.measurements.items()
        return _ComparisonRecord(
            [(str(label), _measurement_record(m)) for label, m in pairs], result.margin
        )
    if isinstance(result, Inspection):
        return _inspection_record(result, result.name)
    if isinstance(result, Survey):
        inspections = [
            _inspection_record(each, name) for (name, _), each in result.inspections.items()
        ]
        return _SurveyRecord(result.name, rows_of(result), inspections, dict(result.skipped))
    if isinstance(result, Soundness | Trace | Regions):
        observed: Observation[Any] = result
        record: msgspec.Struct = record_in(observed)
        return record
    return journal.record_of(result)


def restored(kind: str, record: Any, trials: Callable[[], Iterable[object]]) -> Stored:
    """Raises `ValueError` if the record is not one of its kind."""
    match kind:
        case "measurement":
            return _measurement(msgspec.convert(record, _MeasurementRecord))
        case "comparison":
            both = msgspec.convert(record, _ComparisonRecord)
            return Comparison(
                {label: _measurement(each) for label, each in both.measurements}, both.margin
            )
        case "inspection":
            return _inspection(msgspec.convert(record, _InspectionRecord))
        case "survey":
            survey = msgspec.convert(record, _SurveyRecord)
            found = map(_inspection, survey.inspections)
            by_place = {(each.name, each.target): each for each in found}
            return Survey(survey.name, survey.rows, by_place, survey.skipped)
        case "sweep":
            return journal.sweep_from(msgspec.convert(record, journal.SweepRecord), trials())
        case "soundness":
            return Soundness(msgspec.convert(record, SoundnessRecord))
        case "trace":
            return Trace(msgspec.convert(record, TraceRecord))
        case "regions":
            return Regions(msgspec.convert(record, RegionsRecord))
    raise ValueError(f"there is no kind {kind!r}")


def _measurement_record(measurement: Measurement) -> _MeasurementRecord:
    return _MeasurementRecord(
        *(getattr(measurement, name) for name in _MeasurementRecord.__struct_fields__)
    )


def _measurement(record: _MeasurementRecord) -> Measurement:
    fields = msgspec.structs.asdict(record)
    fields["samples_us"] = np.array(record.samples_us, float)
    return Measurement(**fields)


def _inspection_record(inspection: Inspection, name: str) -> _InspectionRecord:
    def stored(content: str | bytes) -> str | _Binary:
        return content if isinstance(content, str) else _Binary(base64.b64encode(content).decode())

    report = report_of(inspection)
    executables = [
        _ExecutableRecord(
            e.name,
            e.description,
            e.subgroup_size,
            e.statistics,
            [(n, stored(c)) for n, c in e.representations],
        )
        for e in report.executables
    ]
    return _InspectionRecord(
        name,
        inspection.target,
        inspection.provenance,
        executables,
        report.family,
        dict(report.limits),
        report.notes,
        inspection.warnings,
        costs_of(inspection).known,
        str(costs_of(inspection).fault or ""),
    )


def _inspection(record: _InspectionRecord) -> Inspection:
    def content(stored: str | _Binary) -> str | bytes:
        return stored if isinstance(stored, str) else base64.b64decode(stored.base64)

    executables = tuple(
        Executable(
            e.name,
            e.description,
            e.subgroup_size,
            e.statistics,
            tuple((n, content(c)) for n, c in e.representations),
        )
        for e in record.executables
    )
    return inspection_from(
        record.name,
        record.target,
        record.provenance,
        Report(executables, record.family, record.occupancy, record.notes),
        Later(
            known=record.costs,
            fault=UnsupportedError(why) if (why := record.why_no_costs) else None,
        ),
        Later(known=record.warnings),
    )
