"""The commands that make and compare captures."""

import signal
import zipfile
from pathlib import Path
from typing import Annotated

import typer

from workbench.api import capturing
from workbench.api.captures import Capture
from workbench.api.compiling import load
from workbench.cli.console import say, show
from workbench.model.errors import ArgumentError
from workbench.views.reports import report as write_report

_STOPPED = {"timeout": 124, "interrupt": 130}
"""As `timeout` and shells have it."""
_TRACE_SUFFIXES = (".pftrace", ".perfetto-trace")


def is_capture(path: Path) -> bool:
    return path.suffix.lower() == ".wbc" or zipfile.is_zipfile(path)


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
    wishes = capturing.wishes_of(chosen, max_dispatch_mb, max_total_mb)
    invocation = capturing.invocation_of(command, None, None, timeout)._replace(in_terminal=True)
    shaders = {}
    for name, _, file in (each.rpartition("=") for each in replace or ()):
        if not name:
            raise ArgumentError(f"--replace takes NAME=FILE, not {file!r}.")
        if name in shaders:
            raise ArgumentError(f"--replace names {name} twice.")
        shaders[name] = load(file)
    # So that a job that is cancelled, or loses its terminal, still leaves its capture.
    endings = (signal.SIGTERM, signal.SIGHUP)
    handlers = {each: signal.signal(each, signal.default_int_handler) for each in endings}
    try:
        result = capturing.captured(invocation, output, wishes, shaders, rtol, atol)
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
    show(result)
    status = result.returncode if result.returncode >= 0 else 128 - result.returncode
    raise typer.Exit(_STOPPED.get(result.ended_by, status))


def report_on(captured: Capture, output: Path | None) -> None:
    if output is None:
        show(captured, None)
    elif output.suffix.lower() in _TRACE_SUFFIXES:
        say(f"Wrote {captured.export_perfetto(output)}.")
    else:
        say(f"Wrote {write_report(captured, output)}.")
