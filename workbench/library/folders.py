"""Finding the shaders in a folder, without compiling any."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench.compiler.commands.orders import Order
from workbench.compiler.sources import Headers
from workbench.compiler.templates import expand
from workbench.compiler.variants import read_variants
from workbench.model.errors import RegistryError, TemplateError, suggest
from workbench.model.files import decode, read_bytes

_SHADERS = {".comp": 0, ".glsl": 0, ".hlsl": 0, ".spv": 1, ".slang": 2, ".spvasm": 3}
"""Of two files with one name, such as a source and what was built from it, the lower wins."""
_OFTEN_NAMESAKES = (".slang", ".spvasm")
"""Of several with one name, all but the topmost go by their path. They never fail the folder."""
_HEADERS = (".h", ".glslh", ".hlsli")
_REGISTER_FOR = re.compile(r"^ \* REGISTER_FOR = \('([^']+)', *\[(.*)\]\)", re.MULTILINE)


@dataclass(frozen=True)
class Listed:
    """A shader that can be compiled. `parameters` is None unless it is a template's variant."""

    name: str
    path: Path
    parameters: Mapping[str, Any] | None = None
    dispatch: tuple[tuple[str, str], ...] = ()
    """The operators and keys that the source registers itself for."""
    order: Order | None = None
    """How a build compiles it."""
    fault: str | None = None
    """Why that cannot be done here."""


@dataclass(frozen=True)
class Folder:
    shaders: tuple[Listed, ...]
    headers: Headers
    """In a folder of templates, every includable file by its bare name."""
    notes: tuple[str, ...] = ()


def scan(root: Path) -> Folder:
    """Search `root` and the folders below it, except hidden ones."""
    files = sorted(_files(root))
    variants: dict[str, tuple[Path, list[dict[str, Any]]]] = {}
    for path in (each for each in files if each.suffix.lower() in (".yaml", ".yml")):
        for stem, listed in read_variants(path).items():
            if stem in variants:
                raise TemplateError(f"{stem} is defined in both {variants[stem][0]} and {path}.")
            variants[stem] = (path, listed)
    sources = [each for each in files if each.suffix.lower() in _SHADERS]
    stems = {_stem(each) for each in sources}
    for stem in variants.keys() - stems:
        message = f"{variants[stem][0]} describes {stem}, but there is no {stem}.glsl."
        raise TemplateError(message + suggest(stem, stems))
    shaders: dict[str, Listed] = {}
    for path in sorted(sources, key=lambda each: (_rank(each), len(each.parts))):
        for found in _listed(path, variants):
            other = shaders.get(found.name)
            if other is not None and _rank(other.path) < _rank(path):
                continue
            if other is not None and other.path == path:
                raise TemplateError(
                    f"{variants[_stem(path)][0]} has two variants called {found.name!r}. "
                    "Give one another NAME or SUFFIX."
                )
            if other is not None and path.suffix.lower() in _OFTEN_NAMESAKES:
                by_path = path.relative_to(root).as_posix()
                shaders[by_path] = replace(found, name=by_path)
                continue
            if other is not None:
                raise RegistryError(f"{other.path} and {path} are both called {found.name!r}.")
            shaders[found.name] = found
    headers: dict[str, list[str]] = {}
    for path in files if variants else ():
        if path.suffix.lower() in (*_HEADERS, ".glsl"):
            headers.setdefault(path.name, []).append(str(path))
    return Folder(tuple(shaders.values()), headers)


def _files(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _files(path)


def _rank(path: Path) -> int:
    return _SHADERS[path.suffix.lower()]


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


def _listed(
    path: Path, variants: Mapping[str, tuple[Path, list[dict[str, Any]]]]
) -> Iterator[Listed]:
    stem, suffix = _stem(path), path.suffix.lower()
    if suffix in (".spv", ".spvasm"):
        yield Listed(stem, path)
        return
    text = decode(read_bytes(path, RegistryError))
    choices: list[dict[str, Any] | None]
    if stem in variants:
        choices = [*variants[stem][1]]
    elif suffix == ".comp":
        choices = [None]
    elif re.search(r"\bmain\s*\(|\bnumthreads\b", text):
        choices = [{} if variants else None]
    else:
        choices = []  # Only ever included.
    for parameters in choices:
        dispatch: tuple[tuple[str, str], ...] = ()
        if "REGISTER_FOR" in text:
            expanded = text if parameters is None else expand(text, parameters, str(path))[0]
            for op, keys in _REGISTER_FOR.findall(expanded)[-1:]:
                dispatch = tuple((op, key.lower()) for key in re.findall(r"\w+", keys))
        yield Listed((parameters or {}).get("NAME", stem), path, parameters, dispatch)
