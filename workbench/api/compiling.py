"""`compile` and `load`."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypedDict, Unpack

from workbench.api.shader import Shader, built
from workbench.compiler.build import Recipe
from workbench.compiler.diagnostics import only_compute
from workbench.compiler.passes import PassLike, pipeline
from workbench.compiler.sources import check_size
from workbench.compiler.spirv import Module, looks_like_spirv, reading, words_of
from workbench.kernel.specializing import check_defines, choice
from workbench.model import options
from workbench.model.errors import ArgumentError, CompileError, suggest
from workbench.model.files import clean, decode, read_bytes

PathLike = str | os.PathLike[str]

_GRAPHICS_SUFFIXES = {".vert", ".frag", ".geom", ".tesc", ".tese", ".mesh", ".task", ".rgen"}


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
    parameters: Mapping[str, Any] | None


def compile(text: str | bytes, **how: Unpack[How]) -> Shader:
    """Compile GLSL or HLSL text, or take a SPIR-V module as bytes.

    With `parameters`, the text is a template. Templates are Python: expand only those you trust.
    """
    if not isinstance(text, str | bytes | bytearray):
        raise ArgumentError(f"compile takes text or bytes, not {type(text).__name__}. Try load.")
    return built(make_recipe(text, None, how))._checked()


def load(path: PathLike, **how: Unpack[How]) -> Shader:
    """Compile a GLSL or `.hlsl` file, or take a `.spv` file. See `compile`."""
    return built(file_recipe(Path(path).expanduser(), how))._checked()


def file_recipe(path: Path, how: How) -> Recipe:
    if _GRAPHICS_SUFFIXES.intersection(path.suffixes):
        raise only_compute(str(path))
    if path.is_dir():
        raise CompileError(f"{path} is a folder. Load it with wb.registry.load_library.")
    if not path.is_file():
        near = suggest(path.name, os.listdir(path.parent)) if path.parent.is_dir() else ""
        raise CompileError(f"There is no file {path}.{near}")
    check_size(str(path), path.stat().st_size, options.current()["compiler.max_source_bytes"])
    data = read_bytes(path, CompileError)
    if path.suffix == ".spv":
        words_of(data)
    return make_recipe(data, path.absolute(), how)


def make_recipe(content: str | bytes, path: Path | None, how: How) -> Recipe:
    for key in how.keys() - How.__annotations__.keys():
        raise ArgumentError(f"There is no argument {key!r}.{suggest(key, How.__annotations__)}")
    settings, defines = options.current(), how.get("defines") or {}
    if not isinstance(defines, Mapping):
        raise ArgumentError(f'defines is a mapping such as {{"TILE": 16}}, not {defines!r}.')
    target_env = how.get("target_env")
    language = how.get("language") or ("hlsl" if path and ".hlsl" in path.suffixes else "glsl")
    if language not in ("glsl", "hlsl"):
        raise ArgumentError(f"language is glsl or hlsl, not {language!r}.")
    if isinstance(content, str):
        content = clean(content)
    elif not looks_like_spirv(bytes(content)):
        content = decode(bytes(content))
    elif defines or how.get("parameters"):
        raise ArgumentError("Precompiled SPIR-V takes no defines or parameters.")
    else:
        content = words_of(bytes(content)).tobytes()
        with reading():
            module = Module(content)
            module.entry(how.get("entry"))
        target_env = target_env or ("vulkan1.3" if module.version > (1, 5) else "vulkan1.2")
    folders = how.get("include_dirs") or ()
    folders = [folders] if isinstance(folders, str | os.PathLike) else folders
    return Recipe(
        name=how.get("name") or (path.name.partition(".")[0] if path else "") or "shader",
        content=content,
        path=str(path) if path else None,
        folder=str(path.parent) if path else os.getcwd(),
        language=language,
        entry=how.get("entry"),
        defines=check_defines(defines),
        include_dirs=tuple(os.path.abspath(each) for each in folders),
        optimize=choice("optimize", how.get("optimize") or settings["compiler.optimize"]),
        target_env=choice("target_env", target_env or settings["compiler.target_env"]),
        passes=pipeline(how.get("passes"), isinstance(content, bytes)),
        parameters=None if how.get("parameters") is None else dict(how["parameters"] or {}),
    )
