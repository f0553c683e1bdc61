"""A pass that gives a module subgroups of any size, whatever the device's own are.

Lanes pass their operands through shared memory, between barriers. So each function with a subgroup
operation or a barrier in it is linearized, and the whole workgroup runs those instructions.
"""

from collections.abc import Iterable
from typing import NamedTuple

from workbench.instrument.blocks import DONT_UNROLL, Routine, called_from, parsed
from workbench.instrument.numbers import as_index
from workbench.instrument.operands import with_ids
from workbench.instrument.subgroups import operations
from workbench.instrument.subgroups.exchanging import LaneExchange
from workbench.instrument.subgroups.lane_values import from_words, word_count
from workbench.instrument.subgroups.linearizing import (
    RETURNED,
    Collective,
    Guarded,
    Linearized,
    Repeated,
    Segment,
    leaves_of,
)
from workbench.instrument.subgroups.spilling import Crossings, Spills
from workbench.instrument.subgroups.uses import refuse_what_cannot_be_emulated, scope_places
from workbench.instrument.writer import Bool, Cell, Writer
from workbench.khronos.spirv import (
    TYPED,
    BuiltIn,
    Capability,
    Decoration,
    ExecutionMode,
    Op,
    Scope,
    StorageClass,
)
from workbench.spirv.constants import Constants
from workbench.spirv.module import ACCESS_CHAINS, Instruction, Module, Words, name_in
from workbench.spirv.patching import words_of_text
from workbench.spirv.source_map import SourceMap

_DECORATING = (Op.Decorate, Op.DecorateId, Op.DecorateString)
_REPLACED_CAPABILITIES = ("GroupNonUniform", "SubgroupBallot", "SubgroupVote")
_REPLACED_EXTENSIONS = [
    list(words_of_text(f"SPV_KHR_{each}"))
    for each in ("shader_ballot", "subgroup_vote", "subgroup_rotate")
]


class EmulationRequest(NamedTuple):
    """The pipeline that a module is to become."""

    entry: str
    constants: tuple[tuple[int, bytes], ...]
    invocations: int
    """Those of one workgroup."""
    subgroup_size: int
    shared_bytes: int
    """What the module uses as it is."""
    max_shared_bytes: int
    on_cpu: bool


def with_emulated_subgroups(data: bytes, request: EmulationRequest) -> bytes:
    """The module without any subgroup code. Raises `UnsupportedError` with what prevents that."""
    return _Emulation(data, request).rewritten()


