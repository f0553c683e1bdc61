"""The sanitizer's pass: it checks bounds, and tells of barriers and of what could race."""

import functools

from workbench.instrument import abi, numbers
from workbench.instrument.abi import IN_SLOT, SYNCHRONIZING, StateLayout
from workbench.instrument.accesses.guarding import Access, Guard, TexelAccess
from workbench.instrument.accesses.images import SAMPLINGS
from workbench.instrument.accesses.locating import Location
from workbench.instrument.accesses.texels import TexelMarks
from workbench.instrument.blocks import BasicBlock, Routine, Statement
from workbench.instrument.instances import DynamicInstances
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.pointers import MemoryRef
from workbench.instrument.sites import ATOMIC, ORDERS_ALL, WRITING, Act, Reach, Site, Tile
from workbench.instrument.writer import Word
from workbench.khronos.spirv import CLASSES, BuiltIn, Capability, Op, Scope, StorageClass
from workbench.sanitizer.passes.atomics import found_and_left
from workbench.sanitizer.passes.memory_model import MemoryModel
from workbench.sanitizer.passes.owners import OwnerMap

_MOST_COMPARED = 64
"""Stored values of more scalars than this are taken to differ between invocations."""
_FULL_FENCE = 0x8 | ORDERS_ALL
"""As semantics: AcquireRelease, for buffers, shared memory and images."""
_ORDERING = IN_SLOT | SYNCHRONIZING


