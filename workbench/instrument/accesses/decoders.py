"""What decode functions do with the pointer to their block.

The driver makes that pointer, and it may lead into a buffer that has no address of its own. So
reads through it cannot be looked up by address. The load counts as a read of the whole block.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from workbench.instrument.accesses import instructions
from workbench.instrument.accesses.callbacks import decoders_of, functions_in
from workbench.instrument.blocks import Statement
from workbench.instrument.graphs import reachable
from workbench.instrument.operands import id_places
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.shapes import Shape, Shapes
from workbench.instrument.sites import Act
from workbench.khronos.spirv import TYPED, Op, StorageClass
from workbench.spirv.module import ACCESS_CHAINS, Words

_OWN_MEMORY = (StorageClass.Function, StorageClass.Private)
_COPIES = (Op.CopyObject, Op.Bitcast, Op.ConvertPtrToU, Op.ConvertUToPtr)


class Decoders:
    """Follows each pointer that is an address back to where it came from."""

    def __init__(self, rewriter: Rewriter, shapes: Shapes) -> None:
        self._module, self._constants = rewriter.module, rewriter.constants
        self._routines = routines = rewriter.routines
        self._shapes = shapes
        self.into_blocks: set[int] = set()
        """The pointers that come from a block's, and that some instruction accesses."""
        self._reading: set[int] = set()
        self._straying: set[int] = set()
        self._sources: dict[int, list[int]] = defaultdict(list)
        self._copies: set[int] = set()
        """The values, variables and functions that only ever give what a source of theirs does."""
        self._roots: dict[int, int] = {}
        self._takers: dict[int, int] = {}
        """For the parameter that takes a block, its decode function."""
        if any(decoders_of(each) for own in routines.values() for each in own.statements()):
            self._follow(list(self._live_code(rewriter.entry, set())))

    def block_bytes(self, decoders: Sequence[int]) -> int:
        """The size of the block that a load with these decode functions reads; 0 if none."""
        return self._nbytes(self._block_of(decoders[0])) if self._reading & {*decoders} else 0

    def may_stray(self, decoders: Sequence[int]) -> bool:
        """Whether they may do more with the pointer than read inside that block."""
        sizes = {self._nbytes(self._block_of(each)) for each in decoders}
        return bool(self._straying & {*decoders} or (self.block_bytes(decoders) and len(sizes) > 1))

    def _block_of(self, decoder: int) -> int:
        return self._routines[decoder].parameters[0]

    def _nbytes(self, pointer: int) -> int:
        """The size of what it points to; 0 if that is not known."""
        op, words = self._module.types[self._module.type_of[pointer]]
        if op != Op.TypePointer or self._is_endless(words[1]):
            return 0
        return self._shapes.nbytes(Shape(words[1]))

    def _is_endless(self, type_id: int) -> bool:
        op, words = self._module.types[type_id]
        return op == Op.TypeRuntimeArray or (
            op == Op.TypeStruct and any(map(self._is_endless, words))
        )

    def _live_code(self, function: int, seen: set[int]) -> Iterator[tuple[int, Statement]]:
        """Each instruction that the constants let run, with its function.

        One decode function may serve several formats, of which a constant chooses one.
        """
        seen.add(function)
        routine = self._routines[function]
        for block in routine.live_blocks(self._module, self._constants):
            for each in (*block.phis, *block.body, block.exit):
                yield function, each
                for callee in functions_in(each):
                    if callee not in seen:
                        yield from self._live_code(callee, seen)

    def _follow(self, code: list[tuple[int, Statement]]) -> None:
        for function, statement in code:
            self._takers |= {self._block_of(each): each for each in decoders_of(statement)}
            self._note(function, statement.op, statement.words)
        for _, (op, words, _) in code:
            for pointer, act, _ in instructions.uses_in(op, words):
                if self._module.storage_of(pointer) == StorageClass.PhysicalStorageBuffer:
                    self._classify(pointer, act)

    def _note(self, function: int, op: int, words: Words) -> None:
        if op in (Op.Store, Op.CopyMemory):
            self._sources[self._roots.get(words[0], words[0])].append(words[1])
        elif op == Op.ReturnValue:
            self._copy(function, words[0])
        elif op == Op.FunctionCall:
            self._copy(words[1], words[2])
            for given, parameter in self._routines[words[2]].passed(words):
                self._copy(parameter, given)
                if self._module.storage_of(given) in _OWN_MEMORY:
                    self._sources[self._roots.get(given, given)].append(parameter)
        elif op == Op.Load:
            if self._module.storage_of(words[2]) in _OWN_MEMORY:
                self._copy(words[1], words[2])
        elif op == Op.Variable:
            self._copy(words[1], *words[3:])
        elif op in _COPIES:
            self._copy(words[1], words[2])
        elif op in (Op.Phi, Op.Select):
            self._copy(words[1], *(words[2::2] if op == Op.Phi else words[3:]))
        elif op in ACCESS_CHAINS:
            self._roots[words[1]] = self._roots.get(words[2], words[2])
            self._sources[words[1]].append(words[2])
        elif op in TYPED:
            self._sources[words[1]] += [words[at] for at in id_places(op, words)]

    def _copy(self, value: int, *sources: int) -> None:
        self._copies.add(value)
        self._sources[value] += sources

    def _classify(self, pointer: int, act: Act) -> None:
        root = self._roots.get(pointer, pointer)
        origins = reachable([root], self._sources.__getitem__)
        for block in origins & self._takers.keys():
            self.into_blocks.add(pointer)
            self._reading.add(self._takers[block])
            is_unmoved = origins <= self._copies | self._takers.keys()
            if not (
                is_unmoved and act == Act.READ and 0 < self._nbytes(root) <= self._nbytes(block)
            ):
                self._straying.add(self._takers[block])
