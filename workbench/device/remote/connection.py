"""A running ssh or adb, as a stream of bytes that gives up on silence, and explains its end."""

import os
import re
import subprocess
import tempfile
from contextlib import suppress

from workbench.device.addresses import RemoteAddress
from workbench.device.remote.shells import command_for
from workbench.system.pipes import read_within
from workbench.system.processes import ending_in_words, last_words, quoted
from workbench.text import printable

ENDED = "workbench-agent ended with"
"""The shell on the device says this, and the exit status, when the agent has ended."""
_SIGNALLED = 128


class SilenceError(Exception):
    """Nothing came in time."""


class Connection:
    """Runs a script on another machine. It is in the worker's process group, and ends with it."""

    def __init__(self, address: RemoteAddress, script: str) -> None:
        self.address = address
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the worker
        self._process = subprocess.Popen(
            command_for(address, script),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
        )
        assert self._process.stdin is not None and self._process.stdout is not None
        self._input, self._output = self._process.stdin.fileno(), self._process.stdout.fileno()

    def write(self, data: bytes | bytearray) -> None:
        """Send all of `data`. If the other end is gone, the next read says so."""
        left = memoryview(data)
        with suppress(BrokenPipeError):
            while left:
                left = left[os.write(self._input, left) :]

    def read(self, count: int, silence_s: float) -> bytearray:
        """Receive exactly `count` bytes. Raises `EOFError` or `SilenceError`."""
        data = bytearray()
        while len(data) < count:
            if (more := read_within(self._output, silence_s, count - len(data))) is None:
                raise SilenceError
            if not more:
                raise EOFError
            data += more
        return data

    def kill(self) -> None:
        self._process.kill()

    def last_words(self) -> tuple[str | None, str]:
        """How the agent ended, if that was reported; and a sentence with all else that was said."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        said, _, status = printable(last_words(self._log)).partition(ENDED)
        if not (found := re.match(r" (\d{1,3})\b", status)):
            return None, quoted(said)
        code = int(found[1])
        return ending_in_words(code, code - _SIGNALLED), quoted(said)
