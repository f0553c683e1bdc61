"""The walk that every pass makes: each function is written anew, instruction by instruction."""

from collections.abc import Collection
from typing import ClassVar

from workbench.instrument.blocks import UNROLL, BasicBlock, Routine, Statement, called_from, parsed
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.numbers import as_index, lanes_of
from workbench.instrument.unrolling import unroll
from workbench.instrument.writer import Cell, Word, Writer
from workbench.khronos.spirv import CLASSES, BuiltIn, ExecutionModel, Op, StorageClass
from workbench.spirv.constants import Constants
from workbench.spirv.module import Instruction, Module, Words
from workbench.spirv.patching import words_of_text
from workbench.spirv.source_map import SourceMap

_TAKE_IMAGES = CLASSES["Image"]


class Rewriter:
    """A pass. Subclasses add code in `begin`, `end`, `enter_routine`, `enter`, `take`, `leave`."""

    name: ClassVar[str]
    follows: ClassVar[Collection[int]] = ()
    """Functions are inlined first, if they take pointers into these storage classes."""
    prepared_by: ClassVar[tuple[str, ...]] = ()
    """The optimiser's passes that run after inlining, and before it. With any, all is inlined."""
    is_optimized: ClassVar[bool] = True
    """Whether the shader's own passes come after it."""
    unrolls = True
    """Whether loops keep their requests to be unrolled."""
    unrolls_itself: ClassVar[bool] = False
    """Whether it then carries those out, where a driver would not. A loop loses its last test."""

    def __init__(self, data: bytes, launch: LaunchInfo) -> None:
        self.launch, self.module = launch, Module(data)
        self.lines = SourceMap(data, launch.files)
        head, self.routines = parsed(self.lines)
        self.writer = Writer(data, self.module, head)
        self.constants = Constants(self.module, launch.constants)
        self.entry = self.module.entry(launch.entry)[0]
        self.called = called_from(self.entry, self.routines)
        self.group: Cell = self.writer.cell()
        self.invocation: Cell = self.writer.cell()
        """The workgroup's number in the dispatch, and the invocation's in the workgroup."""
        self._inputs: list[int] = []
        self._sampled: dict[int, tuple[Words, int]] = {}

    def begin(self) -> None:
        """Write code that runs before the entry point."""

    def end(self) -> None:
        """Write code that runs after the entry point."""

    def enter_routine(self, routine: Routine) -> None:
        """Write code at the start of a function."""

    def enter(self, routine: Routine, block: BasicBlock) -> None:
        """Write code at the start of a block."""

    def take(self, statement: Statement) -> None:
        """Write an instruction from inside a block."""
        self.writer.emit(statement.op, *statement.words)

    def leave(self, block: BasicBlock) -> None:
        """Write code before a block's last instruction."""

    def rewritten(self) -> bytes:
        for routine in self.routines.values():
            if routine.id in self.called:
                self._rewrite(routine)
            else:
                self._copy(routine)
        self._enter_at(self.writer.define(self._main))
        return self.writer.finished()

    def built_in(self, which: int, lanes: int = 1) -> list[Word]:
        """Load a built-in input, as a word for each of its lanes."""
        variable, held = self.writer.built_in(which, lanes)
        self._inputs.append(variable)
        loaded = self.writer.value(Op.Load, held, variable)
        return [as_index(self.writer, each) for each in lanes_of(self.writer, loaded)]

    def number_in_dispatch(self) -> Word:
        return self.group.get() * self.launch.group_size + self.invocation.get()

    def _main(self) -> None:
        ids, (width, height, _) = self.built_in(BuiltIn.WorkgroupId, 3), self.launch.groups
        x, y, z = (each - first for each, first in zip(ids, self.launch.base, strict=True))
        self.group.set((z * height + y) * width + x)
        self.invocation.set(self.built_in(BuiltIn.LocalInvocationIndex)[0])
        self.begin()
        self.writer.call(self.entry)
        self.end()

    def _enter_at(self, main: int) -> None:
        """Make `main` the only entry point, with the modes of the one that it calls."""
        writer, head = self.writer, list[Instruction]()
        name = words_of_text(self.launch.entry)
        lists_all = self.module.version >= (1, 4)
        added = [
            v for v, kind in writer.variables.items() if lists_all or kind == StorageClass.Input
        ]
        for op, words in writer.head:
            if op == Op.EntryPoint:
                if list(words[: 2 + len(name)]) == [ExecutionModel.GLCompute, self.entry, *name]:
                    interface = dict.fromkeys([*words[2 + len(name) :], *self._inputs, *added])
                    head.append((op, [words[0], main, *name, *interface]))
            elif op not in (Op.ExecutionMode, Op.ExecutionModeId):
                head.append((op, words))
            elif words[0] == self.entry:
                head.append((op, [main, *words[1:]]))
        writer.head = head

    def _copy(self, routine: Routine) -> None:
        with self.writer.function(routine.opening):
            for block in routine.blocks.values():
                self.writer.emit(Op.Label, block.label)
                for each in filter(None, (*block.phis, *block.body, block.merge, block.exit)):
                    self.writer.emit(each.op, *each.words)

    def _rewrite(self, routine: Routine) -> None:
        """Write a function anew. If added code splits a block, phis get its last part."""
        writer, last_parts, phis = self.writer, {}, []
        with writer.function(routine.opening) as code:
            for index, block in enumerate(routine.blocks.values()):
                writer.emit(Op.Label, block.label)
                for phi in block.phis:
                    phis.append(words := list(phi.words))
                    code.append((Op.Phi, words))
                if block.heads_loop:
                    self._open_loop(block)
                if index == 0:
                    self.enter_routine(routine)
                self.enter(routine, block)
                for statement in block.body:
                    self.take(self._with_own_sampled_image(statement))
                self.leave(block)
                if block.merge and not block.heads_loop:
                    writer.emit(block.merge.op, *block.merge.words)
                writer.emit(block.exit.op, *block.exit.words)
                last_parts[block.label] = writer.block
            for words in phis:
                words[3::2] = [last_parts[parent] for parent in words[3::2]]
            if self.unrolls and self.unrolls_itself:
                unroll(code, routine, writer, self.constants)

    def _open_loop(self, header: BasicBlock) -> None:
        """Write a loop's merge instruction first, in the block that the loop jumps back to."""
        assert header.merge is not None
        merge, onward, control, *rest = header.merge.words
        body = self.writer.new_id()
        onward = body if onward == header.label else onward
        control = control if self.unrolls else control & ~UNROLL
        self.writer.emit(Op.LoopMerge, merge, onward, control, *rest)
        self.writer.go_on_at(body)

    def _with_own_sampled_image(self, statement: Statement) -> Statement:
        """Make a sampled image again if it was made in another block, which SPIR-V forbids."""
        op, words, _ = statement
        if op == Op.SampledImage:
            self._sampled[words[1]] = words, self.writer.block
        elif op in _TAKE_IMAGES and words[2] in self._sampled:
            (kind, _, *parts), block = self._sampled[words[2]]
            if block != self.writer.block:
                again = self.writer.new_id()
                self.take(Statement(Op.SampledImage, [kind, again, *parts], statement.place))
                for decoration, operands in self.module.decorations[words[2]].items():
                    self.writer.decorate(again, decoration, *operands)
                return statement._replace(words=[*words[:2], again, *words[3:]])
        return statement
