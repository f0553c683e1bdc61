"""What a workload's outputs should be, and how close they must come."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from workbench.data.values import check_amount
from workbench.workload.replay_devices import DeviceRecord
from workbench.workload.steps import Step


@dataclass(frozen=True)
class Tolerance:
    """How far an output may be off. None stands for the default of the output's type."""

    rtol: float | None = None
    atol: float | None = None

    def __post_init__(self) -> None:
        check_amount("rtol", self.rtol)
        check_amount("atol", self.atol)

    def of_output(self, is_integer: bool, beside_floats: bool) -> "Tolerance":
        """The tolerance for one output. Integers beside float outputs must be exact."""
        return Tolerance() if is_integer and beside_floats else self


class Recording(dict[Any, Any]):
    """An `expect` that knows its captured dispatch, and what the outputs held before that."""

    witness: Step
    """The dispatch with the program's own shader."""
    was_replaced: bool
    """Whether another shader ran in its place, and so gave these outputs."""
    judges_replacement: bool
    """Whether the program's shader is replayed to check those, so that a fault is theirs."""
    before: Mapping[Any, Any]
    captured_on: DeviceRecord

    def overridden_by(self, expect: Mapping[Any, Any]) -> "Recording":
        """With the user's values or functions in the place of some of the recorded outputs."""
        changed = copy.copy(self)
        changed.update(expect)
        return changed
