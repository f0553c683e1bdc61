"""Unrolling the loops that ask for it, after code has been added to them.

A GPU's driver leaves a loop rolled once it has grown too long. The arrays that the loop indexes
then move from registers to memory, and the whole shader runs many times slower. spirv-opt does not
take a loop that has a `continue`, or that holds a rolled one.
"""

from collections import Counter
from collections.abc import Sequence

from workbench.instrument.blocks import DONT_UNROLL, UNROLL, BasicBlock, Loop, Routine
from workbench.instrument.counters import counting_loops, turns_of
from workbench.instrument.operands import label_places, with_ids
from workbench.instrument.writer import Writer
from workbench.khronos.spirv import TYPED, Op, StorageClass
from workbench.spirv.constants import Constants
from workbench.spirv.module import ACCESS_CHAINS, Instruction, Module

_MOST_INSTRUCTIONS = 60_000
"""In one function."""
_AGGREGATES = (Op.TypeArray, Op.TypeStruct, Op.TypeMatrix)


def unroll(code: list[Instruction], routine: Routine, writer: Writer, constants: Constants) -> None:
    """`code` is what a pass has made of the routine. It is changed in place.

    Long code is slow to compile. So a loop that has not grown is left to the driver, and one that
    has stays rolled unless it indexes a local array.
    """
    labels = list(routine.blocks)
    for counting in reversed(list(counting_loops(routine))):
        loop, header = counting.loop, routine.blocks[counting.loop.header]
        blocks = [
            routine.blocks[e] for e in labels[labels.index(loop.header) : labels.index(loop.merge)]
        ]
        if header.merge is None or not header.merge.words[2] & UNROLL:
            continue
        if (
            header.phis
            or routine.blocks[loop.merge].phis
            or loop.inside != {e.label for e in blocks}
        ):
            continue
        places = {words[0]: at for at, (op, words) in enumerate(code) if op == Op.Label}
        own = slice(places[loop.header], places[loop.merge])
        if not _has_grown(code[own], blocks):
            continue
        if not _may_index_local_arrays(blocks, writer.module):
            code[own.start + 1] = Op.LoopMerge, [loop.merge, loop.onward, DONT_UNROLL]
            continue
        turns = turns_of(counting, routine, constants.word)
        if turns and len(code) + turns * (own.stop - own.start) <= _MOST_INSTRUCTIONS:
            code[own] = _copies(
                code[own], loop, turns, _leaves_early(blocks, loop, routine), writer
            )


def _has_grown(code: Sequence[Instruction], blocks: Sequence[BasicBlock]) -> bool:
    """Whether branches were added, or may have been in a function that it calls."""
    before = sum(bool(each.merge and not each.heads_loop) for each in blocks)
    after = Counter(op for op, _ in code)
    return after[Op.SelectionMerge] > before or after[Op.FunctionCall] > 0


def _may_index_local_arrays(blocks: Sequence[BasicBlock], module: Module) -> bool:
    for op, words, _ in (each for block in blocks for each in block.body):
        if op == Op.FunctionCall:
            return True
        if op in ACCESS_CHAINS and not module.constants.keys() >= set(words[3:]):
            storage, *held = module.types[module.type_of[words[2]]][1]
            is_local = storage in (StorageClass.Function, StorageClass.Private)
            if is_local and any(module.types[each][0] in _AGGREGATES for each in held):
                return True
    return False


def _leaves_early(blocks: Sequence[BasicBlock], loop: Loop, routine: Routine) -> bool:
    """Whether a turn may end with a `continue` or a `return`."""
    successors = [routine.successors(each) for each in blocks]
    return not all(successors) or sum(loop.onward in each for each in successors) > 1


def _copies(
    code: Sequence[Instruction], loop: Loop, turns: int, leaves_early: bool, writer: Writer
) -> list[Instruction]:
    """A copy for each turn, without the test. The last has the original's ids.

    If a turn may leave early, its copy stays a loop that never goes back, so that it is valid.
    """
    never = writer.constant(Op.ConstantFalse, writer.type(Op.TypeBool))
    defined = [words[op in TYPED] for op, words in code if op in TYPED or op == Op.Label]
    copies, header = list[Instruction](), loop.header
    for left in reversed(range(turns)):
        names = {each: writer.new_id() for each in (*defined, loop.merge)} if left else {}
        names[loop.header] = header
        _copy_decorations(names, writer)
        merge = names.get(loop.merge, loop.merge)
        for op, words in code:
            if op == Op.LoopMerge and words[0] == loop.merge:
                if leaves_early:
                    copies.append((op, [merge, names.get(words[1], words[1]), 0]))
            elif op == Op.BranchConditional and words[2] == loop.merge:
                copies.append((Op.Branch, [names.get(words[1], words[1])]))
            elif op == Op.Branch and words[0] == loop.header:
                back = Op.BranchConditional, [never, header, merge]
                copies.append(back if leaves_early else (Op.Branch, [merge]))
            else:
                copies.append(_renamed((op, words), names, writer))
        if left:
            header = writer.new_id()
            copies += [(Op.Label, [merge]), (Op.Branch, [header])]
    return copies


def _renamed(instruction: Instruction, names: dict[int, int], writer: Writer) -> Instruction:
    op, words = instruction
    renamed = with_ids(op, words, names)
    if op in TYPED:
        renamed[1] = names.get(words[1], words[1])
        writer.module.type_of[renamed[1]] = words[0]
    for at in label_places(op, words, writer.module):
        renamed[at] = names.get(words[at], words[at])
    return op, renamed


def _copy_decorations(names: dict[int, int], writer: Writer) -> None:
    decorations = writer.module.decorations
    for old, new in names.items():
        if old != new and old in decorations:
            decorations[new] = decorations[old]
            for decoration, operands in decorations[old].items():
                writer.decorate(new, decoration, *operands)
