"""Finding a file's compute entry points, through its includes and macros."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from workbench.compiler.hlsl.macros import predefined_macros
from workbench.compiler.presets import preset_in
from workbench.compiler.sources import MACRO_INCLUDE, Search, gather
from workbench.compiler.tokens import Function, Tokens
from workbench.errors import SpirvError
from workbench.khronos.spirv import ExecutionModel, Op
from workbench.registries.discovery.macros import expanded
from workbench.spirv.module import instructions, text_of
from workbench.spirv.source_text import FLAT_INCLUDE, inlined, without_comments

_SIGN = re.compile(r'\bmain \(|\b(?i:numthreads) \(|\bshader \( "compute"')
_PLAIN_MAIN = re.compile(r"^[ \t]*void\s+main\s*\(", re.MULTILINE)
_STATED = re.compile(r'\bshader \( "(\w+)"')
_SIZED = re.compile(r"\b(?i:numthreads) \(")
_OF_MESHES = {"DispatchMesh", "SetMeshOutputCounts"}
_INCLUDE = re.compile(r'#[ \t]*include[ \t]*["<]([^">\n]+)')
_ASSEMBLED = re.compile(r'^\s*OpEntryPoint\s+GLCompute\s+\S+\s+"([^"]*)"', re.MULTILINE)
_PREDEFINED = {
    "hlsl": predefined_macros("vulkan1.1", has_16bit=False),
    "slang": {"__SLANG__": "1"},
}


class EntryPoints(NamedTuple):
    """A file's entry points. A kernel is a function that is marked as a compute entry point."""

    kernels: Sequence[str] = ()
    left_out: Sequence[str] = ()
    """The kernels that only other defines would give."""
    default: str = "main"
    """The one that is compiled if none is chosen."""
    has_main: bool = False
    may_have_one: bool = True
    """False if nothing in any branch of its code looks like an entry point."""
    with_includes: str = ""
    lost_includes: Sequence[str] = ()


def in_source(name: str, text: str, language: str, search: Search) -> EntryPoints:
    """A source's entry points. Raises `CompileError` if its includes or macros are faulty."""
    if language == "glsl" and _PLAIN_MAIN.search(without_comments(text)):
        return EntryPoints(has_main=True, with_includes=text)
    flat = gather(name, text, search).flat
    whole = inlined(flat, once=True)
    code = without_comments(whole)
    lost = [*_INCLUDE.findall(FLAT_INCLUDE.sub("", code)), *MACRO_INCLUDE.findall(code)]
    every = Tokens(expanded(flat, None), ())
    chosen = every
    if re.search(r"#[ \t]*if", code) or search.defines:
        chosen = Tokens(expanded(flat, {**_PREDEFINED.get(language, {}), **search.defines}), ())
    kernels = _kernels(chosen)
    return EntryPoints(
        kernels=kernels,
        left_out=[each for each in _kernels(every) if each not in kernels],
        default=preset_in(text, name).entry or "main",
        has_main=bool(chosen.calls("main")),
        may_have_one=any(_SIGN.search(each.text()) for each in (chosen, every)),
        with_includes=whole,
        lost_includes=lost,
    )


def in_assembly(text: str) -> EntryPoints:
    return EntryPoints(_ASSEMBLED.findall(text))


def in_module(data: bytes) -> EntryPoints:
    """A module's entry points. A damaged one has none, and gets its error when it is used."""
    kernels = []
    with suppress(SpirvError):
        for op, words in instructions(data):
            if op == Op.EntryPoint and len(words) > 2 and words[0] == ExecutionModel.GLCompute:
                kernels.append(text_of(words[2:]))
            elif op == Op.Function:
                return EntryPoints(kernels)
    return EntryPoints()


def _kernels(tokens: Tokens) -> list[str]:
    functions, found = list(tokens.functions()), []
    for function in functions:
        start = function.at
        while start and tokens.words[start - 1] not in (";", "{", "}"):
            start -= 1
        head = range(start, function.at + 1)
        stated, is_sized = _STATED.findall(tokens.text(head)), _SIZED.search(tokens.text(head))
        if "compute" in stated or (
            is_sized and not stated and _OF_MESHES.isdisjoint(_reached(function, functions, tokens))
        ):
            outline = [*tokens.outline(head), "<"]  # A generic's parameters follow its name.
            found.append(outline[outline.index("<") - 1])
    return list(dict.fromkeys(found))


def _reached(start: Function, functions: Sequence[Function], tokens: Tokens) -> Iterator[str]:
    """The words in a function, and in all that it names."""
    waiting, seen = [start], set[str]()
    while waiting:
        body = waiting.pop().body
        new = set(tokens.words[body.start : body.stop]) - seen
        seen |= new
        waiting += [each for each in functions if each.name in new]
        yield from new
