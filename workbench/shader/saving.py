"""Taking a kernel elsewhere: as a file that loads as the same shader, or as a command line."""

import re
from pathlib import Path

import msgspec

from workbench.compiler import dialects, glslc, presets, slang
from workbench.compiler.build import defines_of
from workbench.compiler.languages import SUFFIXES, language_of
from workbench.compiler.passes import OPTIMIZE, default_passes
from workbench.compiler.pool import disassemble
from workbench.compiler.presets import Preset
from workbench.compiler.requests import OPTIMIZE_FLAGS, Unit
from workbench.compiler.sources import Sources, gather, header_in
from workbench.compiler.stages import other_stages
from workbench.compiler.units import search_for
from workbench.errors import ArgumentError, CompileError, StoreError
from workbench.khronos.spirv import Capability, SourceLanguage
from workbench.settings import options
from workbench.settings.backends import BY_GLSLANG
from workbench.shader.building import built
from workbench.shader.kernel import Kernel, with_derived, without_origin
from workbench.shader.recipes import PathLike, make_recipe
from workbench.shader.templated import packing_of, sampler_formats
from workbench.spirv.module import TRANSPOSING, Module
from workbench.spirv.patching import with_defaults, with_language, with_note
from workbench.spirv.reflection import is_transposed
from workbench.spirv.source_text import inlined
from workbench.system.files import user_path
from workbench.system.processes import join_command
from workbench.system.writing import write_bytes

_ADVICE = "// To use it, "
_OLD_ADVICE = re.compile(rf"^{_ADVICE}create the pipeline with .*\n", re.MULTILINE)


def glslc_command(kernel: Kernel) -> str:
    recipe, unit = kernel.recipe, kernel.build.unit
    if unit is None:
        raise ArgumentError(f"{kernel.name} is precompiled, so there is nothing for glslc to do.")
    if why := _why_no_command(kernel, unit):
        raise ArgumentError(
            f"No command line builds {kernel.name} as it ran here, since {why}. "
            f'Write the module with .save("{kernel.name}.spv").'
        )
    unchanged = recipe.content == kernel.source and not any(recipe.local_size)
    on_disk = recipe.path if unchanged else None
    file = on_disk or kernel.name + SUFFIXES[unit.language]
    level = OPTIMIZE_FLAGS[recipe.optimize] if OPTIMIZE in recipe.passes else ()
    output, includes = f"{kernel.name}.spv", [f"-I{each}" for each in recipe.include_dirs]
    unit = unit._replace(defines=tuple(defines_of(recipe).items()))
    flags = [flag for each in recipe.passes for flag in each.flags]
    if unit.language == "slang" or (unit.commanded and unit.commanded.is_slang):
        words = ["slangc", *slang.arguments(unit, kernel.interface.entry)]
        flags = [*level, *flags]
    else:
        words = ["glslc", *glslc.arguments(unit._replace(entry=kernel.interface.entry), level)]
    command = join_command([*words, *includes, file, "-o", output])
    if flags:
        command += " && " + join_command(["spirv-opt", *flags, output, "-o", output])
    notes = ["" if on_disk else f"first .save({file!r})", _pipeline_settings(kernel)]
    notes += [f"the pass {each.name} is Python's" for each in recipe.passes if each.rewrite]
    sources = kernel.build.sources
    unfit = dialects.beyond_glslc(sources) if sources and unit.language != "slang" else []
    if unfit or unit.like_opengl:
        what = " or ".join(unfit) or "uniforms outside a block, and may give other binding numbers"
        notes.append(f"glslc does not take {what}; .save a .spv file for this very module")
    if recipe.float_controls:
        notes.append("the program adds float controls to the module")
    return "  # ".join(filter(None, [command, "; ".join(filter(None, notes))]))


def _why_no_command(kernel: Kernel, unit: Unit) -> str:
    """What the workbench did to the shader that no compiler's flag does. Empty if nothing."""
    if unit.language == "hlsl" and not unit.commanded and not unit.by_glslang:
        return "glslc and slangc each give some HLSL another meaning"
    build = kernel.build
    added = Module(build.spirv).capabilities - Module(build.compiled).capabilities
    if added & {Capability.Int8, Capability.Int16}:
        return "glslc leaves out the capability for its 8-bit or 16-bit constants"
    return ""


def save(kernel: Kernel, destination: PathLike) -> Path:
    path, sources = user_path(destination), kernel.build.sources
    if path.suffix.lower() == ".spv":
        data = _module(kernel)
    elif path.suffix.lower() == ".spvasm":
        header = "; SPIR-V\n; Version: {}.{}\n".format(*kernel.interface.version)
        data = (header + disassemble(_module(kernel))).encode()
    elif sources is None:
        raise ArgumentError(f"{kernel.name} is precompiled. Save it to a .spv or .spvasm file.")
    elif functions := [each.name for each in kernel.recipe.passes if each.rewrite]:
        raise ArgumentError(
            f"No source file can hold the pass {functions[0]}, which is a function. Save "
            f"{kernel.name} as a .spv file."
        )
    else:
        kernel = with_derived(kernel, {})
        text = _source(kernel, sources, path)
        _check_loads_the_same(kernel, text, path)
        data = text.encode()
    write_bytes(path, data, StoreError)
    return path


