"""Inspecting many shaders on many targets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import msgspec
from msgspec import structs

from workbench.device.devices import DeviceChoice
from workbench.errors import WorkbenchError
from workbench.inspection.inspecting import inspect_many
from workbench.inspection.inspection import Inspection
from workbench.inspection.lines.tables import costliest_lines
from workbench.inspection.summary import COLUMNS, MORE_IS_BETTER, SUMMARY_TYPES, Summarised
from workbench.results.records import Record, plain
from workbench.results.result import DataFrame, Result, make_frame
from workbench.results.sections import Details, Part, Place, Section
from workbench.results.skipping import Skipped, skipped_in_words
from workbench.shader.kernel import Kernel
from workbench.shader.provenance import Provenance
from workbench.system.host import cores
from workbench.system.threads import attempt_all, progress_bar

_BATCH, _MOST_WARNINGS = 32, 3
_LABELS = ("shader", "target", "compiler", "status")
_CHANGES = ("shader", "target", "statistic", "before", "after", "change")


class SurveyRow(Summarised, kw_only=True):
    shader: str
    target: str
    compiler: str | None = None
    status: str = "ok"
    message: str = ""
    warning: str = ""
    origin: str = ""
    """For a library's shader, what it is made from. Its name may change with its neighbours."""


class _SurveyRecord(msgspec.Struct):
    name: str
    rows: tuple[SurveyRow, ...]
    inspections: list[Record]
    skipped: dict[str, str] = msgspec.field(default_factory=dict)
    labels: list[str] | None = None
    """The survey's name for each inspection. An older record has it as the inspection's own."""


@dataclass(frozen=True, repr=False, eq=False)
class Survey(Result):
    """One row for each shader and target. A refusal is a row with its reason."""

    has_verdict = False

    name: str
    rows: tuple[SurveyRow, ...]
    inspections: Mapping[tuple[str, str], Inspection]
    """The inspection of each that compiled, by shader and target."""
    skipped: Skipped = field(default_factory=dict)
    """Why each file that the library left out was skipped, by its path in the folder."""

    @property
    def frame(self) -> DataFrame:
        return make_frame(
            map(structs.asdict, self.rows), (*_LABELS, *COLUMNS, "message", "warning")
        ).astype(SUMMARY_TYPES)

    def changes(self, baseline: Survey) -> DataFrame:
        """Each statistic that differs from the baseline's, as "helped" or "hurt".

        A shader that stopped compiling, or is new and does not compile, is hurt. Any other that
        is only in one survey is "new" or "gone". A statistic that is no longer reported is "gone".
        """
        both = named_like(baseline, self), self
        old, new = ({(r.shader, r.target): r for r in s.rows} for s in both)
        rows = [
            (*key, *change) for key in old | new for change in _changes(old.get(key), new.get(key))
        ]
        return make_frame(rows, _CHANGES)

    def _headline(self) -> str:
        refused = sum(row.status != "ok" for row in self.rows)
        said = f"{self.name}: {len(self.rows) - refused:,} compiled, {refused:,} refused"
        return f"{said}, {len(self.skipped):,} skipped" if self.skipped else said

    @property
    def table(self) -> DataFrame:
        frame = self.frame.drop(columns=["compiler", "warning"])
        if all(row.status == "ok" for row in self.rows):
            return frame.drop(columns=["status", "message"])
        # Refusals come first, since only the head of a long table is shown.
        return frame.sort_values("status", key=lambda each: each == "ok", kind="stable")

    def _notes(self) -> list[str]:
        compilers = dict.fromkeys(filter(None, (row.compiler for row in self.rows)))
        notes = [f"Compiled by {each}." for each in compilers]
        notes += dict.fromkeys(n for each in self.inspections.values() for n in each.report.notes)
        warned = {row.shader: row.warning for row in self.rows if row.warning}
        notes += [f"Warning for {name}: {warned[name]}" for name in list(warned)[:_MOST_WARNINGS]]
        if (more := len(warned) - _MOST_WARNINGS) > 0:
            notes.append(
                f"{more:,} more shaders have a warning. See the column `warning` of .frame."
            )
        return notes + skipped_in_words(self.skipped)

    def origins(self) -> list[Provenance]:
        return [each.provenance for each in self.inspections.values()]

    def to_record(self) -> Record:
        inspections = [each.to_record() for each in self.inspections.values()]
        labels = [label for label, _ in self.inspections]
        record = _SurveyRecord(self.name, self.rows, inspections, dict(self.skipped), labels)
        return plain(record)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        stored = msgspec.convert(record, _SurveyRecord)
        inspections = list(map(Inspection.from_record, stored.inspections))
        labels = stored.labels or [each.name for each in inspections]
        pairs = zip(labels, inspections, strict=True)
        by_place = {(label, each.target): each for label, each in pairs}
        return cls(stored.name, stored.rows, by_place, stored.skipped)

    def sections(self, details: Details) -> Iterator[Section]:
        yield Section(f"Statistics: {self.name}", [Part(table=self.table, notes=self.notes)])
        titled = [(f"{name} on {on}", each) for (name, on), each in self.inspections.items()]
        if details.lines:
            yield Section("Cost by line", [_lines_part(*each) for each in titled], Place.APPENDIX)
        if details.assembly:
            yield Section("Assembly", [_assembly_part(*each) for each in titled], Place.APPENDIX)
        if self.skipped:
            every = skipped_in_words(self.skipped, most_names=None)
            part = Part("Every file", notes=every, folded=True)
            yield Section(f"Skipped: {self.name}", [part], Place.APPENDIX)

    def paths(self) -> list[str]:
        return list(self.skipped)

    def csv_frames(self, details: Details) -> Iterator[DataFrame]:
        yield from super().csv_frames(details)
        yield make_frame(
            {"result": "skipped", "file": file, "message": reason}
            for file, reason in self.skipped.items()
        )
        for (name, target), each in self.inspections.items():
            labels = {"shader": name, "target": target}
            if details.lines and (why := each.why_no_lines()):
                yield make_frame([{"result": "lines", **labels, "message": why}])
            elif details.lines:
                yield each.lines.assign(result="lines", **labels)
            if details.assembly:
                yield make_frame([{"result": "assembly", **labels, "assembly": each.assembly}])

    def json_entry(self, details: Details) -> Record:
        entry = super().json_entry(details)
        entry["skipped"] = [{"file": file, "reason": why} for file, why in self.skipped.items()]
        for row in entry["rows"]:
            if inspection := self.inspections.get((row["shader"], row["target"])):
                row |= inspection.json_details(details)
        return entry


