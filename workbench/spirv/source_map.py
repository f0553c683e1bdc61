"""Where in the user's files each instruction and loop of a SPIR-V module comes from."""

import bisect
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from workbench.khronos.spirv import Op
from workbench.spirv.module import HEADER_BYTES, Words, instructions, text_of
from workbench.spirv.source_text import SourceFile

NO_LINES = "The SPIR-V has no line information. Load its source, or compile it with -g."

_FLAT_NAME = re.compile(r"wb_source_(\d+)")
# Instructions of the extended set NonSemantic.Shader.DebugInfo.100.
_DEBUG_SET = "NonSemantic.Shader.DebugInfo"
_DEBUG_SOURCE, _DEBUG_LINE, _DEBUG_NO_LINE = 35, 103, 104


class SourcePlace(NamedTuple):
    file: str
    line: int


class LineSpan(NamedTuple):
    file: str
    first_line: int
    last_line: int


class ModuleLoop(NamedTuple):
    """A loop in a module. Its numbers are offsets in bytes."""

    offset: int
    place: SourcePlace | None
    end: int
    control: tuple[range, ...]
    """Its test and its step, which compilers do not move into other loops."""


class SourceMap:
    """A module's lines and loops. `files` are its sources, if the workbench compiled it."""

    def __init__(self, module: bytes, files: Sequence[SourceFile]) -> None:
        self._files = files
        self.texts = {each.name: each.text for each in files}
        self._code = list(_with_offsets(module))
        self._offsets = [offset for offset, _, _ in self._code]
        self._places = list(self._each_place())
        self.loops = list(self._loops())
        """An outer loop comes before those in it."""

    @property
    def has_lines(self) -> bool:
        return any(self._places)

    def place_at(self, offset: int) -> SourcePlace | None:
        return self._places[bisect.bisect_right(self._offsets, offset) - 1]

    def placed(self) -> Iterator[tuple[int, Words, SourcePlace | None]]:
        """Every instruction of the module, with its line."""
        for (_, op, words), place in zip(self._code, self._places, strict=True):
            yield op, words, place

    def spans(self) -> dict[SourcePlace, LineSpan]:
        """Each loop's lines, by the line of its test. Inlined functions would stretch them."""
        found = {}
        for loop in self.loops:
            if loop.place is not None:
                ends = (bisect.bisect_left(self._offsets, end) for end in (loop.offset, loop.end))
                inside = self._places[slice(*ends)]
                lines = [each.line for each in inside if each and each.file == loop.place.file]
                found[loop.place] = LineSpan(loop.place.file, min(lines), max(lines))
        return found

    def _each_place(self) -> Iterator[SourcePlace | None]:
        strings: dict[int, str] = {}
        numbers: dict[int, int] = {}
        debug_set, place = None, None
        for _, op, words in self._code:
            if op == Op.String:
                strings[words[0]] = text_of(words[1:])
            elif op == Op.Constant:
                numbers[words[1]] = words[2]
            elif op == Op.ExtInstImport and text_of(words[1:]).startswith(_DEBUG_SET):
                debug_set = words[0]
            elif op == Op.Source and len(words) > 3:
                self._keep_text(strings[words[2]], text_of(words[3:]))
            elif op == Op.Line:
                place = self._place(strings[words[0]], words[1])
            elif op in (Op.NoLine, Op.Function):
                place = None
            elif op == Op.ExtInst and words[2] == debug_set:
                if words[3] == _DEBUG_SOURCE:
                    strings[words[1]] = strings[words[4]]
                    self._keep_text(strings[words[4]], strings[words[5]] if words[5:] else "")
                elif words[3] == _DEBUG_LINE:
                    place = self._place(strings[words[4]], numbers[words[5]])
                elif words[3] == _DEBUG_NO_LINE:
                    place = None
            yield place

    def _keep_text(self, name: str, text: str) -> None:
        """Keep a text that the module holds, without the preamble that glslang puts before it."""
        if not self._files:
            self.texts[name] = re.sub(r"\A(// OpModuleProcessed .*\n)+#line 1\n", "", text)

    def _place(self, name: str, line: int) -> SourcePlace | None:
        if not self._files:
            return SourcePlace(name, line) if line else None
        flat = _FLAT_NAME.search(name)
        if flat is None or int(flat[1]) >= len(self._files):
            return None
        file = self._files[int(flat[1])]
        is_known = 0 < line <= len(file.origins)
        return SourcePlace(file.name, file.origins[line - 1]) if is_known else None

    def _loops(self) -> Iterator[ModuleLoop]:
        labels = {words[0]: offset for offset, op, words in self._code if op == Op.Label}
        header = 0
        for index, (offset, op, words) in enumerate(self._code):
            if op == Op.Label:
                header = offset
            elif op == Op.LoopMerge:
                end = labels[words[0]]
                test = range(header, self._end_of_test(index, words[0]))
                control = (test, range(labels[words[1]], end))
                yield ModuleLoop(offset, self._places[index], end, control)

    def _end_of_test(self, index: int, merge: int) -> int:
        """The offset of the loop's first choice, if that is whether to leave it."""
        for offset, op, words in self._code[index + 1 : index + 200]:
            if op == Op.BranchConditional:
                return offset if merge in words[1:3] else 0
        return 0


def _with_offsets(module: bytes) -> Iterator[tuple[int, int, Words]]:
    offset = HEADER_BYTES
    for op, words in instructions(module):
        yield offset, op, words
        offset += 4 * (len(words) + 1)


def where(place: SourcePlace | None) -> str:
    return f" at {PurePath(place.file).name}:{place.line}" if place else ""
