"""Filling a folder of the cache so that an interrupted or concurrent run breaks nothing."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.errors import SetupError
from workbench.system.paths import cache_dir
from workbench.system.writing import make_link

Say = Callable[[str], None]

_COMPLETE = ".complete"


@contextmanager
def setup_lock(part: str, say: Say) -> Iterator[None]:
    """Keep other set-ups out of one part. The system releases the lock if this one is killed."""
    # Not at the top: its import can add an audit hook, which slows every `id()` in the process.
    from filelock import FileLock, Timeout

    lock = FileLock(cache_dir() / f"{part}.lock")
    try:
        cache_dir().mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another set-up to finish the same part ({part}) ...")
        lock.acquire()
    except OSError as fault:
        raise SetupError(
            f"Cannot write to {cache_dir()}: {fault.strerror}. "
            "Point WORKBENCH_CACHE_DIR at a writable folder."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def new_version(link: Path) -> Iterator[Path]:
    """Give a new folder to fill, then point `link` at it in one step. Hold `setup_lock`.

    Complete older folders stay, because a running notebook may still load from them.
    """
    link.parent.mkdir(parents=True, exist_ok=True)
    for old in link.parent.iterdir():
        if not old.is_symlink() and not (old / _COMPLETE).exists():
            shutil.rmtree(old, ignore_errors=True)
    folder = link.with_name(os.urandom(4).hex())
    folder.mkdir()
    try:
        yield folder
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    (folder / _COMPLETE).touch()
    make_link(link, folder.name)
