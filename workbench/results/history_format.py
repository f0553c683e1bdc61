"""The tables of a history file, their checksums, and the migration from older formats."""

import hashlib
import sqlite3

FORMAT_VERSION = 3
"""Version 2 added keys to records. Version 3 adds checksums, and counts of the rows."""
APPLICATION_ID = int.from_bytes(b"ShWb")

_TABLES = (
    """CREATE TABLE results (
        id INTEGER PRIMARY KEY,
        kind TEXT NOT NULL,
        name TEXT NOT NULL,
        created TEXT NOT NULL,
        key TEXT,
        trial_count INTEGER NOT NULL,
        record TEXT NOT NULL,
        checksum TEXT NOT NULL
    )""",
    """CREATE TABLE trials (
        id INTEGER PRIMARY KEY,
        result INTEGER NOT NULL REFERENCES results (id),
        key TEXT NOT NULL,
        record TEXT NOT NULL,
        checksum TEXT NOT NULL,
        UNIQUE (result, key)
    )""",
    "CREATE TABLE totals (result_count INTEGER NOT NULL)",
)


def checksum(*columns: object) -> str:
    """The checksum of a row, from all of its other columns in order."""
    return hashlib.sha256("\0".join(map(str, columns)).encode()).hexdigest()


def put_row(db: sqlite3.Connection, table: str, *columns: object) -> str:
    """Write a row in place of any with its id, and give its checksum."""
    own = checksum(*columns)
    db.execute(f"REPLACE INTO {table} VALUES ({'?, ' * len(columns)}?)", (*columns, own))
    return own


def tables_fit(db: sqlite3.Connection, version: int) -> bool:
    """Whether the tables are those of this version, so that a changed number is noticed."""
    present = {sql for (sql,) in db.execute("SELECT sql FROM sqlite_master")}
    if version == FORMAT_VERSION:
        return present.issuperset(_TABLES)
    return version in (1, 2) and present.isdisjoint(_TABLES)


def create_tables(db: sqlite3.Connection) -> None:
    for statement in _TABLES:
        db.execute(statement)
    db.execute("INSERT INTO totals VALUES (0)")
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def migrate(db: sqlite3.Connection) -> None:
    """Bring version 1 or 2 up to date, within the caller's transaction. No record changes."""
    results = db.execute(
        "SELECT id, kind, name, created, key, "
        "(SELECT count(*) FROM trials WHERE result = results.id), record FROM results"
    ).fetchall()
    trials = db.execute("SELECT id, result, key, record FROM trials").fetchall()
    db.execute("DROP TABLE trials")
    db.execute("DROP TABLE results")
    create_tables(db)
    for row in results:
        put_row(db, "results", *row)
    for row in trials:
        put_row(db, "trials", *row)
    db.execute("UPDATE totals SET result_count = ?", (len(results),))
