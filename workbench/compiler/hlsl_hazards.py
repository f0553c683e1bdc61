"""HLSL that Slang compiles without a complaint, but to something other than HLSL means."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from ctypes import c_float
from itertools import takewhile

from workbench.compiler.tokens import Tokens

_NUMERIC = re.compile(r"(bool|u?int|dword|half|float|double)(\d\d_t)?([1-4](x[1-4])?)?")
_DOUBLE = re.compile(r"(double|float64_t)([1-4](x[1-4])?)?")
_PLAIN_FLOAT = re.compile(r"(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][+-]?\d+)?")
_ZERO = re.compile(r"0\.?0*[fFuU]?|false")
_OPERAND = re.compile(r"[\w(]|\.\d|[+~!-]$")


def hazards_in(text: str, built_in: Callable[[list[str]], list[str]]) -> Iterator[str]:
    """A sentence for each. `built_in` picks out the names that Slang has too."""
    tokens = Tokens(text)
    for cast in _filling_casts(tokens):
        yield f"Slang would set only the first member in `{cast}`. Set each member by itself."
    for literal in _rounded_literals(tokens):
        yield f"Slang would round {literal} to a float, even for a double. Add an L or an f."
    for function, variable in _aliased_outputs(tokens):
        yield (
            f"{function} uses {variable}, and also gets it for an out parameter, which Slang "
            "would not copy. Pass a local variable."
        )
    uses = Counter(tokens.words)
    called = {name for name, *_ in tokens.functions() if name.isidentifier() and uses[name] > 1}
    for name in built_in(sorted(called)) if called else ():
        yield f"Slang has its own {name}, which it may call in place of yours. Rename yours."


def _filling_casts(tokens: Tokens) -> Iterator[str]:
    """`(S)x` and `S(x)` set every member of a struct or array. Slang does that only for 0."""
    words, compound = tokens.words, _compound_types(tokens)
    for start, end in tokens.ends.items():
        if words[start] != "(" or len(items := tokens.items(start)) != 1:
            continue
        before = words[start - 1]
        if before in compound:
            if words[start - 2] != "." and not _is_zero(words, start):
                yield " ".join(words[start - 1 : end + 1])
        elif (
            (before == "return" or not before.isidentifier())
            and _is_compound(items[0], compound)
            and _OPERAND.match(words[end + 1])
            and not _is_zero(words, end + 1)
        ):
            yield " ".join(words[start : end + 2])


def _compound_types(tokens: Tokens) -> set[str]:
    """The names of structs, and of the arrays and structs that a typedef names."""
    words, found = tokens.words, set()
    for at, word in enumerate(words[:-1]):
        if word in ("struct", "class") and words[at + 1].isidentifier():
            found.add(words[at + 1])
        elif word == "typedef":
            rest = (words[each] for each in tokens.outermost(at + 1, len(words)))
            declaration = list(takewhile(lambda each: each != ";", rest))
            if any(each in found or each in ("struct", "[") for each in declaration):
                found.update([each for each in declaration if each.isidentifier()][-1:])
    return found


def _is_compound(inside: list[str], compound: set[str]) -> bool:
    """Whether the words between parentheses are such a type."""
    names = [each for each in inside if each not in ("const", "struct", "[")]
    if not names or any(each != "::" for each in names[1::2]):
        return False
    return names[-1] in compound or ("[" in inside and _NUMERIC.fullmatch(names[-1]) is not None)


def _is_zero(words: list[str], at: int) -> bool:
    is_bracketed = words[at : at + 3 : 2] == ["(", ")"]
    return _ZERO.fullmatch(words[at + is_bracketed]) is not None


def _rounded_literals(tokens: Tokens) -> Iterator[str]:
    """A literal without a suffix takes the precision of what it meets."""
    if any(map(_DOUBLE.fullmatch, tokens.words)):
        for word in filter(_PLAIN_FLOAT.fullmatch, tokens.words):
            if c_float(float(word)).value != float(word):
                yield word


def _aliased_outputs(tokens: Tokens) -> Iterator[tuple[str, str]]:
    """An out parameter is a copy until the function returns. Slang passes a reference."""
    words = tokens.words
    outputs: dict[str, set[int]] = {}
    mentions: dict[str, set[str]] = {}
    for name, parameters, body in tokens.functions():
        places = {at for at, each in enumerate(parameters) if {"out", "inout"} & set(each)}
        outputs.setdefault(name, set()).update(places)
        own = {each[-1] for each in parameters if each}
        said = {words[at] for at in body if words[at - 1] != "."} - own
        # A function is defined after those that it calls, so theirs are known.
        mentions.setdefault(name, set()).update(said, *(mentions.get(each, ()) for each in said))
    variables = {words[at] for at in tokens.global_places() if words[at].isidentifier()}
    for start in tokens.ends:
        name = words[start - 1]
        if words[start] == "(" and outputs.get(name):
            for at, argument in enumerate(tokens.items(start)):
                root = argument[0] if argument else ""
                is_variable = root in variables and not any(map(str.isidentifier, argument[1:2]))
                if at in outputs[name] and is_variable and root in mentions[name]:
                    yield name, root
