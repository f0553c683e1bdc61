"""One dispatch, as the user describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.execution.residents import Buffer, storage_of
from workbench.kernel.arguments import triple
from workbench.kernel.kernel import Kernel, UsersShader, tile_of
from workbench.model.errors import ArgumentError
from workbench.model.values import convert, raw_bytes


@dataclass(frozen=True, eq=False)
class Step:
    """One dispatch: a shader, its arguments, and `size` or `groups` as for `Shader.run`."""

    shader: UsersShader
    args: Mapping[Any, Any]
    size: Any = field(default=None, kw_only=True)
    groups: Any = field(default=None, kw_only=True)
    push: bytes | None = field(default=None, kw_only=True)


class BasedGroups(tuple[int, int, int]):
    """Group counts of a dispatch whose first workgroup has the id `base`."""

    base: tuple[int, int, int]

    def __repr__(self) -> str:
        return f"{super().__repr__()} from {self.base}"


def groups_of(step: Step) -> tuple[int, int, int]:
    """How many workgroups the step starts along each axis, by what a buffer holds now."""
    if not isinstance(step.shader, Kernel):
        raise ArgumentError(f"A step takes a Shader, not {type(step.shader).__name__}.")
    if (step.size is None) == (step.groups is None):
        raise ArgumentError("Pass either size= (invocations) or groups= (workgroups).")
    if isinstance(step.groups, Buffer):
        return triple(_counts_in(step.groups), "groups")
    if step.groups is not None:
        return triple(step.groups, "groups")
    axes = zip(triple(step.size, "size"), step.shader.local_size, tile_of(step.shader), strict=True)
    x, y, z = (-(-size // (local * tile)) for size, local, tile in axes)
    return x, y, z


def _counts_in(buffer: Buffer) -> list[int]:
    content = buffer.numpy()
    if not storage_of(buffer).untyped and content.dtype.names is None:
        content = convert(content.reshape(-1)[:3], np.uint32, "groups")
    data = raw_bytes(content)[:12]
    if data.size < 12:
        raise ArgumentError("A buffer for groups starts with three 32-bit counts: x, y and z.")
    return list(data.view(np.uint32))
