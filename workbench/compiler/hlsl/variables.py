"""Correcting the HLSL declarations to which Slang gives another meaning."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from workbench.compiler.hlsl import expressions
from workbench.compiler.tokens import Tokens

_ORDERS = ("column_major", "row_major")
_ELEMENT = "wb_matrix_"
_QUALIFIERS = ("const", "uniform", "extern", "precise", *_ORDERS)


class Declarator(NamedTuple):
    """The indices of a variable's name, and of the comma or semicolon after it."""

    name: int
    end: int


class MatrixArray(NamedTuple):
    """The declaration of an array of matrices that is in a buffer, or may be."""

    start: int
    order: int
    element: range


def declaration_at(tokens: Tokens, at: int) -> range:
    """The declaration that has this token before its first name, without its semicolon."""
    words, start = tokens.words, at
    while start > 0 and words[start - 1] not in (";", "{", "}"):
        start -= 1
    return range(start, next(e for e in tokens.outermost(at, len(words)) if words[e] == ";"))


def unset_statics(tokens: Tokens) -> Iterator[Declarator]:
    """The `static` variables that have no initialiser."""
    words, angles = tokens.words, expressions.type_arguments(tokens)
    members = {at for at, is_member in tokens.declarations() if is_member}
    for at in (at for at in tokens.find("static") if at not in members):
        statement = declaration_at(tokens, at)
        outline = [e for e in tokens.outermost(statement.start, statement.stop) if e not in angles]
        said = [words[each] for each in outline]
        is_function = next((word for word in said if word in ("(", "=")), "") == "("
        if is_function or "const" in said or "groupshared" in said:
            continue
        name, is_set = at, False
        for each in (*outline, statement.stop):
            if words[each] in (",", ";"):
                if not is_set:
                    yield Declarator(name, each)
                is_set = False
            is_set = is_set or words[each] == "="
            name = each if words[each].isidentifier() else name


def with_zeros(tokens: Tokens, statics: Iterable[Declarator]) -> Tokens:
    """Start each static variable at zero, as HLSL does. Slang leaves it undefined."""
    return tokens.edited({end: f"= {{}} {tokens.words[end]}" for _, end in statics})


def reordered_arrays(tokens: Tokens, is_row_major: bool) -> Iterator[MatrixArray]:
    """The arrays of matrices that state another order than the default. Slang ignores it."""
    words, angles = tokens.words, expressions.type_arguments(tokens)
    stated = tokens.find(_ORDERS[not is_row_major])
    unstored = _unstored(tokens) if stated else set()
    for at in (at for at in stated if at not in unstored and at not in angles):
        statement, first = declaration_at(tokens, at), at
        while words[first] in _QUALIFIERS:
            first += 1
        end = first + 1
        while end in angles or "::" in words[end - 1 : end + 1]:
            end += 1
        if words[end - 1] in _array_types(tokens):
            raise tokens.places[at].refusal(
                f"Slang would ignore {words[at]} before the name of an array type. "
                "Write it in the typedef."
            )
        is_array = "[" in tokens.outline(range(end, statement.stop))
        if is_array and words[statement.start] != "typedef":
            yield MatrixArray(statement.start, at, range(first, end))


def _array_types(tokens: Tokens) -> set[str]:
    """The names that a typedef gives to arrays of matrices that state no order."""
    typedefs = (declaration_at(tokens, at) for at in tokens.find("typedef"))
    texts = (
        tokens.text(each) for each in typedefs if set(_ORDERS).isdisjoint(tokens.outline(each))
    )
    return {name for text in texts if "{" not in text for name in re.findall(r"(\w+) \[", text)}


def _unstored(tokens: Tokens) -> set[int]:
    """The indices of the code whose variables are in no buffer."""
    found = {at for each in tokens.functions() for at in range(each.at, each.body.stop)}
    for at in tokens.find("static", "groupshared"):
        if at not in found:
            ends = (e for e in range(at, len(tokens.words)) if tokens.words[e] in (";", "{"))
            found.update(range(declaration_at(tokens, at).start, next(ends)))
    return found


def with_ordered_elements(tokens: Tokens, arrays: Iterable[MatrixArray]) -> Tokens:
    """Name each element's type by a typedef, whose order Slang keeps."""
    edits: dict[int, str] = {}
    for start, order, element in arrays:
        name = f"{_ELEMENT}{order}"
        edits |= dict.fromkeys((order, *element), "") | {element.start: name}
        typedef = f"typedef {tokens.words[order]} {tokens.text(element)} {name};"
        edits[start] = f"{typedef} {edits.get(start, tokens.words[start])}"
    return tokens.edited(edits)


def with_unstored_arrays_alike(tokens: Tokens) -> Tokens:
    """Give arrays outside buffers the order of those in them, where all of those have one.

    Their order means nothing, but Slang converts no array to another.
    """
    words, unstored = tokens.words, _unstored(tokens)
    edits: dict[int, str] = {}
    typedefs = ""
    ordered = re.findall(rf"typedef (\w+) (\w+) {_ELEMENT}", tokens.text())
    for order, element in dict.fromkeys(ordered):
        others = [at for at in tokens.find(element) if words[at + 2 : at + 3] == ["["]]
        if others and unstored.issuperset(others):
            edits |= {at - 1: "" for at in others if words[at - 1] in _ORDERS}
            edits |= dict.fromkeys(others, f"wb_{element}")
            typedefs += f"typedef {order} {element} wb_{element}; "
    return tokens.edited(edits | {0: typedefs + edits.get(0, words[0])}) if edits else tokens
