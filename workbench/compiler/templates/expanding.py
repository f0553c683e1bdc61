"""Expanding templates in ExecuTorch's format: `$statement` lines and `${expression}`.

A template becomes a Python program with one statement for each of its lines.
"""

import codecs
import itertools
import re
import traceback
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import CodeType
from typing import Any

from workbench.compiler.diagnostics import excerpt
from workbench.compiler.templates.helpers import default_environment
from workbench.errors import TemplateError

_PROGRAM = "<template>"
_SUBSTITUTION = re.compile(r"\$\{([^}]*)\}")
_ESCAPE = re.compile(r"""\\(?:[\\abfnrtv'"]|[0-7]{1,3}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})""")
_CONTINUES = re.compile(r"\s*\$\s*(else|elif)\b")

_Statement = tuple[int, str, int]
"""A statement's depth, its Python or plain text, and its line in the template."""


class _Plain(str):
    """Lines that are emitted as they stand."""


def expand(template: str, parameters: Mapping[str, Any], name: str) -> tuple[str, list[int]]:
    """The expanded text, and for each of its lines the template's line that made it."""
    code, lines_of_code = _program(template, name)
    emitted: list[tuple[int, str]] = []
    if size := _subgroup_size(parameters, name):
        emitted.append((1, f"// REQUIRED_SUBGROUP_SIZE = {size}"))
    try:
        own = {"__emit__": emitted.append, "__str__": str}
        exec(code, {**default_environment(), **parameters, **own})
    except (Exception, SystemExit) as fault:
        frames = [f for f in traceback.extract_tb(fault.__traceback__) if f.filename == _PROGRAM]
        line = lines_of_code[(frames[-1].lineno or 1) - 1]
        raise _error(f"{type(fault).__name__}: {fault}", template, name, line) from None
    origins: list[int] = []
    for line, text in emitted:
        count = text.count("\n") + 1
        origins += [line] * count if line > 0 else range(-line, count - line)
    return "".join([f"{text}\n" for _, text in emitted]), origins


def _subgroup_size(parameters: Mapping[str, Any], name: str) -> int | None:
    given = parameters.get("SUBGROUP_SIZE")
    try:
        return None if given is None or int(given) <= 0 else int(given)
    except (TypeError, ValueError):
        raise TemplateError(f"{name}: SUBGROUP_SIZE must be an integer, not {given!r}.") from None


def _error(message: str, template: str, name: str, line: int) -> TemplateError:
    return TemplateError(f"{name}:{line}: error: {message}\n{excerpt(template, line)}", name, line)


@lru_cache(maxsize=256)
def _program(template: str, name: str) -> tuple[CodeType, list[int]]:
    """The compiled program, and the template's line for each of its own."""
    statements: list[_Statement] = []
    blocks: list[tuple[str, int]] = []  # Each open block's indentation, and how much lines lose.
    opener: str | None = None
    empty: list[int] = []
    outside: list[str] = []  # The plain lines since the last statement, while no block is open.
    for number, line in enumerate(template.removesuffix("\n").split("\n"), 1):
        if not (blocks or opener is not None or "$" in line or "\\" in line or "LINT" in line):
            outside.append(line)  # Most lines are such, so they skip all that follows.
            continue
        if outside:
            statements.append((0, _Plain("\n".join(outside)), number - len(outside)))
            outside.clear()
        if "LINT" in line:
            continue
        if not line:
            empty.append(number)
            continue
        indent = line[: len(line) - len(line.lstrip())]
        if opener is not None:
            if indent.startswith(opener) and indent != opener:
                lost = len(indent) - len(opener) + (blocks[-1][1] if blocks else 0)
                blocks.append((indent, lost))
            else:
                statements.append((len(blocks) + 1, "pass", number))
            opener = None
        while blocks and not indent.startswith(blocks[-1][0]):
            blocks.pop()
        depth = len(blocks)
        if empty:
            # An empty line belongs to the next line's block, unless that would split an `if`.
            empty_depth = depth + bool(_CONTINUES.match(line))
            statements += [(empty_depth, _Plain(), each) for each in empty]
            empty.clear()
        stripped = line.strip()
        if stripped.startswith("$") and not stripped.startswith("${"):
            statements.append((depth, stripped.replace("$", "").strip(), number))
            opener = indent if stripped.endswith(":") else None
        else:
            text = line[blocks[-1][1] if blocks else 0 :]
            plain = "$" not in text and "\\" not in text
            if not plain and "${" in _SUBSTITUTION.sub("", text):
                raise _error("A ${ has no closing } on its line.", template, name, number)
            statement = _Plain(text) if plain else f"__emit__(({number}, {_parts(text)}))"
            statements.append((depth, statement, number))
    if opener is not None:
        statements.append((len(blocks) + 1, "pass", statements[-1][2]))
    statements += [(0, _Plain(), each) for each in empty]
    if outside:
        statements.append((0, _Plain("\n".join(outside)), number + 1 - len(outside)))
    statements = list(_joined(statements))
    lines = [number for _, _, number in statements]
    program = "\n".join(" " * depth + statement for depth, statement, _ in statements)
    try:
        return compile(program, _PROGRAM, "exec"), lines
    except (SyntaxError, ValueError) as fault:
        at = min(getattr(fault, "lineno", None) or 1, len(lines))
        said = getattr(fault, "msg", fault)
        raise _error(f"Not valid Python: {said}", template, name, lines[at - 1]) from None


def _joined(statements: list[_Statement]) -> Iterator[_Statement]:
    """Each run of plain lines as one statement, whose negative line number marks it as a run."""
    numbered = enumerate(statements)
    runs = itertools.groupby(numbered, lambda n: (type(n[1][1]), n[1][0], n[1][2] - n[0]))
    for (kind, depth, _), group in runs:
        run = [statement for _, statement in group]
        if kind is _Plain:
            text = "\n".join(content for _, content, _ in run)
            yield depth, f"__emit__(({-run[0][2]}, {text!r}))", run[0][2]
        else:
            yield from run


def _parts(text: str) -> str:
    """A text line as an expression: literals and substitutions in turn."""
    pieces = _SUBSTITUTION.split(text.removesuffix("\\"))
    pieces[::2] = [repr(_ESCAPE.sub(_unescape, piece)) for piece in pieces[::2]]
    pieces[1::2] = [f"__str__(({piece}))" for piece in pieces[1::2]]
    if text.endswith("\\"):
        pieces.append(repr("\\"))
    return " + ".join(each for each in pieces if each != "''") or "''"


def _unescape(found: re.Match[str]) -> str:
    return codecs.decode(found[0], "unicode_escape")
