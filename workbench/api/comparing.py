"""`compare`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.captures.dispatch import Dispatch, problem_of
from workbench.data.configs import Config
from workbench.device.devices import DeviceChoice
from workbench.errors import ArgumentError, refuse_unused, suggest
from workbench.measure import profiling
from workbench.measure.comparison import Comparison
from workbench.runnables.sequence import Sequence
from workbench.runnables.shader import Shader
from workbench.shader.specializing import settings_of
from workbench.workload.steps import Step, groups_of
from workbench.workload.workload import Standard, pose, these_steps

_LAUNCHED = (Step, Sequence, Dispatch)


def compare(
    candidates: Mapping[Any, Shader | Step | Sequence | Dispatch],
    args: Mapping[Any, Any] | Dispatch | None = None,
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

    `size` and `groups` may be a mapping by label, or a function of the shader. A `Step`, a
    `Sequence` or a `Dispatch` brings its own arguments. As `args`, a dispatch serves every shader.
    """
    if not isinstance(candidates, Mapping) or len(candidates) < 2:
        raise ArgumentError('compare takes two or more shaders by label: {"old": a, "new": b}.')
    bare = [label for label, each in candidates.items() if not isinstance(each, _LAUNCHED)]
    if not bare:
        why = "steps, sequences and dispatches bring their own."
        refuse_unused(why, args=args, size=size, groups=groups, push=push)
    for by_label in (each for each in (size, groups) if isinstance(each, Mapping)):
        for label in by_label.keys() - set(bare):
            raise ArgumentError(
                f"{label!r} has a size or groups, but is no shader's label.{suggest(label, bare)}"
            )

    def launched(label: Any, candidate: Any) -> list[Step] | Dispatch:
        if isinstance(candidate, Dispatch):
            return candidate
        if isinstance(candidate, Step | Sequence):
            return [candidate] if isinstance(candidate, Step) else list(candidate.steps)
        if not isinstance(candidate, Shader):
            raise ArgumentError(f"{label!r} is a {type(candidate).__name__}, not a shader.")
        own_size, own_groups = (
            g.get(label) if isinstance(g, Mapping) else g(candidate) if callable(g) else g
            for g in (size, groups)
        )
        if isinstance(args, Dispatch):
            refuse_unused("a dispatch brings its own.", push=push)
            return args.with_shader(candidate, own_size, groups=own_groups)
        return [Step(candidate, args or {}, size=own_size, groups=own_groups, push=push)]

    standard = Standard(expect=expect, rtol=rtol, atol=atol, flops=flops, bytes=bytes)
    shared = {} if isinstance(args, Dispatch) else args or {}
    problem, workloads = pose(shared, these_steps([]), standard, Config()), {}
    for label, candidate in candidates.items():
        own = launched(label, candidate)
        if isinstance(own, Dispatch):
            recorded = problem_of(own, standard, settings_of(own.shader))
            workloads[label] = profiling.workload_for(own.shader, recorded, label)
            continue
        groups_of(own[0])  # Raises if it is no dispatch.
        workloads[label] = profiling.workload_for(
            own[0].shader, replace(problem, launch=these_steps(own)), label
        )
    return profiling.compare(workloads, mode, device, timeout_s)
