"""What each instruction does with the values that it takes: passes them on, or uses them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from workbench.instrument.accesses.callbacks import callback_of, functions_in
from workbench.instrument.blocks import Routine, Statement
from workbench.instrument.graphs import postorder
from workbench.instrument.operands import id_places
from workbench.instrument.pointers import shared_blocks
from workbench.instrument.writer import Writer
from workbench.khronos.spirv import CLASSES, TYPED, Op, StorageClass
from workbench.spirv.module import Words, text_of
from workbench.spirv.usage import DERIVES

LOCAL = (StorageClass.Function, StorageClass.Private)
GLSL = 1 << 16
"""Added to the number of a function of GLSL.std.450, to set it apart from the opcodes."""
ARGUMENT = "param"
"""glslang's name for the variables that it copies arguments into, and out of."""
CHAINS = DERIVES.keys() - {Op.CopyObject, Op.CopyLogical, Op.Image, Op.SampledImage}
UNDEFINED = (Op.Undef, Op.PoisonKHR)
LOADS = (Op.Load, Op.CooperativeMatrixLoadKHR)
STORES = (Op.Store, Op.CooperativeMatrixStoreKHR)
_OTHER_LOADS = (
    Op.CooperativeMatrixLoadNV,
    Op.CooperativeMatrixLoadTensorNV,
    Op.CooperativeVectorLoadNV,
)
_OTHER_STORES: dict[int, int] = {
    Op.CooperativeMatrixStoreNV: 1,
    Op.CooperativeMatrixStoreTensorNV: 1,
    Op.CooperativeVectorStoreNV: 2,
    Op.CooperativeVectorOuterProductAccumulateNV: 2,
    Op.CooperativeVectorReduceSumAccumulateNV: 2,
}
"""Their addresses are not modelled. With each, the operand that it stores."""
_SCOPED = {*CLASSES["Non-Uniform"], Op.GroupNonUniformRotateKHR} - {
    Op.GroupNonUniformQuadAllKHR,
    Op.GroupNonUniformQuadAnyKHR,
    Op.GroupNonUniformPartitionEXT,
}
"""Their first operand is a scope."""


class Roles(NamedTuple):
    """An instruction's operands, by what becomes of them."""

    inputs: Sequence[int] = ()
    """Its result is made of these."""
    deciders: Sequence[int] = ()
    """Conditions, indices, coordinates and addresses."""
    stored: Sequence[int] = ()
    pointer: int | None = None
    """What it loads from or stores to. None with `stored` stands for an image."""
    is_modelled: bool = True
    """Whether it is known which bytes it reaches."""


class ShaderCode:
    """The instructions that can run, and the variable behind each pointer."""

    def __init__(self, writer: Writer, routines: Mapping[int, Routine], entry: int) -> None:
        self.module = writer.module

        def callees(function: int) -> Iterator[int]:
            return (f for each in routines[function].statements() for f in functions_in(each))

        self.routines = {each: routines[each] for each in postorder(entry, callees)}
        """The functions that can run, callbacks too. Each comes before its callers."""
        imports = (words for op, words in writer.head if op == Op.ExtInstImport)
        self._glsl = {words[0] for words in imports if text_of(words[1:]) == "GLSL.std.450"}
        self.definitions = {s.words[1]: s for _, s in self.statements() if s.op in TYPED}
        self._blocks = shared_blocks(self.module)

    def statements(self) -> Iterator[tuple[Routine, Statement]]:
        for routine in self.routines.values():
            for statement in routine.statements():
                yield routine, statement

    def operation(self, statement: Statement) -> int:
        """The opcode, or `GLSL` plus the number of a function of GLSL.std.450."""
        op, words, _ = statement
        return GLSL + words[3] if op == Op.ExtInst and words[2] in self._glsl else op

    def path_to(self, pointer: int) -> tuple[int, list[int]]:
        """The variable or parameter that a pointer leads into, and the indices from there."""
        made = self.definitions.get(pointer)
        if made is None or made.op not in DERIVES:
            return pointer, []
        root, indices = self.path_to(made.words[DERIVES[made.op]])
        return root, [*indices, *made.words[DERIVES[made.op] + 1 :]]

    def home_of(self, pointer: int) -> int:
        """As the root of `path_to`, but one for all shared blocks, which alias each other."""
        root = self.path_to(pointer)[0]
        return self._blocks[0] if root in self._blocks else root

    def aliases_of(self, home: int) -> list[int]:
        return self._blocks if home in self._blocks else [home]

    def is_local(self, pointer: int | None) -> bool:
        """Whether it leads into a variable of the invocation's own, by typed pointers alone."""
        if pointer is None or self.module.storage_of(pointer) not in LOCAL:
            return False
        kinds = (self.module.type_of[each] for each in (pointer, self.path_to(pointer)[0]))
        return all(self.module.types[each][0] == Op.TypePointer for each in kinds)

    def is_out_argument(self, variable: int) -> bool:
        """Whether glslang made it for an `out` parameter: only a call and then a load take it."""
        if self.module.names.get(variable) != ARGUMENT or variable not in self.definitions:
            return False
        takers = [
            op
            for _, (op, words, _) in self.statements()
            if variable in words and any(words[at] == variable for at in id_places(op, words))
        ]
        return takers == [Op.FunctionCall, Op.Load]

    def is_output(self, roles: Roles) -> bool:
        """Whether what an instruction stores goes to a buffer or an image."""
        return self.module.storage_of(roles.pointer) not in (*LOCAL, StorageClass.Workgroup)

    def roles(self, statement: Statement) -> Roles:
        """An instruction's operands by role. Calls, callbacks and returns have none here."""
        op, words, _ = statement
        taken = self._values(op, words)
        if op in CHAINS or op in (Op.BranchConditional, Op.Switch):
            return Roles(deciders=taken)
        if op == Op.CooperativeMatrixLoadTensorNV:  # Its old matrix shows only where it is clipped.
            taken = [each for each in taken if each != words[3]]
        if op in LOADS or op in _OTHER_LOADS:
            return Roles(deciders=taken, pointer=words[2], is_modelled=op in LOADS)
        if op in STORES or op in _OTHER_STORES or op == Op.ImageWrite:
            stored = words[2 if op == Op.ImageWrite else _OTHER_STORES.get(op, 1)]
            if stored in taken:
                taken.remove(stored)
            pointer = None if op == Op.ImageWrite else words[0]
            return Roles((), taken, [stored], pointer, op not in _OTHER_STORES)
        if op in CLASSES["Atomic"]:
            pointer = words[0 if op == Op.AtomicStore else 2]
            is_swap = op == Op.AtomicCompareExchange
            operands = words[3:] if op == Op.AtomicStore else words[6 if is_swap else 5 :]
            return Roles((), [pointer] if pointer in taken else [], operands, pointer)
        if op in _SCOPED:
            return Roles(taken[1:])
        if op in CLASSES["Image"]:
            return Roles(deciders=taken)
        if op in (Op.VectorExtractDynamic, Op.VectorInsertDynamic):
            return Roles(taken[:-1], taken[-1:])
        if op in TYPED and op not in (Op.FunctionCall, Op.Variable) and not callback_of(statement):
            return Roles(taken if self.module.types[words[0]][0] != Op.TypeVoid else ())
        return Roles()

    def _values(self, op: int, words: Words) -> list[int]:
        """The operands that are data. Among pointers, only addresses in buffers are."""
        ids = (words[at] for at in id_places(op, words))
        return [
            each
            for each in ids
            if each in self.module.type_of
            and self.module.storage_of(each) in (None, StorageClass.PhysicalStorageBuffer)
        ]
