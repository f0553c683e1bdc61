"""Giving steps the subgroup size that a call asks for, whether or not the device has it."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from workbench.device.jobs import DeviceInfo
from workbench.device.limits import SUBGROUP_SIZES
from workbench.errors import ArgumentError
from workbench.shader.kernel import Kernel, with_any_subgroups
from workbench.shader.program import lacks_subgroups
from workbench.workload.steps import Step


def checked_size(size: Any) -> int:
    if isinstance(size, bool) or not isinstance(size, Integral) or size not in SUBGROUP_SIZES:
        raise ArgumentError(f"subgroup_size is a power of two up to 128, not {size!r}.")
    return int(size)


def at_subgroup_size(steps: Sequence[Step], size: Any, device: DeviceInfo) -> Sequence[Step]:
    """The steps with subgroups of `size`, or of their own size if that is None. Never time them.

    A shader that requires a size keeps it. Where the device lacks a size, it is emulated.
    """
    distinct = dict.fromkeys(steps)
    shaders = list(dict.fromkeys(s.shader for s in distinct if isinstance(s.shader, Kernel)))
    if size is not None:
        size = checked_size(size)
        if shaders and all(each.subgroup_size not in (None, size) for each in shaders):
            raise ArgumentError(
                f"{shaders[0].name} requires subgroups of {shaders[0].subgroup_size}, so no device "
                f"runs it with {size}. To change that, use .specialize(subgroup_size={size})."
            )
    changed = {
        each: with_any_subgroups(each, size)
        for each in shaders
        if size or lacks_subgroups(each, device)
    }
    if not changed:
        return steps
    made = {
        step: replace(step, shader=changed[step.shader])
        for step in distinct
        if step.shader in changed
    }
    return [made.get(step, step) for step in steps]
