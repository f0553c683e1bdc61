"""All that suspects are chosen from: the code, its counts, and the compiler's statistics."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from workbench.device.jobs import DeviceInfo
from workbench.diagnosis.code import FlatCode, Key, MemoryUse, key_of
from workbench.diagnosis.costs import cost_of
from workbench.diagnosis.counts import DispatchCounts
from workbench.diagnosis.fallout import InfluenceGraph
from workbench.instrument.accesses.callbacks import callback_of, functions_in
from workbench.instrument.blocks import Statement
from workbench.instrument.flops import Flops
from workbench.khronos.spirv import TYPED, Op
from workbench.spirv.module import name_in
from workbench.spirv.source_map import SourcePlace
from workbench.tracer.lockstep import Traffic

_COMMON = 1 / 8


class CompilerFigures(NamedTuple):
    """What the driver's compiler gave a shader. Each is None where the driver does not tell."""

    registers: int | None = None
    scratch_bytes: int | None = None
    occupancy: float | None = None
    """The share of a core's subgroups that fit."""
    limiter: str | None = None


@dataclass(frozen=True)
class AccessGroup:
    """The accesses to one variable that a line makes; or all of them, where there are no lines."""

    place: SourcePlace | None
    name: str
    uses: list[MemoryUse]
    sites: list[int]
    traffic: list[Traffic]

    def total(self, figure: str) -> float:
        """The sum of one field of `Traffic`."""
        return float(sum(getattr(each, figure) for each in self.traffic))

    @property
    def statements(self) -> list[Statement]:
        return [each.statement for each in self.uses]


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of one dispatch before any experiment."""

    code: FlatCode
    counts: DispatchCounts
    resources: CompilerFigures
    shared_bytes: int
    device: DeviceInfo
    time_us: float
    push: bytes
    uniforms: Mapping[int, bytes]
    """By variable, what each small uniform block holds."""

    @cached_property
    def influences(self) -> InfluenceGraph:
        return InfluenceGraph(self.code)

    @cached_property
    def runs(self) -> dict[int, float]:
        """By label, how often subgroups ran each block that ran."""
        code = self.code
        runs = {label: each.subgroups for label, each in self.counts.blocks.items() if each.lanes}
        elements = Flops(code.module, code.constants, code.launch).scalars_in
        for label, statement in code.statements():
            if label in runs and (callback := callback_of(statement)):
                calls = runs[label] * elements(code.module.type_of[callback.matrix])
                for inner in (e for f in functions_in(statement) for e in code.routines[f].blocks):
                    runs[inner] = runs.get(inner, 0) + calls
        return {label: count for label, count in runs.items() if label in code.blocks}

    @cached_property
    def block_costs(self) -> dict[int, float]:
        """By label, roughly how many instructions one run of each block takes."""
        code = self.code
        return {
            label: 1 + sum(cost_of(code, each) for each in block.body)
            for label, block in code.blocks.items()
        }

    @cached_property
    def total_cost(self) -> float:
        return sum(count * self.block_costs[label] for label, count in self.runs.items())

    @cached_property
    def common_loops(self) -> set[int]:
        """The headers of the loops that subgroups enter at a good share of their chances to."""
        code, subgroups, found = self.code, self.code.launch.subgroup_count, set()
        for routine in code.routines.values():
            for loop in (each for each in routine.loops if each.header in self.runs):
                around = [e.header for e in routine.loops if e != loop and loop.header in e.inside]
                chances = self.runs.get(around[-1], 0) if around else subgroups
                entries = code.flow_at[loop.header].entries_of(loop)
                if sum(self.runs.get(each, 0) for each in entries) >= _COMMON * chances > 0:
                    found.add(loop.header)
        return found

    def executed(self) -> Iterator[tuple[float, int, Statement]]:
        """Each instruction that ran, after how often subgroups ran it and its block's label."""
        for label, count in self.runs.items():
            yield from ((count, label, each) for each in self.code.blocks[label].body)

    def access_groups(self, wanted: Callable[[MemoryUse], bool]) -> list[AccessGroup]:
        """The traced accesses that pass, by line and variable."""
        sites: dict[Key, int] = {key_of(s): n for n, s in self.counts.made.statements.items()}
        groups: dict[tuple[SourcePlace | None, str], list[MemoryUse]] = defaultdict(list)
        for key, use in self.code.uses.items():
            if key in sites and use.block in self.runs and wanted(use):
                groups[use.statement.place, self.code.name_of(use.path)].append(use)
        found = []
        for (place, name), uses in groups.items():
            own = [sites[key_of(each.statement)] for each in uses]
            found.append(AccessGroup(place, name, uses, own, [self.counts.traffic[n] for n in own]))
        return [each for each in found if each.total("requests")]


def instructions_in_words(statements: Sequence[Statement]) -> str:
    """The instructions in brackets, for a finding that has no line. Empty if it has one."""
    if statements[0].place is not None:
        return ""
    op, words, _ = statements[0]
    first = f"Op{name_in(Op, op)} %{words[1]}" if op in TYPED else f"Op{name_in(Op, op)}"
    return f" ({first} and {len(statements) - 1} more)" if len(statements) > 1 else f" ({first})"


def results_of(statements: Iterable[Statement]) -> list[int]:
    return [words[1] for op, words, _ in statements if op in TYPED]
