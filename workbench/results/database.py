"""The history file: SQLite, with each result as JSON.

It uses SQLite's rollback journal, not a write-ahead log, so that it is one file whenever no write
is under way and can be shared over a network file system.
"""

import json
import os
import sqlite3
import stat
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from workbench.errors import StoreError
from workbench.results import history_format
from workbench.results.history_format import APPLICATION_ID, FORMAT_VERSION, checksum, put_row
from workbench.results.records import Record
from workbench.system.files import working_folder
from workbench.system.writing import PRIVATE

_BUSY_TIMEOUT_S = 60
_EMPTY = 0
"""The version of a file that holds nothing at all."""
_FAULTS_OF_THE_MACHINE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
)


class Revision(NamedTuple):
    """The state of a stored result when it was read or written, by which a change is noticed."""

    id: int
    checksum: str
    """Empty in a file of an older format."""


class Entry(NamedTuple):
    id: int
    kind: str
    name: str
    created: str
    record: Record
    trials: dict[str, Record]
    revision: Revision


class Database:
    """A history file, as JSON records by id.

    It opens a connection for each operation, so that any thread or process may use the file.
    Each write is one transaction. Reading leaves the file as it is, whatever its format.
    """

    def __init__(self, path: Path, create: bool) -> None:
        self.path = Path(working_folder(), path)
        if not os.path.exists(self.path):
            if not create:
                raise StoreError(f"There is no history file {path}.")
            self._create_file()
        if not self.path.is_file():
            raise StoreError(f"{self.path} is {_what_is(self.path)}, so it cannot hold a history.")
        try:
            with self._transaction() as (db, version):
                if (fault := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                    raise self._damaged(" ".join(fault.split()))
        except StoreError as refusal:
            raise StoreError(f"{refusal} It was left untouched.") from None
        if create and version == _EMPTY:
            with self._writing():
                pass

    def refuse_read_only(self) -> None:
        """Raise unless it can be written. SQLite also needs a journal beside it."""
        real = self.path.resolve()
        for place in (real, real.parent):
            if not os.access(place, os.W_OK):
                raise StoreError(f"Cannot write {self.path}: {place} is read-only.")

    def add(
        self,
        kind: str,
        name: str,
        record: Record,
        trials: Mapping[str, Record],
        key: str | None = None,
    ) -> Revision:
        """Store a result with its trials, wholly or not at all. `under` finds it by `key`."""
        created = datetime.now(UTC).isoformat(timespec="seconds")
        name = name.encode(errors="backslashreplace").decode()  # A file's name may not be UTF-8.
        with self._writing() as db:
            self._check_count(db)
            db.execute("UPDATE totals SET result_count = result_count + 1")
            id = _next_id(db, "results")
            columns = (kind, name, created, key, _put_trials(db, id, trials), json.dumps(record))
            return Revision(id, put_row(db, "results", id, *columns))

    def update(
        self, revision: Revision, record: Record, trials: Mapping[str, Record], whole: bool
    ) -> Revision | None:
        """Replace a result's record, and add or replace these trials; with `whole`, keep no other.

        It gives None, and changes nothing, if another writer has changed the result since.
        """
        with self._writing() as db:
            row = db.execute("SELECT * FROM results WHERE id = ?", (revision.id,)).fetchone()
            if row is None or checksum(*row[:-1]) != revision.checksum:
                return None
            if whole:
                db.execute("DELETE FROM trials WHERE result = ?", (revision.id,))
            count = (0 if whole else row[5]) + _put_trials(db, revision.id, trials)
            written = put_row(db, "results", *row[:5], count, json.dumps(record))
            return Revision(revision.id, written)

    def ids(self) -> list[int]:
        """The id of every result, oldest first."""
        with self._transaction() as (db, version):
            if version == _EMPTY:
                return []
            if version == FORMAT_VERSION:
                self._check_count(db)
            return [id for (id,) in db.execute("SELECT id FROM results ORDER BY id")]

    def entries(self) -> Iterator[Entry]:
        """Every result, oldest first."""
        return map(self.entry, self.ids())

    def under(self, key: str) -> Iterator[Entry]:
        """The results that were added with this key, newest first."""
        with self._transaction() as (db, version):
            if version == _EMPTY:
                return iter(())
            ids = db.execute("SELECT id FROM results WHERE key = ? ORDER BY id DESC", (key,))
            return map(self.entry, [id for (id,) in ids])

    def entry(self, id: int) -> Entry:
        """The result with this id. Damage to another one does not matter."""
        with self._transaction() as (db, version):
            try:
                found = None if version == _EMPTY else _read(db, id, version)
            except ValueError as fault:
                raise self.damage_to(id, fault) from None
        if found is not None:
            return found
        if id in self.ids():
            raise self.damage_to(id, "it cannot be found")
        list(self.entries())  # One of them is damaged if this id was changed.
        raise StoreError(f"{self.path} has no result {id}. See .frame for the ids.")

    def damage_to(self, id: int, why: object) -> StoreError:
        return StoreError(
            f"Result {id} in {self.path} is damaged ({why}). Others may still be read by their ids."
        )

    def _check_count(self, db: sqlite3.Connection) -> None:
        held = db.execute("SELECT id FROM results").fetchall()
        if db.execute("SELECT * FROM totals").fetchall() != [(len(held),)]:
            raise self._damaged("it does not hold as many results as were stored")

    def _damaged(self, why: object) -> StoreError:
        return StoreError(f"{self.path} is damaged ({why}).")

    def _create_file(self) -> None:
        """Create the file empty and private. SQLite would make it readable by all."""
        real = Path(os.path.realpath(self.path))
        try:
            real.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):  # Another process got there first.
                real.touch(PRIVATE, exist_ok=False)
            real.stat()
        except OSError as fault:
            raise StoreError(f"Cannot create {self.path}: {fault.strerror}.") from None

    def _version(self, db: sqlite3.Connection) -> int:
        """The file's format version. It refuses a file that is foreign or newer."""
        application, version, tables = (
            db.execute(query).fetchone()[0]
            for query in (
                "PRAGMA application_id",
                "PRAGMA user_version",
                "SELECT count(*) FROM sqlite_master",
            )
        )
        # SQLite takes a file of one byte for an empty one.
        if not (application or version or tables) and self.path.stat().st_size != 1:
            return _EMPTY
        if application != APPLICATION_ID:
            raise StoreError(f"{self.path} is not a Shader Workbench history, or is damaged.")
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self.path} has format version {version}, newer than this release's "
                f"{FORMAT_VERSION}; upgrade shader-workbench to open it. If no newer release wrote "
                "it, it is damaged."
            )
        if not history_format.tables_fit(db, version):
            raise self._damaged(f"its tables are not those of format version {version}")
        return int(version)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that first brings the file to this release's format."""
        with self._transaction(writes=True) as (db, version):
            if version == _EMPTY:
                history_format.create_tables(db)
            elif version < FORMAT_VERSION:
                history_format.migrate(db)
            yield db

    @contextmanager
    def _transaction(self, writes: bool = False) -> Iterator[tuple[sqlite3.Connection, int]]:
        """A connection, and the format that the file has now."""
        address = f"{self.path.absolute().as_uri()}?mode=rw"  # A deleted file is not made anew.
        try:
            with closing(
                sqlite3.connect(address, _BUSY_TIMEOUT_S, isolation_level=None, uri=True)
            ) as db:
                db.execute("PRAGMA synchronous = NORMAL")
                db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield db, self._version(db)
                db.execute("COMMIT")
        except (sqlite3.DatabaseError, UnicodeDecodeError) as fault:
            if getattr(fault, "sqlite_errorcode", 0) & 0xFF in _FAULTS_OF_THE_MACHINE:
                verb = "write" if writes else "read"
                raise StoreError(f"Cannot {verb} {self.path}: {fault}.") from None
            said = str(fault).partition(" with text ")[0]  # A whole record would follow.
            raise StoreError(f"{self.path} is damaged, or not a history file ({said}).") from None


