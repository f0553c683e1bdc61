"""The verbs as methods, written once for everything that runs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from workbench.counters.counters import Counters
from workbench.counters.counting import CounterNames, count
from workbench.data.configs import Config
from workbench.device.devices import DeviceChoice
from workbench.diagnosis.diagnosing import Progress, diagnose
from workbench.diagnosis.diagnosis import Diagnosis
from workbench.errors import ArgumentError
from workbench.measure import profiling
from workbench.measure.measurement import Measurement
from workbench.sanitizer.robustness import Robust
from workbench.sanitizer.soundness import Soundness
from workbench.sanitizer.subgroups.sizes import SubgroupSizes, sanitize_at
from workbench.shader.kernel import Kernel
from workbench.shader.specializing import settings_of
from workbench.tracer.regions import Regions, time_regions
from workbench.tracer.trace import Trace
from workbench.tracer.tracing import trace
from workbench.workload import running
from workbench.workload.outputs import Outputs
from workbench.workload.problems import Problem, Standard, one_dispatch, pose
from workbench.workload.workload import Workload, WorkloadSpec


class Runnable:
    """Something that runs. A subclass gives `workload`, and gets every verb.

    Each verb takes `shader`, to run in place of its own. Only an operator takes `inputs` and
    `named`, and without them it uses its sample.
    """

    def workload(self, spec: WorkloadSpec) -> Workload:
        """Its shaders, data, launches and expected outputs, in the form that every verb takes."""
        raise NotImplementedError

    def run(
        self,
        *inputs: Any,
        shader: str | Kernel | None = None,
        subgroup_size: int | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        **named: Any,
    ) -> Outputs:
        """Run it once, and give the writable bindings. `profile` is what checks them."""
        workload = self._called(WorkloadSpec("run", shader=shader, device=device), inputs, named)
        return running.run(workload, subgroup_size, device, timeout_s)

    def profile(
        self,
        *inputs: Any,
        shader: str | Kernel | None = None,
        expect: Mapping[Any, Any] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        flops: float | None = None,
        bytes: float | None = None,
        mode: str | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        **named: Any,
    ) -> Measurement:
        """Check the outputs, then time the whole. Each dispatch's time is in `.steps`.

        An operator is checked against its reference, and a captured dispatch against the outputs
        that the program got. `expect` takes their place.
        """
        standard = Standard(expect=expect, rtol=rtol, atol=atol, flops=flops, bytes=bytes)
        spec = WorkloadSpec("measure", standard=standard, shader=shader, device=device)
        return profiling.profile(self._called(spec, inputs, named), mode, device, timeout_s)

    def sanitize(
        self,
        *inputs: Any,
        shader: str | Kernel | None = None,
        robust: Robust = None,
        subgroup_size: SubgroupSizes = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        **named: Any,
    ) -> Soundness:
        """Look for overruns, races and undefined values in each dispatch, as for a shader."""
        spec = WorkloadSpec("observe", shader=shader, device=device)
        verb = partial(sanitize_at, robust=robust, sizes=subgroup_size)
        return profiling.observe(verb, self._called(spec, inputs, named), device, timeout_s)

    def trace(
        self,
        *inputs: Any,
        shader: str | Kernel | None = None,
        subgroup_size: int | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        **named: Any,
    ) -> Trace:
        """Count each line's executions, and model its lanes, sectors and bank conflicts."""
        spec = WorkloadSpec("observe", shader=shader, device=device)
        verb = partial(trace, subgroup_size=subgroup_size)
        return profiling.observe(verb, self._called(spec, inputs, named), device, timeout_s)

    def regions(
        self,
        *inputs: Any,
        shader: str | Kernel | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        **named: Any,
    ) -> Regions:
        """The share of the time of the code between `// wb:region NAME` and `// wb:end`."""
        spec = WorkloadSpec("observe", shader=shader, device=device)
        return profiling.observe(time_regions, self._called(spec, inputs, named), device, timeout_s)

    def counters(
        self,
        *inputs: Any,
        shader: str | Kernel | None = None,
        names: CounterNames = None,
        mode: str | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        **named: Any,
    ) -> Counters:
        """What the GPU's hardware counts in one run of the whole, as for a shader."""
        spec = WorkloadSpec("observe", shader=shader, device=device)
        workload = self._called(spec, inputs, named)
        return profiling.observe(partial(count, names=names), workload, device, timeout_s, mode)

    def diagnose(
        self,
        *inputs: Any,
        shader: str | Kernel | None = None,
        expect: Mapping[Any, Any] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        mode: str | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        progress: Progress = True,
        **named: Any,
    ) -> Diagnosis:
        """Find what limits it, and what mending each fault would gain, as for a shader."""
        standard = Standard(expect=expect, rtol=rtol, atol=atol)
        spec = WorkloadSpec("measure", standard=standard, shader=shader, device=device)
        return diagnose(self._called(spec, inputs, named), mode, device, timeout_s, progress)

    def _called(
        self, spec: WorkloadSpec, inputs: tuple[Any, ...], named: Mapping[str, Any]
    ) -> Workload:
        """The workload for a call of a verb. An operator overrides this to take the inputs."""
        if inputs or named:
            stray = f"argument {next(iter(named))!r}" if named else "positional arguments"
            raise ArgumentError(
                f"A {type(self).__name__.lower()} brings its own data, and takes no {stray}."
            )
        return self.workload(spec)


class ShaderCall(Runnable):
    """A shader with the arguments and the launch of one call. Its own verbs come through here."""

    def __init__(self, shader: Kernel, **call: Any) -> None:
        self._shader, self._call = shader, call

    def workload(self, spec: WorkloadSpec) -> Workload:
        """One dispatch of the shader. Without arguments, a workload that cannot run."""
        shader, spec = self._shader, replace(spec, **self._call)
        launch = one_dispatch(spec.size, spec.groups, spec.push)

        def pose_at(config: Config) -> Problem:
            args = spec.data_at(spec.args, config)
            return pose(args, launch, spec.standard, config, spec.snapshots)

        if spec.args is None:
            spec.refuse_no_args()
        posed = None if spec.args is None else spec.posed(pose_at, shader)
        made = Workload(shader.name, shader, settings_of(shader), posed, source=shader, spec=spec)
        return replace(made, size_keys=None if callable(spec.args) else ())
