"""Checking, then timing: the one path for profiles, comparisons, sweeps and the explorer."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from workbench.execution.plans import Plan
from workbench.execution.running import dispatch_timeout
from workbench.execution.steps import Step
from workbench.execution.workspace import Workspace, keeping_exposed
from workbench.kernel import provenance
from workbench.kernel.kernel import program_for
from workbench.measuring import describing
from workbench.measuring.checking import Checker, Peer, Verdict
from workbench.measuring.expected import expected_of
from workbench.measuring.measurement import Measurement
from workbench.measuring.problems import Entrant, Problem
from workbench.measuring.ready import Ready, with_caveats
from workbench.measuring.recordings import Recording, Spared
from workbench.measuring.samples import cautions
from workbench.measuring.sampling import GiveUp, Sampled, Stopwatch
from workbench.measuring.throttling import Pacer
from workbench.model.errors import ArgumentError, UnsupportedError, WorkbenchError, WrongAnswerError
from workbench.model.jobs import Job
from workbench.model.options import Settings
from workbench.workers.device import Device
from workbench.workers.devices import DeviceChoice
from workbench.workers.same_device import SameDevice

_SPLIT_SAMPLES = 15


class NoReferenceError(ArgumentError):
    """There is nothing to check the candidates against, so none can be tried."""


@dataclass(frozen=True)
class Outcome:
    """What came of one entrant. Where another one was wrong, it has no measurement."""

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
        self._workspace: Workspace | None = None
        self._stand_in: Peer | None = None
        self._timed: dict[Job, tuple[Verdict, Sampled]] = {}
        self._spared: dict[Step, Spared] = {}
        self._cold = True

    @property
    def rested_s(self) -> float:
        """The time that the device has been left to cool."""
        return self._pacer.rested_s

    def build_ahead(self, entrants: Sequence[Entrant]) -> None:
        """Have the driver compile on every core now, so that nothing compiles while timing."""
        with self._device.held() as device:
            programs = []
            for each in entrants:
                with suppress(WorkbenchError):
                    programs.append(program_for(each.dispatched_shader(), device.info))
            # If one of them kills the driver, it does so again alone, and gets its row then.
            with suppress(WorkbenchError):
                device.build_ahead(programs, self.settings["compiler.timeout_s"])
        self._cold = True

    def rehearse(self, entrant: Entrant) -> WorkbenchError | None:
        """Why the entrant could not start, if it could not. Nothing runs."""
        with self._device.held() as device:
            try:
                self._bind(self._turn_to(entrant.problem, device)[0], entrant)
            except WorkbenchError as fault:
                return fault
        return None

    @contextmanager
    def holding(self, entrant: Entrant) -> Iterator[Ready]:
        """The entrant ready to run on fresh inputs, with the device to itself."""
        with self._device.held() as device:
            workspace = self._turn_to(entrant.problem, device)[0]
            workspace.forget_unused()
            bound = self._bind(workspace, entrant)
            self.restore(bound.plan)
            with keeping_exposed([bound.plan]):
                yield bound
            self.restore(bound.plan)

    def restore(self, plan: Plan) -> None:
        """Undo what any run has written to the plan's memory."""
        assert self._workspace is not None
        self._workspace.restore(plan.touched)

    def provenance_of(self, bound: Ready) -> provenance.Provenance:
        first = bound.steps[0].shader
        origin = provenance.of_shader(first) | provenance.of_device(
            bound.plan.device.info, self.settings
        )
        others = dict.fromkeys(step.shader for step in bound.steps if step.shader is not first)
        origin["other_shaders"] = [provenance.of_shader(each) for each in others]
        job = bound.plan.job
        return origin | describing.of_steps(
            bound.steps, [job.dispatches[i].groups for i in job.order]
        )

    def measure(self, entrants: Sequence[Entrant], give_up: GiveUp | None = None) -> list[Outcome]:
        """Check each, and if all pass, time them side by side."""
        with self._device.held() as device:
            workspace, checker = self._turn_to(entrants[0].problem, device)
            workspace.forget_unused()
            try:
                return self._measure(workspace, checker, entrants, give_up)
            except NoReferenceError:
                raise
            except WorkbenchError as fault:
                return [Outcome(fault=fault) for _ in entrants]

    def _measure(
        self,
        workspace: Workspace,
        checker: Checker,
        entrants: Sequence[Entrant],
        give_up: GiveUp | None,
    ) -> list[Outcome]:
        bound = [self._bind(workspace, each) for each in entrants]
        if len(bound) == 1 and (known := self._timed.get(bound[0].plan.job)):
            return [Outcome(self._measurement(bound[0], *known, 0), None, known[0])]
        with keeping_exposed([each.plan for each in bound]):
            verdicts = list(map(self._check_of(workspace, checker, bound), bound))
            if any(each.fault for each in verdicts):
                return [
                    Outcome(None, _wrong(e, v), v) for e, v in zip(entrants, verdicts, strict=True)
                ]
            return self._time(workspace, bound, verdicts, give_up)

    def _turn_to(self, problem: Problem, device: Device) -> tuple[Workspace, Checker]:
        if problem is not self.problem:
            self.problem, self._workspace, self._stand_in = problem, None, None
        if self._workspace is None or self._workspace.device is not device:
            self._workspace, self._timed, self._cold = Workspace(device, protects=True), {}, True
            self._checker = Checker(
                self._workspace,
                self.settings,
                self.timeout_s,
                shows=self._shows,
                remembers=self._series,
            )
        return self._workspace, self._checker

    def _bind(self, workspace: Workspace, entrant: Entrant) -> Ready:
        steps, work = entrant.steps(), entrant.work()
        plan = workspace.bind(steps, self.settings["compiler.timeout_s"])
        if plan.follows_addresses:
            self._device.refuse_lost_addresses()
        if entrant.problem.expect is not None:
            expected_of(plan, entrant.problem.expect)  # Refused before anything runs.
        return Ready(entrant, steps, work, plan)

    def _check_of(
        self, workspace: Workspace, checker: Checker, bound: list[Ready]
    ) -> Callable[[Ready], Verdict]:
        """Each against its own `expect`, if it has one."""
        expected = partial(self._against_expect, workspace, checker)
        if all(each.entrant.problem.expect is not None for each in bound):
            return expected
        otherwise = self._check_without_expect(workspace, checker, bound)
        return lambda each: (otherwise if each.entrant.problem.expect is None else expected)(each)

    def _check_without_expect(
        self, workspace: Workspace, checker: Checker, bound: list[Ready]
    ) -> Callable[[Ready], Verdict]:
        """Against the problem's stand-in; or else each other."""
        problem = bound[0].entrant.problem
        tolerance = problem.tolerance
        if problem.stand_in is not None:
            peers = [self._stand_in_of(workspace, checker, problem)]
            return lambda each: checker.against_peers(
                each.entrant.name, each.plan, peers, tolerance
            )
        if len(bound) == 1:
            return lambda each: checker.unchecked(each.plan)
        runs = {id(each): checker.peer(each.entrant.name, each.plan) for each in bound}

        def against_others(each: Ready) -> Verdict:
            others = [peer for key, peer in runs.items() if key != id(each)]
            return checker.against_peers(each.entrant.name, each.plan, others, tolerance)

        return against_others

    def _against_expect(self, workspace: Workspace, checker: Checker, bound: Ready) -> Verdict:
        expect, tolerance = bound.entrant.problem.expect, bound.entrant.problem.tolerance
        assert expect is not None
        if not isinstance(expect, Recording):
            return checker.against_expect(bound.plan, expect, tolerance)
        witness = expect.witness
        if bound.plan.unread and witness not in self._spared:
            try:
                plan = workspace.bind([witness], self.settings["compiler.timeout_s"])
            except UnsupportedError:  # This device can run the candidate, but not the original.
                return checker.against_recording(bound.plan, expect, {}, tolerance)
            self._spared[witness] = checker.spared_by(plan)
        spared = self._spared[witness] if bound.plan.unread else {}
        return checker.against_recording(bound.plan, expect, spared, tolerance)

    def _stand_in_of(self, workspace: Workspace, checker: Checker, problem: Problem) -> Peer:
        if self._stand_in is None:
            assert problem.stand_in is not None
            given = Entrant("the given shader", *problem.stand_in, problem)
            try:
                self._stand_in = checker.peer(given.name, self._bind(workspace, given).plan)
            except WorkbenchError as fault:
                if self._device.may_be_chance(fault):
                    raise
                raise NoReferenceError(
                    "Without expect=, candidates are checked against the shader as it was given, "
                    f"but that failed: {fault}"
                ) from None
        return self._stand_in

    def _time(
        self,
        workspace: Workspace,
        bound: list[Ready],
        verdicts: list[Verdict],
        give_up: GiveUp | None,
    ) -> list[Outcome]:
        plans = [each.plan for each in bound]
        workspace.restore({each for plan in plans for each in plan.touched})
        stopwatch = Stopwatch(plans, workspace.originals, self.settings, self.timeout_s)
        if self._cold or len(bound) > 1:
            stopwatch.warm_up()
        sampled = stopwatch.sample(self._pacer, give_up)
        self._cold, self.device_s = not self._series, self.device_s + sampled.device_s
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
        return Measurement(
            name=bound.entrant.name,
            samples_us=np.array(samples),
            stopped_by=sampled.stopped_by,
            mode=self.settings["profiler.mode"],
            batch=batch,
            floor_us=sampled.floor_us,
            checked=verdict.checked,
            why_unchecked=verdict.why_unchecked,
            max_abs_error=verdict.max_abs_error,
            max_rel_error=verdict.max_rel_error,
            unwritten=sum(verdict.unwritten.values()) if verdict.unwritten else None,
            flops=bound.work.flops,
            bytes=bound.work.bytes,
            groups=bound.plan.job.dispatches[0].groups,
            warnings=(*verdict.warnings, *cautions(samples, sampled.floor_us, batch)),
            temperature_c=sampled.conditions.temperature_c,
            clock_mhz=sampled.conditions.clock_mhz,
            provenance=self.provenance_of(bound),
            shader=bound.steps[0].shader,
        )


def _wrong(entrant: Entrant, verdict: Verdict) -> WrongAnswerError | None:
    if verdict.fault is None:
        return None
    error = WrongAnswerError(f"{entrant.name}: {verdict.fault}")
    error.outputs = verdict.outputs
    return error


def measurements(outcomes: Sequence[Outcome]) -> list[Measurement]:
    """Every entrant's measurement, or else a fault, raised. The first's comes last."""
    for each in (*outcomes[1:], outcomes[0]):
        if each.fault is not None:
            raise each.fault
    return [each.measurement for each in outcomes if each.measurement is not None]
