"""What the bundled operators share: sample data, shape checks and launch arithmetic."""

from typing import Any

import numpy as np

from workbench.data.values import AnyArray, check_array_size
from workbench.errors import ArgumentError
from workbench.runnables.shader import Shader

Args = dict[str, Any]

_MOST_GROUPS = 65_535


def uniform(*shape: int, low: float = -1.0, seed: int = 0) -> AnyArray:
    """Seeded float32 values between `low` and 1."""
    check_array_size(shape, 4, "The sample")
    values = np.random.default_rng(seed).random(shape, np.float32)
    values *= np.float32(1 - low)
    values += np.float32(low)
    return values


def shape_of(value: Any, rank: int, name: str) -> tuple[int, ...]:
    shape: tuple[int, ...] = np.shape(value)
    if len(shape) != rank:
        raise ArgumentError(f"{name} must have {rank} dimensions, but has shape {shape}.")
    return shape


def has_defines(shader: Shader, *names: str) -> bool:
    return shader.defines.keys() >= set(names)


def check_workgroup(shader: Shader, invocations: int) -> None:
    """Refuse a shader whose defines no longer describe its workgroup. It would compute wrongly."""
    lanes = shader.defines.get("LANES")
    if lanes and shader.subgroup_size not in (None, lanes):
        raise ArgumentError(
            f"{shader.name} has LANES = {lanes}, but subgroup_size {shader.subgroup_size}. "
            "Configure both alike."
        )
    if shader.local_size != (invocations, 1, 1):
        raise ArgumentError(
            f"{shader.name} is written for a local size of ({invocations}, 1, 1), "
            f"not {shader.local_size}. Change its defines, and leave the local size alone."
        )


def ceil_div(amount: int, step: int) -> int:
    return -(-amount // step)


def folded(groups: int) -> tuple[int, int]:
    """A line of workgroups as a rectangle that every device allows, with a few to spare."""
    rows = max(ceil_div(groups, _MOST_GROUPS), 1)
    return ceil_div(groups, rows), rows
