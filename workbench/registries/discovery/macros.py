"""Expanding a source's macros and includes well enough to see which functions it defines.

The compilers' preprocessors run in workers and need their tools, which listing a folder does not.
"""

import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from workbench.compiler.conditions import DEFINED, truth_of
from workbench.compiler.tokens import split
from workbench.errors import CompileError
from workbench.spirv.source_text import FLAT_INCLUDE, says_once, without_comments

_DIRECTIVE = re.compile(r"^[ \t]*(#[ \t]*(\w*)(.*))", re.MULTILINE)
_DEFINITION = re.compile(r"\s*(\w*)(?:\(([^)]*)\))?(.*)", re.DOTALL)
_PASTING = re.compile(r"\s*##\s*")
_MOST_STEPS, _MOST_DEPTH = 5_000_000, 100


class _Macro(NamedTuple):
    parameters: list[str] | None
    body: list[str]


class _Ending(NamedTuple):
    """The mark after a macro's tokens. Until it is reached, the macro does not expand again."""

    name: str


def expanded(flat: Sequence[str], defines: Mapping[str, str] | None) -> list[str]:
    """The tokens of gathered files. Without `defines`, every branch of each #if is taken."""
    preprocessor = _Preprocessor(flat, takes_all=defines is None)
    for name, value in (defines or {}).items():
        preprocessor.define(f"{name} {value}")
    preprocessor.read([0])
    return preprocessor.words


@lru_cache(maxsize=256)
def _parts(text: str) -> list[tuple[list[str], str, str, str]]:
    """Each stretch of code as tokens, with the directive after it: whole, its name and its rest."""
    pieces = [*_DIRECTIVE.split(without_comments(text.replace("\\\n", ""))), "", "", ""]
    return list(zip(map(split, pieces[::4]), pieces[1::4], pieces[2::4], pieces[3::4], strict=True))


class _Preprocessor:
    def __init__(self, flat: Sequence[str], takes_all: bool) -> None:
        self._flat, self._takes_all = flat, takes_all
        self._macros: dict[str, _Macro] = {}
        self._seen: set[int] = set()
        self._steps = 0
        self.words: list[str] = []

    def define(self, definition: str) -> None:
        found = _DEFINITION.match(definition)
        assert found is not None
        name, listed, body = found.groups()
        parameters = None if listed is None else re.findall(r"\w+", listed)
        if listed and "..." in listed:
            parameters = [*(parameters or ()), "__VA_ARGS__"]
        self._macros[name] = _Macro(parameters, split(_PASTING.sub(" @ ", body)))

    def read(self, chain: list[int]) -> None:
        """Add the tokens of the last file of a chain of includes."""
        self._seen.add(chain[-1])
        branches: list[list[bool]] = []  # For each open #if, which of its conditions held.
        for code, whole, name, rest in _parts(self._flat[chain[-1]]):
            is_on = self._takes_all or all(e[-1] and not any(e[:-1]) for e in branches)
            if is_on:
                self.words += self._expand(code, frozenset(), 0)
            if name in ("if", "ifdef", "ifndef"):
                branches.append([self._holds(name, rest)])
            elif name in ("elif", "else") and branches:
                branches[-1].append(name == "else" or self._holds(name, rest))
            elif name == "endif":
                del branches[-1:]
            elif is_on and name == "define":
                self.define(rest)
            elif is_on and name == "undef":
                self._macros.pop(rest.strip(), None)
            elif is_on and (included := FLAT_INCLUDE.match(whole)):
                child = int(included[1])
                is_once = self._takes_all or says_once(self._flat[child])
                if child not in (self._seen if is_once else chain):
                    self.read([*chain, child])

    def _holds(self, directive: str, condition: str) -> bool:
        if directive in ("ifdef", "ifndef"):
            return (condition.strip() in self._macros) == (directive == "ifdef")
        plain = DEFINED.sub(lambda e: f" {int((e[1] or e[2]) in self._macros)} ", condition)
        return truth_of(self._expand(split(plain), frozenset(), 0)) is not False

    def _expand(self, words: Iterable[str], outer: frozenset[str], depth: int) -> list[str]:
        """Expand the macros in some tokens, but for the `outer` ones whose argument they are."""
        rest: deque[str | _Ending] = deque(words)
        done, hidden = [], set(outer)
        while rest:
            self._steps += 1
            if self._steps > _MOST_STEPS or depth > _MOST_DEPTH:
                raise CompileError("Its macros expand to too much.")
            if isinstance(word := rest.popleft(), _Ending):
                hidden.discard(word.name)
                continue
            macro = None if word in hidden else self._macros.get(word)
            given = [] if macro is None or macro.parameters is None else _arguments(rest, hidden)
            if macro is None or given is None:
                done.append(word)
                continue
            body = self._filled(macro, given, frozenset(hidden), depth)
            rest.extendleft([_Ending(word), *reversed(body)])
            hidden.add(word)
        return done

    def _filled(
        self, macro: _Macro, given: list[list[str]], hidden: frozenset[str], depth: int
    ) -> list[str]:
        """A macro's body with its arguments in place. In it, @ stands for ##."""
        names = macro.parameters or []
        values = dict(zip(names, given, strict=False))
        if "__VA_ARGS__" in names:
            values[names[-1]] = [e for each in given[len(names) - 1 :] for e in (",", *each)][1:]
        words: list[str] = []
        for at, word in enumerate(macro.body):
            if word not in values:
                words.append(word)
            elif "@" in macro.body[max(at - 1, 0) : at + 2]:
                words += values[word] or [""]
            else:
                words += self._expand(values[word], hidden, depth + 1)
        return split(" ".join(words).replace(" @ ", "")) if "@" in words else words


def _arguments(rest: deque[str | _Ending], hidden: set[str]) -> list[list[str]] | None:
    """Take a call's arguments from the start of `rest`. None if no call starts there."""
    if next((each for each in rest if isinstance(each, str)), None) != "(":
        return None
    arguments: list[list[str]] = []
    depth = 0
    while rest and (depth or not arguments):
        if isinstance(word := rest.popleft(), _Ending):
            hidden.discard(word.name)
            continue
        depth += (word == "(") - (word == ")")
        if depth == 1 and word in ("(", ","):
            arguments.append([])
        elif depth:
            arguments[-1].append(word)
    return arguments
