"""What every result shares: a frame, and showing itself in a notebook and a terminal."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from workbench.results.quotes import split_quotes
from workbench.text import printable_lines

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_ROWS = 30


def make_frame(
    rows: Iterable[Mapping[str, Any]], columns: Iterable[str] | None = None
) -> DataFrame:
    import pandas  # Takes longer than the rest of the package, so only when a frame is asked for.

    return pandas.DataFrame(list(rows), columns=None if columns is None else list(columns))


def exact_column(frame: DataFrame, name: str, values: list[Any]) -> DataFrame:
    """Set a column of Python objects. A numeric one would round large integers, or mix types."""
    import pandas

    frame[name] = pandas.Series(values, index=frame.index, dtype=object)
    return frame


def number(value: Any) -> str:
    """A float to four significant digits, without an exponent where that reads well."""
    if not isinstance(value, float) or not math.isfinite(value):
        return str(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def duration(microseconds: float) -> str:
    for unit, scale in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= scale:
            return f"{microseconds / scale:.4g} {unit}"
    return f"{microseconds:.4g} µs"


def as_text(frame: DataFrame) -> DataFrame:
    """Every cell as a printable string, with a dash where a value is missing."""
    cells = frame.astype(object).map(lambda value: printable_lines(number(value)))
    return cells.where(frame.notna(), "–")


class Result:
    """Subclasses give `frame`, and may give a headline, notes and a shorter table."""

    @property
    def frame(self) -> DataFrame:
        raise NotImplementedError

    @property
    def headline(self) -> str:
        """The result in one line, safe to print."""
        return printable_lines(self._headline())

    @property
    def notes(self) -> list[str]:
        """What a reader should know beside the table, safe to print."""
        return [printable_lines(each) for each in self._notes()]

    @property
    def table(self) -> DataFrame:
        """The part of the frame that is worth showing."""
        return self.frame

    def _headline(self) -> str:
        return type(self).__name__

    def _notes(self) -> list[str]:
        return []

    def _more_rows(self) -> str:
        """The attribute that has the whole of the table."""
        return ".frame"

    def _shown(self) -> tuple[DataFrame, list[str]]:
        table = self.table
        hidden = len(table) - _MOST_ROWS
        more = [f"{hidden:,} more rows are in {self._more_rows()}."] if hidden > 0 else []
        return as_text(table.head(_MOST_ROWS)), more + self._notes()

    def __repr__(self) -> str:
        table, notes = self._shown()
        body = [table.to_string(index=False, max_colwidth=70)] if len(table) else []
        return printable_lines("\n".join([self._headline(), *body, *notes]))

    def _repr_html_(self) -> str:
        table, notes = self._shown()
        body = table.to_html(index=False, border=0) if len(table) else ""
        said = "".join(map(_note_html, notes))
        # The classes keep MathJax away from dollar signs in names and messages.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<div><b>{html.escape(self.headline)}</b></div>{body}{said}</div>"
        )


def _note_html(note: str) -> str:
    sentence, quoted = split_quotes(printable_lines(note))
    code = html.escape("\n".join(quoted))
    quote = f'<pre style="margin: 2px 0 4px 2em">{code}</pre>' if quoted else ""
    return f"<div>{html.escape(sentence)}{quote}</div>"


def named(names: Sequence[str], most: int = 5) -> str:
    """The first few of some names, for a summary."""
    distinct = list(dict.fromkeys(names))
    shown = ", ".join(distinct[:most])
    return f"{shown} and {len(distinct) - most:,} more" if len(distinct) > most else shown
