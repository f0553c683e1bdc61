"""The trace's pass: it tells of every block and every access, and counts bytes and FLOPs."""

from collections import Counter
from typing import Literal, NamedTuple

from workbench.instrument.accesses import callbacks
from workbench.instrument.accesses.guarding import Access, Guard, TexelAccess
from workbench.instrument.accesses.images import SAMPLINGS
from workbench.instrument.accesses.texels import TexelMarks
from workbench.instrument.blocks import BasicBlock, Routine, Statement
from workbench.instrument.flops import Flops
from workbench.instrument.journal import SECTOR_BYTES, StateLayout
from workbench.instrument.launches import Occasion
from workbench.instrument.pointers import Spot
from workbench.instrument.shapes import joined
from workbench.instrument.sites import READING, WRITING, Act, Site
from workbench.instrument.turns import Turns
from workbench.instrument.writer import Word
from workbench.khronos.spirv import Decoration, Op, StorageClass
from workbench.spirv.module import name_in
from workbench.spirv.source_map import SourcePlace
from workbench.tracer.passes.rows import RowFinder, SharedArray
from workbench.tracer.passes.splits import Splits


class BlockFacts(NamedTuple):
    site: int
    lines: Counter[SourcePlace | None]
    """How many instructions each line has in it."""


class Gap(NamedTuple):
    """A kind of instruction whose work cannot be counted."""

    figure: Literal["bytes", "flops"]
    cause: str


