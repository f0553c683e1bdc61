"""Writing files whole or not at all, and for their owner's eyes only."""

import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.model.errors import WorkbenchError

PRIVATE = 0o600
"""The mode of a new file. Results hold users' shaders, and captures their weights and prompts."""


def write_bytes(path: Path, data: bytes, error: type[WorkbenchError]) -> None:
    """Write atomically; `error` says why that could not be done."""
    try:
        write_atomically(path, data)
    except OSError as fault:
        raise error(f"Cannot write {path}: {fault.strerror}.") from None


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` to `path` in the way of `replacing`."""
    with replacing(path) as partial:
        partial.write_bytes(data)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give an empty file to write, whose content goes to `path` if the block ends well.

    A new file is private. One that exists keeps its mode, its owner and its links, and a pipe or
    a device stays one. Where a rename keeps all that, a reader sees the old or the new whole.
    """
    refuse_read_only(path)
    descriptor, name = tempfile.mkstemp(".part", ".", staging_folder(path))
    os.close(descriptor)
    partial = Path(name)
    try:
        yield partial
        target = Path(os.path.realpath(path))
        if not path.exists() or (
            partial.parent == target.parent and _take_on_identity(partial, path.stat())
        ):
            partial.replace(target)
        else:
            _copy_into(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def refuse_read_only(path: Path) -> None:
    """Raise `OSError` if `path` exists and may not be written, which a rename would not notice."""
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only", str(path))


def staging_folder(path: Path) -> Path:
    """The folder in which to put `path`'s content together: its own, made if need be.

    For a pipe, a device, or a file in a read-only folder, it is the one for temporary files.
    """
    folder = Path(os.path.realpath(path)).parent
    if path.exists() and not (path.is_file() and os.access(folder, os.W_OK)):
        return Path(tempfile.gettempdir())
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _take_on_identity(partial: Path, old: os.stat_result) -> bool:
    """Give `partial` the old file's owner and mode. False if it cannot take that file's place."""
    if not stat.S_ISREG(old.st_mode) or old.st_nlink > 1:
        return False
    try:
        os.chown(partial, old.st_uid, old.st_gid)
        os.chmod(partial, stat.S_IMODE(old.st_mode))
    except OSError:
        return False
    return True


def _copy_into(partial: Path, path: Path) -> None:
    """Overwrite `path` in place. Room is claimed first, so a full disk leaves the old content."""
    size = partial.stat().st_size
    with open(partial, "rb") as source, open(os.open(path, os.O_WRONLY), "wb") as target:
        old = os.fstat(target.fileno())
        if stat.S_ISREG(old.st_mode) and size > old.st_size:
            try:
                os.posix_fallocate(target.fileno(), old.st_size, size - old.st_size)
            except OSError:
                target.truncate(old.st_size)
                raise
        shutil.copyfileobj(source, target)
        if stat.S_ISREG(old.st_mode):
            target.truncate(size)
