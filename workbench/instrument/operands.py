"""Which of an instruction's words are ids that it takes, and not literals."""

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
_POINTER_SCOPES, _TEXEL_SCOPES = (0x8, 0x10), (0x100, 0x200)
"""The bits of a mask that announce a scope: to make available, and to make visible."""
_VIEW, _DECODER, _VECTOR_DECODER = 0x1, 0x2, 0x4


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


def label_places(op: int, words: Words, module: Module) -> list[int]:
    """The places of the labels that a branch or a switch may go to. A switch's default is first."""
    if op == Op.Switch:
        bits = module.types[module.type_of[words[0]]][1][0]
        return list(range(1, len(words), 3 if bits == 64 else 2))
    return {Op.Branch: [0], Op.BranchConditional: [1, 2]}.get(op, [])


def access_scope_places(op: int, words: Words) -> list[int]:
    """The places of the scopes among an access's memory operands, or its image operands."""
    at = MASK_PLACES.get(op, len(words))
    if op in (Op.ImageRead, Op.ImageWrite):
        scopes, with_operand = _TEXEL_SCOPES, 0x3FF
    else:
        scopes, with_operand = _POINTER_SCOPES, _TAKE_AN_OPERAND
    places = []
    # A copy may have a mask for its target, and then one for its source.
    for _ in range(2 if op == Op.CopyMemory else 1):
        mask = words[at] & with_operand if at < len(words) else 0
        places += [at + 1 + (mask & (bit - 1)).bit_count() for bit in scopes if mask & bit]
        at += 1 + mask.bit_count()
    return places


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