class _Emulation:
    def __init__(self, data: bytes, request: EmulationRequest) -> None:
        self._request = request
        self._module = module = Module(data)
        head, self._routines = parsed(SourceMap(data, ()))
        self._writer = writer = Writer(data, module, head)
        self._constants = Constants(module, dict(request.constants))
        self._entry = module.entry(request.entry)[0]
        refuse_what_cannot_be_emulated(module, self._entry, self._constants)
        size, invocations = request.subgroup_size, request.invocations
        self._lanes = operations.EmulatedLanes(writer, self._constants, size, invocations)
        self._stand_ins = {
            variable: writer.variable(module.held_by(variable), StorageClass.Private)
            for variable in module.variables
            if module.decoration(variable, Decoration.BuiltIn) in operations.BUILT_INS
        }
        """For each subgroup built-in, the private variable that takes its place."""
        self._redirected = set(self._stand_ins.values())
        """Those variables, and the pointers into them."""
        self._index, self._index_type = writer.built_in(BuiltIn.LocalInvocationIndex)
        self._caller_is_active: Cell = writer.cell()
        self._linearized: set[int] = set()
        self._exchange: LaneExchange | None = None
        code = list(module.reachable(self._entry))
        widths = [
            word_count(module, words[0]) for op, words in code if op in operations.ACROSS_LANES
        ]
        if widths or any(map(self._is_subgroup_barrier, code)):
            room = request.shared_bytes, request.max_shared_bytes
            self._exchange = LaneExchange(writer, invocations, max(widths, default=1), *room)
            for function in called_from(self._entry, self._routines):
                if any(self._is_collective(*each) for each in module.functions[function]):
                    self._linearized.add(function)

    def rewritten(self) -> bytes:
        named = {word for _, words in self._module.reachable(self._entry) for word in words}
        for routine in self._routines.values():
            if routine.id in self._linearized:
                self._linearize(routine)
            elif routine.id == self._entry or routine.id in named:
                self._copy(routine)
        self._writer.head = list(self._head())
        return self._writer.finished()

    def _is_subgroup_barrier(self, instruction: Instruction) -> bool:
        op, words = instruction
        return op == Op.ControlBarrier and self._constants.integer(words[0]) == Scope.Subgroup

    def _is_collective(self, op: int, words: Words) -> bool:
        if op == Op.FunctionCall:
            return words[2] in self._linearized
        return op == Op.ControlBarrier or op in operations.ACROSS_LANES

    def _begin(self) -> None:
        """Write what the entry point starts with."""
        module, writer = self._module, self._writer
        self._lanes.index.set(
            as_index(writer, writer.value(Op.Load, self._index_type, self._index))
        )
        for variable, stand_in in self._stand_ins.items():
            words = self._lanes.built_in(module.decorations[variable][Decoration.BuiltIn][0])
            writer.emit(Op.Store, stand_in, from_words(writer, module.held_by(variable), words))
        self._caller_is_active.set(1)
        if self._exchange:
            self._exchange.begin()

    def _copy(self, routine: Routine) -> None:
        with self._writer.function(routine.opening):
            for index, block in enumerate(routine.blocks.values()):
                self._writer.emit(Op.Label, block.label)
                if index == 0 and routine.id == self._entry:
                    self._begin()
                for each in filter(None, (*block.phis, *block.body, block.merge, block.exit)):
                    self._write(*self._adapted(each.op, each.words))

    def _linearize(self, routine: Routine) -> None:
        writer, returned = self._writer, routine.opening[0][1][0]
        for block in routine.blocks.values():
            block.body = [e._replace(words=self._adapted(e.op, e.words)[1]) for e in block.body]
        with writer.function(routine.opening):
            writer.emit(Op.Label, writer.new_id())
            if routine.id == self._entry:
                self._begin()
            spills = Spills(writer, self._constants)
            flat = Linearized(writer, routine, self._constants, spills, self._is_collective)
            pieces = [
                each.code if isinstance(each, Guarded) else [each.instruction]
                for each in leaves_of(flat.segments)
            ]
            flat.next_block.set((self._caller_is_active.get() > 0).pick(routine.entry, RETURNED))
            self._write_segments(flat.segments, flat.next_block, Crossings(writer, spills, pieces))
            if returned == writer.void:
                writer.emit(Op.Return)
            else:
                writer.emit(Op.ReturnValue, spills.load("result", returned))

    def _write_segments(
        self, segments: list[Segment], next_block: Cell, crossings: Crossings
    ) -> None:
        writer = self._writer
        for each in segments:
            if isinstance(each, Repeated):
                self._write_loop(each, next_block, crossings)
                continue
            active = next_block.get().equals(each.label)
            if isinstance(each, Collective):
                self._write_collective(*crossings.fetched([each.instruction])[0], active)
                if crossings.is_needed(each.instruction):
                    with writer.when(active):  # One that has left a loop keeps its last result.
                        crossings.keep(each.instruction)
                continue
            with writer.when(active):
                for instruction in crossings.fetched(each.code):
                    self._write(*instruction)
                    crossings.keep(instruction)

    def _write_loop(self, loop: Repeated, next_block: Cell, crossings: Crossings) -> None:
        writer = self._writer
        header, inside, onward, after = (writer.new_id() for _ in range(4))
        writer.go_on_at(header)
        writer.emit(Op.LoopMerge, after, onward, DONT_UNROLL)
        writer.go_on_at(inside)
        self._write_segments(loop.segments, next_block, crossings)
        again = next_block.get().equals(loop.label)
        if self._exchange and any(isinstance(e, Collective) for e in leaves_of(loop.segments)):
            again = self._exchange.holds_anywhere(again)
        writer.go_on_at(onward)
        writer.emit(Op.BranchConditional, again.id, header, after)
        writer.emit(Op.Label, after)

    def _write_collective(self, op: int, words: Words, active: Bool) -> None:
        if op == Op.FunctionCall:
            self._caller_is_active.set(active.pick(1, 0))
        if op in operations.ACROSS_LANES:
            assert self._exchange is not None
            result = self._lanes.across_lanes(op, words, active, self._exchange)
            op, words = Op.CopyObject, [*words[:2], result]
        self._writer.emit(op, *words)

    def _write(self, op: int, words: Words) -> None:
        if op in operations.ON_MASKS:
            op, words = Op.CopyObject, [*words[:2], self._lanes.on_mask(op, words)]
        self._writer.emit(op, *words)

    def _adapted(self, op: int, words: Words) -> Instruction:
        """An instruction with the built-ins' stand-ins, and the workgroup for a subgroup scope."""
        writer, changed = self._writer, with_ids(op, words, self._stand_ins)
        if op in (*ACCESS_CHAINS, Op.CopyObject) and changed[2] in self._redirected:
            pointee = self._module.pointee(words[1])
            changed[0] = writer.type(Op.TypePointer, StorageClass.Private, pointee)
            self._redirected.add(words[1])
        # A CPU runs a workgroup on one thread, so its memory needs no wider scope. And lavapipe 22
        # waits at a workgroup's memory barrier, which goes wrong in a divergent loop.
        if self._request.on_cpu and op != Op.ControlBarrier:
            return op, changed
        for at in scope_places(op, words):
            if self._constants.integer(words[at]) == Scope.Subgroup:
                changed[at] = writer.id_of(Scope.Workgroup)
        return op, changed

    def _head(self) -> Iterable[Instruction]:
        """The declarations, without other entry points and without what is no longer used."""
        writer, name = self._writer, list(words_of_text(self._request.entry))
        before = (each for code in self._module.functions.values() for each in code)
        gone = {*self._routines, *_results(before), *self._stand_ins} - _results(writer.functions)
        for op, words in writer.head:
            if op == Op.EntryPoint:
                if list(words[1 : 2 + len(name)]) == [self._entry, *name]:
                    added = writer.variables if self._module.version >= (1, 4) else ()
                    listed = dict.fromkeys([*words[2 + len(name) :], self._index, *added])
                    yield op, [*words[:2], *name, *(each for each in listed if each not in gone)]
            elif self._is_still_needed(op, words, gone):
                yield op, words

    def _is_still_needed(self, op: int, words: Words, gone: set[int]) -> bool:
        if op in (Op.ExecutionMode, Op.ExecutionModeId):
            is_moot = words[1] == ExecutionMode.SubgroupUniformControlFlowKHR
            return words[0] == self._entry and not is_moot
        if op == Op.Capability:
            return not name_in(Capability, words[0]).startswith(_REPLACED_CAPABILITIES)
        if op == Op.Extension:
            return list(words) not in _REPLACED_EXTENSIONS
        if op in _DECORATING:
            return words[0] not in gone
        return op != Op.Variable or words[1] not in gone


def _results(code: Iterable[Instruction]) -> set[int]:
    return {words[1] for op, words in code if op in TYPED}
