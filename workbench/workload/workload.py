"""The workload, which every verb takes, and the spec that one is made from.

A shader, a sequence, an operator, a captured dispatch and a job file each have one method,
`workload`, that makes it. Nothing below them knows which of the five it came from.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, NamedTuple

from workbench.data.configs import Config, of_config
from workbench.data.values import check_amount
from workbench.device.devices import DeviceChoice
from workbench.errors import ArgumentError, refuse_unused
from workbench.shader.kernel import Kernel, UsersShader
from workbench.shader.specializing import settings_of
from workbench.workload.problems import Pose, Problem, Standard
from workbench.workload.replay_devices import DeviceRecord
from workbench.workload.snapshots import Snapshots
from workbench.workload.steps import Step, as_dispatched
from workbench.workload.tensors import has_tensors

Purpose = Literal["run", "observe", "measure", "sweep", "explore"]
"""What a workload is for. "observe" is any run with instruments, such as a trace."""


@dataclass(frozen=True, eq=False)
class WorkloadSpec:
    """The arguments of a public call that say what is to run."""

    purpose: Purpose
    _: KW_ONLY
    args: Any = None
    """A shader's arguments or an operator's inputs. In a sweep it may be a function."""
    size: Any = None
    groups: Any = None
    push: bytes | None = None
    standard: Standard = field(default_factory=Standard)
    shader: UsersShader = None
    """A shader to run in place of the subject's own."""
    device: DeviceChoice = None
    """It decides an operator's shader, and the size of its sample."""
    keys: Collection[Any] = ()
    """The keys that will be varied. They decide which of a sequence's shaders is meant."""
    snapshots: Snapshots | None = None
    """The copies that several problems share."""

    @property
    def checks_outputs(self) -> bool:
        """Whether an operator's reference, or a dispatch's recorded outputs, will be needed."""
        return self.purpose not in ("run", "observe")

    def posed(self, pose_at: Pose, shader: Kernel) -> Problem | Pose:
        """The problem for the shader as it is; or `pose_at`, if the configuration comes later."""
        return pose_at if self.purpose in ("sweep", "explore") else pose_at(settings_of(shader))

    def data_at(self, args: Any, config: Config) -> Any:
        """The arguments in one configuration. A sweep copies them, as its result outlives it."""
        if self.purpose != "sweep":
            return args
        return (self.snapshots or Snapshots()).take(of_config(args)(config))

    def refuse_launch(self, why: str) -> None:
        """Raise if the call gave a launch, for a subject that has its own."""
        refuse_unused(why, size=self.size, groups=self.groups, push=self.push)

    def refuse_no_args(self) -> None:
        """Raise if a call without arguments, where nothing runs, says how to run or to check."""
        launch = {"size": self.size, "groups": self.groups, "push": self.push}
        refuse_unused("without args, nothing runs.", **launch, **self.standard)


class Work(NamedTuple):
    flops: float | None
    bytes: float | None


@dataclass(frozen=True, eq=False)
class Workload:
    """A shader in one configuration, with its data, its launches and what is expected of it.

    Where the steps have several shaders, `shader` is the one that a sweep or an edit varies.
    """

    name: str
    shader: UsersShader
    config: Config
    posed: Problem | Pose | None
    """The problem, or a function that makes it. None for a shader that has no arguments."""
    _: KW_ONLY
    size_keys: Collection[Any] | None = ()
    """The keys, beside the shader's own, that `posed` takes as problem sizes. None is any."""
    default_space: Callable[[], tuple[Any, list[Any]]] | None = None
    """Gives the space that a sweep searches if it is given none, and the rules for its points."""
    captured_on: DeviceRecord | None = None
    """For a captured dispatch, the device that replays it by default."""
    refit: Callable[[Kernel], Workload] | None = None
    """Makes the workload anew for another shader, if the data depends on the shader."""
    origin: str = ""
    """Words for a title, such as "dispatch 3"."""
    source: Any = None
    spec: WorkloadSpec | None = None
    """What made it, and from which arguments, so that a script can make it again."""

    @property
    def problem(self) -> Problem:
        return self.problem_at(self.config)

    def problem_at(self, config: Config) -> Problem:
        if self.posed is None:
            raise ArgumentError(f"{self.name} cannot run without args.")
        return self.posed(config) if callable(self.posed) else self.posed

    def with_shader(self, shader: Kernel, config: Config | None = None) -> Workload:
        """The same problem for another shader, in its own configuration or in `config`."""
        own = self.refit(shader) if self.refit else replace(self, shader=shader)
        config = settings_of(own.shader) if config is None else config
        # Only a sweep changes a size, even if the shader has a setting of the same name.
        config = Config({k: v for k, v in config.items() if k not in (self.size_keys or ())})
        return replace(own, name=shader.name, config=config, posed=own.problem_at(config))

    def steps(self) -> Sequence[Step]:
        """The dispatches, as they reach the device."""
        problem = self.problem
        steps = problem.launch(self.shader, problem.args, self.config)
        if not steps:
            raise ArgumentError(f"{self.name} has no steps.")
        return as_dispatched(steps)

    def own_step(self, steps: Sequence[Step]) -> int:
        """The position, among its `steps()`, of the first that runs its own shader. Else 0."""
        if all(step.shader is steps[0].shader for step in steps):
            return 0
        problem = self.problem  # Launched again, as completing a step replaces its shader.
        given = problem.launch(self.shader, problem.args, self.config)
        return next((at for at, step in enumerate(given) if step.shader is self.shader), 0)

    def dispatched_shader(self) -> Any:
        """The shader with the constants and the local size that its tensors give it, if any."""
        problem = self.problem
        if has_tensors(problem.args):
            with suppress(ArgumentError):
                given = problem.launch(self.shader, problem.args, self.config)
                own = [step for step in given if step.shader is self.shader]
                return next((step.shader for step in as_dispatched(own[:1])), self.shader)
        return self.shader

    def work(self) -> Work:
        """The operations and bytes that the user stated, in this configuration."""
        problem, amounts = self.problem, []
        for name, given in (("flops", problem.flops), ("bytes", problem.bytes)):
            amount = of_config(given)(self.config)
            check_amount(name, amount)
            amounts.append(None if amount is None else float(amount))
        return Work(*amounts)
