"""Where an HLSL operand starts and ends among the tokens, and what Slang says its type is."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from workbench.compiler.tokens import Tokens

Check = Callable[[str], str]
"""Gives Slang's complaints about a text."""

NUMERIC = re.compile(r"(bool|u?int|dword|half|float|double)(\d\d_t)?([1-4](x[1-4])?)?")
COMPARISONS = ("<", ">", "<=", ">=")
_PREFIXES = ("+", "-", "~", "!", "++", "--")
_LOOSER_THAN_SHIFTS = {
    *COMPARISONS,
    *("==", "!=", "&", "^", "|", "&&", "||", "?", ":", ",", ";"),
    *(f"{sign}=" for sign in ("", *"+-*/%&|^", "<<", ">>")),
}
_BEFORE_EXPRESSION = {"(", "[", "{", "}", "return", "else", "do", "case"}
_HAS_CONDITION = ("if", "for", "while", "switch")
_DEPTHS = {"<": 1, ">": -1, ">>": -2}
_IN_TYPE_ARGUMENTS = re.compile(r"\w+|::|[-+*/,(<>]|>>")
_ANSWER = re.compile(r"'wb_probe_(\d+)' is not a member of '([^']*)'")
_NUMBERS = re.compile(r"(?:(vector|matrix)<)?(bool|u?int|half|float|double)(\d*)(?:_t)?(,.*>)?")


class NumericType(NamedTuple):
    """The type of a scalar, a vector or a matrix."""

    kind: str
    """One of "bool", "int", "uint" and "float"."""
    bits: int
    shape: tuple[int, ...]


def type_arguments(tokens: Tokens) -> set[int]:
    """The indices of what is like `<float, 3>`, where no angle or comma is an operator."""
    words, found = tokens.words, set[int]()
    for start in tokens.find("<"):
        depth = 0
        for at in tokens.outermost(start, len(words)):
            depth += _DEPTHS.get(words[at], 0)
            if depth == 0 and words[start - 1].isidentifier():
                found.update(range(start, at + 1))
            if depth <= 0 or not _IN_TYPE_ARGUMENTS.fullmatch(words[at]):
                break
    return found


def unary_from(tokens: Tokens, start: int, angles: set[int]) -> range:
    """The operand of a cast or a prefix. `angles` are the `type_arguments`."""
    words, at = tokens.words, start
    while words[at] in _PREFIXES or _is_cast(tokens, at):
        at = tokens.ends.get(at, at) + 1
    at = tokens.ends.get(at, at) + 1
    while at < len(words) - 1:
        if words[at] in (".", "::"):
            at += 2
        elif words[at] in ("(", "[", "++", "--") or at in angles:
            at = tokens.ends.get(at, at) + 1
        else:
            break
    return range(start, min(at, len(words) - 1))


def _is_cast(tokens: Tokens, at: int) -> bool:
    if tokens.words[at] != "(" or at not in tokens.ends:
        return False
    end = tokens.ends[at]
    is_numeric = end == at + 2 and NUMERIC.fullmatch(tokens.words[at + 1])
    return bool(is_numeric or re.match(r"[\w(~]|\.\d|!$", tokens.words[end + 1]))


def sum_from(tokens: Tokens, start: int, angles: set[int]) -> range:
    """The right operand of a shift."""
    for at in tokens.outermost(start, len(tokens.words)):
        word = tokens.words[at]
        is_looser = word in _LOOSER_THAN_SHIFTS or word in ("<<", ">>", ")", "]", "}")
        if is_looser and at not in angles:
            return range(start, at)
    return range(start, start)


def left_of(tokens: Tokens, operator: int, angles: set[int]) -> range:
    """The left operand of a shift or a comparison."""
    words, start = tokens.words, operator
    while start > 0:
        word, first = words[start - 1], tokens.starts.get(start - 1, start - 1)
        is_looser = word in _LOOSER_THAN_SHIFTS and first not in angles
        if is_looser or word in _BEFORE_EXPRESSION or words[first - 1] in _HAS_CONDITION:
            break
        start = first
    return range(start, operator)


def statement_from(tokens: Tokens, start: int) -> range:
    """An `if` or a loop, with all its branches."""
    words = tokens.words
    ends = (at for at in tokens.outermost(start, len(words)) if words[at] in (";", "{"))
    lasts = (tokens.ends.get(at, at) for at in ends)
    return range(start, next(at + 1 for at in lasts if words[at + 1 : at + 2] != ["else"]))


def numeric_types(tokens: Tokens, spans: Iterable[range], check: Check) -> dict[range, NumericType]:
    """The type of each of these expressions that is a scalar, a vector or a matrix."""
    found = {}
    for span, name in _type_names(tokens, spans, check, "(", ")").items():
        if parts := _NUMBERS.fullmatch(name):
            bits = {"half": 16, "double": 64}.get(parts[2], int(parts[3] or 32))
            kind = "float" if parts[2] in ("half", "double") else parts[2]
            shape = tuple(map(int, re.findall(r"\d", parts[4] or "")))
            found[span] = NumericType(kind, bits, shape)
    return found


def constants_in(tokens: Tokens, spans: Iterable[range], check: Check) -> dict[range, int]:
    """The low 30 bits of each of these expressions that is a constant integer."""
    names = _type_names(tokens, spans, check, "Array<int, (int(", ") & 0x3fffffff) + 1>()")
    lengths = {span: re.fullmatch(r"int\[(\d+)\]", name) for span, name in names.items()}
    return {span: int(length[1]) - 1 for span, length in lengths.items() if length}


def _type_names(
    tokens: Tokens, spans: Iterable[range], check: Check, before: str, after: str
) -> dict[range, str]:
    """The type of each expression, once it stands between `before` and `after`.

    Slang names a type when it is asked for a member that the type lacks. One error hides those
    around it, so an expression that holds another is asked about in a later round.
    """
    found: dict[range, str] = {}
    waiting = {span for span in spans if span}
    while waiting:
        asked = sorted(waiting, key=lambda span: (span.stop, -span.start))
        outer, latest = set(), -1
        for span in asked:
            if span.start <= latest:
                outer.add(span)
            latest = max(latest, span.start)
        asked = [span for span in asked if span not in outer]
        probes = {span: (before, f"{after}.wb_probe_{n}") for n, span in enumerate(asked)}
        answers = _ANSWER.findall(check(tokens.wrapped(probes).source()))
        found |= {asked[int(n)]: name for n, name in answers}
        # An error in a declaration may keep Slang from reading the functions.
        waiting = waiting - found.keys() if answers else outer
    return found
