"""The command `report`."""

from pathlib import Path
from typing import Annotated

import typer

from workbench.captures.capture import Capture
from workbench.cli import captures
from workbench.cli.console import say, show
from workbench.errors import ArgumentError, refuse_unused
from workbench.results.history import History
from workbench.results.sections import Details
from workbench.system.files import user_path
from workbench.views import document, reports
from workbench.views.document import Contents


def report_history(
    history: Annotated[Path, typer.Argument(help="A history file, or a capture.")],
    report: Annotated[
        Path | None,
        typer.Argument(metavar="[OUTPUT]", help="The report; without it, results are listed."),
    ] = None,
    ids: Annotated[
        list[int] | None, typer.Option("--id", help="Only this result; repeat it.")
    ] = None,
) -> None:
    """Write a report from stored results. It needs no Vulkan."""
    if captures.is_capture(history):
        refuse_unused("a capture is one result.", **{"--id": ids or None})
        _report_capture(Capture(history), report)
    elif report is None:
        refuse_unused("there is no report to write.", **{"--id": ids or None})
        show(History(history, create=False), None)
    else:
        say(f"Wrote {_report_stored(History(history, create=False), ids, user_path(report))}.")


def _report_capture(capture: Capture, path: Path | None) -> None:
    if path is None:
        show(capture, None)
    elif path.suffix.lower() in (".pftrace", ".perfetto-trace"):
        say(f"Wrote {capture.export_perfetto(path)}.")
    else:
        say(f"Wrote {reports.report(capture, path)}.")


def _report_stored(history: History, ids: list[int] | None, path: Path) -> Path:
    """Write a report of stored results, which starts with those that failed their gate."""
    found = list(history.stored(ids or ()))
    if not found:
        raise ArgumentError("There are no results to report.")
    results = [result for _, result, _ in found]
    runs = {id: run for id, _, run in found if run is not None}
    failed = [
        f"Result {id}: {run.why_failed or 'Failed.'}" for id, run in runs.items() if run.failed
    ]
    details = Details(
        lines=any(run.lines for run in runs.values()),
        assembly=any(run.assembly for run in runs.values()),
    )
    verdicts = [*failed, *document.verdicts(results)]
    return reports.write_report(Contents(results, verdicts=verdicts, details=details), path)
