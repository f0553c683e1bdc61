"""Writing reports as HTML, Markdown, CSV or JSON."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.errors import ArgumentError, StoreError
from workbench.results.result import Result
from workbench.system.files import user_path
from workbench.system.writing import write_bytes
from workbench.text import printable_lines, printable_name
from workbench.views import markup
from workbench.views.document import TITLE, Contents, verdicts
from workbench.views.labels import labelled
from workbench.views.markdown import as_markdown
from workbench.views.pages import part_html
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
    return write_report(Contents(listed, title, verdicts(listed)), path)


def write_report(contents: Contents, path: Path) -> Path:
    contents = replace(contents, results=labelled(list(_flattened(contents.results))))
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


def _flattened(given: Any) -> Iterable[Result]:
    """The results in any nesting of lists and mappings. A mapping's keys become their names."""
    if isinstance(given, Result):
        yield from given.reported()
    elif isinstance(given, Mapping):
        for label, results in given.items():
            yield from (each.renamed(printable_name(str(label))) for each in _flattened(results))
    elif isinstance(given, Iterable) and not isinstance(given, str):
        for each in given:
            yield from _flattened(each)
    else:
        raise ArgumentError(
            f"Expected a result, such as a measurement, not a {type(given).__name__}."
        )


def _html(contents: Contents) -> str:
    import jinja2

    template = Path(__file__).with_name("report.html.jinja").read_text()
    page: jinja2.Template = jinja2.Template(template, autoescape=True)
    return page.render(
        title=contents.title,
        stylesheet=markup.stylesheet(),
        conclusion=contents.conclusion,
        verdicts=contents.verdicts,
        sections=contents.sections(),
        render=part_html,
    )


_FORMATS: dict[str, Callable[[Contents], str]] = {
    ".html": _html,
    ".htm": _html,
    ".md": as_markdown,
    ".csv": as_csv,
    ".json": as_json,
}
