"""Shared memory: its bank conflicts, and the room that it takes from other workgroups."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import partial

from workbench.diagnosis.code import FlatCode, MemoryUse, key_of
from workbench.diagnosis.evidence import AccessGroup, Evidence, instructions_in_words
from workbench.diagnosis.experiments.experiment import (
    Experiment,
    MakeExperiment,
    Redirecting,
    Suspect,
)
from workbench.diagnosis.fallout import Alteration
from workbench.inspection.vendors.limits import SHARED
from workbench.instrument import numbers
from workbench.instrument.blocks import Statement
from workbench.instrument.shapes import Shape
from workbench.khronos.spirv import Op, StorageClass
from workbench.spirv.module import ACCESS_CHAINS
from workbench.spirv.source_map import SourcePlace
from workbench.tracer.padding import PaddingTrial, try_padding

_WASTEFUL = 1.5
_WORTH_TRYING = 0.05
_MOST_SUSPECTS = 3
_ENOUGH_OCCUPANCY = 0.7
_ROOMY_BYTES = 32
"""With no more shared memory for each invocation, a core of any GPU is at least half full."""
_NEIGHBOURS = "Have neighbouring lanes use neighbouring words, which lie in different banks."


class ConflictFree(Redirecting):
    """Each invocation goes to the element of a shared array that has its own number."""

    def change(self, statement: Statement) -> None:
        use = self.code.uses[key_of(statement)]
        sides, own = _sides_of(self.code, use.path.root), self.invocation.get()
        indices = [own // math.prod(sides[at + 1 :]) % side for at, side in enumerate(sides)]
        indices[-1] |= self.zero_from(use)
        inner = map(self.clamped, use.path.levels[len(sides) :])
        self.write_at(statement, self.pointer_to(use, [*(e.id for e in indices), *inner]))


class Resized(Experiment):
    """A shared array gets other sides. A side that shrinks, to a power of two, wraps around."""

    def __init__(self, evidence: Evidence, uses: Sequence[MemoryUse], sides: Sequence[int]) -> None:
        super().__init__(evidence, (each.statement for each in uses))
        self._path, self._sides = uses[0].path, sides
        self._before = _sides_of(self.code, self._path.root)
        held = self.module.held_by(self._path.root)
        for _ in sides:
            held = self.module.types[held][1][0]
        for side in reversed(sides):
            held = self.writer.new_type(Op.TypeArray, held, self.writer.id_of(side))
        self.writer.retype(self._path.root, held)

    def alteration(self) -> Alteration:
        shrinks = math.prod(self._sides) < math.prod(self._before)
        was_zeroed = self.module.variables[self._path.root].initialized
        memories = self.evidence.influences.memories_of(self._path)
        return Alteration(memories=memories if shrinks or was_zeroed else ())

    def change(self, statement: Statement) -> None:
        use = self.code.uses[key_of(statement)]
        indices = self.indices_of(use)
        for at, (side, before) in enumerate(zip(self._sides, self._before, strict=True)):
            if side < before:
                mask = self.zero() | side - 1
                indices[at] = (numbers.as_index(self.writer, indices[at]) & mask).id
        self.write_at(statement, self.pointer_to(use, indices))


def bank_conflict_suspects(evidence: Evidence) -> Iterator[Suspect]:
    code, counts = evidence.code, evidence.counts

    def is_element(use: MemoryUse) -> bool:
        return use.statement.op in (Op.Load, Op.Store) and _reaches_element(code, use)

    def surplus(group: AccessGroup) -> float:
        return group.total("rounds") - group.total("fewest_rounds")

    groups = sorted(evidence.access_groups(is_element), key=surplus, reverse=True)
    total = sum(each.total("rounds") for each in groups)
    room = evidence.device.limits["maxComputeSharedMemorySize"] - evidence.shared_bytes
    traced = list(zip(counts.made.sites, counts.traffic, strict=True))
    paddings = try_padding(traced, counts.made.arrays, counts.made.unmodelled, room)
    padded: set[str] = set()
    for group in groups[:_MOST_SUSPECTS]:
        ways = group.total("rounds") / group.total("fewest_rounds")
        if ways < _WASTEFUL or surplus(group) < _WORTH_TRYING * total or group.name in padded:
            continue
        trial = paddings.get(group.sites[0])
        sentence, helps = trial.advice_for(group.sites) if trial else ("", False)
        change = f"no conflicts in {group.name}"
        experiment: MakeExperiment = partial(ConflictFree, evidence, group.statements)
        if trial and helps and (real := _padding(evidence, group, trial)):
            change, experiment = f"the rows of {group.name} padded", real
            padded.add(group.name)
        yield Suspect(
            kind="bank_conflicts",
            place=group.place,
            change=change,
            finding=(
                f"Each access to {group.name}{instructions_in_words(group.statements)} is a "
                f"{ways:.3g}-way bank conflict."
            ),
            advice=sentence if helps else f"{_NEIGHBOURS} {sentence}".strip(),
            experiment=experiment,
        )


def occupancy_suspects(evidence: Evidence) -> Iterator[Suspect]:
    code, resources, nbytes = evidence.code, evidence.resources, evidence.shared_bytes
    invocations = code.launch.group_size
    if resources.occupancy is None:
        if nbytes <= _ROOMY_BYTES * invocations:
            return
        effect = "leaves room for few workgroups on a core"
    elif resources.limiter == SHARED and resources.occupancy < _ENOUGH_OCCUPANCY:
        effect = f"holds occupancy to {resources.occupancy:.0%}"
    else:
        return
    sizes = {
        root: code.shapes.nbytes(Shape(code.module.held_by(root)))
        for root in code.module.variables_in(StorageClass.Workgroup)
        if _all_uses(code, root)
    }
    for root in sorted(sizes, key=sizes.__getitem__)[-1:]:
        sides, uses = list(_sides_of(code, root)), _all_uses(code, root)
        at = sides.index(max(sides))
        times = max(nbytes // (_ROOMY_BYTES // 2 * invocations), 2)
        sides[at] = 1 << max(sides[at] // times, 1).bit_length() - 1
        smaller = sizes[root] * sides[at] // _sides_of(code, root)[at]
        name = code.name_of(uses[0].path)
        yield Suspect(
            kind="occupancy",
            place=_declaration_of(code, name) or uses[0].statement.place,
            change=f"{name} cut to {smaller:,} bytes",
            finding=(
                f"{name} takes {sizes[root]:,} bytes of shared memory for {invocations} "
                f"invocations, which {effect}."
            ),
            advice=(
                f"Make {name} no larger than it must be, work through it in several passes, or "
                "let a larger workgroup share it."
            ),
            experiment=partial(Resized, evidence, uses, sides),
        )


def _sides_of(code: FlatCode, variable: int) -> tuple[int, ...]:
    held, sides = code.module.held_by(variable), []
    while code.module.types[held][0] == Op.TypeArray:
        sides.append(code.shapes.length(held) or 1)
        held = code.module.types[held][1][0]
    return tuple(sides)


def _reaches_element(code: FlatCode, use: MemoryUse) -> bool:
    path = use.path
    is_shared = path.storage == StorageClass.Workgroup and path.is_plain
    return is_shared and 0 < len(_sides_of(code, path.root)) <= len(path.levels)


def _all_uses(code: FlatCode, variable: int) -> list[MemoryUse]:
    """The accesses to a shared array, if each is a plain one to an element. Else none."""
    found, pointers = [], [variable]
    while pointers:
        for _, user in code.users[pointers.pop()]:
            use = code.uses.get(key_of(user))
            if user.op in ACCESS_CHAINS:
                pointers.append(user.words[1])
            elif use and _reaches_element(code, use):
                found.append(use)
            else:
                return []
    return found


def _padding(evidence: Evidence, group: AccessGroup, trial: PaddingTrial) -> MakeExperiment | None:
    """The experiment that is the very mend, for an array whose rows are a side of its type."""
    *outer, row = trial.array.sides
    uses = _all_uses(evidence.code, group.uses[0].path.root)
    if not (outer and uses):
        return None
    return partial(Resized, evidence, uses, (*outer, row + trial.best.elements))


def _declaration_of(code: FlatCode, name: str) -> SourcePlace | None:
    return code.place_matching(rf"shared\b[^;]*\b{re.escape(name)}\s*\[")
