"""Writing reports as HTML, Markdown, CSV or JSON."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from markupsafe import Markup

from workbench.api.captures import Capture
from workbench.inspection.differences import Diff
from workbench.model.errors import ArgumentError, StoreError
from workbench.model.files import user_path
from workbench.model.results import as_text
from workbench.model.writing import write_bytes
from workbench.views import document, figures, markup
from workbench.views.annotated import Annotated
from workbench.views.contents import TITLE, Contents, conclusion_parts, sections_of
from workbench.views.document import Part, Reported, reported_kind
from workbench.views.report_data import as_csv, as_json

_MARKDOWN_ROWS, _MARKDOWN_LINES = 25, 150


def report(results: Any, path: str | os.PathLike[str], *, title: str = TITLE) -> Path:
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


def is_report(path: Path) -> bool:
    """Whether its suffix is that of a report's format."""
    return path.suffix.lower() in _FORMATS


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

    template = Path(__file__).with_name("report.html.jinja").read_text()
    page: jinja2.Template = jinja2.Template(template, autoescape=True)
    return page.render(
        title=contents.title,
        stylesheet=markup.stylesheet(),
        conclusion=contents.conclusion,
        conclusion_parts=conclusion_parts(contents.conclusion),
        verdicts=contents.verdicts,
        sections=sections_of(contents),
        render=_html_part,
    )


def _words(text: Any) -> str:
    """Text that Markdown leaves as it is. An underscore inside a word means nothing there."""
    entities = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;"}
    text = re.sub(
        r"[\\`*\[\]|#~$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(text).split())
    )
    return re.sub("[&<>@]", lambda found: entities[found[0]], text)


def _markdown_part(part: Part, most_rows: int | None = _MARKDOWN_ROWS) -> list[str]:
    blocks = []
    if part.table is not None and len(part.table.columns):
        shown = part.table.iloc[:most_rows]
        rows = [part.table.columns, *as_text(shown).to_numpy()]
        lines = [f"| {' | '.join(map(_words, row))} |" for row in rows]
        lines.insert(1, "|" + " --- |" * len(part.table.columns))
        blocks.append("\n".join(lines))
        if hidden := len(part.table) - len(shown):
            blocks.append(f"{hidden:,} more rows are not shown.")
    if part.code is not None:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", part.code))])
        lines = part.code.splitlines()
        blocks.append("\n".join([fence + part.language, *lines[:_MARKDOWN_LINES], fence]))
        if len(lines) > _MARKDOWN_LINES:
            blocks.append(f"{len(lines) - _MARKDOWN_LINES:,} more lines are not shown.")
    if part.notes:
        blocks.append("\n".join(f"- {_words(note)}" for note in part.notes))
    if part.folded:
        summary = Markup.escape(" ".join(part.title.split()))
        return [f"<details><summary>{summary}</summary>", *blocks, "</details>"]
    return [f"**{_words(part.title)}**", *blocks] if part.title else blocks


def _markdown(contents: Contents) -> str:
    blocks, conclusion = [f"## {_words(contents.title)}"], contents.conclusion
    if conclusion is not None:
        blocks.append(f"**{_words(conclusion.summary)}**")
        for part in conclusion_parts(conclusion):
            is_causes = part.table is conclusion.causes
            blocks += _markdown_part(part, None if is_causes else _MARKDOWN_ROWS)
    blocks += [f"**{_words(each)}**" for each in contents.verdicts]
    for section in sections_of(contents):
        blocks.append(f"### {_words(section.title)}")
        for part in section.parts:
            # A comment on a pull request has no room for machine code that nobody asked for.
            if part.language != "machine" or contents.assembly:
                blocks += _markdown_part(part)
    return "\n\n".join(blocks) + "\n"


_FORMATS: dict[str, Callable[[Contents], str]] = {
    ".html": _html,
    ".htm": _html,
    ".md": _markdown,
    ".csv": as_csv,
    ".json": as_json,
}