def _lines_part(title: str, inspection: Inspection) -> Part:
    if why := inspection.why_no_lines():
        return Part(notes=[f"{title} has no costs by line. {why}"])
    return Part(f"{title}: costliest lines", costliest_lines(inspection.costs.get()))


def _assembly_part(title: str, inspection: Inspection) -> Part:
    if inspection.assembly is None:
        return Part(notes=[f"{title}: this driver gives no assembly."])
    return Part(title, code=inspection.assembly, language="machine", folded=True)


def _changes(
    before: SurveyRow | None, after: SurveyRow | None
) -> Iterator[tuple[str, object, object, str]]:
    if after is None:
        yield "status", before and before.status, None, "gone"
    elif before is None and after.status == "ok":
        yield "status", None, None, "new"
    elif before is None:
        yield "status", None, after.status, "hurt"
    elif before.status != after.status:
        yield "status", before.status, after.status, "helped" if after.status == "ok" else "hurt"
    else:
        for name in COLUMNS:
            a, b = before.summary[name], after.summary[name]
            if a is not None and b is None:
                yield name, a, None, "gone"
            elif a is not None and b is not None and a != b:
                yield name, a, b, "helped" if (b > a) == (name in MORE_IS_BETTER) else "hurt"


def with_origins(survey: Survey, origins: Mapping[str, str]) -> Survey:
    """The survey of a library, with each shader's origin in its rows."""
    rows = (structs.replace(row, origin=origins.get(row.shader, "")) for row in survey.rows)
    return replace(survey, rows=tuple(rows))


def named_like(old: Survey, new: Survey) -> Survey:
    """`old`, with each shader under the name that `new` gives to the same origin."""
    current = {row.origin: row.shader for row in new.rows if row.origin}
    names = {row.shader: current[row.origin] for row in old.rows if row.origin in current}
    taken = set(names.values())
    for row in old.rows:
        names.setdefault(row.shader, row.origin if row.shader in taken else row.shader)
    return replace(
        old,
        rows=tuple(structs.replace(row, shader=names[row.shader]) for row in old.rows),
        inspections={(names[name], on): each for (name, on), each in old.inspections.items()},
    )


def survey(
    title: str,
    named: Mapping[str, Kernel | WorkbenchError],
    targets: Sequence[DeviceChoice],
    with_code: bool,
    progress: bool,
) -> Survey:
    """Inspect each shader on each target. One that did not compile has its error in its place."""
    ready = [(name, shader) for name, shader in named.items() if isinstance(shader, Kernel)]

    def on_target(target: DeviceChoice) -> dict[str, Inspection | WorkbenchError]:
        found: dict[str, Inspection | WorkbenchError] = {}
        for start in range(0, len(ready), _BATCH):
            names, shaders = zip(*ready[start : start + _BATCH], strict=True)
            results = inspect_many(shaders, target, with_code)
            found.update(zip(names, results, strict=True))
            inspected = (each for each in results if isinstance(each, Inspection))
            list(attempt_all(lambda each: each.warnings, inspected, cores()))  # On every core.
            bar.update(len(names))
        return found

    rows, inspections = [], {}
    with progress_bar(len(ready) * len(targets), "Inspecting", progress) as bar:
        by_target = attempt_all(on_target, targets, max(cores(), 2))
        for target, found in zip(targets, by_target, strict=True):
            if isinstance(found, WorkbenchError):
                raise found
            labels = (each.target for each in found.values() if isinstance(each, Inspection))
            label = next(labels, str(target))
            for name, shader in named.items():
                outcome = found[name] if isinstance(shader, Kernel) else shader
                if isinstance(outcome, Inspection):
                    inspections[name, label] = outcome
                rows.append(_row_of(name, label, outcome))
    return Survey(title, tuple(rows), inspections)


def _row_of(name: str, target: str, outcome: Inspection | WorkbenchError) -> SurveyRow:
    if isinstance(outcome, WorkbenchError):
        return SurveyRow(shader=name, target=target, status=outcome.status, message=str(outcome))
    warning = " ".join(outcome.warnings)
    row = SurveyRow(shader=name, target=target, compiler=outcome.compiler, warning=warning)
    row.summarise(outcome.figures)
    return row
