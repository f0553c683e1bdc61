"""The reports that programs read: CSV and JSON."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from workbench.captures.capture import Capture
from workbench.errors import complaints_of
from workbench.inspection.inspection import Inspection
from workbench.inspection.survey import Survey
from workbench.results.records import plain
from workbench.results.result import make_frame
from workbench.sanitizer.soundness import Soundness
from workbench.tuning.sweep_result import Candidate, Sweep
from workbench.views.contents import Contents, why_no_lines
from workbench.views.document import Reported, origins_of, reported_kind
from workbench.views.outcomes import Conclusion, message_of

if TYPE_CHECKING:
    from pandas import DataFrame

JSON_VERSION = 1


def _frame(result: Reported) -> DataFrame:
    frame = (result.shaders if isinstance(result, Capture) else result.frame).astype(object)
    if isinstance(result, Inspection):
        frame = frame.assign(shader=result.name, target=result.target, compiler=result.compiler)
        if result.warnings:
            frame["warning"] = " ".join(result.warnings)
    elif isinstance(result, Soundness):
        frame = frame.assign(shader=result.name)
    elif isinstance(result, Sweep):
        doubts = [" ".join(row.doubts) for row in result.ledger.rows]
        if any(doubts):
            frame["warning"] = doubts
    return frame


def as_csv(contents: Contents) -> str:
    """One table. Its column `result` says what each row is."""
    import pandas

    conclusion = contents.conclusion
    frames = [frame for each in contents.results for frame in _frames(each, contents)]
    if conclusion is not None and (conclusion.exit_status or not any(map(len, frames))):
        frames = [*_conclusion_frames(conclusion), *frames]
    cells = pandas.concat([each.astype(object) for each in frames], ignore_index=True)
    if conclusion is not None:
        cells.insert(0, "conclusion", conclusion.summary, allow_duplicates=True)
        cells.insert(0, "exit_status", conclusion.exit_status, allow_duplicates=True)
    rows = [[_inert(value) for value in row] for row in cells.to_numpy()]
    columns = [_inert(name) for name in cells.columns]
    return str(pandas.DataFrame(rows, columns=columns, dtype=object).to_csv(index=False))


def _conclusion_frames(conclusion: Conclusion) -> Iterator[DataFrame]:
    said = [*conclusion.notes]
    if conclusion.error is not None:
        said.insert(0, message_of(conclusion.error))
    if conclusion.causes is not None and len(conclusion.causes):
        yield conclusion.causes.assign(result="cause")
    else:
        said = said or [conclusion.summary]
    yield make_frame({"result": "conclusion", "message": each} for each in said)


def _frames(result: Reported, contents: Contents) -> Iterator[DataFrame]:
    yield _frame(result).assign(result=reported_kind(result))
    if not isinstance(result, Survey):
        return
    yield make_frame(
        {"result": "skipped", "file": file, "message": reason}
        for file, reason in result.skipped.items()
    )
    for (name, target), inspection in result.inspections.items():
        labels = {"shader": name, "target": target}
        if contents.lines and (why := why_no_lines(inspection)):
            yield make_frame([{"result": "lines", **labels, "message": why}])
        elif contents.lines:
            yield inspection.lines.assign(result="lines", **labels)
        if contents.assembly:
            yield make_frame([{"result": "assembly", **labels, "assembly": inspection.assembly}])


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if is_formula else value


def as_json(contents: Contents) -> str:
    conclusion = contents.conclusion
    content = {
        "format_version": JSON_VERSION,
        "conclusion": conclusion and _conclusion(conclusion),
        "error": _error(conclusion.error) if conclusion and conclusion.error else None,
        "title": contents.title,
        "verdicts": [conclusion.summary, *contents.verdicts] if conclusion else contents.verdicts,
        "results": [_entry(each, contents) for each in contents.results],
    }
    return json.dumps(_finite(plain(content)), indent=1, allow_nan=False)


def _conclusion(conclusion: Conclusion) -> dict[str, Any]:
    return {
        "exit_status": conclusion.exit_status,
        "summary": conclusion.summary,
        "causes": _records(conclusion.causes),
        "others": _records(conclusion.others),
        "notes": list(conclusion.notes),
    }


def _error(error: BaseException) -> dict[str, Any]:
    complaints = complaints_of(error) if isinstance(error, Exception) else []
    return {
        "type": type(error).__name__,
        "message": message_of(error),
        "diagnostics": [
            {"file": each.file, "line": each.line, "message": each.message} for each in complaints
        ],
    }


def _entry(result: Reported, contents: Contents) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "kind": reported_kind(result),
        "name": result.name,
        "verdict": result.headline,
        "notes": result.notes,
        "rows": _records(_frame(result)),
        "provenance": origins_of(result),
    }
    if isinstance(result, Inspection):
        entry |= _details(result, lines=True, assembly=True)
    elif isinstance(result, Sweep):
        devices = dict.fromkeys(row.device for row in result.ledger.winners())
        entry["winners"] = [_winner(best) for each in devices if (best := result.best_for(each))]
    elif isinstance(result, Survey):
        entry["skipped"] = [{"file": k, "reason": v} for k, v in result.skipped.items()]
        for row in entry["rows"]:
            if inspection := result.inspections.get((row["shader"], row["target"])):
                row |= _details(inspection, contents.lines, contents.assembly)
    return entry


def _winner(best: Candidate) -> dict[str, Any]:
    return {
        "config": {str(key): value for key, value in best.config.items()},
        "device": best.device,
        "median_us": best.median_us,
        "baseline_us": None if best.baseline is None else best.baseline.median_us,
        "verdict": best.verdict,
        "checked": best.checked,
    }


def _details(inspection: Inspection, lines: bool, assembly: bool) -> dict[str, Any]:
    details: dict[str, Any] = {}
    if lines and (why := why_no_lines(inspection)):
        details |= {"lines": None, "loops": None, "why_no_lines": why}
    elif lines:
        details |= {"lines": _records(inspection.lines), "loops": _records(inspection.loops)}
    if assembly:
        details["assembly"] = inspection.assembly
    return details


def _records(frame: DataFrame | None) -> list[dict[str, Any]]:
    if frame is None:
        return []
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
