"""Reading a zip archive whose sizes cannot be trusted. docs/limits.md states the limits."""

import io
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from workbench.settings import options

Decoded = TypeVar("Decoded")

_PIECE_BYTES = 1 << 20
_DIRECTORY_BYTES = 4 << 20
"""A list of entries may always be this long. A longer one is never over half of a real file."""
_MOST_RATIO = 32
"""What is at most this many times the size of its file is allowed, whatever an option says."""
_VALUE_BYTES = 64
"""About the most that Python adds to one value of JSON."""


class PastLimitError(Exception):
    """An archive exceeds a limit. The text completes a sentence that begins with its path."""


class _GuardedFile(io.FileIO):
    """Refuses one large read, which is how `zipfile` gets an archive's list of entries."""

    most_bytes = _DIRECTORY_BYTES

    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size > self.most_bytes:
            raise PastLimitError(
                f"is damaged: its list of entries takes {size:,} bytes, over the limit of "
                f"{self.most_bytes:,}"
            )
        return super().read(size)


class Archive:
    """An open zip file. No entry is inflated past its declared size: check that before reading."""

    def __init__(self, path: Path) -> None:
        self._file = _GuardedFile(path)
        self._opened_as = self._state()
        self.nbytes = path.stat().st_size
        self._file.most_bytes = max(_DIRECTORY_BYTES, self.nbytes // 2)
        self._zip = zipfile.ZipFile(self._file)

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def __contains__(self, name: str) -> bool:
        return name in self._zip.NameToInfo

    @property
    def was_overwritten(self) -> bool:
        """Whether the file has been changed in place since it was opened."""
        return self._state() != self._opened_as

    def _state(self) -> tuple[int, int]:
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns

    def size_of(self, name: str) -> int:
        return self._zip.getinfo(name).file_size

    def stored_size_of(self, name: str) -> int:
        return min(self._zip.getinfo(name).compress_size, self.nbytes)

    def check_size(self, what: str, nbytes: int, option: str) -> None:
        """Raise unless the option, which is in MiB, or the size of the file allows `nbytes`."""
        allowed_mb = options.current()[option]
        if nbytes > (most := max(allowed_mb << 20, _MOST_RATIO * self.nbytes)):
            raise PastLimitError(
                f"is too large to read: {what} would take at least {nbytes / 2**20:,.0f} MiB, over "
                f"the limit of {most >> 20:,} MiB. If you trust the file, raise the option {option}"
            )

    def read(self, name: str) -> memoryview:
        # Pages that are never written cost nothing, and a lack of memory shows at once.
        data, end = np.empty(self.size_of(name), np.uint8).data, 0
        for piece in self._pieces(name):
            data[end : end + len(piece)] = piece
            end += len(piece)
        return data.toreadonly()

    def json_text(self, name: str) -> bytearray:
        """The entry, if it will be within `store.max_table_mb` once it is decoded."""
        text, decoded_bytes = bytearray(), self.size_of(name)
        self.check_size(name, decoded_bytes, "store.max_table_mb")
        for piece in self._pieces(name):
            commas = int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord(",")))
            decoded_bytes += _VALUE_BYTES * commas
            self.check_size(f"{name}, once decoded,", decoded_bytes, "store.max_table_mb")
            text += piece
        return text

    def decoded(self, name: str, kind: type[Decoded]) -> Decoded:
        return msgspec.json.decode(self.json_text(name), type=kind)

    def _pieces(self, name: str) -> Iterator[bytes]:
        info = self._zip.getinfo(name)
        # zipfile inflates the other methods without any bound.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} has a method of compression other than deflate")
        left = info.file_size
        with self._zip.open(info) as entry:
            while piece := entry.read(_PIECE_BYTES):
                left -= len(piece)
                yield piece
        if left:
            raise ValueError(f"{name} is shorter than it says")
