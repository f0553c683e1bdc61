"""The sanitizer's pass: it checks bounds, and tells of barriers and of what could race."""

import functools

from workbench.instrument import journal, numbers
from workbench.instrument.blocks import BasicBlock, Routine, Statement
from workbench.instrument.guarding import Access, Guard
from workbench.instrument.journal import StateLayout
from workbench.instrument.launches import Occasion
from workbench.instrument.sites import WRITING, Act, Site
from workbench.instrument.turns import Turns
from workbench.instrument.writer import Word
from workbench.khronos.spirv import BuiltIn, Capability, Op, Scope, StorageClass

_MOST_COMPARED = 64
"""Stored values of more scalars than this are taken to differ between invocations."""
_ONLY_ACQUIRES = 0x2


class Sanitizing(Guard):
    name = "sanitize"
    follows = (*Guard.follows, StorageClass.UniformConstant)  # So that images keep their names.

    def __init__(self, data: bytes, occasion: Occasion) -> None:
        self._tracks = _tracks(occasion)
        super().__init__(
            data, occasion, StateLayout(occasion, len(set(self._tracks.values())), traces=False)
        )
        self.initialized: set[str] = set()
        """The shared variables that start as zeros."""
        self._waiting: set[int] = set()
        """The functions that hold a barrier, or call one that does."""
        for function in self.called:
            if any(map(self._waits, self.routines[function].blocks.values())):
                self._waiting.add(function)
        self._turns = Turns(self.writer, self._waits)
        self._stamp = self.writer.cell()
        self._needs_subgroups = False

    def begin(self) -> None:
        super().begin()
        subgroup: Word | int = 0
        lane: Word | int = 0
        if self._needs_subgroups:
            self.writer.require(Capability.GroupNonUniform)
            (subgroup,) = self.built_in(BuiltIn.SubgroupId)
            (lane,) = self.built_in(BuiltIn.SubgroupLocalInvocationId)
        self.scribe.event(self.add_site(Site(Act.START)), address=lane, value=subgroup)

    def enter_routine(self, routine: Routine) -> None:
        super().enter_routine(routine)
        self._turns.enter_routine(routine)

    def enter(self, routine: Routine, block: BasicBlock) -> None:
        self._turns.enter(block)

    def take(self, statement: Statement) -> None:
        op, words, _ = statement
        if op == Op.FunctionCall and words[2] in self._waiting:
            with self._turns.calling(words[1]):
                super().take(statement)
            return
        if op == Op.MemoryBarrier:
            self.scribe.event(self._add_fence(Act.FENCE, statement))
        elif self._is_barrier(statement, Scope.Workgroup):
            self.scribe.event(self._add_fence(Act.BARRIER, statement), value=self._turns.now())
        elif self._is_barrier(statement, Scope.Subgroup):
            self._needs_subgroups = True
            self.writer.require(Capability.GroupNonUniformArithmetic)
            self._stamp.set(self._stamp.get().across_subgroup(Op.GroupNonUniformUMax) + 1)
            site = self._add_fence(Act.SUBGROUP_BARRIER, statement)
            leader = self.invocation.get().across_subgroup(Op.GroupNonUniformUMin)
            self.scribe.event(site, address=leader, value=self._stamp.get())
        super().take(statement)

    def observe(self, access: Access) -> None:
        spot = access.spot
        if access.site.shared:
            if self.module.variables[spot.root].initialized:
                self.initialized.add(spot.name)
            self._tell(access, None)
        elif spot.storage == StorageClass.PhysicalStorageBuffer:
            if self._tracks:
                is_watched = (
                    self.scribe.about(self.writer.word(access.location.home), journal.WATCHED) > 0
                )
                with self.writer.when(is_watched):
                    self._tell(access, 0)
        elif watched := [self._tracks[each] for each in spot.extents if each in self._tracks]:
            self._tell(access, watched[0])

    def _add_fence(self, act: Act, statement: Statement) -> int:
        scope, semantics = map(self.constants.integer, statement.words[-2:])
        orders = 0 if scope == Scope.Invocation or semantics & _ONLY_ACQUIRES else semantics
        is_wide = scope != Scope.Subgroup
        return self.add_site(Site(act, statement.place, orders=orders, orders_workgroup=is_wide))

    def _tell(self, access: Access, track: int | None) -> None:
        value: Word | int = 0
        if access.location.stride is not None:
            value, self._needs_subgroups = access.location.stride, True
        elif access.site.act == Act.WRITE:
            value = self._digest(access.value)
        self.scribe.event(
            self.add_site(access.site),
            home=access.location.home,
            address=access.location.address,
            value=value,
            track=track,
            writes=access.site.act in WRITING,
            hashes_value=access.location.stride is not None,
        )

    def _digest(self, value: int | None) -> Word:
        """Equal for equal values."""
        module = self.module
        if value is None or numbers.scalars_in(module, module.type_of[value]) > _MOST_COMPARED:
            return self.invocation.get()
        words = numbers.all_bits_of(self.writer, value)
        return functools.reduce(lambda so_far, word: so_far.mixed_with(0) + word, words)

    def _is_barrier(self, statement: Statement, scope: int) -> bool:
        op, words, _ = statement
        return op == Op.ControlBarrier and self.constants.integer(words[0]) == scope

    def _waits(self, block: BasicBlock) -> bool:
        return any(
            self._is_barrier(each, Scope.Workgroup)
            or (each.op == Op.FunctionCall and each.words[2] in self._waiting)
            for each in block.body
        )


def _tracks(occasion: Occasion) -> dict[int, int]:
    """The track of each extent that can be raced on.

    Where the shader picks among extents as it runs, they cannot be told apart, and all are on one.
    """
    written = {index: each.buffer for index, each in enumerate(occasion.extents) if each.written}
    if occasion.addressed or any(len(each) > 1 for each in occasion.bound.values()):
        return dict.fromkeys(written, 0)
    buffers = list(dict.fromkeys(written.values()))
    return {index: buffers.index(buffer) for index, buffer in written.items()}
