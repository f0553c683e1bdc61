"""A problem: the data, the launch and the expected outputs that shaders are tried on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from workbench.data.configs import Config, of_config
from workbench.errors import ArgumentError
from workbench.shader.kernel import Kernel
from workbench.workload.expectations import Recording, Tolerance
from workbench.workload.replay_devices import DeviceRecord
from workbench.workload.snapshots import Snapshots
from workbench.workload.steps import Step

Launch = Callable[[Kernel, Mapping[Any, Any], Config], Sequence[Step]]
"""Gives the dispatches to make, from a shader, the arguments and the configuration."""


class Standard(TypedDict, total=False):
    """The keyword arguments that say what is right, and how much work it is. None says nothing."""

    expect: Any
    rtol: float | None
    atol: float | None
    flops: Any
    bytes: Any


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """A workload without its shader, so that many shaders can share one upload of the data."""

    args: Mapping[Any, Any]
    launch: Launch
    expect: Mapping[Any, Any] | None
    tolerance: Tolerance
    flops: Any
    bytes: Any
    """Numbers, or functions of the configuration."""
    stand_in: tuple[Kernel, Config] | None = None
    """The shader whose outputs are the reference, as far as `expect` does not name them."""
    has_fixed_steps: bool = False
    """Whether every shader runs in the same steps, whose results can then be held side by side."""
    captured_on: DeviceRecord | None = None
    """For a captured dispatch, the device that the program ran it on."""


Pose = Callable[[Config], Problem]
"""Makes the problem for one configuration."""


def pose(
    args: Mapping[Any, Any],
    launch: Launch,
    standard: Standard,
    config: Config,
    snapshots: Snapshots | None = None,
) -> Problem:
    """Make a problem. `expect` is copied now, so that nothing that runs later can change it."""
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
    """A copy of `expect` that the caller cannot change. A capture's recording is read-only."""
    return expect if isinstance(expect, Recording) else snapshots.take(expect, as_arrays=True)


def one_dispatch(size: Any, groups: Any, push: bytes | None) -> Launch:
    """The launch of a single step. `size` and `groups` may be functions of the configuration."""

    def launch(shader: Kernel, args: Mapping[Any, Any], config: Config) -> list[Step]:
        own_size, own_groups = of_config(size)(config), of_config(groups)(config)
        return [Step(shader, args, size=own_size, groups=own_groups, push=push)]

    return launch
