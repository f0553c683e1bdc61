"""Counting a module's instructions by kind, and listing them by source line, with no driver."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from workbench.khronos.spirv import CLASSES, TYPED, Decoration, Op, StorageClass
from workbench.spirv.constants import scalar_type
from workbench.spirv.module import POINTER_TYPES, Module, name_in, reading
from workbench.spirv.usage import DERIVES, READS, WRITES


def _opcodes(pattern: str) -> set[int]:
    return {value for name, value in vars(Op).items() if re.fullmatch(pattern, name)}


_INTEGER = _opcodes(r"(I|S|U|SU)(Add|Sub|Mul|Div|Mod|Rem|Negate|Dot)\w*")
# An opcode that is in several counts for the last.
_MIX = {
    "float arithmetic": CLASSES["Arithmetic"] | _opcodes(r"FDot\w+"),
    "integer arithmetic": CLASSES["Arithmetic"] & _INTEGER,
    "bit operations": CLASSES["Bit"],
    "comparison and logic": CLASSES["Relational_and_Logical"],
    "conversion": CLASSES["Conversion"],
    "extended": {Op.ExtInst},
    "composite": CLASSES["Composite"],
    "addressing": _opcodes(r"\w*(AccessChain|ArrayLength|ImageTexelPointer)\w*"),
    "load and store": {Op.Load, Op.Store, Op.CopyMemory},
    "image": CLASSES["Image"],
    "atomic": CLASSES["Atomic"],
    "subgroup": CLASSES["Non-Uniform"] | CLASSES["Group"],
    "cooperative matrix": _opcodes(r"CooperativeMatrix\w+"),
    "cooperative vector": _opcodes(r"CooperativeVector\w+"),
    "barrier": CLASSES["Barrier"],
    "control flow": CLASSES["Control-Flow"] | {Op.FunctionCall},
}
_GROUP_OF = {op: name for name, ops in _MIX.items() for op in ops}
_UNCOUNTED = {Op.Line, Op.NoLine, Op.Label, Op.FunctionEnd}
# By opcode: what the access is, and which operand is the pointer (None for an image).
_ACCESSES: dict[int, tuple[str, int | None]] = {op: ("loads", at[0]) for op, at in READS.items()}
_ACCESSES |= dict.fromkeys(WRITES, ("stores", 0)) | {Op.ImageWrite: ("stores", None)}
_ACCESSES |= dict.fromkeys(
    _opcodes(r"Image(Sparse)?(Sample|Fetch|Gather|Dref|Read)\w*"), ("loads", None)
)
_ACCESSES |= dict.fromkeys(_MIX["atomic"], ("atomics", 2)) | {Op.AtomicStore: ("atomics", 0)}


def count(spirv: bytes, entry: str) -> Counter[tuple[str, str]]:
    """Count an entry point's instructions by (group, name): in the text, not as executed."""
    counts = Counter({("total", name): 0 for name in ("instructions", "loops", "barriers")})
    with reading():
        module = Module(spirv)
        pointers = {v: _storage(module, each.pointer) for v, each in module.variables.items()}
        for op, words in module.reachable(module.entry(entry)[0]):
            if op in _UNCOUNTED:
                continue
            if op in TYPED and module.types[words[0]][0] in POINTER_TYPES:
                # A pointer into an old-style buffer block keeps that block's class.
                follows = op in DERIVES and op != Op.ImageTexelPointer
                base = pointers.get(words[DERIVES[op]]) if follows else None
                pointers[words[1]] = base or _storage(module, words[0])
            counts["total", "instructions"] += op != Op.FunctionParameter
            counts["total", "loops"] += op == Op.LoopMerge
            counts["total", "barriers"] += op in CLASSES["Barrier"]
            counts["mix", _GROUP_OF.get(op, "other")] += op != Op.FunctionParameter
            if op in _ACCESSES:
                access, operand = _ACCESSES[op]
                where = "image" if operand is None else pointers.get(words[operand], "other")
                counts[access, where] += 1
                if op == Op.Load and where.endswith("storage_buffer"):
                    counts["buffer load bytes", _width(module, words[0])] += 1
    order = ["total", "mix", "loads", "stores", "atomics", "buffer load bytes"]
    return Counter(dict(sorted(counts.items(), key=lambda item: order.index(item[0][0]))))


def _storage(module: Module, pointer: int) -> str:
    storage, target, *_ = (*module.types[pointer][1], pointer)  # An untyped one has no target.
    while module.types[target][0] in (Op.TypeArray, Op.TypeRuntimeArray):
        target = module.types[target][1][0]
    if module.decoration(target, Decoration.BufferBlock) is not None:
        storage = StorageClass.StorageBuffer
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name_in(StorageClass, storage)).lower()


def _width(module: Module, type_id: int) -> str:
    op, words = module.types[type_id]
    if op not in (Op.TypeInt, Op.TypeFloat, Op.TypeVector):
        return "composite"
    return str(scalar_type(module, type_id).nbytes * (words[1] if op == Op.TypeVector else 1))


def lines(disassembly: str, names: Sequence[str], texts: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Each instruction inside a function, with the source line that it came from."""
    files = dict(re.findall(r'(%\w+) = OpString "(?:[^"\n]*/)?wb_source_(\d+)', disassembly))
    sources = [text.split("\n") for text in texts]
    first = re.search(r"^.* = OpFunction .*", disassembly, re.MULTILINE)
    origin: dict[str, Any] = {}
    for text in map(str.strip, disassembly[first.start() if first else 0 :].splitlines()):
        if text.startswith(("OpLine", "OpNoLine")) or "OpFunction " in text:
            origin = {}
            _, file, line = (*text.split(), "", "")[:3]
            index = int(files.get(file, len(sources)))
            if index < len(sources) and 0 < int(line) <= len(sources[index]):
                source = sources[index][int(line) - 1].strip()
                origin = {"file": names[index], "line": int(line), "source": source}
        if not text.startswith(("OpLine", "OpNoLine")):
            yield {"instruction": text, **origin}
