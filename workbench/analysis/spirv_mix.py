"""What SPIR-V itself tells about a shader, with no driver."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from workbench.compiler.constants import scalar_type
from workbench.compiler.spirv import Decoration, Module, Op, StorageClass, reading

_MIX = {
    "float arithmetic": {127, 129, 131, 133, 136, *range(140, 149)},
    "integer arithmetic": {
        126,
        128,
        130,
        132,
        134,
        135,
        137,
        138,
        139,
        *range(149, 153),
        *range(4450, 4456),
    },
    "bit operations": set(range(194, 206)),
    "comparison and logic": set(range(154, 192)),
    "conversion": set(range(109, 125)),
    "extended": {12},
    "composite": set(range(77, 85)),
    "addressing": {60, *range(65, 71)},
    "load and store": {61, 62, 63},
    "image": set(range(86, 108)),
    "atomic": {*range(227, 243), 5614, 5615, 6035},
    "subgroup": set(range(333, 367)),
    "cooperative matrix": set(range(4457, 4461)),
    "barrier": {224, 225},
    "control flow": {57, *range(245, 256)},
}
_GROUP_OF = {op: name for name, ops in _MIX.items() for op in ops}
_PARAMETER, _FUNCTION_END = 55, 56
_UNCOUNTED = {Op.LINE, Op.NO_LINE, Op.LABEL, _FUNCTION_END}
_POINTER_RESULTS = {55, 59, 60, 65, 66, 67, 70, 83, 120, 124, 169, 245, 61, 81}
_LOOP, _BARRIERS = 246, (224, 225)
# By opcode: what the access is, and which operand is the pointer (None for an image).
_ACCESSES: dict[int, tuple[str, int | None]] = {61: ("loads", 2), 62: ("stores", 0)}
_ACCESSES |= {4457: ("loads", 2), 4458: ("stores", 0), 99: ("stores", None)}
_ACCESSES |= dict.fromkeys(range(87, 99), ("loads", None))
_ACCESSES |= dict.fromkeys(_MIX["atomic"], ("atomics", 2)) | {228: ("atomics", 0)}
_CLASSES = {int(each): each.name.lower() for each in StorageClass}


def count(spirv: bytes, entry: str) -> Counter[tuple[str, str]]:
    """Counts by (group, name). They count instructions in the text, not executions."""
    counts = Counter({("total", name): 0 for name in ("instructions", "loops", "barriers")})
    with reading():
        module = Module(spirv)
        pointers = {v: _storage(module, kind) for v, (kind, _) in module.variables.items()}
        for op, words in module.reachable(module.entry(entry)[0]):
            if op in _UNCOUNTED:
                continue
            if op in _POINTER_RESULTS and module.types[words[0]][0] == Op.TYPE_POINTER:
                # A pointer into an old-style buffer block keeps that block's class.
                base = pointers.get(words[2]) if op in (65, 66, 67, 70, 83) else None
                pointers[words[1]] = base or _storage(module, words[0])
            counts["total", "instructions"] += op != _PARAMETER
            counts["total", "loops"] += op == _LOOP
            counts["total", "barriers"] += op in _BARRIERS
            counts["mix", _GROUP_OF.get(op, "other")] += op != _PARAMETER
            if op in _ACCESSES:
                access, operand = _ACCESSES[op]
                where = "image" if operand is None else pointers.get(words[operand], "other")
                counts[access, where] += 1
                if op == Op.LOAD and where.endswith("storage_buffer"):
                    counts["buffer load bytes", _width(module, words[0])] += 1
    order = ["total", "mix", "loads", "stores", "atomics", "buffer load bytes"]
    return Counter(dict(sorted(counts.items(), key=lambda item: order.index(item[0][0]))))


def _storage(module: Module, pointer: int) -> str:
    storage, target = module.types[pointer][1][:2]
    while module.types[target][0] in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY):
        target = module.types[target][1][0]
    old_style = module.decoration(target, Decoration.BUFFER_BLOCK) is not None
    return "storage_buffer" if old_style else _CLASSES.get(storage, str(storage))


def _width(module: Module, type_id: int) -> str:
    op, words = module.types[type_id]
    if op not in (Op.TYPE_INT, Op.TYPE_FLOAT, Op.TYPE_VECTOR):
        return "composite"
    return str(scalar_type(module, type_id).nbytes * (words[1] if op == Op.TYPE_VECTOR else 1))


def lines(disassembly: str, names: Sequence[str], texts: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Each instruction inside a function, with the source line that it came from."""
    files = dict(re.findall(r'(%\w+) = OpString "wb_source_(\d+)', disassembly))
    sources = [text.split("\n") for text in texts]
    first = re.search(r"^.* = OpFunction .*", disassembly, re.MULTILINE)
    origin: dict[str, Any] = {}
    for text in map(str.strip, disassembly[first.start() if first else 0 :].splitlines()):
        if text.startswith(("OpLine", "OpNoLine")) or "OpFunction " in text:
            origin = {}
            _, file, line = (*text.split(), "", "")[:3]
            if file in files and 0 < int(line) <= len(sources[index := int(files[file])]):
                source = sources[index][int(line) - 1].strip()
                origin = {"file": names[index], "line": int(line), "source": source}
        if not text.startswith(("OpLine", "OpNoLine")):
            yield {"instruction": text, **origin}
