"""One dispatch, as the user describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.kernel.arguments import triple
from workbench.kernel.kernel import Kernel, UsersShader, tile_of
from workbench.model.errors import ArgumentError


@dataclass(frozen=True, eq=False)
class Step:
    """One dispatch: a shader, its arguments, and `size` or `groups` as for `Shader.run`."""

    shader: UsersShader
    args: Mapping[Any, Any]
    size: Any = field(default=None, kw_only=True)
    groups: Any = field(default=None, kw_only=True)
    push: bytes | None = field(default=None, kw_only=True)


def groups_of(step: Step) -> tuple[int, int, int]:
    """How many workgroups the step starts along each axis."""
    if not isinstance(step.shader, Kernel):
        raise ArgumentError(f"A step takes a Shader, not {type(step.shader).__name__}.")
    if (step.size is None) == (step.groups is None):
        raise ArgumentError("Pass either size= (invocations) or groups= (workgroups).")
    if step.groups is not None:
        return triple(step.groups, "groups")
    axes = zip(triple(step.size, "size"), step.shader.local_size, tile_of(step.shader), strict=True)
    x, y, z = (-(-size // (local * tile)) for size, local, tile in axes)
    return x, y, z
