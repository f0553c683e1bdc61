"""The command `diff`."""

from pathlib import Path
from typing import Annotated

import typer

from workbench.captures.capture import Capture
from workbench.captures.changes import CaptureDiff
from workbench.cli.concluding import Margin, Report, conclude
from workbench.cli.console import show
from workbench.results.result import named
from workbench.views.outcomes import Conclusion


def diff(
    before: Annotated[Path, typer.Argument(help="The baseline's capture.")],
    after: Annotated[Path, typer.Argument(help="The capture to judge.")],
    margin: Margin = None,
    report: Report = None,
) -> None:
    """Compare two captures by shader. It exits with 1 if the second is slower."""
    result = Capture(before).changes_to(Capture(after), None if margin is None else margin / 100)
    conclude([result], _judge(result), report, lambda: show(result))


def _judge(result: CaptureDiff) -> Conclusion:
    if result.cautions:
        summary = "Failed: these captures cannot be judged against each other."
        return Conclusion(2, summary, notes=result.cautions)
    frame, margin = result.frame, f"{100 * result.margin:g}%"
    if result.regressed:
        causes = frame[frame["verdict"].isin(["slower", "new"])]
        summary = f"Failed: the second capture is slower by over {margin}"
        where = f", in {named(list(causes['shader']))}" if len(causes) else ""
        return Conclusion(1, f"{summary}{where}.", causes)
    said = [f"Passed: no regression of over {margin} was found."]
    for verdict, words in (("unclear", "Too noisy to tell"), ("gone", "No longer run")):
        if names := list(frame["shader"][frame["verdict"] == verdict]):
            said.append(f"{words}: {named(names)}.")
    return Conclusion(0, " ".join(said))
