"""Reading assembly into instructions, basic blocks and loops, in any vendor's dialect."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from workbench.analysis.vendor import Dialect
from workbench.analysis.vendors import VENDORS

KINDS = ("alu", "scalar", "load", "store", "shared", "spill", "sync", "branch", "nop")
_ACCESSES = ("load", "store", "shared", "spill")
_MODIFIERS = re.compile(r"^(\(\w+\)\s*)+")


@dataclass(frozen=True)
class MachineInstruction:
    block: str
    mnemonic: str
    kind: str
    width_bytes: int | None
    """How much a load or store moves for each invocation, where the text says."""
    loop_depth: int
    text: str


def dialect_of(assembly: str) -> Dialect | None:
    dialects = (each.dialect for each in VENDORS.values())
    return next((each for each in dialects if each and each.end.search(assembly)), None)


def parse(assembly: str) -> list[MachineInstruction]:
    """The instructions in order. Text in an instruction set that is not known gives none."""
    dialect = dialect_of(assembly)
    if dialect is None:
        return []
    found: list[MachineInstruction] = []
    starts: dict[str, int] = {}
    loops: dict[int, int] = {}
    block, label, part = "entry", "entry", 0
    for line in assembly.splitlines():
        text = " ".join(line.partition(";")[0].split())
        if marked := dialect.label.fullmatch(text):
            block, label, part = marked[1], marked[1], 0
            starts[label] = len(found)
        elif re.match(r"[a-z(]", text) and not text.endswith(":"):
            mnemonic = _MODIFIERS.sub("", text).partition(" ")[0]
            kind = dialect.kind(mnemonic, text)
            width = dialect.width(mnemonic, text) if kind in _ACCESSES else None
            found.append(MachineInstruction(block, mnemonic, kind, width, 0, text))
            if jump := dialect.jump.search(text):
                part += 1
                block = f"{label}.{part}"
                if jump[1] in starts:  # A jump backwards closes a loop.
                    loops[starts[jump[1]]] = len(found) - 1
    return [
        replace(each, loop_depth=sum(start <= at <= end for start, end in loops.items()))
        for at, each in enumerate(found)
    ]


def blocks(instructions: list[MachineInstruction]) -> dict[tuple[str, int], Counter[str]]:
    """For each basic block and the depth of loops at its start, its instructions by kind."""
    counts: dict[tuple[str, int], Counter[str]] = {}
    depths: dict[str, int] = {}
    for each in instructions:
        depth = depths.setdefault(each.block, each.loop_depth)
        counts.setdefault((each.block, depth), Counter(dict.fromkeys(KINDS, 0)))[each.kind] += 1
    return counts


def load_widths(instructions: list[MachineInstruction]) -> Counter[int]:
    """How many loads from device memory there are of each width."""
    return Counter(i.width_bytes for i in instructions if i.kind == "load" and i.width_bytes)
