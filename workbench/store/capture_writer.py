"""Writing a capture file."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np

from workbench.model.errors import StoreError
from workbench.model.writing import replacing
from workbench.store.captures import (
    COLUMNS,
    HEADER,
    CaptureFile,
    Columns,
    HeaderRecord,
    KeptRecord,
    blob_name,
)


class CaptureWriter:
    def __init__(self, path: Path) -> None:
        self._archive = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        self._blobs: set[str] = set()

    def close(self) -> None:
        self._archive.close()

    def add_blob(self, data: bytes | memoryview) -> str:
        name = blob_name(data)
        if name not in self._blobs:
            self._blobs.add(name)
            self._add(f"blobs/{name}", data)
        return name

    def add_kept(self, index: int, kept: KeptRecord) -> None:
        self._add(f"dispatches/{index}.json", msgspec.json.encode(kept))

    def add_output(self, stream: str, data: bytes) -> None:
        self._add(stream, data)

    def add_warnings(self, warnings: list[str]) -> None:
        self._add("warnings.json", msgspec.json.encode(warnings))

    def add_tables(self, header: HeaderRecord, columns: Columns, pushes: list[bytes]) -> None:
        self._add(HEADER, msgspec.json.encode(header))
        self._add("pushes.json", msgspec.json.encode(pushes))
        for name, dtype in COLUMNS.items():
            self._add(f"columns/{name}", np.ascontiguousarray(columns[name], dtype).data)

    def _add(self, name: str, data: bytes | memoryview) -> None:
        with self._archive.open(name, "w", force_zip64=True) as entry:
            entry.write(data)


@contextmanager
def writing_capture(path: Path) -> Iterator[CaptureWriter]:
    """The file appears whole, or not at all."""
    try:
        with replacing(path) as partial, closing(CaptureWriter(partial)) as writer:
            yield writer
    except OSError as fault:
        raise StoreError(f"Cannot write {path}: {fault.strerror}.") from None


def refuse_overwriting(path: Path) -> None:
    """Raise unless the path is free, empty, or a capture that this release reads."""
    if path.exists() and not (path.is_file() and os.path.getsize(path) == 0):
        CaptureFile(path)
