"""The class that a user writes to define an operator, and the problems that it poses."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.data.configs import Config
from workbench.data.foreign_tensors import Tensors
from workbench.data.values import whole
from workbench.device.devices import DeviceChoice, choose
from workbench.errors import ArgumentError
from workbench.settings import options
from workbench.shader.kernel import Kernel
from workbench.workload.problems import Problem, Standard, pose
from workbench.workload.steps import Step
from workbench.workload.workload import WorkloadSpec

_REQUIRED = ("shader", "output", "sample", "arguments", "launch", "reference")


class Definition:
    """Calls the functions of an operator's class, and checks what they are given."""

    def __init__(self, name: str, written: Any) -> None:
        if missing := [each for each in _REQUIRED if not hasattr(written, each)]:
            raise ArgumentError(f"The operator {name!r} must define {', '.join(missing)}.")
        self.name = name
        self.written = written
        self.sizes = dict(inspect.signature(self.written.sample).parameters)
        self.signature = inspect.signature(self.written.arguments)

    def inputs(self, /, *positional: Any, **named: Any) -> dict[str, Any]:
        """The inputs by name, with their defaults."""
        try:
            self.signature.bind_partial(*positional, **named)  # A stray name is told first.
            bound = self.signature.bind(*positional, **named)
        except TypeError as fault:
            raise ArgumentError(
                f"{self.name} takes {', '.join(self.signature.parameters)}: {fault}."
            ) from None
        bound.apply_defaults()
        return dict(bound.arguments)

    def sample(self, device: DeviceChoice, sizes: Mapping[str, Any]) -> dict[str, Any]:
        """Sample inputs at these sizes, or else at those that suit the device."""
        for name in sizes.keys() - self.sizes.keys():
            raise ArgumentError(
                f"The sizes of {self.name} are {', '.join(self.sizes)}, not {name!r}."
            )
        if not sizes:
            on_cpu = choose(device, options.current()).is_cpu
            usual = {} if on_cpu else getattr(self.written, "gpu_sizes", {})
            return dict(self.written.sample(**usual))
        counts = {
            k: whole(v) if isinstance(self.sizes[k].default, int) else v for k, v in sizes.items()
        }
        try:
            return dict(self.written.sample(**counts))
        except (TypeError, ValueError, OverflowError, MemoryError) as fault:
            raise ArgumentError(
                f"{self.name} cannot make a sample with {dict(sizes)}: {fault}"
            ) from fault

    def launch(self, shader: Kernel, args: Mapping[Any, Any], _config: object = None) -> list[Step]:
        """The operator's steps for a shader and its arguments."""
        launched = self.written.launch(shader, args)
        return [Step(shader, args, **launched)] if isinstance(launched, Mapping) else list(launched)

    def space_for(self, shader: Kernel) -> tuple[Any, list[Any]]:
        """The space that it sweeps a shader over by default, and the rules for its points."""
        space, where = (getattr(self.written, name, None) for name in ("space", "where"))
        rules = [lambda config: where(shader, config)] if where else []
        return space(shader) if callable(space) else space, rules

    def problem(self, inputs: Mapping[str, Any], spec: WorkloadSpec, config: Config) -> Problem:
        """The problem for these inputs. The spec's standard replaces the operator's own."""
        asked = spec.standard
        written, args, host = self.written, self.written.arguments(**inputs), on_host(inputs)
        own = Standard(rtol=getattr(written, "rtol", None), atol=getattr(written, "atol", None))
        if hasattr(written, "flops"):
            own["flops"] = written.flops(**host)
        if hasattr(written, "bytes"):
            own["bytes"] = written.bytes(**host)
        if spec.checks_outputs and asked.get("expect") is None:
            own["expect"] = {written.output: written.reference(**host)}
        given: Any = {key: value for key, value in asked.items() if value is not None}
        return pose(args, self.launch, own | given, config, spec.snapshots)


def on_host(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """The inputs as NumPy arrays. They are copies, since a reference may work in place."""
    inputs = Tensors().arguments(inputs)
    return {
        name: np.asarray(value).copy()
        if isinstance(value, list | tuple) or hasattr(value, "numpy")
        else copy.deepcopy(value)
        for name, value in inputs.items()
    }
