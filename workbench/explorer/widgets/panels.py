"""The explorer's views, each as HTML for an attempt beside the pinned baseline."""

from collections.abc import Callable

import numpy as np
from markupsafe import Markup

from workbench.api.ceilings import ceilings_of
from workbench.api.explaining import findings_of
from workbench.errors import WorkbenchError
from workbench.explorer.attempts import Attempt, options_of
from workbench.explorer.relative_times import relative_time, why_incomparable
from workbench.explorer.script import python_for
from workbench.explorer.session import Session
from workbench.explorer.widgets import heading
from workbench.explorer.widgets.base import error_html
from workbench.explorer.widgets.history_page import history_html, local_time
from workbench.inspection.differences import Diff
from workbench.inspection.diffs import change
from workbench.inspection.inspection import Inspection
from workbench.inspection.lines.tables import without_folders
from workbench.inspection.occupancy import limiter, share
from workbench.measure.measurement import Measurement
from workbench.results.result import make_frame
from workbench.views import figures, markup, plots
from workbench.views.annotated import annotated_html
from workbench.views.markup import code, details, join, notes, table, tag
from workbench.views.pages import result_html

_TABLE_SIDE, _STATIC_ATTEMPTS = 12, 20
DIAGNOSIS = "Diagnosis"
"""The title of the tab that shows the newest diagnosis, whichever attempt that is of."""


def _counterpart(inspection: Inspection, baseline: Attempt | None) -> Inspection | None:
    """The baseline's inspection on the same target, unless `inspection` is that one."""
    theirs = baseline.inspections if baseline else []
    return next((e for e in theirs if e.target == inspection.target and e is not inspection), None)


def _beside_baseline(
    attempt: Attempt, timed: Measurement, baseline: Attempt | None
) -> dict[str, Measurement]:
    rows = {}
    old = baseline.measurement if baseline else None
    if baseline and old and old is not timed and not why_incomparable(timed, old):
        rows[f"baseline ({baseline.number})"] = old
    return rows | {f"attempt {attempt.number}": timed}


def timing(attempt: Attempt, baseline: Attempt | None) -> Markup:
    timed = attempt.measurement
    if timed is None:
        return notes(["It has no time." if attempt.error else "Pass args to time the shader."])
    rows = _beside_baseline(attempt, timed, baseline)
    verdict = relative_time(attempt, baseline).sentences if len(rows) > 1 else ""
    return (
        figures.svg(plots.plot_samples, rows, rows=len(rows))
        + table(timed.table.drop(columns="checked"))
        + notes([*timed.notes, verdict])
    )


def _summary(inspection: Inspection, baseline: Attempt | None) -> Markup:
    old, rows = _counterpart(inspection, baseline), []
    for name, value in inspection.figures.items():
        rows.append({"statistic": name, "value": value})
        if old is not None:
            was = old.figures[name]
            rows[-1] |= {"baseline": was, "change": change(name, was, value)}
    title = tag("h4", f"{inspection.target}, compiled by {inspection.compiler}")
    return title + table(make_frame(rows).convert_dtypes())


def statistics(attempt: Attempt, baseline: Attempt | None) -> Markup:
    parts = [notes(attempt.refusals)]
    for each in attempt.inspections:
        parts += [_summary(each, baseline), notes(each.notes)]
        if limits := each.report.limits:
            parts.append(
                notes([f"Estimated occupancy: {share(limits):.0%}, limited by {limiter(limits)}."])
            )
        parts.append(details("As the driver reports them", table(each.table)))
    if attempt.shader is not None:
        parts.append(details("SPIR-V statistics", table(attempt.shader.spirv_statistics)))
    return join(parts)


def assembly(attempt: Attempt, baseline: Attempt | None) -> Markup:
    parts = []
    for each in attempt.inspections:
        parts.append(tag("h4", each.target))
        if each.assembly is None:
            parts.append(
                notes(each.report.notes or ["This driver gives no assembly. Choose a target too."])
            )
            continue
        if old := _counterpart(each, baseline):
            diff = Diff(old, each).assembly
            shown = code(diff, "diff") if diff else notes(["The same, but for register numbers."])
            parts.append(details("Diff from the baseline", shown, opened=True))
        parts.append(
            details("Instruction mix by basic block", table(each.blocks) + table(each.load_widths))
        )
        for name, text in reversed(each.representations.items()):
            shown = (
                code(text, "machine") if isinstance(text, str) else notes([f"{len(text):,} bytes"])
            )
            parts.append(details(name, shown, opened=text is each.assembly and old is None))
    if attempt.shader is not None:
        listed, previous = [], None
        for row in attempt.spirv_lines:
            if isinstance(row.source, str) and (row.file, row.line) != previous:
                listed.append(f"; {row.file.rpartition('/')[2]}:{row.line}: {row.source}")
                previous = (row.file, row.line)
            listed.append(f"    {row.instruction}")
        parts.append(details("SPIR-V, with source lines", code("\n".join(listed), "machine")))
    return join(parts)


def lines(attempt: Attempt, baseline: Attempt | None) -> Markup:
    parts = []
    for each in attempt.inspections:
        parts.append(tag("h4", each.target))
        try:
            if (old := _counterpart(each, baseline)) and old.costs.if_possible():
                changes = without_folders(Diff(old, each).lines)
                parts.append(details("Change from the baseline", table(changes)))
            parts.append(annotated_html(each))
        except WorkbenchError as fault:
            parts.append(notes([str(fault)]))
    parts = parts or [notes(["For costs by line, choose an AMD target under Settings."])]
    if (traced := attempt.trace) is not None:
        parts.append(markup.summary(traced, traced.table))
    return join(parts)


