"""What `workbench sanitize` does, beside reading its job."""

from collections.abc import Sequence
from typing import Annotated

import typer

from workbench.captures.capture import Capture
from workbench.cli.console import say
from workbench.errors import ArgumentError, WorkbenchError
from workbench.results.result import make_frame, named
from workbench.sanitizer.robustness import Robust
from workbench.sanitizer.soundness import Soundness
from workbench.sanitizer.subgroups.sizes import SubgroupSizes
from workbench.views.outcomes import Conclusion, message_of
from workbench.workload.subgroups import checked_size

RobustNames = Annotated[
    list[str] | None,
    typer.Option(help="A buffer or image that may be accessed out of bounds; or all, or none."),
]


def allowed(names: list[str] | None) -> Robust:
    """What `--robust` lets be accessed out of bounds."""
    if not names:
        return None
    if names in (["all"], ["none"]):
        return names == ["all"]
    return [int(each) if each.isdecimal() else each for each in names]


def of_capture(
    capture: Capture, robust: Robust, sizes: SubgroupSizes
) -> tuple[list[Soundness], list[str]]:
    """Sanitize each dispatch whose data was kept.

    Also gives, and prints, a sentence for whatever is left out: the shaders that have no data, and
    each dispatch that could not be sanitized.
    """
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
    results = []
    for index, shader in zip(kept["index"], kept["shader"], strict=True):
        try:
            results.append(capture[index].sanitize(robust=robust, subgroup_size=sizes))
        except Exception as fault:  # Even a bug of ours must not cost the other dispatches.
            left_out.append(f"Dispatch {index} of {shader} is unchecked. {_cause(fault)}")
            say(left_out[-1])
    return results, left_out


def _cause(fault: Exception) -> str:
    if isinstance(fault, WorkbenchError):
        return message_of(fault)
    return f"The workbench failed with {fault!r}."


def judge_soundness(results: Sequence[Soundness], left_out: list[str], strict: bool) -> Conclusion:
    """Fail on a finding, and with `strict` on anything that was not checked."""
    if not results:
        return Conclusion(2, "Failed: no dispatch could be sanitized.", notes=left_out)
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


def subgroup_sizes(given: list[str] | None) -> SubgroupSizes:
    """The sizes that `--subgroup-size` names."""
    if not given:
        return None
    if given == ["all"]:
        return "all"
    return [checked_size(int(each) if each.isdecimal() else each) for each in given]
