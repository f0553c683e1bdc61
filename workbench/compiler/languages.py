"""Telling which language a source is in."""

import re
from pathlib import Path

from workbench.settings.backends import BY_GLSLANG

SUFFIXES = {
    "glsl": ".comp",
    "hlsl": ".hlsl",
    BY_GLSLANG: ".hlsl",
    "slang": ".slang",
    "spvasm": ".spvasm",
}
# The first that is found counts. Slang takes nearly all of HLSL, so its own signs come before.
_SIGNS = {
    "spvasm": r"^\s*OpCapability\b",
    "glsl": r"#\s*version\s+\d|\blocal_size_x|\bgl_\w+Invocation",
    "WGSL": r"@compute\b|@workgroup_size\b",
    "Metal": r"\bmetal_stdlib\b|\[\[\s*thread_position_in_grid",
    "CUDA": r"\b__global__\b",
    "OpenCL C": r"\b__kernel\b|\bget_global_id\b",
    "slang": r"^\s*(import|module)\s+[\w.\"]+\s*;|\b__generic\b",
    "hlsl": r"\bnumthreads\b|\bSV_\w+|\bRW\w*(Buffer|Texture)",
}
_NAMES = {"glsl": "GLSL", "hlsl": "HLSL", "slang": "Slang", "spvasm": "SPIR-V assembly"}


def language_of(path: Path | None) -> str:
    """A file's language by its last telling suffix, as in blur.slang.txt. `.hlsl` always wins."""
    suffixes = [each.lower() for each in path.suffixes] if path else []
    if ".hlsl" in suffixes:
        return "hlsl"
    told = {".glsl": "glsl"} | {suffix: key for key, suffix in SUFFIXES.items()}
    return next((told[each] for each in reversed(suffixes) if each in told), "glsl")


def assembly_env(text: str, target_env: str) -> str:
    """The version to assemble as: that of a disassembler's header, or else what the text fits."""
    if stated := re.search(r"^; Version: (1\.\d)\b", text, re.MULTILINE):
        return f"spv{stated[1]}"
    # From SPIR-V 1.4 on, an entry point lists every global variable that it uses.
    listed = {word for line in re.findall(r"OpEntryPoint .*", text) for word in line.split()}
    variables = re.findall(r"(%\S+) += OpVariable +\S+ +(?!Function|Input)\w", text)
    is_older = variables and listed.isdisjoint(variables)
    return min(target_env, "vulkan1.1") if is_older else target_env


def hint_for(code: str, assumed: str) -> str:
    """A sentence, if code that did not compile looks like another language."""
    assumed = "hlsl" if assumed == BY_GLSLANG else assumed
    found = next((key for key, sign in _SIGNS.items() if re.search(sign, code, re.MULTILINE)), None)
    if found in (None, assumed) or (found, assumed) == ("hlsl", "slang"):
        return ""
    if found not in _NAMES:
        return f"This looks like {found}, which the workbench cannot compile."
    return (
        f"This looks like {_NAMES[found]}, but was read as {_NAMES[assumed]}. "
        f'Pass language="{found}", or give the file the suffix {SUFFIXES[found]}.'
    )
