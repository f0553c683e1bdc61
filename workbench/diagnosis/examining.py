"""Examining one dispatch: tracing it, trying its suspects, and keeping those that gain."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from workbench.compiler.pool import pool_size
from workbench.device.jobs import Program
from workbench.diagnosis import side_effects
from workbench.diagnosis.code import FlatCode
from workbench.diagnosis.counts import DispatchCounts
from workbench.diagnosis.evidence import CompilerFigures, Evidence
from workbench.diagnosis.experiments.experiment import Experiment, Suspect
from workbench.diagnosis.experiments.launch import Empty
from workbench.diagnosis.trials import BuiltExperiment, Trials
from workbench.errors import UnsupportedError, WorkbenchError
from workbench.khronos.spirv import StorageClass
from workbench.measure.ratios import Ratio, margin_side_by_side, paired_ratio, verdict
from workbench.shader.kernel import Kernel
from workbench.spirv.module import reading
from workbench.system.threads import attempt_all
from workbench.system.worker import FATAL
from workbench.workload.plans import Plan

GAINS, NO_GAIN, UNCLEAR = "finding", "no gain", "too noisy to tell"
_LEAST_GAIN = 0.03
"""A smaller one can come from how the compiler happens to arrange the rewritten code."""
_WORTH_KNOWING = 0.1
_MUCH_SLOWER, _GRACE_US = 4, 1000
_LARGEST_UNIFORMS = 1 << 20


@dataclass(eq=False)
class Tried:
    """What came of one suspect."""

    suspect: Suspect
    outcome: str = NO_GAIN
    ratio: Ratio | None = None
    """The experiment's time over the shader's. None if it was not timed."""
    is_at_floor: bool = False
    """Whether its time was raised to that of moving the bytes that the shader needs."""
    moved: str = ""
    """A sentence on the registers and the occupancy, if it changed those."""
    built: BuiltExperiment | None = None
    plan: Plan | None = None

    @property
    def gain(self) -> float:
        return 1 - self.ratio.value if self.ratio else 0.0


class Examination:
    """The evidence of one dispatch, and the times of its floors and its experiments."""

    def __init__(self, trials: Trials, time_us: float) -> None:
        self._trials, runner = trials, trials.runner
        self._timeout_s = runner.settings["compiler.timeout_s"]
        self.shader, self.time_us = runner.shader, time_us
        counts = DispatchCounts(runner)
        with reading():
            code = FlatCode(counts.made.given, runner.launch)
        (resources,) = self._resources([(self.shader, runner.dispatch.program)])
        self.evidence = Evidence(
            code=code,
            counts=counts,
            resources=resources,
            shared_bytes=self.shader.interface.shared_bytes,
            device=trials.device.info,
            time_us=time_us,
            push=runner.dispatch.push,
            uniforms=self._uniforms(code),
        )
        work, self.stream_us = counts.work, None
        """The time of a probe that moves the same bytes. None if those could not be counted."""
        if work.bytes is not None:
            read = work.bytes - work.written_bytes
            self.stream_us = trials.stream_us(read, work.written_bytes, work.updated_bytes)
        self.empty_us = self.floor_us = 0.0
        """The times of the same launch without any work, and of one invocation without any."""
        self.tried: list[Tried] = []

    def experiment(self, suspects: Sequence[Suspect], announce: Callable[[str], None]) -> None:
        """Build, time and judge the suspects' experiments."""
        self.tried = [Tried(each) for each in suspects]
        announce(f"Building {len(suspects)} experiments")
        control, empty = self._build()
        announce("Timing the experiments")
        self._time(control, empty)
        announce("Checking the experiments that gained")
        self._check([each for each in self.tried if each.outcome == GAINS])

    def _build(self) -> tuple[Plan, Plan]:
        """Give each suspect its plan. Returns those of the control and of the empty launch."""
        trials, evidence = self._trials, self.evidence

        def build(make: Callable[[], Experiment]) -> BuiltExperiment:
            with reading():
                return BuiltExperiment.of(make(), self.shader)

        makers = [lambda: Experiment(evidence), lambda: Empty(evidence)]
        makers += [each.suspect.experiment for each in self.tried]
        control, empty, *made = attempt_all(build, makers, pool_size(trials.runner.settings))
        if isinstance(control, WorkbenchError) or isinstance(empty, WorkbenchError):
            fault = control if isinstance(control, WorkbenchError) else empty
            raise UnsupportedError(f"{self.shader.name} cannot be rewritten. {fault}")
        programs = [trials.program_of(each) for each in (control, empty)]
        for own, built in zip(self.tried, made, strict=True):
            try:
                if isinstance(built, WorkbenchError):
                    raise built
                if own.suspect.spares_memory and self.stream_us is None:
                    raise UnsupportedError("the bytes that the shader needs could not be counted")
                programs.append(trials.program_of(built))
                own.built = built
            except WorkbenchError as fault:
                own.outcome = f"not run: {fault}"
        trials.device.build_ahead(programs, self._timeout_s)
        for own in self.tried:
            if own.built:
                own.plan = trials.plan_of(own.built)
        return trials.plan_of(control), trials.plan_of(empty)

    def _time(self, control: Plan, empty: Plan) -> None:
        """Time all experiments briefly, and then for longer those whose gain noise leaves open."""
        trials = self._trials
        baselines = [trials.plan_of(None), control]
        timed = [each for each in self.tried if self._is_worth_timing(each)]
        sampled = trials.sample([*baselines, *(e.plan for e in timed if e.plan), empty])
        self.time_us = statistics.median(sampled.series_us[0])
        self.empty_us, self.floor_us = statistics.median(sampled.series_us[-1]), sampled.floor_us
        self._judge(timed, sampled.series_us[:-1])
        if unclear := [each for each in timed if each.outcome == UNCLEAR]:
            plans = [*baselines, *(each.plan for each in unclear if each.plan)]
            self._judge(unclear, trials.sample(plans, is_brief=False).series_us)

    def _is_worth_timing(self, own: Tried) -> bool:
        """Whether it was built, and is not many times slower than the shader."""
        if own.built is None or own.plan is None:
            return False
        longest_us = _MUCH_SLOWER * own.built.experiment.copies * self.time_us + _GRACE_US
        return any(self._trials.once_us(own.plan) <= longest_us for _ in range(2))

    def _judge(self, timed: Sequence[Tried], series_us: Sequence[list[float]]) -> None:
        """Give each its ratio and outcome, from samples of the shader, the control and these."""
        original, control, *series = map(np.array, series_us)
        # Rewriting alone may make a shader faster, which is no gain of any experiment.
        baseline = min(original, control, key=statistics.median)
        margin = margin_side_by_side(self._trials.device.info.kind, _LEAST_GAIN)
        for own, samples in zip(timed, series, strict=True):
            assert own.built is not None
            if (copies := own.built.experiment.copies) > 1:
                samples = self.floor_us + np.maximum(samples - self.floor_us, 0) / copies
            own.is_at_floor = False
            if own.suspect.spares_memory and self.stream_us is not None:
                own.is_at_floor = bool(statistics.median(samples) < self.stream_us)
                samples = np.maximum(samples, self.stream_us)
            own.ratio = paired_ratio(samples, baseline)
            if verdict(own.ratio, margin) == "faster":
                own.outcome = GAINS
            else:
                own.outcome = UNCLEAR if own.ratio.low < 1 - _WORTH_KNOWING else NO_GAIN

    def _check(self, gained: Sequence[Tried]) -> None:
        """Look for what else each of these experiments changed."""
        shaders = []
        for own in gained:
            assert own.built and own.plan
            shaders.append((own.built.shader, own.plan.job.dispatches[0].program))
            if own.built.experiment.fallout.steers:
                try:
                    runner = self._trials.runner_of(own.built)
                    if other := side_effects.other_change(own.built.experiment, runner):
                        own.outcome = f"not counted: it also changed {other}"
                except WorkbenchError as fault:
                    if fault.status in FATAL:
                        raise
                    own.outcome = f"not counted: {fault}"
        for own, after in zip(gained, self._resources(shaders), strict=True):
            own.moved = side_effects.moved_resources(self.evidence.resources, after)

    def _resources(self, shaders: Sequence[tuple[Kernel, Program]]) -> list[CompilerFigures]:
        return side_effects.resources_of(self._trials.device, shaders, self._timeout_s)

    def _uniforms(self, code: FlatCode) -> dict[int, bytes]:
        trials, found = self._trials, {}
        for variable in code.module.variables_in(StorageClass.Uniform):
            extent = code.extent_of(variable)
            if extent and not extent.written:
                resource = trials.runner.resources[extent.buffer]
                if resource.spec.nbytes <= _LARGEST_UNIFORMS:
                    found[variable] = trials.device.read(resource)[extent.offset :].tobytes()
        return found
