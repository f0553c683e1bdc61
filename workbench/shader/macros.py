"""The macros that can be set from outside a source, and their values as people type them."""

import ast
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from workbench.data.configs import UNDEFINED, is_undefined
from workbench.errors import ArgumentError
from workbench.spirv.source_text import inlined, without_comments

_DEFAULT = re.compile(
    r"^[ \t]*#[ \t]*(?:ifndef[ \t]+|if[ \t]*![ \t]*defined[ \t(]+)(\w+)[ \t)]*\n\s*"
    r"#[ \t]*define[ \t]+\1[ \t]+(\S.*?)[ \t]*\n\s*#[ \t]*endif",
    re.MULTILINE,
)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:(?:if|elif)\w*(.*)|define[ \t]+(\w+))", re.MULTILINE)


class Macros(NamedTuple):
    defaults: Mapping[str, Any]
    """Those that an `#ifndef` gives a value."""
    named: frozenset[str]
    """Every name that the preprocessor tests or defines."""


@lru_cache(maxsize=64)
def macros_in(flat: tuple[str, ...]) -> Macros:
    """The macros of a source and its includes, given as `Sources.flat` has them."""
    text = without_comments(inlined(flat, once=True))
    named = " ".join(tested or defined for tested, defined in _DIRECTIVE.findall(text))
    defaults: dict[str, Any] = {}
    for name, value in _DEFAULT.findall(text):
        defaults.setdefault(name, parse_value(value))
    return Macros(defaults, frozenset(re.findall(r"[A-Za-z_]\w*", named)) - {"defined"})


@lru_cache(maxsize=64)
def template_names(template: str) -> frozenset[str]:
    """The names in a template's Python."""
    code = " ".join(re.findall(r"\$\{[^}\n]*\}|^[ \t]*\$.*", template, re.MULTILINE))
    return frozenset(re.findall(r"\w+", code))


def check_mapping(subject: str, value: object) -> None:
    if not isinstance(value, Mapping):
        raise ArgumentError(f'{subject} is a mapping such as {{"TILE": 16}}, not {value!r}.')


def check_defines(defines: Mapping[Any, Any]) -> dict[str, Any]:
    for name, value in defines.items():
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, ]*\))?", str(name)) or "\n" in str(value):
            raise ArgumentError(f"The define {name!r} needs a macro's name and a one-line value.")
    return {name: UNDEFINED if is_undefined(value) else value for name, value in defines.items()}


def parse_value(text: str) -> Any:
    """A number, or a list of them, where `text` is one in decimal; and else the text."""
    try:
        value = (
            ast.literal_eval(text) if re.fullmatch(r"-?[\d.]+|\[[-\d.,e\[\] ]*\]", text) else text
        )
    except (ValueError, SyntaxError):
        return text
    return value if isinstance(value, int | float | list) else text


def exact_value(text: str) -> Any:
    """Parse a number only if Python writes it just so: 1e-05 is not 0.00001 to every macro."""
    value = parse_value(text)
    return value if str(value) == text else text


def parse_assignments(words: Iterable[str]) -> dict[str, Any]:
    """The values of words like NAME=VALUE. A NAME alone is 1, as for a C compiler."""
    pairs = (word.partition("=") for word in words)
    return {name: parse_value(text) if equals else 1 for name, equals, text in pairs}
