"""Branches and loops at which a subgroup's lanes part ways."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from workbench.diagnosis.evidence import Evidence
from workbench.diagnosis.experiments.experiment import MakeExperiment, Suspect
from workbench.diagnosis.experiments.uniform_flow import UniformBranch, UniformLoop
from workbench.diagnosis.fallout import BRANCHES
from workbench.spirv.source_map import SourcePlace
from workbench.tracer.totals import PACKED

_PARTED = 0.8
"""Lanes have parted ways if fewer than this share of them stay together."""
_WORTH_TRYING = 0.05
_MOST_SUSPECTS = 3


class _Parting(NamedTuple):
    """A branch or a loop, with the instructions that its idle lanes cost."""

    waste: float
    label: int
    place: SourcePlace | None
    what: str
    active: float
    is_packed: bool
    experiment: MakeExperiment


def divergence_suspects(evidence: Evidence) -> Iterator[Suspect]:
    found = sorted((*_branches(evidence), *_loops(evidence)), key=lambda each: -each.waste)
    for each in found[:_MOST_SUSPECTS]:
        if each.waste < _WORTH_TRYING * evidence.total_cost:
            return
        if each.is_packed:
            advice = "Few invocations do this work while the others wait. Share it among them all."
        elif each.what == "loop":
            advice = (
                "Give neighbouring invocations equal numbers of turns: sort the work by length, or "
                "let a subgroup share each long item."
            )
        else:
            advice = (
                "Choose the way by the subgroup and not by the lane, or sort the work so that "
                "neighbours go the same way."
            )
        at = "" if each.place else f" (at the block %{each.label})"
        yield Suspect(
            kind="divergence",
            place=each.place,
            change=f"a subgroup's lanes together in that {each.what}",
            finding=f"Only {each.active:.0%} of the lanes are active in a {each.what}{at}.",
            advice=advice,
            experiment=each.experiment,
        )


def _branches(evidence: Evidence) -> Iterator[_Parting]:
    code = evidence.code
    for label in evidence.runs.keys() & evidence.counts.blocks.keys():
        block, flow = code.blocks[label], code.flow_at[label]
        if block.exit.op not in BRANCHES or label in (region := flow.decided_by(label)):
            continue
        ways = region.intersection(flow.successors[label])
        if any(_active(evidence, way, label) < _PARTED for way in ways):
            experiment = partial(UniformBranch, evidence, label)
            yield _parting(evidence, region, label, block.exit.place, "branch", experiment)


def _loops(evidence: Evidence) -> Iterator[_Parting]:
    code = evidence.code
    for loop in (each for routine in code.routines.values() for each in routine.loops):
        if loop.header not in evidence.runs or loop.header not in evidence.counts.blocks:
            continue
        flow = code.flow_at[loop.header]
        cycle, test = flow.cycle_of(loop), flow.test_of(loop)
        entry, *others = flow.entries_of(loop)
        if test and not others and _active(evidence, loop.header, entry) < _PARTED:
            experiment = partial(UniformLoop, evidence, loop, test, entry)
            yield _parting(evidence, cycle, entry, loop.place, "loop", experiment)


def _active(evidence: Evidence, label: int, before: int) -> float:
    """The lanes that run a block together, as a share of those in an earlier one."""
    own, other = evidence.counts.blocks.get(label), evidence.counts.blocks.get(before)
    if not (own and other and own.lanes and other.lanes):
        return 1.0
    return own.lanes / own.subgroups / (other.lanes / other.subgroups)


def _parting(
    evidence: Evidence,
    region: set[int],
    before: int,
    place: SourcePlace | None,
    what: str,
    experiment: MakeExperiment,
) -> _Parting:
    ran, blocks = region & evidence.runs.keys(), evidence.counts.blocks
    costs = {each: evidence.runs[each] * evidence.block_costs[each] for each in ran}
    total = sum(costs.values())
    active = sum(cost * _active(evidence, each, before) for each, cost in costs.items()) / total
    fewest = sum(blocks[each].fewest_subgroups * evidence.block_costs[each] for each in ran)
    return _Parting(
        total * (1 - active), before, place, what, active, fewest >= PACKED * total, experiment
    )
