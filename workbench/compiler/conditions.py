"""The value of an #if as C defines it. The compilers use 32 signed bits, where C has 64."""

import operator
import re
from collections import defaultdict, deque
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from workbench.compiler.requests import Unit
from workbench.spirv.constants import truncated_quotient

DEFINED = re.compile(r"\bdefined\b\s*(?:\(\s*(\w+)\s*\)|(\w+))")
"""Matches `defined(NAME)` and `defined NAME`, with a group for each form's name."""
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS, 1) for sign in signs.split()}
_INTEGER = re.compile(r"(0[xX][\da-fA-F]+|\d+)([uUlL]*)")
_DIRECTIVE = re.compile(r"#[ \t]*(?:(?:el)?if\b|define[ \t]+(\w+))((?:.*\\\n)*.*)")
_NAME = re.compile(r"[A-Za-z_]\w*")
_LARGE = re.compile(r"<<|##|(?<!/)\*(?!/)|\d{9}|0[xX]\w{8}")


_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "||": lambda a, b: bool(a or b),
    "&&": lambda a, b: bool(a and b),
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    # A division by zero that the compiler took is in a part that does not count.
    "/": lambda a, b: truncated_quotient(a, b) if b else 0,
    "%": lambda a, b: a - b * truncated_quotient(a, b) if b else 0,
}


class _Integer(NamedTuple):
    value: int
    is_unsigned: bool = False


def may_overflow(unit: Unit) -> bool:
    """Whether any #if, or a macro that it reaches, could leave 32 bits. This is quick."""
    texts = defaultdict(list)
    for name, value in unit.defines:
        texts[name.partition("(")[0]].append(value)
    for text in unit.files:
        for name, body in _directives(text):
            texts[name].append(body)
    waiting = [""]  # The conditions are filed under no name.
    while waiting:
        reached = " ".join(texts.pop(waiting.pop(), ()))
        if _LARGE.search(reached):
            return True
        waiting += texts.keys() & _NAME.findall(reached)
    return False


@lru_cache(maxsize=256)
def _directives(text: str) -> list[tuple[str, str]]:
    return _DIRECTIVE.findall(text)


def truth_of(condition: list[str]) -> bool | None:
    """Whether a condition holds, once its macros are expanded. None if C does not settle that."""
    rest = deque([*condition, ""])
    try:
        result = _conditional(rest)
    except (ValueError, IndexError, RecursionError):
        return None
    return bool(result.value) if list(rest) == [""] else None


def _wrapped(value: int, is_unsigned: bool) -> _Integer:
    least = 0 if is_unsigned else -(1 << 63)
    return _Integer((value - least) % (1 << 64) + least, is_unsigned)


def _conditional(rest: deque[str]) -> _Integer:
    test = _binary(rest, 1)
    if rest[0] != "?":
        return test
    rest.popleft()
    first = _conditional(rest)
    rest.popleft()
    second = _conditional(rest)
    return _wrapped((first if test.value else second).value, first[1] or second[1])


def _binary(rest: deque[str], least_precedence: int) -> _Integer:
    left = _unary(rest)
    while _PRECEDENCE.get(rest[0], 0) >= least_precedence:
        sign = rest.popleft()
        left = _applied(sign, left, _binary(rest, _PRECEDENCE[sign] + 1))
    return left


def _applied(sign: str, left: _Integer, right: _Integer) -> _Integer:
    if sign in ("<<", ">>"):
        shift = operator.lshift if sign == "<<" else operator.rshift
        return _wrapped(shift(left.value, min(right.value, 64)), left.is_unsigned)
    is_unsigned = left.is_unsigned or right.is_unsigned
    a, b = (_wrapped(each.value, is_unsigned).value for each in (left, right))
    if sign in _COMPARISONS:
        return _Integer(int(_COMPARISONS[sign](a, b)))
    return _wrapped(_ARITHMETIC[sign](a, b), is_unsigned)


def _unary(rest: deque[str]) -> _Integer:
    word = rest.popleft()
    if word == "(":
        inside = _conditional(rest)
        rest.popleft()
        return inside
    if word == "!":
        return _Integer(int(not _unary(rest).value))
    if word in ("+", "-", "~"):
        value, is_unsigned = _unary(rest)
        return _wrapped({"+": value, "-": -value, "~": ~value}[word], is_unsigned)
    if literal := _INTEGER.fullmatch(word):
        digits, suffix = literal[1].lower(), literal[2].lower()
        value = int(digits, 16 if "x" in digits else 8 if digits[0] == "0" else 10)
        return _wrapped(value, "u" in suffix or value >= 1 << 63)
    if word.isidentifier() and word not in ("true", "defined"):
        return _Integer(0)
    raise ValueError(word)
