"""What the values that a module stores are made from: other memory, atomics, and rounding.

Values and addresses are followed, in no order. Conditions are not: a choice passes nothing on.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from workbench.instrument.graphs import reachable
from workbench.instrument.numbers import component_of
from workbench.instrument.operands import id_places
from workbench.instrument.pointers import BUFFERS, POINTERS, UNTYPED_CHAINS
from workbench.khronos.spirv import CLASSES, TYPED, Decoration, Op, StorageClass
from workbench.spirv.constants import Constants, scalar_type
from workbench.spirv.module import ACCESS_CHAINS, Instruction, Module, Words
from workbench.spirv.types import Scalar

END = 1 << 64
"""Stands for the end of a buffer."""
_STORES = (
    Op.Store,
    Op.AtomicStore,
    Op.CopyMemory,
    Op.ImageWrite,
    Op.CooperativeMatrixStoreKHR,
    Op.CooperativeMatrixStoreNV,
    Op.CooperativeMatrixStoreTensorNV,
    Op.CooperativeVectorStoreNV,
)
_PASS_ON = (
    *ACCESS_CHAINS,
    Op.PtrAccessChain,
    Op.CopyObject,
    Op.ImageTexelPointer,
    Op.SampledImage,
    Op.Image,
)
_HANDLES = (Op.TypeImage, Op.TypeSampledImage)
_ON_FLOATS = {Op.ExtInst, Op.GroupNonUniformFAdd, Op.GroupNonUniformFMul, Op.AtomicFAddEXT}
_COMPUTING = CLASSES["Arithmetic"] | _ON_FLOATS
_HALF = Scalar("f", 2)


class MemoryPart(NamedTuple):
    """A variable, or the bytes of one member of a buffer's block."""

    variable: int
    start: int = 0
    stop: int = END


ADDRESSED = MemoryPart(0)
"""All memory that is reached by address."""


class Ancestry(NamedTuple):
    """What reaches a part of memory, as a value or as the place of one."""

    parts: set[MemoryPart]
    has_atomic_result: bool
    computed_in: set[Scalar]
    rounded_to: set[Scalar]
    """The floats of its arithmetic, and those with the floats that it is converted to."""


Node = int | MemoryPart


class DataFlow:
    """The flow of values through an entry point and all that it calls."""

    def __init__(self, module: Module, entry: int, constants: Constants) -> None:
        self._module, self._constants = module, constants
        self._part_of = {each: MemoryPart(each) for each in module.variables}
        """What each pointer, and each image, leads to."""
        self._sources: dict[Node, set[Node]] = defaultdict(set)
        self._made_by: dict[Node, Instruction] = {}
        self._atomic_results: set[Node] = set()
        self.written: set[MemoryPart] = set()
        called = {words[2] for op, words in module.reachable(entry) if op == Op.FunctionCall}
        for function in {entry, *called}:
            for op, words in module.functions[function]:
                self._add(function, op, words)
        taken = (words[at] for op, words in module.reachable(entry) for at in id_places(op, words))
        self.uses_atomic_results = not self._atomic_results.isdisjoint(taken)
        """Whether anything takes the result of an atomic, if only a condition."""

    def ancestry_of(self, part: MemoryPart) -> Ancestry:
        seen = reachable(self._sources[part], self._sources.__getitem__)
        floats = [each for node in seen for each in self._float_made_by(node)]
        return Ancestry(
            {each for each in seen if isinstance(each, MemoryPart)},
            not self._atomic_results.isdisjoint(seen),
            {scalar for op, scalar in floats if op in _COMPUTING},
            {scalar for _, scalar in floats},
        )

    def _add(self, function: int, op: int, words: Words) -> None:
        operands = [words[at] for at in id_places(op, words)]
        if op == Op.ReturnValue:
            self._sources[function].update(operands)
        elif op in _STORES:
            self._store(operands[0], {*operands, *self._parts(operands[1:])})
        elif op in TYPED:
            self._add_result(op, words, operands)
        if op == Op.FunctionCall:
            self._pass_arguments(words[2], words[3:])
        elif op in CLASSES["Atomic"] and op != Op.AtomicStore:
            self._atomic_results.add(words[1])
            if op != Op.AtomicLoad:
                self._made_by[-words[1]] = op, words  # What it stores, as against what it gives.
                self._store(words[2], {*operands, -words[1]})

    def _add_result(self, op: int, words: Words, operands: list[int]) -> None:
        result, kind = words[1], self._module.types[words[0]][0]
        self._made_by[result] = op, words
        if op in (Op.Variable, Op.FunctionParameter) and kind in POINTERS:
            self._part_of[result] = MemoryPart(result)
        elif op in UNTYPED_CHAINS:
            self._part_of[result] = self._part_of.get(words[3], ADDRESSED)
        elif kind in (*POINTERS, *_HANDLES) and op in _PASS_ON:
            self._part_of[result] = self._narrowed(op, words)
        elif kind in _HANDLES and op == Op.Load:
            self._part_of[result] = self._part_of.get(words[2], ADDRESSED)
        else:
            self._sources[result].update(self._parts(operands))
        if self._module.types[component_of(self._module, words[0])][0] != Op.TypeBool:
            self._sources[result].update(operands)
        else:
            self._sources[result].clear()

    def _store(self, pointer: int, sources: set[Node]) -> None:
        part = self._part_of.get(pointer, ADDRESSED)
        self.written.add(part)
        self._sources[part] |= sources

    def _pass_arguments(self, function: int, arguments: Words) -> None:
        body = self._module.functions[function]
        parameters = [words[1] for op, words in body if op == Op.FunctionParameter]
        for parameter, argument in zip(parameters, arguments, strict=True):
            self._sources[parameter].add(argument)
            for part in self._parts([argument]):
                self._sources[MemoryPart(parameter)].add(part)
                self._sources[part].add(MemoryPart(parameter))
                self.written.add(part)

    def _parts(self, values: Words) -> Iterator[MemoryPart]:
        """What those of the values that are pointers or images lead to."""
        for each in values:
            if self._module.storage_of(each) == StorageClass.PhysicalStorageBuffer:
                yield ADDRESSED
            elif each in self._part_of:
                yield self._part_of[each]

    def _narrowed(self, op: int, words: Words) -> MemoryPart:
        """What a pointer leads to that is made from another."""
        module, base = self._module, words[2]
        is_buffer = base in module.variables and module.variables[base].storage in BUFFERS
        if op in ACCESS_CHAINS and is_buffer and len(words) > 3:
            block = module.held_by(base)
            kind, members = module.types[block]
            if kind == Op.TypeStruct:
                starts = [
                    module.decoration((block, each), Decoration.Offset) or 0
                    for each in range(len(members))
                ]
                start = starts[self._constants.integer(words[3])]
                return MemoryPart(base, start, min((e for e in starts if e > start), default=END))
        return self._part_of.get(base, ADDRESSED)

    def _float_made_by(self, node: Node) -> Iterator[tuple[int, Scalar]]:
        """The instruction and the float that it rounds to, if it does."""
        op, words = self._made_by.get(node, (0, ()))
        if op == Op.QuantizeToF16:
            yield op, _HALF
        elif op in _COMPUTING or op == Op.FConvert:
            component = component_of(self._module, words[0])
            if self._module.types[component][0] == Op.TypeFloat:
                relaxed = self._module.decoration(words[1], Decoration.RelaxedPrecision)
                yield op, scalar_type(self._module, component) if relaxed is None else _HALF
