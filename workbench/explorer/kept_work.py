"""An explorer's work on disk, so that it outlives the kernel.

Each explorer that has any work owns one folder, which it keeps locked. `work.json` holds what is in
the editor, and each attempt has a compressed JSON file. The paths in them are relative to the root
of all kept work, so that a project can be moved or copied with it. All of it is private.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from workbench.errors import StoreError
from workbench.explorer import kept_records
from workbench.explorer.attempts import Attempt
from workbench.system.writing import PRIVATE, PRIVATE_FOLDER, make_private, write_atomically

_WORK, _LOCK = "work.json", "lock"


class KeptWork(NamedTuple):
    folder: Path
    record: kept_records.WorkRecord


class WorkStore:
    """The folders of kept work on one shader. `folder` is the one that this explorer writes."""

    def __init__(self, root: Path, name: str, path: str | None, cell: str | None, digest: str):
        self._root = os.path.realpath(root)
        self._shader_folder = root / re.sub(r"[^\w-]", "_", name)[:80]
        self.identity = kept_records.ShaderIdentity(path and self._relative(path), cell, digest)
        self.folder = (
            self._shader_folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"
        )
        self._lock = _lock_of(self.folder)

    def offers(self) -> tuple[list[KeptWork], list[str]]:
        """The work that no running explorer holds, newest first, and why any could not be read."""
        found, faults = [], []
        for path in self._shader_folder.glob(f"*/{_WORK}"):
            try:
                with _lock_of(path.parent):
                    work = kept_records.read_work(path)
            except Timeout:
                continue
            except kept_records.DAMAGE as fault:
                faults.append(f"The work in {path.parent} was left as it is: {fault}")
                continue
            if self.identity.match(work.marks):
                found.append(KeptWork(path.parent, work))
        return sorted(found, key=lambda each: each.record.updated, reverse=True), faults

    @property
    def is_on_disk(self) -> bool:
        """Whether this explorer's folder has been made, and has not been deleted since."""
        return self._lock.is_locked and os.path.exists(self.folder / _LOCK)

    def write(self, work: kept_records.WorkRecord, attempts: list[Attempt]) -> None:
        with _writing(self.folder):
            if not self.is_on_disk:
                self._make_folder()
            try:
                for each in attempts:
                    data = kept_records.attempt_bytes(each, self._relative)
                    write_atomically(self.folder / f"attempt-{each.number}.json.gz", data)
            finally:  # What was typed may fit on a disk that has no room for an attempt.
                write_atomically(self.folder / _WORK, kept_records.work_bytes(work, self._relative))

    def _make_folder(self) -> None:
        self.close()
        for folder in (self._shader_folder.parent, self._shader_folder, self.folder):
            folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        if not (ignore := self._shader_folder / ".gitignore").exists():
            write_atomically(ignore, b"*\n")
        self._lock.acquire()

    def take(self, kept: KeptWork) -> tuple[kept_records.WorkRecord, dict[int, Attempt], list[str]]:
        """Move to the folder of `kept`. Gives its record, its attempts, and why any is missing."""
        lock = _lock_of(kept.folder)
        with _writing(kept.folder), lock:
            try:
                work = kept_records.with_paths(
                    kept_records.read_work(kept.folder / _WORK), self._absolute
                )
            except kept_records.DAMAGE as fault:
                raise StoreError(f"The work in {kept.folder} was left as it is: {fault}") from None
            make_private(kept.folder)  # A copy of it may be open to all.
            lock.acquire()  # Once more, to outlast this block.
        self.close()
        self.folder, self._lock = kept.folder, lock
        attempts: dict[int, Attempt] = {}
        faults = []
        for number in range(1, work.attempts + 1):
            path = kept.folder / f"attempt-{number}.json.gz"
            try:
                attempts[number] = kept_records.read_attempt(path, self._absolute, attempts)
            except kept_records.DAMAGE as fault:
                faults.append(f"Attempt {number} could not be read from {path}: {fault}")
        return work, attempts, faults

    def close(self) -> None:
        self._lock.release(force=True)

    def _relative(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(path), self._root)

    def _absolute(self, path: str) -> str:
        return os.path.realpath(os.path.join(self._root, path))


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
