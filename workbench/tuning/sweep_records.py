"""A sweep as a history file holds it: one record, and one more for each row."""

from collections.abc import Iterable
from typing import Any

import msgspec

from workbench.inspection.records import InspectionRecord, inspection_in, inspection_record
from workbench.results.database import Record
from workbench.results.records import plain
from workbench.results.tagged import from_plain, tagged, untagged
from workbench.shader.provenance import Provenance
from workbench.tuning.ledger import Ledger
from workbench.tuning.rows import Row
from workbench.tuning.sweep_result import Sweep


class SweepRecord(msgspec.Struct):
    """What is stored of a sweep, beside its rows."""

    name: str
    provenance: Provenance
    interrupted: bool
    times_s: dict[str, float]
    keys: list[Any]
    problem_keys: list[Any]
    reused: int = 0
    start: list[Any] | None = None
    why_interrupted: str = ""
    baselines: list[Record] | None = None
    """None in a record from before the shader as given was timed."""
    inspected: dict[str, InspectionRecord] = msgspec.field(default_factory=dict)
    """The winners, with their costs by line."""
    fresh: bool = False
    """Whether it was told to reuse nothing. Later runs then reuse nothing older either."""


def record_of(sweep: Sweep) -> SweepRecord:
    ledger = sweep.ledger
    return SweepRecord(
        name=sweep.name,
        provenance=sweep.provenance,
        interrupted=sweep.interrupted,
        times_s=sweep.times_s,
        keys=ledger.keys,
        problem_keys=ledger.problem_keys,
        reused=sweep.reused,
        start=ledger.start,
        why_interrupted=sweep.why_interrupted,
        baselines=list(map(row_record, ledger.baselines)),
        inspected={
            name: inspection_record(each)
            for name, each in ledger.inspected.items()
            if each is not None
        },
    )


def row_record(row: Row) -> Record:
    return {**plain(row), "tagged_values": tagged(row.values)}


def row_from(record: Record) -> Row:
    """Raises `ValueError` if the record is not a row's."""
    row = msgspec.convert(record, Row)
    if "tagged_values" in record:
        row.values = untagged(record["tagged_values"])
    else:
        row.values = list(map(from_plain, row.values))
    return row


def sweep_from(record: SweepRecord, rows: Iterable[Record]) -> Sweep:
    ledger = Ledger(
        keys=record.keys,
        problem_keys=record.problem_keys,
        start=None if record.start is None else list(map(from_plain, record.start)),
        rows=list(map(row_from, rows)),
        inspected={name: inspection_in(each) for name, each in record.inspected.items()},
    )
    if record.baselines is None:
        _take_baselines_from_rows(ledger)
    else:
        ledger.baselines.extend(map(row_from, record.baselines))
    return Sweep(
        ledger=ledger,
        name=record.name,
        provenance=record.provenance,
        interrupted=record.interrupted,
        times_s=record.times_s,
        reused=record.reused,
        why_interrupted=record.why_interrupted,
    )


def _take_baselines_from_rows(ledger: Ledger) -> None:
    """Migrate a record without baselines: its rows of the shader as given stand for them."""
    ledger.baselines.extend(filter(ledger.is_as_given, ledger.rows))
    for row in ledger.rows:
        given = ledger.baseline_of(row)
        row.is_excused = row.status == "ok" and given is not None and given.sound is False
        if row.is_unsound and not row.message:
            row.message = f"Unsound. {row.sanitizer_said}"
