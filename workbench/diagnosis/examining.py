"""Examining one dispatch: tracing it, trying its suspects, and keeping those that gain."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from workbench.compiler.pool import pool_size
from workbench.device.jobs import Program
from workbench.diagnosis import side_effects
from workbench.diagnosis.code import FlatCode
from workbench.diagnosis.counts import DispatchCounts
from workbench.diagnosis.evidence import CompilerFigures, Evidence
from workbench.diagnosis.experiments.experiment import Experiment, MakeExperiment, Suspect
from workbench.diagnosis.experiments.launch import Empty
from workbench.diagnosis.faults import ExperimentOutcome
from workbench.diagnosis.rig import BuiltExperiment, DispatchRig
from workbench.diagnosis.streaming import streaming_us
from workbench.errors import SpirvError, UnsupportedError, WorkbenchError
from workbench.khronos.spirv import StorageClass
from workbench.measure.ratios import Ratio, margin_side_by_side, paired_ratio, quotient, verdict
from workbench.shader.kernel import Kernel
from workbench.spirv.module import reading
from workbench.system.threads import attempt_all
from workbench.system.worker import FATAL
from workbench.workload.plans import Plan

_LEAST_GAIN = 0.03
"""A smaller one can come from how the compiler happens to arrange the rewritten code."""
_WORTH_KNOWING = 0.1
_MUCH_SLOWER, _GRACE_US = 4, 1000
_LARGEST_UNIFORMS = 1 << 20


@dataclass(eq=False)
class Tried:
    """What came of one suspect."""

    suspect: Suspect
    outcome: ExperimentOutcome = "not run"
    why: str = ""
    ratio: Ratio | None = None
    """The experiment's time over the shader's. None if it was not timed."""
    is_at_floor: bool = False
    """Whether its time was raised to that of moving the bytes that the shader needs."""
    moved: str = ""
    """A sentence on the registers and the occupancy, if it changed those."""
    built: BuiltExperiment | None = None
    plans: Sequence[Plan] = ()
    """Its own, and then that of its own control, if it has one."""

    @property
    def gain(self) -> float:
        return 1 - self.ratio.value if self.ratio else 0.0


class Examination:
    """The evidence of one dispatch, and the times of its floors and its experiments."""

    def __init__(self, rig: DispatchRig, time_us: float) -> None:
        self._rig, runner = rig, rig.runner
        self._timeout_s = runner.settings["compiler.timeout_s"]
        self.shader, self.time_us = runner.shader, time_us
        """The dispatch's time, and later that which it had beside the experiments."""
        counts = DispatchCounts(runner)
        with reading():
            code = FlatCode(counts.made.given, runner.launch)
        (resources,) = self._resources([(self.shader, runner.dispatch.program)])
        self.evidence = Evidence(
            code=code,
            counts=counts,
            resources=resources,
            shared_bytes=self.shader.interface.shared_bytes,
            device=rig.device.info,
            time_us=time_us,
            push=runner.dispatch.push,
            uniforms=self._uniforms(code),
        )
        self.stream_us = streaming_us(rig, counts.work)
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
        self._check([each for each in self.tried if each.outcome == "finding"])

    def _build(self) -> tuple[Plan, Plan]:
        """Give each suspect its plans. Returns those of the control and of the empty launch."""
        rig, evidence = self._rig, self.evidence
        makers: list[MakeExperiment] = [lambda: Experiment(evidence), lambda: Empty(evidence)]
        makers += [each.suspect.experiment for each in self.tried]
        control, empty, *made = attempt_all(self._built, makers, pool_size(rig.runner.settings))
        if isinstance(control, WorkbenchError) or isinstance(empty, WorkbenchError):
            fault = control if isinstance(control, WorkbenchError) else empty
            raise UnsupportedError(f"{self.shader.name} cannot be diagnosed: {fault}")
        ready = [e for own in (control, empty, *made) if isinstance(own, list) for e in own]
        rig.device.build_ahead(list(map(rig.program_of, ready)), self._timeout_s)
        for own, built in zip(self.tried, made, strict=True):
            if isinstance(built, WorkbenchError):
                own.why = str(built)
            elif own.suspect.spares_memory and self.stream_us is None:
                own.why = "the bytes that the shader needs could not be counted"
            else:
                with _failing_alone(own, "not run"):
                    own.built, own.plans = built[0], list(map(rig.plan_of, built))
        return rig.plan_of(control[0]), rig.plan_of(empty[0])

    def _built(self, make: MakeExperiment) -> list[BuiltExperiment]:
        """An experiment, and its own control if it needs one. Raises if no device could run it."""
        try:
            with reading():
                built = [BuiltExperiment.of(experiment := make(), self.shader)]
                if control := experiment.own_control():
                    built.append(BuiltExperiment.of(control, self.shader))
        except SpirvError as fault:
            raise UnsupportedError(f"the workbench failed to rewrite it. {fault}") from fault
        for each in built:
            self._rig.program_of(each)
        return built

    def _time(self, control: Plan, empty: Plan) -> None:
        """Time all experiments briefly, and then for longer those whose gain noise leaves open."""
        baselines = [self._rig.plan_of(None), control]
        timed = [each for each in self.tried if each.plans and self._is_worth_timing(each)]
        sampled = self._rig.sample([*baselines, *(p for e in timed for p in e.plans), empty])
        self.time_us = statistics.median(sampled.series_us[0])
        self.empty_us, self.floor_us = statistics.median(sampled.series_us[-1]), sampled.floor_us
        self._judge(timed, sampled.series_us)
        if unclear := [each for each in timed if each.outcome == "too noisy"]:
            plans = [*baselines, *(plan for each in unclear for plan in each.plans)]
            self._judge(unclear, self._rig.sample(plans, is_brief=False).series_us)

    def _is_worth_timing(self, own: Tried) -> bool:
        """Whether a first run is not many times slower than the shader."""
        assert own.built is not None
        longest_us = _MUCH_SLOWER * own.built.experiment.copies * self.time_us + _GRACE_US
        with _failing_alone(own, "not run"):
            if any(self._rig.once_us(own.plans[0]) <= longest_us for _ in range(2)):
                return True
            own.outcome, own.why = "not counted", "its altered values make it many times slower"
        return False

    def _judge(self, timed: Sequence[Tried], series_us: Sequence[list[float]]) -> None:
        """Give each its ratio and outcome, from samples of the shader, the control and these."""
        series = map(np.array, series_us)
        # Rewriting alone may make a shader faster, which is no gain of any experiment.
        baseline = min(next(series), next(series), key=statistics.median)
        margin = margin_side_by_side(self._rig.device.info.kind, _LEAST_GAIN)
        for own in timed:
            assert own.built is not None
            samples, *control = (next(series) for _ in own.plans)
            if control:
                samples = baseline * list(map(quotient, samples, control[0]))
            if (copies := own.built.experiment.copies) > 1:
                samples = self.floor_us + np.maximum(samples - self.floor_us, 0) / copies
            if own.suspect.spares_memory and self.stream_us is not None:
                own.is_at_floor = bool(statistics.median(samples) < self.stream_us)
                samples = np.maximum(samples, self.stream_us)
            own.ratio = paired_ratio(samples, baseline)
            if verdict(own.ratio, margin) == "faster":
                own.outcome = "finding"
            else:
                own.outcome = "too noisy" if own.ratio.low < 1 - _WORTH_KNOWING else "no gain"

    def _check(self, gained: Sequence[Tried]) -> None:
        """Look for what else each of these experiments changed."""
        shaders = []
        for own in gained:
            assert own.built is not None
            shaders.append((own.built.shader, own.plans[0].job.dispatches[0].program))
            if own.built.experiment.fallout.steers:
                with _failing_alone(own, "not counted"):
                    runner = self._rig.runner_of(own.built)
                    if other := side_effects.other_change(own.built.experiment, runner):
                        own.outcome, own.why = "not counted", f"it also changed {other}"
        for own, after in zip(gained, self._resources(shaders), strict=True):
            own.moved = side_effects.moved_resources(self.evidence.resources, after)

    def _resources(self, shaders: Sequence[tuple[Kernel, Program]]) -> list[CompilerFigures]:
        return side_effects.resources_of(self._rig.device, shaders, self._timeout_s)

    def _uniforms(self, code: FlatCode) -> dict[int, bytes]:
        rig, found = self._rig, {}
        for variable in code.module.variables_in(StorageClass.Uniform):
            extent = code.extent_of(variable)
            if extent and not extent.written:
                resource = rig.runner.resources[extent.buffer]
                if resource.spec.nbytes <= _LARGEST_UNIFORMS:
                    found[variable] = rig.device.read(resource)[extent.offset :].tobytes()
        return found


@contextmanager
def _failing_alone(own: Tried, outcome: ExperimentOutcome) -> Iterator[None]:
    """Make an error the outcome of one experiment. If it ends the device, it says whose it is."""
    try:
        yield
    except WorkbenchError as fault:
        if fault.status in FATAL:
            raise UnsupportedError(
                f"The device was lost to an experiment, with {own.suspect.change}, and not to the "
                f"shader itself: {str(fault).split('. ')[0]}."
            ) from fault
        own.outcome, own.why = outcome, str(fault)
