"""`sweep`."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any, Unpack

from workbench.captures.dispatch import Dispatch, dispatch_among, problem_of, replay_device
from workbench.data.configs import Config, of_config
from workbench.errors import ArgumentError, refuse_unused
from workbench.registries.operators import Operator, sweep_operator
from workbench.registries.registry import register_tuned
from workbench.results.history import database_at
from workbench.runnables.shader import Shader
from workbench.tuning.posing import Pose
from workbench.tuning.sweep_result import Sweep
from workbench.tuning.sweeping import Tuning, run_sweep
from workbench.workload.snapshots import Snapshots
from workbench.workload.workload import Problem, Standard, UsersCall, one_dispatch, pose


def sweep(
    shader: Shader | Operator | Dispatch,
    space: Mapping[Any, Iterable[Any]] | None = None,
    args: Any = None,
    size: Any = None,
    *,
    groups: Any = None,
    push: bytes | None = None,
    expect: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
    flops: Any = None,
    bytes: Any = None,
    **how: Unpack[Tuning],
) -> Sweep:
    """Check and time a shader, an operator or a captured dispatch over a space of configurations.

    `size`, `groups`, `args`, `expect`, `flops` and `bytes` may be functions of the configuration.
    """
    standard = Standard(expect=expect, rtol=rtol, atol=atol, flops=flops, bytes=bytes)
    if isinstance(shader, Operator):
        refuse_unused("an operator has its own launch.", size=size, groups=groups, push=push)
        return sweep_operator(shader, space, args, None, standard, how)
    if (dispatch := dispatch_among(shader, args, size, groups, push)) is not None:
        if how.get("client") is None:
            how["device"] = replay_device(dispatch, how.get("device"))
        posed = partial(problem_of, dispatch, standard)
        return sweep_shader(
            dispatch.shader, space, posed, (), how, UsersCall(dispatch=dispatch, standard=standard)
        )
    if not isinstance(shader, Shader):
        raise ArgumentError(
            f"sweep takes a shader, an operator or a dispatch, not {type(shader).__name__}."
        )
    if args is None:
        refuse_unused(
            "without args, nothing runs.", size=size, groups=groups, push=push, **standard
        )
        return sweep_shader(shader, space, None, (), how)
    snapshots, launch = Snapshots(), one_dispatch(size, groups, push)

    given = UsersCall(args=args, standard=standard)

    def problem(config: Config) -> Problem:
        return pose(snapshots.take(of_config(args)(config)), launch, standard, config, snapshots)

    return sweep_shader(shader, space, problem, None if callable(args) else (), how, given)


def sweep_shader(
    shader: Shader,
    space: Any,
    problem: Pose | None,
    sizes: Collection[Any] | None,
    how: Tuning,
    given: UsersCall | None = None,
) -> Sweep:
    return run_sweep(
        shader.name,
        shader,
        space,
        problem,
        how,
        sizes=sizes,
        open_store=database_at,
        register=register_tuned,
        given=given or UsersCall(),
    )
