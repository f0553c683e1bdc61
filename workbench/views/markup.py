"""HTML for text, tables, code and diffs. Everything from outside is escaped here."""

from collections.abc import Iterable, Sequence
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

from markupsafe import Markup
from pygments import highlight as colour
from pygments import token
from pygments.formatters import HtmlFormatter
from pygments.lexer import RegexLexer
from pygments.lexers import get_lexer_by_name

from workbench.results.quotes import split_quotes
from workbench.results.result import DataFrame, Displayable, as_text
from workbench.text import printable_lines

join = Markup("").join
"""Joins pieces of HTML, and escapes those that are plain text."""
_MOST_LINES = 3000
_WIDE_COLUMNS, _WIDE_TITLES = 9, 70
_SHORT, _LONG = 14, 30
"""A cell with more characters may break at a space, and then anywhere."""
_REMARK = Markup('<tr class="wb-remark"><td colspan="{}"><div>{}</div></td></tr>')
_PICKABLE = Markup('<tbody data-pick="{}" class="{}">{}</tbody>')
# A sign beside each word, so that colour is never the only cue.
_MARKS = {"better": "▲", "faster": "▲", "helped": "▲", "worse": "▼", "slower": "▼", "hurt": "▼"}
_MARKED_COLUMNS = ("change", "verdict")


class _MachineLexer(RegexLexer):
    """SPIR-V, NIR, ACO's IR and each vendor's assembly, which look much alike."""

    tokens = {  # noqa: RUF012 - Pygments' convention
        "root": [
            (r"/\*.*?\*/|(;|//).*|^ *[0-9a-f]+: [0-9a-f]+ |\{ align1.*", token.Comment),
            (r'"[^"\n]*"', token.String),
            (r"^(BB|l)\d+:?|\b(BB|b|L|LABEL)\d+\b|#l\d+|\bL_\w+|^block\S*", token.Name.Label),
            (
                r"%\w+|ssa_\d+|\b[vs]\[\d+:\d+\]|\b[vs]\d+\b|\bh?[rcpa]\d+\.[xyzw]"
                r"|@?!?\b(U?[RP]|[ud]?[rpug])\d+(\.\.\d+|[\w]*)",
                token.Name.Variable,
            ),
            (r"\bOp[A-Z]\w+|@\w+|\b(s|v|p|ds|buffer|global|image|scratch|flat)_\w+", token.Keyword),
            (r"(^|(?<=\))|(?<=[)=] )|(?<=  )|(?<=P\d ))[A-Za-z][\w.]+", token.Keyword),
            (r"\b(0x[0-9a-f]+|\d+\.?\d*)\b", token.Number),
            (r"\w+|\s+|.", token.Text),
        ]
    }


@cache
def stylesheet() -> Markup:
    return Markup(Path(__file__).with_name("style.css").read_text("utf-8"))


def scoped(*parts: Any) -> str:
    """HTML for a widget, within reach of our stylesheet and out of MathJax's."""
    return str(tag("div", join(parts), "wb tex2jax_ignore mathjax_ignore"))


def standalone(*parts: Any) -> str:
    """HTML for a notebook's output, which brings the stylesheet with it."""
    return scoped(tag("style", stylesheet()), *parts)


def tag(name: str, text: Any, css: str = "") -> Markup:
    return Markup('<{0} class="{1}">{2}</{0}>').format(name, css, text)


def notes(texts: Iterable[str]) -> Markup:
    return join(note(text, "wb-note") for text in texts if text)


def note(text: str, css: str = "") -> Markup:
    """A sentence, with the source lines that it quotes under it."""
    sentence, quoted = split_quotes(text)
    quote = tag("pre", "\n".join(quoted), "wb-quote") if quoted else Markup("")
    return tag("div", sentence + quote, css)


def marked(word: str) -> str:
    return f"{_MARKS[word]} {word}" if word in _MARKS else word


