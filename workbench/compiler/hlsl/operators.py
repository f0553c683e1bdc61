"""Correcting the HLSL operators to which Slang gives another meaning."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from workbench.compiler.hlsl import assignments, expressions
from workbench.compiler.hlsl.assignments import Assignment
from workbench.compiler.hlsl.expressions import Check
from workbench.compiler.tokens import Tokens

_BOOL = re.compile(r"bool([1-4](x[1-4])?)?")
_FEWEST_BITS = 16


class Shift(NamedTuple):
    """A shift's count, and the width of what it shifts."""

    by: range
    bits: int


def doubtful_shifts(tokens: Tokens, check: Check) -> list[Shift]:
    """The shifts whose count is not a literal below the width."""
    words, angles = tokens.words, expressions.type_arguments(tokens)
    sides = [(each.left, each.right) for each in assignments.assignments_in(tokens, ("<<=", ">>="))]
    sides += [
        (expressions.left_of(tokens, at, angles), expressions.sum_from(tokens, at + 1, angles))
        for at in tokens.find("<<", ">>")
        if at not in angles and words[at - 1] != "operator"
    ]
    sides = [(left, by) for left, by in sides if by and not _is_below(tokens, by, _FEWEST_BITS)]
    types = expressions.numeric_types(tokens, (left for left, _ in sides), check)
    shifts = (Shift(by, types[left].bits) for left, by in sides if left in types)
    return [each for each in shifts if not _is_below(tokens, each.by, each.bits)]


def _is_below(tokens: Tokens, count: range, bits: int) -> bool:
    literal = re.fullmatch(r"[( ]*(\d{1,2})[uU]?[ )]*", tokens.text(count))
    return literal is not None and int(literal[1]) < bits


def with_masked_counts(tokens: Tokens, shifts: Iterable[Shift]) -> Tokens:
    """Keep only the low bits of each count, as HLSL does. SPIR-V leaves a larger one undefined."""
    return tokens.wrapped({by: ("((", f") & {bits - 1})") for by, bits in shifts})


def assignments_to_bools(tokens: Tokens, check: Check) -> list[Assignment]:
    """Assignments like `b &= 2`, where Slang makes the right side a bool first, or rejects it."""
    if not any(map(_BOOL.fullmatch, tokens.words)):
        return []
    operators = (*assignments.ARITHMETIC, "&=", "^=", "<<=", ">>=")
    found = list(assignments.assignments_in(tokens, operators))
    sides = (side for each in found for side in (each.left, each.right))
    types = expressions.numeric_types(tokens, sides, check)
    bools = {side for side, each in types.items() if each.kind == "bool"}
    return [
        each
        for each in found
        if each.left in bools and not (each.right in bools and tokens.words[each.at][0] in "&^")
    ]


def sizes_with_bools(tokens: Tokens, check: Check) -> dict[range, int]:
    """The right value of each `sizeof` that counts a bool. It has 4 bytes, and for Slang 1."""
    spans = [range(at, tokens.ends[at + 1] + 1) for at in tokens.calls("sizeof")]
    bools = [at for at, word in enumerate(tokens.words) if _BOOL.fullmatch(word)]
    if not bools:
        return {}
    as_integers = tokens.edited({at: tokens.words[at].replace("bool", "uint") for at in bools})
    given = expressions.constants_in(tokens, spans, check)
    right = expressions.constants_in(as_integers, spans, check)
    return {span: size for span, size in right.items() if given.get(span) != size}


def with_sizes(tokens: Tokens, sizes: dict[range, int]) -> Tokens:
    edits = {at: "" for span in sizes for at in span}
    return tokens.edited(edits | {span.start: f"{size}u" for span, size in sizes.items()})
