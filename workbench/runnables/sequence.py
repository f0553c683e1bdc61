"""Several dispatches over shared buffers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from workbench.data.configs import Config
from workbench.device.devices import DeviceChoice, HeldDevice, choose
from workbench.errors import ArgumentError
from workbench.measure import profiling
from workbench.measure.measurement import Measurement
from workbench.results.result import Displayable, make_frame
from workbench.runnables.shader import Shader
from workbench.sanitizer.robustness import Robust
from workbench.sanitizer.soundness import Soundness
from workbench.sanitizer.subgroups.sizes import SubgroupSizes, sanitize_at
from workbench.settings import options
from workbench.workload import running
from workbench.workload.outputs import Outputs
from workbench.workload.steps import Step
from workbench.workload.subgroups import checked_size
from workbench.workload.workload import Standard, Workload, pose, these_steps

if TYPE_CHECKING:
    from pandas import DataFrame


class Sequence(Displayable):
    """Dispatches that run in order, each seeing what the earlier ones wrote.

    Steps share data by being given the same buffer, texture or NumPy array.
    """

    def __init__(self, steps: Iterable[Step] = (), name: str = "sequence") -> None:
        self.name = name
        self._replay: tuple[Hashable, running.Replay, dict[Any, Any]] | None = None
        self._steps: list[Step] = []
        self._distinct: dict[Hashable, Step] = {}
        self._has_robust_shader = False
        for step in steps:
            if not isinstance(step, Step):
                raise ArgumentError(f"A sequence is made of wb.Step(...), not {step!r}.")
            self.add(step.shader, step.args, size=step.size, groups=step.groups, push=step.push)

    def add(
        self,
        shader: Shader,
        args: Mapping[Any, Any],
        *,
        size: Any = None,
        groups: Any = None,
        push: bytes | None = None,
    ) -> Sequence:
        """Append a dispatch, described as for `Shader.run`. Returns the sequence."""
        # A step that repeats an earlier one is bound only once.
        try:
            step = self._distinct.get(
                key := (shader, size, groups, push, *args, *map(id, args.values()))
            )
        except (TypeError, AttributeError):
            key, step = (len(self._steps),), None
        if step is None:
            if not isinstance(shader, Shader) or not isinstance(args, Mapping):
                raise ArgumentError("Sequence.add takes a Shader and a mapping of its arguments.")
            self._has_robust_shader |= running.is_robust(shader)
            step = self._distinct[key] = Step(
                shader, dict(args), size=size, groups=groups, push=push
            )
        self._steps.append(step)
        return self

    def run(
        self,
        *,
        subgroup_size: int | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Outputs:
        """The writable bindings of all steps. Where steps use one key, the last one's is given."""
        steps, settings = self.steps, options.current()
        timeout_s = running.dispatch_timeout(timeout_s, settings)
        if subgroup_size is not None:
            subgroup_size = checked_size(subgroup_size)
        if self._has_robust_shader:
            settings = running.settings_for_robust_shaders(choose(device, settings), settings)
        with HeldDevice(device, settings) as opened:
            if self._replay is not None and self._replay[0] == self._replay_key(
                opened, subgroup_size
            ):
                return running.run_again(
                    self._replay[1], self._replay[2], opened, settings, timeout_s
                )
            self._replay = None
            outputs, replay = running.run_steps(steps, opened, settings, timeout_s, subgroup_size)
            if replay is not None and (key := self._replay_key(opened, subgroup_size)):
                self._replay = (key, replay, dict(outputs))
            return outputs

    def profile(
        self,
        *,
        expect: Mapping[Any, Any] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        flops: float | None = None,
        bytes: float | None = None,
        mode: str | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Measurement:
        """The time of the whole, with each dispatch's in `.steps`."""
        standard = Standard(expect=expect, rtol=rtol, atol=atol, flops=flops, bytes=bytes)
        return profiling.profile(self._workload(standard), mode, device, timeout_s)

    def sanitize(
        self,
        *,
        robust: Robust = None,
        subgroup_size: SubgroupSizes = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Soundness:
        """As `Shader.sanitize`, for each step in turn."""
        bench = profiling.own_bench(device, timeout_s)
        return sanitize_at(bench, self._workload({}), robust, subgroup_size)

    def _workload(self, standard: Standard) -> Workload:
        steps = self.steps
        problem = pose({}, these_steps(steps), standard, Config())
        return profiling.workload_for(steps[0].shader, problem, self.name)

    def _replay_key(self, opened: object, subgroup_size: int | None) -> Hashable:
        parts: list[Hashable] = [opened, subgroup_size, len(self._steps)]
        for step in self._distinct.values():
            if (signature := running.signature(step.args, step.groups)) is None:
                return None
            parts += signature
        return tuple(parts)

    @property
    def steps(self) -> tuple[Step, ...]:
        """The dispatches, in order. There must be at least one."""
        if not self._steps:
            raise ArgumentError(f"{self.name} has no steps.")
        return tuple(self._steps)

    def __len__(self) -> int:
        return len(self._steps)

    @property
    def frame(self) -> DataFrame:
        rows = (
            {"step": index, "shader": step.shader.name, "size": step.size, "groups": step.groups}
            for index, step in enumerate(self._steps)
        )
        return make_frame(rows, ("step", "shader", "size", "groups"))

    def _headline(self) -> str:
        return f"{self.name}: {len(self)} dispatches"
