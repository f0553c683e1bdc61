"""One dispatch, as the user describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.execution.residents import Buffer, storage_of
from workbench.kernel.arguments import triple
from workbench.kernel.kernel import Kernel, UsersShader, names_of, tile_of
from workbench.model.errors import ArgumentError
from workbench.model.values import convert, raw_bytes
from workbench.tensors.completing import Fit, has_tensors
from workbench.tensors.tensor import Laid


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


def as_dispatched(steps: Sequence[Step]) -> Sequence[Step]:
    """Those with tensors as ExecuTorch's runtime would complete them. The others stay the same."""
    made = {step: _completed(step) for step in dict.fromkeys(steps) if has_tensors(step.args)}
    if not made:
        return steps
    written: dict[int, Laid] = {}
    for given in (each for each in steps if each in made):
        for key, laid in made[given].args.items():
            if not isinstance(laid, Laid):
                continue
            if written.get(id(laid.array), laid) is not laid:
                raise ArgumentError(
                    f"{given.shader.name} would not see what an earlier step wrote to {key}, since "
                    "it takes that tensor in another storage or packing."
                )
            binding = names_of(given.shader).place(key).binding
            if binding is not None and binding.writes:
                written[id(laid.array)] = laid
    return [made.get(step, step) for step in steps]


def _completed(step: Step) -> Step:
    groups_of(step)  # Raises if it is no dispatch.
    fit = Fit(step.shader, step.args)
    size = fit.size(step.size)
    shader, args = fit.shader(size), fit.arguments(step.push is not None)
    return Step(shader, args, size=size, groups=fit.size(step.groups), push=step.push)


def _counts_in(buffer: Buffer) -> list[int]:
    content = buffer.numpy()
    if not storage_of(buffer).untyped and content.dtype.names is None:
        content = convert(content.reshape(-1)[:3], np.uint32, "groups")
    data = raw_bytes(content)[:12]
    if data.size < 12:
        raise ArgumentError("A buffer for groups starts with three 32-bit counts: x, y and z.")
    return list(data.view(np.uint32))
