"""An explorer's work on disk, so that it outlives the kernel.

Each explorer that has any work owns one folder, which it keeps locked. `work.json` holds what is in
the editor, and each attempt has a compressed JSON file. The paths in them are relative to the root
of all kept work, so that a project can be moved or copied with it. All of it is private. gzip
notices damage to an attempt, and a checksum that to `work.json`.
"""

import gzip
import json
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import replace

from workbench.api.stored import record_as_it_is, restored
from workbench.exploring.attempts import Attempt, Rematch
from workbench.exploring.documents import Texts
from workbench.exploring.state import State
from workbench.inspection.inspection import with_assembly_alone
from workbench.measuring.ratios import Ratio
from workbench.model.errors import StoreError, WorkbenchError
from workbench.model.records import plain
from workbench.model.writing import PRIVATE, write_atomically
from workbench.store.history_format import FORMAT_VERSION as HISTORY_VERSION

FORMAT_VERSION = 1
_WORK, _LOCK, _CHECKSUM = "work.json", "lock", "crc32"
_PRIVATE_FOLDER = 0o700
_DAMAGE = (OSError, ValueError, EOFError, zlib.error)

_MOST_ATTEMPTS = 100_000
_MOST_ATTEMPT_BYTES = 128 << 20
_MOST_ATTEMPT_VALUES = 4_000_000


class Marks(msgspec.Struct, frozen=True):
    """What tells that two explorers are of one shader. Any of them will do."""

    path: str | None
    cell: str | None
    digest: str

    def match(self, other: "Marks") -> bool:
        if self.path or other.path:
            return self.path == other.path
        return self.digest == other.digest or bool(self.cell and self.cell == other.cell)


class Desk(msgspec.Struct, kw_only=True):
    """All of the work but its attempts."""

    format_version: int = FORMAT_VERSION
    marks: Marks
    updated: str
    state: State
    source: str
    includes: Texts
    """These two are the files that the edits in `state` were made on."""
    attempts: Annotated[int, msgspec.Meta(le=_MOST_ATTEMPTS)]
    baseline: int | None
    is_pinned: bool = False
    """Whether the user chose that baseline."""


class _RematchRecord(msgspec.Struct):
    rival: int
    ratio: float
    low: float
    high: float
    margin: float


class _AttemptRecord(msgspec.Struct, kw_only=True):
    history_version: int = HISTORY_VERSION
    """The results are records of a history file of this format."""
    sitting: str
    number: int
    created: str
    changes: str
    state: State
    includes: Texts
    status: str
    message: str
    refusals: list[str]
    measurement: dict[str, Any] | None
    inspections: list[dict[str, Any]]
    soundness: dict[str, Any] | None
    rematch: _RematchRecord | None
    differs_from: int | None = None


Texted = TypeVar("Texted", Desk, _AttemptRecord)


class Kept(NamedTuple):
    folder: Path
    desk: Desk


class Shelf:
    """The kept work on one shader, and this explorer's own place among it."""

    def __init__(self, root: Path, name: str, path: str | None, cell: str | None, digest: str):
        self._root = os.path.realpath(root)
        self._shelf = root / re.sub(r"[^\w-]", "_", name)[:80]
        self.marks = Marks(path and self._relative(path), cell, digest)
        self.folder = self._shelf / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"
        self._lock = _lock_of(self.folder)

    def offers(self) -> tuple[list[Kept], list[str]]:
        """What no running explorer holds, newest first; and why any other cannot be offered."""
        found, faults = [], []
        for path in self._shelf.glob(f"*/{_WORK}"):
            try:
                with _lock_of(path.parent):
                    desk = _desk_in(path)
            except Timeout:
                continue
            except _DAMAGE as fault:
                faults.append(f"The work in {path.parent} was left as it is: {fault}")
                continue
            if self.marks.match(desk.marks):
                found.append(Kept(path.parent, desk))
        return sorted(found, key=lambda each: each.desk.updated, reverse=True), faults

    @property
    def is_on_disk(self) -> bool:
        """Whether this explorer's folder has been made, and has not been deleted since."""
        return self._lock.is_locked and os.path.exists(self.folder / _LOCK)

    def write(self, desk: Desk, attempts: list[Attempt]) -> None:
        with _writing(self.folder):
            if not self.is_on_disk:
                self._make_folder()
            try:
                for each in attempts:
                    data = gzip.compress(json.dumps(self._plain(_record_of(each))).encode(), 1)
                    write_atomically(self.folder / f"attempt-{each.number}.json.gz", data)
            finally:  # What was typed may fit on a disk that has no room for an attempt.
                content = self._plain(desk)
                content[_CHECKSUM] = _checksum(content)
                write_atomically(self.folder / _WORK, json.dumps(content).encode())

    def _make_folder(self) -> None:
        self.close()
        for folder in (self._shelf.parent, self._shelf, self.folder):
            folder.mkdir(_PRIVATE_FOLDER, parents=True, exist_ok=True)
        if not (ignore := self._shelf / ".gitignore").exists():
            write_atomically(ignore, b"*\n")
        self._lock.acquire()

    def take(self, kept: Kept) -> tuple[Desk, dict[int, Attempt], list[str]]:
        """Go on in that folder. Gives its work, and why any attempt could not be read."""
        lock = _lock_of(kept.folder)
        with _writing(kept.folder), lock:
            try:
                desk = _with_paths(_desk_in(kept.folder / _WORK), self._absolute)
            except _DAMAGE as fault:
                raise StoreError(f"The work in {kept.folder} was left as it is: {fault}") from None
            with suppress(PermissionError):  # Some file systems have no modes.
                kept.folder.chmod(_PRIVATE_FOLDER)  # A copy of it may be open to all.
            lock.acquire()  # Once more, to outlast this block.
        self.close()
        self.folder, self._lock = kept.folder, lock
        attempts: dict[int, Attempt] = {}
        faults = []
        for number in range(1, desk.attempts + 1):
            path = kept.folder / f"attempt-{number}.json.gz"
            try:
                content = _compressed_json(path)
                record = _with_paths(msgspec.convert(content, _AttemptRecord), self._absolute)
                attempts[number] = _attempt_from(record, attempts)
            except _DAMAGE as fault:
                faults.append(f"Attempt {number} could not be read from {path}: {fault}")
        return desk, attempts, faults

    def close(self) -> None:
        self._lock.release(force=True)

    def _plain(self, record: Texted) -> Any:
        return plain(_with_paths(record, self._relative))

    def _relative(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(path), self._root)

    def _absolute(self, path: str) -> str:
        return os.path.realpath(os.path.join(self._root, path))


