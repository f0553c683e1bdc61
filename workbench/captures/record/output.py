"""What the program writes. It is held in memory, so that a full disk cannot fail the program."""

import os
import time
from collections.abc import Mapping
from contextlib import ExitStack

from workbench.captures.record.outlets import Outlet
from workbench.captures.record.progress import ProgressLine
from workbench.system.pipes import abandon, read_within, roomy_pipe

STREAMS = ("stdout", "stderr")
MOST_OUTPUT_BYTES = 64 << 20

_BURST_BYTES = 1 << 14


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
        self._pipes[stream], inlet = roomy_pipe()
        cleanup.callback(os.close, inlet)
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
        if (data := read_within(self._pipes[stream], 0)) is None:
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
        """Stop reading. A pipe that is still open has a writer that outlives the program."""
        self.take_rest()
        while self._pipes:
            abandon(self._pipes.popitem()[1])
