"""The functions that a driver calls for each element of a cooperative matrix.

No code is added to them, so their work is counted from the outside, where that can be done.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from workbench.instrument import accesses
from workbench.instrument.blocks import Routine, Statement, called_from
from workbench.instrument.flops import Flops
from workbench.instrument.pointers import BUFFERS, Pointers
from workbench.khronos.spirv import CLASSES, Op, StorageClass

_TAKE_AN_OPERAND = 0x2 | 0x8 | 0x10
"""Among memory operands: Aligned, MakePointerAvailable and MakePointerVisible."""
_VIEW, _DECODER = 0x1, 0x2
_DEVICE_MEMORY = (*BUFFERS, StorageClass.PhysicalStorageBuffer)


class Callback(NamedTuple):
    function: int
    matrix: int
    """The matrix for each of whose elements it is called."""


def callback_of(statement: Statement) -> Callback | None:
    op, words, _ = statement
    if op == Op.CooperativeMatrixPerElementOpEXT:
        return Callback(words[3], words[2])
    if op == Op.CooperativeMatrixReduceEXT:
        return Callback(words[4], words[2])
    if op == Op.CooperativeMatrixLoadTensorNV:
        addressing, *operands = words[6 + (words[5] & _TAKE_AN_OPERAND).bit_count() :]
        if addressing & _DECODER:
            return Callback(operands[addressing & _VIEW], words[1])
    return None


def flops_of_call(
    function: int, routines: Mapping[int, Routine], flops: Flops, watched: Collection[int]
) -> float | None:
    """The operations of one call; None if they depend on a branch.

    The functions that are `watched` count their own.
    """
    if function in watched:
        return 0
    total = 0.0
    for index, block in enumerate(routines[function].blocks.values()):
        for each in block.body:
            own: float | None = flops.of(each)
            if each.op == Op.FunctionCall:
                own = flops_of_call(each.words[2], routines, flops, watched)
            if own is None or (own and index):
                return None
            total += own
    return total


def reaches_memory(function: int, routines: dict[int, Routine], pointers: Pointers) -> bool:
    """Whether the function, or one that it calls, accesses a buffer or an image."""
    blocks = (b for each in called_from(function, routines) for b in routines[each].blocks.values())
    for op, words, _ in (each for block in blocks for each in block.body):
        used = [each.pointer for each in accesses.uses_in(op, words)]
        if op in CLASSES["Image"] or any(pointers.storage_of(e) in _DEVICE_MEMORY for e in used):
            return True
    return False