class Sanitizing(Guard):
    name = "sanitize"
    follows = (*Guard.follows, StorageClass.UniformConstant)  # So that images keep their names.

    def __init__(self, data: bytes, launch: LaunchInfo) -> None:
        self._tracks = _tracks(launch)
        super().__init__(
            data, launch, StateLayout(launch, len(set(self._tracks.values())), traces=False)
        )
        code = [each for function in self.called for each in self.routines[function].statements()]
        self.model = MemoryModel(self.module, self.constants, code)
        self.has_flags = self.model.may_have_flags()
        """If so, the log has each atomic's outcome, and must be in the order of time."""
        self.owners = OwnerMap(self, code) if self._tracks and launch.group_count > 1 else None
        self.initialized: set[str] = set()
        """The shared variables that start as zeros."""
        self.unplaced: set[str] = set()
        """The images that are written, and also used at texels that cannot be told."""
        self._waiting: set[int] = set()
        """The functions that hold a barrier, or call one that does."""
        for function in self.called:
            if any(map(self._waits, self.routines[function].blocks.values())):
                self._waiting.add(function)
        self._instances = DynamicInstances(self.writer, self._waits)
        self._texel_numbers = TexelMarks(self.writer, self.pointers, self.probes, launch)
        self._stamp, self._lane, self._lanes = (self.writer.cell() for _ in range(3))
        self._needs_subgroups = False
        self._statement = code[0]
        """The one in hand."""

    def begin(self) -> None:
        super().begin()
        subgroup: Word | int = 0
        if self._needs_subgroups:
            self.writer.require(Capability.GroupNonUniform)
            (subgroup,) = self.built_in(BuiltIn.SubgroupId)
            self._lane.set(self.built_in(BuiltIn.SubgroupLocalInvocationId)[0])
            self._lanes.set(self.built_in(BuiltIn.SubgroupSize)[0])
        start = self.add_site(Site(Act.START))
        self.probes.event(start, address=self._lane.get(), value=subgroup, topics=_ORDERING)

    def enter_routine(self, routine: Routine) -> None:
        super().enter_routine(routine)
        self._instances.enter_routine(routine)

    def enter(self, routine: Routine, block: BasicBlock) -> None:
        self._instances.enter(block)

    def add_site(self, site: Site) -> int:
        if site.tile or Reach.SUBGROUP in (site.semantics.scope, site.coherence):
            self._needs_subgroups = True
        return super().add_site(site)

    def take(self, statement: Statement) -> None:
        op, words, _ = self._statement = statement
        if op == Op.FunctionCall and words[2] in self._waiting:
            with self._instances.calling(words[1]):
                super().take(statement)
            return
        if op in (Op.MemoryBarrier, Op.ControlBarrier):
            self._tell_barrier(statement)
        elif op in SAMPLINGS and self._written_images(words[2]):
            self.unplaced.add(self.pointers.name_of(self.pointer_behind(words[2])))
        super().take(statement)
        if self.has_flags and op in CLASSES["Atomic"]:
            self._tell_outcome(statement)

    def wants(self, ref: MemoryRef) -> bool:
        """Whether the memory is written, since only that can be raced on."""
        if ref.storage == StorageClass.PhysicalStorageBuffer:
            return bool(self._tracks)
        is_shared = ref.storage == StorageClass.Workgroup
        return is_shared or any(each in self._tracks for each in ref.extents)

    def observe(self, access: Access) -> None:
        ref, location = access.ref, access.location
        if not self.wants(ref):
            return
        site = self._with_semantics(access.site, access.pointer)
        if site.shared:
            if self.module.variables[ref.root].initialized:
                self.initialized.add(ref.name)
            self._tell(site, location, access.value, None)
        elif ref.storage == StorageClass.PhysicalStorageBuffer:
            self._tell_if_watched(site, location, access.value, 0)
        else:
            self._tell_if_written(site, location, access.value, ref.extents)

    def observe_texel(self, access: TexelAccess) -> None:
        if not (images := self._written_images(access.image)):
            return
        pointer, first_home = self.pointer_behind(access.image), len(self.launch.extents)
        name, image = self.pointers.name_of(pointer), self._texel_numbers.index_of(pointer)
        if image is None:
            self.unplaced.add(name)
            return
        step = self.launch.images[images[0]].texel_step
        site = Site(access.act, access.place, name, pieces=((0, step),), is_texel=True)
        address = self._texel_numbers.number_of(image, access.bounds) * step
        home = image + first_home if len(images) > 1 else first_home + images[0]
        value = self._statement.words[2] if self._statement.op == Op.ImageWrite else None
        homes = range(first_home + images.start, first_home + images.stop)
        location = Location(home, address, [])
        self._tell_if_written(self._with_semantics(site, pointer), location, value, homes)

    def _written_images(self, image: int) -> range:
        """The indices of the images that a value may be, or none if none of them is written."""
        launch, root = self.launch, self.pointers.chain(self.pointer_behind(image)).root
        images, binding = range(len(launch.images)), self.module.place_of(root)
        if root in self.module.variables:
            images = images[launch.first_images.get(binding, len(images)) :]
            images = images[: launch.descriptors.get(binding, 0)]
        return images if any(launch.images[each].written for each in images) else range(0)

    def _with_semantics(self, site: Site, pointer: int) -> Site:
        return site._replace(
            semantics=self.model.semantics_of(self._statement),
            coherence=self.model.coherence_of(self._statement, site, self.pointers.chain(pointer)),
        )

    def _tell_barrier(self, statement: Statement) -> None:
        act, leader, value = Act.FENCE, self.writer.word(0), self.writer.word(0)
        if self._is_barrier(statement, Scope.Workgroup):
            act, value = Act.BARRIER, self._instances.now()
        elif self._is_barrier(statement, Scope.Subgroup):
            self._needs_subgroups = True
            self.writer.require(Capability.GroupNonUniformArithmetic)
            self._stamp.set(self._stamp.get().across_subgroup(Op.GroupNonUniformUMax) + 1)
            act, value = Act.SUBGROUP_BARRIER, self._stamp.get()
            leader = self.invocation.get().across_subgroup(Op.GroupNonUniformUMin)
        site = Site(act, statement.place, semantics=self.model.semantics_of(statement))
        self.probes.event(self.add_site(site), address=leader, value=value, topics=_ORDERING)

    def _tell_outcome(self, atomic: Statement) -> None:
        """Log what an atomic found and left. A fence keeps this after the atomic itself."""
        writer, site = self.writer, self.add_site(Site(Act.OUTCOME, atomic.place))
        self.probes.count_event()
        with writer.when(self.probes.wants(_ORDERING)):
            found, left = map(self._digest, found_and_left(writer, atomic))
            if not self.launch.on_cpu:  # A CPU keeps atomics in order anyway.
                writer.emit(
                    Op.MemoryBarrier, *map(writer.id_of, (writer.widest_scope, _FULL_FENCE))
                )
            self.probes.log(site, _ORDERING, 0, found, left)

    def _tell_if_written(
        self, site: Site, location: Location, stored: int | None, homes: range
    ) -> None:
        """Tell of an access if its home is written. In an array of descriptors, only some are."""
        track = next(self._tracks[each] for each in homes if each in self._tracks)
        if all(each in self._tracks for each in homes):
            self._tell(site, location, stored, track)
        else:
            self._tell_if_watched(site, location, stored, track)

    def _tell_if_watched(
        self, site: Site, location: Location, stored: int | None, track: int
    ) -> None:
        watched = self.probes.about(self.writer.word(location.home), abi.WATCHED)
        with self.writer.when(watched > 0):
            self._tell(site, location, stored, track)

    def _tell(self, site: Site, location: Location, stored: int | None, track: int | None) -> None:
        value: Word | int = 0
        if location.stride is not None:
            value = location.stride
        elif site.act == Act.WRITE and not site.tile:
            value = self._digest(stored)
        topics: Word | int = _ORDERING if site.act in ATOMIC else IN_SLOT
        if self.owners and not site.shared:
            if site.tile and location.stride is not None:
                self._note_matrix(self.owners, site, site.tile, location, location.stride)
            else:
                topics = self.owners.note(site, location.home, location.address) | topics
        hazards = abi.WRITES if site.act in WRITING else 0
        if not site.is_atomic_within(Reach.WORKGROUP):
            hazards |= abi.NOT_ATOMIC
        self.probes.event(
            self.add_site(site),
            home=location.home,
            address=location.address,
            value=value,
            track=track,
            hazards=hazards,
            hashes_value=location.stride is not None,
            topics=topics,
        )

    def _note_matrix(
        self, owners: OwnerMap, site: Site, tile: Tile, location: Location, stride: Word
    ) -> None:
        """Note a cooperative matrix in the owner map. Its invocations share out the pieces."""
        writer, line_bytes = self.writer, site.pieces[0][1]
        piece_bytes = min(line_bytes & -line_bytes, 16)
        in_line = line_bytes // piece_bytes
        own = site._replace(pieces=((0, piece_bytes),), tile=Tile(1, tile.by_workgroup, True))
        number = self.add_site(own)

        def note(home: Word, start: Word, step: Word) -> None:
            lane, lanes = self._lane.get(), self._lanes.get()
            if tile.by_workgroup:
                lane, lanes = self.invocation.get(), writer.word(self.launch.group_size)
            with writer.sharing_out(in_line * tile.lines, lane, lanes) as piece:
                line = piece // in_line
                address = start + line * step + (piece - line * in_line) * piece_bytes
                self.probes.log(number, owners.note(own, home, address), home, address, 0)

        # In a function of its own, the loop does not keep the loops around it from being unrolled.
        writer.call(writer.define(note, 3), location.home, location.address, stride)

    def _digest(self, value: int | None) -> Word:
        """A word that is equal for equal values."""
        module = self.module
        if value is None or numbers.scalars_in(module, module.type_of[value]) > _MOST_COMPARED:
            return self.number_in_dispatch()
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


def _tracks(launch: LaunchInfo) -> dict[int, int]:
    """The track of each extent and image that can be raced on.

    Where the shader picks among them as it runs, they cannot be told apart, and all are on one.
    """
    written = {index: each.buffer for index, each in enumerate(launch.homes) if each.written}
    if launch.addressed or any(count > 1 for count in launch.descriptors.values()):
        return dict.fromkeys(written, 0)
    buffers = list(dict.fromkeys(written.values()))
    return {index: buffers.index(buffer) for index, buffer in written.items()}