def _compressed_json(path: Path) -> Any:
    """The content of an attempt's file. Raises `ValueError` before it takes much memory."""
    with gzip.open(path) as file:
        text = file.read(_MOST_ATTEMPT_BYTES + 1)
    # Python needs far more for a value than its text takes.
    if len(text) > _MOST_ATTEMPT_BYTES or sum(map(text.count, b",[{")) > _MOST_ATTEMPT_VALUES:
        raise ValueError(
            f"It is over the limit of {_MOST_ATTEMPT_BYTES >> 20} MiB and "
            f"{_MOST_ATTEMPT_VALUES:,} values."
        )
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("It is nested too deeply.") from None


def _with_paths(record: Texted, convert: Callable[[str], str]) -> Texted:
    edits = {convert(path): text for path, text in record.state.edits.items()}
    includes = {convert(path): text for path, text in record.includes.items()}
    return replace(record, state=replace(record.state, edits=edits), includes=includes)


def discard(folder: Path) -> None:
    if folder.exists():
        with _writing(folder), _lock_of(folder):
            shutil.rmtree(folder)


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder / _LOCK, timeout=0, mode=PRIVATE, thread_local=False)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise StoreError(f"Another explorer has the work in {folder} open.") from None
    except OSError as fault:
        raise StoreError(f"Cannot keep the work in {folder}: {fault.strerror}.") from None


def _desk_in(path: Path) -> Desk:
    content = json.loads(path.read_bytes())
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(f"It has format version {version}, and needs a newer shader-workbench.")
    stated = content.pop(_CHECKSUM, None) if isinstance(content, dict) else None
    if stated is not None and stated != _checksum(content):
        raise ValueError(f"{_WORK} is damaged: its checksum does not match.")
    return msgspec.convert(content, Desk)


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content).encode())


def _record_of(attempt: Attempt) -> _AttemptRecord:
    def stored(result: Any) -> Any:
        return result and record_as_it_is(result)

    met = attempt.rematch
    return _AttemptRecord(
        sitting=attempt.sitting,
        number=attempt.number,
        created=attempt.created,
        changes=attempt.changes,
        state=attempt.state,
        includes=dict(attempt.includes),
        status=attempt.status,
        message=str(attempt.error or ""),
        refusals=attempt.refusals,
        measurement=stored(attempt.measurement),
        inspections=[stored(with_assembly_alone(each)) for each in attempt.inspections],
        soundness=stored(attempt.soundness),
        rematch=None if met is None else _RematchRecord(met.rival.number, *met.ratio, met.margin),
        differs_from=attempt.differs_from.number if attempt.differs_from else None,
    )


def _attempt_from(record: _AttemptRecord, earlier: dict[int, Attempt]) -> Attempt:
    def result(kind: str, stored: Any) -> Any:
        return stored and restored(kind, stored)

    error = None
    if record.status != "ok":
        error = WorkbenchError(record.message)
        error.status = record.status
    met, rematch = record.rematch, None
    if met is not None and met.rival in earlier:
        rematch = Rematch(earlier[met.rival], Ratio(met.ratio, met.low, met.high), met.margin)
    return Attempt(
        rematch=rematch,
        differs_from=earlier.get(record.differs_from or 0),
        sitting=record.sitting,
        number=record.number,
        created=record.created,
        changes=record.changes,
        state=record.state,
        sought=record.includes,
        error=error,
        refusals=record.refusals,
        measurement=result("measurement", record.measurement),
        inspections=[result("inspection", each) for each in record.inspections],
        soundness=result("soundness", record.soundness),
    )