class Tracing(Guard):
    name = "trace"
    unrolls_itself = False  # Every test of a loop counts.

    def __init__(self, data: bytes, occasion: Occasion) -> None:
        # Each binding has a track, and all that is reached by address the last.
        self._tracks = {extents: track for track, extents in enumerate(occasion.bound.values())}
        tracks = len(occasion.bound) + bool(occasion.addressed)
        super().__init__(data, occasion, StateLayout(occasion, tracks, traces=True))
        self.blocks: dict[int, BlockFacts] = {}
        """By label, for those that tell when they run."""
        self._turns = Turns(self.writer, lambda _: True)
        self._ends_of_loops: set[int] = set()
        self._arms: set[int] = set()
        self.gaps: list[Gap] = []
        """The state tells which of them were met."""
        self.unmodelled: dict[str, None] = {}
        """The buffers and shared variables that cooperative matrices or vectors reach."""
        self.arrays: dict[int, SharedArray | None] = {}
        """For each site in shared memory, the array that it has one element of, if any."""
        self._flops = Flops(self.module, self.constants, occasion)
        self._rows = RowFinder(self)
        self._splits = Splits(self)
        self._marks = TexelMarks(self.writer, self.pointers, self.scribe, occasion)
        self._direct = [each for each in self.called if each not in self.called_back]
        self._is_called_back = False
        """Whether the driver calls the function in hand. Then only its bytes are counted."""

    def rewritten(self) -> bytes:
        data = super().rewritten()
        self.called = self._direct  # The others have no blocks that tell when they run.
        return data

    def enter_routine(self, routine: Routine) -> None:
        super().enter_routine(routine)
        self._is_called_back = routine.id in self.called_back
        self._turns.enter_routine(routine)
        self._marks.parameters_of(routine)
        self._ends_of_loops = {end for loop in routine.loops for end in (loop.merge, loop.onward)}
        self._arms = {
            arm
            for block in routine.blocks.values()
            if block.merge and not block.heads_loop
            for arm in routine.successors(block)
            if arm != block.merge.words[0]
        }

    def enter(self, routine: Routine, block: BasicBlock) -> None:
        if self._is_called_back:
            return
        self._turns.enter(block)
        self._splits.interrupt()
        code = [each for each in block.body if each.op != Op.Variable]
        if self._stands_alone(block):
            code.append(block.exit)
        if code or block.label in self._ends_of_loops:
            site = self.add_site(Site(Act.BLOCK))
            self.blocks[block.label] = BlockFacts(site, Counter(e.place for e in code))
            self.scribe.event(site, value=self._turns.now())
        if flops := sum(map(self._flops.of, code)):
            self.scribe.add_flops(flops)

    def take(self, statement: Statement) -> None:
        if statement.op in (Op.ControlBarrier, Op.MemoryBarrier):
            self._splits.interrupt()
        if callback := callbacks.callback_of(statement):
            self._count_callback(statement, callback)
        if statement.op == Op.FunctionCall:
            self._pass_images(statement)
            with self._turns.calling(statement.words[1]):
                super().take(statement)
        else:
            super().take(statement)
        # Counting ends the block, which a sampled image must share with its use.
        if statement.op in SAMPLINGS and (image := self._image(statement.words[2])):
            self.scribe.count_sample(image)

    def observe(self, access: Access) -> None:
        site, spot, track = access.site, access.spot, None
        if not site.pieces:
            return
        if not site.shared:
            self._mark(access)
            track = self._tracks.get(spot.extents, self.layout.tracks - 1)
        if site.tile is not None or access.is_scattered or self._is_called_back:
            self.unmodelled[spot.name] = None
        elif not self._is_uniform_block(access):
            whole = self._splits.whole_of(site, self.pointers.chain(access.pointer))
            number, turn = self.add_site(site._replace(whole=whole)), self._turns.now()
            if site.shared:
                self.arrays[number] = self._rows.array_at(access.pointer, self.pointers)
            self.scribe.event(
                number,
                home=access.location.home,
                address=access.location.address,
                value=turn,
                track=track,
            )

    def observe_texel(self, access: TexelAccess) -> None:
        if image := self._image(access.image):
            for written, acts in ((False, READING), (True, WRITING)):
                if access.act in acts:
                    self.scribe.mark_bit(self._marks.number_of(image, access.bounds), written)

    def overlook(self, statement: Statement, spot: Spot) -> None:
        self.unmodelled[spot.name] = None
        if spot.storage != StorageClass.Workgroup:
            self._meet(Gap("bytes", f"Op{name_in(Op, statement.op)} reaches a buffer"))

    def _meet(self, gap: Gap) -> None:
        if gap not in self.gaps:
            self.gaps.append(gap)
        self.scribe.meet_gap(self.gaps.index(gap))

    def _image(self, value: int) -> Word | None:
        """The index of an image that is accessed. Where that cannot be told, bytes are missing."""
        index = self._marks.index_of(self.pointer_behind(value))
        if index is None:
            self._meet(Gap("bytes", "an image is chosen in a way that cannot be followed"))
        return index

    def _pass_images(self, call: Statement) -> None:
        cells = self._marks.parameters_of(self.routines[call.words[2]])
        for cell, argument in zip(cells, call.words[3:], strict=True):
            if cell and (index := self._image(argument)):
                cell.set(index)

    def _count_callback(self, statement: Statement, callback: callbacks.Callback) -> None:
        function = f"the function that Op{name_in(Op, statement.op)} calls"
        each = callbacks.flops_of_call(callback.function, self, self._flops, self._direct)
        if each is None:
            self._meet(Gap("flops", f"{function} computes under a branch"))
        else:
            elements = self._flops.scalars_in(self.module.type_of[callback.matrix])
            self.scribe.add_flops(each * elements)

    def _stands_alone(self, block: BasicBlock) -> bool:
        """Whether its last instruction is a statement of the source, and not just a way on."""
        op, words, _ = block.exit
        if op == Op.Branch:  # A break or a continue, but not the end of a loop's body.
            return words[0] in self._ends_of_loops and block.label in self._arms
        return op != Op.Unreachable

    def _is_uniform_block(self, access: Access) -> bool:
        """Before SPIR-V 1.3 a storage buffer is of the class Uniform too."""
        if access.spot.storage != StorageClass.Uniform:
            return False
        held = self.module.held_by(access.spot.root)
        held = held if access.spot.element is None else self.module.types[held][1][0]
        return self.module.decoration(held, Decoration.BufferBlock) is None

    def _mark(self, access: Access) -> None:
        writer, site, (home, address, _, stride) = self.writer, access.site, access.location
        extent = writer.word(home)
        for written, acts in ((False, READING), (True, WRITING)):
            if site.act not in acts:
                continue
            if site.tile is None or stride is None:
                for offset, size in joined(site.pieces, widest_gap=SECTOR_BYTES - 1):
                    self.scribe.mark(extent, address + offset, size, written)
            else:
                with writer.counting(0, site.tile.lines) as line:
                    self.scribe.mark(extent, address + line * stride, sum(site.pieces[-1]), written)
