"""Reading AMD and Adreno assembly into instructions, basic blocks and loops."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

KINDS = ("alu", "scalar", "load", "store", "shared", "spill", "sync", "branch", "nop")

_LABEL = re.compile(r"(BB\d+|l\d+):")
_TARGET = re.compile(r"\b(BB\d+)\b|#(l\d+)\b")
_MODIFIERS = re.compile(r"^(\(\w+\)\s*)+")
# The first match decides. AMD's mnemonics have underscores, and Adreno's have dots.
_PATTERNS = tuple(
    (kind, re.compile(pattern))
    for kind, pattern in (
        ("spill", r"scratch_|(ldp|stp)\b"),
        ("shared", r"ds_|(ldl|stl|ldlw|stlw)\b"),
        ("load", r"(t?buffer|global|flat|image)_(load|sample|gather)|(ldg|ldib|isam\w*|sam\w*)\b"),
        ("store", r"(t?buffer|global|flat|image)_(store|atomic)|(stg|stib|atomic)\b"),
        ("sync", r"s_(wait|barrier)|buffer_(gl\d_inv|wbinv)|(bar|fence|ccinv|lock|unlock)\b"),
        ("branch", r"s_(c?branch|endpgm|setpc)|(br|brao|braa|bany|ball|jump|end|getone|shp[se])\b"),
        ("nop", r"s_(nop|code_end|clause|delay_alu|inst_prefetch)|nop\b"),
        ("scalar", r"s_|(ldc|stc|stsc)\b"),
    )
)
_AMD_WIDTHS = {"byte": 1, "short": 2, "dword": 4}


@dataclass(frozen=True)
class Instruction:
    block: str
    mnemonic: str
    kind: str
    width_bytes: int | None
    """How much a load or store moves for each invocation, where the text says."""
    loop_depth: int
    text: str


def parse(assembly: str) -> list[Instruction]:
    """The instructions in order. Text in an instruction set that is not known gives none."""
    if not re.search(r"\bs_endpgm\b|^(\(\w+\))*end$", assembly, re.MULTILINE):
        return []
    found: list[Instruction] = []
    starts, block, label, part = {}, "entry", "entry", 0
    for line in assembly.splitlines():
        text = " ".join(line.partition(";")[0].split())
        if marked := _LABEL.fullmatch(text):
            block, label, part = marked[1], marked[1], 0
            starts[label] = len(found)
        elif re.match(r"[a-z(]", text) and not text.endswith(":"):
            mnemonic = _MODIFIERS.sub("", text).partition(" ")[0]
            kind = next((kind for kind, pattern in _PATTERNS if pattern.match(mnemonic)), "alu")
            if mnemonic.startswith("buffer_") and re.search(r"s\[\d+:\d+\], s\d+\b", text):
                kind = "spill" if "offen" not in text else kind  # Before scratch_ instructions.
            found.append(Instruction(block, mnemonic, kind, _width(mnemonic, text, kind), 0, text))
            if _TARGET.search(text):
                part += 1
                block = f"{label}.{part}"
    # A jump backwards closes a loop.
    loops = {}
    for at, each in enumerate(found):
        if (target := _TARGET.search(each.text)) and starts.get(
            target[1] or target[2], at + 1
        ) <= at:
            loops[starts[target[1] or target[2]]] = at
    return [
        replace(each, loop_depth=sum(start <= at <= end for start, end in loops.items()))
        for at, each in enumerate(found)
    ]


def _width(mnemonic: str, text: str, kind: str) -> int | None:
    if kind not in ("load", "store", "shared", "spill"):
        return None
    if sized := re.search(r"(byte|short|dword)(?:x(\d+))?", mnemonic):
        return _AMD_WIDTHS[sized[1]] * int(sized[2] or 1)
    if sized := re.search(r"_[bui](\d+)", mnemonic):
        return int(sized[1]) // 8 * (2 if re.search(r"(read|write)2|_2addr", mnemonic) else 1)
    if sized := re.search(r"\.[usf](8|16|32)(?:\.(\d))?", mnemonic):
        count = sized[2] or text.rpartition(",")[2].strip()
        return int(sized[1]) // 8 * int(count) if count.isdigit() else None
    if sized := re.search(r"\([usf](16|32)\)\(([xyzw]+)\)", text):
        return int(sized[1]) // 8 * len(sized[2])
    return None


def blocks(instructions: list[Instruction]) -> list[dict[str, Any]]:
    """One row for each basic block, with its instructions counted by kind."""
    rows: dict[str, dict[str, Any]] = {}
    for each in instructions:
        empty = {"block": each.block, "loop_depth": each.loop_depth, "instructions": 0}
        row = rows.setdefault(each.block, empty | dict.fromkeys(KINDS, 0))
        row["instructions"] += 1
        row[each.kind] += 1
    return list(rows.values())


def load_widths(instructions: list[Instruction]) -> Counter[int]:
    """How many loads from device memory there are of each width."""
    return Counter(i.width_bytes for i in instructions if i.kind == "load" and i.width_bytes)
