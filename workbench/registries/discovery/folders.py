"""Finding the shaders in a folder, without compiling any."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.compiler.build import define_text
from workbench.compiler.languages import language_of
from workbench.compiler.sources import Headers, Search
from workbench.compiler.stages import STAGE_SUFFIXES, other_stages, why_skipped
from workbench.compiler.templates.expanding import expand
from workbench.compiler.templates.variants import read_variants
from workbench.data.configs import is_undefined
from workbench.errors import CompileError, RegistryError, TemplateError, suggest
from workbench.registries.discovery import entry_points
from workbench.registries.discovery.entry_points import EntryPoints
from workbench.registries.discovery.listings import Folder, Listed
from workbench.results.skipping import skipped_in_words
from workbench.settings import options
from workbench.system.files import decode, read_bytes

_SHADERS = {".comp": 0, ".glsl": 0, ".hlsl": 0, ".spv": 1, ".slang": 2, ".spvasm": 3}
"""Of two files with one name, the lower keeps it."""
_MODULES = (".spv", ".spvasm")
_OFTEN_NAMESAKES = (".slang", ".spvasm")
"""Of several of these with one name, the topmost keeps it."""
_OTHER_LANGUAGES = {".wgsl": "WGSL", ".metal": "Metal", ".cl": "OpenCL C"}
_UNSURE_SUFFIXES = (".compute", ".cs", ".csh", ".fx", ".usf")
"""Engines give these to compute shaders, but they do not tell the language."""
_WORKGROUP = re.compile(r"(?i)\[\s*numthreads\s*\(|\blocal_size_x")
_HEADERS = (".h", ".glslh", ".hlsli")
_REGISTER_FOR = re.compile(r"^ \* REGISTER_FOR = \('([^']+)', *\[(.*)\]\)", re.MULTILINE)

_Variants = Mapping[str, tuple[Path, list[dict[str, Any]]]]
"""For each template's stem, its YAML file and the parameters of its variants."""


def scan(root: Path, defines: Mapping[str, Any]) -> Folder:
    """List the shaders in `root` and the folders below it, except hidden ones."""
    paths = sorted(_paths(root))
    skipped = {path: why for path in paths if (why := _why_unread(path))}
    files = [each for each in paths if each not in skipped and not each.name.startswith(".")]
    variants = _variants_in([each for each in files if each.is_file()])
    headers: dict[str, list[str]] = {}
    for path in files if variants else ():
        if path.suffix.lower() in (*_HEADERS, ".glsl"):
            headers.setdefault(path.name, []).append(str(path))
    reader = _Reader(root, variants, headers, defines)
    found = [each for path in files if _is_shader(path) for each in reader.shaders_in(path)]
    skipped |= dict.fromkeys(_built_modules(found), "its source is beside it")
    shaders = _named([each for each in found if each.path not in skipped], root)
    reasons = reader.skipped | {k.relative_to(root).as_posix(): v for k, v in skipped.items()}
    reasons = dict(sorted(reasons.items()))
    if reasons and not shaders:
        raise RegistryError(
            " ".join([f"{root} holds no compute shaders.", *skipped_in_words(reasons)])
        )
    return Folder(shaders, headers, skipped=reasons)


def _is_shader(path: Path) -> bool:
    return path.suffix.lower() in (*_SHADERS, *STAGE_SUFFIXES)


def _why_unread(path: Path) -> str:
    """Why something that is or may hold a shader is not read as one. Empty for all else."""
    suffix = path.suffix.lower()
    if path.is_dir():
        return "a link to a folder, which is not followed"
    if suffix in _OTHER_LANGUAGES:
        return f"{_OTHER_LANGUAGES[suffix]} is not supported"
    if path.name.startswith("."):
        return "a hidden file" if _is_shader(path) else ""
    with suppress(RegistryError):
        if suffix in _UNSURE_SUFFIXES and _WORKGROUP.search(
            decode(read_bytes(path, RegistryError))
        ):
            return "its suffix tells no language, as .comp, .hlsl and .slang do"
    return ""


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
    if shader.parameters:
        return replace(shader, name=f"{path}:{shader.name}")
    return replace(shader, name=path + shader.name.removeprefix(_stem(shader.path)))


def _paths(folder: Path) -> Iterator[Path]:
    """The files, and the links to folders or to nothing."""
    for path in folder.iterdir():
        if path.is_dir() and path.name.startswith("."):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():
            yield from _paths(path)


def _rank(path: Path) -> int:
    return _SHADERS.get(path.suffix.lower(), 0)


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


