"""Functions of a configuration, given as Python functions or as arithmetic in a string."""

import ast
import inspect
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from workbench.model.errors import ArgumentError, suggest

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda a, b: a**b if abs(b) <= 64 else math.pow(a, b),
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


class Config(dict[Any, Any]):
    """One point of a space. Its keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(name)


class WatchedConfig(Config):
    """Notes which keys are read, and so what a function of it depends on."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.read: set[Any] = set()

    def __getitem__(self, key: Any) -> Any:
        self.read.add(key)
        return super().__getitem__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 - must pass __getitem__

    def __iter__(self) -> Iterator[Any]:
        return super().__iter__()  # Overridden so that `**config` goes through __getitem__.

    def items(self) -> Any:
        return {key: self[key] for key in self}.items()

    def values(self) -> Any:
        return [self[key] for key in self]


def evaluate(text: str, names: Mapping[str, Any], functions: Mapping[str, Any] = _FUNCTIONS) -> Any:
    """Arithmetic, comparisons and the given functions only, so that a job file runs no code."""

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
                return tuple(map(value, items))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(operand))
            case ast.BinOp(left, ast.MatMult(), right):
                return value(left) @ value(right)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](value(left), value(right))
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
        return value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, TypeError, ValueError, ArithmeticError) as fault:
        raise ArgumentError(f"Cannot evaluate {text!r}: {fault}") from None


def of_config(given: Any) -> Callable[[Config], Any]:
    """A function of the configuration, or of keys by name; an expression; or a constant."""
    if isinstance(given, str):
        return lambda config: evaluate(given, config)
    if not callable(given):
        return lambda _: given
    parameters = inspect.signature(given).parameters.values()
    names = [p.name for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)

    def call(config: Config) -> Any:
        if len(names) == 1 and names[0] not in config:
            return given(config)
        for name in (each for each in names if each not in config):
            raise ArgumentError(f"A function takes {name!r}, which is none of {list(config)}.")
        return given(**(config if takes_all else {name: config[name] for name in names}))

    return call
