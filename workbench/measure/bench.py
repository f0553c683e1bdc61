"""Checking, then timing: the one path for profiles, comparisons, sweeps and the explorer."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np

from workbench.device.device import Device
from workbench.device.devices import DeviceChoice
from workbench.device.jobs import Job
from workbench.device.same_device import SameDevice
from workbench.errors import NoReferenceError, WorkbenchError, WrongAnswerError
from workbench.measure import describing
from workbench.measure.check.checking import Checker
from workbench.measure.check.expected import expected_of
from workbench.measure.check.ready import Ready, with_caveats
from workbench.measure.check.references import GivenFailedError, References
from workbench.measure.check.verdicts import Verdict
from workbench.measure.measurement import Measurement
from workbench.measure.roofs import cached_ceilings
from workbench.measure.samples import cautions
from workbench.measure.sampling import GiveUp, Sampled, Stopwatch
from workbench.measure.throttling import Pacer
from workbench.settings.options import Settings
from workbench.shader import provenance
from workbench.shader.program import program_for
from workbench.workload.plans import Plan
from workbench.workload.problems import Problem
from workbench.workload.replay_devices import add_note, other_device_note
from workbench.workload.running import dispatch_timeout, is_robust, settings_for_robust_shaders
from workbench.workload.steps import largest_launches
from workbench.workload.workload import Workload
from workbench.workload.workspace import Workspace

_SPLIT_SAMPLES = 15


@dataclass(frozen=True)
class Outcome:
    """What came of one workload. Where another one was wrong, it has no measurement."""

    measurement: Measurement | None = None
    fault: WorkbenchError | None = None
    verdict: Verdict | None = None


class Bench:
    """Keeps one problem's inputs on a device, and uploads them again after a crash.

    `shows` keeps each checked run's outputs. `series` is for many calls on one problem: identical
    programs are timed once, and the device is warmed up only after a pause.
    """

    def __init__(
        self,
        device: DeviceChoice,
        settings: Settings,
        timeout_s: float | None = None,
        *,
        shows: bool = False,
        series: bool = False,
    ) -> None:
        self.timeout_s = dispatch_timeout(timeout_s, settings)
        self._device = SameDevice(device, settings)
        self.choice, self.settings = self._device.choice, settings
        self._shows, self._series = shows, series
        self.origin = provenance.of_device(self._device.info, settings)
        self._pacer = Pacer(settings["vulkan.rest_s"])
        self.device_s = 0.0
        """The time that the device has spent being measured."""
        self.problem: Problem | None = None
        self._checker: Checker | None = None
        self._timed: dict[Job, tuple[Verdict, Sampled]] = {}
        self._cold = True

    @property
    def rested_s(self) -> float:
        """The time that the device has been left to cool."""
        return self._pacer.rested_s

    def build_ahead(self, workloads: Sequence[Workload]) -> None:
        """Have the driver compile on every core now, so that nothing compiles while timing."""
        with self._held(workloads) as device:
            programs = []
            for each in workloads:
                with suppress(WorkbenchError):
                    programs.append(program_for(each.dispatched_shader(), device.info))
            # If one of them kills the driver, it does so again alone, and gets its row then.
            with suppress(WorkbenchError):
                device.build_ahead(programs, self.settings["compiler.timeout_s"])
        self._cold = True

    def rehearse(self, workload: Workload) -> WorkbenchError | None:
        """Why the workload could not start, if it could not. Nothing runs."""
        with self._held([workload]) as device:
            try:
                self._bind(self._turn_to(workload.problem, device), workload)
            except WorkbenchError as fault:
                return fault
        return None

    @contextmanager
    def holding(self, workload: Workload) -> Iterator[Ready]:
        """The workload ready to run on fresh inputs, with the device to itself."""
        with self._held([workload]) as device:
            checker = self._turn_to(workload.problem, device)
            checker.workspace.forget_unused()
            bound = self._bind(checker, workload)
            self.restore(bound.plan)
            with checker.workspace.keeping_exposed([bound.plan]):
                yield bound
            self.restore(bound.plan)

    def device_for(self, workload: Workload) -> AbstractContextManager[Device]:
        """The device that the workload would run on, held, with nothing uploaded yet."""
        return self._held([workload])

    def stopwatch(self, plans: Sequence[Plan]) -> Stopwatch:
        """A stopwatch for plans that the bench holds, on fresh inputs."""
        assert self._checker is not None
        workspace = self._checker.workspace
        by_address = workspace.written_by_address(plans, self.timeout_s)
        workspace.restore({each for plan in plans for each in plan.touched})
        return Stopwatch(plans, workspace.originals, by_address, self.settings, self.timeout_s)

    def restore(self, plan: Plan) -> None:
        """Undo what any run has written to the plan's memory."""
        assert self._checker is not None
        self._checker.workspace.restore(plan.touched)

    def provenance_of(self, bound: Ready) -> provenance.Provenance:
        """What a result must say of its shaders, its device and its launch."""
        own = bound.steps[bound.workload.own_step(bound.steps)].shader
        origin = provenance.of_shader(own) | provenance.of_device(
            bound.plan.device.info, self._device.settings
        )
        others = dict.fromkeys(step.shader for step in bound.steps if step.shader is not own)
        origin["other_shaders"] = [provenance.of_shader(each) for each in others]
        job = bound.plan.job
        return origin | describing.of_steps(
            bound.steps, [job.dispatches[i].groups for i in job.order]
        )

    def measure(
        self, workloads: Sequence[Workload], give_up: GiveUp | None = None
    ) -> list[Outcome]:
        """Check each, and if all pass, time them side by side."""
        with suppress(GivenFailedError):  # It is raised only once for a problem.
            return self._outcomes(workloads, give_up)
        return self._outcomes(workloads, give_up)

    def _outcomes(self, workloads: Sequence[Workload], give_up: GiveUp | None) -> list[Outcome]:
        with self._held(workloads) as device:
            checker = self._turn_to(workloads[0].problem, device)
            checker.workspace.forget_unused()
            try:
                outcomes = self._measure(checker, workloads, give_up)
            except NoReferenceError:
                raise
            except WorkbenchError as fault:
                outcomes = [Outcome(fault=fault) for _ in workloads]
        for workload, outcome in zip(workloads, outcomes, strict=True):
            if outcome.fault is not None:
                add_note(
                    outcome.fault, other_device_note(workload.problem.captured_on, device.info)
                )
        return outcomes

    def _held(self, workloads: Sequence[Workload]) -> AbstractContextManager[Device]:
        """The device, with the robust access that the workloads' captured shaders had."""
        device = self._device
        robust = settings_for_robust_shaders(device.info, device.settings)
        if robust is not device.settings and any(map(_has_robust_shader, workloads)):
            device.reopen_with(robust)
        return device.held()

    def _measure(
        self, checker: Checker, workloads: Sequence[Workload], give_up: GiveUp | None
    ) -> list[Outcome]:
        bound = [self._bind(checker, each) for each in workloads]
        if len(bound) == 1 and (known := self._timed.get(bound[0].plan.job)):
            return [Outcome(self._measurement(bound[0], *known, 0), None, known[0])]
        with checker.workspace.keeping_exposed([each.plan for each in bound]):
            verdicts = self._references.verdicts(checker, bound)
            if any(each.fault for each in verdicts):
                return [
                    Outcome(None, _wrong(e, v), v) for e, v in zip(workloads, verdicts, strict=True)
                ]
            if self._series or len(bound) > 1:
                _refuse_to_rank(verdicts)
            return self._time(checker.workspace, bound, verdicts, give_up)

    def _turn_to(self, problem: Problem, device: Device) -> Checker:
        """The checker for a problem, with its workspace. Both are new if it or the device is."""
        if problem is not self.problem:
            self.problem, self._checker = problem, None
            self._references = References(self._device)
        if self._checker is None or self._checker.workspace.device is not device:
            workspace, self._timed, self._cold = Workspace(device, protects=True), {}, True
            self._checker = Checker(
                workspace, self.settings, self.timeout_s, shows=self._shows, remembers=self._series
            )
        return self._checker

    def _bind(self, checker: Checker, workload: Workload) -> Ready:
        steps, work = workload.steps(), workload.work()
        plan = checker.bind(steps)
        if plan.follows_addresses:
            self._device.refuse_lost_addresses()
        if workload.problem.expect is not None:
            expected_of(plan, workload.problem.expect)  # Refused before anything runs.
        return Ready(workload, steps, work, plan)

    def _time(
        self,
        workspace: Workspace,
        bound: list[Ready],
        verdicts: list[Verdict],
        give_up: GiveUp | None,
    ) -> list[Outcome]:
        plans = [each.plan for each in bound]
        stopwatch = self.stopwatch(plans)
        if self._cold or len(bound) > 1:
            stopwatch.warm_up()
        sampled = stopwatch.sample(self._pacer, give_up)
        self._cold = not self._series
        self.device_s += stopwatch.device_s
        verdicts = [
            with_caveats(each, verdict, batch, bound)
            for each, verdict, batch in zip(bound, verdicts, sampled.batches, strict=True)
        ]
        verdicts = [replace(v, warnings=(*v.warnings, *sampled.warnings)) for v in verdicts]
        found = [self._measurement(each, verdicts[i], sampled, i) for i, each in enumerate(bound)]
        if len(bound) == 1 and self._series:
            self._timed[plans[0].job] = verdicts[0], sampled
        elif len(bound) == 1 and len(steps := bound[0].steps) > 1:
            times = stopwatch.split(min(len(sampled.series_us[0]), _SPLIT_SAMPLES))
            found[0] = replace(
                found[0], steps_us=tuple(zip((s.shader.name for s in steps), times, strict=True))
            )
        workspace.device.end_timing()
        return [Outcome(each, None, verdict) for each, verdict in zip(found, verdicts, strict=True)]

    def _measurement(
        self, bound: Ready, verdict: Verdict, sampled: Sampled, index: int
    ) -> Measurement:
        samples, batch = sampled.series_us[index], sampled.batches[index]
        in_place = bool(bound.plan.inputs & bound.plan.written)
        origin, job = self.provenance_of(bound), bound.plan.job
        own = bound.workload.own_step(bound.steps)
        return Measurement(
            name=bound.workload.name,
            samples_us=np.array(samples),
            stopped_by=sampled.stopped_by,
            mode=self.settings["profiler.mode"],
            batch=batch,
            floor_us=sampled.floor_us,
            checked=verdict.checked and not verdict.unlike,
            why_unchecked=verdict.unlike or verdict.why_unchecked,
            max_abs_error=verdict.max_abs_error,
            max_rel_error=verdict.max_rel_error,
            unwritten=sum(verdict.unwritten.values()) if verdict.unwritten else None,
            flops=bound.work.flops,
            bytes=bound.work.bytes,
            groups=job.dispatches[job.order[own]].groups,
            warnings=(*verdict.warnings, *cautions(samples, sampled.floor_us, batch, in_place)),
            temperature_c=sampled.conditions.temperature_c,
            clock_mhz=sampled.conditions.clock_mhz,
            provenance=origin,
            ceilings=cached_ceilings(origin["device"], origin["driver"]),
            shader=bound.steps[own].shader,
            launches=largest_launches(bound.steps),
        )


def _has_robust_shader(workload: Workload) -> bool:
    with suppress(WorkbenchError):  # Binding it will say why it cannot be launched.
        return any(is_robust(step.shader) for step in workload.steps())
    return False


def _refuse_to_rank(verdicts: Sequence[Verdict]) -> None:
    """Raise if there is no reference, since the candidate that does the least would win."""
    for each in verdicts:
        if each.has_no_reference:
            raise NoReferenceError(
                f"{each.why_unchecked} To time the candidates unchecked, pass atol=float('inf')."
            )


def _wrong(workload: Workload, verdict: Verdict) -> WrongAnswerError | None:
    if verdict.fault is None:
        return None
    error = WrongAnswerError(f"{workload.name}: {verdict.fault}")
    error.outputs = verdict.outputs
    return error


def measurements(outcomes: Sequence[Outcome]) -> list[Measurement]:
    """Every workload's measurement. Raises a fault if there is one, the first's last."""
    for each in (*outcomes[1:], outcomes[0]):
        if each.fault is not None:
            raise each.fault
    return [each.measurement for each in outcomes if each.measurement is not None]
