"""The pass that reads the shader clock wherever the code passes from one region to another."""

import functools
import operator
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePath
from typing import NamedTuple

from workbench.errors import ArgumentError, UnsupportedError
from workbench.instrument.blocks import BasicBlock, Routine, Statement
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.writer import AddedBuffer, Cell, Word
from workbench.khronos.spirv import Capability, Op, Scope

BINS = 1024
"""Subgroups add their ticks to one of so many rows. A row has two words for each region."""
_MARK = re.compile(r"//\s*wb:(region|end)\b(.*)")


class Marked(NamedTuple):
    name: str
    file: str
    first_line: int
    last_line: int


def regions_in(texts: Mapping[str, str]) -> list[Marked]:
    """The regions that are marked in these sources. Each comes before those around it."""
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
        if opened:
            name, line = opened[-1]
            raise ArgumentError(f"{PurePath(file).name}:{line}: the region {name} has no wb:end.")
    return found


class Clocking(Rewriter):
    """Counts each region's ticks. Region 0 is all unmarked code; a function's is its caller's."""

    name = "regions"

    def __init__(self, data: bytes, launch: LaunchInfo) -> None:
        if launch.clock_scope is None:
            raise UnsupportedError("The device has no shader clock (VK_KHR_shader_clock).")
        super().__init__(data, launch)
        self.marked = regions_in(self.lines.texts)
        in_order = sorted(self.marked, key=lambda each: (each.file, each.first_line))
        self.names = list(dict.fromkeys(each.name for each in in_order))
        self.entered: set[str] = set()
        """The regions that hold any code."""
        writer = self.writer
        writer.require(Capability.ShaderClockKHR, extension="SPV_KHR_shader_clock")
        writer.require(Capability.GroupNonUniform, Capability.GroupNonUniformArithmetic)
        self._scope = launch.clock_scope
        self._table = AddedBuffer(writer, launch.free_binding)
        self._current, self._since = writer.cell(), writer.cell()
        self._ticks = [writer.cell() for _ in range(len(self.names) + 1)]
        self._switching = writer.define(self._write_switch, 1)
        self._meeting = writer.define(self._write_meeting)
        self._marked_routines: set[int] = set()
        """The functions that hold a region, or call one that does."""
        for function in self.called:
            if any(self._passes_marks(each, 0) for each in self.routines[function].blocks.values()):
                self._marked_routines.add(function)
        self._meetings: set[int] = set()
        """The blocks where lanes come together that may have been in different regions."""
        self._ends: set[int] = set()
        """The blocks that end a branch, a loop or a loop's turn, of those begun so far."""
        self._resuming: set[int] = set()
        """The blocks whose lanes may have waited for others that they will not meet next."""
        self._callers: Cell | None = None
        self._region: int | None = 0
        """The one that the code in hand is in; None where that depends on the way it came."""
        self._starts: dict[int, int | None] = {}
        self._arriving: dict[int, set[int | None]] = {}
        """By a block's label: the region that it starts in, and those that it is entered from."""

    def begin(self) -> None:
        self._since.set(self._clock())

    def end(self) -> None:
        writer = self.writer
        writer.call(self._meeting)
        ticks = [each.get() for each in self._ticks]
        with writer.when(writer.truth(Op.GroupNonUniformElect, writer.id_of(Scope.Subgroup))):
            row = (self.group.get() & BINS - 1) * (2 * len(ticks))
            for region, own in enumerate(ticks):
                before = self._table.atomic(Op.AtomicIAdd, row + 2 * region, own)
                with writer.when(before + own < before):
                    self._table.atomic(Op.AtomicIAdd, row + (2 * region + 1), 1)

    def enter_routine(self, routine: Routine) -> None:
        self._callers = self.writer.local_cell()
        self._callers.set(self._current.get())
        self._arriving = defaultdict(set, {routine.entry: {0}})

    def enter(self, routine: Routine, block: BasicBlock) -> None:
        """Find the region that a block starts in. All ways to it are known, but a loop's back."""
        if block.label in self._resuming:
            self._since.set(self._clock())
        arriving = self._arriving[block.label]
        self._routine, self._region = routine, next(iter(arriving)) if len(arriving) == 1 else None
        if (start := self._starts.get(block.label)) is not None:
            self._region = start
        if block.heads_loop and block.merge:
            self._go_to(self._region_of(block.merge))
        self._starts[block.label] = self._region
        if block.label in self._meetings:
            self.writer.call(self._meeting)

    def take(self, statement: Statement) -> None:
        if statement.op != Op.Variable and statement.place is not None:
            self._go_to(self._region_of(statement))
        # A CPU runs a workgroup's subgroups in turn, so at a barrier the clock tells of the others.
        pauses = statement.op == Op.ControlBarrier and self.launch.on_cpu
        if pauses:
            self.writer.call(self._switching, self._current.get())
        super().take(statement)
        if pauses:
            self._since.set(self._clock())
        if statement.op == Op.FunctionCall and statement.words[2] in self._marked_routines:
            self.writer.call(self._meeting)

    def leave(self, block: BasicBlock) -> None:
        if block.merge is not None:
            self._plan_meeting(block, block.merge)
            if block.exit.op == Op.BranchConditional and not block.heads_loop:
                self._plan_parting(block, block.merge)
        following = self._routine.successors(block)
        if not following:
            self._go_to(0)
        for label in following:
            if (start := self._starts.get(label)) is not None:
                self._go_to(start)
        for label in following:
            self._arriving[label].add(self._region)

    def _plan_meeting(self, header: BasicBlock, merge: Statement) -> None:
        """Have lanes leave a branch's regions before they wait for the other lanes."""
        routine, region, after = self._routine, self._region_of(merge), merge.words[0]
        # After a `continue`, it waits at the end of the loop's turn.
        ends = set(merge.words[: 2 if header.heads_loop else 1]) - {header.label}
        self._ends |= ends
        inside = routine.before(header.label, after) - {header.label}
        if any(self._passes_marks(routine.blocks[each], region) for each in inside):
            self._go_to(region)
            self._starts |= dict.fromkeys(ends, region)
            self._meetings |= ends

    def _plan_parting(self, header: BasicBlock, merge: Statement) -> None:
        """Stop the clock for the wait at an `if` of which one side may jump away.

        A device may run either side first, so no meeting at its end can take the wait off a region.
        """
        routine, region = self._routine, self._region_of(merge)
        if routine.id not in self._marked_routines:
            return
        sides, waiting = set(routine.successors(header)), set()
        for side in sides - self._ends:
            blocks = [routine.blocks[each] for each in routine.before(side, *self._ends)]
            reached = self._ends & {label for e in blocks for label in routine.successors(e)}
            if merge.words[0] not in reached and reached <= self._meetings:
                is_marked = any(self._passes_marks(each, region) for each in blocks)
                waiting |= sides - (self._ends - {merge.words[0]}) if is_marked else {side}
        if waiting:
            self.writer.call(self._switching, self._current.get())
            self._resuming |= waiting

    def _passes_marks(self, block: BasicBlock, region: int) -> bool:
        """Whether any of its code is in another region than this."""
        return any(
            (each.place and each.op != Op.Variable and self._region_of(each) != region)
            or (each.op == Op.FunctionCall and each.words[2] in self._marked_routines)
            for each in block.body
        )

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

    def _write_meeting(self) -> None:
        """Take off the current region the time that lanes waited for others that were elsewhere."""
        current = self._current.get()
        self.writer.call(self._switching, current)
        own = [each.get() for each in self._ticks]
        rest = functools.reduce(operator.add, own).across_subgroup(Op.GroupNonUniformUMax)
        longest = [each.across_subgroup(Op.GroupNonUniformUMax) for each in own]
        for number, ticks in enumerate(longest):
            elsewhere = current.equals(number).pick(0, ticks)
            rest = (elsewhere < rest).pick(rest - elsewhere, 0)
        for number, cell in enumerate(self._ticks):
            cell.set(current.equals(number).pick(rest, longest[number]))
