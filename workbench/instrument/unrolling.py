"""Unrolling the loops that ask for it, after code has been added to them.

A GPU's driver leaves a loop rolled once it has grown too long. The arrays that the loop indexes
then move from registers to memory, and the whole shader runs many times slower. spirv-opt does not
take a loop that has a `continue`, or that holds a rolled one.
"""

from collections.abc import Sequence

from workbench.compiler.constants import Constants
from workbench.compiler.spirv import Instruction
from workbench.instrument.blocks import UNROLL, Loop, Routine
from workbench.instrument.counters import counting_loops, turns_of
from workbench.instrument.operands import id_places
from workbench.instrument.writer import Writer
from workbench.khronos.spirv import TYPED, Op

_MOST_INSTRUCTIONS = 150_000
"""In one function."""


def unroll(code: list[Instruction], routine: Routine, writer: Writer, constants: Constants) -> None:
    """`code` is what a pass has made of the routine. It is changed in place."""
    labels = list(routine.blocks)
    for counting in reversed(list(counting_loops(routine))):
        loop, header = counting.loop, routine.blocks[counting.loop.header]
        between = labels[labels.index(loop.header) : labels.index(loop.merge)]
        is_asked = header.merge is not None and header.merge.words[2] & UNROLL
        if not is_asked or header.phis or loop.inside != set(between):
            continue
        turns = turns_of(counting, routine, constants.word)
        places = {words[0]: at for at, (op, words) in enumerate(code) if op == Op.Label}
        own = slice(places[loop.header], places[loop.merge])
        if turns is not None and len(code) + turns * (own.stop - own.start) <= _MOST_INSTRUCTIONS:
            code[own] = _copies(code[own], loop, turns, writer)


def _copies(
    code: Sequence[Instruction], loop: Loop, turns: int, writer: Writer
) -> list[Instruction]:
    """A copy for each turn, and the original for the test that fails.

    Each stays a loop, so that its branches are valid, but never goes back to its start.
    """
    never = writer.constant(Op.ConstantFalse, writer.type(Op.TypeBool))
    defined = [words[op in TYPED] for op, words in code if op in TYPED or op == Op.Label]
    copies, header = list[Instruction](), loop.header
    for turn in range(turns + 1):
        names = {each: writer.new_id() for each in (*defined, loop.merge)} if turn < turns else {}
        names[loop.header] = header
        _copy_decorations(names, writer)
        merge = names.get(loop.merge, loop.merge)
        for op, words in code:
            if op == Op.Branch and words[0] == loop.header:
                copies.append((Op.BranchConditional, [never, header, merge]))
            elif op == Op.LoopMerge and words[0] == loop.merge:
                copies.append((op, [merge, names.get(words[1], words[1]), 0]))
            else:
                copies.append(_renamed((op, words), names, writer))
        if turn < turns:
            header = writer.new_id()
            copies += [(Op.Label, [merge]), (Op.Branch, [header])]
    return copies


def _renamed(instruction: Instruction, names: dict[int, int], writer: Writer) -> Instruction:
    op, words = instruction
    places = id_places(op, words)
    if op in TYPED:
        places.append(1)
        writer.module.type_of[names.get(words[1], words[1])] = words[0]
    elif op == Op.Switch:
        value_words = -(-writer.module.types[writer.module.type_of[words[0]]][1][0] // 32)
        places += range(2 + value_words, len(words), 1 + value_words)
    renamed = list(words)
    for at in places:
        renamed[at] = names.get(words[at], words[at])
    return op, renamed


def _copy_decorations(names: dict[int, int], writer: Writer) -> None:
    decorations = writer.module.decorations
    for old, new in names.items():
        if old != new and old in decorations:
            decorations[new] = decorations[old]
            for decoration, operands in decorations[old].items():
                writer.decorate(new, decoration, *operands)
