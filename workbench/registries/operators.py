"""Operators: a shader choice, launch geometry, reference and work count under one name."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, Unpack

from workbench.data.configs import Config
from workbench.device.devices import DeviceChoice, choose
from workbench.errors import ArgumentError, UnsupportedError
from workbench.measure import profiling
from workbench.measure.comparison import Comparison
from workbench.registries.definitions import Definition, on_host
from workbench.registries.dispatch import DispatchTable
from workbench.results.result import DataFrame, Displayable, make_frame
from workbench.runnables.runnable import Runnable
from workbench.runnables.sequence import Sequence
from workbench.runnables.shader import Shader
from workbench.settings import options
from workbench.shader.program import program_for
from workbench.shader.specializing import settings_of
from workbench.tuning.ledger import Register
from workbench.tuning.sweep_result import Sweep
from workbench.tuning.sweeping import SweepOptions, run_sweep
from workbench.workload.problems import Problem, Standard
from workbench.workload.snapshots import Snapshots
from workbench.workload.steps import Step
from workbench.workload.workload import Workload, WorkloadSpec


class Home(Protocol):
    """What an operator needs of the registry that it is in."""

    def __getitem__(self, name: str) -> Shader: ...

    def resolve(self, op: str, device: DeviceChoice = None) -> Shader: ...

    def dispatch_keys(self, op: str) -> Mapping[str, list[str]]: ...


class Operator(Runnable, Displayable):
    """Call it on arrays. Profiling, comparing and sweeping it are always checked."""

    def __init__(self, name: str, definition: type, registry: Home, register: Register) -> None:
        self.name, self.__doc__ = name, definition.__doc__
        self.variants: tuple[str, ...] = ()
        """The names of the shaders in its ladder, from the plainest to the most tuned."""
        self.shaders: tuple[str, ...] = ()
        """The names of all that its class gives: the ladder, and then each vendor's shader."""
        self.definition, self._home = Definition(name, definition), registry
        self._register = register

    def __call__(
        self,
        *inputs: Any,
        shader: str | Shader | None = None,
        device: DeviceChoice = None,
        **named: Any,
    ) -> Any:
        steps = self.steps(*inputs, shader=shader, device=device, **named)
        return Sequence(steps, self.name).run(device=device)[self.definition.written.output]

    def steps(
        self,
        *inputs: Any,
        shader: str | Shader | None = None,
        device: DeviceChoice = None,
        **named: Any,
    ) -> list[Step]:
        """The dispatches that a call makes, to put in a `Sequence`."""
        definition = self.definition
        args = definition.written.arguments(**definition.inputs(*inputs, **named))
        return definition.launch(self.shader_for(shader, device), args)

    def sample(self, device: DeviceChoice = None, **sizes: Any) -> dict[str, Any]:
        """Sample inputs by name: small ones for a CPU driver, and on a GPU enough to fill it."""
        return self.definition.sample(device, sizes)

    def reference(self, *inputs: Any, **named: Any) -> Any:
        """What NumPy computes."""
        given = self.definition.inputs(*inputs, **named)
        return self.definition.written.reference(**on_host(given))

    def workload(self, spec: WorkloadSpec) -> Workload:
        """Its dispatches on the spec's inputs or on its sample, checked against its reference."""
        spec.refuse_launch("an operator has its own launch.")
        definition, shader = self.definition, self.shader_for(spec.shader, spec.device)
        is_swept = spec.purpose == "sweep"

        def inputs_at(config: Config) -> Mapping[str, Any]:
            if spec.args:
                return definition.inputs(**spec.data_at(spec.args, config))
            sizes = {key: config[key] for key in definition.sizes if key in config}
            return definition.sample(spec.device, sizes)

        fixed = None if is_swept else inputs_at(Config())

        def pose_at(config: Config) -> Problem:
            inputs = inputs_at(config) if fixed is None else fixed
            return definition.problem(inputs, spec, config)

        size_keys = () if spec.args or not is_swept else tuple(definition.sizes)
        return Workload(
            self.name if is_swept else shader.name,
            shader,
            settings_of(shader),
            spec.posed(pose_at, shader),
            size_keys=None if callable(spec.args) else size_keys,
            default_space=partial(definition.space_for, shader),
            source=self,
            spec=spec,
        )

    def compare(
        self,
        *inputs: Any,
        shaders: Iterable[str] | Mapping[str, Shader] | None = None,
        mode: str | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        **named: Any,
    ) -> Comparison:
        """Time its variants against the first. By default, all that the device can run."""
        ladder = self.ladder(shaders, device)
        spec = WorkloadSpec("measure", shader=next(iter(ladder.values())), device=device)
        first = self._called(spec, inputs, named)
        workloads = {label: first.with_shader(each) for label, each in ladder.items()}
        return profiling.compare(workloads, mode, device, timeout_s)

    def sweep(
        self,
        space: Mapping[Any, Iterable[Any]] | None = None,
        inputs: Mapping[str, Any] | None = None,
        *,
        shader: str | Shader | None = None,
        expect: Any = None,
        rtol: float | None = None,
        atol: float | None = None,
        flops: Any = None,
        bytes: Any = None,
        **how: Unpack[SweepOptions],
    ) -> Sweep:
        """Sweep `space`, or its own. A key that `sample` takes is a problem size."""
        spec = WorkloadSpec(
            "sweep",
            args=inputs,
            standard=Standard(expect=expect, rtol=rtol, atol=atol, flops=flops, bytes=bytes),
            shader=shader,
            device=how.get("device"),
            snapshots=Snapshots(),
        )
        return run_sweep(self.workload(spec), space, how, self._register)

    def shader_for(self, given: str | Shader | None, device: DeviceChoice) -> Shader:
        """The shader given, the operator's own of that name, or else the one for the device."""
        if given is None:
            return self._default_shader(device)
        if isinstance(given, Shader):
            return given
        own = (name for name in self.shaders if name.rpartition("/")[2] == given)
        return self._home[next(own, given)]

    def ladder(
        self, shaders: Iterable[str] | Mapping[str, Shader] | None, device: DeviceChoice
    ) -> dict[str, Shader]:
        """The shaders to compare, by label. By default, all its own that the device can run."""
        which = ""
        if shaders is None:
            shaders = [name for name in self.shaders if _runs(self._home[name], device)]
            which = " that the device can run"
        by_label = shaders if isinstance(shaders, Mapping) else _labelled(list(shaders))
        chosen = {label: self.shader_for(each, device) for label, each in by_label.items()}
        if len(chosen) < 2:
            raise ArgumentError(
                f"Comparing needs two shaders, but {self.name} has {list(chosen)}{which}."
            )
        return chosen

    @property
    def frame(self) -> DataFrame:
        keys = self._home.dispatch_keys(self.name)
        return make_frame(
            {"shader": name, "chosen_for": ", ".join(keys.get(name, ()))}
            for name in dict.fromkeys([*self.shaders, *keys])
        )

    def _default_shader(self, device: DeviceChoice) -> Shader:
        """The device's own shader. If that cannot run, `falls_back` takes the best one that can."""
        own = self._home.resolve(self.name, device)
        if getattr(self.definition.written, "falls_back", False) and not _runs(own, device):
            variants = [self._home[name] for name in self.shaders]
            if own in variants:
                return next((each for each in reversed(variants) if _runs(each, device)), own)
        return own

    def _called(
        self, spec: WorkloadSpec, inputs: tuple[Any, ...], named: Mapping[str, Any]
    ) -> Workload:
        """Bind the inputs. One that has the name of a keyword, such as `atol`, is an input."""
        standard: Any = dict(spec.standard)
        for name in standard.keys() & self.definition.signature.parameters.keys():
            if (value := standard.pop(name)) is not None:
                named = {**named, name: value}
        args = self.definition.inputs(*inputs, **named) if inputs or named else None
        return self.workload(replace(spec, args=args, standard=standard))

    def _headline(self) -> str:
        inputs = ", ".join(self.definition.signature.parameters)
        summary = (self.__doc__ or "").strip().partition("\n")[0]
        return f"Operator {self.name}({inputs}). {summary}"


def _labelled(names: list[str]) -> dict[str, str]:
    """Each registered name under its last part, unless two of those are the same."""
    short = {name.rpartition("/")[2]: name for name in names}
    return short if len(short) == len(names) else {name: name for name in names}


def _runs(shader: Shader, device: DeviceChoice) -> bool:
    if DispatchTable.vendor_named(device):  # It stands for no one device.
        return True
    try:
        program_for(shader, choose(device, options.current()))
    except UnsupportedError:
        return False
    return True
