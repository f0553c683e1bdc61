"""Reading assembly into instructions, basic blocks and loops, in any vendor's dialect."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import get_args

from workbench.inspection.loops import natural_loops
from workbench.inspection.vendors import VENDORS
from workbench.inspection.vendors.dialect import Dialect, InstructionKind

KINDS: tuple[InstructionKind, ...] = get_args(InstructionKind)
_ACCESSES = ("load", "store", "shared", "spill")
_LABEL = re.compile(r"(\w+):")


@dataclass(frozen=True)
class MachineInstruction:
    block: str
    mnemonic: str
    kind: InstructionKind
    width_bytes: int | None
    """How much a load or store moves for each invocation, where the text says."""
    loop_depth: int
    text: str


def dialect_of(assembly: str, device: str = "") -> Dialect | None:
    known = (each for vendor in VENDORS.values() for each in vendor.dialects)
    return next((d for d in known if d.end.search(assembly) and re.search(d.devices, device)), None)


def parse(assembly: str, device: str = "") -> list[MachineInstruction]:
    """The instructions in order. Text in an instruction set that is not known gives none."""
    dialect = dialect_of(assembly, device)
    if dialect is None:
        return []
    found = _basic_blocks(dialect.plain(assembly), dialect)
    bodies = natural_loops(_successors(found, dialect)).values()
    depths = Counter(block for body in bodies for block in body)
    return [
        replace(each, loop_depth=depths[index])
        for index, block in enumerate(found.values())
        for each in block
    ]


def _basic_blocks(lines: list[str], dialect: Dialect) -> dict[str, list[MachineInstruction]]:
    block, label, part = "entry", "entry", 0
    found: dict[str, list[MachineInstruction]] = {block: []}
    for line in lines:
        text = " ".join(line.split())
        if marked := _LABEL.fullmatch(text):
            block, label, part = marked[1], marked[1], 0
            found.setdefault(block, [])
        elif named := dialect.mnemonic.match(text):
            kind = dialect.kind(text[named.start(1) :])
            width = dialect.width(named[1], text) if kind in _ACCESSES else None
            instruction = MachineInstruction(block, named[1], kind, width, 0, text)
            found.setdefault(block, []).append(instruction)
            if dialect.jump.search(text) or dialect.leaves.match(text):
                part += 1
                block = f"{label}.{part}"
    return found


def _successors(found: dict[str, list[MachineInstruction]], dialect: Dialect) -> list[list[int]]:
    numbers = {name: index for index, name in enumerate(found)}
    successors = []
    for index, block in enumerate(found.values()):
        last = block[-1].text if block else ""
        jump = dialect.jump.search(last)
        following = [numbers[jump[1]]] if jump and jump[1] in numbers else []
        if index + 1 < len(found) and not dialect.leaves.match(last):
            following.append(index + 1)
        successors.append(following)
    return successors


def blocks(instructions: list[MachineInstruction]) -> dict[tuple[str, int], Counter[str]]:
    """For each basic block and its depth of loops, its instructions by kind."""
    counts = defaultdict[tuple[str, int], Counter[str]](lambda: Counter(dict.fromkeys(KINDS, 0)))
    for each in instructions:
        counts[each.block, each.loop_depth][each.kind] += 1
    return counts


def load_widths(instructions: list[MachineInstruction]) -> Counter[int]:
    """How many loads from device memory there are of each width."""
    return Counter(i.width_bytes for i in instructions if i.kind == "load" and i.width_bytes)
