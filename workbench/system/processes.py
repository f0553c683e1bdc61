"""Starting, limiting and stopping processes, and saying how one ended."""

import os
import resource
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, NoReturn

from workbench.system.host import IS_LINUX

KILLED = -signal.SIGKILL
"""The return code of a process that `kill_group` ended."""
_LAST_WORDS_BYTES = 600

# Between a command's words and the line that a user types for it.
split_command, join_command = shlex.split, shlex.join


def run_captured(command: Sequence[Any], **how: Any) -> "subprocess.CompletedProcess[str]":
    """Run a tool that needs no input, and keep what it prints, as text."""
    return subprocess.run(command, input="", capture_output=True, errors="replace", **how)


def start_group(command: Sequence[str], **how: Any) -> "subprocess.Popen[bytes]":
    """As `Popen`, in a process group of its own, which the terminal's Ctrl-C does not reach."""
    return subprocess.Popen(command, start_new_session=True, **how)


def interrupt_group(process: "subprocess.Popen[bytes]") -> None:
    """Do to a process of `start_group`, and to its children, what Ctrl-C would."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGINT)


def kill_group(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def through_shell(line: str) -> list[str]:
    """A command that runs a user's shell `line`, and passes on the words that are added to it."""
    return ["sh", "-c", f'{line} "$@"', "sh"]


def become(command: list[str]) -> NoReturn:
    """Replace this process with another program, which then gets the terminal's signals."""
    sys.stdout.flush()
    os.execv(command[0], command)


def limit_memory(nbytes: int) -> None:
    """Limit this process's address space. Only Linux enforces that."""
    if IS_LINUX:
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (nbytes if hard < 0 else min(nbytes, hard), hard))


def is_running(process: int) -> bool:
    """Whether it still runs. One that only waits to be reaped has no executable."""
    return os.path.exists(f"/proc/{process}/exe")


def ending_in_words(status: int, signal_number: int) -> str:
    """The name of the signal with that number; or, if there is none, the exit status."""
    if signal_number not in set(signal.Signals):
        return f"exit status {status}"
    name = signal.Signals(signal_number).name
    return f"{name}, perhaps for lack of memory" if signal_number == signal.SIGKILL else name


def fatal_signal(returncode: int) -> str:
    """Such as "signal 11 (Segmentation fault)". Empty if the process ended by itself."""
    return f"signal {-returncode} ({signal.strsignal(-returncode)})" if returncode < 0 else ""


def last_words(log: IO[bytes]) -> str:
    """As much of the end of a log as is worth quoting. A process may still be writing to it."""
    start = max(os.fstat(log.fileno()).st_size - _LAST_WORDS_BYTES, 0)
    return os.pread(log.fileno(), _LAST_WORDS_BYTES, start).decode(errors="replace")


def quoted(said: str) -> str:
    """A sentence, with a leading space, that gives what a process said; or nothing."""
    return f" It said: {said.strip()}" if said.strip() else ""
