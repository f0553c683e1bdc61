"""Carrying source locations from a debug build through the ordinary build's listings.

RADV gives locations only in a build whose final code differs. But until they spill the two are
the same, and from there each listing can be matched with the one before.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping, Sequence

from workbench.errors import UnsupportedError
from workbench.inspection.lines.aco import AcoBlock, AcoInstruction, AcoListing, flat, registers

_REACH = 32
"""How far the last scheduler moves an instruction, with room to spare."""
_WAITS = re.compile(r"s_(wait|nop|delay_alu|clause)")
_COPIES = re.compile(r"[sv]_mov|p_(parallelcopy|create_vector)")
_EXPANDS = re.compile(r"p_(reduce|(in|ex)clusive_scan|bpermute|permlane|barrier)")

Key = Callable[[AcoInstruction], Hashable]


def from_debug_build(debug: AcoListing, spilled: AcoListing) -> None:
    """Copy the debug build's locations. It may spill other values, but must do the same work."""
    theirs, ours = ([each for each in flat(side) if _is_work(each)] for side in (debug, spilled))
    if [(a.block, a.opcode) for a in theirs] != [(b.block, b.opcode) for b in ours]:
        raise UnsupportedError(
            "With line information the compiler makes other code of this shader, so its lines "
            "would not describe the real code. Try optimize='none'."
        )
    by_value = {(each.opcode, *each.defined): each.offset for each in flat(debug) if each.defined}
    for each in flat(spilled):
        each.offset = None if each.is_spill_code else by_value.get((each.opcode, *each.defined))
    for source, instruction in zip(theirs, ours, strict=True):
        instruction.offset = source.offset


def _is_work(each: AcoInstruction) -> bool:
    """Whether it is none of what spilling adds: spills, reloads, phis and constants made again."""
    is_constant = not each.used and _COPIES.match(each.opcode)
    return not (each.is_spill_code or is_constant or "phi" in each.opcode)


def along_values(spilled: AcoListing) -> None:
    """Give what has no location, such as a select that replaced an `if`, its first user's.

    If none has one, it takes that of the latest instruction whose result it reads.
    """
    code = [each for each in flat(spilled) if each.opcode != "p_startpgm"]
    code = [each for each in code if not each.is_spill_code]
    makers = {value: each for each in code for value in each.defined}
    users = defaultdict[str, list[AcoInstruction]](list)
    for each in code:
        for value in each.used:
            users[value].append(each)
    order = {each: index for index, each in enumerate(code)}

    def first_users(each: AcoInstruction) -> list[AcoInstruction]:
        return [user for value in each.defined for user in users[value]]

    def latest_makers(each: AcoInstruction) -> list[AcoInstruction]:
        known = (makers[value] for value in each.used if value in makers)
        return sorted(known, key=order.__getitem__, reverse=True)

    _spread(code[::-1], first_users)
    _spread(code, latest_makers)


def _spread(
    code: Sequence[AcoInstruction], related: Callable[[AcoInstruction], list[AcoInstruction]]
) -> None:
    """Give instructions the location of a related one, and repeat: values go round loops."""
    unplaced = [each for each in code if each.offset is None]
    while True:
        for each in unplaced:
            offsets = (other.offset for other in related(each) if other.offset is not None)
            each.offset = next(offsets, None)
        left = [each for each in unplaced if each.offset is None]
        if len(left) == len(unplaced):
            return
        unplaced = left


def to_spill_code(spilled: AcoListing, loops: Mapping[int, int]) -> None:
    """Give spill code the location of the instruction that needs the room, or of the next loop.

    `loops` has the offset of each loop, by its header.
    """
    for number, block in spilled.items():
        known = (each.offset for each in reversed(block.instructions) if each.offset is not None)
        last = loops.get(number + 1) or next(known, None)
        for each in reversed(block.instructions):
            if each.is_spill_code:
                each.offset = last
            elif each.offset is not None:
                last = each.offset


def through_allocation(spilled: AcoListing, allocated: AcoListing) -> None:
    """Carry locations past register allocation, where only a moved value gets a new number."""
    earlier: dict[str, str] = {}
    for each in flat(allocated):
        if each.opcode == "p_parallelcopy":
            moved = re.findall(r"%(\d+)", each.operands)
            if len(moved) == len(each.defined):
                earlier |= {
                    new: earlier.get(old, old) for new, old in zip(each.defined, moved, strict=True)
                }

    def by_operands(each: AcoInstruction) -> Hashable:
        values = (earlier.get(number, number) for number in each.used)
        return None if each.defined else (each.opcode, *values)

    keys: list[Key] = [
        lambda each: each.defined[0] if each.defined else None,
        by_operands,
        lambda each: None if each.defined or each.is_pseudo else each.opcode,
    ]
    for number, block in allocated.items():
        matched = _match(spilled[number].instructions, block.instructions, keys)
        _from_the_next(block, set(block.instructions) - matched.keys())