def passes(attempt: Attempt, _baseline: Attempt | None) -> Markup:
    if attempt.shader is None:
        return Markup("")
    trace = attempt.shader.pass_trace
    diffs = zip(trace["pass"], trace["diff"], strict=True)
    shown = (details(f"What {name} changed", code(diff, "diff")) for name, diff in diffs if diff)
    return table(trace.drop(columns="diff")) + join(shown)


def roofline(attempt: Attempt, baseline: Attempt | None) -> Markup:
    timed, shown = attempt.measurement, notes(["Pass flops= and bytes= for a roofline."])
    if timed is not None and timed.flops and timed.bytes:
        rows = _beside_baseline(attempt, timed, baseline)
        shown = figures.svg(plots.plot_roofline, rows, limits=ceilings_of(timed))
    found = findings_of(timed, next(iter(attempt.inspections), None))
    basis = notes([found.basis, "Diagnose measures what holds the shader back."])
    return join([shown, tag("h4", found.headline), *map(markup.note, found.listed), basis])


def outputs(attempt: Attempt, _baseline: Attempt | None) -> Markup:
    parts = []
    if attempt.error is not None:
        parts.append(notes([f"These are from attempt {attempt.number}, which failed."]))
    for key, value in (attempt.outputs or {}).items():
        array = np.asarray(value) if isinstance(value, np.ndarray | np.generic) else None
        parts.append(tag("h4", key if array is None else f"{key}: {array.dtype}, {array.shape}"))
        if array is None or array.dtype.names or not array.size:
            parts.append(tag("pre", repr(value)[:2000], "wb-code"))
            continue
        if key in attempt.wrong:
            parts.append(figures.svg(plots.mismatch_map, attempt.wrong[key]))
        corner = array.reshape(-1, array.shape[-1] if array.ndim else 1)[:_TABLE_SIDE, :_TABLE_SIDE]
        values = table(
            make_frame({str(i): v for i, v in enumerate(row)} for row in corner.tolist())
        )
        if array.size == corner.size:
            parts.append(values)
        else:
            parts += [figures.svg(plots.plot_output, array), details("The first values", values)]
    return join(parts) or notes(["There are no outputs to show."])


PANELS: dict[str, Callable[[Attempt, Attempt | None], Markup]] = {
    "Timing": timing,
    "Statistics": statistics,
    "Assembly": assembly,
    "Passes": passes,
    "Roofline": roofline,
    "Outputs": outputs,
    "Lines": lines,
}


def _diagnosis(session: Session) -> Markup:
    """The newest diagnosis, under a warning if the shader has changed since."""
    with session.lock:
        latest, diagnosed = session.log.latest, session.log.last_diagnosed()
        is_wanted, is_pending = session.runner.wants_diagnosis, session.runner.is_pending
    if is_wanted:
        return notes(["Diagnosing. The line above the editor says how far it has come."])
    parts = []
    if latest is not None and latest.why_undiagnosed and not is_pending:
        refusal = f"✗ Attempt {latest.number} was not diagnosed. {latest.why_undiagnosed}"
        parts.append(tag("pre", refusal, "wb-error"))
    if diagnosed is None or diagnosed.diagnosis is None:
        invitation = "Press Diagnose to measure what holds the shader back, and at which lines."
        return join(parts) or notes([invitation])
    if is_pending or diagnosed is not latest:
        stale = f"This is of attempt {diagnosed.number}, and is out of date. Press Diagnose again."
        parts.append(tag("div", stale, "wb-bad"))
    return join([*parts, result_html(diagnosed.diagnosis)])


def page(title: str, session: Session) -> Markup:
    """A tab's HTML. Times are of the last good attempt, and the rest of the last that compiled."""
    if title == DIAGNOSIS:
        return _diagnosis(session)
    attempt = session.log.compiled
    if title in ("Timing", "Roofline") and session.log.good is not None:
        attempt = session.log.good
    if attempt is None or not attempt.number:
        return notes([] if attempt else ["No attempt has compiled yet."])
    whose = f"This is attempt {attempt.number}, not the newest."
    try:
        with options_of(attempt.state):
            shown = PANELS[title](attempt, session.log.baseline)
    except WorkbenchError as fault:
        return error_html(fault)
    return shown if attempt is session.log.latest else notes([whose]) + shown


def script(session: Session, attempt: Attempt) -> Markup:
    """The Python that repeats an attempt, with a button that copies it."""
    text = python_for(attempt)
    copier = Markup('<button class="wb-button" data-copy="{}">Copy</button>').format(text)
    title = tag("div", Markup(f"Attempt {attempt.number} as Python &nbsp;") + copier)
    if session.runner.is_pending or attempt is not session.log.latest:
        title += tag("div", "It is the last that worked, not the one on screen.", "wb-bad")
    return title + code(text, "python")


def static_html(session: Session) -> Markup:
    """The last result, for a notebook that has no kernel."""
    latest = session.log.latest
    if latest is None:
        return heading.title(session) + notes(["No result yet."])
    shown = latest if latest.shader else session.log.good
    parts = [heading.title(session), heading.result(latest, session.log.baseline)]
    parts.append(notes([session.subject.about, f"{latest.changes} · {local_time(latest.created)}"]))
    if latest.error:
        parts.append(error_html(latest.error))
    if shown is not None and shown is not latest:
        parts.append(notes(["The last attempt that worked:"]))
        parts.append(heading.result(shown, session.log.baseline))
    parts.append(heading.findings(latest))
    if latest.diagnosis is not None:
        parts += [tag("h4", latest.diagnosis.headline), notes(latest.diagnosis.notes)]
    if shown is not None:
        parts += [_summary(each, session.log.baseline) for each in shown.inspections]
    parts.append(details("Source", code(latest.state.source)))
    parts.append(details("Attempts", history_html(session, _STATIC_ATTEMPTS)))
    return join(parts)
