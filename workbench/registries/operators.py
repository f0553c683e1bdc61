"""Operators: a shader choice, launch geometry, reference and work count under one name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, Unpack

from workbench.data.configs import Config, of_config
from workbench.device.devices import DeviceChoice, HeldDevice, choose
from workbench.errors import ArgumentError, UnsupportedError
from workbench.measure import profiling
from workbench.measure.comparison import Comparison
from workbench.measure.measurement import Measurement
from workbench.registries.definitions import Definition, on_host
from workbench.registries.dispatch import DispatchTable
from workbench.results.history import database_at
from workbench.results.result import Displayable, make_frame
from workbench.runnables.shader import Shader
from workbench.sanitizer.robustness import Robust
from workbench.sanitizer.soundness import Soundness
from workbench.sanitizer.subgroups.sizes import SubgroupSizes, sanitize_at
from workbench.settings import options
from workbench.shader.program import program_for
from workbench.tuning.ledger import Register
from workbench.tuning.spaces import rules_in
from workbench.tuning.sweep_result import Sweep
from workbench.tuning.sweeping import Tuning, run_sweep
from workbench.workload.running import run_steps
from workbench.workload.snapshots import Snapshots
from workbench.workload.steps import Step
from workbench.workload.workload import Problem, Standard, UsersCall

if TYPE_CHECKING:
    from pandas import DataFrame


class Home(Protocol):
    """What an operator needs of the registry that it is in."""

    def __getitem__(self, name: str) -> Shader: ...

    def resolve(self, op: str, device: DeviceChoice = None) -> Shader: ...

    def _dispatch_keys(self, op: str) -> Mapping[str, list[str]]: ...

    def _register_tuned(self) -> Register: ...


class Operator(Displayable):
    """Call it on arrays. Profiling, comparing and sweeping it are always checked."""

    def __init__(self, name: str, definition: type, registry: Home) -> None:
        self.name, self.__doc__ = name, definition.__doc__
        self.variants: tuple[str, ...] = ()
        """The names of the shaders in its ladder, from the plainest to the most tuned."""
        self.shaders: tuple[str, ...] = ()
        """The names of all that its class gives: the ladder, and then each vendor's shader."""
        self._definition, self._home = Definition(name, definition), registry

    def __call__(
        self,
        *inputs: Any,
        shader: str | Shader | None = None,
        device: DeviceChoice = None,
        **named: Any,
    ) -> Any:
        steps, settings = (
            self.steps(*inputs, shader=shader, device=device, **named),
            options.current(),
        )
        with HeldDevice(device, settings) as opened:
            outputs, _ = run_steps(steps, opened, settings, settings["vulkan.timeout_s"])
        return outputs[self._definition.written.output]

    def steps(
        self,
        *inputs: Any,
        shader: str | Shader | None = None,
        device: DeviceChoice = None,
        **named: Any,
    ) -> list[Step]:
        """The dispatches that a call makes, to put in a `Sequence`."""
        definition = self._definition
        args = definition.written.arguments(**definition.inputs(*inputs, **named))
        return definition.launch(shader_of(self, shader, device), args)

    def sample(self, device: DeviceChoice = None, **sizes: Any) -> dict[str, Any]:
        """Sample inputs by name: small ones for a CPU driver, and on a GPU enough to fill it."""
        return self._definition.sample(device, sizes)

    def reference(self, *inputs: Any, **named: Any) -> Any:
        """What NumPy computes."""
        return self._definition.written.reference(
            **on_host(self._definition.inputs(*inputs, **named))
        )

    def profile(
        self,
        *inputs: Any,
        shader: str | Shader | None = None,
        mode: str | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        **named: Any,
    ) -> Measurement:
        """Check and time it on these inputs, or on its samples."""
        problem = self._problem(inputs, named, device)
        workload = profiling.workload_for(shader_of(self, shader, device), problem)
        return profiling.profile(workload, mode, device, timeout_s)

    def sanitize(
        self,
        *inputs: Any,
        shader: str | Shader | None = None,
        robust: Robust = None,
        subgroup_size: SubgroupSizes = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        **named: Any,
    ) -> Soundness:
        """Sanitize its dispatches on these inputs, or on its samples."""
        problem = self._problem(inputs, named, device)
        workload = profiling.workload_for(shader_of(self, shader, device), problem)
        return sanitize_at(profiling.own_bench(device, timeout_s), workload, robust, subgroup_size)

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
        problem, chosen = self._problem(inputs, named, device), ladder_of(self, shaders, device)
        workloads = {
            label: profiling.workload_for(each, problem, label) for label, each in chosen.items()
        }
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
        **how: Unpack[Tuning],
    ) -> Sweep:
        """Sweep `space`, or its own. A key that `sample` takes is a problem size."""
        standard = Standard(expect=expect, rtol=rtol, atol=atol, flops=flops, bytes=bytes)
        return sweep_operator(self, space, inputs, shader, standard, how)

    @property
    def frame(self) -> DataFrame:
        keys = self._home._dispatch_keys(self.name)
        return make_frame(
            {"shader": name, "chosen_for": ", ".join(keys.get(name, ()))}
            for name in dict.fromkeys([*self.shaders, *keys])
        )

    def _problem(
        self, inputs: tuple[Any, ...], named: Mapping[str, Any], device: DeviceChoice
    ) -> Problem:
        definition = self._definition
        given = definition.inputs(*inputs, **named) if inputs or named else self.sample(device)
        return definition.problem(given, {}, Config())

    def _headline(self) -> str:
        inputs = ", ".join(self._definition.signature.parameters)
        summary = (self.__doc__ or "").strip().partition("\n")[0]
        return f"Operator {self.name}({inputs}). {summary}"


