"""Arithmetic in a string. It can run no other code, and cannot make a vast number or list."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from workbench.errors import ArgumentError, suggest

_MOST_BITS = 4096
_MOST_ITEMS = 4096
_MOST_CHARACTERS = 10_000
_LISTS = (str, bytes, tuple, list)
_FAULTS = (SyntaxError, TypeError, ValueError, ArithmeticError, RecursionError, MemoryError)


def _items(value: Any) -> int:
    """How many things a value holds, at any depth."""
    if isinstance(value, tuple | list):
        return sum(max(_items(each), 1) for each in value)
    return len(value) if isinstance(value, _LISTS) else 1


def _multiply(a: Any, b: Any) -> Any:
    for repeated, times in ((a, b), (b, a)):
        is_count = hasattr(times, "__index__") and not getattr(times, "ndim", 0)
        if isinstance(repeated, _LISTS) and is_count:
            _check_items(_items(repeated) * int(times))
    return a * b


def _power(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int) and abs(a) > 1:
        _check_bits((a.bit_length() - 1) * b)
    return a**b


def _remainder(a: Any, b: Any) -> Any:
    if isinstance(a, str | bytes):
        raise TypeError("% takes numbers")
    return a % b


def _check_bits(count: int) -> None:
    if count > _MOST_BITS:
        raise OverflowError(f"a number may have at most {_MOST_BITS:,} bits")


def _check_items(count: int) -> None:
    if count > _MOST_ITEMS:
        raise OverflowError(f"a list or text may have at most {_MOST_ITEMS:,} items")


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.MatMult: operator.matmul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _remainder,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max, "abs": abs, "ceil": math.ceil}


@lru_cache(maxsize=256)
def _parsed(text: str) -> ast.expr:
    if len(text) > _MOST_CHARACTERS:
        raise OverflowError(f"an expression may have at most {_MOST_CHARACTERS:,} characters")
    return ast.parse(text.strip(), mode="eval").body


def evaluate(text: str, names: Mapping[str, Any], functions: Mapping[str, Any] = _FUNCTIONS) -> Any:
    """The value of an expression, which may hold arithmetic, comparisons and these functions."""

    def value(node: ast.AST) -> Any:
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                if name not in names:
                    raise ArgumentError(
                        f"{text!r} uses the unknown {name!r}.{suggest(name, names)}"
                    )
                return names[name]
            case ast.Tuple(items) | ast.List(items):
                return _bounded(tuple(map(value, items)))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(operand))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _bounded(_OPERATORS[type(op)](value(left), value(right)))
            case ast.BoolOp(op, operands):
                return (all if isinstance(op, ast.And) else any)(map(value, operands))
            case ast.Compare(left, ops, rest) if all(type(op) in _OPERATORS for op in ops):
                sides = [value(each) for each in (left, *rest)]
                return all(_OPERATORS[type(op)](*sides[i : i + 2]) for i, op in enumerate(ops))
            case ast.Call(ast.Name(name), arguments, []) if name in known:
                return known[name](*map(value, arguments))
        raise ArgumentError(
            f"{text!r} may hold only arithmetic, comparisons and {', '.join(known)}, "
            f"not {ast.unparse(node)}."
        )

    known = {**_FUNCTIONS, **functions}
    try:
        return value(_parsed(text))
    except _FAULTS as fault:
        raise ArgumentError(f"Cannot evaluate {text[:200]!r}: {fault}") from None


def _bounded(result: Any) -> Any:
    if isinstance(result, int):
        _check_bits(result.bit_length())
    elif isinstance(result, _LISTS):
        _check_items(_items(result))
    return result
