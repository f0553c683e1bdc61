"""A result's sections as HTML: for a report, a notebook's output or a tab of the explorer."""

from markupsafe import Markup

from workbench.diagnosis.diagnosis import DrawnPart
from workbench.errors import ArgumentError
from workbench.results.result import Result, public_name
from workbench.results.sections import Details, Part, Plot
from workbench.text import printable_lines
from workbench.views import figures, markup
from workbench.views.annotated import gains_html

_MOST_ROWS = 5000


def to_html(result: Result) -> str:
    """What a report says of one result, with its plots, as HTML to put into another page."""
    if not isinstance(result, Result):
        raise ArgumentError(
            f"Expected a result, such as a measurement, not a {type(result).__name__}."
        )
    return markup.standalone(result_html(result))


def result_html(result: Result) -> Markup:
    """A result's headline over its first section. Any further section opens on a click."""
    pieces = [markup.tag("div", result.headline, "wb-headline")]
    sections = [each for each in result.sections(Details()) if each.parts]
    for at, section in enumerate(sections):
        body = markup.join(map(part_html, section.parts))
        pieces.append(markup.details(section.title, body) if at else body)
    return markup.tag("div", Markup(printable_lines(markup.join(pieces))), "wb-result")


def part_html(part: Part) -> Markup:
    body = Markup("") if part.plot is None else _svg(part.plot)
    if part.table is not None:
        body += markup.table(part.table, _MOST_ROWS)
    if isinstance(part, DrawnPart):
        body += gains_html(part.lines, part.language) if part.lines else ""
    elif part.code is not None:
        body += markup.code(part.code, part.language)
    body += markup.notes(part.notes)
    if part.folded:
        return markup.details(part.title, body)
    return (markup.tag("h4", part.title) if part.title else Markup("")) + body


def _svg(plot: Plot) -> Markup:
    draw = plot.function if callable(plot.function) else public_name(plot.function)
    return figures.svg(draw, plot.subject, rows=plot.rows, **plot.options)
