"""A workload that is ready to run, and what a user should know about how it does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from workbench.measure.check.verdicts import Verdict
from workbench.workload.expectations import Tolerance
from workbench.workload.plans import Plan
from workbench.workload.replay_devices import other_device_note
from workbench.workload.steps import Step
from workbench.workload.workload import Work, Workload

_BATCHED_IN_PLACE = "In-place buffers are restored for each batch, not for each dispatch in it."
_NOT_COMPARED = "rtol and atol had no effect, since nothing was compared. Pass expect."


@dataclass(frozen=True)
class Ready:
    """A workload with its plan on the device."""

    workload: Workload
    steps: Sequence[Step]
    work: Work
    plan: Plan


def with_caveats(bound: Ready, verdict: Verdict, batch: int, rivals: list[Ready]) -> Verdict:
    """The verdict, with warnings about how the workload was run."""
    plan, caveats = bound.plan, list(verdict.warnings)
    if batch > 1 and plan.inputs & plan.written:
        caveats.append(_BATCHED_IN_PLACE)
    if (
        not (verdict.checked or verdict.why_unchecked)
        and bound.workload.problem.tolerance != Tolerance()
    ):
        caveats.append(_NOT_COMPARED)
    if note := other_device_note(bound.workload.problem.captured_on, plan.device.info):
        caveats.append(note)
    if (twin := next(each for each in rivals if each.plan.job == plan.job)) is not bound:
        caveats.append(f"It is the very same program and launch as {twin.workload.name}.")
    return replace(verdict, warnings=tuple(caveats))
