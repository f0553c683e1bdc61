"""`diff`: what changed between two shaders, or between two captures."""

from typing import Any, overload

from workbench.captures.capture import Capture
from workbench.captures.changes import CaptureDiff
from workbench.device.devices import DeviceChoice
from workbench.errors import refuse_unused
from workbench.inspection.differences import Diff, shader_diff
from workbench.inspection.inspection import Inspection
from workbench.runnables.shader import Shader


@overload
def diff(before: Capture, after: Capture, *, margin: float | None = None) -> CaptureDiff: ...
@overload
def diff(
    before: Shader | Inspection, after: Shader | Inspection, target: DeviceChoice = None
) -> Diff: ...
def diff(
    before: Any, after: Any, target: DeviceChoice = None, *, margin: float | None = None
) -> Any:
    """Compare two shaders or inspections as one target compiles them, or two captures' times.

    For captures, `margin` is the fraction by which a time may change and still be a tie.
    """
    if isinstance(before, Capture):
        refuse_unused("captures are compared by their times.", target=target)
        return before.changes_to(after, margin)
    refuse_unused("it is for two captures.", margin=margin)
    return shader_diff(before, after, target)
