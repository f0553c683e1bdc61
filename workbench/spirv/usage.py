"""Which variables an entry point uses, reads and writes, found by following pointers."""

from dataclasses import dataclass, field

from workbench.khronos.spirv import CLASSES, Op, StorageClass
from workbench.spirv.module import Module

# In each table, by opcode, which operands are the pointer or the image.
DERIVES = {
    Op.AccessChain: 2,
    Op.CopyLogical: 2,
    Op.CopyObject: 2,
    Op.Image: 2,
    Op.ImageTexelPointer: 2,
    Op.InBoundsAccessChain: 2,
    Op.InBoundsPtrAccessChain: 2,
    Op.PtrAccessChain: 2,
    Op.RawAccessChainNV: 2,
    Op.SampledImage: 2,
    Op.UntypedAccessChainKHR: 3,
    Op.UntypedInBoundsAccessChainKHR: 3,
    Op.UntypedInBoundsPtrAccessChainKHR: 3,
    Op.UntypedPtrAccessChainKHR: 3,
}
READS: dict[int, tuple[int, ...]] = {
    Op.AtomicLoad: (2,),
    Op.CooperativeMatrixLoadKHR: (2,),
    Op.CooperativeMatrixLoadNV: (2,),
    Op.CooperativeMatrixLoadTensorNV: (2,),
    Op.CooperativeVectorLoadNV: (2,),
    Op.CooperativeVectorMatrixMulAddNV: (4, 7),
    Op.CooperativeVectorMatrixMulNV: (4,),
    Op.ImageRead: (2,),
    Op.ImageSparseRead: (2,),
    Op.Load: (2,),
}
WRITES = {
    Op.AtomicStore,
    Op.CooperativeMatrixStoreKHR,
    Op.CooperativeMatrixStoreNV,
    Op.CooperativeMatrixStoreTensorNV,
    Op.CooperativeVectorStoreNV,
    Op.ImageWrite,
    Op.Store,
}
"""Their pointer comes first."""
_ONLY_USES = {Op.ArrayLength: 2, Op.UntypedArrayLengthKHR: 3}
_ONLY_USES |= dict.fromkeys(range(Op.ImageQueryFormat, Op.ImageQuerySamples + 1), 2)
# These may hand a pointer on to anything, from this operand on.
_ESCAPES = {
    Op.Bitcast: 2,
    Op.CopyMemory: 0,
    Op.CopyMemorySized: 0,
    Op.ExtInst: 4,
    Op.FunctionCall: 3,
    Op.Phi: 2,
    Op.ReturnValue: 0,
    Op.Select: 3,
}
_LAST_CORE_OPCODE = Op.PtrDiff


@dataclass
class Usage:
    used: set[int] = field(default_factory=set)
    read: set[int] = field(default_factory=set)
    written: set[int] = field(default_factory=set)


def find_usage(module: Module, function: int) -> Usage:
    """What an entry point does to each variable. One whose pointer escapes is read and written."""
    usage, atomics = Usage(), CLASSES["Atomic"]
    roots = {variable: variable for variable in module.variables}
    opaque = set(module.variables_in(StorageClass.UniformConstant))

    def mark(pointer: int, *sets: set[int]) -> None:
        if pointer in roots:
            for each in (usage.used, *sets):
                each.add(roots[pointer])

    for op, words in module.reachable(function):
        if op in DERIVES or (op == Op.Load and roots.get(words[2]) in opaque):
            if (base := words[DERIVES.get(op, 2)]) in roots:
                roots[words[1]] = roots[base]
                usage.used.add(roots[base])
        elif op in READS:
            for operand in READS[op]:
                mark(words[operand], usage.read)
        elif op in WRITES:
            mark(words[0], usage.written)
            if op == Op.Store:
                mark(words[1], usage.read, usage.written)
        elif op in _ONLY_USES:
            mark(words[_ONLY_USES[op]])
        elif op in atomics:
            mark(words[2], usage.read, usage.written)
        elif op in _ESCAPES or op > _LAST_CORE_OPCODE:
            for word in words[_ESCAPES.get(op, 0) :]:
                mark(word, usage.read, usage.written)
    usage.read |= {v for v in usage.used & opaque if v not in usage.written}
    return usage
