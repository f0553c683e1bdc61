"""Keeping results in a file, and reading them back on any machine."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import msgspec

from workbench.api.stored import Stored, kind_of, origins, record_of, restored, trials_of
from workbench.errors import ArgumentError
from workbench.measure.comparison import Comparison
from workbench.results.database import Database, Entry
from workbench.results.records import plain
from workbench.results.result import Result, make_frame
from workbench.system.files import user_path
from workbench.tuning.sweep_result import Sweep

if TYPE_CHECKING:
    from pandas import DataFrame


class Run(msgspec.Struct, kw_only=True):
    """What the command line notes beside a result, so that a later run finds its baseline."""

    source: str
    """The job file or folder, relative to the working folder; or an operator's or shader's name."""
    absolute: str
    problem: str
    """A digest of a job's inputs, or of how a folder was compiled."""
    only: tuple[str, ...] = ("*",)
    """Patterns of the names of the shaders that were inspected."""
    lines: bool = False
    assembly: bool = False
    """Whether a survey was asked for with its costs by line, and with its machine code."""
    failed: bool = False
    why_failed: str = ""


_runs_of_read: WeakKeyDictionary[Stored, Run | None] = WeakKeyDictionary()
"""The run of each result that was read. It goes with a copy, so a failed run stays no baseline."""


class History(Result):
    """A file of results. It is created if it does not exist, unless `create` is False."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self._database = Database(user_path(path), create)

    @property
    def path(self) -> Path:
        return self._database.path

    def add(self, result: Stored) -> int:
        """Store a result with its source, options, device, driver and compiler. Gives its id."""
        kind_of(result)  # Raises for what cannot be stored.
        return add_run(self, result, _runs_of_read.get(result))

    def __getitem__(self, id: int) -> Stored:
        """The result with this id. Negative numbers count back from the newest."""
        return self._restored(self._entry(id))[0]

    def __iter__(self) -> Iterator[Stored]:
        return (result for result, _ in runs_in(self))

    def __len__(self) -> int:
        return len(self._database.ids())

    @property
    def frame(self) -> DataFrame:
        """One row for each result."""
        rows = []
        for entry in self._database.entries():
            result, _ = self._restored(entry)
            origin = (origins(result) or [{}])[0]
            row: dict[str, object] = {
                key: origin.get(key) for key in ("device", "driver", "compiler")
            }
            row |= {
                "id": entry.id,
                "kind": entry.kind,
                "name": entry.name,
                "created": entry.created,
            }
            rows.append(row | {"median_us": _time_of(result)})
        columns = ("id", "kind", "name", "created", "median_us", "device", "driver", "compiler")
        return make_frame(rows, columns)

    def _entry(self, id: int) -> Entry:
        if id < 0 and -id <= len(ids := self._database.ids()):
            id = ids[id]
        return self._database.entry(int(id))

    def _restored(self, entry: Entry) -> tuple[Stored, Run | None]:
        try:
            result = restored(entry.kind, entry.record, entry.trials.values())
            run = _runs_of_read[result] = msgspec.convert(entry.record.get("run"), Run | None)
            return result, run
        except (ValueError, msgspec.ValidationError) as fault:
            raise self._database.damage_to(entry.id, fault) from None

    def _headline(self) -> str:
        return f"History in {self.path}, newest first"

    @property
    def table(self) -> DataFrame:
        return self.frame[::-1].drop(columns=["driver", "compiler"])


def _time_of(result: Stored) -> float | None:
    """Of a sweep or a comparison, the winner's. One that has several devices has none."""
    if isinstance(result, Sweep):
        winners = result.ledger.winners()
        return winners[0].median_us if len(winners) == 1 else None
    if isinstance(result, Comparison):
        return min(each.median_us for each in result.measurements.values())
    return getattr(result, "median_us", None)


def add_run(history: History, result: Stored, run: Run | None) -> int:
    kind = kind_of(result)
    record = plain(record_of(result)) | ({"run": plain(run)} if run else {})
    return history._database.add(kind, result.name, record, trials_of(result)).id


def runs_in(history: History) -> Iterator[tuple[Stored, Run | None]]:
    """Oldest first. A result that Python stored, or format version 1 did, has no run."""
    return map(history._restored, history._database.entries())


def runs_by_id(history: History, ids: Sequence[int]) -> list[tuple[int, Stored, Run | None]]:
    """These results, each with its id and its run; all of them if no id is given."""
    entries = map(history._entry, ids) if ids else history._database.entries()
    return [(entry.id, *history._restored(entry)) for entry in entries]


def database_at(store: Any) -> Database:
    if not isinstance(store, History | str | os.PathLike):
        raise ArgumentError(f"store takes a History or a path, not {store!r}.")
    return (store if isinstance(store, History) else History(store))._database
