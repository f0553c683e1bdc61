"""What a driver's compiler made of one shader."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from workbench.device.jobs import Executable
from workbench.inspection import assembly, occupancy
from workbench.inspection.assembly import MachineInstruction
from workbench.inspection.later import Later
from workbench.inspection.lines.costs import SourceCosts
from workbench.inspection.lines.tables import lines_frame, loops_frame
from workbench.inspection.summary import COLUMNS, Summary, summarise
from workbench.inspection.vendors.vendor import HARDWARE
from workbench.results.result import Result, exact_column, make_frame
from workbench.shader.kernel import UsersShader
from workbench.shader.provenance import Provenance

if TYPE_CHECKING:
    from pandas import DataFrame

SUMMARY_TYPES = dict.fromkeys(COLUMNS, "Int64")


class Report(NamedTuple):
    """What the driver said, and how to read it."""

    executables: tuple[Executable, ...]
    family: str | None
    limits: Mapping[str, int]
    """The estimated subgroups per core, by resource."""
    notes: tuple[str, ...] = ()
    """Why something that this driver can give is missing."""


@dataclass(frozen=True, repr=False, eq=False)
class Inspection(Result):
    """A driver's own statistics and code for one shader."""

    name: str
    target: str
    provenance: Provenance
    report: Report
    costs: Later[SourceCosts]
    pending_warnings: Later[tuple[str, ...]]
    shader: UsersShader = None
    """None once the result has been stored."""

    @property
    def compiler(self) -> str:
        """The driver that compiled it, which for a target is not always the GPU vendor's own."""
        return str(self.provenance["driver"])

    @property
    def options(self) -> Mapping[str, Any]:
        return dict(self.provenance["options"])

    @property
    def executables(self) -> DataFrame:
        columns = ("name", "description", "subgroup_size")
        return make_frame(
            ({c: getattr(e, c) for c in columns} for e in self.report.executables), columns
        )

    @property
    def statistics(self) -> DataFrame:
        """Exactly as reported. `value` holds Python numbers, since some exceed 2**63."""
        rows = [
            {"executable": e.name, **s._asdict()}
            for e in self.report.executables
            for s in e.statistics
        ]
        frame = make_frame(rows, ("executable", "name", "value", "description"))
        return exact_column(frame, "value", [row["value"] for row in rows])

    @property
    def frame(self) -> DataFrame:
        return self.statistics

    @property
    def summary(self) -> DataFrame:
        """One row for each executable, with the same columns for every vendor."""
        labels = {"shader": self.name, "target": self.target, "compiler": self.compiler}
        rows = (
            labels | {"executable": e.name, **summarise(e, self.report.family)}
            for e in self.report.executables
        )
        return make_frame(rows, (*labels, "executable", *COLUMNS)).astype(SUMMARY_TYPES)

    @property
    def representations(self) -> dict[str, str | bytes]:
        """The driver's intermediate code and assembly, by name."""
        several = len(self.report.executables) > 1
        return {
            f"{index} {each.name}: {name}" if several else name: content
            for index, each in enumerate(self.report.executables)
            for name, content in each.representations
        }

    @property
    def assembly(self) -> str | None:
        """The machine code as text, where the driver gives it."""
        texts = (v for k, v in self.representations.items() if "assembly" in k.lower())
        return next((text for text in texts if isinstance(text, str)), None)

    @property
    def instructions(self) -> DataFrame:
        """Each machine instruction, with its block, kind, memory width and loop depth."""
        columns = ("block", "loop_depth", "kind", "mnemonic", "width_bytes", "text")
        return make_frame(map(vars, self.machine_instructions), columns).astype(
            {"width_bytes": "Int64"}
        )

    @property
    def blocks(self) -> DataFrame:
        """The instruction mix of each basic block. `loop_depth` marks those inside loops."""
        columns = ("block", "loop_depth", "instructions", *assembly.KINDS)
        rows = (
            {"block": block, "loop_depth": depth, "instructions": kinds.total(), **kinds}
            for (block, depth), kinds in assembly.blocks(self.machine_instructions).items()
        )
        return make_frame(rows, columns)

    @property
    def load_widths(self) -> DataFrame:
        widths = sorted(assembly.load_widths(self.machine_instructions).items())
        return make_frame(
            ({"width_bytes": w, "loads": n} for w, n in widths), ("width_bytes", "loads")
        )

    @property
    def occupancy(self) -> DataFrame:
        """Estimates of how many subgroups each resource lets a core hold."""
        limits = self.report.limits
        rows = (
            {
                "resource": name,
                "estimated_subgroups_per_core": count,
                "estimated_percent": 100 * count / limits[HARDWARE],
                "limiting": name == occupancy.limiter(limits),
            }
            for name, count in limits.items()
        )
        columns = ("resource", "estimated_subgroups_per_core", "estimated_percent", "limiting")
        return make_frame(rows, columns)

    @property
    def lines(self) -> DataFrame:
        """What each line of the source costs, on an AMD target. The last row is for no line."""
        return lines_frame(self.costs.get())

    @property
    def loops(self) -> DataFrame:
        """The same for each loop, with all that is inside it."""
        return loops_frame(self.costs.get())

    @property
    def warnings(self) -> tuple[str, ...]:
        """Why the figures may not be those of the kernel as it really runs."""
        return self.pending_warnings.get()

    @property
    def figures(self) -> Summary:
        """The first executable's summary. Compute pipelines rarely have another."""
        executables, family, *_ = self.report
        return summarise(executables[0], family) if executables else dict.fromkeys(COLUMNS)

    @cached_property
    def machine_instructions(self) -> list[MachineInstruction]:
        return assembly.parse(self.assembly or "", self.provenance["device"])

    def _headline(self) -> str:
        return f"{self.name} on {self.target}, compiled by {self.compiler}"

    def _notes(self) -> list[str]:
        return [*(f"Warning: {each}" for each in self.warnings), *self.report.notes]

    @property
    def table(self) -> DataFrame:
        return self.statistics.drop(columns=["executable"] * (len(self.report.executables) == 1))


def with_assembly_alone(inspection: Inspection) -> Inspection:
    """Without the driver's intermediate code, which is most of its size."""
    report, assembly = inspection.report, inspection.assembly
    executables = tuple(
        each._replace(representations=tuple(r for r in each.representations if r[1] == assembly))
        for each in report.executables
    )
    return replace(inspection, report=report._replace(executables=executables))
