"""`Findings`: the likely reasons why a shader is slow, as a result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from workbench.inspection.findings import Finding
from workbench.inspection.inspection import Inspection
from workbench.inspection.vendors import BY_LINE
from workbench.results.result import DataFrame, Result, make_frame
from workbench.text import printable_lines

_POINTER = "To measure what holds a shader back, and what mending it would gain, call .diagnose()."


@dataclass(frozen=True, repr=False, eq=False)
class Findings(Result):
    """Likely reasons why a shader is slow. They are hints to measure, not verdicts."""

    name: str
    found: tuple[Finding, ...]
    basis: str
    """Where the figures came from."""
    owners: tuple[str, ...] | None = None
    """Each finding's shader, if there are several shaders."""

    @property
    def frame(self) -> DataFrame:
        frame = make_frame(self.found, Finding._fields).astype({"line": "Int64"})
        if self.owners is not None:
            frame.insert(0, "shader", self.owners)
        return frame

    def _headline(self) -> str:
        return f"{self.name}: {len(self.found) or 'no'} finding{'s' * (len(self.found) != 1)}"

    @property
    def table(self) -> DataFrame:
        return self.frame.head(0)

    @property
    def listed(self) -> list[str]:
        """Each finding as a note, with the line that it quotes."""
        owners = [f"{each}: " for each in self.owners] if self.owners else [""] * len(self.found)
        pairs = zip(owners, self.found, strict=True)
        return [printable_lines(each.note(f"• {owner}")) for owner, each in pairs]

    def _notes(self) -> list[str]:
        return [*self.listed, self.basis, _POINTER]


def findings_in(name: str, inspection: Inspection | None, more: Iterable[Finding] = ()) -> Findings:
    """What follows from the compiler's statistics, and then `more`."""
    if inspection is None or not (report := inspection.report).executables:
        return Findings(name, tuple(more), "No compiler statistics were available.")
    found = (*inspection.findings(), *more)
    basis = f"Statistics are from {inspection.target}, {inspection.compiler}."
    if report.family in BY_LINE and (fault := inspection.costs.fault):
        basis += f" No line is named: {fault}"
    return Findings(name, found, basis)


def joined(name: str, parts: Sequence[Findings], remarks: Iterable[str] = ()) -> Findings:
    """Several shaders' findings as one result, with each finding under its shader's name."""
    return Findings(
        name,
        tuple(finding for part in parts for finding in part.found),
        " ".join([*dict.fromkeys(part.basis for part in parts), *remarks]),
        tuple(part.name for part in parts for _ in part.found),
    )
