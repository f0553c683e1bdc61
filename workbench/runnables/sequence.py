"""Several dispatches over shared buffers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from workbench.data.configs import Config
from workbench.device.devices import DeviceChoice, HeldDevice
from workbench.errors import ArgumentError, refuse_unused
from workbench.results.result import DataFrame, Displayable, make_frame
from workbench.runnables.runnable import Runnable
from workbench.runnables.shader import Shader
from workbench.shader.kernel import Kernel
from workbench.shader.specializing import role, settings_of
from workbench.workload import running
from workbench.workload.outputs import Outputs
from workbench.workload.problems import Problem, pose
from workbench.workload.residents import Buffer
from workbench.workload.steps import Step
from workbench.workload.workload import Workload, WorkloadSpec


class Sequence(Runnable, Displayable):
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

    def with_shader(self, shader: Shader, *, step: int) -> Sequence:
        """A copy in which `shader` runs in every step that has the shader of the one at `step`."""
        if step not in range(len(self)):
            raise ArgumentError(f"{self.name} has the steps 0 to {len(self) - 1}, not {step!r}.")
        old = self._steps[step].shader
        changed = (replace(e, shader=shader) if e.shader is old else e for e in self._steps)
        return Sequence(changed, self.name)

    def workload(self, spec: WorkloadSpec) -> Workload:
        """All its steps. One of their shaders is the workload's, which others can replace."""
        refuse_unused("a sequence's steps have their own.", args=spec.args)
        spec.refuse_launch("a sequence's steps have their own.")
        steps, varied = self.steps, self._varied(spec)
        distinct = list(enumerate(dict.fromkeys(steps)))
        # One mapping holds all the data, so that a copy of it keeps what the steps share.
        data = {(at, key): value for at, step in distinct for key, value in step.args.items()}
        data |= {
            (at, None): step.groups for at, step in distinct if isinstance(step.groups, Buffer)
        }

        def launch(shader: Kernel, args: Mapping[Any, Any], _config: Config) -> list[Step]:
            # Of several candidates on this problem, each takes the place that is its own.
            own = _namesakes(shader, [step.shader for _, step in distinct])
            old = own[0] if len(own) == 1 else varied
            made = {
                step: replace(
                    step,
                    shader=shader if step.shader is old else step.shader,
                    args={key: args[at, key] for key in step.args},
                    groups=args.get((at, None), step.groups),
                )
                for at, step in distinct
            }
            return [made[step] for step in steps]

        def pose_at(config: Config) -> Problem:
            args = spec.data_at(data, config)
            problem = pose(args, launch, spec.standard, config, spec.snapshots)
            return replace(problem, has_fixed_steps=True)

        shader = spec.shader or varied
        posed = spec.posed(pose_at, shader)
        origin = f"in {self.name}"
        return Workload(
            self.name, shader, settings_of(shader), posed, origin=origin, source=self, spec=spec
        )

    def run(
        self,
        *inputs: Any,
        subgroup_size: int | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        **named: Any,
    ) -> Outputs:
        """The writable bindings of all steps. Where steps use one key, the last one's is given.

        A repeated call on resident data replays the commands that the first one recorded.
        """
        if inputs or named:
            return super().run(
                *inputs, subgroup_size=subgroup_size, device=device, timeout_s=timeout_s, **named
            )
        settings, timeout_s, subgroup_size = running.conditions(
            device, timeout_s, subgroup_size, self._has_robust_shader
        )
        with HeldDevice(device, settings) as opened:
            if self._replay is not None:
                recorded_for, commands, resident = self._replay
                if recorded_for == self._replay_key(opened, subgroup_size):
                    return running.run_again(commands, resident, opened, settings, timeout_s)
            self._replay = None
            outputs, replay = running.run_steps(
                self.steps, opened, settings, timeout_s, subgroup_size
            )
            if replay is not None and (key := self._replay_key(opened, subgroup_size)):
                self._replay = (key, replay, dict(outputs))
            return outputs

    def _varied(self, spec: WorkloadSpec) -> Shader:
        """The shader of its steps that the spec's shader replaces, or that its keys are for."""
        shaders: list[Shader] = list(dict.fromkeys(step.shader for step in self.steps))
        if spec.shader is not None:
            if not isinstance(spec.shader, Shader):
                raise ArgumentError(f"shader takes a Shader here, not {spec.shader!r:.60}.")
            meant = _namesakes(spec.shader, shaders)
            question = f"which of them {spec.shader.name} replaces"
            advice = "Put it in place first: sequence.with_shader(shader, step=N)."
        else:
            counts = {each: sum(bool(role(each, key)) for key in spec.keys) for each in shaders}
            meant = [each for each in shaders if counts[each] == max(counts.values())]
            if spec.purpose != "sweep":
                return meant[0]
            question = "which of them the space is for"
            advice = "Name it: wb.sweep(shader, space, sequence)."
        if len(meant := meant or shaders) > 1:
            names = ", ".join(each.name for each in meant)
            raise ArgumentError(
                f"{self.name} has several shaders ({names}), and nothing says {question}. {advice}"
            )
        return meant[0]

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
        rows = ((at, e.shader.name, e.size, e.groups) for at, e in enumerate(self._steps))
        return make_frame(rows, ("step", "shader", "size", "groups"))

    def _headline(self) -> str:
        return f"{self.name}: {len(self)} dispatches"


def _namesakes(shader: Kernel, among: list[Shader]) -> list[Shader]:
    """The shader itself if it is among them, or else those that have its name."""
    same = [each for each in among if each is shader]
    return list(dict.fromkeys(same or [each for each in among if each.name == shader.name]))
