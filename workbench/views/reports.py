"""Writing reports as HTML, Markdown, CSV or JSON."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from markupsafe import Markup

from workbench.api.captures import Capture
from workbench.inspection.differences import Diff
from workbench.inspection.inspection import Inspection
from workbench.model.errors import ArgumentError, StoreError
from workbench.model.files import user_path, write_bytes
from workbench.model.records import plain
from workbench.model.results import as_text, headline_of
from workbench.tuning.sweep_result import Sweep, ledger_of
from workbench.views import document, figures, markup
from workbench.views.annotated import Annotated
from workbench.views.document import Part, Reported, origins_of, reported_kind

if TYPE_CHECKING:
    from pandas import DataFrame

JSON_VERSION = 1
_MARKDOWN_ROWS, _MARKDOWN_LINES = 25, 150


class Contents(NamedTuple):
    results: Sequence[Reported]
    title: str
    verdicts: list[str]
    """What the report starts with."""


def report(
    results: Any, path: str | os.PathLike[str], *, title: str = "Shader Workbench report"
) -> Path:
    """Write one result, several, or a whole `History`. The suffix picks the format."""
    path = user_path(path)
    writer_for(path)
    listed = list(_flattened(results))
    if not listed:
        raise ArgumentError("There are no results to report.")
    return write_report(Contents(listed, title, document.verdicts(listed)), path)


def write_report(contents: Contents, path: Path) -> Path:
    write_bytes(path, writer_for(path)(contents).encode(errors="replace"), StoreError)
    return path


def writer_for(path: Path) -> Callable[[Contents], str]:
    write = _FORMATS.get(path.suffix.lower())
    if write is None:
        raise ArgumentError(
            f"A report's name ends in one of {', '.join(_FORMATS)}, not {path.name}."
        )
    return write


def _flattened(results: Any) -> Iterable[Reported]:
    if isinstance(results, Diff):
        yield from (results.before, results.after)
    elif isinstance(results, Annotated):
        yield results.inspection
    elif isinstance(results, Iterable) and not isinstance(results, str | dict | Capture):
        for each in results:
            yield from _flattened(each)
    else:
        reported_kind(results)
        yield results


def _html_part(part: Part) -> Markup:
    body = Markup("")
    if part.plot is not None:
        body += figures.svg(part.plot[0], part.plot[1], **part.plot[2])
    if part.table is not None:
        body += markup.table(part.table, 5000)
    if part.code is not None:
        body += markup.code(part.code, part.language)
    body += markup.notes(part.notes)
    if part.folded:
        return markup.details(part.title, body)
    return (markup.tag("h4", part.title) if part.title else Markup("")) + body


def _html(contents: Contents) -> str:
    import jinja2

    results, title, verdicts = contents
    template = Path(__file__).with_name("report.html.jinja").read_text()
    page: jinja2.Template = jinja2.Template(template, autoescape=True)
    return page.render(
        title=title,
        stylesheet=markup.stylesheet(),
        verdicts=verdicts,
        sections=document.sections(results),
        render=_html_part,
    )


def _words(text: Any) -> str:
    """Text that Markdown leaves as it is. An underscore inside a word means nothing there."""
    entities = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;"}
    text = re.sub(
        r"[\\`*\[\]|#~$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(text).split())
    )
    return re.sub("[&<>@]", lambda found: entities[found[0]], text)


def _markdown_part(part: Part) -> list[str]:
    blocks = []
    if part.table is not None and len(part.table.columns):
        rows = [part.table.columns, *as_text(part.table.head(_MARKDOWN_ROWS)).to_numpy()]
        lines = [f"| {' | '.join(map(_words, row))} |" for row in rows]
        lines.insert(1, "|" + " --- |" * len(part.table.columns))
        blocks.append("\n".join(lines))
        hidden = len(part.table) - _MARKDOWN_ROWS
        blocks += [f"{hidden:,} more rows are not shown."] * (hidden > 0)
    if part.code is not None:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", part.code))])
        lines = part.code.splitlines()
        blocks.append("\n".join([fence + part.language, *lines[:_MARKDOWN_LINES], fence]))
        blocks += [f"{len(lines) - _MARKDOWN_LINES:,} more lines are not shown."] * (
            len(lines) > _MARKDOWN_LINES
        )
    blocks += ["\n".join(f"- {_words(note)}" for note in part.notes)] * bool(part.notes)
    if part.folded:
        summary = Markup.escape(" ".join(part.title.split()))
        return [f"<details><summary>{summary}</summary>", *blocks, "</details>"]
    return [f"**{_words(part.title)}**"] * bool(part.title) + blocks


def _markdown(contents: Contents) -> str:
    results, title, verdicts = contents
    blocks = [
        f"## {_words(title)}",
        *(f"**{_words(each)}**" for each in verdicts),
    ]
    for section in document.sections(results):
        # A comment on a pull request has no room for machine code.
        parts = [part for part in section.parts if part.language != "machine"]
        blocks += [
            f"### {_words(section.title)}",
            *(b for part in parts for b in _markdown_part(part)),
        ]
    return "\n\n".join(blocks) + "\n"


def _frame(result: Reported) -> DataFrame:
    frame = (result.shaders if isinstance(result, Capture) else result.frame).astype(object)
    if isinstance(result, Inspection):
        frame = frame.assign(shader=result.name, target=result.target, compiler=result.compiler)
        if result.warnings:
            frame["warning"] = " ".join(result.warnings)
    elif isinstance(result, Sweep):
        doubts = [" ".join(row.doubts) for row in ledger_of(result).rows]
        if any(doubts):
            frame["warning"] = doubts
    return frame


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if is_formula else value


def _csv(contents: Contents) -> str:
    import pandas

    frames = [_frame(each).assign(result=reported_kind(each)) for each in contents.results]
    cells = pandas.concat(frames, ignore_index=True).rename(columns=_inert)
    rows = [[_inert(value) for value in row] for row in cells.to_numpy()]
    return str(pandas.DataFrame(rows, columns=cells.columns, dtype=object).to_csv(index=False))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _json(contents: Contents) -> str:
    def entry(result: Reported) -> dict[str, Any]:
        frame = _frame(result)
        return {
            "kind": reported_kind(result),
            "name": result.name,
            "verdict": headline_of(result),
            "rows": frame.where(frame.notna(), None).to_dict("records"),
            "provenance": origins_of(result),
        }

    content = {
        "format_version": JSON_VERSION,
        "title": contents.title,
        "verdicts": contents.verdicts,
        "results": [*map(entry, contents.results)],
    }
    return json.dumps(_finite(plain(content)), indent=1, allow_nan=False)


_FORMATS: dict[str, Callable[[Contents], str]] = {
    ".html": _html,
    ".htm": _html,
    ".md": _markdown,
    ".csv": _csv,
    ".json": _json,
}
