"""Accesses to a buffer whose lanes lie far apart, and the experiment that makes them neighbours."""

from collections.abc import Iterator, Sequence
from functools import partial

from workbench.diagnosis.code import MemoryUse, key_of
from workbench.diagnosis.evidence import AccessGroup, Evidence, instructions_in_words, results_of
from workbench.diagnosis.experiments.experiment import Redirecting, Suspect
from workbench.diagnosis.experiments.packing import parts_of
from workbench.instrument import numbers
from workbench.instrument.blocks import Statement
from workbench.instrument.launches import Extent
from workbench.instrument.pointers import BUFFERS
from workbench.instrument.writer import Word
from workbench.khronos.spirv import Op, StorageClass
from workbench.spirv.constants import scalar_type

IN_BUFFERS = (*BUFFERS, StorageClass.PhysicalStorageBuffer)
_WASTEFUL = 1.5
"""Times the sectors that would do."""
_WORTH_TRYING = 0.05
_MOST_SUSPECTS = 3
_MOST_SCALARS = 32
_WIDEST_BYTES = 32


class Coalesced(Redirecting):
    """Neighbouring invocations get neighbouring addresses in the same buffer.

    A workgroup reaches as many different bytes as before, and so does the dispatch, so the caches
    and the memory have as much to hold and to deliver.
    """

    def __init__(
        self, evidence: Evidence, group: AccessGroup, extent: Extent, most_bytes: int | None = None
    ) -> None:
        super().__init__(evidence, group.statements)
        counts, self.added, self._extent = evidence.counts, extent, extent
        reached = min(counts.bytes_reached(extent), most_bytes or extent.nbytes)
        self._span = max(min(counts.bytes_in_workgroup(group.sites), reached), _WIDEST_BYTES)
        self._span -= self._span % _WIDEST_BYTES
        self._spans = max(reached // self._span, 1)
        self._invocations = len(counts.invocations_at(group.sites))
        self._passed = {Op.Load: self.writer.cell(), Op.Store: self.writer.cell()}
        """The bytes that the workgroup has read so far, and written."""

    def change(self, statement: Statement) -> None:
        op, words, _ = statement
        zero = self.zero_from(self.code.uses[key_of(statement)])
        if op == Op.Load:
            self.writer.emit(Op.CopyObject, *words[:2], self._loaded(words[0], zero))
        else:
            self._store(words[1], self.module.type_of[words[1]], zero)

    def _loaded(self, kind: int, zero: Word) -> int:
        if numbers.is_number(self.module, kind):
            return self.writer.value(Op.Load, kind, self._next(Op.Load, kind, zero))
        parts = [self._loaded(each, zero) for each in parts_of(self.module, kind)]
        return self.writer.value(Op.CompositeConstruct, kind, *parts)

    def _store(self, value: int, kind: int, zero: Word) -> None:
        if numbers.is_number(self.module, kind):
            self.writer.emit(Op.Store, self._next(Op.Store, kind, zero), value)
            return
        for at, part in enumerate(parts_of(self.module, kind)):
            self._store(self.writer.value(Op.CompositeExtract, part, value, at), part, zero)

    def _next(self, op: int, kind: int, zero: Word) -> int:
        """The pointer for this invocation's next access of a scalar or a vector."""
        lanes = numbers.lane_count(self.module, kind)
        stride = scalar_type(self.module, kind).nbytes * (4 if lanes == 3 else lanes)
        passed, items = self._passed[op], self._span // stride
        turn = passed.get() // stride + self.invocation.get()
        passed.set(passed.get() + self._invocations * stride)
        index = (self.group.get() % self._spans * items + turn % items) | zero
        return self.added_item(kind, stride, index, is_read_only=not self._extent.written)


def is_in_buffer(use: MemoryUse) -> bool:
    return use.path.storage in IN_BUFFERS


def is_chased(evidence: Evidence, uses: Sequence[MemoryUse]) -> bool:
    """Whether the addresses of some loads are computed from what the same loads gave."""
    pointers = [each.pointer for each in uses]
    inputs = evidence.code.made_from(pointers, lambda _: True)
    return not inputs.isdisjoint(results_of(each.statement for each in uses))


def can_coalesce(evidence: Evidence, group: AccessGroup) -> Extent | None:
    """The buffer that `Coalesced` would use for these accesses, if it can take them."""
    module, extent = evidence.code.module, evidence.counts.home_of(group.sites)
    moved = (module.type_of[each.words[1]] for each in group.statements)
    if any(numbers.scalars_in(module, each) > _MOST_SCALARS for each in moved):
        return None
    most = evidence.device.limits["maxStorageBufferRange"]
    return extent if extent and _WIDEST_BYTES <= extent.nbytes <= most else None


def uncoalesced_suspects(evidence: Evidence) -> Iterator[Suspect]:
    def is_plain(use: MemoryUse) -> bool:
        return is_in_buffer(use) and use.statement.op in (Op.Load, Op.Store)

    def surplus(group: AccessGroup) -> float:
        return group.total("sectors") - group.total("fewest_sectors")

    groups = evidence.access_groups(is_plain)
    total = sum(each.total("sectors") for each in groups)
    for group in sorted(groups, key=surplus, reverse=True)[:_MOST_SUSPECTS]:
        sectors, fewest = group.total("sectors"), group.total("fewest_sectors")
        if sectors < _WASTEFUL * fewest or surplus(group) < _WORTH_TRYING * total:
            continue
        extent = can_coalesce(evidence, group)
        if extent is None or is_chased(evidence, group.uses):
            continue
        requests = group.total("requests")
        yield Suspect(
            kind="uncoalesced",
            place=group.place,
            change=f"neighbouring lanes at neighbouring addresses of {group.name}",
            finding=(
                f"Each {_verb_of(group)} of {group.name}{instructions_in_words(group.statements)} "
                f"takes {sectors / requests:.3g} sectors, where {fewest / requests:.3g} would "
                "hold its bytes."
            ),
            advice=_advice_for(group, surplus(group)),
            experiment=partial(Coalesced, evidence, group, extent),
            variables=frozenset([group.name]),
        )


def _verb_of(group: AccessGroup) -> str:
    verbs = {Op.Load: "read", Op.Store: "write"}
    return " and ".join(dict.fromkeys(verbs[each.op] for each in group.statements))


def _advice_for(group: AccessGroup, surplus: float) -> str:
    if 2 * group.total("misaligned_sectors") > surplus:
        return "Its addresses are neighbours already. Start them at a multiple of 32 bytes."
    return (
        "Let the invocation's id be the fastest-changing part of the index: swap the loop's and "
        "the invocation's roles, share a row among a subgroup, or go through a tile in shared "
        "memory. Where each lane needs a run of its own, load that as one wide vector."
    )
