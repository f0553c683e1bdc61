"""Turning a recipe's text and its includes into the unit that a worker compiles."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from os.path import realpath

from workbench.compiler import dialects, local_size
from workbench.compiler.build import Build, Recipe, defines_of
from workbench.compiler.requests import Unit
from workbench.compiler.sources import Search, Sources, gather
from workbench.compiler.templates.expanding import expand
from workbench.data.configs import is_undefined
from workbench.errors import CompileError, WorkbenchError
from workbench.settings.backends import BY_GLSLANG
from workbench.settings.options import Settings
from workbench.spirv.source_text import SourceFile
from workbench.system.files import decode, read_bytes


def search_for(folder: str, recipe: Recipe, settings: Settings) -> Search:
    """How the recipe's source would find its includes from `folder` alone."""
    return Search(
        folder=folder,
        expand=_expand_header,
        defines=defines_of(recipe),
        has_modules=recipe.language == "slang",
        max_bytes=settings["compiler.max_source_bytes"],
        max_depth=settings["compiler.max_include_depth"],
    )


def seeks_by_includers(recipe: Recipe) -> bool:
    return recipe.commanded is not None and recipe.commanded.program == "glslangValidator"


def unit_of(recipe: Recipe, text: str, settings: Settings) -> tuple[Sources, Unit]:
    """Gather the text's includes, and put them with the recipe's options for a worker."""
    search = replace(
        search_for(recipe.folder, recipe, settings),
        include_dirs=recipe.include_dirs,
        headers=recipe.headers,
        pinned=recipe.pinned,
        overlay=recipe.overlay,
        by_includers=seeks_by_includers(recipe),
    )
    sources = gather(recipe.path or recipe.name, text, search)
    if any(recipe.local_size):
        flat = local_size.rewrite(sources.flat, recipe.local_size, recipe.language)
        sources = replace(sources, flat=flat)
    undefined = [name for name, value in recipe.defines.items() if is_undefined(value)]
    files, defines = dialects.adapted(sources, search.defines, undefined)
    asked = recipe.commanded
    language = "hlsl" if recipe.language == BY_GLSLANG else recipe.language
    return sources, Unit(
        files=files,
        defines=tuple(defines.items()),
        language=language,
        by_glslang=recipe.language == BY_GLSLANG,
        entry=recipe.entry,
        target_env=recipe.target_env,
        max_include_depth=search.max_depth,
        shift_registers=language == "hlsl" and not asked and _registers_collide(sources),
        debug=recipe.debug or bool(asked and not asked.is_slang and "-g" in asked.flags),
        hlsl_16bit=recipe.hlsl_16bit,
        commanded=recipe.commanded,
    )


def _registers_collide(sources: Sources) -> bool:
    """Whether HLSL's registers collide before macros are expanded. Binding numbers rest on it."""
    from workbench.compiler.hlsl.registers import registers_collide  # It loads all of reflection.

    return registers_collide("\n".join(sources.texts))


def source_files(recipe: Recipe, build: Build) -> list[SourceFile]:
    """The main source and its includes, with templates as they were before expanding."""
    if build.sources is None:
        return []
    named = zip(build.sources.names, build.sources.texts, strict=True)
    files = [SourceFile(name, text, range(1, text.count("\n") + 2)) for name, text in named]
    if build.origins:
        files[0] = SourceFile(files[0].name, str(recipe.content), build.origins)
    templates = {path for paths in recipe.headers.values() for path in paths}
    for index, (name, text, _) in enumerate(files):
        if index and name in templates:
            with suppress(WorkbenchError):  # It may have changed since. Then the expansion stands.
                edited = recipe.overlay and recipe.overlay.sought.get(realpath(name))
                written = edited or decode(read_bytes(name, CompileError))
                expanded, origins = expand(written, {}, name)
                if expanded == text:
                    files[index] = SourceFile(name, written, origins)
    return files


@lru_cache(maxsize=256)
def _expand_header(text: str, path: str) -> str:
    return expand(text, {}, path)[0]
