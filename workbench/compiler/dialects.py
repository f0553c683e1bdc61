"""From sources as projects keep them to what the compilers take. Every line keeps its number."""

import re
from collections.abc import Mapping

from workbench.compiler.sources import (
    MACRO_INCLUDE,
    Sources,
    flat_name,
    guarded,
    header_in,
    says_once,
    without_comments,
)

DEFAULT_VERSION = 460
_VERSION = re.compile(r"^[ \t]*#[ \t]*version\b", re.MULTILINE)
_LINE = re.compile(r"^[ \t]*#[ \t]*line\b.*", re.MULTILINE)
_GODOT_SECTION = re.compile(r"^[ \t]*#\[(\w+)\][ \t]*", re.MULTILINE)
_GODOT_PLACEHOLDER = re.compile(r"^[ \t]*#VERSION_DEFINES\b", re.MULTILINE)
_FIRST_HEADER_NUMBER = 1_000_000


def lacks_version(sources: Sources) -> bool:
    return not any(
        "version" in text and _VERSION.search(without_comments(text)) for text in sources.texts
    )


def keeps_line_directives(sources: Sources) -> bool:
    """They are dropped, so that errors name the real line, unless the code can tell."""
    texts = sources.texts
    return any("__LINE__" in each for each in texts) and any(map(_LINE.search, texts))


def adapted(sources: Sources, defines: Mapping[str, str]) -> tuple[tuple[str, ...], dict[str, str]]:
    """The files and the defines to compile."""
    files = list(sources.flat)
    if "#[" in files[0]:
        files[0] = _compute_section(files[0])
    if not keeps_line_directives(sources):
        files = [_blanked(_LINE, text) if _LINE.search(text) else text for text in files]
    defines = _choose_headers(files, sources, dict(defines))
    for index, text in enumerate(files):
        if index and says_once(text):
            files[index] = guarded(f"#line 1\n{text}", index)
    return tuple(files), defines


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Without what the pattern finds outside comments."""
    for found in reversed(list(pattern.finditer(without_comments(text)))):
        start = found.start() + len(found[0]) - len(found[0].lstrip())
        text = text[:start] + text[found.start() + len(found[0].rstrip()) :]
    return text


def _compute_section(text: str) -> str:
    """Godot's files have sections such as #[versions] and #[compute]."""
    marks = list(_GODOT_SECTION.finditer(without_comments(text)))
    if not any(each[1] == "compute" for each in marks):
        return text
    kept = text[: marks[0].start()]
    for mark, end in zip(marks, [*(each.start() for each in marks[1:]), len(text)], strict=True):
        section = text[mark.end(1) + 1 : end]
        kept += section if mark[1] == "compute" else "\n" * section.count("\n")
    return _blanked(_GODOT_PLACEHOLDER, kept)


def _choose_headers(files: list[str], sources: Sources, defines: dict[str, str]) -> dict[str, str]:
    """Let the preprocessor pick what `#include MACRO` means, though it cannot compare names.

    Each file name in such a macro becomes a number, and the include becomes a chain of `#if`.
    """
    numbers: dict[str, str] = {}

    def number(header: str) -> str:
        return numbers.setdefault(header, str(_FIRST_HEADER_NUMBER + len(numbers)))

    def chooser(index: int, macro: str) -> str:
        lines = ["#if 0"]
        for header, child in sources.choices[index, macro].items():
            lines += [f"#elif {macro} == {number(header)}", f'#include "{flat_name(child)}"']
        lines += ["#else", f"#error Cannot find the file that the macro {macro} names.", "#endif"]
        files.append("\n".join([*lines, ""]))
        return f'#include "{flat_name(len(files) - 1)}"'

    if not sources.choices:
        return defines
    names = "|".join(sources.header_macros)
    definition = re.compile(rf'(#[ \t]*define[ \t]+(?:{names})[ \t]+)(["<][^">\n]+[">])')
    for index in range(len(files)):
        text = definition.sub(lambda found: found[1] + number(found[2]), files[index])
        for found in reversed(list(MACRO_INCLUDE.finditer(without_comments(text)))):
            text = text[: found.start()] + chooser(index, found[1]) + text[found.end(1) :]
        files[index] = text
    return defines | {
        name: number(header)
        for name in sources.header_macros
        if (header := header_in(defines.get(name, "")))
    }
