"""What the editor shows of an attempt: marks beside the source's lines, and the listing."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from workbench.compiler.units import source_files
from workbench.diagnosis.faults import Fault
from workbench.errors import complaints_of
from workbench.explorer.attempts import Attempt
from workbench.explorer.session import Session
from workbench.explorer.widgets.editor import MAIN, Editor
from workbench.inspection.inspection import Inspection
from workbench.inspection.vendors import TARGETS_BY_LINE
from workbench.runnables.shader import Shader
from workbench.system.files import clean
from workbench.tracer.naming import shader_names
from workbench.views.annotated import listing_of

SPIRV = "SPIR-V"

_Place = tuple[str, int]
"""A file's key in the editor, and a line."""


def mark(editor: Editor, session: Session) -> None:
    """Give the editor its gutter's marks and its listing."""
    recipe, compiled = session.subject.recipe, session.log.compiled
    newest = compiled if compiled and not compiled.number else session.log.latest
    if compiled and editor.shown not in (names := _listing_names(compiled)):
        editor.shown = names[0]
    marks = _marks_of(newest, recipe.path or recipe.name, editor.shown) if newest else {}
    listing = _listing_for(compiled, editor.shown, compiled is newest) if compiled else {}
    with session.lock, editor.hold_sync():
        editor.marks, editor.listing = marks, listing


def _marks_of(attempt: Attempt, main: str, shown: str) -> dict[str, Any]:
    """For each file, the attempt's text of it and what there is to say of its lines.

    `main` is the compiler's name for the main source. The costs are those of the listing `shown`.
    """
    texts, keys = _texts(attempt), _keys(attempt)
    lines: dict[_Place, dict[str, Any]] = defaultdict(lambda: {"errors": [], "findings": []})

    def at(file: str | None, line: int | None) -> dict[str, Any]:
        """The mark of a line. One that the editor lacks gets a mark that is never shown."""
        return lines[keys.get(file or "", "?"), line or 0]

    for file, line, message, source in complaints_of(attempt.error):
        key = MAIN if file == main else os.path.realpath(file)
        written = texts.get(key, "").split("\n")[line - 1 : line]
        if source is None or [source] == written:
            lines[key, line]["errors"].append(message)
    costs = next((e.costs.known for e in attempt.inspections if e.target == shown), None)
    for cost in costs.lines if costs else ():
        figures = {"instructions": cost.instructions, "live": cost.live_registers}
        at(cost.file, cost.line).update(figures, spills=cost.spills)
    if attempt.trace and attempt.shader:
        for (file, line), executions in attempt.trace.executions_in(attempt.shader).items():
            at(file, line)["executions"] = executions
    for flaw in attempt.soundness.record.flaws if attempt.soundness else ():
        for place in {(flaw.file, flaw.line), (flaw.other_file, flaw.other_line)}:
            at(*place)["findings"].append(f"{flaw.kind}: {flaw.message}")
    for fault, said in _own_faults(attempt):
        own = at(fault.file, fault.line)
        own["gain"] = max(own.get("gain", 0), fault.gain_percent)
        own.setdefault("faults", []).append(said)
    return {
        key: {
            "text": text,
            "lines": [{"line": n, **said} for (file, n), said in lines.items() if file == key],
        }
        for key, text in texts.items()
    }


def _own_faults(attempt: Attempt) -> Iterator[tuple[Fault, str]]:
    """The diagnosed faults, each in words. Of a sequence's, only those in the attempt's shader."""
    found, workload, shader = attempt.diagnosis, attempt.workload, attempt.shader
    if found is None or workload is None or shader is None:
        return
    own = {
        name
        for each, name in shader_names(workload.steps()).items()
        if (each.recipe.path, each.source) == (shader.recipe.path, shader.source)
    }
    for fault in found.faults:
        if fault.shader in own:
            yield fault, f"{found.fault_title(fault)}: {fault.finding} {fault.advice}"


def _listing_names(attempt: Attempt) -> list[str]:
    return [*(each.target for each in attempt.inspections), SPIRV]


def _listing_for(attempt: Attempt, shown: str, is_current: bool) -> dict[str, Any]:
    """The assembly or SPIR-V beside the editor, with each line's place in the source, if known."""
    assert attempt.shader is not None
    inspection = next((each for each in attempt.inspections if each.target == shown), None)
    if inspection is None:
        rows, remark = list(_spirv(attempt, attempt.shader)), "with line information"
    else:
        rows, remark = _machine(attempt, inspection)
    if not is_current:
        rows, remark = [(text, None) for text, _ in rows], "of an earlier attempt"
    return {
        "names": _listing_names(attempt),
        "text": "\n".join(text for text, _ in rows),
        "places": [place for _, place in rows],
        "remark": remark,
    }


def _machine(attempt: Attempt, inspection: Inspection) -> tuple[list[tuple[str, Any]], str]:
    costs, keys = inspection.costs, _keys(attempt)
    rows = [
        (text, (keys[line.file], line.line) if line and line.file in keys else None)
        for text, line in listing_of(inspection, costs.known)
    ]
    if inspection.assembly is None:
        return [], " ".join(inspection.report.notes) or "This driver gives no assembly."
    if not rows:
        return [(line, None) for line in inspection.assembly.splitlines()], ""
    if not inspection.target.startswith(TARGETS_BY_LINE):
        return rows, "For linked lines, choose SPIR-V, or add an AMD target under Settings."
    if not costs.fault and costs.known is not None and not any(place for _, place in rows):
        return rows, "It could not be matched with the lines."
    return rows, str(costs.fault or "")


def _spirv(attempt: Attempt, shader: Shader) -> Iterator[tuple[str, _Place | None]]:
    keys = _keys(attempt)
    origins = {each.name: each.origins for each in source_files(shader.recipe, shader.build)}
    for row in attempt.spirv_lines:
        is_known = row.file in keys and row.line <= len(origins[row.file])
        place = (keys[row.file], origins[row.file][row.line - 1]) if is_known else None
        yield row.instruction, place


def _texts(attempt: Attempt) -> dict[str, str]:
    return {MAIN: clean(attempt.state.source), **attempt.includes}


def _keys(attempt: Attempt) -> dict[str | None, str]:
    """Each file's key in the editor, by the compiler's name, unless a pass has moved its lines."""
    if attempt.shader is None:
        return {}
    texts, keys = _texts(attempt), dict[str | None, str]()
    files = source_files(attempt.shader.recipe, attempt.shader.build)
    for index, (name, text, _) in enumerate(files):
        key = os.path.realpath(name) if index else MAIN
        if key in texts and texts[key].count("\n") == text.count("\n"):
            keys[name] = key
    return keys
