"""HLSL's compound assignments, such as `a *= 0.5`.

HLSL multiplies, and then converts the result to the type of `a`. Both compilers convert 0.5 first.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from workbench.compiler.tokens import Tokens

ARITHMETIC = ("+=", "-=", "*=", "/=", "%=")
_CHANGING = {*ARITHMETIC, "=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"}
_CHANGING |= {"IncrementCounter", "DecrementCounter", "Consume"}
_BEFORE_STATEMENT = (";", "{", "}", ")", "else", "do")
_KEYWORDS = ("else", "do", "return", "if", "for", "while")
_WHOLE_NUMBER = re.compile(r"(- )?\d+(\.0*[fF]?)?")


class Assignment(NamedTuple):
    """A compound assignment, as the indices of its tokens."""

    left: range
    at: int
    right: range


def assignments_in(tokens: Tokens, operators: Collection[str] = ARITHMETIC) -> Iterator[Assignment]:
    words = tokens.words
    for at in tokens.find(*operators):
        if words[at - 1] != "operator":
            left = range(_start_of_operand(words, tokens.starts, at - 1), at)
            yield Assignment(left, at, range(at + 1, end_of_expression(tokens, at + 1)))


def without_whole_numbers(tokens: Tokens, assignments: Iterable[Assignment]) -> list[Assignment]:
    """Leave out those such as `a *= 2.0`, whose right side loses nothing as an integer."""
    return [each for each in assignments if not _WHOLE_NUMBER.fullmatch(tokens.text(each.right))]


def _start_of_operand(words: list[str], starts: dict[int, int], last: int) -> int:
    """Where the operand that ends at `last` starts, with its members, subscripts and calls."""
    while last > 1:
        first = starts.get(last, last)
        before = words[first - 1]
        is_call = words[first] == "(" and before.isidentifier() and before not in _KEYWORDS
        if words[first] == "[" or is_call:
            last = first - 1
        elif before in (".", "::"):
            last = first - 2
        else:
            return first
    return last


def end_of_expression(tokens: Tokens, start: int) -> int:
    questions = 0
    for at in tokens.outermost(start, len(tokens.words)):
        word = tokens.words[at]
        questions += (word == "?") - (word == ":")
        is_comma = word == "," and not _is_between_angles(tokens.words, at)
        if is_comma or questions < 0 or word in (";", ")", "]", "}"):
            return at
    return start


def _is_between_angles(words: list[str], comma: int) -> bool:
    """Whether it is a comma of `vector<float, 3>` or `matrix<float, 2, 2>`."""
    openings = (words[comma - back : comma - back + 2] for back in (3, 5))
    return any(each in (["vector", "<"], ["matrix", "<"]) for each in openings)


def _is_pure(tokens: Tokens, span: range, changing: set[str]) -> bool:
    """Whether an expression changes nothing. `changing` are the functions that may."""
    words = tokens.words[span.start : span.stop]
    return _CHANGING.isdisjoint(words) and changing.isdisjoint(words)


def can_correct(tokens: Tokens, assignment: Assignment, changing: set[str]) -> bool:
    """Whether it can be spelled out. The left side runs twice; only a statement saves the right."""
    left, _, right = assignment
    words = tokens.words
    is_statement = words[left.start - 1] in _BEFORE_STATEMENT and words[right.stop] == ";"
    return _is_pure(tokens, left, changing) and (is_statement or _is_pure(tokens, right, changing))


def corrected(tokens: Tokens, assignments: Iterable[Assignment]) -> Tokens:
    """Spell each out as `a = a * (b)`, with the right side still evaluated first; or refuse it."""
    words, changing = tokens.words, changing_functions(tokens)
    edits: dict[int, str] = {}
    for each in assignments:
        left, at, right = each
        if not can_correct(tokens, each, changing):
            raise tokens.places[at].refusal(advice(tokens, each))
        operation = f"= {tokens.text(left)} {words[at][:-1]}"
        if _is_pure(tokens, right, changing):
            edits[at] = f"{operation} ("
            edits[right.stop] = ") " + edits.get(right.stop, words[right.stop])
        else:
            edits |= dict.fromkeys(left, "")
            edits[at] = "{ let wb_right ="
            edits[right.stop] = f"; {tokens.text(left)} {operation} wb_right; }}"
    return tokens.edited(edits)


def changing_functions(tokens: Tokens) -> set[str]:
    """The source's functions that do more than return the value of an expression."""
    found: set[str] = set()
    for function in tokens.functions():
        body = set(tokens.words[function.body.start : function.body.stop])
        if body & _CHANGING or body & found or tokens.words[function.body.start + 1] != "return":
            found.add(function.name)
    return found


def with_sides(tokens: Tokens, assignments: Iterable[Assignment], pattern: str) -> Tokens:
    """Replace each operator by `pattern`, which opens a parenthesis around the right side.

    It may have the fields `left`, and `sign` for the operator without its `=`.
    """
    edits: dict[int, str] = {}
    for left, at, right in assignments:
        edits[at] = pattern.format(left=tokens.text(left), sign=tokens.words[at][:-1])
        edits[right.stop] = ") " + edits.get(right.stop, tokens.words[right.stop])
    return tokens.edited(edits)


def advice(tokens: Tokens, assignment: Assignment) -> str:
    sign = tokens.words[assignment.at][:-1]
    return (
        f"The compiler would convert the right side of this {sign}= to the type of the left "
        f"before computing, which HLSL does after. Write it in the form `a = a {sign} b`. "
        "If `a` has an `i++` or a call in it, compute that first."
    )
