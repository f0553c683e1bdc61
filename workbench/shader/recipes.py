"""From the arguments of `compile` and `load` to a recipe."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

from workbench.compiler import pool
from workbench.compiler.build import Recipe
from workbench.compiler.commands.command_line import CommandLine
from workbench.compiler.commands.flags import parse_command
from workbench.compiler.diagnostics import explain_assembly, only_compute
from workbench.compiler.languages import assembly_env, language_of
from workbench.compiler.passes import (
    COMPILE,
    EXPAND,
    OPTIMIZE,
    VALIDATE,
    Pass,
    PassLike,
    pipeline,
    spirv_pass,
)
from workbench.compiler.presets import Preset, preset_in
from workbench.compiler.requests import BuildCommand, RejectedError
from workbench.compiler.sources import check_size
from workbench.compiler.stages import other_stages
from workbench.errors import ArgumentError, CompileError, refuse_unknown, suggest
from workbench.khronos.spirv import SourceLanguage
from workbench.settings import backends, options
from workbench.shader.macros import check_defines, check_mapping, exact_value
from workbench.spirv.float_controls import FloatControl
from workbench.spirv.module import Module, looks_like_spirv, reading, words_of
from workbench.spirv.patching import with_language
from workbench.system.files import clean, decode, read_bytes, working_folder
from workbench.text import printable_name

PathLike = str | os.PathLike[str]

CHOICES = {"optimize": backends.OPTIMIZE_LEVELS, "target_env": backends.TARGET_ENVS}
_FOR_SOURCES = ("defines", "parameters", "include_dirs", "hlsl_16bit")


class How(TypedDict, total=False):
    """The keyword arguments of `compile` and `load`."""

    name: str | None
    defines: Mapping[str, Any] | None
    include_dirs: Iterable[PathLike] | PathLike | None
    optimize: str | None
    target_env: str | None
    passes: Iterable[PassLike] | None
    language: str | None
    entry: str | None
    hlsl_16bit: bool | None
    parameters: Mapping[str, Any] | None


def choice(name: str, value: Any) -> str:
    if value not in CHOICES[name]:
        raise ArgumentError(f"{name} is one of {', '.join(CHOICES[name])}, not {value!r}.")
    return str(value)


def at_level(passes: tuple[Pass, ...], level: str, precompiled: bool) -> tuple[Pass, ...]:
    """The pipeline in which an optimisation level that was asked for has its effect."""
    if level == "none" or OPTIMIZE in passes:
        return passes
    if precompiled:
        return (OPTIMIZE, *passes)
    if level != options.current()["compiler.optimize"]:
        raise ArgumentError(
            f"optimize={level!r} needs the pass 'optimize', which passes leaves out."
        )
    return passes


def file_recipe(path: Path, how: How) -> Recipe:
    if other_stages(path, b""):
        raise only_compute(str(path))
    if path.is_dir():
        raise CompileError(f"{path} is a folder. Load it with wb.registry.load_library.")
    if not path.is_file():
        near = suggest(path.name, os.listdir(path.parent)) if path.parent.is_dir() else ""
        raise CompileError(f"There is no file {path}.{near}")
    check_size(str(path), path.stat().st_size, options.current()["compiler.max_source_bytes"])
    data = read_bytes(path, CompileError)
    if path.suffix.lower() == ".spv":
        words_of(data)
    return make_recipe(data, Path(working_folder(), path), how)


def make_recipe(given: str | bytes, path: Path | None, how: How) -> Recipe:
    refuse_unknown(how, How.__annotations__)
    check_mapping("defines", how.get("defines") or {})
    check_mapping("parameters", how.get("parameters") or {})
    content, settings = _content(given), options.current()
    name = how.get("name") or (path.name.partition(".")[0] if path else "") or "shader"
    name = printable_name(str(name))
    where = str(path or name)
    preset = preset_in(content, where)
    entry, target_env = how.get("entry") or preset.entry, how.get("target_env") or preset.target_env
    language = how.get("language") or preset.language or language_of(path)
    if language not in backends.LANGUAGES:
        raise ArgumentError(
            f"language is one of {', '.join(backends.LANGUAGES)}, not {language!r}."
        )
    if how.get("hlsl_16bit") and language not in ("hlsl", backends.BY_GLSLANG):
        raise ArgumentError(f"hlsl_16bit is for HLSL, and {name} is {language}.")
    if language == "spvasm" and isinstance(content, str):
        check_size(name, len(content), settings["compiler.max_source_bytes"])
        env = choice("target_env", target_env or settings["compiler.target_env"])
        content = _assembled(content, where, env)
        preset = preset_in(content, where)
        entry = entry or preset.entry
    if isinstance(content, bytes):
        if unused := [key for key in _FOR_SOURCES if how.get(key)]:
            raise ArgumentError(f"Precompiled SPIR-V takes no {' or '.join(unused)}.")
        with reading():
            module = Module(content)
            module.entry(entry)
        target_env = target_env or ("vulkan1.3" if module.version > (1, 5) else "vulkan1.2")
    folders = how.get("include_dirs") or ()
    folders = [folders] if isinstance(folders, str | os.PathLike) else folders
    level = choice(
        "optimize", how.get("optimize") or preset.optimize or settings["compiler.optimize"]
    )
    passes = pipeline(how.get("passes") or _passes_of(preset), isinstance(content, bytes))
    if how.get("optimize"):
        passes = at_level(passes, level, isinstance(content, bytes))
    return Recipe(
        name=name,
        content=content,
        path=str(path) if path else None,
        folder=str(path.parent) if path else working_folder(),
        language=language,
        entry=entry,
        hlsl_16bit=bool(preset.hlsl_16bit if how.get("hlsl_16bit") is None else how["hlsl_16bit"]),
        defines=check_defines(how.get("defines") or {}),
        include_dirs=tuple(os.path.normpath(Path(working_folder(), each)) for each in folders),
        optimize=level,
        target_env=choice("target_env", target_env or settings["compiler.target_env"]),
        passes=passes,
        parameters=None if how.get("parameters") is None else dict(how["parameters"] or {}),
        packing=preset.packing,
        commanded=_commanded(preset, where),
        float_controls=_float_controls(preset, where),
        preset=preset,
    )


def command_recipe(command: CommandLine, name: str) -> Recipe:
    """The recipe that gives a command's module for its first source, whatever its comments say."""
    source, is_slangc = Path(command.sources[0]), command.program == "slangc"
    by_suffix = "hlsl" if source.suffix == ".hlsl" else "slang" if is_slangc else "glsl"
    language = command.language or by_suffix
    if command.program == "glslangValidator" and language == "hlsl":
        raise CompileError(f"{source} is HLSL, which the workbench takes from glslc or slangc.")
    later = [spirv_pass(*each) for each in command.passes]
    how = How(
        name=name,
        defines={macro: exact_value(text) for macro, text in command.defines.items()},
        include_dirs=command.include_dirs,
        optimize=command.optimize,
        target_env=command.target_env,
        passes=[EXPAND, COMPILE, OPTIMIZE, *later, VALIDATE],
        language=language,
    )
    return replace(
        file_recipe(source, how),
        entry=command.entry if language == "hlsl" else None,
        hlsl_16bit=False,
        float_controls=(),
        commanded=BuildCommand(command.program, tuple(command.flags)),
    )


