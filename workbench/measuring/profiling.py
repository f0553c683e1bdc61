"""Checking, then timing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from workbench.execution.plans import Plan
from workbench.execution.running import dispatch_timeout
from workbench.execution.workspace import Step, Workspace
from workbench.kernel import provenance
from workbench.kernel.arguments import group_counts
from workbench.measuring.checks import Tolerance
from workbench.measuring.gauges import gauges_of
from workbench.measuring.measurement import Measurement
from workbench.measuring.samples import cautions, stop_reason
from workbench.measuring.sampling import Sampled, Sampler, rule_from, with_mode
from workbench.model import options
from workbench.model.errors import ArgumentError, DeviceLostError, WrongAnswerError
from workbench.model.options import Settings
from workbench.model.results import Outputs
from workbench.workers.devices import DEVICE_LOCK, DeviceChoice, device_session

_SPLIT_SAMPLES = 15
_BATCHED_IN_PLACE = "In-place buffers are restored for each batch, not for each dispatch in it."
_POISONED = (
    " Write-only outputs are poisoned first, so a NaN or 2147123194 was never written. If the"
    " shader leaves elements alone on purpose, set the option profiler.poison to False."
)


@dataclass(frozen=True, kw_only=True)
class Task:
    """Something to time, what it should give, and how much work it is."""

    name: str
    steps: Sequence[Step]
    expect: Mapping[Any, Any] | None = None
    tolerance: Tolerance = Tolerance()  # noqa: RUF009 - frozen
    flops: float | None = None
    bytes: float | None = None
    poison: bool = False
    """Whether `profile` poisons the outputs before its check, if the option allows."""

    def __post_init__(self) -> None:
        amounts = {"flops": self.flops, "bytes": self.bytes, **vars(self.tolerance)}
        for name, amount in amounts.items():
            if amount is not None and not (isinstance(amount, Real) and float(amount) >= 0):
                raise ArgumentError(f"{name} must be a number of 0 or more, not {amount!r}.")
        if not self.steps:
            raise ArgumentError(f"{self.name} has no steps.")


def run_checked(
    plan: Plan, task: Task, expect: Any, settings: Settings, timeout_s: float, poison: bool
) -> Outputs:
    """Run once from the original inputs, and compare with `expect` unless that is None."""
    plan.reset(poison)
    plan.job.run(timeout_s)
    return checked_outputs(plan, task, expect, settings, poison)


def checked_outputs(
    plan: Plan, task: Task, expect: Any, settings: Settings, poison: bool
) -> Outputs:
    outputs = plan.outputs(settings, download=True)
    try:
        if expect is not None:
            plan.check(outputs, expect, task.tolerance)
    except WrongAnswerError as fault:
        unwritten = poison and any(sign in str(fault) for sign in ("is nan", "is 2147123194"))
        error = WrongAnswerError(f"{task.name}: {fault}{_POISONED * unwritten}")
        error.outputs, error._float_bytes = outputs, plan.float_bytes
        raise error from None
    return outputs


def leaves_elements(
    plan: Plan, task: Task, expect: Any, settings: Settings, timeout_s: float
) -> bool:
    """Whether a shader is right only if its outputs start as they were passed, as with padding.

    Poison would then fail it and all its variants, and so cannot be used.
    """

    def passes(poison: bool) -> bool:
        try:
            run_checked(plan, task, expect, settings, timeout_s, poison)
        except WrongAnswerError:
            return False
        return True

    return not passes(poison=True) and passes(poison=False)


@contextmanager
def restoring(*plans: Plan) -> Iterator[None]:
    """Leave the user's buffers as they were found."""
    try:
        yield
    finally:
        if any(use.held.read is None for plan in plans for use in plan.uses):
            with suppress(DeviceLostError):
                plans[0].reset()


def measured(
    task: Task, plan: Plan, sampled: Sampled, index: int, settings: Settings, checked: bool
) -> Measurement:
    """The measurement of the `index`-th plan that was sampled."""
    samples, batch, first = sampled.series_us[index], sampled.batches[index], task.steps[0]
    floor_us = gauges_of(plan.session).floor_us
    warnings = cautions(samples, floor_us, batch)
    if batch > 1 and plan.restores():
        warnings.append(_BATCHED_IN_PLACE)
    origin = provenance.of_shader(first.shader) | provenance.of_device(plan.session.info, settings)
    others = dict.fromkeys(step.shader for step in task.steps if step.shader is not first.shader)
    return Measurement(
        name=task.name,
        samples_us=np.array(samples),
        stopped_by=sampled.stopped_by,
        mode=settings["profiler.mode"],
        batch=batch,
        floor_us=floor_us,
        checked=checked,
        flops=None if task.flops is None else float(task.flops),
        bytes=None if task.bytes is None else float(task.bytes),
        groups=group_counts(first.size, first.groups, first.shader._per_group),
        warnings=tuple(warnings),
        provenance=origin | {"other_shaders": [provenance.of_shader(each) for each in others]},
        shader=first.shader,
    )


def profile(
    task: Task,
    device: DeviceChoice,
    timeout_s: float | None,
    mode: str | None,
    outputs: list[Outputs] | None = None,
    abandon: Callable[[], bool] = bool,
) -> Measurement:
    """What the checked run gave is appended to `outputs`, if that is a list.

    Sampling ends early once `abandon` says that the result is no longer wanted.
    """
    settings = with_mode(options.current(), mode)
    timeout_s, rule = dispatch_timeout(timeout_s, settings), rule_from(settings)
    with DEVICE_LOCK:
        session = device_session(device, settings)
        plan = Workspace(session).bind(task.steps, settings["compiler.timeout_s"])
        plan.remember()
        with restoring(plan):
            if task.expect is None and outputs is None:
                plan.job.run(timeout_s)
            else:
                poison = task.poison and settings["profiler.poison"]
                given = run_checked(plan, task, task.expect, settings, timeout_s, poison)
                if outputs is not None:
                    outputs.append(given)
            sampler = Sampler([plan], settings, timeout_s)
            sampler.warm_up(settings["profiler.warmup_s"])
            sampled = sampler.sample(
                lambda series, elapsed: (
                    "abandoned" if abandon() else stop_reason(series[0], elapsed, rule)
                )
            )
            result = measured(task, plan, sampled, 0, settings, task.expect is not None)
            if len(task.steps) == 1:
                return result
            times = sampler.split(min(len(sampled.series_us[0]), _SPLIT_SAMPLES))
        names = (step.shader.name for step in task.steps)
        return replace(result, steps_us=tuple(zip(names, times, strict=True)))
