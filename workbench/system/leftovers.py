"""Leaving no process and no data behind, even if this process is killed."""

import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from workbench.system.processes import start_group
from workbench.system.writing import make_private

_PREFIX, _SUFFIX = ".workbench-", ".spool"
_LOCK, _LOCKED = "lock", "locked"


@contextmanager
def _if_killed(script: str, argument: str) -> Iterator[None]:
    """If this process dies within the block, a shell runs `script`, with `argument` as $0."""
    words = ["/bin/sh", "-c", f"read -r _; {script}", argument]
    unheard = subprocess.DEVNULL
    with start_group(words, stdin=subprocess.PIPE, stdout=unheard, stderr=unheard) as shell:
        try:
            yield
        finally:
            shell.kill()


def dying_with_us(process: "subprocess.Popen[bytes]") -> AbstractContextManager[None]:
    """If this process dies within the block, so does the group that `start_group` gave."""
    return _if_killed('kill -KILL "-$0"', str(process.pid))


def private_listener(cleanup: ExitStack) -> socket.socket:
    """A listening socket that only this user's programs can reach, by its `getsockname()`."""
    # Among the temporary files, since a socket's path must be short.
    folder = private_folder(Path(tempfile.gettempdir()), cleanup)
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(str(folder / "socket"))
    listener.listen()
    return listener


def private_folder(parent: Path, cleanup: ExitStack) -> Path:
    """Make a hidden folder for this user alone, which goes when `cleanup` closes or on a kill."""
    _remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(_SUFFIX, _PREFIX, parent))
    make_private(folder)
    # The program is killed at the same moment, and may add a file during the first try.
    cleanup.enter_context(_if_killed('rm -rf "$0" || { sleep 1; rm -rf "$0"; }', str(folder)))
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    with suppress(OSError, NotImplementedError):  # Some file systems have no locks.
        cleanup.enter_context(FileLock(folder / _LOCK, timeout=0))
        (folder / _LOCKED).touch()
    return folder


def _remove_abandoned(parent: Path) -> None:
    """Remove the folders whose shell died too, as in a power cut or when a container is killed."""
    for folder in parent.glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(OSError, NotImplementedError):
            if not folder.is_symlink() and (folder / _LOCKED).exists():
                with FileLock(folder / _LOCK, timeout=0):
                    shutil.rmtree(folder)