def _check_loads_the_same(kernel: Kernel, text: str, path: Path) -> None:
    """Raise unless `text`, loaded from `path` with no arguments, gives the kernel's pipeline."""
    refusal = f"{path} was not written, since it would not load as {kernel.name}"
    way_out = "Save it as a .spv file."
    if other_stages(path, b""):
        raise ArgumentError(f"{refusal}: its name is that of another stage than compute.")
    try:
        loaded = built(Kernel, make_recipe(text, path.absolute(), {}))
    except CompileError as fault:
        raise ArgumentError(f"{refusal}. {way_out} The compiler said:\n{fault}") from None
    commanded = kernel.recipe.commanded
    if commanded and any(flag.startswith("-g") for flag in commanded.flags):
        return  # Its module holds the file's name and text, and so always differs.
    if loaded.identity != without_origin(kernel).identity:
        raise ArgumentError(f"{refusal}: it compiles to other code. {way_out}")


def _module(kernel: Kernel) -> bytes:
    """The SPIR-V, with its constants' values as their defaults."""
    module, entry, tile = kernel.spirv, kernel.interface.entry, kernel.tile
    if constants := kernel.specialization:
        module = with_defaults(module, constants)
    recipe, parsed = kernel.recipe, Module(module)
    is_transposing = recipe.language in ("hlsl", BY_GLSLANG, "slang") or is_transposed(parsed)
    if is_transposing and parsed.language not in TRANSPOSING:
        module = with_language(module, SourceLanguage.HLSL)
    preset = Preset(
        entry=entry if len(parsed.entries) > 1 else None,
        subgroup_size=kernel.subgroup_size,
        tile=None if tile == (1, 1, 1) else tile,
    )
    needed = preset != Preset() or recipe.preset.entry is not None
    return with_note(module, presets.PREFIX, preset.text()) if needed else module


def _source(kernel: Kernel, sources: Sources, path: Path) -> str:
    lines = []
    modules = "\n".join(sources.apart) if kernel.recipe.language == "slang" else ""
    for name, value in defines_of(kernel.recipe).items():
        if re.search(rf"\b{name.partition('(')[0]}\b", modules):
            raise ArgumentError(
                f"A module of {kernel.name} reads the define {name}, which a #define in the saved "
                "file would not reach. Save it as a .spv file."
            )
        if name in sources.header_macros:
            value = header_in(value) or value
        lines += [f"#ifndef {name.partition('(')[0]}", f"#define {name} {value}", "#endif"]
    if note := _pipeline_settings(kernel):
        lines.append(f"{_ADVICE}{note}.")
    lines.append(f"// {presets.PREFIX}{_preset(kernel, path).text()}")
    if all(_finds_its_includes(kernel, sources, each) for each in {path, path.resolve()}):
        text = kernel.source
    elif not (sources.choices or sources.apart):
        text = inlined(sources.flat)
    else:
        raise ArgumentError(
            f"{kernel.name} imports modules or includes a macro, and would not find those files "
            f"from {path.parent} as they are here. Save any that you edited and then the shader "
            "beside the original, or save it as a .spv file."
        )
    text = _OLD_ADVICE.sub("", presets.LINE.sub("", text))
    rows, at = text.split("\n"), dialects.lines_before_code(text)
    if "__LINE__" in text:
        lines.append(f"#line {at + 1}")
    return "\n".join([*rows[:at], *lines, *rows[at:]])


def _finds_its_includes(kernel: Kernel, sources: Sources, path: Path) -> bool:
    """Whether the source, saved at `path`, would include just what it does now."""
    try:
        search = search_for(str(path.parent), kernel.recipe, options.current())
        there = gather(str(path), kernel.source, search)
    except CompileError:
        return False
    return there.flat == sources.flat


def beyond_arguments(kernel: Kernel) -> Preset:
    """What no argument of `compile` can say, so that only a source's comment holds it."""
    recipe, commanded = kernel.recipe, kernel.recipe.commanded
    return Preset(
        command=[commanded.program, *commanded.flags] if commanded else None,
        float_controls=list(recipe.float_controls) or None,
        packing=packing_of(kernel),
        formats=sampler_formats(kernel) or None,
    )


def _preset(kernel: Kernel, path: Path) -> Preset:
    recipe = kernel.recipe
    # Templates and source passes have had their effect on the text already.
    passes = [each for each in recipe.passes if each.stage != "source"]
    return msgspec.structs.replace(
        beyond_arguments(kernel),
        language=None if recipe.language == language_of(path) else recipe.language,
        entry=recipe.entry,
        hlsl_16bit=recipe.hlsl_16bit or None,
        optimize=recipe.optimize,
        target_env=recipe.target_env,
        passes=None if passes == default_passes() else [list(p.flags) or p.name for p in passes],
        constants={str(key): value for key, value in _set_constants(kernel).items()} or None,
        subgroup_size=kernel.subgroup_size,
    )


def _set_constants(kernel: Kernel) -> dict[int, bool | int | float]:
    given, values = kernel.specialization, kernel.constants
    return {c.id: values[c.name or c.id] for c in kernel.interface.constants if c.id in given}


def _pipeline_settings(kernel: Kernel) -> str:
    """What is set when the pipeline is created, and so is not in the code."""
    said = [f"constant_id {key} = {value}" for key, value in _set_constants(kernel).items()]
    if kernel.subgroup_size:
        said.append(f"subgroup size {kernel.subgroup_size}")
    return f"create the pipeline with {', '.join(said)}" if said else ""
