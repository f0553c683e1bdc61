"""Gathering a shader and all that it includes, so that the compiler never reads the disk.

What the compiler sees is then exactly what the cache key covers, and is always clean UTF-8.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from os.path import dirname, getsize, isfile, join, realpath

from workbench.model.errors import CompileError
from workbench.model.files import decode, read_bytes

COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_INCLUDE = re.compile(COMMENT + r'|#[ \t]*include[ \t]*(["<][^">\n]+[">])', re.DOTALL)
FLAT_INCLUDE = re.compile(r'#[ \t]*include[ \t]*"wb_source_(\d+)"')
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*if", re.MULTILINE)

Included = Mapping[tuple[str, str], tuple[str, str]]
"""From (the including file, the name it writes) to (the file found, its text)."""
Headers = Mapping[str, Sequence[str]]
"""A template library's files by bare name. Any of its sources finds them, and they are expanded."""


class Seen(dict[tuple[str, str], tuple[str, str]]):
    """Pinned includes to which `gather` adds, so that a batch reads each file once."""


_decode = lru_cache(maxsize=256)(decode)


@dataclass(frozen=True, kw_only=True)
class Search:
    """Where includes come from."""

    folder: str
    """The folder of the main source."""
    include_dirs: Sequence[str] = ()
    headers: Headers = field(default_factory=dict)
    expand: Callable[[str, str], str]
    pinned: Included = field(default_factory=dict)
    max_bytes: int
    max_depth: int


@dataclass(frozen=True)
class Sources:
    """The main source first. `flat` refers to file n by `flat_name(n)`."""

    names: tuple[str, ...]
    texts: tuple[str, ...]
    flat: tuple[str, ...]
    included: Included


def flat_name(index: int) -> str:
    return f"wb_source_{index}"


def without_comments(text: str) -> str:
    """`text` with comments blanked, and every other character in its place."""
    return re.sub(COMMENT, lambda found: re.sub(r"[^\n]", " ", found[0]), text, flags=re.DOTALL)


def check_size(name: str, nbytes: int, limit: int) -> None:
    if nbytes > limit:
        raise CompileError(
            f"{name} brings the source to {nbytes:,} bytes, over the limit of {limit:,}. "
            "Raise the option compiler.max_source_bytes if that is meant."
        )


def gather(name: str, text: str, search: Search) -> Sources:
    """Follow the includes. One that is not found is left for the compiler, which knows `#if`."""
    names, texts, flat = [name], [text], [""]
    indices = {realpath(name): 0} if isfile(name) else {}
    included: dict[tuple[str, str], tuple[str, str]] = {}
    total = len(text)
    check_size(name, total, search.max_bytes)

    def visit(index: int, chain: list[int]) -> None:
        nonlocal total
        pieces = list(_split(texts[index]))
        for at in range(1, len(pieces), 2):
            edge = (names[index], pieces[at])
            folder = dirname(names[index]) if index else search.folder
            found = search.pinned.get(edge) or _find(pieces[at], folder, search, total)
            if found is None:
                continue
            included[edge] = path, content = found
            if isinstance(search.pinned, Seen):
                search.pinned[edge] = found
            if path not in indices:
                total += len(content)
                _check_depth([names[i] for i in chain] + [path], search.max_depth)
                indices[path] = len(names)
                names.append(path)
                texts.append(content)
                flat.append("")
                visit(indices[path], [*chain, indices[path]])
            elif indices[path] in chain:
                cycle = chain[chain.index(indices[path]) :]
                # With a conditional in it, a cycle may be guarded; the compiler finds out.
                if not any(_CONDITIONAL.search(texts[i]) for i in cycle):
                    raise cycle_error([names[i] for i in (*cycle, cycle[0])])
            pieces[at] = f'"{flat_name(indices[path])}"'
        flat[index] = "".join(pieces) + "\n"

    visit(0, [0])
    return Sources(tuple(names), tuple(texts), tuple(flat), included)


def inlined(flat: Sequence[str], once: bool = False) -> str:
    """One text with every include in its place; with `once`, only in its first place."""
    seen = {0}

    def text(index: int, chain: frozenset[int]) -> str:
        def included(found: re.Match[str]) -> str:
            child = int(found[1])
            if child in (seen if once else chain):
                return ""  # A cycle that compiles is guarded, and so adds nothing.
            seen.add(child)
            return text(child, chain | {child})

        return FLAT_INCLUDE.sub(included, flat[index])

    return text(0, frozenset([0]))


def cycle_error(names: Sequence[str]) -> CompileError:
    return CompileError(
        f"Include cycle: {' -> '.join(names)}. Remove one include, or add #ifndef guards.", names[0]
    )


def _check_depth(chain: list[str], limit: int) -> None:
    if len(chain) - 1 > limit:
        raise CompileError(
            f"Includes nest more than {limit} deep: {chain[0]} -> ... -> {chain[-1]}. "
            "Raise the option compiler.max_include_depth if that is meant."
        )


@lru_cache(maxsize=256)
def _split(text: str) -> tuple[str, ...]:
    """The text in pieces, every second one being an included name with its quotes."""
    pieces, start = [], 0
    if "include" in text:
        for found in _INCLUDE.finditer(text):
            if found[1]:
                pieces += [text[start : found.start(1)], found[1]]
                start = found.end(1)
    return (*pieces, text[start:])


def _find(written: str, folder: str, search: Search, total: int) -> tuple[str, str] | None:
    name = written[1:-1].replace("\\", "/")
    folders = [folder, *search.include_dirs] if written[0] == '"' else search.include_dirs
    path = next((p for each in folders if isfile(p := join(each, name))), None)
    namesakes = search.headers.get(name, ())
    if path is None and len(namesakes) > 1:
        raise CompileError(
            f"#include {written} in {folder} could mean {' or '.join(namesakes)}. "
            "Write its path, or put one of them beside the shader."
        )
    path = path or next(filter(isfile, namesakes), None)
    if path is None:
        return None
    check_size(path, total + getsize(path), search.max_bytes)
    text = _decode(read_bytes(path, CompileError))
    return (path, search.expand(text, path)) if path in namesakes else (realpath(path), text)
