"""How two shaders differ: in source, in statistics and in machine code."""

from dataclasses import dataclass

from workbench.device.devices import DeviceChoice
from workbench.errors import ArgumentError
from workbench.inspection.diffs import assembly_diff, statistics_diff
from workbench.inspection.inspecting import default_inspector, inspect_one, refuse_another_target
from workbench.inspection.inspection import Inspection
from workbench.inspection.lines.tables import changes_frame, changes_in_words
from workbench.results.result import DataFrame, Result
from workbench.shader.diffs import source_diff
from workbench.shader.kernel import Kernel
from workbench.shader.provenance import Provenance


@dataclass(frozen=True, repr=False, eq=False)
class Diff(Result):
    """Two inspections side by side."""

    before: Inspection
    after: Inspection

    @property
    def name(self) -> str:
        return self.after.title_against(self.before)

    @property
    def source(self) -> str:
        return source_diff(self.before.provenance, self.after.provenance)

    @property
    def assembly(self) -> str | None:
        """A diff of the machine code, whatever the registers' numbers. None if there is no code."""
        old, new = self.before.assembly, self.after.assembly
        return None if old is None or new is None else assembly_diff(old, new)

    @property
    def lines(self) -> DataFrame:
        """What each line gained or lost, on an AMD target. Unchanged lines are left out."""
        return changes_frame(self.before.costs.get(), self.after.costs.get())

    @property
    def frame(self) -> DataFrame:
        return statistics_diff(self.before.figures, self.after.figures, self._is_one_vendor)

    @property
    def _is_one_vendor(self) -> bool:
        return self.before.report.family == self.after.report.family

    def _headline(self) -> str:
        return self.name

    def _notes(self) -> list[str]:
        diffs = {"source": self.source, "assembly": self.assembly}
        counts = [
            f".{name}: {sum(line[:1] in ('+', '-') for line in text.splitlines())} lines differ."
            for name, text in diffs.items()
            if text is not None
        ]
        warnings = dict.fromkeys([*self.before.warnings, *self.after.warnings])
        notes = [*(f"Warning: {each}" for each in warnings), *counts]
        if not self._is_one_vendor:
            notes.append("The two compilers count in different ways, so neither is called better.")
        if (old := self.before.costs.if_possible()) and (new := self.after.costs.if_possible()):
            notes += changes_in_words(old, new)
        return notes

    def origins(self) -> list[Provenance]:
        return [self.before.provenance, self.after.provenance]

    def reported(self) -> list[Inspection]:
        return [self.before, self.after]


def shader_diff(
    before: Kernel | Inspection, after: Kernel | Inspection, target: DeviceChoice
) -> Diff:
    """Compare two shaders, or two inspections, as one target compiles them."""

    made_on = [each.target for each in (before, after) if isinstance(each, Inspection)]

    def inspected(given: Kernel | Inspection) -> Inspection:
        if isinstance(given, Kernel):
            usual = made_on[0] if made_on else None
            return inspect_one(given, (usual or default_inspector()) if target is None else target)
        if not isinstance(given, Inspection):
            raise ArgumentError(
                f"diff takes shaders, inspections or two captures, not {type(given).__name__}."
            )
        if len(made_on) == 2:
            refuse_another_target(given, target)
        return given

    return Diff(inspected(before), inspected(after))
