"""Finding the shaders in a folder, without compiling any."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workbench.compiler.commands.orders import Order
from workbench.compiler.sources import Headers
from workbench.compiler.templates import expand
from workbench.compiler.texts import without_comments
from workbench.compiler.variants import read_variants
from workbench.library.stages import STAGE_SUFFIXES, other_stages, why_skipped
from workbench.model.errors import RegistryError, TemplateError, suggest
from workbench.model.files import decode, read_bytes
from workbench.model.skipping import Skipped, skipped_in_words

_SHADERS = {".comp": 0, ".glsl": 0, ".hlsl": 0, ".spv": 1, ".slang": 2, ".spvasm": 3}
"""Of two files with one name, the lower keeps it."""
_MODULES = (".spv", ".spvasm")
_OFTEN_NAMESAKES = (".slang", ".spvasm")
"""Of several of these with one name, the topmost keeps it."""
_OTHER_LANGUAGES = {".wgsl": "WGSL", ".metal": "Metal", ".cl": "OpenCL C"}
_ENTRY_POINT = re.compile(r'\bmain\s*\(|\b(?i:numthreads)\b|\bshader\s*\(\s*"compute"')
_HEADERS = (".h", ".glslh", ".hlsli")
_REGISTER_FOR = re.compile(r"^ \* REGISTER_FOR = \('([^']+)', *\[(.*)\]\)", re.MULTILINE)

_Variants = Mapping[str, tuple[Path, list[dict[str, Any]]]]
"""For each template's stem, its YAML file and the parameters of its variants."""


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
    skipped: Skipped = field(default_factory=dict)


def scan(root: Path) -> Folder:
    """Search `root` and the folders below it, except hidden ones."""
    files = sorted(_files(root))
    variants = _variants_in(files)
    found: list[Listed] = []
    skipped: dict[Path, str] = {}
    for path in files:
        if path.suffix.lower() in _OTHER_LANGUAGES:
            skipped[path] = f"{_OTHER_LANGUAGES[path.suffix.lower()]} is not supported"
        elif path.suffix.lower() in (*_SHADERS, *STAGE_SUFFIXES):
            listed, reason = _read(path, variants)
            found += listed
            if reason:
                skipped[path] = reason
    skipped |= dict.fromkeys(_built_modules(found), "its source is beside it")
    shaders = _named([each for each in found if each.path not in skipped], root)
    reasons = {path.relative_to(root).as_posix(): skipped[path] for path in sorted(skipped)}
    if reasons and not shaders:
        raise RegistryError(
            " ".join([f"{root} holds no compute shaders.", *skipped_in_words(reasons)])
        )
    headers: dict[str, list[str]] = {}
    for path in files if variants else ():
        if path.suffix.lower() in (*_HEADERS, ".glsl"):
            headers.setdefault(path.name, []).append(str(path))
    return Folder(shaders, headers, skipped=reasons)


def _variants_in(files: list[Path]) -> _Variants:
    variants: dict[str, tuple[Path, list[dict[str, Any]]]] = {}
    for path in (each for each in files if each.suffix.lower() in (".yaml", ".yml")):
        for stem, listed in read_variants(path).items():
            if stem in variants:
                raise TemplateError(f"{stem} is defined in both {variants[stem][0]} and {path}.")
            variants[stem] = (path, listed)
    stems = {_stem(each) for each in files if each.suffix.lower() in _SHADERS}
    for stem, (path, listed) in variants.items():
        if stem not in stems:
            message = f"{path} describes {stem}, but there is no {stem}.glsl."
            raise TemplateError(message + suggest(stem, stems))
        for name, count in Counter(each["NAME"] for each in listed).items():
            if count > 1:
                raise TemplateError(
                    f"{path} has two variants called {name!r}. Give one another NAME or SUFFIX."
                )
    return variants


def _built_modules(found: list[Listed]) -> Iterator[Path]:
    """The modules that lie beside what they were made from, as x.spv and x.comp.spv do."""
    for suffix in _MODULES:
        sources = [each for each in found if _rank(each.path) < _SHADERS[suffix]]
        names = {
            (each.path.parent, name)
            for each in sources
            for name in (each.path.name, each.path.stem, each.name)
        }
        for path in (each.path for each in found if each.path.suffix.lower() == suffix):
            if (path.parent, path.stem) in names:
                yield path


def _named(found: list[Listed], root: Path) -> tuple[Listed, ...]:
    """Give each shader a name of its own. Where files share one, they go by their paths."""
    namesakes = defaultdict(list)
    for each in sorted(found, key=lambda each: (_rank(each.path), len(each.path.parts))):
        namesakes[each.name].append(each)
    shaders = []
    for first, *others in namesakes.values():
        is_tied = bool(others) and _rank(others[0].path) == _rank(first.path)
        if is_tied and first.path.suffix.lower() not in _OFTEN_NAMESAKES:
            shaders.append(_by_path(first, root))
        else:
            shaders.append(first)
        shaders += [_by_path(each, root) for each in others]
    return tuple(shaders)


def _by_path(shader: Listed, root: Path) -> Listed:
    path = shader.path.relative_to(root).as_posix()
    return replace(shader, name=f"{path}:{shader.name}" if shader.parameters else path)


def _files(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _files(path)


def _rank(path: Path) -> int:
    return _SHADERS.get(path.suffix.lower(), 0)


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


def _read(path: Path, variants: _Variants) -> tuple[list[Listed], str]:
    """A file's compute shaders, or else why it is skipped. A header has neither."""
    stem, suffix = _stem(path), path.suffix.lower()
    try:
        data = read_bytes(path, RegistryError)
    except RegistryError as fault:
        return [Listed(stem, path, fault=str(fault))], ""
    is_template = stem in variants and path.name == f"{stem}.glsl"
    if not is_template and (stages := other_stages(path, data)):
        return [], why_skipped(stages)
    if suffix in _MODULES:
        return [Listed(stem, path)], ""
    text = decode(data)
    choices: list[dict[str, Any] | None]
    if stem in variants:
        choices = [*variants[stem][1]]
    elif suffix == ".comp":
        choices = [None]
    elif _ENTRY_POINT.search(text):
        choices = [{} if variants else None]
    elif re.search(r"#\s*version\b", without_comments(text)):
        return [], "no entry point in the file, so taken for a header"
    else:
        return [], ""
    listed = [
        Listed((each or {}).get("NAME", stem), path, each, _dispatch_of(text, each, path))
        for each in choices
    ]
    return listed, ""


def _dispatch_of(
    text: str, parameters: Mapping[str, Any] | None, path: Path
) -> tuple[tuple[str, str], ...]:
    """The operators and keys in a source's REGISTER_FOR comment."""
    if "REGISTER_FOR" not in text:
        return ()
    with suppress(TemplateError):  # The variant gives this error when it is compiled.
        expanded = text if parameters is None else expand(text, parameters, str(path))[0]
        for op, keys in _REGISTER_FOR.findall(expanded)[-1:]:
            return tuple((op, key.lower()) for key in re.findall(r"\w+", keys))
    return ()