def through_lowering(allocated: AcoListing, lowered: AcoListing) -> None:
    """Carry locations past lowering, where only pseudo-instructions change, into any number."""
    keys: list[Key] = [
        lambda each: (_name(each), registers(each.results), registers(each.operands)),
        lambda each: (_name(each), registers(each.results)),
        _as_comparison,
    ]
    for number, block in lowered.items():
        before = allocated[number].instructions if number in allocated else []
        real = [each for each in before if not each.is_pseudo]
        # Copies are made in great numbers, so only one that is the same in all will do.
        matched = _match(
            real, block.instructions, keys, loosely=lambda each: "mov" not in each.opcode
        )
        positions = {each: index for index, each in enumerate(before)}
        position, phis = 0, _phis_after(number, allocated)
        for each in block.instructions:
            if each in matched:
                position = positions[matched[each]]
            elif not _WAITS.match(each.opcode):
                each.offset = _maker(each, before, position) or _phi_of(each, phis)
        _from_the_next(block, {each for each in block.instructions if _WAITS.match(each.opcode)})


def _name(instruction: AcoInstruction) -> str:
    return instruction.opcode.replace("v_dual_", "v_")


def _as_comparison(each: AcoInstruction) -> Hashable:
    """A comparison's key, which survives its being rewritten to set the execution mask."""
    if not each.opcode.startswith("v_cmp"):
        return None
    return each.opcode.replace("cmpx", "cmp"), registers(each.operands)


def _match(
    before: Sequence[AcoInstruction],
    after: Sequence[AcoInstruction],
    keys: Sequence[Key],
    loosely: Callable[[AcoInstruction], bool] = bool,
) -> dict[AcoInstruction, AcoInstruction]:
    """Pair those with equal keys in their order, the strictest key first, and pass offsets on."""
    matched: dict[AcoInstruction, AcoInstruction] = {}
    for key in keys:
        taken, waiting = set(matched.values()), defaultdict[Hashable, deque[AcoInstruction]](deque)
        for each in before:
            if each not in taken and (value := key(each)) is not None:
                waiting[value].append(each)
        for each in after:
            is_due = each not in matched and (key is keys[0] or loosely(each))
            if is_due and (queue := waiting.get(key(each))):
                matched[each] = queue.popleft()
                each.offset = matched[each].offset
    return matched


def _maker(made: AcoInstruction, before: Sequence[AcoInstruction], position: int) -> int | None:
    """The offset of the nearest pseudo-instruction that can have become `made`."""
    written = set(registers(made.results)) - {"scc"}
    near = range(max(position - _REACH, 0), min(position + _REACH, len(before)))
    pseudo = [before[at] for at in sorted(near, key=lambda at: abs(at - position - 0.75))]
    pseudo = [each for each in pseudo if each.is_pseudo and "phi" not in each.opcode]
    for each in pseudo:
        if written.intersection(registers(each.results)):
            return each.offset
        if each.opcode == "p_spill" and "writelane" in made.opcode:
            return each.offset
    return next((each.offset for each in pseudo[:2] if _EXPANDS.match(each.opcode)), None)


def _phis_after(number: int, listing: AcoListing) -> list[AcoInstruction]:
    """The phis of the next blocks. Each becomes copies at the end of the blocks before its own."""
    following = (b for b in listing.values() if number in b.origins or number in b.predecessors)
    return [each for block in following for each in block.instructions if "phi" in each.opcode]


def _phi_of(copy: AcoInstruction, phis: Sequence[AcoInstruction]) -> int | None:
    written = set(registers(copy.results)) - {"scc", "exec"}
    return next((each.offset for each in phis if written & set(registers(each.results))), None)


def _from_the_next(block: AcoBlock, serving: set[AcoInstruction]) -> None:
    """Give waits, and copies that make room, the location of the instruction that they serve."""
    offset = None
    for each in reversed(block.instructions):
        if each in serving:
            each.offset = offset
        else:
            offset = each.offset
