"""The reports that programs read: CSV and JSON."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from workbench.errors import complaints_of
from workbench.results.records import plain
from workbench.results.result import DataFrame, json_rows, make_frame
from workbench.views.document import Contents
from workbench.views.outcomes import Conclusion, message_of

JSON_VERSION = 1


def as_csv(contents: Contents) -> str:
    """One table. Its column `result` says what each row is."""
    import pandas

    conclusion = contents.conclusion
    frames = [frame for each in contents.results for frame in each.csv_frames(contents.details)]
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


def _inert(value: Any) -> Any:
    """The cell, quoted if it starts like a formula, which a spreadsheet would run."""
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
        "results": [each.json_entry(contents.details) for each in contents.results],
    }
    return json.dumps(_finite(plain(content)), indent=1, allow_nan=False)


def _conclusion(conclusion: Conclusion) -> dict[str, Any]:
    return {
        "exit_status": conclusion.exit_status,
        "summary": conclusion.summary,
        "causes": json_rows(conclusion.causes),
        "others": json_rows(conclusion.others),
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


def _finite(value: Any) -> Any:
    """The value with None for each NaN and infinity, which JSON lacks."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
