"""The protocol of results, which the terminal, notebooks, reports and the history all read.

To add a result, derive a `@dataclass(frozen=True, repr=False, eq=False)` from `Result`, with a
`name` and a `frame`. Everything else has a default. With its line in the table of public names,
any process can read it from a history file.
"""

from __future__ import annotations

import html
import importlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NewType, Self

from workbench.errors import ArgumentError
from workbench.results.quotes import split_quotes
from workbench.results.records import Record, fields_from, fields_record
from workbench.results.sections import Details, Part, Section, TimedShader
from workbench.text import printable_lines

if TYPE_CHECKING:
    from pandas import DataFrame as DataFrame
else:  # So that annotations can name it, while pandas is imported only when a frame is asked for.
    DataFrame = NewType("DataFrame", object)

MACHINE = ("device", "driver", "compiler")
"""The keys of an origin that say where a result was made."""
_MOST_ROWS = 30
_KINDS: dict[str, type[Result]] = {}
"""The classes of result that this process has defined so far."""


def make_frame(
    rows: Iterable[Mapping[str, Any] | tuple[Any, ...]], columns: Iterable[str] | None = None
) -> DataFrame:
    """A frame of these rows. It has just the `columns`, if given, and tuples need them."""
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


def json_rows(frame: DataFrame | None) -> list[Record]:
    """A dict for each row, with None where a value is missing."""
    if frame is None:
        return []
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def named(names: Sequence[str], most: int = 5) -> str:
    """The first few of some names, for a summary."""
    distinct = list(dict.fromkeys(names))
    shown = ", ".join(distinct[:most])
    return f"{shown} and {len(distinct) - most:,} more" if len(distinct) > most else shown


class Displayable:
    """Shows itself in a terminal and a notebook, as a headline, a table and notes.

    A subclass gives `frame`, and may give `_headline`, `_notes` and a shorter `table`.
    """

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
        """The name of the attribute that has the whole of the table."""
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


class Result(Displayable):
    """What a verb gives: a frame, a record for the history, and sections for a report."""

    kind: ClassVar[str]
    """Its name in history files, JSON and CSV: the class's, as "capture_diff" for `CaptureDiff`."""
    has_verdict: ClassVar[bool] = True
    """Whether a report starts with its headline. If no result has a verdict, all are taken."""

    if TYPE_CHECKING:  # A subclass has it as a field or as a property.

        @property
        def name(self) -> str: ...

    def __init_subclass__(cls, **named: Any) -> None:
        super().__init_subclass__(**named)
        cls.kind = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
        _KINDS[cls.kind] = cls

    def origins(self) -> list[Any]:
        """The `Provenance` of each of its shaders, from which a report has their sources."""
        return []

    # In a history.

    def complete(self) -> None:
        """Work out what waits until it is asked for, since a stored result no longer can."""

    def to_record(self) -> Record:
        """The result as JSON. By default that is its fields, but for those marked `NOT_STORED`."""
        if not is_dataclass(self):
            raise ArgumentError(f"A {type(self).__name__} cannot be stored in a history.")
        return fields_record(self)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """The result that `to_record` stored. Raises `ValueError` if the record is not one."""
        return cls(**fields_from(record, cls))

    def listed_time_us(self) -> float | None:
        """The time that a history lists it with."""
        return getattr(self, "median_us", None)

    # In an HTML or Markdown report.

    def reported(self) -> Sequence[Result]:
        """The results that stand for it in a report."""
        return [self]

    def sections(self, details: Details) -> Iterable[Section]:
        """What a report says of it. By default that is what a terminal shows."""
        table = self.table
        said = [self.headline, *(each.removeprefix("• ") for each in self.notes)]
        part = Part(table=table if len(table) else None, notes=said)
        return [Section(f"{type(self).__name__}: {self.name}", [part])]

    @classmethod
    def joint_sections(cls, results: Sequence[Self]) -> Iterable[Section]:
        """What a report says of all its results of this class together."""
        return ()

    def timed_shaders(self) -> Iterable[TimedShader]:
        """The shaders whose arguments and launch a report states."""
        return ()

    def labelled_results(self) -> Iterable[ShaderResult]:
        """Its parts that the user has named. Their shaders go by those names in a whole report."""
        return ()

    def renamed(self, name: str) -> Self:
        """A copy that goes by a label."""
        raise ArgumentError(
            f"A {type(self).__name__} cannot take the label {name!r}. Report it in a list."
        )

    def paths(self) -> Iterable[str]:
        """The paths that it holds beside those of its `origins`. Markdown drops their folders."""
        return ()

    # In a CSV or JSON report.

    def exported_frame(self) -> DataFrame:
        """Its rows in CSV and JSON, where they have no headline to say what they are of."""
        return self.frame

    def csv_frames(self, details: Details) -> Iterable[DataFrame]:
        """Its rows in CSV. The column `result` says what each is."""
        return [self.exported_frame().astype(object).assign(result=self.kind)]

    def json_entry(self, details: Details) -> Record:
        """Its entry among the `results` of a JSON report."""
        return {
            "kind": self.kind,
            "name": self.name,
            "verdict": self.headline,
            "notes": self.notes,
            "rows": json_rows(self.exported_frame()),
            "provenance": self.origins(),
        }


class ShaderResult(Result):
    """The result of one shader or sequence. It has a `provenance`, and can take a label."""

    depends_on_launch: ClassVar[bool] = True
    """Whether it holds only for the arguments and the launch that its provenance names."""

    if TYPE_CHECKING:

        @property
        def provenance(self) -> Any: ...

    @property
    def options(self) -> Mapping[str, Any]:
        """Every option that was in force, by "backend.key"."""
        return dict(self.provenance["options"])

    def origins(self) -> list[Any]:
        return [self.provenance]

    def renamed(self, name: str) -> Self:
        return replace(self, name=name)  # type: ignore[type-var]


def public_name(name: str) -> Any:
    """`workbench.<name>`, or None. A stored kind and a plot name their code in this way."""
    # The one way up from this floor. Only what is named is imported, and only now.
    return getattr(importlib.import_module("workbench"), name, None)  # noqa: TID251


def result_class(kind: str) -> type[Result]:
    """The class of a stored kind: a public one, or else one that this process has defined."""
    public = public_name(kind.title().replace("_", ""))
    if isinstance(public, type) and issubclass(public, Result):
        return public
    if kind not in _KINDS:
        raise ValueError(f"there is no kind {kind!r}")
    return _KINDS[kind]
