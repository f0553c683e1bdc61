"""Unified diffs, which can overlook how registers and values happen to be numbered."""

import difflib
import re
from collections.abc import Callable

from workbench.inspection.assembly import dialect_of
from workbench.inspection.vendors.dialect import without_comments

_CONTEXT = 3


def text_diff(before: str, after: str, key: Callable[[str], str] = str) -> str:
    """Lines with the same `key` count as equal. Empty if nothing differs."""
    old, new = _lines(before), _lines(after)
    # Long listings repeat few distinct lines, on which exact matching is quadratic.
    hurry = len(old) + len(new) > 3000
    matcher = difflib.SequenceMatcher(None, [*map(key, old)], [*map(key, new)], autojunk=hurry)
    lines = []
    for group in matcher.get_grouped_opcodes(_CONTEXT):
        a, b, end_a, end_b = group[0][1], group[0][3], group[-1][2], group[-1][4]
        lines.append(f"@@ -{_span(a, end_a)} +{_span(b, end_b)} @@")
        for tag, old_from, old_to, new_from, new_to in group:
            if tag == "equal":
                lines += [f" {line}" for line in new[new_from:new_to]]
            else:
                lines += [f"-{line}" for line in old[old_from:old_to]]
                lines += [f"+{line}" for line in new[new_from:new_to]]
    return "\n".join(lines)


def _lines(text: str) -> list[str]:
    """As a compiler numbers them. `splitlines` would also break at a form feed."""
    return re.split(r"\r?\n", text.removesuffix("\n")) if text else []


def _span(start: int, end: int) -> str:
    """A hunk's lines. One that has none is placed after the line before it."""
    return f"{start + 1 if end > start else start},{end - start}"


def spirv_diff(before: str, after: str) -> str:
    """Ignores numbered ids. Those that the disassembler names, such as types, still count."""
    return text_diff(before, after, lambda line: re.sub(r"%\d+", "%", line.strip()))


def assembly_diff(before: str, after: str) -> str:
    """Ignores register and label numbers, encodings and comments, but not a register's width."""
    dialect = dialect_of(before)
    return text_diff(_code(before), _code(after), dialect.anonymous if dialect else str)


def _code(assembly: str) -> str:
    dialect = dialect_of(assembly)
    lines = map(str.rstrip, (dialect.plain if dialect else without_comments)(assembly))
    return "\n".join(line for line in lines if line and not line.startswith("Native code for"))
