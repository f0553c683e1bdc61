"""Writing a capture file."""

import io
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from workbench.captures.file import reader
from workbench.errors import StoreError
from workbench.system.writing import claim_room, refuse_unwritable, reporting_failure

_CHUNK_BYTES = 4 << 20
_ENTRY_BYTES = 160
"""The most that one entry takes in the archive's directory."""
_WARNINGS_BYTES, _REFUSAL_BYTES = 8192, 64
"""Allowances, once compressed."""


def packed_tables(
    columns: reader.Columns,
    pushes: list[bytes],
    modules: Iterable[bytes],
    output: Mapping[str, bytes],
) -> bytes:
    """An archive of all but a capture's header, warnings and data. A writer starts from it."""
    entries: dict[str, bytes | memoryview] = {"pushes.json": msgspec.json.encode(pushes), **output}
    for name, dtype in reader.COLUMNS.items():
        entries[f"columns/{name}"] = np.ascontiguousarray(columns[name], dtype).data
    entries |= {f"blobs/{reader.blob_name(each)}": each for each in modules}
    packed = io.BytesIO()
    with _archive_in(packed, "w") as archive:
        for name, data in entries.items():
            with archive.open(name, "w", force_zip64=True) as entry:
                entry.write(data)
    return packed.getvalue()


def _archive_in(file: Any, mode: Literal["w", "a"]) -> zipfile.ZipFile:
    return zipfile.ZipFile(file, mode, zipfile.ZIP_DEFLATED, compresslevel=1)


class _RoomyFile(io.FileIO):
    """A file whose writes fail unless `spare_bytes` after them can be claimed too."""

    spare_bytes = 0
    _claimed = 0

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        needed = self.tell() + len(rest) + self.spare_bytes
        if self.spare_bytes and needed > self._claimed:
            claim_room(self.fileno(), self._claimed, needed - self._claimed)
            self._claimed = needed
        while rest:
            rest = rest[super().write(rest) :]
        return len(data)


class CaptureWriter:
    """Adds data to `tables`. It keeps the room to finish, so a full disk costs only data.

    That room is for a header like `header`, which may come to refuse `chosen_count` dispatches.
    """

    def __init__(
        self, path: Path, tables: bytes, header: reader.HeaderRecord, chosen_count: int
    ) -> None:
        self._file = _RoomyFile(path, "w+")
        self._between_chunks: Callable[[], None] = lambda: None
        try:
            self._file.write(tables)
            self._archive = _archive_in(self._file, "a")
        except OSError:
            self._file.close()
            raise
        self._header_bytes = (
            len(msgspec.json.encode(header)) + _WARNINGS_BYTES + chosen_count * _REFUSAL_BYTES
        )

    def close(self) -> None:
        with self._file, suppress(OSError):  # Only an archive that was not finished is still open.
            self._archive.close()

    def add_blob(self, data: bytes | memoryview) -> str:
        name = reader.blob_name(data)
        if f"blobs/{name}" not in self._archive.NameToInfo:
            self._add(f"blobs/{name}", data)
        return name

    def add_kept(self, index: int, kept: reader.KeptRecord) -> None:
        self._add(f"dispatches/{index}.json", msgspec.json.encode(kept))

    @contextmanager
    def all_or_nothing(self, between_chunks: Callable[[], None]) -> Iterator[None]:
        """Take back the block's entries if it raises, as `between_chunks` may make it do."""
        archive = self._archive
        count, end = len(archive.filelist), archive.start_dir
        self._between_chunks = between_chunks
        try:
            yield
        except BaseException:
            while len(archive.filelist) > count:
                del archive.NameToInfo[archive.filelist.pop().filename]
            archive.start_dir = end
            raise

    def finish(self, header: reader.HeaderRecord, warnings: list[str]) -> None:
        self._file.spare_bytes = 0
        self._archive.writestr(reader.HEADER, msgspec.json.encode(header))
        self._archive.writestr("warnings.json", msgspec.json.encode(warnings))
        self._archive.close()
        self._file.truncate()

    def _add(self, name: str, data: bytes | memoryview) -> None:
        self._file.spare_bytes = self._header_bytes + _ENTRY_BYTES * len(self._archive.filelist)
        whole = memoryview(data)
        with self._archive.open(name, "w", force_zip64=True) as entry:
            for at in range(0, len(whole), _CHUNK_BYTES):
                self._between_chunks()
                entry.write(whole[at : at + _CHUNK_BYTES])


def capture_to_overwrite(path: Path) -> reader.CaptureFile | None:
    """The capture at `path`, or None if that is free or empty. Raises for anything else."""
    with reporting_failure(path, StoreError):
        refuse_unwritable(path)
    if not path.exists():
        return None
    if not path.is_file():
        raise StoreError(
            f"{path} is a pipe or a device, and a capture must be read back. Name a file."
        )
    return reader.CaptureFile(path) if os.path.getsize(path) else None
