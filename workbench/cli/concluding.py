"""What the commands that give a result share: their flags, and judging, storing and reporting."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from workbench.api.history import History, Run, add_run
from workbench.api.stored import Stored
from workbench.cli.console import complain, say
from workbench.model.errors import WorkbenchError, refuse_unused
from workbench.model.files import user_path
from workbench.views import document
from workbench.views.contents import TITLE, Contents
from workbench.views.document import Reported
from workbench.views.outcomes import Conclusion, conclusion_of
from workbench.views.reports import write_report

Store = Annotated[
    Path | None, typer.Option("--store", "--save", help="Add the result to this history file.")
]
Baseline = Annotated[Path | None, typer.Option(help="Exit with 1 if worse than this history file.")]
AnyCompiler = Annotated[
    bool, typer.Option("--any-compiler", help="Accept a baseline from another compiler or driver.")
]
Settings = Annotated[list[str] | None, typer.Option("--option", "-o", help="backend.key=value")]

INTERRUPTED = 130


def needs_baseline(baseline: Path | None, any_compiler: bool, margin: float | None = None) -> None:
    if baseline is None:
        refuse_unused(
            "there is no --baseline.",
            **{"--any-compiler": any_compiler or None, "--margin": margin},
        )


def judged(judge: Callable[[], Conclusion]) -> Conclusion:
    """A gate that cannot judge fails, and the result is still stored and reported."""
    try:
        return judge()
    except WorkbenchError as error:
        return conclusion_of(error)


def keep(result: Stored, run: Run, store: Path, conclusion: Conclusion | None = None) -> None:
    """Store a result. One that failed is kept, but as no baseline."""
    if conclusion is not None and conclusion.exit_status:
        run.failed, run.why_failed = True, conclusion.summary
    number = add_run(History(store), result, run)
    but = " It failed, so it is no baseline." if run.failed else ""
    say(f"Stored as result {number} in {store}.{but}")


def conclude(
    results: Sequence[Reported],
    conclusion: Conclusion | None,
    report: Path | None,
    *,
    lines: bool = False,
    assembly: bool = False,
) -> None:
    """Say how the command ended, write its report, and exit with that status."""
    if conclusion is not None and conclusion.error is not None:
        complain(f"Error: {conclusion.error}")
    elif conclusion is not None:
        say(f"\n{conclusion.summary}", "bold red" if conclusion.exit_status else "bold")
    if report is not None:
        contents = Contents(results, TITLE, document.verdicts(results), conclusion, lines, assembly)
        say(f"Wrote {write_report(contents, user_path(report))}.")
    raise typer.Exit(conclusion.exit_status if conclusion else 0)
