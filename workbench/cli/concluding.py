"""What the commands that give a result share: their flags, and storing and judging it."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from workbench.api.history import History, Run, add_run
from workbench.api.stored import Stored
from workbench.cli.console import say
from workbench.model.errors import refuse_unused
from workbench.views.reports import report as write_report

Store = Annotated[
    Path | None, typer.Option("--store", "--save", help="Add the result to this history file.")
]
Baseline = Annotated[Path | None, typer.Option(help="Exit with 1 if worse than this history file.")]
AnyCompiler = Annotated[
    bool, typer.Option("--any-compiler", help="Accept a baseline from another compiler or driver.")
]
Settings = Annotated[list[str] | None, typer.Option("--option", "-o", help="backend.key=value")]


def needs_baseline(baseline: Path | None, any_compiler: bool, margin: float | None = None) -> None:
    if baseline is None:
        refuse_unused(
            "there is no --baseline.",
            **{"--any-compiler": any_compiler or None, "--margin": margin},
        )


def conclude(
    result: Stored,
    run: Run | None,
    store: Path | None,
    report: Path | None,
    judge: Callable[[], int] = lambda: 0,
) -> None:
    """Exit with the status that `judge` gives. A run that fails is kept, but as no baseline."""
    status = 2
    try:
        status = judge()
    finally:
        if store is not None and run is not None:
            run.failed = status != 0
            but = " It failed, so it is no baseline." * run.failed
            say(f"Stored as result {add_run(History(store), result, run)} in {store}.{but}")
        if report is not None:
            say(f"Wrote {write_report(result, report)}.")
    raise typer.Exit(status)
