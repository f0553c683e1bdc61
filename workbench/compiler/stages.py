"""Recognising the shaders in a folder or a build that are not compute shaders."""

import re
from contextlib import suppress
from pathlib import Path

from workbench.compiler.commands.command_line import CommandLine
from workbench.errors import CompileError, SpirvError
from workbench.khronos.spirv import ExecutionModel, Op
from workbench.spirv.module import instructions, looks_like_spirv, name_in
from workbench.spirv.source_text import without_comments
from workbench.system.files import decode, read_bytes

_COMPUTE = "compute"
# Each stage, with what suffixes, pragmas, attributes and SPIR-V call it. Case does not count.
_SPELLINGS = {
    _COMPUTE: "comp compute glcompute",
    "vertex": "vert vsh vertex",
    "fragment": "frag fsh fragment pixel",
    "geometry": "geom geometry",
    "tessellation": "tesc tese tesscontrol tesseval hull domain tessellationcontrol "
    "tessellationevaluation",
    "mesh": "mesh meshnv meshext",
    "task": "task amplification tasknv taskext",
    "ray tracing": "rgen rint rahit rchit rmiss rcall raygen raygeneration intersect intersection "
    "anyhit closest closesthit miss callable raygenerationkhr intersectionkhr anyhitkhr "
    "closesthitkhr misskhr callablekhr",
    "kernel": "kernel",
}
_STAGES = {word: stage for stage, words in _SPELLINGS.items() for word in words.split()}
STAGE_SUFFIXES = (
    *(".vert", ".vsh", ".frag", ".fsh", ".geom", ".tesc", ".tese", ".mesh", ".task"),
    *(".rgen", ".rint", ".rahit", ".rchit", ".rmiss", ".rcall"),
)
_PRAGMA = re.compile(r"#\s*pragma\s+shader_stage\s*\(\s*(\w+)")
_ATTRIBUTE = re.compile(r'\bshader\s*\(\s*"(\w+)"')
_GODOT_SECTION = re.compile(r"^#\[(compute|vertex|fragment)\]", re.MULTILINE)
_ASSEMBLED_ENTRY = re.compile(r"^\s*OpEntryPoint\s+(\w+)", re.MULTILINE)
# What gives the stage away where a source does not state it. The first that is found counts:
# mesh and task shaders have a local size too.
_SIGNS = {
    "task": r"\b(DispatchMesh|EmitMeshTasksEXT)\b",
    "mesh": r"\b(SetMeshOutputCounts|SetMeshOutputsEXT|gl_PrimitiveCountNV)\b",
    _COMPUTE: r"(?i)\bnumthreads\b|\blocal_size_[xyz]|\bSV_(DispatchThreadID|Group)"
    r"|\bgl_(Global|Local)Invocation|\bgl_WorkGroup",
    "ray tracing": r"\b(gl_LaunchID|rayPayload(In)?|hitAttribute|callableData(In)?)(EXT|NV)\b",
    "geometry": r"\bEmitVertex\b|\bmaxvertexcount\b",
    "tessellation": r"\bgl_Tess|\bSV_(DomainLocation|OutputControlPointID)\b",
    "fragment": r"\bgl_Frag|(?i:\bSV_(Target|Depth))",
    "vertex": r"\bgl_(Position|VertexIndex)\b|(?i:\bSV_Position\b)",
    "graphics": r"\blayout\s*\([^)]*\blocation\b[^)]*\)\s*(\w+\s+)?(in|out)\b",
}


def _stage_called(word: str) -> str:
    """The stage that a suffix, a flag or an attribute names. One that is not known stays as is."""
    return _STAGES.get(word.lower(), word)


def other_stages(path: Path, data: bytes) -> list[str]:
    """The stages of a file that holds no compute shader. Empty if it does, or may.

    Its last suffix counts first, then what it states, its other suffixes, and what its code uses.
    """
    if path.suffix.lower() in STAGE_SUFFIXES:
        stages = _named_stages(path)
    elif looks_like_spirv(data) or path.suffix.lower() == ".spv":
        stages = _entry_stages(data) or _named_stages(path)
    else:
        code = without_comments(decode(data))
        stages = _stated_stages(code) or _named_stages(path) or _apparent_stages(code)
    return [] if _COMPUTE in stages else list(dict.fromkeys(stages))


def other_stages_of(command: CommandLine) -> list[str]:
    """As `other_stages`, for a command's first source. A flag wins over what the file says."""
    if command.stage is not None:
        stage = _stage_called(command.stage)
        return [] if stage == _COMPUTE else [stage]
    source, data = Path(command.sources[0]), b""
    with suppress(CompileError):  # The variant gives this error when it is compiled.
        data = read_bytes(source, CompileError)
    if "-entry" in command.flags:
        data = _head_of(command.flags[command.flags.index("-entry") + 1], decode(data)).encode()
    return other_stages(source, data)


def _head_of(function: str, text: str) -> str:
    """A function's attributes and parameters."""
    heads = re.split(r"[;{}]", without_comments(text))
    return next((each for each in heads if re.search(rf"\b{re.escape(function)}\s*\(", each)), "")


def why_skipped(stages: list[str]) -> str:
    return f"{' and '.join(stages)} shader, not compute"


def _entry_stages(module: bytes) -> list[str]:
    """The stages of a module's entry points. A damaged one has none, and fails when used."""
    stages = []
    try:
        for op, words in instructions(module):
            if op == Op.EntryPoint and words:
                stages.append(_stage_called(name_in(ExecutionModel, words[0])))
            elif stages:
                break
    except SpirvError:
        return []
    return stages


def _stated_stages(code: str) -> list[str]:
    for statement in (_PRAGMA, _GODOT_SECTION, _ASSEMBLED_ENTRY):
        if words := statement.findall(code):
            return [_stage_called(each) for each in words]
    stages = [_stage_called(each) for each in _ATTRIBUTE.findall(code)]
    # [numthreads] alone makes a compute shader, also beside entry points that state their stage.
    sized = sum(each in ("mesh", "task") for each in stages)
    if stages and len(re.findall(r"(?i)\bnumthreads\b", code)) > sized:
        stages.append(_COMPUTE)
    return stages


def _named_stages(path: Path) -> list[str]:
    """The stage that the last such suffix names, as in blur.frag.spv."""
    suffixes = [each.lower() for each in path.suffixes]
    return [_stage_called(each[1:]) for each in suffixes if each in (".comp", *STAGE_SUFFIXES)][-1:]


def _apparent_stages(code: str) -> list[str]:
    return [stage for stage, sign in _SIGNS.items() if re.search(sign, code)][:1]
