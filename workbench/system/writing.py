"""Writing files whole or not at all, and for their owner's eyes only."""

import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workbench.errors import WorkbenchError

PRIVATE, PRIVATE_FOLDER = 0o600, 0o700
"""The modes of what is new. Results hold users' shaders, and captures their weights and prompts."""


def make_private(path: Path) -> None:
    with suppress(PermissionError):  # FAT has no modes.
        path.chmod(PRIVATE_FOLDER if path.is_dir() else PRIVATE)


def make_link(link: Path, target: str | Path) -> None:
    """Make `link` lead to `target`. One that exists is changed in a single step."""
    pending = link.with_name(f"{os.urandom(4).hex()}.link")
    pending.symlink_to(target)
    pending.replace(link)


def claim_room(descriptor: int, start: int, nbytes: int) -> None:
    """Take a part of a file from the disk now, so that writing it cannot fail for lack of room."""
    os.posix_fallocate(descriptor, start, nbytes)


def path_of(descriptor: int) -> Path:
    """Where an open file is now, however it or its folders have been renamed."""
    return Path(os.readlink(f"/proc/self/fd/{descriptor}"))


def write_bytes(path: Path, data: bytes, error: type[WorkbenchError]) -> None:
    """Write atomically; `error` says why that could not be done."""
    with reporting_failure(path, error):
        write_atomically(path, data)


@contextmanager
def reporting_failure(path: Path, error: type[WorkbenchError]) -> Iterator[None]:
    """Turn the block's `OSError` into an `error` that says why `path` cannot be written."""
    try:
        yield
    except OSError as fault:
        raise error(f"Cannot write {path}: {fault.strerror}.") from None


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` to `path` in the way of `replacing`."""
    with replacing(path) as partial:
        partial.write_bytes(data)


@contextmanager
def replacing(path: Path, staging: Path | None = None) -> Iterator[Path]:
    """Give an empty file to write, whose content goes to `path` if the block ends well.

    A new file is private. One that exists keeps its mode, its owner and its links, and a pipe or
    a device stays one. Where a rename keeps all that, a reader sees the old or the new whole.
    The empty file lies in `staging`, if that is given, which is a folder within `staging_folder`.
    """
    refuse_unwritable(path)
    folder = staging_folder(path)
    descriptor, name = tempfile.mkstemp(".part", ".", staging or folder)
    os.close(descriptor)
    partial = Path(name)
    try:
        make_private(partial)
        yield partial
        _put_in_place(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def refuse_unwritable(path: Path) -> None:
    """Raise `OSError` for a folder, a loop of links, or a read-only file."""
    old = _status_of(path)
    if old is None or _descriptor_named_by(path) is not None:
        return
    if stat.S_ISDIR(old.st_mode):
        raise IsADirectoryError(errno.EISDIR, "it is a folder", str(path))
    if not os.access(path, os.W_OK):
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


def _status_of(path: Path) -> os.stat_result | None:
    """The file's status, or None. Unlike `Path.exists`, it raises for a loop of links."""
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _descriptor_named_by(path: Path) -> int | None:
    """The descriptor of this process that a path such as /dev/stdout leads to, if any."""
    while path.is_symlink():
        if os.path.realpath(path.parent) == os.path.realpath("/proc/self/fd"):
            return int(path.name)
        path = path.parent / path.readlink()
    return None


def _put_in_place(partial: Path, path: Path) -> None:
    old, target = _status_of(path), Path(os.path.realpath(path))
    if old is None:
        partial.replace(target)
    elif (descriptor := _descriptor_named_by(path)) is not None:
        # It may be a log that is being added to, which a new file or a new offset would spoil.
        with open(partial, "rb") as source, open(descriptor, "wb", closefd=False) as stream:
            shutil.copyfileobj(source, stream)
    elif not _take_place_of(target, old, partial):
        _copy_into(partial, path)


def _take_place_of(target: Path, old: os.stat_result, partial: Path) -> bool:
    """Rename `partial` to `target`, with that file's owner, mode and access list.

    False if that would change what the file is, or cannot be done, as for one that is mounted.
    """
    # In a shared folder for temporary files, the old mode could show the content to others.
    is_beside = target.parent in Path(os.path.realpath(partial)).parents
    if not stat.S_ISREG(old.st_mode) or old.st_nlink > 1 or not is_beside:
        return False
    try:
        os.chown(partial, old.st_uid, old.st_gid)
        shutil.copystat(target, partial)
        os.utime(partial)
        partial.replace(target)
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
                claim_room(target.fileno(), old.st_size, size - old.st_size)
            except OSError:
                target.truncate(old.st_size)
                raise
        shutil.copyfileobj(source, target)
        if stat.S_ISREG(old.st_mode):
            target.truncate(size)
