"""Learning from a compiler's preprocessor where each token comes from, and what each #if saw.

A preprocessor tells neither. So it is also run on a copy of the source that has marks in it.
"""

import re
from collections.abc import Callable, Iterator
from itertools import groupby

from workbench.compiler.conditions import DEFINED, truth_of
from workbench.compiler.requests import Unit
from workbench.compiler.tokens import STRING, SourceLine, Tokens, split
from workbench.spirv.source_text import COMMENT

Preprocess = Callable[[Unit], str]

_STRING_OR_COMMENT = re.compile(rf"({STRING})|{COMMENT}", re.DOTALL)
_DIRECTIVE = re.compile(r"\s*#\s*(\w*)(.*)")
_MARK = re.compile(r"wb_(line|if)_(\d+)_(\d+)")
_END, _TAKEN = "wb_end_of_condition", "wb_branch_taken"


def tokens_of(unit: Unit, preprocess: Preprocess) -> Tokens:
    """The unit's tokens, with their lines. An #if that the compiler gets wrong is refused."""
    words = _words(preprocess(unit))
    marked = unit._replace(files=tuple(_marked(text, at) for at, text in enumerate(unit.files)))
    placed = list(_without_marks(_words(preprocess(marked))))
    # A mark in a macro's argument may be pasted to a token. That only blurs its statement's lines.
    places: list[SourceLine] = []
    # Both texts are cut into runs of semicolons and the runs between them, which pair up.
    placed_runs = (list(run) for _, run in groupby(placed, lambda each: each[0] == ";"))
    for _, run in groupby(words, lambda word: word == ";"):
        count = len(list(run))
        found = [place for _, place in next(placed_runs, [])] or places[-1:] or [SourceLine(0, 1)]
        places += (found + found[-1:] * count)[:count]
    return Tokens(words, places)


def _words(printed: str) -> list[str]:
    """The tokens, without the directives that glslang leaves among them."""
    return split(re.sub(r"(?m)^[ \t]*#.*", "", printed))


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line as a preprocessor joins it, without comments, and with the number of its start."""
    joined = text.replace("\\\n", "\0")

    def blank(found: re.Match[str]) -> str:
        return found[1] or " " + "\0" * (found[0].count("\n") + found[0].count("\0"))

    number = 1
    for line in _STRING_OR_COMMENT.sub(blank, joined).split("\n"):
        skipped = line[: len(line) - len(line.lstrip("\0 \t"))].count("\0")
        yield number + skipped, line.replace("\0", "")
        number += 1 + line.count("\0")


def _marked(text: str, file: int) -> str:
    """The file with a mark before each line of code, and with each condition written as code."""
    lines, previous = [], ""
    opened: list[int] = []  # Each #elif becomes an #if, which needs an #endif of its own.
    for number, line in _logical_lines(text):
        directive = _DIRECTIVE.match(line)
        name = directive[1] if directive else None
        if name in ("if", "ifdef", "ifndef"):
            opened.append(1)
        if name == "elif" and opened:
            opened[-1] += 1
            lines.append("#else")
        if directive and name in ("if", "elif"):
            lines += _shown_condition(directive[2], f"wb_if_{file}_{number}")
        elif name == "endif" and opened:
            lines += ["#endif"] * opened.pop()
        elif directive or not line.strip():
            lines.append(line)
        else:
            # A mark after a macro's name, or as its only argument, would break its call.
            is_call = re.fullmatch(r"\w\(|\(\)", previous + line.lstrip()[0])
            lines.append(line if is_call else f"wb_line_{file}_{number} {line}")
            previous = line.rstrip()[-1]
    return "\n".join([*lines, ""])


def _shown_condition(condition: str, mark: str) -> Iterator[str]:
    """An #if that leaves its expanded condition among the tokens, and whether it held."""
    for name in map("".join, DEFINED.findall(condition)):
        flag = f"wb_defined_{name}"
        yield from (f"#undef {flag}", f"#ifdef {name}", f"#define {flag} 1", "#endif")
    shown = DEFINED.sub(lambda found: f" wb_defined_{found[1] or found[2]} ", condition)
    yield from (f"{mark} {shown} {_END}", f"#if {condition}", _TAKEN)


def _without_marks(words: list[str]) -> Iterator[tuple[str, SourceLine]]:
    place, at = SourceLine(0, 1), 0
    while at < len(words):
        mark = _MARK.fullmatch(words[at])
        if mark:
            place = SourceLine(int(mark[2]), int(mark[3]))
        elif words[at] != _TAKEN:
            yield words[at], place
        if mark and mark[1] == "if" and _END in words[at : at + 10_000]:
            end = words.index(_END, at)
            _check_condition(words[at + 1 : end], words[end + 1 : end + 2] == [_TAKEN], place)
            at = end
        at += 1


def _check_condition(condition: list[str], was_taken: bool, place: SourceLine) -> None:
    truth = truth_of(condition)
    if truth is not None and truth != was_taken:
        shown = re.sub(r"wb_defined_\w+", "0", " ".join(condition))
        raise place.refusal(
            f"`#if {shown}` is {str(truth).lower()}, but the compiler takes it for "
            f"{str(was_taken).lower()}. Write it with signed decimal numbers, and keep every step "
            "of it below 2147483648."
        )
