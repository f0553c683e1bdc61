"""Turning a compiler's messages into errors that show the file, the line and the source."""

import re
from collections.abc import Sequence

from workbench.compiler.requests import CYCLE
from workbench.compiler.sources import Sources, cycle_error, without_comments
from workbench.model.errors import CompileError

_FLAT = r"wb_source_(\d+)(?:\.\d+)?"
_LOCATED = re.compile(rf"{_FLAT}:(\d+): (error|warning): (.*)")
_MOST_SHOWN = 5
_GRAPHICS = re.compile(
    r"\bgl_(Position|Frag\w+|VertexIndex|InstanceIndex)\b|\blayout\s*\([^)]*\blocation\b"
    r"|\bSV_(Position|Target)\d?\b|#\s*pragma\s+shader_stage\s*\(\s*(?!compute)"
)
_HINTS = {
    "Macro redefined": "To set it from outside, wrap its #define in #ifndef ... #endif.",
    "'$'": "If this is a template, pass parameters={...} or load its folder as a library.",
    "Cannot find": "Includes are sought beside the including file, then in include_dirs.",
    "#version 140": "Start the shader with a line such as #version 450.",
}


def only_compute(name: str) -> CompileError:
    return CompileError(
        f"{name} is a vertex, fragment or other graphics shader. "
        "Only compute shaders are supported.",
        name,
    )


def excerpt(text: str, line: int) -> str:
    """The lines around `line`, numbered, with that one marked."""
    lines = text.split("\n")
    shown = range(max(line - 2, 1), min(line + 2, len(lines)) + 1)
    rows = (f"{'>' if n == line else ' '} {n:4} | {lines[n - 1][:200]}".rstrip() for n in shown)
    return "\n".join(rows)


def with_names(messages: str, sources: Sources) -> str:
    """`messages` with each file under the name that the user knows."""
    return re.sub(_FLAT, lambda found: sources.names[int(found[1]) % len(sources.names)], messages)


def explain(
    messages: str, sources: Sources, template: str | None, origins: Sequence[int]
) -> CompileError:
    """`origins` gives, for each line of the main source, its line in `template`."""
    if messages.startswith(CYCLE):
        return cycle_error([with_names(name, sources) for name in messages.split()[2:]])
    if _GRAPHICS.search(without_comments(sources.texts[0])):
        return only_compute(sources.names[0])
    shown: dict[tuple[str, int], list[str]] = {}
    for found in _LOCATED.finditer(messages):
        index, line, said = int(found[1]), int(found[2]), with_names(found[4], sources)
        if found[3] != "error" or "compilation terminated" in said or index >= len(sources.names):
            continue
        name, text = sources.names[index], sources.texts[index]
        context = excerpt(text, line)
        if index == 0 and template is not None and 0 < line <= len(origins):
            expanded, line = text.split("\n")[line - 1].strip(), origins[line - 1]
            context = f"{excerpt(template, line)}\n  expands to: {expanded[:200]}"
        shown.setdefault((name, line), [context]).insert(
            -1, f"{name}:{line}: error: {said.strip()}"
        )
    parts = ["\n".join(lines[:3] + lines[3:][-1:]) for lines in shown.values()][:_MOST_SHOWN]
    if len(shown) > _MOST_SHOWN:
        parts.append(f"... and errors on {len(shown) - _MOST_SHOWN} more lines.")
    parts = parts or [with_names(messages, sources).strip()]
    parts += [hint for sign, hint in _HINTS.items() if sign in messages]
    file, first = next(iter(shown), (sources.names[0], None))
    return CompileError("\n".join(parts), file, first)
