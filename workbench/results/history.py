"""Keeping results in a file, and reading them back on any machine."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec

from workbench.errors import ArgumentError
from workbench.results.database import Database, Entry
from workbench.results.records import TRIALS, Record, plain
from workbench.results.result import (
    MACHINE,
    DataFrame,
    Displayable,
    Result,
    make_frame,
    result_class,
)
from workbench.system.files import user_path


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


class StoredResult(NamedTuple):
    id: int
    result: Result
    run: Run | None
    """None if Python stored it, or format version 1 did."""


_runs_of_read: WeakKeyDictionary[Result, Run] = WeakKeyDictionary()
"""The run of each result that was read. It goes with a copy, so a failed run stays no baseline."""


class History(Displayable):
    """A file of results. It is created if it does not exist, unless `create` is False."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self.database = Database(user_path(path), create)

    @property
    def path(self) -> Path:
        return self.database.path

    def add(self, result: Result, run: Run | None = None) -> int:
        """Store a result with its source, options, device, driver and compiler. Gives its id."""
        if not isinstance(result, Result):
            raise ArgumentError(
                f"Expected a result, such as a measurement, not a {type(result).__name__}."
            )
        for each in result.reported():
            each.complete()
        record = result.to_record()
        trials = {str(index): row for index, row in enumerate(record.pop(TRIALS, ()))}
        if run := run or _runs_of_read.get(result):
            record["run"] = plain(run)
        return self.database.add(result.kind, result.name, record, trials).id

    def __getitem__(self, id: int) -> Any:
        """The result with this id. Negative numbers count back from the newest."""
        return self._restored(self._entry(id)).result

    def __iter__(self) -> Iterator[Any]:
        return (each.result for each in self.stored())

    def __len__(self) -> int:
        return len(self.database.ids())

    def stored(self, ids: Sequence[int] = ()) -> Iterator[StoredResult]:
        """These results, each with its id and its run; or all of them, oldest first."""
        return map(self._restored, map(self._entry, ids) if ids else self.database.entries())

    @property
    def frame(self) -> DataFrame:
        """One row for each result."""
        rows = []
        for entry in self.database.entries():
            result = self._restored(entry).result
            origin = (result.origins() or [{}])[0]
            machine = {key: origin.get(key) for key in MACHINE}
            rows.append(entry._asdict() | machine | {"median_us": result.listed_time_us()})
        return make_frame(rows, ("id", "kind", "name", "created", "median_us", *MACHINE))

    @property
    def table(self) -> DataFrame:
        return self.frame[::-1].drop(columns=["driver", "compiler"])

    def _headline(self) -> str:
        return f"History in {self.path}, newest first"

    def _entry(self, id: int) -> Entry:
        if id < 0 and -id <= len(ids := self.database.ids()):
            id = ids[id]
        return self.database.entry(int(id))

    def _restored(self, entry: Entry) -> StoredResult:
        try:
            record = msgspec.convert(entry.record, Record) | {TRIALS: list(entry.trials.values())}
            result = result_class(str(entry.kind)).from_record(record)
            run = msgspec.convert(record.get("run"), Run | None)
        except (ValueError, msgspec.ValidationError) as fault:
            raise self.database.damage_to(entry.id, fault) from None
        if run is not None:
            _runs_of_read[result] = run
        return StoredResult(entry.id, result, run)


def database_at(store: Any) -> Database:
    """The file that the argument `store=` stands for."""
    if not isinstance(store, History | str | os.PathLike):
        raise ArgumentError(f"store takes a History or a path, not {store!r}.")
    return (store if isinstance(store, History) else History(store)).database
