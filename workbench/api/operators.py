"""Operators: a shader choice, launch geometry, reference and work count under one name."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from workbench.api import sweeping
from workbench.api.comparing import Comparison, compare_tasks
from workbench.api.registry import Registry
from workbench.api.registry import registry as shared_registry
from workbench.api.shader import Shader
from workbench.execution import running
from workbench.execution.workspace import Step
from workbench.measuring import profiling
from workbench.measuring.checks import Tolerance
from workbench.measuring.measurement import Measurement
from workbench.model import options
from workbench.model.errors import ArgumentError, RegistryError, UnsupportedError
from workbench.model.expressions import Config
from workbench.model.results import Result, make_frame
from workbench.tuning.sweep_result import Sweep
from workbench.workers.devices import DEVICE_LOCK, DeviceChoice, choose, device_session

if TYPE_CHECKING:
    from pandas import DataFrame

_REQUIRED = ("shader", "output", "sample", "arguments", "launch", "reference")


class Operator(Result):
    """Call it on arrays. Profiling, comparing and sweeping it are always checked."""

    def __init__(self, name: str, definition: type, registry: Registry) -> None:
        if missing := [each for each in _REQUIRED if not hasattr(definition, each)]:
            raise ArgumentError(f"The operator {name!r} must define {', '.join(missing)}.")
        self.name, self.__doc__ = name, definition.__doc__
        self._definition: Any = definition
        self._registry = registry
        self.variants: tuple[str, ...] = ()
        """The names of its shaders, from the plainest to the most tuned."""

    def __call__(
        self,
        *inputs: Any,
        shader: str | Shader | None = None,
        device: DeviceChoice = None,
        **named: Any,
    ) -> Any:
        steps = self.steps(*inputs, shader=shader, device=device, **named)
        settings = options.current()
        with DEVICE_LOCK:
            session, timeout_s = device_session(device, settings), settings["vulkan.timeout_s"]
            return running.run_steps(steps, session, settings, timeout_s)[0][
                self._definition.output
            ]

    def steps(
        self,
        *inputs: Any,
        shader: str | Shader | None = None,
        device: DeviceChoice = None,
        **named: Any,
    ) -> list[Step]:
        """The dispatches that a call makes, to put in a `Sequence`."""
        args = self._definition.arguments(**self._inputs(inputs, named))
        return _launch(self._definition, self._shader(shader, device), args)

    def sample(self, device: DeviceChoice = None, **sizes: Any) -> dict[str, Any]:
        """Sample inputs by name: small ones for a CPU driver, and on a GPU enough to fill it."""
        known = inspect.signature(self._definition.sample).parameters
        for name in sizes.keys() - known.keys():
            raise ArgumentError(f"The sizes of {self.name} are {', '.join(known)}, not {name!r}.")
        on_gpu = not sizes and not choose(device, options.current()).info.is_cpu
        return dict(
            self._definition.sample(
                **(getattr(self._definition, "gpu_sizes", {}) if on_gpu else sizes)
            )
        )

    def reference(self, *inputs: Any, **named: Any) -> Any:
        """What NumPy computes."""
        return self._definition.reference(**_on_host(self._inputs(inputs, named)))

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
        problem = self._problem(
            self._inputs(inputs, named) if inputs or named else self.sample(device)
        )
        task = self._task(problem, self._shader(shader, device))
        return profiling.profile(task, device, timeout_s, mode)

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
        problem = self._problem(
            self._inputs(inputs, named) if inputs or named else self.sample(device)
        )
        if not isinstance(shaders, Mapping):
            names = self._runnable(device) if shaders is None else shaders
            shaders = {name.rpartition("/")[2]: self._shader(name, device) for name in names}
        if len(shaders) < 2:
            raise ArgumentError(
                f"Comparing needs two shaders, but {self.name} has {list(shaders)}."
            )
        tasks = {label: self._task(problem, each, label) for label, each in shaders.items()}
        return compare_tasks(tasks, mode, device, timeout_s)

    def sweep(
        self,
        space: Mapping[Any, Iterable[Any]] | None = None,
        inputs: Mapping[str, Any] | None = None,
        *,
        shader: str | Shader | None = None,
        **how: Unpack[sweeping.Tuning],
    ) -> Sweep:
        """Sweep `space`, or its own. A key that `sample` takes is a problem size."""
        device = how.get("device")
        chosen = self._shader(shader, device)
        if space is None:
            space = getattr(self._definition, "space", None)
            space = space(chosen) if callable(space) else space
            where = getattr(self._definition, "where", None)
            if where and how.get("where") is None:
                how["where"] = lambda config: where(chosen, config)
        sizes = () if inputs else tuple(inspect.signature(self._definition.sample).parameters)

        def problem(config: Config) -> sweeping.Inputs:
            asked = {key: config[key] for key in sizes if key in config}
            return self._problem(
                self._inputs((), inputs) if inputs else self.sample(device, **asked)
            )

        return sweeping.run_sweep(self.name, chosen, space, problem, sizes.__contains__, how)

    @property
    def frame(self) -> DataFrame:
        keys = self._registry._dispatch.keys_of(self.name)
        rows = (
            {"shader": name, "chosen_for": ", ".join(keys.get(name, ()))} for name in self.variants
        )
        return make_frame(rows)

    def _inputs(self, inputs: tuple[Any, ...], named: Mapping[str, Any]) -> dict[str, Any]:
        signature = inspect.signature(self._definition.arguments)
        try:
            bound = signature.bind(*inputs, **named)
        except TypeError as fault:
            raise ArgumentError(
                f"{self.name} takes {', '.join(signature.parameters)}: {fault}."
            ) from None
        bound.apply_defaults()
        return dict(bound.arguments)

    def _shader(self, given: str | Shader | None, device: DeviceChoice) -> Shader:
        if given is None:
            return self._registry.resolve(self.name, device)
        if isinstance(given, Shader):
            return given
        return self._registry[
            next((v for v in self.variants if v.rpartition("/")[2] == given), given)
        ]

    def _runnable(self, device: DeviceChoice) -> list[str]:
        info, names = choose(device, options.current()).info, []
        for name in self.variants:
            try:
                self._registry[name]._program(info)
            except UnsupportedError:
                continue
            names.append(name)
        return names

    def _problem(self, inputs: Mapping[str, Any]) -> sweeping.Inputs:
        definition, args, host = (
            self._definition,
            self._definition.arguments(**inputs),
            _on_host(inputs),
        )
        flops, nbytes = (
            getattr(definition, each, lambda **_: None)(**host) for each in ("flops", "bytes")
        )
        return sweeping.Inputs(
            data=[self.name, host],
            steps=lambda shader, _: _launch(definition, shader, args),
            expect={definition.output: definition.reference(**host)},
            tolerance=Tolerance(
                getattr(definition, "rtol", None), getattr(definition, "atol", None)
            ),
            flops=flops,
            bytes=nbytes,
        )

    @staticmethod
    def _task(problem: sweeping.Inputs, shader: Shader, name: str | None = None) -> profiling.Task:
        return profiling.Task(
            name=name or shader.name,
            steps=problem.steps(shader, Config()),
            expect=problem.expect,
            tolerance=problem.tolerance,
            flops=problem.flops,
            bytes=problem.bytes,
            poison=True,
        )

    def _headline(self) -> str:
        inputs = ", ".join(inspect.signature(self._definition.arguments).parameters)
        return (
            f"Operator {self.name}({inputs}). {(self.__doc__ or '').strip().partition(chr(10))[0]}"
        )


def _launch(definition: Any, shader: Shader, args: Mapping[Any, Any]) -> list[Step]:
    launched = definition.launch(shader, args)
    return [Step(shader, args, **launched)] if isinstance(launched, Mapping) else list(launched)


def _on_host(inputs: Mapping[str, Any]) -> dict[str, Any]:
    arrays = (list, tuple)
    return {
        name: np.asarray(value) if isinstance(value, arrays) or hasattr(value, "numpy") else value
        for name, value in inputs.items()
    }


def operator(
    name: str, *, registry: Registry | None = None, replace: bool = False
) -> Callable[[type], Operator]:
    """Turn a class into a registered operator. The reference documents its attributes."""
    into = shared_registry if registry is None else registry

    def define(definition: type) -> Operator:
        made = Operator(name, definition, into)
        old = into.operators.get(name)
        # The same class again is a cell that was run again, or a module that was reloaded.
        if old and not replace and _place(old._definition) != _place(definition):
            raise RegistryError(f"The operator {name!r} is already defined. Pass replace=True.")

        def named(shader: str | Shader, fallback: str) -> str:
            if isinstance(shader, str):
                into._shaders[shader]
                return shader
            into.register(shader, fallback, replace=True)
            return fallback

        given = made._definition.shader
        choices = given if isinstance(given, Mapping) else {"catchall": given}
        chosen = {key: named(shader, f"{name}.{key}") for key, shader in choices.items()}
        listed = getattr(definition, "variants", ())
        variants = [named(each, f"{name}.{getattr(each, 'name', '')}") for each in listed]
        into._dispatch.define(name, chosen)
        made.variants = tuple(dict.fromkeys([*variants, *chosen.values()]))
        into._operators[name] = made
        return made

    return define


def _place(definition: type) -> tuple[str, str]:
    return definition.__module__, definition.__qualname__
