"""One dispatch, as the user describes it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.data.values import convert, raw_bytes
from workbench.errors import ArgumentError
from workbench.shader.arguments import triple
from workbench.shader.kernel import Kernel, UsersShader
from workbench.workload.residents import Buffer
from workbench.workload.tensors import LaidOutTensor, first_tensor, has_tensors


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
    axes = zip(triple(step.size, "size"), step.shader.local_size, step.shader.tile, strict=True)
    x, y, z = (-(-size // (local * tile)) for size, local, tile in axes)
    return x, y, z


def largest_launches(steps: Sequence[Step]) -> dict[UsersShader, int | None]:
    """The most workgroups that each shader starts. None if a buffer says, which steps may write."""
    counts: dict[UsersShader, list[Any]] = {}
    for step in dict.fromkeys(steps):
        count = None if isinstance(step.groups, Buffer) else math.prod(groups_of(step))
        counts.setdefault(step.shader, []).append(count)
    return {shader: None if None in each else max(each) for shader, each in counts.items()}


def as_dispatched(steps: Sequence[Step]) -> Sequence[Step]:
    """The steps, with those that take a runtime's tensors completed as that runtime would."""
    made = {step: _completed(step) for step in dict.fromkeys(steps) if has_tensors(step.args)}
    if not made:
        return steps
    written: dict[int, LaidOutTensor] = {}
    for given in (each for each in steps if each in made):
        for key, laid in made[given].args.items():
            if not isinstance(laid, LaidOutTensor):
                continue
            if written.get(id(laid.array), laid) is not laid:
                raise ArgumentError(
                    f"{given.shader.name} would not see what an earlier step wrote to {key}, since "
                    "it takes that tensor in another storage or packing."
                )
            binding = given.shader.names.place(key).binding
            if binding is not None and binding.writes:
                written[id(laid.array)] = laid
    return [made.get(step, step) for step in steps]


def _completed(step: Step) -> Step:
    groups_of(step)  # Raises if it is no dispatch.
    tensor = first_tensor(step.args)
    assert tensor is not None
    shader, args, size, groups = tensor.complete(
        step.shader, step.args, step.size, step.groups, step.push is not None
    )
    return Step(shader, args, size=size, groups=groups, push=step.push)


def _counts_in(buffer: Buffer) -> list[int]:
    content = buffer.numpy()
    if not buffer.storage.untyped and content.dtype.names is None:
        content = convert(content.reshape(-1)[:3], np.uint32, "groups")
    data = raw_bytes(content)[:12]
    if data.size < 12:
        raise ArgumentError("A buffer for groups starts with three 32-bit counts: x, y and z.")
    return list(data.view(np.uint32))
