"""Source text as a preprocessor reads it: comments, and includes that have their flat names."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
FLAT_INCLUDE = re.compile(r'#[ \t]*include[ \t]*"wb_source_(\d+)"')
_PRAGMA_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)


def flat_name(index: int) -> str:
    return f"wb_source_{index}"


def without_comments(text: str) -> str:
    """`text` with comments blanked, and every other character in its place."""
    return re.sub(COMMENT, lambda found: re.sub(r"[^\n]", " ", found[0]), text, flags=re.DOTALL)


def replaced_in_code(pattern: re.Pattern[str], template: str, text: str) -> str:
    """Like `pattern.sub`, but blind to comments."""
    pieces, done = [], 0
    for found in pattern.finditer(without_comments(text)):
        # What looks like white space around a match may be a comment.
        start = found.start() + len(found[0]) - len(found[0].lstrip())
        pieces += [text[done:start], found.expand(template)]
        done = found.start() + len(found[0].rstrip())
    return "".join(pieces) + text[done:]


def declares_unsized(texts: Sequence[str], name: str) -> bool:
    """Whether an array of descriptors has no size. glslang gives it one if no index varies."""
    declaration = re.compile(rf"\b{re.escape(name)}\s*\[\s*\]\s*[;,]")
    without_members = (re.sub(r"\{[^{}]*\}", "", without_comments(text)) for text in texts)
    return any(map(declaration.search, without_members))


@lru_cache(maxsize=256)
def says_once(text: str) -> bool:
    return "once" in text and _PRAGMA_ONCE.search(without_comments(text)) is not None


def guarded(text: str, index: int) -> str:
    """File `index` inside a guard, in place of its `#pragma once`, which glslang lacks."""
    inside = replaced_in_code(_PRAGMA_ONCE, f"#define wb_once_{index}", text)
    return f"#ifndef wb_once_{index}\n{inside}#endif\n"


def inlined(flat: Sequence[str], once: bool = False) -> str:
    """One text with every include in its place.

    With `once`, each file is only in its first place, and any that has none comes at the end.
    """
    seen = {0}

    def text(index: int, chain: frozenset[int]) -> str:
        def included(found: re.Match[str]) -> str:
            child = int(found[1])
            if child in (seen if once else chain):
                return ""  # A cycle that compiles is guarded, and so adds nothing.
            seen.add(child)
            inside = text(child, chain | {child})
            return guarded(inside, child) if not once and says_once(flat[child]) else inside

        return FLAT_INCLUDE.sub(included, flat[index])

    whole = text(0, frozenset([0]))
    return whole + "".join(each for index, each in enumerate(flat) if once and index not in seen)


class SourceFile(NamedTuple):
    """A file as the user wrote it."""

    name: str
    text: str
    origins: Sequence[int]
    """For each line that the compiler saw, the line of `text` that made it."""
