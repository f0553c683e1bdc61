"""What the commands that give a result share: their flags, and judging, storing and reporting."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.console import complain, say
from workbench.errors import StoreError, WorkbenchError, refuse_unused
from workbench.results.history import History, Run
from workbench.results.result import Result
from workbench.results.sections import Details
from workbench.system.files import user_path
from workbench.views import document
from workbench.views.document import TITLE, Contents
from workbench.views.outcomes import Conclusion, conclusion_of
from workbench.views.reports import write_report, writer_for


def _report_path(path: Path | None) -> Path | None:
    """Refuse an unknown format before the work, whose result would be lost after it."""
    if path is not None:
        writer_for(path)
    return path


Report = Annotated[
    Path | None,
    typer.Option(help="Write a .html, .md, .csv or .json report.", callback=_report_path),
]
Store = Annotated[
    Path | None, typer.Option("--store", "--save", help="Add the result to this history file.")
]
Baseline = Annotated[Path | None, typer.Option(help="Exit with 1 if worse than this history file.")]
AnyCompiler = Annotated[
    bool, typer.Option("--any-compiler", help="Accept a baseline from another compiler or driver.")
]
Margin = Annotated[float | None, typer.Option(min=0, help="Percent slower that is allowed.")]
Settings = Annotated[list[str] | None, typer.Option("--option", "-o", help="backend.key=value")]

INTERRUPTED = 130


def needs_baseline(baseline: Path | None, any_compiler: bool, margin: float | None = None) -> None:
    if baseline is None:
        refuse_unused(
            "there is no --baseline.",
            **{"--any-compiler": any_compiler or None, "--margin": margin},
        )


def judged(judge: Callable[[], Conclusion]) -> Conclusion:
    """Run a gate. One that cannot judge fails, and the result is still stored and reported."""
    try:
        return judge()
    except WorkbenchError as error:
        return conclusion_of(error)


def conclude(
    results: Sequence[Result],
    conclusion: Conclusion | None,
    report: Path | None,
    display: Callable[[], None],
    *,
    store: Path | None = None,
    run: Run | None = None,
) -> None:
    """Store the results and write their report; then `display` them, say how it ended, and exit.

    Printing comes last, since it can fail or wait for ever. It happens even if writing fails.
    """
    said = []
    try:
        if store is not None and run is not None:
            try:
                for each in results:
                    said.append(_keep(each, run, store, conclusion))
            except StoreError as fault:
                conclusion = not_stored(fault, conclusion)
        if report is not None:
            details = Details(run.lines, run.assembly) if run else Details()
            contents = Contents(results, TITLE, document.verdicts(results), conclusion, details)
            said.append(f"Wrote {write_report(contents, user_path(report))}.")
    finally:
        display()
        if conclusion is not None and conclusion.error is not None:
            complain(f"Error: {conclusion.error}")
        elif conclusion is not None:
            say(f"\n{conclusion.summary}", "bold red" if conclusion.exit_status else "bold")
        for sentence in said:
            say(sentence)
    raise typer.Exit(conclusion.exit_status if conclusion else 0)


def not_stored(fault: StoreError, conclusion: Conclusion | None) -> Conclusion:
    """The failure of a run whose result could not be stored. It keeps what a gate had found."""
    found = "" if conclusion is None else f" Apart from that: {conclusion.summary}"
    failure = conclusion_of(StoreError(f"The result was not stored. {fault}{found}"))
    if conclusion is None:
        return failure
    return replace(conclusion, exit_status=2, summary=failure.summary, error=failure.error)


def _keep(result: Result, run: Run, store: Path, conclusion: Conclusion | None) -> str:
    """Store a result, and give a sentence that says so. One that failed is no baseline."""
    if conclusion is not None and conclusion.exit_status:
        run.failed, run.why_failed = True, conclusion.summary
    number = History(store).add(result, run)
    but = " It failed, so it is no baseline." if run.failed else ""
    return f"Stored as result {number} in {store}.{but}"
