"""A row of a sweep, together with what it takes to run it."""

from dataclasses import dataclass

from workbench.measure.bench import Outcome
from workbench.shader.kernel import Kernel
from workbench.tuning.rows import Row
from workbench.workload.workload import Workload


@dataclass(eq=False)
class Contender:
    """A configuration of the space, or the shader as given. Its shader may have failed to build."""

    row: Row
    shader: Kernel | None = None
    workload: Workload | None = None
    earlier: Row | None = None
    """A stored row that was decided by just the same things."""
    reused: bool = False

    def record(self, outcome: Outcome) -> None:
        """Write a measurement or a fault into the row. An outcome with neither changes nothing."""
        if outcome.measurement and outcome.verdict:
            self.row.record(outcome.measurement, outcome.verdict)
        elif outcome.fault is not None:
            self.row.fail(outcome.fault)
