"""Whether an HLSL variable is read before it is set, in the order of the code and its calls."""

import re
from collections.abc import Iterator

from workbench.compiler.hlsl import assignments, expressions
from workbench.compiler.tokens import Function, Tokens

_HAS_OUTPUTS = re.compile(r"sincos|modf|frexp|asuint|GetDimensions|Interlocked\w+")
_BEFORE_USE = ("return", "else", "do")


def is_read_first(tokens: Tokens, declared: int, entry: str) -> bool:
    """Whether a read comes before any write. `declared` is where the variable's name is.

    A write under an `if` that has no `else` counts only for the reads that are under one too.
    """
    functions, may_be_set = list(tokens.functions()), False
    for at, is_guarded in _uses(tokens, declared, entry, functions):
        if _is_written(tokens, at, functions):
            if not is_guarded:
                return False
            may_be_set = True
        elif not (is_guarded and may_be_set):
            return True
    return False


def _uses(
    tokens: Tokens, declared: int, entry: str, functions: list[Function]
) -> Iterator[tuple[int, bool]]:
    """Where the variable is named, and whether that is under an `if` that has no `else`."""
    words, entered = tokens.words, {(entry, False)}
    ifs = (at for at in tokens.find("if") if words[at - 1] != "else")
    lone = (expressions.statement_from(tokens, at) for at in ifs)
    guarded = {
        at
        for each in lone
        if "else" not in tokens.outline(each)
        for at in range(tokens.ends[each.start + 1], each.stop)
    }

    def in_code(code: range, is_guarded: bool) -> Iterator[tuple[int, bool]]:
        for at in code:
            if words[at] == words[declared] and words[at - 1] != ".":
                if words[at - 1].isidentifier() and words[at - 1] not in _BEFORE_USE:
                    return  # A namesake is declared.
                yield at, is_guarded or at in guarded
            elif words[at] == ")":
                call = words[tokens.starts[at] - 1], is_guarded or at in guarded
                if call not in entered:
                    entered.add(call)
                    yield from in_function(*call)

    def in_function(name: str, is_guarded: bool) -> Iterator[tuple[int, bool]]:
        for each in functions:
            if each.name == name:
                yield from in_code(range(each.at + 1, each.body.stop), is_guarded)

    home = next((each.body for each in functions if declared in each.body), None)
    return in_code(range(declared + 1, home.stop), False) if home else in_function(entry, False)


def _is_written(tokens: Tokens, at: int, functions: list[Function]) -> bool:
    words, operand = tokens.words, expressions.unary_from(tokens, at, set())
    if words[operand.stop] == "=":
        value = range(operand.stop, assignments.end_of_expression(tokens, operand.stop + 1))
        return not any(words[each] == words[at] and words[each - 1] != "." for each in value)
    if words[operand.stop - 1] == ")":  # A method may set it.
        return True
    for call, end in tokens.ends.items():
        if call < at < end and words[call] == "(" and operand in (given := tokens.items(call)):
            index = given.index(operand)
            called = (each for each in functions if each.name == words[call - 1])
            parameters = (each for f in called for each in f.parameters[index : index + 1])
            is_output = any({"out", "inout"} & set(tokens.outline(each)) for each in parameters)
            return is_output or bool(index and _HAS_OUTPUTS.fullmatch(words[call - 1]))
    return False
