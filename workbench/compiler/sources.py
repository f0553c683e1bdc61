"""Gathering a shader and all that it includes, so that the compiler never reads the disk.

What the compiler sees is then exactly what the cache key covers, and is always clean UTF-8.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from os.path import dirname, getsize, isfile, join, realpath

from workbench.errors import CompileError
from workbench.spirv.source_text import (
    COMMENT,
    FLAT_INCLUDE,
    flat_name,
    says_once,
    without_comments,
)
from workbench.system.files import decode, read_bytes

_INCLUDE = re.compile(COMMENT + r'|#[ \t]*include[ \t]*(["<][^">\n]+[">])', re.DOTALL)
_MODULE = r'|\b(?:import|__import|__include)\s+("[^"\n]+"|[\w.]+)(?=\s*;)'
_INCLUDE_OR_MODULE = re.compile(_INCLUDE.pattern + _MODULE, re.DOTALL)
MACRO_INCLUDE = re.compile(r"#[ \t]*include[ \t]+([A-Za-z_]\w*)[ \t]*$", re.MULTILINE)
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*if", re.MULTILINE)

Included = Mapping[tuple[str, str], tuple[str, str]]
"""From (the including file, the name it writes) to (the file found, its text)."""
Headers = Mapping[str, Sequence[str]]
"""A template library's files by bare name. Any of its sources finds them, and they are expanded."""


class IncludeCache(dict[tuple[str, str], tuple[str, str]]):
    """Pinned includes to which `gather` adds, so that a batch reads each file once.

    Only sources that seek their includes in the same folders may share one.
    """

    def __init__(self) -> None:
        self.real_path = cache(_real_path)


def _real_path(name: str) -> str | None:
    return realpath(name) if isfile(name) else None


def read_source(path: str, max_bytes: int, so_far: int = 0) -> str:
    check_size(path, so_far + getsize(path), max_bytes)
    return decode(read_bytes(path, CompileError))


@dataclass(frozen=True)
class Overlay:
    """An editor's texts, which stand in for files. It notes what is sought, even if that fails."""

    texts: Mapping[str, str] = field(default_factory=dict)
    """By real path, as the next is."""
    sought: dict[str, str | None] = field(default_factory=dict)
    """Each file's text as it is written, or None where there was no file."""

    def has(self, path: str) -> bool:
        self.sought.setdefault(real := realpath(path), None)
        return real in self.texts or isfile(path)

    def read(self, path: str, max_bytes: int, so_far: int = 0) -> str:
        real = realpath(path)
        text = self.texts[real] if real in self.texts else read_source(path, max_bytes, so_far)
        self.sought[real] = text
        return text


@dataclass(frozen=True, kw_only=True)
class Search:
    """Where includes come from."""

    folder: str
    """The folder of the main source."""
    include_dirs: Sequence[str] = ()
    headers: Headers = field(default_factory=dict)
    expand: Callable[[str, str], str]
    pinned: Included = field(default_factory=dict)
    overlay: Overlay | None = None
    defines: Mapping[str, str] = field(default_factory=dict)
    has_modules: bool = False
    """Whether the language has `import`."""
    by_includers: bool = False
    """Whether a quoted name is also sought beside each file that led to the one which has it."""
    max_bytes: int
    max_depth: int


@dataclass(frozen=True)
class Sources:
    """A source and its includes, the main one first. `flat` names file n by `flat_name(n)`."""

    names: tuple[str, ...]
    texts: tuple[str, ...]
    flat: tuple[str, ...]
    included: Included
    choices: Mapping[tuple[int, str], Mapping[str, int]]
    """For `#include MACRO`, by file and macro: the file that each of its values stands for."""
    header_macros: frozenset[str]
    """Those macros, and the ones that they are defined as."""

    @property
    def apart(self) -> list[str]:
        """The texts that `inlined` leaves out: modules, and files that a macro names."""
        reached, waiting = {0}, [0]
        while waiting:
            children = set(map(int, FLAT_INCLUDE.findall(self.flat[waiting.pop()]))) - reached
            reached |= children
            waiting += children
        return [text for index, text in enumerate(self.texts) if index not in reached]


def check_size(name: str, nbytes: int, limit: int) -> None:
    if nbytes > limit:
        raise CompileError(
            f"{name} brings the source to {nbytes:,} bytes, over the limit of {limit:,}. "
            "Raise the option compiler.max_source_bytes if that is meant."
        )


def header_in(value: str) -> str | None:
    """The file that a macro's value names, as an include would write it."""
    if re.fullmatch(r'"[^"]+"|<[^>]+>', value := value.strip()):
        return value
    return f'"{value}"' if re.fullmatch(r"[\w./\\ -]+\.\w+", value) else None


def gather(name: str, text: str, search: Search) -> Sources:
    """Follow the includes. One that is not found is left for the compiler, which knows `#if`."""
    return _Gatherer(name, text, search).sources()


