"""The vector registers in use at each instruction of the final code.

ACO prints live registers only before it schedules. Its schedulers then move loads up, which can
take many times as many. So they are found here: between blocks by the values of the listing after
register allocation, and within a block by the registers of the listing after lowering.

A set of registers is an integer with a bit for each byte, since small values share a register.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from workbench.inspection.lines.aco import AcoBlock, AcoInstruction, AcoListing, flat

_DEFINITION = re.compile(r"\b(l?)v\d+b?: [^%]*%(\d+):(v\S+)")
_REGISTERS = re.compile(r"\bv\[?(\d+)(?!\d*b?:)(?:-(\d+))?\]?(?:\[(\d+):(\d+)\])?")
"""As in v3, v[4-7] and v2[16:32]; but not a size, as in `v1: undef`."""
_FIRST_BYTES = int("1" * 256, 16)


class _Value(NamedTuple):
    block: int
    registers: int
    is_linear: bool
    """Whether it holds data in inactive lanes too, and so lives along the subgroup's own path."""


def live_registers(allocated: AcoListing, lowered: AcoListing) -> dict[AcoInstruction, int]:
    """For each lowered instruction, the registers with a value before it, or after it if more."""
    at_ends, counts = _live_at_ends(allocated), {}
    for number, block in lowered.items():
        live = at_ends[number]
        for each in reversed(block.instructions):
            paired_results, _, paired_operands = each.paired.partition(" = ")
            written = _registers_in(f"{each.results} {paired_results}")
            after = live | written
            live = live & ~written | _registers_in(f"{each.operands} {paired_operands}")
            counts[each] = max(_count(after), _count(live))
    return counts


def _registers_in(text: str) -> int:
    found = 0
    for first, last, low_bit, end_bit in _REGISTERS.findall(text):
        start, end = 4 * int(first), 4 * (int(last or first) + 1)
        if end_bit:
            start, end = start + int(low_bit) // 8, start + int(end_bit) // 8
        found |= (1 << end) - (1 << start)
    return found


def _count(registers: int) -> int:
    return (
        (registers | registers >> 1 | registers >> 2 | registers >> 3) & _FIRST_BYTES
    ).bit_count()


def _live_at_ends(listing: AcoListing) -> dict[int, int]:
    """By block, the registers that later blocks need."""
    values = {
        number: _Value(each.block, _registers_in(registers), bool(linear))
        for each in flat(listing)
        for linear, number, registers in _DEFINITION.findall(each.results)
    }
    live: dict[int, int] = defaultdict(int)
    # Each entry is a block, and a value that is needed at some point of it.
    pending = [(e.block, n) for e in flat(listing) if not _is_phi(e) for n in e.used]
    for phi in filter(_is_phi, flat(listing)):
        if value := values.get(phi.defined[0] if phi.defined else ""):
            for way, operand in _phi_operands(phi, listing[phi.block], value):
                live[way] |= value.registers  # That block ends by copying the operand there.
                pending += [(way, number) for number in re.findall(r"%(\d+)", operand)]
    seen = set()
    while pending:
        block, number = entry = pending.pop()
        if entry not in seen and number in values and values[number].block != block:
            seen.add(entry)
            for way in _ways_in(listing[block], values[number]):
                live[way] |= values[number].registers
                pending.append((way, number))
    return live


def _phi_operands(phi: AcoInstruction, block: AcoBlock, value: _Value) -> Iterator[tuple[int, str]]:
    """A phi's operands that are defined, each with the block that it comes from."""
    pairs = zip(_ways_in(block, value), phi.operands.split(","), strict=False)
    return ((way, operand) for way, operand in pairs if "undef" not in operand)


def _ways_in(block: AcoBlock, value: _Value) -> list[int]:
    return block.predecessors if value.is_linear else block.origins


def _is_phi(instruction: AcoInstruction) -> bool:
    return instruction.opcode.endswith("_phi")
