"""Standard output and error that neither fail nor wait, whatever their reader does."""

import io
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

_CHUNK_BYTES = 1 << 16
_MOST_BACKLOG_BYTES = 64 << 20
_POLL_S, _STALL_S = 0.005, 2.0


class Outlet(io.RawIOBase):
    """A stream whose writes a thread passes on. What a closed or full one refuses is dropped."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        # Not through the buffer, whose lock a stalled thread would still hold when Python exits.
        self._raw = getattr(stream.buffer, "raw", stream.buffer)
        self.may_reach_terminal = not stream.seekable()
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0
        self._changed = threading.Condition()
        threading.Thread(target=self._pass_on, name="workbench-outlet", daemon=True).start()

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, data: Any) -> int:
        whole = bytes(data)
        with self._changed:
            for at in range(0, len(whole), _CHUNK_BYTES):
                self._backlog.append(whole[at : at + _CHUNK_BYTES])
            self._backlog_bytes += len(whole)
            self._changed.notify_all()
        return len(whole)

    def close(self) -> None:
        with self._changed:
            super().close()
            self._changed.notify_all()

    @property
    def is_backed_up(self) -> bool:
        """Whether its reader is so far behind that the writer should pause."""
        return self._backlog_bytes > _MOST_BACKLOG_BYTES

    def drain(self, deadline: float) -> None:
        """Wait until all is passed on; or, past the monotonic `deadline`, its reader stalls."""
        with self._changed:
            while self._backlog:
                if not self._changed.wait(_STALL_S) and time.monotonic() > deadline:
                    return

    def _pass_on(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._backlog or self.closed)
                if self.closed:
                    return
                rest = self._backlog[0]
            with suppress(OSError, ValueError):
                while rest:
                    if (count := self._raw.write(rest)) is None:  # It is set not to block.
                        time.sleep(_POLL_S)
                    rest = rest[count:]
            with self._changed:
                self._backlog_bytes -= len(self._backlog.popleft())
                self._changed.notify_all()


@contextmanager
def standard_outlets() -> Iterator[dict[str, Outlet]]:
    """Send `sys.stdout` and `sys.stderr` through outlets, which are yielded by those names.

    What has not been drained by the end of the block is dropped.
    """
    out = Outlet(sys.stdout)
    # One for both keeps their order.
    error = out if _is_one_file(sys.stdout, sys.stderr) else Outlet(sys.stderr)
    with (
        _as_text(out, sys.stdout) as out_text,
        _as_text(error, sys.stderr) as error_text,
        redirect_stdout(out_text),
        redirect_stderr(error_text),
    ):
        yield {"stdout": out, "stderr": error}


def _as_text(outlet: Any, like: TextIO) -> TextIO:
    return io.TextIOWrapper(outlet, like.encoding, "backslashreplace", write_through=True)


def _is_one_file(one: TextIO, other: TextIO) -> bool:
    try:
        return os.path.sameopenfile(one.fileno(), other.fileno())
    except OSError:
        return False