def _what_is(path: Path) -> str:
    kinds = {stat.S_IFDIR: "a folder", stat.S_IFIFO: "a pipe", stat.S_IFSOCK: "a socket"}
    return kinds.get(stat.S_IFMT(path.stat().st_mode), "a device")


def _next_id(db: sqlite3.Connection, table: str) -> int:
    return int(db.execute(f"SELECT coalesce(max(id), 0) + 1 FROM {table}").fetchone()[0])


def _put_trials(db: sqlite3.Connection, result: int, trials: Mapping[str, Record]) -> int:
    """Write a result's trials, and give how many of them are new."""
    added = 0
    for key, trial in trials.items():
        query = "SELECT id FROM trials WHERE result = ? AND key = ?"
        held = db.execute(query, (result, key)).fetchone()
        added += held is None
        id = held[0] if held else _next_id(db, "trials")
        put_row(db, "trials", id, result, key, json.dumps(trial))
    return added


def _read(db: sqlite3.Connection, id: int, version: int) -> Entry | None:
    """A result with its trials. Raises `ValueError` if they are not what was stored."""
    db.row_factory = sqlite3.Row
    row = db.execute("SELECT * FROM results WHERE id = ?", (id,)).fetchone()
    if row is None:
        return None
    trials = db.execute("SELECT * FROM trials WHERE result = ? ORDER BY id", (id,)).fetchall()
    revision = Revision(id, "")
    if version == FORMAT_VERSION:
        if any(checksum(*each[:-1]) != each["checksum"] for each in (row, *trials)):
            raise ValueError("it does not match its checksum")
        if len(trials) != row["trial_count"]:
            raise ValueError(f"it has {len(trials)} of its {row['trial_count']} rows")
        revision = Revision(id, row["checksum"])
    return Entry(
        id,
        row["kind"],
        row["name"],
        row["created"],
        json.loads(row["record"]),
        {each["key"]: json.loads(each["record"]) for each in trials},
        revision,
    )
