"""Which accesses out of bounds a shader may rely on robust access for."""

from collections.abc import Collection, Sequence
from typing import Any

from workbench.execution.rigs import Rig
from workbench.instrument import journal
from workbench.instrument.sites import Check
from workbench.model.errors import ArgumentError
from workbench.model.values import AnyArray
from workbench.observing.flaws import Flaw, where
from workbench.observing.overruns import out_of_bounds

Robust = bool | str | int | Collection[str | int | tuple[int, int]] | None
"""The buffers and images that may be accessed out of bounds: all, none, or these."""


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
    checks: Sequence[Check], faults: AnyArray, rig: Rig, robust: Robust
) -> tuple[list[Flaw], list[str]]:
    """The findings among the checks that failed, and a remark for each of the others."""
    failed = [(c, row) for c, row in zip(checks, faults, strict=True) if row[journal.COUNT]]
    flaws, remarks = [], []
    for check, row in sorted(failed, key=lambda pair: pair[1][journal.WHO]):
        if _is_allowed(check, rig, robust):
            remarks.append(
                f"Allowed as robust: {row[journal.COUNT]:,} {check.verb}s outside "
                f"{check.variable}{where(check.place)}."
            )
        else:
            flaws.append(out_of_bounds(check, row, rig.occasion))
            flaws[-1].count = int(row[journal.COUNT])
    return flaws, remarks


def _is_allowed(check: Check, rig: Rig, robust: Robust) -> bool:
    """Whether a failure of this check is no finding."""
    if not check.robust_as:
        return False
    if robust is None:
        return bool(rig.dispatch.program.robustness or rig.device.request.robust_access)
    names = robust_names(robust)
    return names if isinstance(names, bool) else bool(names & check.robust_as)