def definition_of(op: Operator) -> Definition:
    return op._definition


def shader_of(op: Operator, given: str | Shader | None, device: DeviceChoice) -> Shader:
    """The shader given, the operator's own of that name, or else the one for the device."""
    if given is None:
        return _default_shader(op, device)
    if isinstance(given, Shader):
        return given
    return op._home[next((name for name in op.shaders if name.rpartition("/")[2] == given), given)]


def _default_shader(op: Operator, device: DeviceChoice) -> Shader:
    """The device's own shader. If that cannot run, `falls_back` takes the best one that can."""
    own = op._home.resolve(op.name, device)
    if getattr(op._definition.written, "falls_back", False) and not _runs(own, device):
        variants = [op._home[name] for name in op.shaders]
        if own in variants:
            return next((each for each in reversed(variants) if _runs(each, device)), own)
    return own


def ladder_of(
    op: Operator, shaders: Iterable[str] | Mapping[str, Shader] | None, device: DeviceChoice
) -> dict[str, Shader]:
    """The shaders to compare, by label."""
    if isinstance(shaders, Mapping):
        chosen = {label: shader_of(op, each, device) for label, each in shaders.items()}
    else:
        names = (
            [n for n in op.shaders if _runs(op._home[n], device)]
            if shaders is None
            else list(shaders)
        )
        labels = [name.rpartition("/")[2] for name in names]
        labels = labels if len(set(labels)) == len(labels) else names
        chosen = {
            label: shader_of(op, name, device) for label, name in zip(labels, names, strict=True)
        }
    if len(chosen) < 2:
        which = " that the device can run" * (shaders is None)
        raise ArgumentError(
            f"Comparing needs two shaders, but {op.name} has {list(chosen)}{which}."
        )
    return chosen


def _runs(shader: Shader, device: DeviceChoice) -> bool:
    if DispatchTable.vendor_named(device):  # It stands for no one device.
        return True
    try:
        program_for(shader, choose(device, options.current()))
    except UnsupportedError:
        return False
    return True


def sweep_operator(
    op: Operator,
    space: Any,
    inputs: Any,
    shader: str | Shader | None,
    standard: Standard,
    how: Tuning,
    sizes: Callable[[Config], Mapping[str, Any]] | None = None,
) -> Sweep:
    """`inputs` may be a function of the configuration. Without any, `sizes` go to `sample`."""
    definition, device, snapshots = op._definition, how.get("device"), Snapshots()
    chosen, written = shader_of(op, shader, device), definition.written
    if space is None:
        space = getattr(written, "space", None)
        space = space(chosen) if callable(space) else space
        if own := getattr(written, "where", None):
            how = how | {"where": [lambda config: own(chosen, config), *rules_in(how.get("where"))]}

    def problem(config: Config) -> Problem:
        if inputs:
            given = definition.inputs(**snapshots.take(of_config(inputs)(config)))
        else:
            asked = {key: config[key] for key in definition.sizes if key in config}
            given = definition.sample(device, {**(sizes(config) if sizes else {}), **asked})
        return definition.problem(given, standard, config, snapshots)

    keys = None if callable(inputs) else () if inputs else tuple(definition.sizes)
    return run_sweep(
        op.name,
        chosen,
        space,
        problem,
        how,
        sizes=keys,
        open_store=database_at,
        register=op._home._register_tuned(),
        given=UsersCall(
            operator=op, args=inputs, standard=standard, sizes=keys or (), device=device
        ),
    )
