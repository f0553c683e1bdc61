"""Reading other programs' output without being held up by them."""

import fcntl
import os
import select
import subprocess
import threading
from contextlib import suppress

from workbench.system.processes import start_group

_PIPE_BYTES = 1 << 20


def roomy_pipe() -> tuple[int, int]:
    """The ends to read and to write. It is large, so that a burst does not make the writer wait."""
    reading, writing = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return reading, writing


def read_within(pipe: int, timeout_s: float, most_bytes: int = _PIPE_BYTES) -> bytes | None:
    """The bytes that come first: none at the end of the stream, and None if time runs out."""
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    return os.read(pipe, min(most_bytes, _PIPE_BYTES)) if poll.poll(timeout_s * 1000) else None


def abandon(pipe: int) -> None:
    """Close a pipe whose writer lives on. A `cat` takes it over, or SIGPIPE would kill that."""
    unheard = subprocess.DEVNULL
    sink = start_group(["/bin/sh", "-c", "exec cat"], stdin=pipe, stdout=unheard, stderr=unheard)
    threading.Thread(target=sink.wait, daemon=True).start()
    os.close(pipe)
