"""Writing reports as HTML, Markdown, CSV or JSON."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from markupsafe import Markup

from workbench.captures.capture import Capture
from workbench.errors import ArgumentError, StoreError
from workbench.inspection.differences import Diff
from workbench.system.files import user_path
from workbench.system.writing import write_bytes
from workbench.text import printable_lines, printable_name
from workbench.views import document, figures, markup
from workbench.views.annotated import Annotated
from workbench.views.contents import TITLE, Contents, conclusion_parts, sections_of
from workbench.views.document import Part, Reported, reported_kind
from workbench.views.labels import labelled, renamed
from workbench.views.markdown import as_markdown
from workbench.views.report_data import as_csv, as_json


def report(results: Any, path: str | os.PathLike[str], *, title: str = TITLE) -> Path:
    """Write one result, a list, a mapping by label or a `History`. The suffix picks the format.

    A label is for a result of one shader, such as a measurement, an inspection or a trace.
    """
    path = user_path(path)
    writer_for(path)
    listed = list(_flattened(results))
    if not listed:
        raise ArgumentError("There are no results to report.")
    return write_report(Contents(listed, title, document.verdicts(listed)), path)


def write_report(contents: Contents, path: Path) -> Path:
    contents = contents._replace(results=labelled(contents.results))
    text = printable_lines(writer_for(path)(contents))
    write_bytes(path, text.encode(errors="replace"), StoreError)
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
    elif isinstance(results, Mapping):
        for label, labelled_results in results.items():
            yield from (
                renamed(each, printable_name(str(label))) for each in _flattened(labelled_results)
            )
    elif isinstance(results, Iterable) and not isinstance(results, str | Capture):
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


_FORMATS: dict[str, Callable[[Contents], str]] = {
    ".html": _html,
    ".htm": _html,
    ".md": as_markdown,
    ".csv": as_csv,
    ".json": as_json,
}
