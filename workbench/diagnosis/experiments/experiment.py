"""What all experiments share: the guards that keep them safe, and ways to keep values alive."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from workbench.diagnosis.code import Key, Level, MemoryUse, key_of, pointer_place
from workbench.diagnosis.evidence import Evidence, results_of
from workbench.diagnosis.fallout import PICKS_LANE, Alteration, Fallout
from workbench.diagnosis.faults import FaultKind
from workbench.instrument import numbers
from workbench.instrument.accesses.images import TEXEL_ACCESSES, texel_bounds
from workbench.instrument.accesses.skipping import only_if
from workbench.instrument.blocks import BasicBlock, Routine, Statement
from workbench.instrument.launches import Extent, LaunchInfo
from workbench.instrument.pointers import Pointers
from workbench.instrument.ranges import IndexRanges
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.writer import Bool, Word, all_of
from workbench.khronos.spirv import BuiltIn, Decoration, Op, StorageClass
from workbench.spirv.source_map import SourcePlace

_SPARE_TURNS = 8
"""A limited loop may take so many times the turns that an average subgroup took."""
_FEWEST_TURNS = 64


class Experiment(Rewriter):
    """A pass that removes one cost from a shader, whose results are then worthless.

    A subclass names what it alters in `alteration`, and writes the instructions that are its
    `subjects` in `change`. This class guards all that the altered values reach. As it is, it
    changes nothing, and is the control.
    """

    name = "experiment"
    regroups_lanes: ClassVar[bool] = False
    """Whether it keeps only each invocation's work the same, and not each subgroup's."""
    copies = 1
    """How many times the work it does."""

    def __init__(
        self,
        evidence: Evidence,
        subjects: Iterable[Statement] = (),
        launch: LaunchInfo | None = None,
    ) -> None:
        super().__init__(evidence.code.data, launch or evidence.code.launch)
        self.evidence, self.code = evidence, evidence.code
        self.called = [*self.called, *self.code.callbacks]
        self.subjects: dict[Key, Statement] = {key_of(each): each for each in subjects}
        self.added: Extent | int | None = None
        """What its own binding gets: a stretch of the shader's buffers, or so many new bytes."""
        self.fallout = Fallout()
        self.retries: set[int] = set()
        """The labels of blocks that are meant to run less often in it."""
        self._zero: Word | None = None
        self._views: dict[tuple[int, bool], int] = {}
        self._limits: dict[int, tuple[bool, int]] = {}

    def alteration(self) -> Alteration:
        return Alteration()

    def change(self, statement: Statement) -> None:
        """Write what takes the place of one of its subjects."""
        raise NotImplementedError

    def guards(self) -> Fallout:
        return self.evidence.influences.fallout_of(self.alteration(), self.evidence.common_loops)

    def own_control(self) -> "Experiment | None":
        """The shader with what this adds and without its change, if that costs much by itself."""
        return OnlyGuards(self) if self.fallout.limited else None

    def rewritten(self) -> bytes:
        runs, subgroups = self.evidence.runs, self.code.launch.subgroup_count
        self.fallout = self.guards()
        for header, test in self.fallout.limited.items():
            most = _SPARE_TURNS * round(runs.get(header, 0) / subgroups) + _FEWEST_TURNS
            self._limits[test.block] = test.goes_on_if, min(most, 1 << 31)
        return super().rewritten()

    def enter_routine(self, routine: Routine) -> None:
        self._zero = self.new_zero()

    def take(self, statement: Statement) -> None:
        if key_of(statement) in self.subjects:
            self.change(statement)
        else:
            self.keep(statement)

    def keep(self, statement: Statement) -> None:
        """Write an instruction as it is, but for the guard that it may need."""
        (op, words, _), key = statement, key_of(statement)
        if key not in self.fallout.guarded:
            self.writer.emit(op, *words)
        elif op in PICKS_LANE:
            lanes = numbers.lane_count(self.module, self.module.type_of[words[2]])
            self.writer.emit(op, *words[:-1], self.below(words[-1], lanes).id)
        elif op in TEXEL_ACCESSES:
            self.write_within_image(statement)
        else:
            use = self.code.uses[key]
            self.write_at(statement, self.pointer_to(use, self.indices_of(use)))

    def leave(self, block: BasicBlock) -> None:
        if block.label not in self._limits:
            return
        (goes_on_if, most), turns = self._limits[block.label], self.writer.cell()
        condition, *rest = block.exit.words
        has_turns_left = turns.get() < most
        turns.set(turns.get() + has_turns_left.pick(1, 0))
        own = Bool(self.writer, condition)
        limited = own & has_turns_left if goes_on_if else own | ~has_turns_left
        block.exit = block.exit._replace(words=[limited.id, *rest])

    def new_zero(self) -> Word:
        """A 0 that no compiler can know to be one."""
        return self.built_in(BuiltIn.NumWorkgroups, 3)[0] - self.launch.groups[0]

    def zero(self) -> Word:
        """Such a 0, which the shader's function in hand made at its start."""
        assert self._zero is not None
        return self._zero

    def zero_from(self, use: MemoryUse) -> Word:
        """A 0 that takes an access's address to compute, which so stays alive and in order."""
        path, writer = use.path, self.writer
        if path.storage == StorageClass.PhysicalStorageBuffer:
            return numbers.halves_of(writer, use.pointer)[0] & self.zero()
        indices = [numbers.as_index(writer, each.index_id) for each in path.levels]
        return functools.reduce(operator.add, indices, writer.word(0)) & self.zero()

    def below(self, index: int, length: Word | int) -> Word:
        """An index, clamped to a length."""
        word = numbers.as_index(self.writer, index)
        return (word < length).pick(word, length - 1)

    def indices_of(self, use: MemoryUse) -> list[int]:
        """An access's indices, clamped if it must be guarded."""
        is_guarded = key_of(use.statement) in self.fallout.guarded
        return [self.clamped(e) if is_guarded else e.index_id for e in use.path.levels]

    def clamped(self, level: Level) -> int:
        if level.matrix:
            held = self.writer.compute(Op.CooperativeMatrixLengthKHR, level.matrix)
            return self.below(level.index_id, held).id
        known = self.constants.word(level.index_id)
        if level.length is None or (known is not None and 0 <= known < level.length):
            return level.index_id
        return self.below(level.index_id, level.length).id

    def pointer_to(self, use: MemoryUse, indices: Sequence[int], root: int | None = None) -> int:
        """A pointer like that of an access, with other indices or into another variable."""
        kind = self.module.type_of[use.pointer]
        return self.writer.value(Op.AccessChain, kind, root or use.path.root, *indices)

    def write_at(self, statement: Statement, pointer: int) -> None:
        """Write a load, a store or an atomic with another pointer."""
        words = list(statement.words)
        words[pointer_place(statement.op) or 0] = pointer
        self.writer.emit(statement.op, *words)

    def write_within_image(self, statement: Statement) -> None:
        """Write an access to a texel, which is skipped outside its image."""
        (op, words, _), writer = statement, self.writer
        at, options = TEXEL_ACCESSES[op]
        bounds = texel_bounds(writer, self._pointers, words[at], words[at + 1], words[options:])
        holds = all_of(each.index < each.limit for each in bounds)
        only_if(holds, statement, lambda own: writer.emit(op, *own))

    def added_item(self, kind: int, stride: int, index: Word, *, is_read_only: bool) -> int:
        """A pointer into its own binding, taken as an array of this type."""
        writer, storage = self.writer, StorageClass.StorageBuffer
        if (kind, is_read_only) not in self._views:
            view = writer.block_variable(
                writer.new_type(Op.TypeRuntimeArray, kind), stride, storage
            )
            writer.decorate(view, Decoration.DescriptorSet, 0)
            writer.decorate(view, Decoration.Binding, self.launch.free_binding)
            if is_read_only:
                writer.decorate(view, Decoration.NonWritable)
            self._views[kind, is_read_only] = view
        pointer, view = writer.type(Op.TypePointer, storage, kind), self._views[kind, is_read_only]
        return writer.value(Op.AccessChain, pointer, view, writer.id_of(0), index.id)

    @functools.cached_property
    def _pointers(self) -> Pointers:
        return Pointers(self.writer, self.constants, self.launch, IndexRanges(self))


