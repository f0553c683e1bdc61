"""A trace's rows, and the findings that follow from them."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from workbench.inspection.findings import Finding, FindingKind
from workbench.spirv.source_map import SourcePlace, where
from workbench.spirv.types import round_up

_WASTEFUL = 1.9
"""Times the least that would do. Accesses that are merely misaligned stay under it."""
_IDLE = 0.6
"""Of the lanes that a workgroup fills."""
_WORTH_SAYING = 0.02
"""Of all that the workload does of the same kind."""
_OTHER_BANKS = "Have neighbouring lanes use neighbouring words, which lie in different banks."
_FEWER_ATOMICS = (
    "Atomics on one word take turns. Combine a subgroup's values first, or give lanes words of "
    "their own in different banks."
)


class ShaderRow(msgspec.Struct, kw_only=True):
    """One shader of a trace, with the sums over its dispatches."""

    shader: str
    dispatches: int
    group_size: int
    subgroup_size: int
    bytes: int | None
    flops: float | None


class LineRow(msgspec.Struct, kw_only=True):
    shader: str | None = None
    """None in the trace of a single dispatch."""
    file: str | None
    line: int | None
    source: str
    executions: int | None
    active_lanes_percent: float | None
    sectors_per_request: float | None
    bank_conflict_ways: float | None
    subgroup_executions: int | None
    """Both counts are None where a sample did not reach the line, or its function was copied."""
    is_packed: bool = False
    """Whether its active invocations already fill about as few subgroups as they can."""


class AccessRow(msgspec.Struct, kw_only=True):
    shader: str | None = None
    file: str | None
    line: int | None
    variable: str
    memory: Literal["buffer", "shared"]
    access: Literal["read", "write", "atomic"]
    requests: int
    sectors_per_request: float | None
    ideal_sectors: float | None
    bank_conflict_ways: float | None
    is_misaligned: bool = False
    """Whether most of its surplus sectors come from where its bytes start, and not from gaps."""
    padding: str = ""
    """For a bank conflict, what the model says of longer rows, in a sentence."""
    padding_helps: bool = False


FOR_ADVICE = ("is_packed", "is_misaligned", "padding", "padding_helps")
"""The fields of the rows that are no columns of a frame."""


Hint = tuple[str | None, Finding]
"""A finding, after its shader's name as the rows have it."""


def hints_from(
    lines: Sequence[LineRow], accesses: Sequence[AccessRow], shaders: Sequence[ShaderRow]
) -> list[Hint]:
    """The findings, each with the text of its line."""
    texts = {(row.shader, row.file, row.line): row.source.strip() for row in lines if row.file}
    found = [*_uncoalesced(accesses), *_conflicts(accesses), *_divergence(lines, shaders)]
    return [(s, e._replace(source=texts.get((s, e.file or "", e.line)) or None)) for s, e in found]


def _hint(row: LineRow | AccessRow, kind: FindingKind, value: float, said: str, cure: str) -> Hint:
    return row.shader, Finding(kind, value, said, cure, row.file, row.line)


def _at(row: LineRow | AccessRow) -> str:
    return where(SourcePlace(row.file, row.line) if row.file and row.line else None)


def _uncoalesced(accesses: Sequence[AccessRow]) -> Iterator[Hint]:
    total = sum(each.requests * (each.sectors_per_request or 0) for each in accesses)
    for row in accesses:
        sectors, ideal = row.sectors_per_request or 0, row.ideal_sectors or 1
        if sectors >= _WASTEFUL * ideal and sectors * row.requests >= _WORTH_SAYING * total:
            advice = "Give neighbouring invocations neighbouring addresses, or use shared memory."
            if row.is_misaligned:
                advice = (
                    "Its addresses are neighbours already. Start them at a multiple of 32 bytes."
                )
            said = (
                f"Each {row.access} of {row.variable}{_at(row)} takes {sectors:.3g} sectors, where "
                f"{ideal:.3g} would hold its bytes."
            )
            yield _hint(row, "uncoalesced", sectors, said, advice)


def _conflicts(accesses: Sequence[AccessRow]) -> Iterator[Hint]:
    total = sum(each.requests * (each.bank_conflict_ways or 0) for each in accesses)
    for row in accesses:
        ways = row.bank_conflict_ways or 0
        if ways >= _WASTEFUL and ways * row.requests >= _WORTH_SAYING * total:
            advice = _FEWER_ATOMICS if row.access == "atomic" else _OTHER_BANKS
            advice = row.padding if row.padding_helps else f"{advice} {row.padding}".strip()
            said = f"Each {row.access} of {row.variable}{_at(row)} is a {ways:.3g}-way"
            yield _hint(row, "bank_conflicts", ways, f"{said} bank conflict.", advice)


def _divergence(lines: Sequence[LineRow], shaders: Sequence[ShaderRow]) -> Iterator[Hint]:
    """The lines where many lanes idle. Neighbouring lines with the same lanes are one finding."""
    total = sum(each.subgroup_executions or 0 for each in lines)
    by_name = {each.shader: each for each in shaders}
    previous = None
    for row in lines:
        shader = shaders[0] if row.shader is None else by_name[row.shader]
        filled = shader.group_size / round_up(shader.group_size, shader.subgroup_size)
        active = row.active_lanes_percent or 100
        count = row.subgroup_executions
        is_frequent = count is None or count >= _WORTH_SAYING * total
        is_idle = active <= 100 * _IDLE * filled and is_frequent
        if is_idle and (row.shader, active) != previous:
            advice = "Let neighbouring invocations take the same branches, and loop equally long."
            if row.is_packed:
                advice = (
                    "Too few invocations of a workgroup run it for regrouping them to help. "
                    "Spread its work over more of them."
                )
            said = f"Only {active:.3g}% of a subgroup's lanes are active{_at(row)}."
            yield _hint(row, "divergence", active, said, advice)
        previous = (row.shader, active) if is_idle else None
