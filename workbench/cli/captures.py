"""The commands that make and compare captures."""

import math
import os
import sys
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from workbench.captures import capturing
from workbench.captures.capture import Capture
from workbench.captures.record.outlets import standard_outlets
from workbench.captures.record.recording import NoDispatchError
from workbench.cli.console import complain, show
from workbench.errors import ArgumentError, WorkbenchError
from workbench.runnables.compiling import load
from workbench.system.files import user_path
from workbench.system.interrupts import endings_as_interrupts, ignoring_endings

_STOPPED = {"timeout": 124, "interrupt": 130}
"""As `timeout` and shells have it."""


def is_capture(path: Path) -> bool:
    return path.suffix.lower() == ".wbc" or (path.is_file() and zipfile.is_zipfile(path))


def capture(
    command: Annotated[list[str], typer.Argument(help="The program and its arguments.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The capture to write.")],
    data: Annotated[
        str, typer.Option(help="Whose data is kept: first, none, or indices such as 7,12.")
    ] = "first",
    timeout: Annotated[float | None, typer.Option(help="Stop it after so many seconds.")] = None,
    replace: Annotated[
        list[str] | None, typer.Option(help="NAME=FILE runs this shader instead. Repeat it.")
    ] = None,
    rtol: Annotated[
        float | None, typer.Option(help="The relative error that a replacement may have.")
    ] = None,
    atol: Annotated[
        float | None, typer.Option(help="The absolute error that a replacement may have.")
    ] = None,
    max_dispatch_mb: Annotated[
        float, typer.Option(help="The most data of one dispatch, in MiB.")
    ] = capturing.MAX_DISPATCH_MB,
    max_total_mb: Annotated[
        float, typer.Option(help="The most data of all, in MiB.")
    ] = capturing.MAX_TOTAL_MB,
) -> None:
    """Run a program, record its dispatches and rank its shaders.

    It exits as the program did, but with 2 if a replacement gave a wrong answer.
    """
    words = [each.strip() for each in data.split(",")]
    chosen = list(map(int, words)) if all(each.isdecimal() for each in words) else data
    selection = capturing.selection_of(chosen, max_dispatch_mb, max_total_mb)
    invocation = capturing.invocation_of(command, None, None, timeout)
    shaders = {}
    for name, _, file in (each.rpartition("=") for each in replace or ()):
        if not name:
            raise ArgumentError(f"--replace takes NAME=FILE, not {file!r}.")
        if name in shaders:
            raise ArgumentError(f"--replace names {name} twice.")
        shaders[name] = load(file)
    _refuse_own_streams(output)
    deadline = time.monotonic() + (timeout or math.inf)
    # A job that is cancelled, or loses its terminal, ends as after Ctrl-C.
    with standard_outlets() as outlets, endings_as_interrupts():
        shown = invocation._replace(outlets=outlets)
        run = partial(capturing.captured, shown, output, selection, shaders, rtol, atol)
        try:
            status = _status_of(run)
            for each in outlets.values():
                each.drain(0 if status == _STOPPED["interrupt"] else deadline)
        except KeyboardInterrupt:
            status = _STOPPED["interrupt"]
    raise typer.Exit(status)


def _refuse_own_streams(output: Path) -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            path = user_path(output)
            if path.is_file() and os.path.samestat(path.stat(), os.fstat(stream.fileno())):
                raise ArgumentError(f"The program's output goes to {output}. Name another file.")


def _status_of(run: Callable[[], Capture]) -> int:
    """Capture, say what came of it, and give the command's exit status."""
    kept = ""
    try:
        result = run()
        kept = f" The capture is in {result.path}."
        show(result)
        return _exit_status(result.returncode, result.ended_by)
    except KeyboardInterrupt as interrupt:
        with ignoring_endings():
            complain(str(interrupt) or f"Interrupted.{kept}")
        return _STOPPED["interrupt"]
    except NoDispatchError as fault:
        complain(f"Error: {fault}")
        returncode = fault.ended.returncode if fault.used_vulkan else 0
        return _exit_status(returncode, fault.ended.by) or 2
    except (WorkbenchError, OSError) as fault:  # Told here, to follow the program's output.
        complain(f"Error: {fault}")
        return 2


def _exit_status(returncode: int, ended_by: str) -> int:
    return _STOPPED.get(ended_by, returncode if returncode >= 0 else 128 - returncode)
