"""Each kind of result as the record that a history file holds."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from workbench.errors import ArgumentError
from workbench.inspection.inspection import Inspection
from workbench.inspection.records import InspectionRecord, inspection_in, inspection_record
from workbench.inspection.survey import Survey, SurveyRow
from workbench.measure.comparison import Comparison
from workbench.measure.measurement import Measurement, known_ceilings
from workbench.measure.roofs import Ceilings
from workbench.results.database import Record
from workbench.results.tagged import tagged, untagged
from workbench.sanitizer.soundness import Soundness, SoundnessRecord
from workbench.shader.provenance import Provenance
from workbench.tracer.regions import Regions, RegionsRecord
from workbench.tracer.trace import Trace, TraceRecord
from workbench.tuning import sweep_records
from workbench.tuning.sweep_result import Sweep, winners_inspected
from workbench.workload.instrumented.observation import Observation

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
    ceilings: Ceilings | None = None


class _ComparisonRecord(msgspec.Struct):
    measurements: list[tuple[str, _MeasurementRecord]]
    margin: float
    tagged_labels: list[Any] | None = None


class _SurveyRecord(msgspec.Struct):
    name: str
    rows: tuple[SurveyRow, ...]
    inspections: list[InspectionRecord]
    skipped: dict[str, str] = msgspec.field(default_factory=dict)
    labels: list[str] | None = None
    """The survey's name for each inspection. An older record has it as the inspection's own."""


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
        result.costs.if_possible()
    elif isinstance(result, Sweep):
        winners_inspected(result)
    return record_as_it_is(result)


def trials_of(result: Stored) -> dict[str, Record]:
    """The records of a sweep's rows. Other results have none."""
    rows = result.ledger.rows if isinstance(result, Sweep) else []
    return {str(index): sweep_records.row_record(row) for index, row in enumerate(rows)}


def record_as_it_is(result: Stored) -> msgspec.Struct:
    """With costs by line only where they are known already."""
    if isinstance(result, Measurement):
        return _measurement_record(result)
    if isinstance(result, Comparison):
        pairs = result.measurements.items()
        return _ComparisonRecord(
            [(str(label), _measurement_record(m)) for label, m in pairs],
            result.margin,
            list(map(tagged, result.measurements)),
        )
    if isinstance(result, Inspection):
        return inspection_record(result)
    if isinstance(result, Survey):
        inspections = list(map(inspection_record, result.inspections.values()))
        labels = [label for label, _ in result.inspections]
        return _SurveyRecord(result.name, result.rows, inspections, dict(result.skipped), labels)
    if isinstance(result, Soundness | Trace | Regions):
        observed: Observation[Any] = result
        record: msgspec.Struct = observed.record
        return record
    return sweep_records.record_of(result)


def restored(kind: str, record: Any, trials: Iterable[Record] = ()) -> Stored:
    """Raises `ValueError` if the record is not one of its kind."""
    match kind:
        case "measurement":
            return _measurement(msgspec.convert(record, _MeasurementRecord))
        case "comparison":
            return _comparison(msgspec.convert(record, _ComparisonRecord))
        case "inspection":
            return inspection_in(msgspec.convert(record, InspectionRecord))
        case "survey":
            return _survey(msgspec.convert(record, _SurveyRecord))
        case "sweep":
            swept = msgspec.convert(record, sweep_records.SweepRecord)
            return sweep_records.sweep_from(swept, trials)
        case "soundness":
            return Soundness(msgspec.convert(record, SoundnessRecord))
        case "trace":
            return Trace(msgspec.convert(record, TraceRecord))
        case "regions":
            return Regions(msgspec.convert(record, RegionsRecord))
    raise ValueError(f"there is no kind {kind!r}")


def _measurement_record(measurement: Measurement) -> _MeasurementRecord:
    fields = {name: getattr(measurement, name) for name in _MeasurementRecord.__struct_fields__}
    fields["ceilings"] = msgspec.to_builtins(known_ceilings(measurement))
    return _MeasurementRecord(**fields)


def _measurement(record: _MeasurementRecord) -> Measurement:
    fields = msgspec.structs.asdict(record)
    fields["samples_us"] = np.array(record.samples_us, float)
    return Measurement(**fields)


def _comparison(record: _ComparisonRecord) -> Comparison:
    labels = record.tagged_labels or [label for label, _ in record.measurements]
    timed = (_measurement(each) for _, each in record.measurements)
    return Comparison(dict(zip(map(untagged, labels), timed, strict=True)), record.margin)


def _survey(record: _SurveyRecord) -> Survey:
    labels = record.labels or [each.name for each in record.inspections]
    pairs = zip(labels, map(inspection_in, record.inspections), strict=True)
    by_place = {(label, each.target): each for label, each in pairs}
    return Survey(record.name, record.rows, by_place, record.skipped)
