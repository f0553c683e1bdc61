"""What a driver's compiler made of one shader."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import msgspec

from workbench.errors import UnsupportedError
from workbench.inspection import assembly, findings, occupancy
from workbench.inspection.assembly import MachineInstruction
from workbench.inspection.diffs import assembly_diff, statistics_diff
from workbench.inspection.findings import Finding
from workbench.inspection.later import Later
from workbench.inspection.lines.costs import SourceCosts
from workbench.inspection.lines.tables import costliest_lines, lines_frame, loops_frame
from workbench.inspection.records import ExecutableRecord, InspectionRecord, Report
from workbench.inspection.summary import COLUMNS, SUMMARY_TYPES, Summary, summarise
from workbench.inspection.vendors.limits import HARDWARE
from workbench.results.records import Record, plain
from workbench.results.result import DataFrame, ShaderResult, exact_column, json_rows, make_frame
from workbench.results.sections import Details, Part, Place, Plot, Section, differences_section
from workbench.shader.diffs import told_apart
from workbench.shader.kernel import UsersShader
from workbench.shader.provenance import Provenance


@dataclass(frozen=True, repr=False, eq=False)
class Inspection(ShaderResult):
    """A driver's own statistics and code for one shader."""

    has_verdict = False
    depends_on_launch = False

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
    def executables(self) -> DataFrame:
        columns = ("name", "description", "subgroup_size")
        return make_frame((each._asdict() for each in self.report.executables), columns)

    @property
    def statistics(self) -> DataFrame:
        """The driver's statistics as reported. `value` is of Python numbers: some exceed 2**63."""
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
        frame = make_frame(map(vars, self.machine_instructions), columns)
        return frame.astype({"width_bytes": "Int64"})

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
        return make_frame(widths, ("width_bytes", "loads"))

    @property
    def occupancy(self) -> DataFrame:
        """Estimates of how many subgroups each resource lets a core hold."""
        limits = self.report.limits
        rows = (
            (name, count, 100 * count / limits[HARDWARE], name == occupancy.limiter(limits))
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
        """What each loop costs, with all that is inside it, on an AMD target."""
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
        if len(self.report.executables) == 1:
            return self.statistics.drop(columns="executable")
        return self.statistics

    def findings(self) -> Iterator[Finding]:
        """The likely reasons for being slow that follow from the compiler's figures alone."""
        if not self.report.executables:
            return
        invocations = math.prod(self.provenance["local_size"])
        costs = self.costs.if_possible
        yield from findings.placeholders(self.warnings)
        yield from findings.spills(self.figures, self.machine_instructions, invocations, costs)
        yield from findings.low_occupancy(self.report.limits, invocations, costs)
        yield from findings.partial_subgroup(invocations, self.report.executables[0].subgroup_size)

    def why_no_lines(self) -> str:
        """Why it has no costs by line; empty if it has them."""
        return "" if self.costs.if_possible() else str(self.costs.fault or "They were not stored.")

    def title_against(self, before: Inspection) -> str:
        """The title of the change from `before` to this."""
        if before.target != self.target:
            return f"{before.name} on {before.target} to {self.name} on {self.target}"
        old, new = before.name, self.name
        if old == new == before.provenance["shader"]:
            old, new = told_apart([before.provenance, self.provenance])
        return f"{old} to {new}, on {self.target}"

    def complete(self) -> None:
        self.costs.if_possible()

    def to_record(self) -> Record:
        """The record, with costs by line only if they are known already."""
        report = self.report
        record = InspectionRecord(
            name=self.name,
            target=self.target,
            provenance=self.provenance,
            executables=list(map(ExecutableRecord.of, report.executables)),
            family=report.family,
            occupancy=dict(report.limits),
            notes=report.notes,
            warnings=self.warnings,
            costs=self.costs.known,
            why_no_costs=str(self.costs.fault or ""),
        )
        return plain(record)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        stored = msgspec.convert(record, InspectionRecord)
        executables = tuple(each.restored() for each in stored.executables)
        report = Report(executables, stored.family, stored.occupancy, stored.notes)
        fault = UnsupportedError(stored.why_no_costs) if stored.why_no_costs else None
        costs, warnings = Later(known=stored.costs, fault=fault), Later(known=stored.warnings)
        return cls(stored.name, stored.target, stored.provenance, report, costs, warnings)

    def sections(self, details: Details) -> Iterator[Section]:
        if costs := self.costs.if_possible():
            title = f"{self.name} on {self.target}"
            plot = Plot("plot_live_registers", self)
            parts = [
                Part(f"{title}: costliest lines", costliest_lines(costs)),
                Part(f"{title}: live registers", plot=plot, folded=True),
            ]
            yield Section("Cost by line", parts, Place.LINES, is_shared=True)

    @classmethod
    def joint_sections(cls, results: Sequence[Self]) -> Iterator[Section]:
        yield Section("Compiler statistics", list(_statistics_parts(results)), Place.STATISTICS)
        yield differences_section(list(_difference_parts(results)))

    def exported_frame(self) -> DataFrame:
        frame = self.frame.assign(shader=self.name, target=self.target, compiler=self.compiler)
        return frame.assign(warning=" ".join(self.warnings)) if self.warnings else frame

    def json_entry(self, details: Details) -> Record:
        return super().json_entry(details) | self.json_details(Details(lines=True, assembly=True))

    def json_details(self, details: Details) -> Record:
        """Its costs by line and its machine code, as far as they are asked for."""
        found: Record = {}
        if details.lines and (why := self.why_no_lines()):
            found = {"lines": None, "loops": None, "why_no_lines": why}
        elif details.lines:
            found = {"lines": json_rows(self.lines), "loops": json_rows(self.loops)}
        if details.assembly:
            found["assembly"] = self.assembly
        return found


def _statistics_parts(inspections: Sequence[Inspection]) -> Iterator[Part]:
    """One table of all their figures, and then each one's own statistics and code, folded."""
    rows = ({"shader": each.name, "target": each.target, **each.figures} for each in inspections)
    said = dict.fromkeys(f"{each.target} is compiled by {each.compiler}." for each in inspections)
    missing = dict.fromkeys(note for each in inspections for note in each.report.notes)
    found = [
        finding.note(f"{each.name} on {each.target}: ")
        for each in inspections
        for finding in each.findings()
    ]
    yield Part(table=make_frame(rows).convert_dtypes(), notes=[*said, *missing, *found])
    for each in inspections:
        title = f"{each.name} on {each.target}"
        yield Part(f"{title}: as reported", each.table, folded=True)
        if each.assembly:
            yield Part(f"{title}: assembly", code=each.assembly, language="machine", folded=True)


def _difference_parts(inspections: Sequence[Inspection]) -> Iterator[Part]:
    """How each differs from the first on its target."""
    firsts = {each.target: each for each in reversed(inspections)}
    for each in inspections:
        if (first := firsts[each.target]) is each:
            continue
        title = each.title_against(first)
        is_one_vendor = first.report.family == each.report.family
        yield Part(title, statistics_diff(first.figures, each.figures, is_one_vendor))
        if first.assembly is None or each.assembly is None:
            continue
        if diff := assembly_diff(first.assembly, each.assembly):
            yield Part(f"Assembly, {title}", code=diff, language="diff", folded=True)


def with_assembly_alone(inspection: Inspection) -> Inspection:
    """A copy without the driver's intermediate code, which is most of its size."""
    report, assembly = inspection.report, inspection.assembly
    executables = tuple(
        each._replace(representations=tuple(r for r in each.representations if r[1] == assembly))
        for each in report.executables
    )
    return replace(inspection, report=report._replace(executables=executables))
