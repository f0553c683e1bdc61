"""Which source lines a module holds several copies of, since their function was inlined.

A module does not say where one copy ends and the next begins, so the calls are sought in the text.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from workbench.spirv.source_map import SourcePlace
from workbench.spirv.source_text import without_comments
from workbench.tracer.passes.tracing import Tracing

_CALL = re.compile(r"\b(\w+)\s*(?:<[^(){};]*>\s*)?\(")
_SIGNATURE = re.compile(
    _CALL.pattern + r"(?:[^()]|\([^()]*\))*\)\s*(?:const|(?::|where\b)[^()]*)?\s*$"
)
"""What stands before the brace that opens a function."""


class _Outline(NamedTuple):
    function_at: dict[SourcePlace, str]
    callers: dict[str, list[str | None]]
    """For each use of a name, the function that it is in; None in a macro."""


def copied_lines(code: Tracing) -> set[SourcePlace]:
    """The lines with code in functions that were inlined, and that several calls lead to."""
    function_at, callers = _outline(code.lines.texts)
    inlined = set(function_at.values())
    for kept in code.called:
        statements = (e for b in code.routines[kept].blocks.values() for e in (*b.body, b.exit))
        written_in = {function_at.get(each.place) for each in statements if each.place}
        inlined -= written_in & {*re.findall(r"\w+", code.module.names.get(kept, ""))}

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
    with_code = (place for block in code.blocks.values() for place in block.lines if place)
    return {place for place in with_code if function_at.get(place) in copied}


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
