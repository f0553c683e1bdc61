"""Judging accesses out of bounds: each is a finding, unless robust access may be relied on."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.device.jobs import Slot
from workbench.device.robust_access import (
    BUFFER_FEATURES,
    IMAGE_FEATURES,
    MATRIX_FEATURE,
    Robustness,
    device_robustness,
)
from workbench.errors import ArgumentError
from workbench.instrument import abi
from workbench.instrument.accesses.tensor_accesses import COORDINATE
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.pointers import ADDRESS, BYTE, LAST_BYTE
from workbench.instrument.sites import Check
from workbench.instrument.writer import ALL_ONES
from workbench.sanitizer.flaws import Flaw, flaw_at, who
from workbench.spirv.interface import UNIFORM_BUFFER, UNIFORM_TEXELS
from workbench.spirv.source_map import where
from workbench.workload.instrumented.runners import Runner

Robust = bool | str | int | Collection[str | int | tuple[int, int]] | None
"""The buffers and images that may be accessed out of bounds: all, none, or these.

None allows what the captured program's robust access contains, or else the open device's.
"""


class RobustVerdict(NamedTuple):
    """Whether an access out of bounds is no finding, and the sentences that say why."""

    is_allowed: bool
    reason: str = ""


class _Protection(NamedTuple):
    """The robust access of a captured program, or else that of the open device."""

    robustness: Robustness
    lack: str
    """What is said of a feature that it does not have."""
    is_whole: bool = True
    """False for an older capture, which does not tell of images and matrices."""

    def missing(self, feature: str) -> RobustVerdict:
        if self.is_whole:
            return RobustVerdict(False, f"It needs {feature}, which {self.lack}.")
        return RobustVerdict(
            False,
            f"It needs {feature}, and this older capture does not record whether the program "
            "enabled that. Capture again, or pass robust=.",
        )


def robust_names(robust: Any) -> bool | frozenset[str]:
    if robust is None or isinstance(robust, bool):
        return bool(robust)
    keys = robust if isinstance(robust, Collection) and not isinstance(robust, str) else [robust]
    if isinstance(robust, tuple) and [type(each) for each in robust] == [int, int]:
        keys = [robust]  # A set and a binding, as in `args`.
    if not all(isinstance(each, str | int | tuple) for each in keys):
        raise ArgumentError(
            f"robust is True, False, or keys of buffers and images, not {robust!r}."
        )
    return frozenset(str((0, each) if isinstance(each, int) else each) for each in keys)


def overruns(
    checks: Sequence[Check], faults: AnyArray, runner: Runner, robust: Robust
) -> tuple[list[Flaw], list[str]]:
    """The findings among the checks that failed, and a remark for each of the others."""
    failed = [(c, row) for c, row in zip(checks, faults, strict=True) if row[abi.COUNT]]
    flaws, remarks = [], []
    for check, row in sorted(failed, key=lambda pair: pair[1][abi.WHO]):
        verdict = _verdict(check, runner, robust)
        if verdict.is_allowed:
            remarks.append(
                f"Allowed as robust: {row[abi.COUNT]:,} {check.verb}s outside "
                f"{check.variable}{where(check.place)}. {verdict.reason}".rstrip()
            )
        else:
            flaws.append(flaw := _out_of_bounds(check, row, runner.launch))
            flaw.count = int(row[abi.COUNT])
            flaw.message = f"{flaw.message} {verdict.reason}".rstrip()
    return flaws, remarks


def _verdict(check: Check, runner: Runner, robust: Robust) -> RobustVerdict:
    if not check.robust_as:
        return RobustVerdict(False)
    if robust is not None:
        names = robust_names(robust)
        return RobustVerdict(names if isinstance(names, bool) else bool(names & check.robust_as))
    if origin := runner.shader.origin:
        protection = _Protection(
            origin.robustness, "the program did not enable", origin.is_robustness_whole
        )
    else:
        opened = device_robustness(runner.device.info.features, runner.device.request.robust_access)
        protection = _Protection(opened, "the option vulkan.robust_access does not give")
    if check.memory == "image":
        return _on_image(protection)
    return _on_buffer(
        check, _level_of(check, runner.dispatch.program.slots, protection.robustness), protection
    )


def _on_image(protection: _Protection) -> RobustVerdict:
    if level := protection.robustness.images:
        return RobustVerdict(True, f"{IMAGE_FEATURES[level - 1]} contains them.")
    if protection.is_whole and not protection.robustness.guards_anything:
        return RobustVerdict(False)
    return protection.missing(IMAGE_FEATURES[0])


def _on_buffer(check: Check, level: int, protection: _Protection) -> RobustVerdict:
    if not protection.robustness.guards_anything:
        return RobustVerdict(False)
    needed = 1 if check.verb == "read" else 2
    lacks_matrices = check.is_matrix and not protection.robustness.matrices
    if level < needed:
        reason = f"It needs {BUFFER_FEATURES[needed - 1]}, which {protection.lack}."
        if level:
            reason += f" Under {BUFFER_FEATURES[0]} it may land in other data of the same VkBuffer."
        if lacks_matrices:
            reason += f" {protection.missing(MATRIX_FEATURE).reason}"
        return RobustVerdict(False, reason)
    if lacks_matrices:
        return protection.missing(MATRIX_FEATURE)
    reason = f"{BUFFER_FEATURES[level - 1]} contains them."
    if level == 1:
        reason += " They need not give zero, as they did here."
    if not protection.is_whole:
        reason += " This older capture has one level for storage and uniform buffers, their higher."
    return RobustVerdict(True, reason)


def _level_of(check: Check, slots: Sequence[Slot], robustness: Robustness) -> int:
    """The level of the kind of buffer that is accessed; the lower one if that cannot be told."""
    for slot in slots:
        if str((slot.set, slot.binding)) in check.robust_as:
            is_uniform = slot.kind in (UNIFORM_BUFFER, UNIFORM_TEXELS)
            return robustness.uniform_buffers if is_uniform else robustness.storage_buffers
    return min(robustness.storage_buffers, robustness.uniform_buffers)


def _out_of_bounds(check: Check, row: AnyArray, launch: LaunchInfo) -> Flaw:
    group, invocation = divmod(int(row[abi.WHO]), launch.group_size)
    extent, which = divmod(int(row[abi.WHICH]), 1 << abi.BOUND_BITS)
    (what, is_signed), limit = check.bounds[which], int(row[abi.LIMIT])
    index = int(row[abi.INDEX].view(np.int32) if is_signed else row[abi.INDEX])
    if what == ADDRESS and index == ALL_ONES:
        fault = "its address is in no buffer"
    elif what == ADDRESS:
        fault = f"from byte {index:,} of {launch.extents[extent].name}, it runs past the end"
    elif what == BYTE:
        fault = f"from byte {index:,}, the matrix runs past the end"
    elif what == LAST_BYTE and index == ALL_ONES:
        fault = "its offset is negative, or does not fit 32 bits"
    elif what == LAST_BYTE:
        fault = f"it reaches byte {index:,}, but there are only {limit:,}"
    elif limit:
        fault = f"{what} is {index:,}, but it must be 0 to {limit - 1:,}"
    else:
        fault = f"{what} is {index:,}, but there is room for none"
    actor, memory = who(launch, group, invocation), f"{check.memory} {check.variable}".strip()
    if what.startswith(COORDINATE):
        memory = f"tensor layout of the {memory}"
        fault += ", since the layout's clamp mode is Undefined"
    said = f"{actor} {check.verb}s outside the {memory}{where(check.place)}: {fault}."
    flaw = flaw_at("out_of_bounds", check, launch, group, invocation, said, [index])
    flaw.writes_outside = check.verb != "read"
    return flaw
