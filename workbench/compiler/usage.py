"""Which variables an entry point uses, reads and writes, found by following pointers."""

from dataclasses import dataclass, field

from workbench.compiler.constants import scalar_type
from workbench.compiler.spirv import Module, StorageClass

# Opcodes. The pointer or image is the first operand of a write, and the third of the others.
_DERIVES = {60, 65, 66, 67, 70, 83, 86, 100, 400}
_LOAD, _STORE, _EXT_INST = 61, 62, 12
_READS = {98, 227, 320, 4457, 5359}
_WRITES = {62, 99, 228, 4458, 5360}
_ONLY_USES = {68, *range(101, 108)}
_ATOMICS = {*range(229, 243), 5614, 5615, 6035}
_FLOAT_ATOMICS = {5614: "AtomicMinMax", 5615: "AtomicMinMax", 6035: "AtomicAdd"}
# Copies, calls, casts, selections and phis may hand a pointer on to anything.
_ESCAPES = {63: 0, 57: 3, 124: 2, 169: 3, 245: 2, 254: 0}
_LAST_CORE_OPCODE = 403
_ATOMIC_PLACES: dict[int, str] = {StorageClass.WORKGROUP: "Shared", StorageClass.IMAGE: "Image"}


@dataclass
class Usage:
    used: set[int] = field(default_factory=set)
    read: set[int] = field(default_factory=set)
    written: set[int] = field(default_factory=set)
    atomic_features: set[str] = field(default_factory=set)


def find_usage(module: Module, function: int) -> Usage:
    """Where a pointer escapes, the variable counts as both read and written."""
    usage = Usage()
    roots = {variable: variable for variable in module.variables}
    pointer_types = {variable: declared[0] for variable, declared in module.variables.items()}
    opaque = {
        v for v, (_, where) in module.variables.items() if where == StorageClass.UNIFORM_CONSTANT
    }

    def mark(pointer: int, *sets: set[int]) -> None:
        if pointer in roots:
            for each in (usage.used, *sets):
                each.add(roots[pointer])

    for op, words in module.reachable(function):
        if op in _DERIVES or (op == _LOAD and roots.get(words[2]) in opaque):
            pointer_types[words[1]] = words[0]
            if words[2] in roots:
                roots[words[1]] = roots[words[2]]
                usage.used.add(roots[words[2]])
        elif op == _LOAD:
            mark(words[2], usage.read)
        elif op in _WRITES:
            mark(words[0], usage.written)
            if op == _STORE:
                mark(words[1], usage.read, usage.written)
        elif op in _READS:
            mark(words[2], usage.read)
        elif op in _ONLY_USES:
            mark(words[2])
        elif op in _ATOMICS:
            mark(words[2], usage.read, usage.written)
            if op in _FLOAT_ATOMICS and words[2] in pointer_types:
                storage = module.types[pointer_types[words[2]]][1][0]
                where = _ATOMIC_PLACES.get(storage, "Buffer")
                bits = scalar_type(module, words[0]).nbytes * 8
                usage.atomic_features.add(f"shader{where}Float{bits}{_FLOAT_ATOMICS[op]}")
        elif op in _ESCAPES or op == _EXT_INST or op > _LAST_CORE_OPCODE:
            for word in words[4 if op == _EXT_INST else _ESCAPES.get(op, 0) :]:
                mark(word, usage.read, usage.written)
    usage.read |= {v for v in usage.used & opaque if v not in usage.written}
    return usage
