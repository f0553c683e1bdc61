"""Turning a compiler's messages into errors that show the file, the line and the source."""

import re
from collections.abc import Sequence

from workbench.compiler.dialects import SELF_DEFINED, keeps_line_directives
from workbench.compiler.languages import hint_for
from workbench.compiler.requests import CYCLE, GLSLANG_ADVICE
from workbench.compiler.sources import Sources, cycle_error
from workbench.errors import CompileError, Complaint
from workbench.spirv.source_text import without_comments

_FLAT = r"wb_source_(\d+)(?:\.\d+|\.slang|\.hlsl)?"
_DXC_BRANCHES = {"__HLSL_VERSION": "define it as 2018", "__spirv__": "#undef it"}
"""The macros by which a portable source chooses code that only DXC takes."""
_LOCATED = re.compile(rf"{_FLAT}:(\d+): (error|warning): (.*)")
_MOST_SHOWN = 5
_GRAPHICS = re.compile(
    r"\bgl_(Position|Frag\w+|VertexIndex|InstanceIndex)\b|#\[(vertex|fragment)\]"
    r"|\blayout\s*\([^)]*\blocation\b[^)]*\)(?!\s*uniform)"
    r"|\bSV_(Position|Target)\d?\b|#\s*pragma\s+shader_stage\s*\(\s*(?!compute)"
)
_COMPUTE = re.compile(r"\bnumthreads\b")
_WHERE_SOUGHT = "Files are sought beside the one that names them, then in include_dirs."
_HINTS = {
    "Macro redefined": "To set it from outside, wrap its #define in #ifndef ... #endif.",
    "'$'": "If this is a template, pass parameters={...} or load its folder as a library.",
    "Entry point not found": "Name one with entry=.",
    "Cannot find": _WHERE_SOUGHT,
    "include file not found": _WHERE_SOUGHT,
    "cannot open file": _WHERE_SOUGHT,
    "followed by a header name": "A macro in an #include must be one name, with no brackets.",
    "global const requires static": "Write `static const`, or drop the value to make it a uniform.",
    "crementCounter'": "Slang has no such counter. Use InterlockedAdd on a buffer of yours.",
    "used without argument": "State its type arguments, as in Buffer<float4>.",
    "non-opaque uniforms": "Loose uniforms need libshaderc; glslc cannot compile them.",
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


def explain_assembly(message: str, name: str, text: str) -> CompileError:
    found = re.match(r"error: (\d+): \d+: (.*)", message.strip(), re.DOTALL)
    hint = hint_for(text, "spvasm")
    if found is None:
        return CompileError(f"{name}: {message}\n{hint}".strip(), name)
    said = f"{name}:{found[1]}: error: {found[2]}\n{excerpt(text, int(found[1]))}\n{hint}"
    return CompileError(said.strip(), name, int(found[1]))


def explain(
    messages: str, sources: Sources, language: str, template: str | None, origins: Sequence[int]
) -> CompileError:
    """The error for a compiler's messages, with lines and hints. `origins` map to `template`."""
    if messages.startswith(CYCLE):
        return cycle_error([with_names(name, sources) for name in messages.split()[2:]])
    if macro := re.search(rf"{SELF_DEFINED} (\w+)", messages):
        return CompileError(
            f"{macro[1]} cannot be undefined, since {sources.names[0]} defines it itself and then "
            "tests it. Delete that #define.",
            sources.names[0],
        )
    is_compute = any(_COMPUTE.search(without_comments(text)) for text in sources.texts)
    if _GRAPHICS.search(without_comments(sources.texts[0])) and not is_compute:
        return only_compute(sources.names[0])
    if hint := hint_for(without_comments(sources.texts[0]), language):
        first_fault = _LOCATED.search(messages)
        said = with_names(first_fault[0] if first_fault else messages.strip(), sources)
        line = int(first_fault[2]) if first_fault else None
        return CompileError(f"{said}\n{hint}", sources.names[0], line)
    shown: dict[tuple[str, int], list[str]] = {}
    complaints = []
    is_renumbered = keeps_line_directives(sources)
    for found in _LOCATED.finditer(messages):
        index, line, said = int(found[1]), int(found[2]), with_names(found[4], sources)
        if found[3] != "error" or "compilation terminated" in said:
            continue
        if index >= len(sources.names):  # The file that stands for an included macro.
            return CompileError(f"{sources.names[0]}: {said}\n{_WHERE_SOUGHT}", sources.names[0])
        name, text = sources.names[index], sources.texts[index]
        context = "(by its #line directive)" if is_renumbered else excerpt(text, line)
        if index == 0 and template is not None and 0 < line <= len(origins):
            expanded, line = text.split("\n")[line - 1].strip(), origins[line - 1]
            context, text = f"{excerpt(template, line)}\n  expands to: {expanded[:200]}", template
        if not is_renumbered:
            source = "".join(text.split("\n")[line - 1 : line])
            complaints.append(Complaint(name, line, said.strip(), source))
        shown.setdefault((name, line), [context]).insert(
            -1, f"{name}:{line}: error: {said.strip()}"
        )
    parts = ["\n".join(lines[:3] + lines[3:][-1:]) for lines in shown.values()][:_MOST_SHOWN]
    if len(shown) > _MOST_SHOWN:
        parts.append(f"... and errors on {len(shown) - _MOST_SHOWN} more lines.")
    parts = parts or [with_names(messages, sources).strip()]
    parts += [hint for sign, hint in _HINTS.items() if sign in messages]
    if language == "hlsl" and shown:
        parts += [
            f"The source tests {macro}, which is defined. For its other branch, {cure}."
            for macro, cure in _DXC_BRANCHES.items()
            if any(macro in text for text in sources.flat)
        ]
        parts.append(GLSLANG_ADVICE)
    file, first = next(iter(shown), (sources.names[0], None))
    error = CompileError("\n".join(parts), file, first)
    error.complaints = complaints
    return error
