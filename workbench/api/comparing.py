"""`compare`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.api.sequence import Sequence, steps_of
from workbench.api.shader import Shader
from workbench.execution.steps import Step, groups_of
from workbench.measuring import profiling
from workbench.measuring.comparison import Comparison
from workbench.measuring.problems import Standard, pose, these_steps
from workbench.model.configs import Config
from workbench.model.errors import ArgumentError, refuse_unused, suggest
from workbench.workers.devices import DeviceChoice


def compare(
    candidates: Mapping[Any, Shader | Step | Sequence],
    args: Mapping[Any, Any] | None = None,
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

    `size` and `groups` may be a mapping by label, or a function of the shader. A `Step` or a
    `Sequence` brings its own arguments.
    """
    if not isinstance(candidates, Mapping) or len(candidates) < 2:
        raise ArgumentError('compare takes two or more shaders by label: {"old": a, "new": b}.')
    bare = [label for label, each in candidates.items() if not isinstance(each, Step | Sequence)]
    if not bare:
        refuse_unused(
            "steps and sequences bring their own.", args=args, size=size, groups=groups, push=push
        )
    for by_label in (each for each in (size, groups) if isinstance(each, Mapping)):
        for label in by_label.keys() - set(bare):
            raise ArgumentError(
                f"{label!r} has a size or groups, but is no shader's label.{suggest(label, bare)}"
            )

    def steps(label: Any, candidate: Any) -> list[Step]:
        if isinstance(candidate, Step | Sequence):
            return [candidate] if isinstance(candidate, Step) else steps_of(candidate)
        if not isinstance(candidate, Shader):
            raise ArgumentError(f"{label!r} is a {type(candidate).__name__}, not a shader.")
        own_size, own_groups = (
            g.get(label) if isinstance(g, Mapping) else g(candidate) if callable(g) else g
            for g in (size, groups)
        )
        return [Step(candidate, args or {}, size=own_size, groups=own_groups, push=push)]

    standard = Standard(expect=expect, rtol=rtol, atol=atol, flops=flops, bytes=bytes)
    problem, entrants = pose(args or {}, these_steps([]), standard, Config()), {}
    for label, candidate in candidates.items():
        own = steps(label, candidate)
        groups_of(own[0])  # Raises if it is no dispatch.
        entrants[label] = profiling.entrant_for(
            own[0].shader, replace(problem, launch=these_steps(own)), label
        )
    return profiling.compare(entrants, mode, device, timeout_s)
