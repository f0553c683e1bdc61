"""What a result says in a report, as plain data. `views` renders it in each format."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Plot:
    """A call that draws a plot: `function(subject, ax=..., **options)`."""

    function: str | Callable[..., Any]
    """A public plot may be given by name, such as "plot_samples", to spare importing `views`."""
    subject: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    rows: int | None = None
    """For a plot with a row for each item, their number, which sets its height."""


@dataclass(frozen=True)
class Part:
    """A plot, a table, a listing and notes, each optional. A `folded` part opens on a click."""

    title: str = ""
    table: DataFrame | None = None
    code: str | None = None
    language: str = "glsl"
    plot: Plot | None = None
    notes: Sequence[str] = ()
    folded: bool = False


class Place(IntEnum):
    """Where a section stands in a report, from the top down."""

    PROBLEM = auto()
    RESULTS = auto()
    STATISTICS = auto()
    LINES = auto()
    DIFFERENCES = auto()
    SOURCES = auto()
    APPENDIX = auto()


@dataclass(frozen=True)
class Section:
    """A heading and the parts under it. One with no parts is left out."""

    title: str
    parts: Sequence[Part]
    place: Place = Place.RESULTS
    is_shared: bool = False
    """Whether all the results that have a section of this title and place share one heading."""


def differences_section(parts: Sequence[Part]) -> Section:
    return Section("Differences", parts, Place.DIFFERENCES, is_shared=True)


class Details(NamedTuple):
    """What a report was asked to add for each shader of a survey."""

    lines: bool = False
    assembly: bool = False


class TimedShader(NamedTuple):
    """A row of the section that states the problem."""

    name: str
    provenance: Any
    config: Mapping[Any, Any] = {}
    """Defines and constants that it ran with, in place of those in its provenance."""
