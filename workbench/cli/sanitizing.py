"""What `workbench sanitize` does, beside reading its job."""

from collections.abc import Sequence
from typing import Annotated

import typer

from workbench.api.captures import Capture
from workbench.cli.console import say, show
from workbench.model.errors import ArgumentError
from workbench.observing.sanitizer import Robust
from workbench.observing.soundness import Soundness

RobustNames = Annotated[
    list[str] | None,
    typer.Option(help="A buffer or image that may be accessed out of bounds; or all, or none."),
]


def allowed(names: list[str] | None) -> Robust:
    if not names:
        return None
    if names in (["all"], ["none"]):
        return names == ["all"]
    return [int(each) if each.isdecimal() else each for each in names]


def of_capture(capture: Capture, robust: Robust) -> list[Soundness]:
    """Each dispatch whose data was kept."""
    frame = capture.frame
    kept = frame[frame["has_data"]]
    if kept.empty:
        raise ArgumentError(
            f"{capture.path} has no dispatch with data. Capture it again with some."
        )
    if lacking := sorted(set(frame["shader"]) - set(kept["shader"])):
        say(f"These have no dispatch with data, and are left out: {', '.join(lacking)}.")
    return [capture[index].sanitize(robust=robust) for index in kept["index"]]


def status_of(results: Sequence[Soundness], strict: bool) -> int:
    """Show them, and give the exit status."""
    for each in results:
        show(each, None)
    return int(any(not each.sound or (strict and each.unchecked) for each in results))
