"""The parent's side of a worker: it enforces deadlines, and explains a death."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from typing import IO, Any

from workbench.errors import CrashError, TimedOutError
from workbench.system.cancelling import IsCancelled
from workbench.system.channel import Channel
from workbench.system.paths import import_path
from workbench.system.processes import ending_in_words, kill_group, last_words, quoted, start_group

START_TIMEOUT_S = 120.0
_GRACE_S = 0.3
_LISTEN_S = 0.05


def _stop(
    process: "subprocess.Popen[bytes]", owner: int, *files: IO[bytes] | socket.socket
) -> None:
    if os.getpid() == owner:  # A fork of the parent must leave its workers alone.
        if process.returncode is None:
            kill_group(process)
        # A process stuck in the kernel's driver may linger; subprocess reaps it later.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.5)
    for file in files:
        file.close()


class Worker:
    """A child process. `role` names it in errors, as in "The compiler crashed".

    It starts in the function `main` of the module that `module` names.
    An interrupted call has `grace_s` to end by itself.
    """

    def __init__(
        self,
        role: str,
        module: str,
        environment: Mapping[str, str] | None = None,
        share: Sequence[int] = (),
        python: Sequence[str] = (sys.executable,),
        grace_s: float = _GRACE_S,
    ) -> None:
        self.role, self._grace_s = role, grace_s
        ours, theirs = socket.socketpair()
        program = (
            f"import sys; sys.path[:] = {import_path()!r}; "
            f"from {module} import main; main({theirs.fileno()}, {os.getpid()})"
        )
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed by stop()
        with theirs:
            self.process = start_group(
                [*python, "-S", "-P", "-c", program],
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                pass_fds=(theirs.fileno(), *share),
                env={**os.environ, **(environment or {})},
            )
        assert self.process.stdin is not None
        self.channel = Channel(ours)
        files = (ours, self._log, self.process.stdin)
        self._finalizer = weakref.finalize(self, _stop, self.process, os.getpid(), *files)
        self.alive = True

    def take_output(self) -> str:
        """What was printed since the last call of this. A later crash's message leaves it out."""
        self._log.seek(0)
        printed = self._log.read()
        self._log.seek(self._log.truncate(0))
        return printed.decode(errors="replace")

    def stop(self) -> None:
        self.alive = False
        self._finalizer()

    def call(
        self,
        method: str,
        arguments: tuple[Any, ...],
        timeout_s: float,
        is_cancelled: IsCancelled | None = None,
    ) -> Any:
        """The method's result. A worker that dies or overruns is gone afterwards.

        So is one that works on once it is `is_cancelled`. That raises KeyboardInterrupt.
        """
        channel = self.channel
        waiting = False
        result: Any
        try:
            channel.send((method, arguments))
            waiting = True
            answered = (
                self._wait(timeout_s, is_cancelled) if is_cancelled else channel.wait(timeout_s)
            )
            waiting = False
            succeeded, result = channel.receive() if answered else (False, None)
        except (EOFError, ConnectionError):
            raise self._death() from None
        except BaseException:
            self._recover(waiting)
            raise
        if succeeded:
            return result
        if not answered:
            self.stop()
            raise TimedOutError(
                f"{self.role} was still working after {timeout_s:g} s and was stopped. "
                "Raise the option compiler.timeout_s if it needs longer."
            )
        raise result

    def _wait(self, timeout_s: float, is_cancelled: IsCancelled) -> bool:
        """Whether an answer came in time. A cancelled call gets a moment to spare the worker."""
        deadline = time.monotonic() + timeout_s
        while (left := deadline - time.monotonic()) > 0:
            is_last = is_cancelled()
            if self.channel.wait(min(self._grace_s if is_last else _LISTEN_S, left)):
                return True
            if is_last:
                self.stop()
                raise KeyboardInterrupt
        return False

    def _recover(self, waiting: bool) -> None:
        """After Ctrl-C, keep a worker that is about to answer, and with it the user's buffers."""
        answered = False
        try:
            with contextlib.suppress(EOFError, ConnectionError):
                if waiting and self.alive and self.channel.wait(self._grace_s):
                    fault = self.channel.receive()[1]
                    answered = getattr(fault, "status", "") not in FATAL
        finally:
            if not answered:
                self.stop()

    def _death(self) -> CrashError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        code = self.process.returncode or 0
        said = quoted(last_words(self._log))
        self.stop()
        how = ending_in_words(code, -code)
        return CrashError(f"{self.role} crashed ({how}). The next call restarts it.{said}")


FATAL = ("timed_out", "crashed", "device_lost")
"""The statuses of errors after which a worker cannot be trusted."""
