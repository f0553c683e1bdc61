"""Source and assembly, each with what its lines cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePath
from typing import Any

from markupsafe import Markup

from workbench.diagnosis.diagnosis import GainLine
from workbench.errors import ArgumentError, refuse_unused
from workbench.inspection.asking import DEFAULT_TARGET
from workbench.inspection.explanation import findings_in
from workbench.inspection.inspection import Inspection
from workbench.inspection.lines.costs import LineCost, SourceCosts
from workbench.inspection.lines.counting import lines_of_assembly
from workbench.inspection.lines.tables import costliest_lines, line_rows, without_folders
from workbench.results.result import DataFrame, Result
from workbench.runnables.shader import Shader
from workbench.views import figures, markup
from workbench.views.line_plot import plot_live_registers
from workbench.views.markup import Listing, details, highlight, join, notes, tag

_GUTTER = {
    "instructions": "instr.",
    "clocks": "clocks",
    "spills": "spills",
    "live_registers": "live",
}
_CONTEXT_LINES = 2
_BAR = Markup('<td class="wb-number wb-bar" style="--wb-share: {}%">{}</td>')


@dataclass(frozen=True, repr=False, eq=False)
class Annotated(Result):
    """A shader's source, with each line's cost beside it."""

    inspection: Inspection

    @property
    def name(self) -> str:
        return self.inspection.name

    @property
    def frame(self) -> DataFrame:
        return self.inspection.lines

    @property
    def assembly(self) -> Listing | None:
        """The machine code, with each run of instructions under its source line."""
        lines = list(_assembly_with_lines(self.inspection))
        return highlight("\n".join(lines), "machine") if lines else None

    def _headline(self) -> str:
        return f"{self.inspection.name} on {self.inspection.target}: the lines that cost most"

    @property
    def table(self) -> DataFrame:
        return costliest_lines(self.inspection.costs.get())

    def _notes(self) -> list[str]:
        found = findings_in(self.inspection.name, self.inspection)
        return [*found.listed, found.basis]

    def origins(self) -> list[Any]:
        return self.inspection.origins()

    def reported(self) -> list[Inspection]:
        return [self.inspection]

    def _repr_html_(self) -> str:
        title = tag("div", f"{self.inspection.name} on {self.inspection.target}", "wb-headline")
        return markup.standalone(title, annotated_html(self.inspection))


def annotate(subject: Inspection | Shader, target: str | None = None) -> Annotated:
    """What each line of the source costs on an AMD target."""
    if isinstance(subject, Shader):
        subject = subject.inspect(target or DEFAULT_TARGET)
    elif isinstance(subject, Inspection):
        refuse_unused("an inspection has its target.", target=target)
    else:
        raise ArgumentError(
            f"annotate takes a shader or an inspection, not {type(subject).__name__}."
        )
    subject.costs.get()
    return Annotated(subject)


def annotated_html(inspection: Inspection) -> Markup:
    costs, annotated = inspection.costs.get(), Annotated(inspection)
    *found, basis = annotated.notes
    parts = [markup.note(each) for each in found]
    parts.append(figures.svg(plot_live_registers, inspection))
    rows = list(line_rows(costs))
    parts.append(details("The costliest lines", markup.table(annotated.table)))
    most = max(row["instructions"] for row in rows if row["line"] or len(rows) == 1) or 1
    language = "glsl" if inspection.provenance["language"] == "glsl" else "hlsl"
    for file, own in groupby(rows[:-1], lambda row: str(row["file"])):
        own_rows = list(own)
        count = sum(row["instructions"] for row in own_rows)
        title = f"{PurePath(file).name}: {count:,} instructions"
        parts.append(details(title, _source_table(own_rows, most, language), opened=bool(count)))
    parts.append(notes([f"{rows[-1]['instructions']:,} instructions are unattributed."]))
    if costs.loops:
        parts.append(details("Loops", markup.table(without_folders(inspection.loops))))
    if listing := annotated.assembly:
        parts.append(details("Assembly, with its lines", markup.code(listing, "machine")))
    elif costs.listing:
        parts.append(notes(["The assembly could not be matched with these lines."]))
    return join([*parts, notes([basis])])


def _source_table(rows: list[dict[str, Any]], most: int, language: str) -> Markup:
    """A file's source with its costs in a gutter. Only lines near a cost are shown."""
    coloured = markup.code_lines([row["source"] for row in rows], language)
    costly = [at for at, row in enumerate(rows) if row["instructions"] or row["spills"]]
    shown = {at + step for at in costly for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    titles = [tag("th", each, "wb-number") for each in (*_GUTTER.values(), "line")]
    body = [tag("tr", join([*titles, tag("th", "")]))]
    for is_shown, run in groupby(range(len(rows)), shown.__contains__):
        if is_shown:
            body += [_source_row(rows[at], coloured[at], most) for at in run]
        else:
            body.append(tag("tr", join([tag("td", "")] * 4 + [tag("td", "⋮", "wb-number")])))
    return tag("div", tag("table", join(body), "wb-source"), "wb-scroll")


def _source_row(row: dict[str, Any], source: Markup, most: int) -> Markup:
    share = 100 * row["instructions"] // most
    cells = [_BAR.format(share, row["instructions"] or "")]
    for name in list(_GUTTER)[1:]:
        css = "wb-number wb-bad" if name == "spills" else "wb-number"
        cells.append(tag("td", row[name] or "", css))
    cells += [tag("td", row["line"], "wb-number wb-note"), tag("td", source, "wb-code")]
    return tag("tr", join(cells))


def gains_html(lines: Sequence[GainLine], language: str) -> Markup:
    """Lines of source, with the gain and the kinds of each one's faults in a gutter."""
    coloured = markup.code_lines([each.source for each in lines], language)
    titles = [tag("th", "gain", "wb-number"), tag("th", "fault"), tag("th", "line", "wb-number")]
    body = [tag("tr", join([*titles, tag("th", "")]))]
    for at, line in enumerate(lines):
        if at and line.number > lines[at - 1].number + 1:
            body.append(tag("tr", join([tag("td", "")] * 2 + [tag("td", "⋮", "wb-number")])))
        gain = line.gain_percent
        cells = [
            tag("td", "") if gain is None else _BAR.format(round(gain), f"{gain:.0f}%"),
            tag("td", line.kinds),
            tag("td", line.number, "wb-number wb-note"),
            tag("td", coloured[at], "wb-code"),
        ]
        body.append(tag("tr", join(cells)))
    return tag("div", tag("table", join(body), "wb-source"), "wb-scroll")


def listing_of(
    inspection: Inspection, costs: SourceCosts | None
) -> Iterator[tuple[str, LineCost | None]]:
    """Each label and instruction, with its source line where that is known."""
    instructions, block = inspection.machine_instructions, ""
    numbers = lines_of_assembly(costs, instructions) if costs else {}
    for at, each in enumerate(instructions):
        if (label := each.block.partition(".")[0]) != block:
            block = label
            yield f"{label}:", None
        yield f"  {each.text}", costs.lines[numbers[at]] if costs and at in numbers else None


def _assembly_with_lines(inspection: Inspection) -> Iterator[str]:
    costs, current = inspection.costs.get(), None
    sources = {(row["file"], row["line"]): row["source"].strip() for row in line_rows(costs)}
    rows = list(listing_of(inspection, costs))
    for text, line in rows if any(line for _, line in rows) else ():
        if line is not None and line is not current:
            current, source = line, sources[line.file, line.line]
            place = f"{PurePath(line.file).name}:{line.line}: " if line.file else ""
            yield f"; {place}{source}"
        yield f"  {text}" if text.startswith(" ") else text
