"""Branches and loops at which lanes part ways, and the experiments that keep them together.

Each subgroup does what one of its lanes would. That lane differs from subgroup to subgroup, so
every way is still taken as often as before.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from workbench.diagnosis.code import PURE, key_of, operands_of
from workbench.diagnosis.control_flow import LoopTest
from workbench.diagnosis.evidence import Evidence
from workbench.diagnosis.experiments.experiment import Experiment, MakeExperiment, Suspect
from workbench.diagnosis.fallout import BRANCHES, PICKS_LANE, Alteration
from workbench.instrument import numbers
from workbench.instrument.blocks import BasicBlock, Loop, Statement
from workbench.instrument.operands import with_ids
from workbench.khronos.spirv import BuiltIn, Capability, Op, Scope, StorageClass
from workbench.spirv.source_map import SourcePlace

_PARTED = 0.8
"""Lanes have parted ways if fewer than this share of them stay together."""
_WORTH_TRYING = 0.05
_MOST_SUSPECTS = 3
_PACKED = 0.9


class FollowingOneLane(Experiment):
    """What both experiments share: a lane for each subgroup, and its values for all."""

    regroups_lanes = True

    def __init__(self, evidence: Evidence, subjects: list[Statement]) -> None:
        super().__init__(evidence, subjects)
        self.writer.require(
            Capability.GroupNonUniform,
            Capability.GroupNonUniformBallot,
            Capability.GroupNonUniformShuffle,
        )
        self._lane = self.writer.cell()

    def begin(self) -> None:
        subgroup, size = (self.built_in(e)[0] for e in (BuiltIn.SubgroupId, BuiltIn.SubgroupSize))
        mixed = self.group.get().mixed_with(0).mixed_with(subgroup)
        self._lane.set(mixed >> 8 & size - 1)

    def of_one_lane(self, value: int) -> int:
        """The chosen lane's value; or the first lane's, if that one is not here."""
        writer, scope = self.writer, self.writer.id_of(Scope.Subgroup)
        true = writer.constant(Op.ConstantTrue, writer.type(Op.TypeBool))
        here = writer.value(Op.GroupNonUniformBallot, writer.vector(writer.uint, 4), scope, true)
        chosen = self._lane.get()
        is_here = writer.truth(Op.GroupNonUniformBallotBitExtract, scope, here, chosen.id)
        lane = is_here.pick(chosen, writer.compute(Op.GroupNonUniformBallotFindLSB, scope, here))
        kind = self.module.type_of[value]
        return writer.value(Op.GroupNonUniformShuffle, kind, scope, value, lane.id)


class UniformBranch(FollowingOneLane):
    """A whole subgroup takes one way at a branch."""

    def __init__(self, evidence: Evidence, label: int) -> None:
        super().__init__(evidence, [])
        self._label = label

    def alteration(self) -> Alteration:
        return Alteration(branches=[self._label])

    def leave(self, block: BasicBlock) -> None:
        if block.label == self._label:
            selector, *targets = block.exit.words
            block.exit = block.exit._replace(words=[self.of_one_lane(selector), *targets])
        super().leave(block)


class UniformLoop(FollowingOneLane):
    """A whole subgroup enters a loop with one lane's values for all that its test depends on."""

    def __init__(self, evidence: Evidence, loop: Loop, test: LoopTest, entry: int) -> None:
        code = evidence.code
        cycle = code.flow_at[loop.header].cycle_of(loop)
        inputs = code.made_from([test.condition], lambda e: code.home[e.words[1]] in cycle)
        self._inside = [code.makers[e] for e in inputs if code.home.get(e) in cycle]
        super().__init__(evidence, self._inside)
        outside = (e for e in inputs if e in code.makers and code.home[e] not in cycle)
        self._inputs_of_test = sorted(outside)
        self._loop, self._test, self._entry = loop, test, entry
        self._shared: dict[int, int] = {}

    def alteration(self) -> Alteration:
        is_finite = self._test.is_only_exit and all(map(self._is_repeatable, self._inside))
        is_finite &= all(map(self._is_number, self._inputs_of_test))
        header = self._loop.header
        altered = [each.words[1] for each in self._inside]
        # Only a lane that enters as it did before is known to come out again.
        entering = {*self._inputs_of_test, ("runs", self._entry)}
        is_finite &= self.evidence.influences.follows_from(altered).isdisjoint(entering)
        return Alteration(values=altered, finite=[header] if is_finite else [])

    def leave(self, block: BasicBlock) -> None:
        if block.label == self._entry:
            numeric = filter(self._is_number, self._inputs_of_test)
            self._shared = {each: self.of_one_lane(each) for each in numeric}
            own = self.routines[self.code.flow_at[block.label].routine.id].blocks[self._loop.header]
            own.phis = [self._renamed(e) if e in self._inside else e for e in own.phis]
        super().leave(block)

    def change(self, statement: Statement) -> None:
        key = key_of(statement)
        if key not in self.fallout.guarded:
            self.writer.emit(statement.op, *self._renamed(statement).words)
        elif use := self.code.uses.get(key):
            shared = self._shared
            levels = (
                e._replace(index_id=shared.get(e.index_id, e.index_id)) for e in use.path.levels
            )
            self.write_at(statement, self.pointer_to(use, list(map(self.clamped, levels))))
        else:
            self.keep(statement)

    def _renamed(self, statement: Statement) -> Statement:
        return statement._replace(words=with_ids(statement.op, statement.words, self._shared))

    def _is_number(self, value: int) -> bool:
        return numbers.is_number(self.module, self.module.type_of[value])

    def _is_repeatable(self, statement: Statement) -> bool:
        """Whether it gives any lane what it gave the one whose inputs those are."""
        if statement.op == Op.Phi:
            return self.code.home[statement.words[1]] == self._loop.header
        if statement.op in (Op.Load, Op.AccessChain):
            return self.module.storage_of(operands_of(statement)[0]) == StorageClass.PushConstant
        return statement.op in PURE and statement.op not in PICKS_LANE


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
        entry, *others = (each for each in flow.predecessors[loop.header] if each not in cycle)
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
        total * (1 - active), before, place, what, active, fewest >= _PACKED * total, experiment
    )
