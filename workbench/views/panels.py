"""The explorer's views, each as HTML for an attempt beside the pinned baseline."""

from collections.abc import Callable

import numpy as np
from markupsafe import Markup

from workbench.analysis.occupancy import limiter, share
from workbench.api.ceilings import ceilings_of
from workbench.api.explaining import findings_of
from workbench.inspection.differences import Diff, change
from workbench.inspection.inspection import Inspection, report_of, summary_of
from workbench.measuring import ratios
from workbench.measuring.measurement import Measurement
from workbench.model.errors import WorkbenchError
from workbench.model.results import duration, headline_of, make_frame, notes_of, number, table_of
from workbench.views import figures, markup, plots
from workbench.views.annotated import annotated_html
from workbench.views.attempts import Attempt
from workbench.views.markup import code, details, notes, table, tag

_JOIN = Markup("").join
_TABLE_SIDE = 12


def _counterpart(inspection: Inspection, baseline: Attempt | None) -> Inspection | None:
    same = (
        (each for each in baseline.inspections if each.target == inspection.target)
        if baseline
        else ()
    )
    return next(iter(same), None)


def _earlier_timing(timed: Measurement, baseline: Attempt | None) -> Measurement | None:
    """The baseline's measurement, if it is another one on the same device."""
    old = baseline.measurement if baseline else None
    return old if old and old is not timed and old.device == timed.device else None


def _beside_baseline(
    attempt: Attempt, timed: Measurement, baseline: Attempt | None
) -> dict[str, Measurement]:
    rows = {}
    if baseline and (old := _earlier_timing(timed, baseline)):
        rows[f"baseline ({baseline.number})"] = old
    return rows | {f"attempt {attempt.number}": timed}


def headline(attempt: Attempt, baseline: Attempt | None) -> Markup:
    """The numbers that matter most, cheap enough to show before any plot."""
    timed, said, against = attempt.measurement, [], Markup("")
    if timed is not None:
        rates = {"GB/s": timed.gb_per_s, "GFLOP/s": timed.gflop_per_s}
        said = [
            duration(timed.median_us),
            *(f"{number(r)} {unit}" for unit, r in rates.items() if r),
        ]
        if old := _earlier_timing(timed, baseline):
            ratio = ratios.unpaired_ratio(timed.samples_us, old.samples_us)
            word = ratios.verdict(
                ratio, ratios.margin_between_runs(timed.provenance["device_kind"])
            )
            css = {"faster": "wb-good", "slower": "wb-bad"}.get(word, "")
            against = tag(
                "div", f"{markup.marked(word)}: {ratio.value:.3g}× the baseline's time", css
            )
    for each in attempt.inspections[:1]:
        if (registers := summary_of(each)["registers"]) is not None:
            said.append(f"{registers} registers on {each.target}")
    where = [f"Attempt {attempt.number}"]
    if timed is not None:
        where += ["output checked" if timed.checked else "output not checked", timed.device]
    return tag("div", " · ".join(said), "wb-headline") + against + notes([" · ".join(where)])


def timing(attempt: Attempt, baseline: Attempt | None) -> Markup:
    timed = attempt.measurement
    if timed is None:
        return notes(["Pass args to time the shader."])
    rows = _beside_baseline(attempt, timed, baseline)
    return (
        figures.svg(plots.plot_samples, rows, rows=len(rows))
        + table(table_of(timed).drop(columns="checked"))
        + notes(notes_of(timed))
    )


def statistics(attempt: Attempt, baseline: Attempt | None) -> Markup:
    parts = [notes(attempt.refusals)]
    for each in attempt.inspections:
        old = _counterpart(each, baseline)
        rows = (
            {"statistic": name, "value": value}
            | (
                {
                    "baseline": summary_of(old)[name],
                    "change": change(name, summary_of(old)[name], value),
                }
                if old
                else {}
            )
            for name, value in summary_of(each).items()
        )
        parts += [
            tag("h4", f"{each.target}, compiled by {each.compiler}"),
            table(make_frame(rows).convert_dtypes()),
            notes(notes_of(each)),
        ]
        if limits := report_of(each).limits:
            parts.append(
                notes([f"Estimated occupancy: {share(limits):.0%}, limited by {limiter(limits)}."])
            )
        parts.append(details("As the driver reports them", table(table_of(each))))
    if attempt.shader is not None:
        parts.append(details("SPIR-V statistics", table(attempt.shader.spirv_statistics)))
    return _JOIN(parts)


def assembly(attempt: Attempt, baseline: Attempt | None) -> Markup:
    parts = []
    for each in attempt.inspections:
        parts.append(tag("h4", each.target))
        if each.assembly is None:
            parts.append(
                notes(
                    report_of(each).notes or ["This driver gives no assembly. Choose a target too."]
                )
            )
            continue
        if (old := _counterpart(each, baseline)) and old is not each:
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
            parts.append(details(name, shown, opened=text is each.assembly and old in (None, each)))
    if (shader := attempt.shader) is not None:
        listed, previous = [], None
        for row in shader.spirv_lines.itertuples():
            if isinstance(row.source, str) and (row.file, row.line) != previous:
                listed.append(f"; {row.file.rpartition('/')[2]}:{row.line}: {row.source}")
                previous = (row.file, row.line)
            listed.append(f"    {row.instruction}")
        parts.append(details("SPIR-V, with source lines", code("\n".join(listed), "machine")))
    return _JOIN(parts)


def lines(attempt: Attempt, baseline: Attempt | None) -> Markup:
    parts = []
    for each in attempt.inspections:
        parts.append(tag("h4", each.target))
        try:
            if (old := _counterpart(each, baseline)) and old is not each:
                parts.append(details("Change from the baseline", table(Diff(old, each).lines)))
            parts.append(annotated_html(each))
        except WorkbenchError as fault:
            parts.append(notes([str(fault)]))
    return _JOIN(parts) or notes(["Choose an AMD target."])


def passes(attempt: Attempt, _baseline: Attempt | None) -> Markup:
    if attempt.shader is None:
        return Markup("")
    trace = attempt.shader.pass_trace
    diffs = zip(trace["pass"], trace["diff"], strict=True)
    shown = (details(f"What {name} changed", code(diff, "diff")) for name, diff in diffs if diff)
    return table(trace.drop(columns="diff")) + _JOIN(shown)


def roofline(attempt: Attempt, baseline: Attempt | None) -> Markup:
    timed, shown = attempt.measurement, notes(["Pass flops= and bytes= for a roofline."])
    if timed is not None and timed.flops and timed.bytes:
        rows = _beside_baseline(attempt, timed, baseline)
        shown = figures.svg(plots.plot_roofline, rows, limits=ceilings_of(timed))
    found = findings_of(timed, next(iter(attempt.inspections), None))
    *items, basis = notes_of(found)
    return (
        shown
        + tag("h4", headline_of(found))
        + _JOIN(tag("div", item) for item in items)
        + notes([basis])
    )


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
    return _JOIN(parts) or notes(["There are no outputs to show."])


PANELS: dict[str, Callable[[Attempt, Attempt | None], Markup]] = {
    "Timing": timing,
    "Statistics": statistics,
    "Assembly": assembly,
    "Passes": passes,
    "Roofline": roofline,
    "Outputs": outputs,
    "Lines": lines,
}
