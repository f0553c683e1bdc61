"""Which source lines a module holds several copies of, since their function was inlined.

A module does not say where one copy ends and the next begins, so the calls are sought in the text.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from workbench.spirv.source_map import SourcePlace
from workbench.spirv.source_text import without_comments

_CALL = re.compile(r"\b(\w+)\s*(?:<[^(){};]*>\s*)?\(")
_SIGNATURE = re.compile(
    _CALL.pattern + r"(?:[^()]|\([^()]*\))*\)\s*(?:const|(?::|where\b)[^()]*)?\s*$"
)
"""What stands before the brace that opens a function."""


class _Outline(NamedTuple):
    function_at: dict[SourcePlace, str]
    callers: dict[str, list[str | None]]
    """For each use of a name, the function that it is in; None in a macro."""


def copied_lines(
    texts: Mapping[str, str], routines: Iterable[tuple[str, Collection[SourcePlace | None]]]
) -> set[SourcePlace]:
    """The lines of functions that were inlined, and that more than one call leads to.

    `routines` has the name of each function of the module, and the lines of its instructions.
    """
    function_at, callers = _outline(texts)
    inlined = set(function_at.values())
    for name, places in routines:
        inlined -= {function_at.get(each) for each in places if each} & {*re.findall(r"\w+", name)}

    def is_copied(function: str) -> bool:
        chain = []
        while function in inlined and function not in chain and callers[function]:
            chain.append(function)
            caller, *others = callers[function]
            if others or caller is None:
                return True
            function = caller
        return False

    copied = set(filter(is_copied, inlined))
    return {place for place, function in function_at.items() if function in copied}


def _outline(texts: Mapping[str, str]) -> _Outline:
    outline = _Outline({}, defaultdict(list))
    for file, text in texts.items():
        code = without_comments(text)
        for macro in re.findall(r"^\s*#\s*define(?:.*\\\n)*.*", code, re.MULTILINE):
            for name in re.findall(r"\w+", macro):
                outline.callers[name].append(None)
        for function, start, end in _functions(code):
            first = code.count("\n", 0, start) + 1
            for line in range(first, first + code.count("\n", start, end) + 1):
                outline.function_at[SourcePlace(file, line)] = function
            for name in _CALL.findall(code, code.index("{", start), end):
                outline.callers[name].append(function)
    return outline


def _functions(code: str) -> Iterator[tuple[str, int, int]]:
    """The name of each function or method that is defined, where that stands, and its end."""
    head, depth, name, start = 0, 0, "", 0
    for mark in re.finditer(r"[{};]", code):
        if depth:
            depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
            if not depth:
                yield name, start, mark.end()
        elif mark[0] == "{" and (signature := _SIGNATURE.search(code, head, mark.start())):
            depth, name, start = 1, signature[1], signature.start()
        head = mark.end()
