"""What a report says, whatever its format."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from workbench.api.explaining import found_in
from workbench.api.stored import Stored, kind_of, origins
from workbench.captures.capture import Capture
from workbench.captures.changes import CaptureDiff
from workbench.data.configs import in_words
from workbench.inspection.differences import Diff, source_diff
from workbench.inspection.inspection import Inspection
from workbench.inspection.survey import Survey
from workbench.measure.comparison import Comparison, measurements_in
from workbench.measure.measurement import Measurement, known_ceilings
from workbench.results.result import make_frame, named
from workbench.sanitizer.soundness import Soundness
from workbench.shader.provenance import Provenance, build_key, how_built, values_in
from workbench.tracer.regions import Regions
from workbench.tracer.trace import Trace
from workbench.tuning.sweep_result import Sweep, winners_inspected
from workbench.views import plots, sweep_plots
from workbench.views.annotated import Annotated
from workbench.views.labels import labelled, names_by_build
from workbench.views.line_plot import plot_live_registers

if TYPE_CHECKING:
    from pandas import DataFrame

Reported = Stored | Capture | CaptureDiff
NamedShader = tuple[str, Provenance]

_MOST_SOURCES = 12
_MACHINE = ("device", "driver", "compiler")


@dataclass(frozen=True)
class Part:
    """A table, a listing, a plot or some notes. A `folded` one is there for those who look."""

    title: str = ""
    table: DataFrame | None = None
    code: str | None = None
    language: str = "glsl"
    plot: tuple[Callable[..., Any], Any, dict[str, Any]] | None = None
    notes: Sequence[str] = ()
    folded: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[Part]


def reported_kind(result: object) -> str:
    if isinstance(result, Capture | CaptureDiff):
        return "capture" if isinstance(result, Capture) else "capture_diff"
    return kind_of(result)


def origins_of(result: Reported) -> list[Provenance]:
    return [] if isinstance(result, Capture | CaptureDiff) else origins(result)


def verdicts(results: Sequence[Reported]) -> list[str]:
    """A few sentences for each result that has something to conclude."""
    results = labelled(results)
    timed = [each for each in results if not isinstance(each, Inspection | Survey)]
    return [each.headline for each in timed or results]


def _winning_values(sweep: Sweep) -> list[dict[Any, Any]]:
    """Each device's best configuration, without the problem's keys."""
    ledger = sweep.ledger
    return [ledger.values(row, False) for row in ledger.winners()]


def sections(results: Sequence[Reported]) -> Iterator[Section]:
    inspections = [each for each in results if isinstance(each, Inspection)]
    if problems := list(_problems(results)):
        yield Section("Problem", problems)
    for result in results:
        if isinstance(result, Measurement | Comparison):
            yield Section(f"Timing: {result.name}", list(_timing(result)))
        elif isinstance(result, Sweep):
            yield Section(f"Sweep: {result.name}", list(_sweep(result)))
        elif isinstance(result, Survey):
            yield Section(
                f"Statistics: {result.name}", [Part(table=result.table, notes=result.notes)]
            )
        elif isinstance(result, Soundness | Trace | Regions):
            table = result.table if len(result.table) else None
            title = f"{type(result).__name__}: {result.name}"
            said = [result.headline, *(each.removeprefix("• ") for each in result.notes)]
            yield Section(title, [Part(table=table, notes=said)])
        elif isinstance(result, Capture):
            yield Section(f"Capture: {result.name}", list(_capture(result)))
        elif isinstance(result, CaptureDiff):
            yield Section(result.name, [Part(table=result.frame, notes=result.notes)])
    if inspections:
        yield Section("Compiler statistics", list(_statistics(inspections)))
    sweeps = [each for each in results if isinstance(each, Sweep)]
    winners = [each for sweep in sweeps for each in winners_inspected(sweep)]
    if lines := [part for each in (*inspections, *winners) for part in _lines(each)]:
        yield Section("Cost by line", lines)
    every = [origin for result in results for origin in origins_of(result)]
    every += [other for origin in every for other in origin.get("other_shaders", ())]
    names = names_by_build(results)
    builds = list({build_key(each): each for each in every}.items())[:_MOST_SOURCES]
    shaders = [(names.get(key, origin["shader"]), origin) for key, origin in builds]
    if diffs := list(_diffs(results, inspections)):
        yield Section("Differences", diffs)
    if every:
        yield Section("Source", list(_sources(shaders)))
        yield Section("To reproduce", list(_reproduction(every, shaders)))


def _problems(results: Sequence[Reported]) -> Iterator[Part]:
    """Results that ran on the same arguments share a table of them."""
    runs: dict[str, list[dict[str, object]]] = defaultdict(list)
    arguments = {}
    for name, origin, built in (run for result in results for run in _runs(result)):
        given = origin.get("shapes", {}) | origin.get("values", {})
        arguments[repr(given)] = given
        launch = "; ".join(origin.get("launch", ())) or None
        date = origin["created"].replace("T", " ").replace("+00:00", " UTC")
        runs[repr(given)].append(
            {"shader": name, "constants": _plain(built) or None, "launch": launch, "date": date}
        )
    for key, given in arguments.items():
        if given:
            yield Part(table=make_frame({"argument": k, "given": v} for k, v in given.items()))
        yield Part(table=make_frame(runs[key]))


def _runs(result: Reported) -> Iterator[tuple[str, Provenance, Mapping[Any, Any]]]:
    """Of each shader that was timed: a name, its provenance, and its defines and constants."""
    if isinstance(result, Measurement | Comparison):
        yield from (
            (m.name, m.provenance, values_in(m.provenance)) for m in measurements_in(result)
        )
    elif isinstance(result, Sweep):
        for winner in _winning_values(result)[:1]:
            origin = result.provenance
            yield f"{result.name}, the winner", origin, values_in(origin) | winner


def _capture(capture: Capture) -> Iterator[Part]:
    yield Part(table=capture.shaders, notes=capture.notes)
    yield Part(plot=(plots.plot_timeline, capture, {}))
    if (labels := capture.labels)["label"].ne("").any():
        yield Part("By label", labels, folded=True)
    yield Part("Command", code=shlex.join(capture.command), language="shell", folded=True)


def _timing(result: Measurement | Comparison) -> Iterator[Part]:
    found = measurements_in(result)
    if isinstance(result, Comparison):
        yield Part(plot=(plots.plot_comparison, result, {"rows": len(found)}))
    yield Part(plot=(plots.plot_samples, result, {"rows": len(found)}))
    roof = known_ceilings(found[0])
    if roof and all(each.flops and each.bytes for each in found):
        yield Part(plot=(plots.plot_roofline, result, {"limits": roof}))
    yield Part(table=result.table, notes=result.notes)


def _sweep(result: Sweep) -> Iterator[Part]:
    frame = result.frame
    for device in frame.dropna(subset="median_us")["device"].unique():
        yield Part(plot=(sweep_plots.plot_heatmap, result, {"device": device}))
        if "registers" in frame:
            yield Part(plot=(sweep_plots.plot_registers, result, {"device": device}))
    yield Part(table=result.table, notes=result.notes)


def _statistics(inspections: list[Inspection]) -> Iterator[Part]:
    rows = ({"shader": each.name, "target": each.target, **each.figures} for each in inspections)
    said = dict.fromkeys(f"{each.target} is compiled by {each.compiler}." for each in inspections)
    missing = dict.fromkeys(note for each in inspections for note in each.report.notes)
    found = [
        finding.note(f"{each.name} on {each.target}: ")
        for each in inspections
        for finding in found_in(each)
    ]
    yield Part(table=make_frame(rows).convert_dtypes(), notes=[*said, *missing, *found])
    for each in inspections:
        yield Part(f"{each.name} on {each.target}: as reported", each.table, folded=True)
        if each.assembly:
            yield Part(
                f"{each.name} on {each.target}: assembly",
                None,
                each.assembly,
                "machine",
                folded=True,
            )


def _lines(inspection: Inspection) -> Iterator[Part]:
    if inspection.costs.if_possible():
        title = f"{inspection.name} on {inspection.target}"
        yield Part(f"{title}: costliest lines", Annotated(inspection).table)
        yield Part(
            f"{title}: live registers", plot=(plot_live_registers, inspection, {}), folded=True
        )


def _diffs(results: Sequence[Reported], inspections: list[Inspection]) -> Iterator[Part]:
    for result in results:
        if isinstance(result, Comparison):
            base, *others = result.measurements.values()
            for other in others:
                if text := source_diff(base.provenance, other.provenance):
                    yield Part(f"Source, {base.name} to {other.name}", code=text, language="diff")
    firsts = {each.target: each for each in reversed(inspections)}
    for each in inspections:
        if (first := firsts[each.target]) is not each:
            diff = Diff(first, each)
            yield Part(diff.headline, diff.frame)
            if diff.assembly:
                yield Part(f"Assembly, {diff.headline}", None, diff.assembly, "diff", folded=True)


def _sources(shaders: list[NamedShader]) -> Iterator[Part]:
    """Each text once, with the shaders that have it."""
    owners: dict[str, list[str]] = defaultdict(list)
    includes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for label, origin in shaders:
        owners[origin["source"]].append(label)
        for path, text in origin["includes"].items():
            includes[PurePath(path).name][text].append(label)
    titles = {text: named(names) for text, names in owners.items()}
    for name, versions in includes.items():
        for text, names in versions.items():
            titles[text] = name if len(versions) == 1 else f"{name}, of {named(names)}"
    for text, title in titles.items():
        if text.strip():
            yield Part(title, code=text, folded=True)


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        return in_words(value)
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _reproduction(every: list[Provenance], shaders: list[NamedShader]) -> Iterator[Part]:
    machines = {tuple(map(origin.get, _MACHINE)): 0 for origin in every if "device" in origin}
    yield Part(
        table=make_frame((dict(zip(_MACHINE, row, strict=True)) for row in machines), _MACHINE)
    )
    for label, origin in shaders:
        rows = (
            {"setting": key, "used": _plain(value)}
            for key, value in how_built(origin).items()
            if value
        )
        yield Part(f"How {label} was built", make_frame(rows), folded=True)
    for options in {repr(o["options"]): o["options"] for o in every if "options" in o}.values():
        rows = ({"option": key, "used": str(value)} for key, value in options.items())
        yield Part("Options in force", make_frame(rows), folded=True)
