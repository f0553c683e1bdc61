"""Launches that leave a GPU idle, and the experiments that start the same code another way."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from workbench.diagnosis.code import FlatCode, key_of
from workbench.diagnosis.evidence import Evidence
from workbench.diagnosis.experiments.experiment import Experiment, Suspect
from workbench.diagnosis.fallout import Alteration
from workbench.errors import UnsupportedError
from workbench.inspection.findings import cores_of
from workbench.instrument.accesses.images import SAMPLINGS, TEXEL_ACCESSES
from workbench.instrument.blocks import Statement
from workbench.instrument.launches import Triple, grid_for
from workbench.instrument.pointers import IN_MEMORY
from workbench.instrument.writer import Word
from workbench.khronos.spirv import BuiltIn, Decoration, Op, StorageClass
from workbench.spirv.invocations import cooperates
from workbench.spirv.patching import with_local_size
from workbench.spirv.source_map import SourcePlace
from workbench.spirv.types import round_up

_GOOD_SIZES = range(128, 513)
_USUAL_SIZE = 256
_USUAL_CORES = 16
_FULL_CORE = 2048
"""About so many invocations fit a core. With half, it has enough to switch to while it waits."""
_MOST_COPIES = 256
_LONGEST_US = 50_000
_IDS = (
    *(BuiltIn.WorkgroupId, BuiltIn.NumWorkgroups, BuiltIn.GlobalInvocationId),
    *(BuiltIn.LocalInvocationId, BuiltIn.LocalInvocationIndex),
)
_KEPT = (*_IDS, BuiltIn.NumSubgroups)
"""The built-ins that keep their values in another launch."""


class Empty(Experiment):
    """The same launch, with invocations that do nothing."""

    def begin(self) -> None:
        self.writer.emit(Op.Return)
        self.writer.emit(Op.Label, self.writer.new_id())


class Relaunched(Experiment):
    """Another launch, whose invocations see the ids of the shader's own."""

    def __init__(self, evidence: Evidence, local_size: Triple, workgroups: int) -> None:
        code, groups = evidence.code, grid_for(workgroups)
        launch = replace(code.launch, local_size=local_size, groups=groups, base=(0, 0, 0))
        loads = (e.statement for e in code.uses.values() if _built_in(code, e.path.root) in _KEPT)
        super().__init__(evidence, loads, launch)
        self._has_surplus = launch.group_count > workgroups
        """Whether it starts invocations that stand for none."""
        self._own_group, self._own_index = self.writer.cell(), self.writer.cell()

    def stands_for(self) -> tuple[Word, Word]:
        """The workgroup of the shader's launch that this invocation is in, and its index there."""
        return self.group.get(), self.invocation.get()

    def alteration(self) -> Alteration:
        storages = (each for each in IN_MEMORY if each != StorageClass.Workgroup)
        return Alteration(
            memories=self.evidence.influences.written_in(*storages, StorageClass.Image)
        )

    def rewritten(self) -> bytes:
        module = super().rewritten()
        if self.fallout.steers:
            raise UnsupportedError("another launch would change the values that decide its work")
        return with_local_size(module, self.launch.local_size)

    def begin(self) -> None:
        group, index = self.stands_for()
        if self._has_surplus:
            with self.writer.when(group > self.copies * self.code.launch.group_count - 1):
                self.writer.emit(Op.Return)
                self.writer.emit(Op.Label, self.writer.new_id())
        self._own_group.set(group % self.code.launch.group_count if self.copies > 1 else group)
        self._own_index.set(index)

    def change(self, statement: Statement) -> None:
        writer, path = self.writer, self.code.uses[key_of(statement)].path
        lanes = [each.id for each in self._lanes_of(_built_in(self.code, path.root))]
        value = lanes[0]
        if len(lanes) > 1:
            value = writer.value(Op.CompositeConstruct, writer.vector(writer.uint, 3), *lanes)
        for level in path.levels:
            value = writer.compute(Op.VectorExtractDynamic, value, level.index_id).id
        is_same = self.module.type_of[value] == statement.words[0]
        writer.emit(Op.CopyObject if is_same else Op.Bitcast, *statement.words[:2], value)

    def _lanes_of(self, built_in: int | None) -> list[Word]:
        own, index = self.code.launch, self._own_index.get()
        if built_in == BuiltIn.NumWorkgroups:
            return list(map(self.writer.word, own.groups))
        if built_in == BuiltIn.NumSubgroups:
            (size,) = self.built_in(BuiltIn.SubgroupSize)
            return [(size + (own.group_size - 1)) // size]
        if built_in == BuiltIn.LocalInvocationIndex:
            return [index]
        local = self._unfolded(index, own.local_size)
        group = [
            a + b
            for a, b in zip(
                self._unfolded(self._own_group.get(), own.groups), own.base, strict=True
            )
        ]
        if built_in == BuiltIn.GlobalInvocationId:
            return [g * size + i for g, size, i in zip(group, own.local_size, local, strict=True)]
        return group if built_in == BuiltIn.WorkgroupId else local

    def _unfolded(self, number: Word, sides: Triple) -> list[Word]:
        lanes = []
        for axis, side in enumerate(sides):
            is_last = math.prod(sides[axis + 1 :]) == 1
            lanes.append(number if is_last else number % side)
            number = self.writer.word(0) if is_last else number // side
        return lanes


class Regrouped(Relaunched):
    """The same invocations in workgroups of another size, for a shader in which they work alone."""

    def __init__(self, evidence: Evidence, size: int) -> None:
        own = evidence.code.launch
        super().__init__(evidence, (size, 1, 1), -(-own.group_count * own.group_size // size))
        self._has_surplus |= own.group_count * own.group_size % size > 0

    def stands_for(self) -> tuple[Word, Word]:
        number, size = self.number_in_dispatch(), self.code.launch.group_size
        return number // size, number % size


class Trimmed(Relaunched):
    """Workgroups without their last invocations, which read and write no buffer."""

    def __init__(self, evidence: Evidence, size: int) -> None:
        super().__init__(evidence, (size, 1, 1), evidence.code.launch.group_count)

    def alteration(self) -> Alteration:
        written = self.evidence.influences.written_in(*IN_MEMORY, StorageClass.Image)
        return Alteration(memories=written)


class Multiplied(Relaunched):
    """Several copies of the launch at once. A copy's share of the time is that of a full GPU."""

    def __init__(self, evidence: Evidence, copies: int) -> None:
        own = evidence.code.launch
        super().__init__(evidence, own.local_size, copies * own.group_count)
        self.copies = copies


def launch_suspects(evidence: Evidence) -> Iterator[Suspect]:
    place = evidence.code.place_matching(r"\blocal_size_x|\bnumthreads\b")
    yield from _other_size(evidence, place)
    yield from _idle_invocations(evidence, place)
    yield from _few_workgroups(evidence, place)


def _built_in(code: FlatCode, variable: int) -> int | None:
    return code.module.decoration(variable, Decoration.BuiltIn)


def _other_size(evidence: Evidence, place: SourcePlace | None) -> Iterator[Suspect]:
    code, launch = evidence.code, evidence.code.launch
    size = min(_USUAL_SIZE, evidence.device.limits["maxComputeWorkGroupInvocations"])
    idle = -launch.group_size % launch.subgroup_size
    inputs = {_built_in(code, e.path.root) for e in code.uses.values()} - {None}
    opcodes = (each.op for _, each in code.statements())
    works_alone = inputs.issubset(_IDS) and not cooperates(code.module, opcodes)
    if works_alone and (idle or launch.group_size not in _GOOD_SIZES):
        finding = f"It starts {launch.group_count:,} workgroups of size {launch.group_size}"
        finding += f", and {idle} lanes of each stay idle." if idle else "."
        yield Suspect(
            kind="launch",
            place=place,
            change=f"the same invocations in workgroups of {size}",
            finding=finding,
            advice=f"Use a local size of {size}, and sweep it.",
            experiment=partial(Regrouped, evidence, size),
        )


def _idle_invocations(evidence: Evidence, place: SourcePlace | None) -> Iterator[Suspect]:
    launch, counts = evidence.code.launch, evidence.counts
    has_images = any(e.op in TEXEL_ACCESSES or e.op in SAMPLINGS for _, _, e in evidence.executed())
    busy = counts.invocations_at(list(counts.buffer_sites()))
    if has_images or counts.made.unmodelled or not counts.is_whole or not len(busy):
        return
    size = round_up(int(busy.max()) + 1, launch.subgroup_size)
    if launch.local_size[0] == launch.group_size >= 2 * size:
        yield Suspect(
            kind="launch",
            place=place,
            change=f"workgroups of {size}",
            finding=(
                f"In the traced workgroups, only the first {int(busy.max()) + 1} of "
                f"{launch.group_size} invocations read or write any buffer."
            ),
            advice=f"Use a local size of {size} for this shape, or give a workgroup several rows.",
            experiment=partial(Trimmed, evidence, size),
        )


def _few_workgroups(evidence: Evidence, place: SourcePlace | None) -> Iterator[Suspect]:
    launch, device = evidence.code.launch, evidence.device
    known = cores_of(device)
    # More workgroups than fit a core at once would only take turns.
    fitting = min(_FULL_CORE * (evidence.resources.occupancy or 1), _FULL_CORE / 2)
    each_core = 1 if device.is_cpu else max(int(fitting) // max(launch.group_size, 64), 1)
    wanted = (known or _USUAL_CORES) * each_core
    # The copies may all run one after another.
    most = min(_MOST_COPIES, int(_LONGEST_US / evidence.time_us))
    copies = min(2 * wanted // launch.group_count, most)
    if 2 * launch.group_count <= wanted and copies > 1:
        cores = f" on {known} cores" if known else ""
        yield Suspect(
            kind="launch",
            place=place,
            change=f"the work spread over {copies} times the workgroups",
            finding=(
                f"It starts only {launch.group_count:,} workgroup{'s' * (launch.group_count > 1)} "
                f"of size {launch.group_size}{cores}."
            ),
            advice=(
                "Split each workgroup's loop among several workgroups, and combine their results "
                "in a second dispatch or with atomics."
            ),
            experiment=partial(Multiplied, evidence, copies),
            spares_memory=True,
        )
