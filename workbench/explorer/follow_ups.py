"""What is found out about an attempt once its result is on screen."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from workbench.captures.dispatch import Dispatch
from workbench.compiler.sources import Overlay
from workbench.diagnosis.diagnosing import diagnose
from workbench.errors import WorkbenchError, WrongAnswerError
from workbench.explorer.attempts import Attempt, PairedTiming, shader_for, workload_of
from workbench.explorer.relative_times import caveats, why_incomparable
from workbench.explorer.state import OPTIONS
from workbench.explorer.subjects import Subject
from workbench.measure import profiling, ratios
from workbench.measure.bench import Bench
from workbench.sanitizer.sanitizing import sanitize
from workbench.settings import options
from workbench.shader.provenance import how_built, of_shader
from workbench.tracer.tracing import trace
from workbench.workload.workload import Workload

_WORTH_OBSERVING = ("ok", "wrong_answer", "crashed")
_IDLE_S = 0.3
"""Instrumenting waits this long for another edit, as cancelling it may restart the driver."""


class FollowUp(NamedTuple):
    activity: str
    do: Callable[[], None]
    delay_s: float = 0.0


def follow_ups(subject: Subject, attempt: Attempt, baseline: Attempt | None) -> list[FollowUp]:
    """The steps that are still to be done for an attempt, the most wanted first."""
    steps = []
    if attempt.inspections:
        steps.append(FollowUp("Finding the lines' costs", partial(find_costs, attempt)))
    if baseline is not None and _can_be_paired(attempt, baseline):
        paired = partial(_time_side_by_side, subject, attempt, baseline)
        steps.append(FollowUp("Timing it beside the baseline", paired))
    if attempt.state.observes and attempt.workload and attempt.status in _WORTH_OBSERVING:
        if attempt.soundness is None:
            sanitizing = partial(_sanitize, subject, attempt, attempt.workload)
            steps.append(FollowUp("Sanitizing", sanitizing, _IDLE_S))
        if attempt.trace is None:
            steps.append(FollowUp("Tracing", partial(_trace, attempt)))
    return steps


def find_costs(attempt: Attempt) -> None:
    for each in attempt.inspections:
        each.costs.if_possible()


def find_faults(attempt: Attempt, announce: Callable[[str], None]) -> None:
    """Give the attempt its diagnosis, or the reason why it has none. `announce` gets each stage."""
    workload = attempt.workload
    if attempt.error is not None or workload is None:
        attempt.why_undiagnosed = "Only a shader that runs, and gives the right answer, can be."
        return
    try:
        found = diagnose(workload, device=attempt.state.device, progress=announce)
    except WorkbenchError as fault:
        attempt.why_undiagnosed = str(fault)
        return
    if isinstance(workload.source, Dispatch):
        found = workload.source.with_run_share(found)
    attempt.diagnosis, attempt.why_undiagnosed = found, ""


def _can_be_paired(attempt: Attempt, rival: Attempt) -> bool:
    """Whether two attempts can be timed side by side: under equal options, and on one problem."""
    new, old = attempt.measurement, rival.measurement
    if attempt is rival or attempt.workload is None or new is None or old is None:
        return False
    same_options = attempt.state.values(OPTIONS) == rival.state.values(OPTIONS)
    return same_options and not why_incomparable(new, old) and not caveats(new, old)


def _time_side_by_side(subject: Subject, attempt: Attempt, rival: Attempt) -> None:
    """Time an attempt interleaved with its rival. Only that cancels a machine's drift."""
    workload, earlier = attempt.workload, rival.measurement
    assert workload is not None and earlier is not None
    try:
        shader = rival.shader or shader_for(subject, rival.state, Overlay(rival.includes))
        if how_built(of_shader(shader)) != how_built(earlier.provenance):
            return  # It was kept from a call that built the shader another way.
        old = replace(workload_of(subject, rival.state, shader), name="the baseline")
        found = profiling.compare({0: old, 1: workload}, device=attempt.state.device)
    except WrongAnswerError as fault:
        _note_mismatch(subject, attempt, rival, old, str(fault))
        return
    except WorkbenchError as fault:
        attempt.gaps.append(f"It was not timed beside the baseline. {fault}")
        return
    before, after = found.measurements.values()
    if before.checked and not after.checked and attempt.measurement and attempt.measurement.checked:
        _note_mismatch(subject, attempt, rival, old, after.why_unchecked)
        return
    if before.provenance["launch"] == earlier.provenance["launch"]:
        ratio = ratios.paired_ratio(after.samples_us, before.samples_us)
        attempt.paired = PairedTiming(rival, ratio, found.margin)


def _note_mismatch(
    subject: Subject, attempt: Attempt, rival: Attempt, workload: Workload, difference: str
) -> None:
    """Note that the two disagree. That counts against the attempt only if its rival is sound."""
    if rival.soundness is None or rival.soundness.record.is_outdated:
        rival.soundness = None
        _sanitize(subject, rival, workload)
    if rival.is_unsound:
        attempt.gaps.append("The baseline is unsound, so its output is no reference.")
        return
    attempt.differs_from = rival
    if rival.is_sound:
        attempt.gaps.append(f"It was not timed beside the baseline. {difference}")
    else:
        attempt.gaps.append(
            "Its output differs from the baseline's, so the two were not timed side by side. The "
            "baseline could not be sanitized, and either may be the wrong one."
        )


def _sanitize(subject: Subject, attempt: Attempt, workload: Workload) -> None:
    bench = Bench(attempt.state.device, options.current())
    try:
        attempt.soundness = sanitize(bench, workload, subject.robust, shows=False)
    except WorkbenchError as fault:
        attempt.gaps.append(f"It could not be sanitized. {fault}")


def _trace(attempt: Attempt) -> None:
    workload = attempt.workload
    if workload is None or attempt.soundness is None:
        return  # What stopped the sanitizer would stop this too.
    try:
        attempt.trace = trace(Bench(attempt.state.device, options.current()), workload, None)
    except WorkbenchError as fault:
        attempt.gaps.append(f"It could not be traced. {fault}")
