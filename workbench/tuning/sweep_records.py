"""A sweep as a history file holds it: one record, and one more for each row."""

from collections.abc import Iterable
from typing import Any

import msgspec

from workbench.inspection.inspection import Inspection
from workbench.results.records import Record, plain
from workbench.results.tagged import from_plain, tagged, untagged
from workbench.shader.provenance import Provenance
from workbench.tuning.ledger import Ledger
from workbench.tuning.rows import Row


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
    inspected: dict[str, Record] = msgspec.field(default_factory=dict)
    """The winners, with their costs by line."""
    fresh: bool = False
    """Whether it was told to reuse nothing. Later runs then reuse nothing older either."""


def row_record(row: Row) -> Record:
    return {**plain(row), "tagged_values": tagged(row.values)}


def row_from(record: Record) -> Row:
    """The row that `row_record` stored. Raises `ValueError` if the record is not one."""
    row = msgspec.convert(record, Row)
    if "tagged_values" in record:
        row.values = untagged(record["tagged_values"])
    else:
        row.values = list(map(from_plain, row.values))
    return row


def ledger_from(record: SweepRecord, rows: Iterable[Record]) -> Ledger:
    ledger = Ledger(
        keys=record.keys,
        problem_keys=record.problem_keys,
        start=None if record.start is None else list(map(from_plain, record.start)),
        rows=list(map(row_from, rows)),
        inspected={name: Inspection.from_record(each) for name, each in record.inspected.items()},
    )
    if record.baselines is None:
        _take_baselines_from_rows(ledger)
    else:
        ledger.baselines.extend(map(row_from, record.baselines))
    return ledger


def _take_baselines_from_rows(ledger: Ledger) -> None:
    """Migrate a record without baselines: its rows of the shader as given stand for them."""
    ledger.baselines.extend(filter(ledger.is_as_given, ledger.rows))
    for row in ledger.rows:
        given = ledger.baseline_of(row)
        row.is_excused = row.status == "ok" and given is not None and given.sound is False
        if row.is_unsound and not row.message:
            row.message = f"Unsound. {row.sanitizer_said}"
