"""The history file: SQLite, with each result as JSON.

It uses SQLite's rollback journal, not a write-ahead log, so that it is one file whenever no write
is under way and can be shared over a network file system.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from workbench.model.errors import StoreError
from workbench.model.files import working_folder

FORMAT_VERSION = 2
"""Version 2 only adds keys to records, so a file of version 1 is read as it is. The first write
marks it as version 2, since the release that made it would take the new keys for damage."""
_APPLICATION_ID = int.from_bytes(b"ShWb")
_BUSY_TIMEOUT_S = 60
_SCHEMA = (
    """CREATE TABLE results (
        id INTEGER PRIMARY KEY,
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        created TEXT NOT NULL,
        key TEXT UNIQUE,
        record TEXT NOT NULL
    )""",
    """CREATE TABLE trials (
        id INTEGER PRIMARY KEY,
        result INTEGER NOT NULL REFERENCES results (id),
        key TEXT NOT NULL,
        record TEXT NOT NULL,
        UNIQUE (result, key)
    )""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
)

Record = dict[str, Any]
"""JSON. The layers above give it its type."""


class Entry(NamedTuple):
    id: int
    kind: str
    name: str
    created: str
    record: Record


class Database:
    """Opens a connection for each operation, so that any thread or process may use the file."""

    def __init__(self, path: Path, create: bool) -> None:
        self.path = Path(working_folder(), path)
        if not create and not path.is_file():
            raise StoreError(f"There is no history file {path}.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as fault:
            raise StoreError(f"Cannot create {path}: {fault.strerror}.") from None
        with self._transaction("DEFERRED") as db:
            empty = self._check(db)
        if empty:
            with self._transaction("IMMEDIATE") as db:
                # Another process may have got there first.
                for statement in _SCHEMA if self._check(db) else ():
                    db.execute(statement)

    def _check(self, db: sqlite3.Connection) -> bool:
        """Refuse a file that is foreign, newer or damaged. True if it holds nothing at all."""
        application, version, tables = (
            db.execute(query).fetchone()[0]
            for query in (
                "PRAGMA application_id",
                "PRAGMA user_version",
                "SELECT count(*) FROM sqlite_master",
            )
        )
        if not (application or version or tables) and self.path.stat().st_size != 1:
            return True
        if application != _APPLICATION_ID:
            raise self._refusal("is not a Shader Workbench history")
        if version > FORMAT_VERSION:
            raise self._refusal(
                f"has format version {version}, newer than this release's {FORMAT_VERSION}; "
                "upgrade shader-workbench to open it"
            )
        if (fault := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise self._refusal(f"is damaged ({' '.join(fault.split())})")
        return False

    def _refusal(self, why: str) -> StoreError:
        return StoreError(f"{self.path} {why}. It was left untouched.")

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, _BUSY_TIMEOUT_S, isolation_level=None)) as db:
                db.execute("PRAGMA synchronous = NORMAL")
                db.execute(f"BEGIN {mode}")
                yield db
                if mode == "IMMEDIATE":
                    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                db.execute("COMMIT")
        except sqlite3.OperationalError as fault:
            raise self._refusal(f"cannot be used ({fault})") from None
        except (sqlite3.DatabaseError, ValueError) as fault:
            raise self._refusal(f"is damaged, or not a history file ({fault})") from None

    def add(self, kind: str, name: str, record: Mapping[str, Any], key: str | None = None) -> int:
        """The result's id. One with the same `key` is updated, and keeps its trials."""
        created = datetime.now(UTC).isoformat(timespec="seconds")
        with self._transaction("IMMEDIATE") as db:
            cursor = db.execute(
                "INSERT INTO results (kind, name, created, key, record) VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT (key) DO UPDATE SET record = excluded.record",
                (kind, name, created, key, json.dumps(record)),
            )
            if key is not None:
                return int(db.execute("SELECT id FROM results WHERE key = ?", (key,)).fetchone()[0])
            return int(cursor.lastrowid or 0)

    def put_trials(self, result: int, records: Mapping[str, Record]) -> None:
        with self._transaction("IMMEDIATE") as db:
            db.executemany(
                "INSERT INTO trials (result, key, record) VALUES (?, ?, ?) "
                "ON CONFLICT (result, key) DO UPDATE SET record = excluded.record",
                [(result, key, json.dumps(record)) for key, record in records.items()],
            )

    def trials(self, result: int) -> dict[str, Record]:
        with self._transaction("DEFERRED") as db:
            rows = db.execute(
                "SELECT key, record FROM trials WHERE result = ? ORDER BY id", (result,)
            )
            return {key: json.loads(record) for key, record in rows}

    def under(self, key: str) -> tuple[Record, dict[str, Record]]:
        """The record and the trials of the result with this key; empty if there is none."""
        with self._transaction("DEFERRED") as db:
            found = db.execute("SELECT id, record FROM results WHERE key = ?", (key,)).fetchone()
            record = json.loads(found[1]) if found else {}
        return record, self.trials(found[0]) if found else {}

    def retire(self, key: str) -> None:
        """Keep the result with this key as it is, and leave the key to a new one."""
        with self._transaction("IMMEDIATE") as db:
            db.execute("UPDATE results SET key = NULL WHERE key = ?", (key,))

    def entries(self, result: int | None = None) -> list[Entry]:
        """Every result, oldest first; or the one with this id."""
        query = "SELECT id, kind, name, created, record FROM results WHERE id = coalesce(?, id)"
        with self._transaction("DEFERRED") as db:
            rows = db.execute(f"{query} ORDER BY id", (result,))
            return [
                Entry(id, kind, name, at, json.loads(record)) for id, kind, name, at, record in rows
            ]
