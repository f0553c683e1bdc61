"""`sweep`: checking and timing a space of configurations."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from workbench.registries.registry import register_tuned
from workbench.runnables.shader import Shader
from workbench.runnables.subjects import Launched, workload_of
from workbench.tuning.sweep_result import Sweep
from workbench.tuning.sweeping import SweepOptions, run_sweep
from workbench.workload.problems import Standard
from workbench.workload.snapshots import Snapshots
from workbench.workload.workload import WorkloadSpec


def sweep(
    shader: Shader | Launched,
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
    **how: Unpack[SweepOptions],
) -> Sweep:
    """Check and time a shader, or anything else that runs, over a space of configurations.

    `size`, `groups`, `args`, `expect`, `flops` and `bytes` may be functions of the configuration.
    """
    spec = WorkloadSpec(
        "sweep",
        args=args,
        size=size,
        groups=groups,
        push=push,
        standard=Standard(expect=expect, rtol=rtol, atol=atol, flops=flops, bytes=bytes),
        device=how.get("device"),
        keys=list(space) if isinstance(space, Mapping) else (),
        snapshots=Snapshots(),
    )
    return run_sweep(workload_of(shader, spec), space, how, register_tuned)
