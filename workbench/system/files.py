"""Reading text as people save it, and paths as they type them."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

from workbench.errors import WorkbenchError

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


@lru_cache(maxsize=1024)  # A library reads most of its files twice.
def decode(data: bytes) -> str:
    """Text from UTF-8, UTF-16, UTF-32 or Latin-1 bytes, normalised as by `clean`."""
    return clean(data.decode(encoding_of(data), errors="replace"))


def encoding_of(data: bytes) -> str:
    if data.isascii() and b"\0" not in data:  # Nearly every source; UTF-16 and 32 have zeros.
        return "utf-8"
    import chardet  # Slow to import, and workers never decode.

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"


def clean(text: str) -> str:
    """`text` with LF line ends, and without byte-order marks or a DOS end-of-file mark."""
    text = text.replace("\ufeff", "").rstrip("\x1a")
    if "\r" not in text:
        return text
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def working_folder() -> str:
    """The current folder. It is empty once deleted, so that absolute paths still work."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


def user_path(path: str | os.PathLike[str]) -> Path:
    """The path with ~ expanded as a shell does it: `~report.html` is a file's name."""
    return Path(os.path.expanduser(path))


def distinct_endings(paths: Sequence[str | Path]) -> list[str]:
    """The files' names, with as many of their folders as it takes to tell them apart."""
    parts = [PurePath(each).parts for each in paths]
    depth = 1
    while len({each[-depth:] for each in parts}) < len(set(parts)):
        depth += 1
    return [str(PurePath(*each[-depth:])) for each in parts]


def read_bytes(path: str | Path, error: type[WorkbenchError]) -> bytes:
    """The file's content; `error` says why it cannot be had."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError as fault:
        raise error(f"Cannot read {path}: {fault.strerror}.") from None


def read_toml(path: Path, error: type[WorkbenchError]) -> dict[str, Any]:
    """The tables of a TOML file; `error` names the file and the line of a fault."""
    import tomllib  # Slow to import, and most processes read none.

    text = decode(read_bytes(path, error))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as fault:
        line = re.search(r"line (\d+)", str(fault))
        shown = quoted_line(text, int(line[1])) if line else ""
        raise error(f"{path} is not valid TOML: {fault}.{shown}") from None


def quoted_line(text: str, number: int) -> str:
    """A sentence that shows a line with its tabs and odd spaces spelled out."""
    lines = text.split("\n")
    return f" Line {number} reads {lines[number - 1][:100]!r}." if 0 < number <= len(lines) else ""
