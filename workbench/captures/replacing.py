"""Checking that the shaders which were swapped into a program give its own results."""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from workbench.captures.capture import Capture
from workbench.captures.dispatch import Dispatch
from workbench.captures.file.reader import BoundRecord, CaptureFile, ReachedRecord
from workbench.captures.file.replacements import (
    CheckRecord,
    first_of_each_launch,
    launches_left_out,
    left_out_message,
    not_checked,
)
from workbench.captures.pipelines import distinct_names
from workbench.captures.record.spool import MOST_LAUNCHES
from workbench.captures.replay.findings import findings_by_binding
from workbench.errors import WorkbenchError, WrongAnswerError
from workbench.settings import options

_OPTIONS: dict[str, dict[str, object]] = {
    "profiler": {"max_time_s": 0.001, "warmup_s": 0.0},
    "vulkan": {"device": ""},
}
"""No time is wanted, and the device must be the program's, whichever the user has chosen."""
_SANITIZING_S = 120
"""After this long on one replacement, no further launch is begun."""


def check_replacements(
    path: Path, rtol: float | None, atol: float | None
) -> dict[int, CheckRecord]:
    """The verdict on each replaced pipeline of a capture, by the pipeline's number."""
    capture = Capture(path)
    names = distinct_names(capture.file.header.pipelines)
    checks = capture.file.header.checks.copy()  # Each says that it was interrupted.
    with suppress(KeyboardInterrupt), options.option_context(_OPTIONS):
        for number in checks:
            checks[number] = _check(capture, number, names[number], rtol, atol)
    return checks


def _check(
    capture: Capture, pipeline: int, name: str, rtol: float | None, atol: float | None
) -> CheckRecord:
    file = capture.file
    indices = file.columns["index"][file.columns["pipeline"] == pipeline]
    passed = []
    obstacles = dict(file.header.refusals)
    for index in np.intersect1d(indices, file.header.kept).tolist():
        try:
            if why := _why_unchecked(file, capture[index], rtol, atol):
                obstacles[index] = why
            else:
                passed.append(index)
        except WrongAnswerError as fault:
            return CheckRecord(
                "wrong",
                f"The replacement of {name} gave other results than the program's own shader "
                f"does, in dispatch {index}. {fault}",
            )
    vetted = _vet(capture, pipeline, name)
    if vetted.verdict != "right":
        return vetted
    if left_out := launches_left_out(file.columns, pipeline, passed):
        reasons = _reasons(left_out, obstacles)
        return CheckRecord("unchecked", " ".join([left_out_message(name, left_out), *reasons]))
    if not passed:
        return not_checked(name, "none of its dispatches has any workgroups")
    return CheckRecord(
        "right",
        f"The replacement of {name} gave the program's own results in {len(passed):,} of "
        f"{len(indices):,} dispatches, with each distinct launch, set of push constants and "
        f"arrangement of bindings. {vetted.message}",
    )


def _vet(capture: Capture, pipeline: int, name: str) -> CheckRecord:
    """Sanitize a dispatch of each launch. Only a finding counts against the replacement."""
    file = capture.file
    columns = file.columns
    has_data = (columns["pipeline"] == pipeline) & np.isin(columns["index"], file.header.kept)
    firsts = first_of_each_launch(columns, has_data)
    count = 0
    obstacle = ""
    deadline = time.monotonic() + _SANITIZING_S
    for index in firsts:
        if time.monotonic() > deadline:
            obstacle += f" The rest did not fit into {_SANITIZING_S} s."
            break
        dispatch = capture[index]
        try:
            findings = _findings(dispatch)
        except WorkbenchError as fault:
            obstacle = obstacle or f" Dispatch {index} could not be: {fault}"
            continue
        count += 1
        if findings and (ruling := _ruling_on(findings, dispatch, name)):
            return ruling
    return CheckRecord("right", f"Launches sanitized: {count} of {len(firsts)}.{obstacle}")


def _findings(dispatch: Dispatch) -> dict[str, str]:
    return findings_by_binding(dispatch.shader, dispatch.sanitize())


def _ruling_on(findings: dict[str, str], dispatch: Dispatch, name: str) -> CheckRecord | None:
    """The verdict on a replacement with findings. None if the program's shader has them too."""
    try:
        excused = _findings(dispatch.before_replacing())
    except WorkbenchError as fault:
        return CheckRecord(
            "unchecked",
            f"The replacement of {name} has a finding in dispatch {dispatch.index}. "
            f"{next(iter(findings.values()))} The program's own shader may have it too, but could "
            f"not be sanitized: {fault}",
        )
    if own := [said for key, said in findings.items() if key not in excused]:
        return CheckRecord(
            "wrong",
            f"The replacement of {name} has a finding that the program's own shader does not, in "
            f"dispatch {dispatch.index}. {own[0]}",
        )
    return None


def _why_unchecked(
    file: CaptureFile, dispatch: Dispatch, rtol: float | None, atol: float | None
) -> str:
    """Check one dispatch, and give what hindered that, if anything. A wrong one raises."""
    try:
        own = dispatch.before_replacing()
        if place := _changed_input(file, own):
            raise WrongAnswerError(f"It changes {place}, which the program's shader only reads.")
        measurements = [own.profile(rtol=rtol, atol=atol)]
        # Only a replay shows that it skips elements which held the right values already.
        measurements.append(dispatch.profile(rtol=rtol, atol=atol))
    except WrongAnswerError:
        raise
    except WorkbenchError as fault:
        return str(fault)
    return next((each.why_unchecked for each in measurements if not each.checked), "")


def _changed_input(file: CaptureFile, own: Dispatch) -> str:
    """The first binding whose bytes changed where the program's shader cannot write, if any."""
    kept = file.kept(own.index)
    outputs = {(e.set, e.binding) for e in own.shader.interface.bindings if e.writes}
    writable: list[BoundRecord | ReachedRecord] = [
        *kept.reached,
        *(e for e in kept.bindings if (e.set, e.binding) in outputs),
    ]
    for each in kept.bindings:
        if each.region is None or (each.set, each.binding) in outputs:
            continue
        region = kept.regions[each.region]
        if region.before == region.after:
            continue
        before, after = (
            np.frombuffer(file.blob(e), np.uint8) for e in (region.before, region.after)
        )
        changed = before != after
        for window in writable:
            if window.region == each.region:
                changed[window.offset : window.offset + window.nbytes] = False
        if changed[each.offset : each.offset + each.nbytes].any():
            return f"set {each.set}, binding {each.binding}"
    return ""


def _reasons(left_out: list[int], obstacles: dict[int, str]) -> list[str]:
    """A sentence for the first dispatch that met an obstacle, and one for those never copied."""
    reasons = []
    if hindered := [each for each in left_out if each in obstacles]:
        why = obstacles[hindered[0]].removesuffix(".")
        reasons.append(f"Dispatch {hindered[0]}: {why}.")
    if len(hindered) < len(left_out):
        reasons.append(
            f"At most {MOST_LAUNCHES} launches are checked unasked. To check more, list their "
            "dispatches in data."
        )
    return reasons
