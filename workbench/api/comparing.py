"""`compare`: timing several candidates side by side."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.device.devices import DeviceChoice
from workbench.errors import ArgumentError, refuse_unused, suggest
from workbench.measure import profiling
from workbench.measure.comparison import Comparison
from workbench.runnables.shader import Shader
from workbench.runnables.subjects import Launched, workload_of
from workbench.workload.problems import Standard
from workbench.workload.snapshots import Snapshots
from workbench.workload.workload import Workload, WorkloadSpec


def compare(
    candidates: Mapping[Any, Shader | Launched],
    args: Mapping[Any, Any] | Launched | None = None,
    size: Any = None,
    *,
    groups: Any = None,
    push: bytes | None = None,
    expect: Mapping[Any, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    flops: float | None = None,
    bytes: float | None = None,
    mode: str | None = None,
    device: DeviceChoice = None,
    timeout_s: float | None = None,
) -> Comparison:
    """Check the candidates, against `expect` or else each other, then time them interleaved.

    `args`, `size`, `groups` and `push` are for the candidates that are bare shaders. `size` and
    `groups` may be a mapping by label, or a function of the shader. With a sequence, an operator
    or a dispatch as `args`, each shader runs in the place of its shader.
    """
    if not isinstance(candidates, Mapping) or len(candidates) < 2:
        raise ArgumentError('compare takes two or more shaders by label: {"old": a, "new": b}.')
    for label, each in candidates.items():
        if not isinstance(each, Shader | Launched):
            raise ArgumentError(f"{label!r} is a {type(each).__name__}, not a shader.")
    shaders = {label: each for label, each in candidates.items() if isinstance(each, Shader)}
    if not shaders:
        why = "steps, sequences, operators and dispatches bring their own."
        refuse_unused(why, args=args, size=size, groups=groups, push=push)
    standard = Standard(expect=expect, rtol=rtol, atol=atol, flops=flops, bytes=bytes)
    spec = WorkloadSpec("measure", standard=standard, device=device, snapshots=Snapshots())
    launch = replace(spec, args={} if args is None else args, size=size, groups=groups, push=push)
    bare = _on_shared_arguments(shaders, launch)
    workloads = {
        label: bare[label] if label in bare else workload_of(each, spec)
        for label, each in candidates.items()
    }
    return profiling.compare(workloads, mode, device, timeout_s)


def _on_shared_arguments(shaders: Mapping[Any, Shader], spec: WorkloadSpec) -> dict[Any, Workload]:
    """Each shader's workload, by label."""
    launches = (spec.size, spec.groups)
    for by_label in (each for each in launches if isinstance(each, Mapping)):
        for label in by_label.keys() - shaders.keys():
            raise ArgumentError(
                f"{label!r} has a size or groups, but is no shader's label."
                + suggest(label, list(shaders))
            )
    workloads: dict[Any, Workload] = {}
    for label, shader in shaders.items():
        if workloads and all(each is None for each in launches):
            # The first one's problem, so that an operator draws its sample only once.
            workloads[label] = next(iter(workloads.values())).with_shader(shader)
        else:
            size, groups = (_own(each, label, shader) for each in launches)
            workloads[label] = workload_of(shader, replace(spec, size=size, groups=groups))
    return workloads


def _own(launch: Any, label: Any, shader: Shader) -> Any:
    """One candidate's `size` or `groups`."""
    if isinstance(launch, Mapping):
        return launch.get(label)
    return launch(shader) if callable(launch) else launch