class _Gatherer:
    def __init__(self, name: str, text: str, search: Search) -> None:
        self._search, self._total = search, len(text)
        check_size(name, self._total, search.max_bytes)
        self._names, self._texts, self._flat = [name], [text], [""]
        pinned = search.pinned
        real = pinned.real_path(name) if isinstance(pinned, IncludeCache) else _real_path(name)
        self._indices = {real: 0} if real else {}
        self._included: dict[tuple[str, str], tuple[str, str]] = {}
        self._choices: dict[tuple[int, str], dict[str, int]] = {}
        self._header_macros: set[str] = set()

    def sources(self) -> Sources:
        self._visit([0])
        known = 0
        while self._choices and known < len(self._names):  # A new file may give a new value.
            known = len(self._names)
            for (index, macro), files in list(self._choices.items()):
                for header in self._values_of(macro, set()):
                    if (child := self._follow(header, [index], may_cycle=True)) is not None:
                        files[header] = child
        names, texts, flat = map(tuple, (self._names, self._texts, self._flat))
        macros = frozenset(self._header_macros)
        return Sources(names, texts, flat, self._included, self._choices, macros)

    def _visit(self, chain: list[int]) -> None:
        index = chain[-1]
        named, rest = _split(self._texts[index], self._search.has_modules)
        pieces = []
        for before, written, is_module in named:
            child = None
            for each in _module_files(written) if is_module else [written]:
                child = self._follow(each, chain, is_module) if child is None else child
            suffix = ".slang" if is_module else ""
            pieces += [before, written if child is None else f'"{flat_name(child)}{suffix}"']
        self._flat[index] = _joined(*pieces, rest, "\n")
        for macro in _included_macros(self._texts[index]):
            self._choices[index, macro] = {}

    def _follow(self, written: str, chain: list[int], may_cycle: bool) -> int | None:
        """The index of the file that the last of `chain` names, once that has been visited."""
        search, names, index = self._search, self._names, chain[-1]
        edge = (names[index], written)
        if (found := search.pinned.get(edge)) is None:
            includers = chain[::-1] if search.by_includers else [index]
            beside = [dirname(names[each]) if each else search.folder for each in includers]
            if (found := _find(written, beside, search, self._total)) is None:
                return None
            if isinstance(search.pinned, IncludeCache):
                search.pinned[edge] = found
        self._included[edge] = path, content = found
        if path not in self._indices:
            self._total += len(content)
            if len(chain) > search.max_depth:
                raise CompileError(
                    f"Includes nest more than {search.max_depth} deep: {names[chain[0]]} -> ... -> "
                    f"{path}. Raise the option compiler.max_include_depth if that is meant."
                )
            self._indices[path] = len(names)
            names.append(path)
            self._texts.append(content)
            self._flat.append("")
            self._visit([*chain, self._indices[path]])
        elif self._indices[path] in chain and not may_cycle:
            cycle = chain[chain.index(self._indices[path]) :]
            # With a conditional in it, a cycle may be guarded; the compiler finds out.
            texts = [self._texts[i] for i in cycle]
            if not any(_CONDITIONAL.search(each) or says_once(each) for each in texts):
                raise cycle_error([names[i] for i in (*cycle, cycle[0])])
        return self._indices[path]

    def _values_of(self, macro: str, seen: set[str]) -> list[str]:
        """Every file name that the macro may stand for."""
        seen.add(macro)
        self._header_macros.add(macro)
        definition = re.compile(rf"#[ \t]*define[ \t]+{macro}[ \t]+(.+)")
        values = [
            each for text in self._texts for each in definition.findall(without_comments(text))
        ]
        headers = []
        for value in map(str.strip, [*values, self._search.defines.get(macro, "")]):
            if value.isidentifier() and value not in seen:
                headers += self._values_of(value, seen)
            headers += filter(None, [header_in(value)])
        return headers


def cycle_error(names: Sequence[str]) -> CompileError:
    return CompileError(
        f"Include cycle: {' -> '.join(names)}. Remove one include, or add #ifndef guards.", names[0]
    )


@lru_cache(maxsize=256)
def _joined(*pieces: str) -> str:
    """Shaders that share a header so share one string, which is stored and hashed only once."""
    return "".join(pieces)


@lru_cache(maxsize=256)
def _split(text: str, has_modules: bool) -> tuple[tuple[tuple[str, str, bool], ...], str]:
    """Cut a text at the files it names: (text before, name, is a module) for each; the rest."""
    pieces, start = [], 0
    if has_modules or "include" in text:
        for found in (_INCLUDE_OR_MODULE if has_modules else _INCLUDE).finditer(text):
            if group := found.lastindex:
                pieces.append((text[start : found.start(group)], found[group], group == 2))
                start = found.end(group)
    return tuple(pieces), text[start:]


@lru_cache(maxsize=256)
def _included_macros(text: str) -> list[str]:
    has_one = re.search(r"include[ \t]+[A-Za-z_]", text)
    return MACRO_INCLUDE.findall(without_comments(text)) if has_one else []


def _module_files(written: str) -> list[str]:
    """The files that Slang takes a module's name for, in order."""
    name = written.strip('"') if written[0] == '"' else written.replace(".", "/")
    name = name.removesuffix(".slang")
    return [f'"{each}.slang"' for each in dict.fromkeys([name, name.replace("_", "-")])]


def _find(written: str, beside: list[str], search: Search, total: int) -> tuple[str, str] | None:
    name = written[1:-1].replace("\\", "/")
    folders = [*beside, *search.include_dirs] if written[0] == '"' else search.include_dirs
    overlay = search.overlay
    exists, read = (overlay.has, overlay.read) if overlay else (isfile, read_source)
    path = next((p for each in folders if exists(p := join(each, name))), None)
    namesakes = search.headers.get(name, ())
    if path is None and len(namesakes) > 1:
        raise CompileError(
            f"#include {written} in {beside[0]} could mean {' or '.join(namesakes)}. "
            "Write its path, or put one of them beside the shader."
        )
    path = path or next(filter(exists, namesakes), None)
    if path is None:
        return None
    text = read(path, search.max_bytes, total)
    return (path, search.expand(text, path)) if path in namesakes else (realpath(path), text)
