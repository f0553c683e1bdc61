"""Running the user's program to its end, to a deadline or to an interrupt."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from workbench.model.errors import ArgumentError
from workbench.store.captures import Ending
from workbench.toolchain.search import private_lavapipe
from workbench.workers.devices import found_devices

STREAMS = ("stdout", "stderr")

_OWN_NAMING = {"GGML_VK_DEBUG_MARKERS": "1"}
"""What makes programs name their pipelines and label their work."""
_DRIVER_VARIABLES = {"VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES"}
_MOST_OUTPUT_BYTES = 64 << 20
_POLL_S, _GRACE_S = 0.005, 2.0


class Invocation(NamedTuple):
    command: list[str]
    env: Mapping[str, str]
    """What is added to this process's environment."""
    cwd: Path | None
    timeout_s: float | None
    in_terminal: bool
    """Whether it reads this process's input, and its output is shown as it comes."""


class Ended(NamedTuple):
    returncode: int
    by: Ending
    wall_s: float


def environment_for(invocation: Invocation) -> dict[str, str]:
    """Where the system has no Vulkan device, the program is offered the workbench's lavapipe."""
    given = {**_OWN_NAMING, **os.environ, **invocation.env}
    lavapipe = None if _DRIVER_VARIABLES & given.keys() else private_lavapipe()
    if lavapipe and all(each.driver.manifest for each in found_devices()):
        given["VK_ADD_DRIVER_FILES"] = str(lavapipe)
    return given


def run_program(
    invocation: Invocation, environment: Mapping[str, str], spool: Path, serve: Callable[[], None]
) -> Ended:
    """Its output goes to files in `spool`. `serve` is called again and again meanwhile."""
    with ExitStack() as files:
        stdout, stderr = (files.enter_context(open(spool / each, "ab")) for each in STREAMS)
        unseen = [files.enter_context(open(spool / each, "rb")) for each in STREAMS]

        def show() -> None:
            for source, target in zip(unseen, (sys.stdout, sys.stderr), strict=True):
                if invocation.in_terminal:
                    shutil.copyfileobj(source, target.buffer)
                    target.buffer.flush()

        started = time.monotonic()
        try:
            # In its own session, so that it and its children can be stopped together.
            process = subprocess.Popen(
                invocation.command,
                stdin=None if invocation.in_terminal else subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=environment,
                cwd=invocation.cwd,
                start_new_session=True,
            )
        except (OSError, ValueError) as fault:
            raise ArgumentError(f"Cannot start {invocation.command[0]}: {fault}.") from None
        files.enter_context(_tied_to_this_process(process.pid, spool))
        by: Ending = "exit"
        try:
            while process.poll() is None and by == "exit":
                serve()
                show()
                time.sleep(_POLL_S)
                if invocation.timeout_s and time.monotonic() - started > invocation.timeout_s:
                    by = "timeout"
        except KeyboardInterrupt:
            by = "interrupt"
        finally:
            wall_s = time.monotonic() - started
            if process.returncode is None:
                _stop(process)
        show()
    return Ended(-signal.SIGKILL if process.returncode is None else process.returncode, by, wall_s)


@contextmanager
def _tied_to_this_process(group: int, spool: Path) -> Iterator[None]:
    """If this process is killed, as by a restart of the kernel, a shell clears up after it."""
    words = ["/bin/sh", "-c", 'read -r _; kill -KILL "-$0"; rm -rf "$1"', str(group), str(spool)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, start_new_session=True) as shell:
        try:
            yield
        finally:
            shell.kill()


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """First as Ctrl-C would. A process that is stuck in the kernel's driver may outlast both."""
    for each in (signal.SIGINT, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, each)
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            process.wait(_GRACE_S)


def output_in(spool: Path, stream: str) -> bytes:
    """What the program wrote; the end of it, if that is very much."""
    with open(spool / stream, "rb") as file:
        skipped = max(os.path.getsize(spool / stream) - _MOST_OUTPUT_BYTES, 0)
        file.seek(skipped)
        mark = f"[The first {skipped:,} bytes are left out.]\n" if skipped else ""
        return mark.encode() + file.read(_MOST_OUTPUT_BYTES)


def how_it_ended(returncode: int, by: Ending) -> str:
    """It completes "The program ..."."""
    if by != "exit":
        return "was stopped at its time limit" if by == "timeout" else "was interrupted"
    if returncode < 0:
        return f"was killed by signal {-returncode} ({signal.strsignal(-returncode)})"
    return f"exited with status {returncode}"
