"""What the program writes. It is held in memory, so that a full disk cannot fail the program."""

import os
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from workbench.captures.record.outlets import Outlet
from workbench.captures.record.progress import ProgressLine

STREAMS = ("stdout", "stderr")
MOST_OUTPUT_BYTES = 64 << 20

_PIPE_BYTES, _BURST_BYTES = 1 << 20, 1 << 14


class ProgramOutput:
    """A pipe for each stream, and the end of what came through it. `outlets` get all of it."""

    def __init__(
        self, outlets: Mapping[str, Outlet], progress: ProgressLine, cleanup: ExitStack
    ) -> None:
        self._outlets, self._progress = outlets, progress
        self._tails = {stream: bytearray() for stream in STREAMS}
        self._totals = dict.fromkeys(STREAMS, 0)
        self._pipes: dict[str, int] = {}
        cleanup.callback(self._let_go)

    def open_pipe(self, stream: str, cleanup: ExitStack) -> int:
        """The end for the program to write to, which `cleanup` closes."""
        import fcntl

        self._pipes[stream], inlet = os.pipe()
        cleanup.callback(os.close, inlet)
        os.set_blocking(self._pipes[stream], False)
        with suppress(OSError):  # So that a burst does not make the program wait.
            fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        return inlet

    def take(self, pause_s: float) -> None:
        """Take what has come, and pause if that was little. A reader far behind holds it up."""
        held_up = {name for name, outlet in self._outlets.items() if outlet.is_backed_up}
        streams = [each for each in self._pipes if each not in held_up]
        if sum(map(self._read, streams)) < _BURST_BYTES:
            time.sleep(pause_s)

    def take_rest(self) -> None:
        """Take what the program left in the pipes when it ended."""
        for each in list(self._pipes):
            self._read(each)

    def tail(self, stream: str, most_bytes: int) -> bytes:
        """The end of a stream, after a line that says how much is left out, if anything is."""
        kept = self._tails[stream][-most_bytes:]
        skipped = self._totals[stream] - len(kept)
        mark = f"[The first {skipped:,} bytes are left out.]\n" if skipped else ""
        return mark.encode() + kept

    @property
    def longest_bytes(self) -> int:
        return max(self._totals.values())

    def _read(self, stream: str) -> int:
        try:
            data = os.read(self._pipes[stream], _PIPE_BYTES)
        except BlockingIOError:
            return 0
        if not data:
            os.close(self._pipes.pop(stream))
            return 0
        self._totals[stream] += len(data)
        self._tails[stream] += data
        del self._tails[stream][:-MOST_OUTPUT_BYTES]
        if outlet := self._outlets.get(stream):
            if outlet.may_reach_terminal:
                self._progress.make_way(data)
            outlet.write(data)
        return len(data)

    def _let_go(self) -> None:
        """Give each pipe that is still in use to a `cat`, or SIGPIPE would kill its writer."""
        self.take_rest()
        while self._pipes:
            _, pipe = self._pipes.popitem()
            os.set_blocking(pipe, True)
            unheard = subprocess.DEVNULL
            sink = subprocess.Popen(
                ["/bin/sh", "-c", "exec cat"],
                stdin=pipe,
                stdout=unheard,
                stderr=unheard,
                start_new_session=True,
            )
            threading.Thread(target=sink.wait, daemon=True).start()
            os.close(pipe)
