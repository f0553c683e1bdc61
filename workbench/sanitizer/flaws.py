"""What the sanitizer finds, in words."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec

from workbench.instrument.launches import LaunchInfo, Triple
from workbench.instrument.sites import Check, Site
from workbench.results.quotes import Quote, source_line

KINDS = (
    "out_of_bounds",
    "divergent_barrier",
    "race",
    "uninitialized",
    "undefined",
    "not_finite",
    "subgroup_size",
)
"""In the order in which findings are listed."""


class Flaw(msgspec.Struct, kw_only=True):
    """A finding: all faults of one kind on one variable at one line, with one as an example."""

    kind: str
    variable: str | None
    file: str | None
    line: int | None
    count: int = 0
    message: str
    other_file: str | None = None
    other_line: int | None = None
    workgroup: Triple | None = None
    invocation: Triple | None = None
    index: int | tuple[int, ...] | None = None
    source: str | None = None
    other_source: str | None = None
    """The texts of the two lines."""
    writes_outside: bool = False
    """Whether any of the accesses out of bounds is more than a read."""
    subgroup_sizes: tuple[int, ...] = ()
    """Those at which it was found, if any were asked for."""

    def quote_from(self, texts: Mapping[str, str]) -> None:
        """Take the texts of its two lines from these files."""
        self.source = source_line(texts, self.file, self.line)
        self.other_source = source_line(texts, self.other_file, self.other_line)

    @property
    def quotes(self) -> list[Quote]:
        """The lines that its message speaks of."""
        return [
            (self.file, self.line, self.source),
            (self.other_file, self.other_line, self.other_source),
        ]

    @property
    def places(self) -> frozenset[tuple[str | None, int | None]]:
        """The lines that make it what it is. For any kind but a race, the other is an example."""
        own = self.file, self.line
        return frozenset([own, (self.other_file, self.other_line) if self.kind == "race" else own])

    @property
    def identity(self) -> tuple[object, ...]:
        return self.kind, self.variable, self.places

    @property
    def keys(self) -> list[str]:
        """Texts by which to find it in another configuration of the shader.

        A write out of bounds has a second, so that a read at the same place does not excuse it.
        """
        places = sorted(f"{file}:{line}" for file, line in self.places)
        key = f"{self.kind} of {self.variable} at {' and '.join(places)}"
        return [key, f"{key}, writing"] if self.writes_outside else [key]


def in_order(flaws: Iterable[Flaw]) -> list[Flaw]:
    """The flaws sorted by kind, and then by line."""
    return sorted(flaws, key=lambda each: (KINDS.index(each.kind), each.file or "", each.line or 0))


def sizes_in_words(sizes: Sequence[int]) -> str:
    *first, last = map(str, sizes)
    return f"{', '.join(first)} and {last}" if first else last


def who(launch: LaunchInfo, group: int, invocation: int) -> str:
    return f"Invocation {launch.local_id(invocation)} of workgroup {launch.workgroup_id(group)}"


def flaw_at(
    kind: str,
    at: Site | Check,
    launch: LaunchInfo,
    group: int,
    invocation: int,
    message: str,
    indices: Sequence[int] = (),
) -> Flaw:
    file, line = at.place or (None, None)
    return Flaw(
        kind=kind,
        variable=at.variable or None,
        file=file,
        line=line,
        message=message,
        workgroup=launch.workgroup_id(group),
        invocation=launch.local_id(invocation),
        index=tuple(indices) if len(indices) > 1 else next(iter(indices), None),
    )
