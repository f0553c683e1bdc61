"""Keeping results in a file, and reading them back on any machine."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.api.comparing import Comparison
from workbench.inspection.inspection import Inspection
from workbench.inspection.survey import Survey
from workbench.measuring.measurement import Measurement
from workbench.model.errors import ArgumentError, StoreError
from workbench.model.records import plain
from workbench.model.results import Result, make_frame
from workbench.store.database import Database, Entry
from workbench.tuning.sweep_result import Sweep

if TYPE_CHECKING:
    from pandas import DataFrame

Stored = Measurement | Comparison | Inspection | Survey | Sweep

KINDS: dict[str, Any] = {
    "measurement": Measurement,
    "comparison": Comparison,
    "inspection": Inspection,
    "survey": Survey,
    "sweep": Sweep,
}


def kind_of(result: object) -> str:
    for kind, cls in KINDS.items():
        if isinstance(result, cls):
            return kind
    raise ArgumentError(f"Expected a {', '.join(KINDS)}, not a {type(result).__name__}.")


def origins(result: Stored) -> list[Any]:
    """The provenance of each shader in a result."""
    if isinstance(result, Comparison | Survey):
        parts = result.measurements if isinstance(result, Comparison) else result.inspections
        return [each.provenance for each in parts.values()]
    return [result.provenance]


class History(Result):
    """A file of results. It is created if it does not exist, unless `create` is False."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self._database = Database(Path(path).expanduser(), create)

    @property
    def path(self) -> Path:
        return self._database.path

    def add(self, result: Stored) -> int:
        """Store a result with its source, options, device, driver and compiler. Gives its id."""
        number = self._database.add(kind_of(result), result.name, plain(result._record()))
        if isinstance(result, Sweep):
            self._database.put_trials(
                number, {str(i): plain(r) for i, r in enumerate(result._rows)}
            )
        return number

    def __getitem__(self, id: int) -> Stored:
        """The result with this id. Negative numbers count back from the newest."""
        entries = self._database.entries(int(id) if id >= 0 else None)
        if len(entries) < max(-id, 1):
            raise StoreError(f"{self.path} has no result {id}. See .frame for the ids.")
        return self._restored(entries[min(id, 0)])

    def __iter__(self) -> Iterator[Stored]:
        return map(self._restored, self._database.entries())

    def __len__(self) -> int:
        return len(self._database.entries())

    @property
    def frame(self) -> DataFrame:
        """One row for each result."""
        rows = []
        for entry in self._database.entries():
            result = self._restored(entry)
            origin: Any = next(iter(origins(result)), {})
            row = {"id": entry.id, "kind": entry.kind, "name": entry.name, "created": entry.created}
            row |= {key: origin.get(key) for key in ("device", "driver", "compiler")}
            rows.append(row | {"median_us": getattr(result, "median_us", None)})
        columns = ("id", "kind", "name", "created", "median_us", "device", "driver", "compiler")
        return make_frame(rows, columns)

    def _restored(self, entry: Entry) -> Stored:
        record = entry.record
        if entry.kind == "sweep":
            record = record | {"rows": self._database.trials(entry.id).values()}
        try:
            result: Stored = KINDS[entry.kind]._from_record(record)
        except (LookupError, TypeError, ValueError) as fault:
            raise StoreError(f"Result {entry.id} in {self.path} is damaged ({fault!r}).") from None
        return result

    def _headline(self) -> str:
        return f"History in {self.path}"
