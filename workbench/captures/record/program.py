"""Running the user's program to its end, to a deadline or to an interrupt."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from workbench.captures import runtimes
from workbench.captures.file.reader import Ending
from workbench.captures.record.outlets import Outlet
from workbench.captures.record.output import ProgramOutput
from workbench.device.devices import found_devices
from workbench.errors import ArgumentError
from workbench.system import processes
from workbench.system.interrupts import Interrupts
from workbench.system.leftovers import dying_with_us
from workbench.toolchain.search import private_lavapipe

_DRIVER_VARIABLES = {"VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES"}
_POLL_S, _GRACE_S = 0.005, 2.0


class Invocation(NamedTuple):
    command: list[str]
    env: Mapping[str, str]
    """What is added to this process's environment."""
    cwd: Path | None
    timeout_s: float | None
    outlets: Mapping[str, Outlet]
    """Where its streams are shown as they come. With any, it reads this process's input too."""


class Ended(NamedTuple):
    returncode: int
    by: Ending
    wall_s: float


def environment_for(invocation: Invocation) -> dict[str, str]:
    """The program's environment. It offers our lavapipe if the system has no Vulkan device."""
    given = {**runtimes.NAMING, **os.environ, **invocation.env}
    lavapipe = None if _DRIVER_VARIABLES & given.keys() else private_lavapipe()
    if lavapipe and all(each.driver.manifest for each in found_devices()):
        given["VK_ADD_DRIVER_FILES"] = str(lavapipe)
    return given


def run_program(
    invocation: Invocation,
    environment: Mapping[str, str],
    output: ProgramOutput,
    interrupts: Interrupts,
    serve: Callable[[], None],
) -> Ended:
    """Run it until it ends or is stopped. `serve` is called again and again meanwhile."""
    started = time.monotonic()
    process = _start(invocation, environment, output)
    by: Ending = "exit"
    with dying_with_us(process):
        try:
            while process.poll() is None and by == "exit":
                with suppress(KeyboardInterrupt):  # It stays pending.
                    serve()
                output.take(_POLL_S)
                if interrupts.received or interrupts.is_pending:
                    by = "interrupt"
                elif invocation.timeout_s and time.monotonic() - started > invocation.timeout_s:
                    by = "timeout"
        finally:
            wall_s = time.monotonic() - started
            if by != "exit" or process.returncode is None:
                _stop(process, output, interrupts)
    output.take_rest()
    return Ended(processes.KILLED if process.returncode is None else process.returncode, by, wall_s)


def _start(
    invocation: Invocation, environment: Mapping[str, str], output: ProgramOutput
) -> "subprocess.Popen[bytes]":
    try:
        with ExitStack() as inlets:
            return processes.start_group(
                invocation.command,
                stdin=None if invocation.outlets else subprocess.DEVNULL,
                stdout=output.open_pipe("stdout", inlets),
                stderr=output.open_pipe("stderr", inlets),
                env=environment,
                cwd=invocation.cwd,
            )
    except (OSError, ValueError) as fault:
        raise ArgumentError(f"Cannot start {invocation.command[0]}: {fault}.") from None


def _stop(
    process: "subprocess.Popen[bytes]", output: ProgramOutput, interrupts: Interrupts
) -> None:
    """Stop it as Ctrl-C would, and then kill it. A further interrupt cuts the wait short.

    A process that is stuck in the kernel's driver may outlast both.
    """
    for end in (processes.interrupt_group, processes.kill_group):
        interrupts.is_pending = False
        end(process)
        deadline = time.monotonic() + _GRACE_S
        while process.poll() is None and not interrupts.is_pending and time.monotonic() < deadline:
            output.take(_POLL_S)


def how_it_ended(returncode: int, by: Ending) -> str:
    """The rest of a sentence that begins "The program"."""
    if by != "exit":
        return "was stopped at its time limit" if by == "timeout" else "was interrupted"
    if signal := processes.fatal_signal(returncode):
        return f"was killed by {signal}"
    return f"exited with status {returncode}"
