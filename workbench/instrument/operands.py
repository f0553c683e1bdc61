"""Which of an instruction's words are ids that it takes, and not literals."""

from collections.abc import Mapping
from typing import NamedTuple

from workbench.khronos.spirv import OPERANDS, TYPED, Op
from workbench.spirv.module import Module, Words

_PATTERNS = {op: pattern for pattern, opcodes in OPERANDS.items() for op in opcodes}
_TAKE_AN_OPERAND = 0x2 | 0x8 | 0x10
"""Among memory operands: Aligned, MakePointerAvailable and MakePointerVisible."""
MASK_PLACES = {
    Op.Load: 3,
    Op.Store: 2,
    Op.CopyMemory: 2,
    Op.CooperativeMatrixLoadKHR: 5,
    Op.CooperativeMatrixStoreKHR: 4,
    Op.CooperativeMatrixLoadTensorNV: 5,
    Op.CooperativeMatrixStoreTensorNV: 3,
    Op.CooperativeVectorLoadNV: 4,
    Op.CooperativeVectorStoreNV: 3,
    Op.ImageRead: 4,
    Op.ImageWrite: 3,
}
"""Where an access has its memory operands, or its image operands."""
TENSOR_ACCESSES = (Op.CooperativeMatrixLoadTensorNV, Op.CooperativeMatrixStoreTensorNV)
"""These have more ids after their memory operands."""
_POINTER_BITS, _TEXEL_BITS = (0x8, 0x10, 0x20), (0x100, 0x200, 0x400)
"""The bits of a mask that make an access available, visible and not private."""
_ALIGNED = 0x2
_VIEW, _DECODER, _VECTOR_DECODER = 0x1, 0x2, 0x4


class MemoryOperands(NamedTuple):
    """A mask of memory operands or image operands, with the places of the scopes that follow it."""

    is_private: bool = True
    available_at: int | None = None
    visible_at: int | None = None
    alignment: Words = ()
    """The mask and the operand that state the same alignment alone."""


class TensorOperands(NamedTuple):
    """Their places in a load or a store by a tensor layout."""

    pointer: int
    layout: int
    view: int | None
    decoders: list[int]
    """The decode function, if any, and then the one for several elements, if any."""


def id_places(op: int, words: Words) -> list[int]:
    """The places of the ids that an instruction in a function takes.

    Its own type and result are left out, and so are the constants among its memory operands, and
    the labels of a switch's cases.
    """
    first = 2 if op in TYPED else 0
    if op in TENSOR_ACCESSES:
        rest = range(addressing_place(op, words) + 1, len(words))
        return [*range(first, MASK_PLACES[op]), *rest]
    pattern = _PATTERNS.get(op, "i")
    return [at for at in range(first, len(words)) if pattern[min(at, len(pattern) - 1)] == "i"]


def with_ids(op: int, words: Words, new_ids: Mapping[int, int]) -> list[int]:
    """An instruction's words, with other ids in place of some that it takes."""
    changed = list(words)
    for at in id_places(op, words):
        changed[at] = new_ids.get(words[at], words[at])
    return changed


def label_places(op: int, words: Words, module: Module) -> list[int]:
    """The places of the labels that a branch or a switch may go to. A switch's default is first."""
    if op == Op.Switch:
        bits = module.types[module.type_of[words[0]]][1][0]
        return list(range(1, len(words), 3 if bits == 64 else 2))
    return {Op.Branch: [0], Op.BranchConditional: [1, 2]}.get(op, [])


def memory_operands(op: int, words: Words) -> tuple[MemoryOperands, MemoryOperands]:
    """What holds for an access's write, and for its read. Only a copy can have a mask for each."""
    at, is_texel = MASK_PLACES.get(op, len(words)), op in (Op.ImageRead, Op.ImageWrite)
    *scopes, non_private = _TEXEL_BITS if is_texel else _POINTER_BITS
    found: list[MemoryOperands] = []
    while at < len(words) and (op == Op.CopyMemory or not found):
        mask = words[at] & (0x3FF if is_texel else _TAKE_AN_OPERAND)
        available, visible = (
            at + 1 + (mask & (bit - 1)).bit_count() if mask & bit else None for bit in scopes
        )
        alignment = (_ALIGNED, words[at + 1]) if mask & _ALIGNED and not is_texel else ()
        found.append(MemoryOperands(not words[at] & non_private, available, visible, alignment))
        at += 1 + mask.bit_count()
    return (found[0], found[-1]) if found else (MemoryOperands(), MemoryOperands())


def addressing_place(op: int, words: Words) -> int:
    """In a load or a store by a tensor layout, the place of the mask that announces a view."""
    at = MASK_PLACES[op]
    return at + 1 + (words[at] & _TAKE_AN_OPERAND).bit_count()


def tensor_operands(op: int, words: Words) -> TensorOperands:
    at = addressing_place(op, words)
    has_view, count = words[at] & _VIEW, (words[at] & (_DECODER | _VECTOR_DECODER)).bit_count()
    pointer, first = MASK_PLACES[op] - 3, at + 1 + has_view
    view = at + 1 if has_view else None
    return TensorOperands(pointer, pointer + 2, view, list(range(first, first + count)))
