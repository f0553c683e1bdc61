"""An inspection as the record that a history file holds."""

import base64

import msgspec

from workbench.device.jobs import Executable, Statistic
from workbench.errors import UnsupportedError
from workbench.inspection.inspection import Inspection, Report
from workbench.inspection.later import Later
from workbench.inspection.lines.costs import SourceCosts
from workbench.shader.provenance import Provenance


class _Binary(msgspec.Struct):
    base64: str


class _ExecutableRecord(msgspec.Struct):
    name: str
    description: str
    subgroup_size: int
    statistics: tuple[Statistic, ...]
    representations: list[tuple[str, str | _Binary]]


class InspectionRecord(msgspec.Struct):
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


def inspection_record(inspection: Inspection) -> InspectionRecord:
    """The record, with costs by line only if they are known already."""

    def stored(content: str | bytes) -> str | _Binary:
        return content if isinstance(content, str) else _Binary(base64.b64encode(content).decode())

    report = inspection.report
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
    return InspectionRecord(
        inspection.name,
        inspection.target,
        inspection.provenance,
        executables,
        report.family,
        dict(report.limits),
        report.notes,
        inspection.warnings,
        inspection.costs.known,
        str(inspection.costs.fault or ""),
    )


def inspection_in(record: InspectionRecord) -> Inspection:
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
    return Inspection(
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
