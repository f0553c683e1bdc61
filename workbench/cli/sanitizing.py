"""What `workbench sanitize` does, beside reading its job."""

from collections.abc import Sequence
from typing import Annotated

import typer

from workbench.api.captures import Capture
from workbench.cli.console import say
from workbench.model.errors import ArgumentError
from workbench.model.results import make_frame, named
from workbench.observing.robustness import Robust
from workbench.observing.soundness import Soundness
from workbench.views.outcomes import Conclusion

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


def of_capture(capture: Capture, robust: Robust) -> tuple[list[Soundness], list[str]]:
    """Sanitize each dispatch whose data was kept. Also names the shaders that have none."""
    frame = capture.frame
    kept = frame[frame["has_data"]]
    if kept.empty:
        raise ArgumentError(
            f"{capture.path} has no dispatch with data. Capture it again with some."
        )
    left_out = []
    if lacking := sorted(set(frame["shader"]) - set(kept["shader"])):
        left_out.append(
            f"These have no dispatch with data, and are left out: {', '.join(lacking)}."
        )
        say(left_out[0])
    return [capture[index].sanitize(robust=robust) for index in kept["index"]], left_out


def judge_soundness(results: Sequence[Soundness], left_out: list[str], strict: bool) -> Conclusion:
    """Fail on a finding, and with `strict` on anything that was not checked."""
    gaps = [*left_out, *(f"{each.name}: {gap}" for each in results for gap in each.unchecked)]
    findings = [
        {"shader": each.name, **row}
        for each in results
        for row in each.frame[["kind", "file", "line", "message"]].to_dict("records")
    ]
    if findings:
        found = named([f"{each['kind']} in {each['shader']}" for each in findings])
        summary = f"Failed: the sanitizer found {found}."
        return Conclusion(1, summary, make_frame(findings).convert_dtypes(), notes=gaps)
    if gaps and strict:
        return Conclusion(1, "Failed: not all was checked, and --strict was given.", notes=gaps)
    but = ", but not all was checked" if gaps else ""
    return Conclusion(0, f"Passed: the sanitizer found nothing{but}.", notes=gaps)
