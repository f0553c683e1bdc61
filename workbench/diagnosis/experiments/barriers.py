"""Barriers at which subgroups wait, and the experiment in which nobody waits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from workbench.diagnosis.evidence import Evidence, instructions_in_words
from workbench.diagnosis.experiments.experiment import Experiment, Suspect
from workbench.diagnosis.fallout import Alteration
from workbench.instrument.blocks import Statement
from workbench.instrument.pointers import IN_MEMORY
from workbench.instrument.sites import ORDERS_SHARED
from workbench.instrument.subgroups.lane_values import ARITHMETIC
from workbench.khronos.spirv import Op, Scope, StorageClass
from workbench.spirv.source_map import SourcePlace

_MOST_SUSPECTS = 3
_ACQUIRE_RELEASE = 0x8
_STEPS_OF_A_TREE = 4
_THINNED = 0.5
"""In a tree, fewer than this share of a workgroup's invocations work between two barriers."""


class WithoutWaiting(Experiment):
    """A barrier only orders a subgroup's accesses, so the compiler still cannot merge them."""

    def alteration(self) -> Alteration:
        return Alteration(
            memories=self.evidence.influences.written_in(*IN_MEMORY, StorageClass.Image)
        )

    def change(self, statement: Statement) -> None:
        operands = Scope.Subgroup, _ACQUIRE_RELEASE | ORDERS_SHARED
        self.writer.emit(Op.MemoryBarrier, *map(self.writer.id_of, operands))


def barrier_suspects(evidence: Evidence) -> Iterator[Suspect]:
    code = evidence.code
    lines: dict[SourcePlace | None, list[tuple[float, Statement]]] = defaultdict(list)
    for runs, _, each in evidence.executed():
        if each.op == Op.ControlBarrier and code.constants.word(each.words[0]) == Scope.Workgroup:
            lines[each.place].append((runs, each))
    ranked = sorted(lines.values(), key=lambda own: -sum(runs for runs, _ in own))
    for barriers in ranked[:_MOST_SUSPECTS]:
        yield _suspect(evidence, barriers, is_joint=False)
    if len(ranked) > 1:
        yield _suspect(evidence, [each for own in ranked for each in own], is_joint=True)


def _suspect(
    evidence: Evidence, barriers: Sequence[tuple[float, Statement]], is_joint: bool
) -> Suspect:
    launch, statements = evidence.code.launch, [each for _, each in barriers]
    subgroups = launch.subgroups_in_group
    passed = sum(runs for runs, _ in barriers) / subgroups / launch.group_count
    at = ", here and on other lines" if is_joint else instructions_in_words(statements)
    reduces_by_subgroups = any(each.op in ARITHMETIC for _, _, each in evidence.executed())
    if passed >= _STEPS_OF_A_TREE and not reduces_by_subgroups and _stores_thin_out(evidence):
        advice = (
            "This looks like a tree in shared memory. Reduce with subgroupAdd or subgroupMax, "
            "store one value for each subgroup, and combine those after a single barrier."
        )
    else:
        advice = (
            "Drop a barrier that no other invocation's data needs. Exchange values with subgroup "
            "operations, do more work between two barriers, or alternate between two shared arrays."
        )
    return Suspect(
        kind="barriers",
        place=statements[0].place,
        change="no waiting at any barrier" if is_joint else "no waiting there",
        finding=(
            f"A workgroup's {subgroups} subgroup{'s' * (subgroups > 1)} meet at {passed:,.0f} "
            f"barrier{'s' * (round(passed) != 1)}{at}."
        ),
        advice=advice,
        experiment=partial(WithoutWaiting, evidence, statements),
        is_joint=is_joint,
        has_joint=not is_joint,
    )


def _stores_thin_out(evidence: Evidence) -> bool:
    """Whether some line updates a shared array in place, with few of the invocations."""
    launch = evidence.code.launch
    barriers = [runs for runs, _, each in evidence.executed() if each.op == Op.ControlBarrier]
    arrivals = sum(barriers) * min(launch.subgroup_size, launch.group_size)
    for group in evidence.access_groups(lambda use: use.path.storage == StorageClass.Workgroup):
        pairs = zip(group.statements, group.traffic, strict=True)
        stores = sum(traffic.lanes for each, traffic in pairs if each.op == Op.Store)
        if 0 < stores < min(_THINNED * arrivals, group.total("lanes")):
            return True
    return False