class Redirecting(Experiment):
    """An experiment whose subjects are accesses, which it sends elsewhere and keeps in bounds."""

    def alteration(self) -> Alteration:
        uses = [self.code.uses[each] for each in self.subjects]
        written = (each.path for each in uses if each.statement.op != Op.Load)
        return Alteration(
            values=results_of(self.subjects.values()),
            memories={node for e in written for node in self.evidence.influences.memories_of(e)},
            safe=self.subjects,
        )


class OnlyGuards(Experiment):
    """The control for one experiment: the shader with its guards, and without its change."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment.evidence)
        self._guards = experiment.fallout

    def guards(self) -> Fallout:
        return self._guards


MakeExperiment = Callable[[], Experiment]
"""Making one reads the whole module, so that waits until it is to be built."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Suspect:
    """A cost that may be worth removing, with the experiment that tells."""

    kind: FaultKind
    place: SourcePlace | None
    change: str
    """What the experiment does, as in "With `change`, it takes less time"."""
    finding: str
    advice: str
    experiment: MakeExperiment
    variables: frozenset[str] = frozenset()
    """The memory that it is about."""
    is_joint: bool = False
    has_joint: bool = False
    """A joint suspect removes at once what those of its kind with `has_joint` remove singly."""
    spares_memory: bool = False
    """Whether it reads fewer bytes than any mend could. Its time is then held to the floor."""
