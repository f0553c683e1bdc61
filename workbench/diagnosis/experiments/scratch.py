"""Local arrays that cannot live in registers, and the experiment that does without indexing."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from workbench.diagnosis.code import PURE, FlatCode, MemoryUse, key_of, operands_of
from workbench.diagnosis.evidence import Evidence, instructions_in_words
from workbench.diagnosis.experiments.experiment import Redirecting, Suspect
from workbench.diagnosis.experiments.packing import packed, unpacked
from workbench.instrument import numbers
from workbench.instrument.blocks import Statement
from workbench.instrument.graphs import reachable
from workbench.instrument.pointers import IN_MEMORY
from workbench.instrument.shapes import Shape
from workbench.khronos.spirv import Op, StorageClass

_LOCAL = (StorageClass.Function, StorageClass.Private)
_MOST_SCALARS = 256
_MOST_SUSPECTS = 2
_SMALL_BYTES = 16
_MADE_UP = ("", "indexable", "param")
"""glslang's names for its copies of a constant array and of an argument."""


class Unindexed(Redirecting):
    """One word stands for a local array. Stores are folded into it, so their values stay alive."""

    def __init__(self, evidence: Evidence, uses: Sequence[MemoryUse]) -> None:
        super().__init__(evidence, (each.statement for each in uses))
        self._folded = self.writer.cell()

    def change(self, statement: Statement) -> None:
        (op, words, _), writer = statement, self.writer
        use, held = self.code.uses[key_of(statement)], self._folded.get()
        if _follows_memory(self.code, _indices(self.code, use)):
            held ^= self.zero_from(use)
        if op == Op.Load:
            distinct = (held ^ number for number in itertools.count())
            writer.emit(Op.CopyObject, *words[:2], unpacked(writer, words[0], distinct))
            self._folded.set(held + (self.zero() + 1))  # So that no two loads give the same.
        elif words[1] not in self.module.constants:
            self._folded.set(sum(packed(writer, words[1]), held))


class _IndexedArray(NamedTuple):
    """A local array that is indexed by other than constants."""

    uses: list[MemoryUse]
    worst: MemoryUse
    varies: bool
    """Whether an index is known only at run time, even once loops are unrolled."""
    runs: float
    nbytes: int


def scratch_suspects(evidence: Evidence) -> Iterator[Suspect]:
    """One for each line, since a function's array has a copy for each place that calls it."""
    by_line: dict[object, list[_IndexedArray]] = defaultdict(list)
    for each in _indexed_arrays(evidence):
        by_line[each.worst.statement.place or each.worst.path.root].append(each)
    ranked = sorted(by_line.values(), key=lambda own: (own[0].varies, sum(e.runs for e in own)))
    for arrays in reversed(ranked[-_MOST_SUSPECTS:]):
        yield _suspect(evidence, arrays)


def _indexed_arrays(evidence: Evidence) -> Iterator[_IndexedArray]:
    code, runs = evidence.code, evidence.runs
    variables: dict[int, list[MemoryUse]] = defaultdict(list)
    for use in code.uses.values():
        if use.path.storage in _LOCAL and use.path.is_plain:
            variables[use.path.root].append(use)
    for root, uses in variables.items():
        moved = (code.module.type_of[each.statement.words[1]] for each in uses)
        if any(numbers.scalars_in(code.module, each) > _MOST_SCALARS for each in moved):
            continue
        indexed = [each for each in uses if each.block in runs and _indices(code, each)]
        varying = [each for each in indexed if _varies(code, _indices(code, each))]
        is_suspect = varying or (indexed and evidence.resources.scratch_bytes)
        if is_suspect and (nbytes := _size_of(code, root)) > _SMALL_BYTES:
            worst = max(
                varying or indexed, key=lambda e: (runs[e.block], e.statement.op == Op.Load)
            )
            yield _IndexedArray(
                uses, worst, bool(varying), sum(runs[e.block] for e in indexed), nbytes
            )


def _suspect(evidence: Evidence, arrays: Sequence[_IndexedArray]) -> Suspect:
    first = arrays[0]
    names = (evidence.code.module.names.get(each.worst.path.root, "") for each in arrays)
    named = " and ".join(dict.fromkeys(each for each in names if each not in _MADE_UP))
    index = "a value that is known only at run time" if first.varies else "a loop's counter"
    array = f"The local array {named}" if named else "A local array"
    at = instructions_in_words([first.worst.statement])
    finding = f"{array}, of {first.nbytes:,} bytes, is indexed by {index}{at}."
    if scratch_bytes := evidence.resources.scratch_bytes:
        finding += f" Each invocation keeps {scratch_bytes:,} bytes in scratch memory."
    advice = (
        "Index it by constants, or by the counters of loops that unroll; compute the value in "
        "place of looking it up; or move the array to shared memory."
    )
    return Suspect(
        kind="scratch",
        place=first.worst.statement.place,
        change=f"{named or 'that array'} in a register",
        finding=finding,
        advice=advice if first.varies else "Mark its loops [[unroll]], or make the array smaller.",
        experiment=functools.partial(Unindexed, evidence, [u for e in arrays for u in e.uses]),
    )


def _size_of(code: FlatCode, variable: int) -> int:
    held = code.module.pointee(variable)
    is_aggregate = code.module.types[held][0] in (Op.TypeArray, Op.TypeStruct, Op.TypeMatrix)
    return code.shapes.nbytes(Shape(held)) if is_aggregate else 0


def _indices(code: FlatCode, use: MemoryUse) -> list[int]:
    return [e.index_id for e in use.path.levels if e.index_id not in code.module.constants]


def _varies(code: FlatCode, values: list[int]) -> bool:
    """Whether unrolling loops would not turn these into constants."""

    def inputs(value: int) -> list[int]:
        maker = code.makers.get(value)
        if maker is None or not _is_computed(maker):
            return []
        if maker.op != Op.Phi:
            return operands_of(maker)
        deciders = code.flow_at[code.home[value]].deciders_of(code.home[value])
        live = (code.blocks[each] for each in deciders if each in code.blocks)
        return [*operands_of(maker), *(each.exit.words[0] for each in live)]

    made = reachable(values, inputs) & code.makers.keys()
    return not all(_is_computed(code.makers[each]) for each in made)


def _follows_memory(code: FlatCode, indices: list[int]) -> bool:
    """Whether loads feed these indices. Those would go unused with them, and must stay."""
    inputs = code.made_from(indices, _is_computed) & code.makers.keys()
    loads = (code.uses.get(key_of(code.makers[each])) for each in inputs)
    return any(each and each.path.storage in IN_MEMORY for each in loads)


def _is_computed(maker: Statement) -> bool:
    return maker.op in PURE or maker.op in (Op.Phi, Op.Undef)