class _Reader:
    """Lists the compute shaders of one folder's files, and notes what it skips."""

    def __init__(
        self, root: Path, variants: _Variants, headers: Headers, defines: Mapping[str, Any]
    ) -> None:
        self._root, self._variants, settings = root, variants, options.current()
        self._search = Search(
            folder=str(root),
            include_dirs=[str(root)],
            headers=headers,
            expand=lambda text, _: text,
            defines={k: define_text(v) for k, v in defines.items() if not is_undefined(v)},
            max_bytes=settings["compiler.max_source_bytes"],
            max_depth=settings["compiler.max_include_depth"],
        )
        self.skipped: dict[str, str] = {}
        """The reason for each file, or for each `file:kernel`."""

    def shaders_in(self, path: Path) -> list[Listed]:
        stem, suffix, file = _stem(path), path.suffix.lower(), path.relative_to(self._root)
        plain = Listed(stem, path, origin=file.as_posix())
        try:
            data = read_bytes(path, RegistryError)
        except RegistryError as fault:
            return [replace(plain, fault=str(fault))]
        text = "" if suffix == ".spv" else decode(data)
        if stem in self._variants and suffix not in _MODULES:
            if path.name != f"{stem}.glsl" and (stages := other_stages(path, data)):
                self.skipped[plain.origin] = why_skipped(stages)
                return []
            return [e for each in self._variants[stem][1] for e in self._variant(plain, text, each)]
        if suffix in _MODULES:
            found = entry_points.in_assembly(text) if text else entry_points.in_module(data)
        else:
            found = self._entry_points(path, text)
            parameters: dict[str, Any] | None = {} if self._variants and suffix != ".comp" else None
            plain = replace(
                plain, parameters=parameters, dispatch=_dispatch_of(text, parameters, path)
            )
        if reason := _why_no_shader(path, data, found):
            self.skipped[plain.origin] = reason
            return []
        return self._each_kernel(plain, found)

    def _variant(self, plain: Listed, text: str, parameters: dict[str, Any]) -> list[Listed]:
        path, name, found = plain.path, parameters["NAME"], EntryPoints()
        if language_of(path) != "glsl":
            with suppress(TemplateError):  # The variant gives this error when it is compiled.
                found = self._entry_points(path, expand(text, parameters, str(path))[0])
        dispatch = _dispatch_of(text, parameters, path)
        variant = Listed(name, path, parameters, dispatch, origin=f"{plain.origin}:{name}")
        return self._each_kernel(variant, found)

    def _entry_points(self, path: Path, text: str) -> EntryPoints:
        if path.suffix.lower() in (".comp", *STAGE_SUFFIXES) and language_of(path) == "glsl":
            return EntryPoints()
        search = replace(self._search, folder=str(path.parent))
        try:
            return entry_points.in_source(str(path), text, language_of(path), search)
        except CompileError:  # It is listed, and gives the error when it is compiled.
            return EntryPoints()

    def _each_kernel(self, shader: Listed, found: EntryPoints) -> list[Listed]:
        """A shader for each kernel, named `file:kernel` unless it is the only or default one."""
        if not found.kernels and not found.has_main:
            return [shader]
        for kernel in found.left_out:
            self.skipped[f"{shader.origin}:{kernel}"] = "an #if leaves the kernel out"
        if not found.kernels:
            return [shader]
        is_alone = len(found.kernels) == 1
        listed = []
        for kernel in found.kernels:
            own = replace(shader, origin=f"{shader.origin}:{kernel}")
            if not is_alone or (found.has_main and kernel != "main"):
                own = replace(own, entry=kernel)
            if not is_alone and kernel != found.default:
                own = replace(own, name=f"{shader.name}:{kernel}", dispatch=())
            listed.append(own)
        return listed


def _why_no_shader(path: Path, data: bytes, found: EntryPoints) -> str:
    """Why a file holds no compute shader. Empty if it does, or may."""
    if found.kernels:
        stages = [] if path.suffix.lower() in _MODULES else other_stages(path, b"")
        is_other = path.suffix.lower() in STAGE_SUFFIXES or stages in (["mesh"], ["task"])
        return why_skipped(stages) if is_other else ""
    whole = found.with_includes.encode() if found.may_have_one else b""
    if stages := other_stages(path, whole or data):
        return why_skipped(stages)
    if found.may_have_one:
        return ""
    if found.lost_includes:
        return f"no entry point in it, and {found.lost_includes[0]} was not found to include"
    return "no compute entry point in it or its includes, so taken for a header"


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
