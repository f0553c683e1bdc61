"""The experiments that keep a subgroup's lanes together at a branch or in a loop.

Each subgroup does what one of its lanes would. That lane differs from subgroup to subgroup, so
every way is still taken as often as before.
"""

from workbench.diagnosis.code import PURE, key_of, operands_of
from workbench.diagnosis.control_flow import LoopTest
from workbench.diagnosis.evidence import Evidence, results_of
from workbench.diagnosis.experiments.experiment import Experiment
from workbench.diagnosis.fallout import PICKS_LANE, Alteration
from workbench.instrument import numbers
from workbench.instrument.blocks import BasicBlock, Loop, Statement
from workbench.instrument.operands import with_ids
from workbench.khronos.spirv import TYPED, BuiltIn, Capability, Op, Scope, StorageClass


class FollowingOneLane(Experiment):
    """What both experiments share: a lane for each subgroup, and its values for all."""

    regroups_lanes = True

    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self.writer.require(
            Capability.GroupNonUniform,
            Capability.GroupNonUniformBallot,
            Capability.GroupNonUniformShuffle,
        )
        self._lane = self.writer.cell()
        self._is_control = False

    def again(self) -> "FollowingOneLane":
        """A new experiment like this one."""
        raise NotImplementedError

    def own_control(self) -> Experiment:
        """The same code, in which each lane follows itself."""
        control = self.again()
        control._is_control = True
        return control

    def begin(self) -> None:
        subgroup, size = (self.built_in(e)[0] for e in (BuiltIn.SubgroupId, BuiltIn.SubgroupSize))
        mixed = self.group.get().mixed_with(0).mixed_with(subgroup)
        (own,) = self.built_in(BuiltIn.SubgroupLocalInvocationId)
        lane = own if self._is_control else mixed >> 8 & size - 1
        # A compiler that knew the lane to be the same for all would write other code.
        zero = self.new_zero()
        self._lane.set((lane | zero) | (own & zero))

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
        super().__init__(evidence)
        self._label = label

    def again(self) -> FollowingOneLane:
        return UniformBranch(self.evidence, self._label)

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
        super().__init__(evidence)
        self._loop, self._test, self._entry = loop, test, entry
        self._cycle = self.code.flow_at[loop.header].cycle_of(loop)
        self._shared: dict[int, int] = {}
        self._split_test(test, self._invariants_of(test))
        self._is_finite = self._ends_as_for_that_lane(test)
        if not self._is_finite:
            self._split_test(test, [])

    def again(self) -> FollowingOneLane:
        return UniformLoop(self.evidence, self._loop, self._test, self._entry)

    def alteration(self) -> Alteration:
        finite = [self._loop.header] if self._is_finite else []
        return Alteration(values=results_of(self.subjects.values()), finite=finite)

    def leave(self, block: BasicBlock) -> None:
        if block.label == self._entry:
            early: dict[int, int] = {}
            for op, words, _ in self._hoisted:
                kind, result, *operands = with_ids(op, words, early)
                early[result] = self.writer.value(op, kind, *operands)
            numeric = filter(self._is_number, self._inputs_of_test)
            self._shared = {each: self.of_one_lane(early.get(each, each)) for each in numeric}
            header = self.routines[self.code.flow_at[block.label].routine.id].blocks[
                self._loop.header
            ]
            header.phis = [
                self._renamed(e) if key_of(e) in self.subjects else e for e in header.phis
            ]
        super().leave(block)

    def change(self, statement: Statement) -> None:
        if key_of(statement) in self.fallout.guarded:
            self.keep(statement)
        else:
            self.writer.emit(statement.op, *self._renamed(statement).words)

    def _invariants_of(self, test: LoopTest) -> list[Statement]:
        """The instructions of the first test that give the same in every turn, in their order."""
        code, influences, found = self.code, self.evidence.influences, dict[int, Statement]()
        before = code.made_from([test.condition], lambda maker: maker.op != Op.Phi)
        for label, each in code.statements():
            if label not in self._cycle or each.op not in TYPED or each.words[1] not in before:
                continue
            use = code.uses.get(key_of(each))
            is_fixed = each.op in PURE or each.op == Op.AccessChain
            if use and each.op == Op.Load:
                is_fixed = influences.written.isdisjoint(influences.memories_of(use.path))
            if is_fixed and all(e in found or not self._is_inside(e) for e in operands_of(each)):
                found[each.words[1]] = each
        return list(found.values())

    def _split_test(self, test: LoopTest, hoisted: list[Statement]) -> None:
        """Sort what the test is made from into its subjects, and the inputs that they are given."""
        code, early = self.code, set(results_of(hoisted))

        def varies(value: int) -> bool:
            return self._is_inside(value) and value not in early

        inputs = code.made_from([test.condition], lambda maker: varies(maker.words[1]))
        given = code.makers.keys() | code.flow_at[self._entry].routine.parameters
        self._hoisted = hoisted
        self._inputs_of_test = sorted(each for each in inputs & given if not varies(each))
        self.subjects = {key_of(code.makers[e]): code.makers[e] for e in inputs if varies(e)}

    def _ends_as_for_that_lane(self, test: LoopTest) -> bool:
        """Whether all lanes take just the turns that the chosen one took before."""
        subjects = self.subjects.values()
        hoisted = (each for own in self._hoisted for each in operands_of(own))
        entering = {*self._inputs_of_test, *hoisted} - set(results_of(self._hoisted))
        altered = self.evidence.influences.follows_from(results_of(subjects))
        return (
            test.is_only_exit
            and self.code.blocks[self._entry].exit.op == Op.Branch
            and all(map(self._is_repeatable, subjects))
            and all(map(self._is_number, self._inputs_of_test))
            and altered.isdisjoint({*entering, ("runs", self._entry)})
        )

    def _renamed(self, statement: Statement) -> Statement:
        return statement._replace(words=with_ids(statement.op, statement.words, self._shared))

    def _is_inside(self, value: int) -> bool:
        return self.code.home.get(value) in self._cycle

    def _is_number(self, value: int) -> bool:
        return numbers.is_number(self.module, self.module.type_of[value])

    def _is_repeatable(self, statement: Statement) -> bool:
        """Whether it gives any lane what it gave the one whose inputs those are."""
        if statement.op == Op.Phi:
            return self.code.home[statement.words[1]] == self._loop.header
        if statement.op in (Op.Load, Op.AccessChain):
            path = self.code.path_of(statement.words[2 if statement.op == Op.Load else 1])
            is_constant = all(each.index_id in self.module.constants for each in path.levels)
            return path.storage == StorageClass.PushConstant and is_constant
        return statement.op in PURE and statement.op not in PICKS_LANE
