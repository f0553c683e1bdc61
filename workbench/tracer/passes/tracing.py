"""The trace's pass: it tells of every block and every access, and counts bytes and FLOPs."""

from collections import Counter
from typing import Literal, NamedTuple

from workbench.instrument.abi import SECTOR_BYTES, StateLayout
from workbench.instrument.accesses import callbacks
from workbench.instrument.accesses.guarding import Access, Guard, TexelAccess
from workbench.instrument.accesses.images import SAMPLINGS
from workbench.instrument.accesses.texels import TexelMarks
from workbench.instrument.blocks import BasicBlock, Routine, Statement
from workbench.instrument.flops import Flops
from workbench.instrument.instances import DynamicInstances
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.pointers import MemoryRef
from workbench.instrument.shapes import joined
from workbench.instrument.sites import READING, WRITING, Act, Site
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

    def __init__(self, data: bytes, launch: LaunchInfo) -> None:
        # Each binding has a track, and all that is reached by address the last.
        self._tracks = {extents: track for track, extents in enumerate(launch.bound.values())}
        tracks = len(launch.bound) + bool(launch.addressed)
        super().__init__(data, launch, StateLayout(launch, tracks, traces=True))
        self.blocks: dict[int, BlockFacts] = {}
        """By label, for those that tell when they run."""
        self._instances = DynamicInstances(self.writer, lambda _: True)
        self._ends_of_loops: set[int] = set()
        self._arms: set[int] = set()
        self.gaps: list[Gap] = []
        """The state tells which of them were met."""
        self.unmodelled: dict[str, None] = {}
        """The buffers and shared variables that cooperative matrices or vectors reach."""
        self.arrays: dict[int, SharedArray | None] = {}
        """For each site in shared memory, the array that it has one element of, if any."""
        self._flops = Flops(self.module, self.constants, launch)
        self._rows = RowFinder(self)
        self._splits = Splits(self)
        self._marks = TexelMarks(self.writer, self.pointers, self.probes, launch)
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
        self._instances.enter_routine(routine)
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
        self._instances.enter(block)
        self._splits.interrupt()
        code = [each for each in block.body if each.op != Op.Variable]
        if self._stands_alone(block):
            code.append(block.exit)
        if self.tells_of(block, code):
            site = self.add_site(Site(Act.BLOCK))
            self.blocks[block.label] = BlockFacts(site, Counter(e.place for e in code))
            self.probes.event(site, value=self._instances.now())
        if flops := sum(map(self._flops.of, code)):
            self.probes.add_flops(flops)

    def tells_of(self, block: BasicBlock, code: list[Statement]) -> bool:
        """Whether a block gets an event each time that it runs."""
        return bool(code) or block.label in self._ends_of_loops

    def take(self, statement: Statement) -> None:
        if statement.op in (Op.ControlBarrier, Op.MemoryBarrier):
            self._splits.interrupt()
        if callback := callbacks.callback_of(statement):
            self._count_callback(statement, callback)
        if statement.op == Op.FunctionCall:
            self._pass_images(statement)
            with self._instances.calling(statement.words[1]):
                super().take(statement)
        else:
            super().take(statement)
        # Counting ends the block, which a sampled image must share with its use.
        if statement.op in SAMPLINGS and (image := self._image(statement.words[2])):
            self.probes.count_sample(image)

    def observe(self, access: Access) -> None:
        site, ref, track = access.site, access.ref, None
        if not site.pieces:
            return
        if not site.shared:
            self._mark(access)
            track = self._tracks.get(ref.extents, self.layout.tracks - 1)
        if site.tile is not None or access.is_scattered or self._is_called_back:
            self.unmodelled[ref.name] = None
        elif not self._is_uniform_block(access):
            whole = self._splits.whole_of(site, self.pointers.chain(access.pointer))
            number, turn = self.add_site(site._replace(whole=whole)), self._instances.now()
            if site.shared:
                self.arrays[number] = self._rows.array_at(access.pointer, self.pointers)
            self.probes.event(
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
                    self.probes.mark_bit(self._marks.number_of(image, access.bounds), written)

    def overlook(self, statement: Statement, ref: MemoryRef) -> None:
        self.unmodelled[ref.name] = None
        if ref.storage != StorageClass.Workgroup:
            self._meet(Gap("bytes", f"Op{name_in(Op, statement.op)} reaches a buffer"))

    def _meet(self, gap: Gap) -> None:
        if gap not in self.gaps:
            self.gaps.append(gap)
        self.probes.meet_gap(self.gaps.index(gap))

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
        each = self._flops_of_call(callback.function)
        if each is None:
            self._meet(Gap("flops", f"{function} computes under a branch"))
        else:
            elements = self._flops.scalars_in(self.module.type_of[callback.matrix])
            self.probes.add_flops(each * elements)

    def _flops_of_call(self, function: int) -> float | None:
        """The operations of one call by the driver; None if a branch at run time decides them."""
        if function in self._direct:  # It counts its own.
            return 0
        routine, total = self.routines[function], 0.0
        certain = routine.first_blocks(self.module, self.constants)
        for block in routine.live_blocks(self.module, self.constants):
            for each in block.body:
                is_call = each.op == Op.FunctionCall
                own = self._flops_of_call(each.words[2]) if is_call else self._flops.of(each)
                if own is None or (own and block not in certain):
                    return None
                total += own
        return total

    def _stands_alone(self, block: BasicBlock) -> bool:
        """Whether its last instruction is a statement of the source, and not just a way on."""
        op, words, _ = block.exit
        if op == Op.Branch:  # A break or a continue, but not the end of a loop's body.
            return words[0] in self._ends_of_loops and block.label in self._arms
        return op != Op.Unreachable

    def _is_uniform_block(self, access: Access) -> bool:
        """Whether it is to a uniform block. Before SPIR-V 1.3, storage buffers have that class."""
        if access.ref.storage != StorageClass.Uniform:
            return False
        held = self.module.held_by(access.ref.root)
        held = held if access.ref.element is None else self.module.types[held][1][0]
        return self.module.decoration(held, Decoration.BufferBlock) is None

    def _mark(self, access: Access) -> None:
        writer, site, (home, address, _, stride) = self.writer, access.site, access.location
        extent = writer.word(home)
        for written, acts in ((False, READING), (True, WRITING)):
            if site.act not in acts:
                continue
            if site.tile is None or stride is None:
                for offset, size in joined(site.pieces, widest_gap=SECTOR_BYTES - 1):
                    self.probes.mark(extent, address + offset, size, written)
            else:
                with writer.counting(0, site.tile.lines) as line:
                    self.probes.mark(extent, address + line * stride, sum(site.pieces[-1]), written)
