"""Atomics that wait for each other, and the experiment that gives each invocation its own word."""

from collections.abc import Iterator
from functools import partial

from workbench.diagnosis.code import MemoryUse, key_of
from workbench.diagnosis.evidence import AccessGroup, Evidence, instructions_in_words
from workbench.diagnosis.experiments.experiment import Redirecting, Suspect
from workbench.instrument.blocks import Statement
from workbench.khronos.spirv import CLASSES, Op, StorageClass
from workbench.spirv.constants import scalar_type

_WORDS = 1 << 16
"""Enough that invocations which run at the same time seldom meet, and few enough for a cache."""
_WIDEST_BYTES = 8
_MOST_SUSPECTS = 2


class Uncontended(Redirecting):
    """Atomics go to new memory of the same kind, in which each invocation has a word."""

    def __init__(self, evidence: Evidence, group: AccessGroup) -> None:
        super().__init__(evidence, group.statements)
        self._shared: dict[int, int] = {}
        """By type, the new shared array."""
        for use in (e for e in group.uses if e.statement.op == Op.AtomicCompareExchange):
            flow = self.code.flow_at[use.block]
            around = [each for each in flow.routine.loops if use.block in each.inside]
            self.retries |= flow.cycle_of(around[-1]) if around else set()

    def change(self, statement: Statement) -> None:
        use, writer, kind = self.code.uses[key_of(statement)], self.writer, statement.words[0]
        zero = self.zero_from(use)
        if use.path.storage == StorageClass.Workgroup:
            if kind not in self._shared:
                array = writer.new_type(Op.TypeArray, kind, writer.id_of(self.launch.group_size))
                self._shared[kind] = writer.variable(array, StorageClass.Workgroup)
            pointer = self.pointer_to(use, [(self.invocation.get() | zero).id], self._shared[kind])
        else:
            self.added = _WORDS * _WIDEST_BYTES
            index = self.number_in_dispatch() & _WORDS - 1 | zero
            stride = scalar_type(self.module, kind).nbytes
            pointer = self.added_item(kind, stride, index, is_read_only=False)
        self.write_at(statement, pointer)


def atomics_suspects(evidence: Evidence) -> Iterator[Suspect]:
    def updates(use: MemoryUse) -> bool:
        op = use.statement.op
        return op in CLASSES["Atomic"] and op not in (Op.AtomicLoad, Op.AtomicStore)

    groups = sorted(evidence.access_groups(updates), key=lambda each: -each.total("lanes"))
    for group in groups[:_MOST_SUSPECTS]:
        is_shared = group.uses[0].path.storage == StorageClass.Workgroup
        nbytes = scalar_type(evidence.code.module, group.statements[0].words[0]).nbytes
        words = evidence.counts.bytes_in_workgroup(group.sites) // nbytes
        each_group = group.total("lanes") / evidence.code.launch.group_count
        further = "" if is_shared else ", or a workgroup's in shared memory,"
        yield Suspect(
            kind="atomics",
            place=group.place,
            change=f"a word of {group.name} for each invocation",
            finding=(
                f"Atomics on {group.name}{instructions_in_words(group.statements)} take turns: a "
                f"workgroup makes {each_group:,.0f} of them on {words:,} word{'s' * (words != 1)}."
            ),
            advice=(
                f"Combine a subgroup's values with subgroupAdd or the like{further} and let one "
                "invocation make the atomic. Or keep several copies of the counters, and add "
                "them up afterwards."
            ),
            experiment=partial(Uncontended, evidence, group),
        )
