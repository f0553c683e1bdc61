"""Valid HLSL that Slang cannot compile: making it fit, or naming the cure."""

import itertools
import re
from collections.abc import Iterator

from workbench.compiler.hlsl import expressions
from workbench.compiler.hlsl.expressions import Check
from workbench.compiler.hlsl.variables import declaration_at
from workbench.compiler.requests import RejectedError
from workbench.compiler.tokens import SourceLine, Tokens
from workbench.khronos.spirv import Op
from workbench.spirv.module import Instruction, Module, id_bound, instructions
from workbench.spirv.patching import assembled, with_id_bound

OTHER_ORDER = re.compile(r"of type '(matrix<[^']*\])', got '\1'")
"""Slang's complaint about two arrays of matrices that differ only in their order."""

_COUNTED = ("AppendStructuredBuffer", "ConsumeStructuredBuffer")
# For each ordering of two bools: which of them is negated, and what then joins them.
_ORDERINGS = {
    Op.ULessThan: (0, Op.LogicalAnd),
    Op.UGreaterThan: (1, Op.LogicalAnd),
    Op.ULessThanEqual: (0, Op.LogicalOr),
    Op.UGreaterThanEqual: (1, Op.LogicalOr),
}
_SHORTER = re.compile(r"of type '(?:vector<\w+,([1-3])>|\w+)', got 'vector<\w+,(?!\1)[2-4]>'")


def with_truncations(tokens: Tokens, check: Check) -> Tokens:
    """Give a swizzle to each vector that is cast to a shorter one, or to a scalar."""
    words, angles = tokens.words, expressions.type_arguments(tokens)
    lengths = {}
    for start, end in tokens.ends.items():
        target = expressions.NUMERIC.fullmatch(words[start + 1])
        is_call = words[start - 1].isidentifier() and words[start - 1] != "return"
        if words[start] == "(" and end == start + 2 and target and not (target[4] or is_call):
            lengths[expressions.unary_from(tokens, end + 1, angles)] = int(target[3] or 1)
    swizzles = {
        operand: ("(", f").{'xyzw'[: lengths[operand]]}")
        for operand, each in expressions.numeric_types(tokens, lengths, check).items()
        if len(each.shape) == 1 and each.shape[0] > lengths[operand]
    }
    return tokens.wrapped(swizzles)


def counted_registers(tokens: Tokens) -> Iterator[tuple[range, int]]:
    """Each declaration of a buffer that has a counter and no `vk::binding`, and its `register`."""
    words, types = tokens.words, set(_COUNTED)
    for at, word in enumerate(words):
        if word in types:
            declaration = declaration_at(tokens, at)
            if words[declaration.start] == "typedef":
                types.add(words[declaration.stop - 1])
            elif "vk :: binding" not in tokens.text(declaration):
                outline = tokens.outermost(at, declaration.stop)
                yield from ((declaration, each) for each in outline if words[each] == "register")


def with_counters_bound(tokens: Tokens) -> Tokens:
    """State those registers as `vk::binding` too, or Slang gives the counter no binding."""
    words, edits = tokens.words, dict[int, str]()
    for declaration, at in counted_registers(tokens):
        numbers = re.findall(r"\b(?:[uU]|space)(\d+)", tokens.text(range(at, at + 5)))
        if declaration.start in edits:
            raise tokens.places[at].refusal(
                "Slang would give this buffer's counter no binding. Declare each buffer by itself."
            )
        edits[declaration.start] = (
            f"[[vk::binding({', '.join(numbers)})]] {words[declaration.start]}"
        )
    return tokens.edited(edits)


def with_bools_ordered(data: bytes) -> bytes:
    """Compute `a < b` as `!a && b` for bools, and so on. Slang's instruction is for integers."""
    module, ids = Module(data), itertools.count(id_bound(data))
    code: list[Instruction] = []
    for op, words in instructions(data):
        if op in _ORDERINGS and module.scalar_of(module.type_of[words[2]])[0] == Op.TypeBool:
            (negated, join), new = _ORDERINGS[op], next(ids)
            code.append((Op.LogicalNot, [words[0], new, words[2 + negated]]))
            code.append((join, [*words[:2], new, words[3 - negated]]))
        else:
            code.append((op, words))
    return with_id_bound(assembled(data, code), next(ids))


def with_cures(said: str, tokens: Tokens) -> RejectedError:
    """The error for Slang's complaints, with the cure at each line that is valid HLSL."""
    for at in tokens.find("template"):
        if tokens.words[at + 1] == "<":
            return tokens.places[at].refusal(
                "Slang has no templates. Write an overload for each type, or use a macro."
            )
    return RejectedError("".join(f"{line}{_cure(line, tokens)}\n" for line in said.splitlines()))


def _cure(line: str, tokens: Tokens) -> str:
    if OTHER_ORDER.search(line):
        return ". These arrays differ in row_major or column_major. Copy each matrix by itself."
    if _SHORTER.search(line):
        return ". Slang does not shorten a vector here. Write a swizzle, such as `.xy`."
    if unknown := re.search(r"undefined identifier '(\w+)'", line):
        for name, body in re.findall(r"\benum (\w+) [^{;]*\{([^}]*)", tokens.text()):
            if unknown[1] in body.split():
                return f" Write {name}::{unknown[1]}, and cast it where a number is needed."
    if unset := re.match(r"\w+_(\d+):(\d+): error: .*l-value", line):
        place = SourceLine(int(unset[1]), int(unset[2]))
        for each in tokens.functions():
            if each.is_method and place in tokens.places[each.body.start : each.body.stop]:
                return f" If {each.name} changes a member, write [mutating] before that method."
    return ""
