"""The trace's pass: it tells of every block and every access, and marks the sectors reached."""

from collections import Counter
from typing import NamedTuple

from workbench.analysis.lines.source_map import SourcePlace
from workbench.instrument.blocks import BasicBlock, Routine, Statement
from workbench.instrument.flops import flops_of
from workbench.instrument.guarding import Access, Guard
from workbench.instrument.journal import StateLayout
from workbench.instrument.launches import Occasion
from workbench.instrument.sites import READING, WRITING, Act, Site
from workbench.instrument.turns import Turns
from workbench.khronos.spirv import Capability, Decoration, Op, StorageClass


class BlockFacts(NamedTuple):
    site: int
    lines: Counter[SourcePlace | None]
    """How many instructions each line has in it."""
    flops: float
    """For each invocation."""


class Tracing(Guard):
    name = "trace"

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
        self.uses_subgroups = Capability.GroupNonUniform in self.module.capabilities

    def enter_routine(self, routine: Routine) -> None:
        super().enter_routine(routine)
        self._turns.enter_routine(routine)
        self._ends_of_loops = {end for loop in routine.loops for end in (loop.merge, loop.onward)}
        self._arms = {
            arm
            for block in routine.blocks.values()
            if block.merge and not block.heads_loop
            for arm in routine.successors(block)
            if arm != block.merge.words[0]
        }

    def enter(self, routine: Routine, block: BasicBlock) -> None:
        self._turns.enter(block)
        code = [each for each in block.body if each.op != Op.Variable]
        if self._stands_alone(block):
            code.append(block.exit)
        if code or block.label in self._ends_of_loops:
            site = self.add_site(Site(Act.BLOCK))
            sizes = self.occasion.subgroup_size, self.occasion.group_size
            flops = sum(flops_of(each, self.module, self.constants, *sizes) for each in code)
            self.blocks[block.label] = BlockFacts(site, Counter(e.place for e in code), flops)
            self.scribe.event(site, value=self._turns.now())

    def take(self, statement: Statement) -> None:
        if statement.op == Op.FunctionCall:
            with self._turns.calling(statement.words[1]):
                super().take(statement)
        else:
            super().take(statement)

    def observe(self, access: Access) -> None:
        site, spot, track = access.site, access.spot, None
        if not site.pieces or self._is_uniform_block(access):
            return
        if not site.shared:
            self._mark(access)
            track = self._tracks.get(spot.extents, self.layout.tracks - 1)
        if site.tile is None:
            number, turn = self.add_site(site), self._turns.now()
            self.scribe.event(
                number,
                home=access.location.home,
                address=access.location.address,
                value=turn,
                track=track,
            )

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
        writer, site = self.writer, access.site
        extent, (first, _), end = (
            writer.word(access.location.home),
            site.pieces[0],
            sum(site.pieces[-1]),
        )
        for written, acts in ((False, READING), (True, WRITING)):
            if site.act not in acts:
                continue
            if site.tile is None or access.location.stride is None:
                self.scribe.mark(extent, access.location.address + first, end - first, written)
            else:
                with writer.counting(0, site.tile.lines) as line:
                    self.scribe.mark(
                        extent,
                        access.location.address + line * access.location.stride,
                        end,
                        written,
                    )