def table(
    frame: DataFrame,
    most_rows: int = 500,
    *,
    picks: Sequence[int] | None = None,
    picked: int | None = None,
) -> Markup:
    """A frame as a table. A `message` stands under its row, where it has the whole width.

    When a row is clicked, a `Sheet` reports its number in `picks`.
    """
    remarks = list(frame["message"].fillna("")) if "message" in frame else [""] * len(frame)
    frame = frame.drop(columns="message", errors="ignore")
    shown = as_text(frame.head(most_rows))
    styles = ["wb-number" if _is_numeric(frame[name]) else "" for name in frame.columns]

    def cell(text: str, name: Any, css: str) -> Markup:
        if name in _MARKED_COLUMNS and text in _MARKS:
            return tag("td", marked(text), "wb-good" if _MARKS[text] == "▲" else "wb-bad")
        if len(text) > _SHORT:
            css += " wb-words wb-prose" if len(text) > _LONG else " wb-words"
        return tag("td", text, css)

    # In a wide table a heading may break after an underscore, so that it fits a laptop's screen.
    is_wide = len(styles) > _WIDE_COLUMNS or len("".join(map(str, frame.columns))) > _WIDE_TITLES
    joint = Markup("_<wbr>" if is_wide else "_")
    titles = (joint.join(str(name).split("_")) for name in frame.columns)
    head = join(map(tag, ["th"] * len(styles), titles, styles))
    rows = (join(map(cell, row, frame.columns, styles)) for row in shown.to_numpy())
    parts = [tag("thead", tag("tr", head))]
    for at, cells in enumerate(rows):
        lines = tag("tr", cells)
        if remarks[at]:
            lines += _REMARK.format(len(styles), remarks[at])
        if picks is None:
            parts.append(tag("tbody", lines))
        else:
            css = "wb-picked" if picks[at] == picked else ""
            parts.append(_PICKABLE.format(picks[at], css, lines))
    more = _not_shown(len(frame) - most_rows, "rows")
    return tag("div", tag("table", join(parts)), "wb-scroll") + more


def summary(result: Displayable, frame: DataFrame) -> Markup:
    """A table of a result, between its headline and its notes."""
    return tag("h4", result.headline) + table(frame) + notes(result.notes)


def _not_shown(count: int, what: str) -> Markup:
    return notes([f"{count:,} more {what} are not shown."] if count > 0 else [])


def sort_key(value: Any) -> tuple[int, Any]:
    if isinstance(value, list | tuple):
        return 1, [sort_key(each) for each in value]
    return (0, value) if isinstance(value, Real) else (2, str(value))


def ordered(frame: DataFrame, column: Any, descending: bool) -> DataFrame:
    """The frame sorted by a column that may mix numbers, text and lists. Missing values last."""
    known = frame[column].dropna().astype(object).to_dict()
    order = sorted(known, key=lambda at: sort_key(known[at]), reverse=descending)
    return frame.loc[[*order, *frame.index[frame[column].isna()]]]


def _is_numeric(column: Any) -> bool:
    return bool(
        column.dtype.kind in "iuf" or column.name in ("value", "before", "after", "baseline")
    )


def code(text: str, language: str = "glsl") -> Markup:
    """A highlighted listing. `language` is "machine", or one that Pygments knows."""
    lines = text.splitlines()
    body = _coloured("\n".join(lines[:_MOST_LINES]), language)
    return tag("pre", body, "wb-code") + _not_shown(len(lines) - _MOST_LINES, "lines")


def code_lines(lines: Sequence[str], language: str) -> list[Markup]:
    """Each line in colour, for a cell of class wb-code."""
    return _coloured("".join(f"{each}\n" for each in lines), language).split("\n")


def _coloured(text: str, language: str) -> Markup:
    lexer = _MachineLexer() if language == "machine" else get_lexer_by_name(language, stripnl=False)
    return Markup(colour(text, lexer, HtmlFormatter(nowrap=True)))


def details(title: str, body: Markup, opened: bool = False) -> Markup:
    return Markup("<details{}><summary>{}</summary>{}</details>").format(
        " open" if opened else "", title, body
    )


class Listing(str):
    """Text that a notebook shows highlighted."""

    language = "machine"

    def _repr_html_(self) -> str:
        return standalone(code(self, self.language))

    def __repr__(self) -> str:
        return printable_lines(self)


def highlight(text: str, language: str | None = None) -> Listing:
    """Show GLSL, SPIR-V, a driver's code or a diff in colour. The language can be guessed."""
    listing = Listing(text)
    guessed = "diff" if text.startswith("@@") else "glsl" if "#version" in text else "machine"
    listing.language = language or guessed
    return listing
