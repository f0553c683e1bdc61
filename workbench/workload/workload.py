"""What is to be measured. Every entry point states it as a `Problem`, and hands it to a `Bench`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

from workbench.data.configs import Config, of_config
from workbench.data.values import check_amount
from workbench.errors import ArgumentError
from workbench.shader.kernel import Kernel
from workbench.workload.expectations import Recording, Tolerance
from workbench.workload.replay_devices import DeviceRecord
from workbench.workload.snapshots import Snapshots
from workbench.workload.steps import Step, as_dispatched
from workbench.workload.tensors import has_tensors

Launch = Callable[[Kernel, Mapping[Any, Any], Config], Sequence[Step]]
"""From a shader, the arguments and the configuration, the dispatches to make."""


class Standard(TypedDict, total=False):
    """The keyword arguments that say what is right, and how much work it is. None says nothing."""

    expect: Any
    rtol: float | None
    atol: float | None
    flops: Any
    bytes: Any


@dataclass(frozen=True, kw_only=True, eq=False)
class UsersCall:
    """How the user's call stated its problem, so that a script can state it again."""

    operator: Any = None
    dispatch: Any = None
    args: Any = None
    """Or an operator's inputs. It may be a function of the configuration."""
    standard: Standard = field(default_factory=Standard)
    sizes: Collection[str] = ()
    device: str | int | None = None
    """These two decide an operator's sample: the keys that it takes, and whom it is for."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """Made by `pose`. It holds no shader, so any number of them can be tried on it."""

    args: Mapping[Any, Any]
    launch: Launch
    expect: Mapping[Any, Any] | None
    tolerance: Tolerance
    flops: Any
    bytes: Any
    """Numbers, or functions of the configuration."""
    stand_in: tuple[Kernel, Config] | None = None
    """The shader whose outputs are the reference, as far as `expect` does not name them."""
    captured_on: DeviceRecord | None = None
    """For a captured dispatch, the device that the program ran it on."""


class Work(NamedTuple):
    flops: float | None
    bytes: float | None


@dataclass(frozen=True, eq=False)
class Workload:
    """One shader, tried on one problem."""

    name: str
    shader: Kernel
    config: Config
    problem: Problem

    def steps(self) -> Sequence[Step]:
        steps = self.problem.launch(self.shader, self.problem.args, self.config)
        if not steps:
            raise ArgumentError(f"{self.name} has no steps.")
        return as_dispatched(steps)

    def dispatched_shader(self) -> Any:
        """With the constants and the local size that its tensors give it, if it has any."""
        if has_tensors(self.problem.args):
            with suppress(ArgumentError):
                given = self.problem.launch(self.shader, self.problem.args, self.config)
                own = [step for step in given if step.shader is self.shader]
                return next((step.shader for step in as_dispatched(own[:1])), self.shader)
        return self.shader

    def work(self) -> Work:
        amounts = []
        for name, given in (("flops", self.problem.flops), ("bytes", self.problem.bytes)):
            amount = of_config(given)(self.config)
            check_amount(name, amount)
            amounts.append(None if amount is None else float(amount))
        return Work(*amounts)


def pose(
    args: Mapping[Any, Any],
    launch: Launch,
    standard: Standard,
    config: Config,
    snapshots: Snapshots | None = None,
) -> Problem:
    """`expect` is copied now, so that nothing that runs later can change it."""
    expect = of_config(standard.get("expect"))(config)
    if expect is not None and (not isinstance(expect, Mapping) or not expect):
        raise ArgumentError('expect maps outputs to values or functions, such as {"y": array}.')
    return Problem(
        args=args,
        launch=launch,
        expect=fixed_expect(expect, snapshots or Snapshots()),
        tolerance=Tolerance(standard.get("rtol"), standard.get("atol")),
        flops=standard.get("flops"),
        bytes=standard.get("bytes"),
        captured_on=expect.captured_on if isinstance(expect, Recording) else None,
    )


def fixed_expect(expect: Any, snapshots: Snapshots) -> Any:
    return expect if isinstance(expect, Recording) else snapshots.take(expect, as_arrays=True)


def one_dispatch(size: Any, groups: Any, push: bytes | None) -> Launch:
    """`size` and `groups` may be functions of the configuration."""

    def launch(shader: Kernel, args: Mapping[Any, Any], config: Config) -> list[Step]:
        own_size, own_groups = of_config(size)(config), of_config(groups)(config)
        return [Step(shader, args, size=own_size, groups=own_groups, push=push)]

    return launch


def these_steps(steps: Sequence[Step]) -> Launch:
    """Steps that bring their own shaders and arguments."""
    return lambda *_: steps
