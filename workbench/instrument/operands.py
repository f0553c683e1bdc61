"""Which of an instruction's words are ids that it takes, and not literals."""

from typing import NamedTuple

from workbench.compiler.spirv import Words
from workbench.khronos.spirv import OPERANDS, TYPED, Op

_PATTERNS = {op: pattern for pattern, opcodes in OPERANDS.items() for op in opcodes}
_TAKE_AN_OPERAND = 0x2 | 0x8 | 0x10
"""Among memory operands: Aligned, MakePointerAvailable and MakePointerVisible."""
_MEMORY_OPERANDS = {Op.CooperativeMatrixLoadTensorNV: 5, Op.CooperativeMatrixStoreTensorNV: 3}
"""Where they start, in the instructions that have more ids after them."""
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
    if op in _MEMORY_OPERANDS:
        rest = range(addressing_place(op, words) + 1, len(words))
        return [*range(first, _MEMORY_OPERANDS[op]), *rest]
    pattern = _PATTERNS.get(op, "i")
    return [at for at in range(first, len(words)) if pattern[min(at, len(pattern) - 1)] == "i"]


def addressing_place(op: int, words: Words) -> int:
    """In a load or a store by a tensor layout, the place of the mask that announces a view."""
    at = _MEMORY_OPERANDS[op]
    return at + 1 + (words[at] & _TAKE_AN_OPERAND).bit_count()


def tensor_operands(op: int, words: Words) -> TensorOperands:
    at = addressing_place(op, words)
    has_view, count = words[at] & _VIEW, (words[at] & (_DECODER | _VECTOR_DECODER)).bit_count()
    pointer, first = _MEMORY_OPERANDS[op] - 3, at + 1 + has_view
    view = at + 1 if has_view else None
    return TensorOperands(pointer, pointer + 2, view, list(range(first, first + count)))
