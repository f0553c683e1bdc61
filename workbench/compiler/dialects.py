"""From sources as projects keep them to what the compilers take. Every line keeps its number."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from workbench.compiler.sources import MACRO_INCLUDE, Sources, header_in
from workbench.spirv import source_text

_VERSION = re.compile(r"^[ \t]*#[ \t]*version\b", re.MULTILINE)
_LINE = re.compile(r"^[ \t]*#[ \t]*line\b.*", re.MULTILINE)
_GODOT_SECTION = re.compile(r"^[ \t]*#\[(\w+)\][ \t]*", re.MULTILINE)
_GODOT_PLACEHOLDER = re.compile(r"^[ \t]*#VERSION_DEFINES\b", re.MULTILINE)
_FIRST_HEADER_NUMBER = 1_000_000
SELF_DEFINED = "wb_self_defined"
"""In a compiler's message, before a macro that was to be undefined."""


@lru_cache(maxsize=256)
def _has_line_directive(text: str) -> bool:
    # A pattern that starts with a plain character is found many times sooner.
    return bool(re.search(r"#[ \t]*line\b", text) and _LINE.search(text))


def keeps_line_directives(sources: Sources) -> bool:
    """Whether #line must stay, for `__LINE__`. Else it goes, so that errors name real lines."""
    texts = sources.texts
    return any("__LINE__" in each for each in texts) and any(map(_LINE.search, texts))


def adapted(
    sources: Sources, defines: Mapping[str, str], undefined: Sequence[str]
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The files and the defines to compile. `undefined` are the macros that must stay so."""
    files = list(sources.flat)
    if "#[" in files[0]:
        files[0] = _compute_section(files[0])
    if any(map(_has_line_directive, files)) and not keeps_line_directives(sources):
        files = [source_text.replaced_in_code(_LINE, "", text) for text in files]
    defines = _choose_headers(files, sources, dict(defines))
    for index, text in enumerate(files):
        if index and source_text.says_once(text):
            files[index] = source_text.guarded(f"#line 1\n{text}", index)
    for name in undefined:
        if _is_tested_once_defined(name, sources):
            files[0] += f"#ifdef {name}\n#error {SELF_DEFINED} {name}\n#endif\n"
    return tuple(files), defines


def _is_tested_once_defined(name: str, sources: Sources) -> bool:
    """Whether the source defines the macro and then tests it, other than to give a default."""
    code = source_text.without_comments(source_text.inlined(sources.flat, once=True))
    definition = rf"#[ \t]*define[ \t]+{re.escape(name)}\b"
    test = rf"(?:#[ \t]*ifn?def[ \t]+|\bdefined[ \t(]+){re.escape(name)}\b(?![\s)]*{definition})"
    _, *later = re.split(definition, code, maxsplit=1)
    return any(re.search(test, each) for each in later)


def lines_before_code(text: str) -> int:
    """How many lines must come before any #define: those to the #version, or to #[compute]."""
    code = source_text.without_comments(text)
    if version := _VERSION.search(source_text.without_comments(_compute_section(text))):
        return version.string.count("\n", 0, version.end()) + 1
    marks = (each for each in _GODOT_SECTION.finditer(code) if each[1] == "compute")
    return next((code.count("\n", 0, each.start(1)) + 1 for each in marks), 0)


def beyond_glslc(sources: Sources) -> list[str]:
    """What the sources have that only `adapted` makes fit for glslang."""
    found = {
        "#[compute]": _compute_section(sources.flat[0]) != sources.flat[0],
        "#pragma once": any(map(source_text.says_once, sources.flat[1:])),
        "#include MACRO": bool(sources.choices),
    }
    return [name for name, has in found.items() if has]


def _compute_section(text: str) -> str:
    """A Godot file with all sections but #[compute] blanked. Other files stay as they are."""
    marks = list(_GODOT_SECTION.finditer(source_text.without_comments(text)))
    if not any(each[1] == "compute" for each in marks):
        return text
    kept = text[: marks[0].start()]
    for mark, end in zip(marks, [*(each.start() for each in marks[1:]), len(text)], strict=True):
        section = text[mark.end(1) + 1 : end]
        kept += section if mark[1] == "compute" else "\n" * section.count("\n")
    return source_text.replaced_in_code(_GODOT_PLACEHOLDER, "", kept)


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
            lines += [
                f"#elif {macro} == {number(header)}",
                f'#include "{source_text.flat_name(child)}"',
            ]
        lines += ["#else", f"#error Cannot find the file that the macro {macro} names.", "#endif"]
        files.append("\n".join([*lines, ""]))
        return f'#include "{source_text.flat_name(len(files) - 1)}"'

    if not sources.choices:
        return defines
    names = "|".join(sources.header_macros)
    definition = re.compile(rf'(#[ \t]*define[ \t]+(?:{names})[ \t]+)(["<][^">\n]+[">])')
    for index in range(len(files)):
        text = definition.sub(lambda found: found[1] + number(found[2]), files[index])
        for found in reversed(list(MACRO_INCLUDE.finditer(source_text.without_comments(text)))):
            text = text[: found.start()] + chooser(index, found[1]) + text[found.end(1) :]
        files[index] = text
    return defines | {
        name: number(header)
        for name in sources.header_macros
        if (header := header_in(defines.get(name, "")))
    }
