"""The pass that reads the shader clock wherever the code passes from one region to another."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePath
from typing import NamedTuple

from workbench.instrument.blocks import BasicBlock, Routine, Statement
from workbench.instrument.launches import Occasion
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.writer import AddedBuffer, Cell, Word
from workbench.khronos.spirv import Capability, Op, Scope
from workbench.model.errors import ArgumentError

BINS = 1024
"""Subgroups add their ticks to one of so many rows. A row has two words for each region."""
_MARK = re.compile(r"//\s*wb:(region|end)\b(.*)")


class Marked(NamedTuple):
    name: str
    file: str
    first_line: int
    last_line: int


def regions_in(texts: Mapping[str, str]) -> list[Marked]:
    """A region comes before those around it."""
    found = []
    for file, text in texts.items():
        opened: list[tuple[str, int]] = []
        for line, content in enumerate(text.split("\n"), 1):
            if not (mark := _MARK.search(content)):
                continue
            where, has_code = f"{PurePath(file).name}:{line}", bool(content[: mark.start()].strip())
            if mark[1] == "end" and not opened:
                raise ArgumentError(f"{where}: this wb:end has no wb:region before it.")
            if mark[1] == "end":
                name, first = opened.pop()
                found.append(Marked(name, file, first, line))
            elif mark[2].strip():
                opened.append((mark[2].strip(), line + has_code))
            else:
                raise ArgumentError(f"{where}: a region needs a name, as in // wb:region load.")
        for name, line in opened:
            raise ArgumentError(f"{PurePath(file).name}:{line}: the region {name} has no wb:end.")
    return found


class Clocking(Rewriter):
    """Region 0 is all that is outside the marked ones. A function's code is in its caller's."""

    def __init__(self, data: bytes, occasion: Occasion, by_device: bool) -> None:
        super().__init__(data, occasion)
        self.marked = regions_in(self.lines.texts)
        in_order = sorted(self.marked, key=lambda each: (each.file, each.first_line))
        self.names = list(dict.fromkeys(each.name for each in in_order))
        self.entered: set[str] = set()
        """The regions that hold any code."""
        writer = self.writer
        writer.require(Capability.ShaderClockKHR, extension="SPV_KHR_shader_clock")
        writer.require(Capability.GroupNonUniform, Capability.GroupNonUniformArithmetic)
        self._scope = Scope.Device if by_device else Scope.Subgroup
        self._table = AddedBuffer(writer, occasion.free_binding)
        self._current, self._since = writer.cell(), writer.cell()
        self._ticks = [writer.cell() for _ in range(len(self.names) + 1)]
        self._switching = writer.define(self._write_switch, 1)
        self._callers: Cell | None = None
        self._region: int | None = 0
        """The one that the code in hand is in; None where that depends on the way it came."""
        self._starts: dict[int, int | None] = {}
        self._arriving: dict[int, set[int | None]] = {}
        """By a block's label: the region that it starts in, and those that it is entered from."""

    def begin(self) -> None:
        self._since.set(self._clock())

    def end(self) -> None:
        """A lane that skips a region waits while the others run it, and takes that for outside."""
        writer = self.writer
        writer.call(self._switching, 0)
        outside, *inside = (each.get() for each in self._ticks)
        ticks = [outside.across_subgroup(Op.GroupNonUniformUMin)]
        ticks += [each.across_subgroup(Op.GroupNonUniformUMax) for each in inside]
        with writer.when(writer.truth(Op.GroupNonUniformElect, writer.id_of(Scope.Subgroup))):
            row = (self.group.get() & BINS - 1) * (2 * len(ticks))
            for region, own in enumerate(ticks):
                before = self._table.atomic(Op.AtomicIAdd, row + 2 * region, own)
                with writer.when(before + own < before):
                    self._table.atomic(Op.AtomicIAdd, row + (2 * region + 1), 1)

    def enter_routine(self, routine: Routine) -> None:
        self._callers = self.writer.local_cell()
        self._callers.set(self._current.get())
        self._arriving = defaultdict(set, {next(iter(routine.blocks)): {0}})

    def enter(self, routine: Routine, block: BasicBlock) -> None:
        """Blocks come after those that lead to them, but for the jump back to a loop's header."""
        arriving = self._arriving[block.label]
        self._routine, self._region = routine, next(iter(arriving)) if len(arriving) == 1 else None
        if block.heads_loop and block.merge:
            self._go_to(self._region_of(block.merge))
        self._starts[block.label] = self._region

    def take(self, statement: Statement) -> None:
        if statement.op != Op.Variable and statement.place is not None:
            self._go_to(self._region_of(statement))
        # A CPU runs a workgroup's subgroups in turn, so at a barrier the clock tells of the others.
        pauses = statement.op == Op.ControlBarrier and self.occasion.on_cpu
        if pauses:
            self.writer.call(self._switching, self._current.get())
        super().take(statement)
        if pauses:
            self._since.set(self._clock())

    def leave(self, block: BasicBlock) -> None:
        following = self._routine.successors(block)
        if not following:
            self._go_to(0)
        for label in following:
            if (start := self._starts.get(label)) is not None:
                self._go_to(start)
        for label in following:
            self._arriving[label].add(self._region)

    def _region_of(self, statement: Statement) -> int:
        place = statement.place
        for name, file, first, last in self.marked:
            if place and place.file == file and first <= place.line <= last:
                self.entered.add(name)
                return self.names.index(name) + 1
        return 0

    def _go_to(self, region: int) -> None:
        assert self._callers is not None
        if region != self._region:
            self._region = region
            self.writer.call(self._switching, region or self._callers.get())

    def _clock(self) -> Word:
        writer = self.writer
        pair = writer.value(
            Op.ReadClockKHR, writer.vector(writer.uint, 2), writer.id_of(self._scope)
        )
        return writer.compute(Op.CompositeExtract, pair, 0)

    def _write_switch(self, region: Word) -> None:
        now, current = self._clock(), self._current.get()
        spent = now - self._since.get()
        for number, ticks in enumerate(self._ticks):
            ticks.set(ticks.get() + current.equals(number).pick(spent, 0))
        self._since.set(now)
        self._current.set(region)