def _commanded(preset: Preset, name: str) -> BuildCommand | None:
    """The command in a saved file's comment. That can hold anything, so its flags are checked."""
    if not preset.command:
        return None
    program, *flags = preset.command
    command = parse_command("slangc" if program == "slangc" else "glslc", flags)
    if command.refused or command.flags != flags:
        raise CompileError(f"{name}: its comment cannot set the flags {' '.join(preset.command)}.")
    return BuildCommand(program, tuple(flags))


def _float_controls(preset: Preset, name: str) -> tuple[FloatControl, ...]:
    controls = tuple(FloatControl(*each) for each in preset.float_controls or ())
    if not all(each.is_known for each in controls):
        raise CompileError(f"{name}: its comment has unknown float_controls.")
    return controls


def _content(given: str | bytes) -> str | bytes:
    """Clean text, or a module in this machine's byte order."""
    if isinstance(given, str):
        return clean(given)
    data = bytes(given)
    return words_of(data).tobytes() if looks_like_spirv(data) else decode(data)


def _assembled(text: str, name: str, target_env: str) -> bytes:
    try:
        module = pool.assemble(text, assembly_env(text, target_env))
    except RejectedError as fault:
        raise explain_assembly(fault.message, name, text) from None
    # The assembler puts itself in place of the generator that a disassembler's header names.
    if re.search(r"^; Generator: .*(Slang|spiregg)", text, re.MULTILINE):
        with reading():
            return with_language(module, SourceLanguage.HLSL)
    return module


def _passes_of(preset: Preset) -> list[PassLike]:
    return [each if isinstance(each, str) else spirv_pass(*each) for each in preset.passes or ()]
