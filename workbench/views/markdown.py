"""A report as Markdown, sized for a comment on a pull request."""

import re
from collections.abc import Sequence
from textwrap import indent
from typing import Any

from workbench.results.quotes import split_quotes
from workbench.results.result import DataFrame, as_text
from workbench.results.sections import Part
from workbench.views.document import Contents
from workbench.views.paths import PathShortener

_MOST_ROWS, _MOST_LINES = 25, 150
_SPECIAL = re.compile(r"[\\`*\[\]|#~$!]|(?<![^\W_])_|_(?![^\W_])")
"""An underscore inside a word means nothing in Markdown."""
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;"})

_PROSE_LANGUAGES = ("text", "shell")


def as_markdown(contents: Contents) -> str:
    writer, conclusion = _MarkdownWriter(contents), contents.conclusion
    blocks = [f"## {writer.prose(contents.title)}"]
    if conclusion is not None:
        blocks.append(f"**{writer.prose(conclusion.summary)}**")
        for part in conclusion.parts():
            is_causes = part.table is conclusion.causes
            blocks += writer.part(part, None if is_causes else _MOST_ROWS)
    blocks += [f"**{writer.prose(each)}**" for each in contents.verdicts]
    with_assembly = contents.details.assembly
    for section in contents.sections():
        # A comment has no room for machine code that nobody asked for.
        parts = [each for each in section.parts if each.language != "machine" or with_assembly]
        if body := [block for each in parts for block in writer.part(each)]:
            blocks += [f"### {writer.prose(section.title)}", *body]
    return "\n\n".join(blocks) + "\n"


class _MarkdownWriter:
    """Writes the parts of one report, without their absolute paths."""

    def __init__(self, contents: Contents) -> None:
        self._shortened = PathShortener(contents.results)

    def prose(self, text: Any) -> str:
        return _escaped(self._shortened(str(text)))

    def part(self, part: Part, most_rows: int | None = _MOST_ROWS) -> list[str]:
        """The part's blocks. It has none if it is only a plot, which Markdown cannot hold."""
        blocks = []
        if part.table is not None and not part.table.empty:
            blocks += self._table(part.table, most_rows)
        if part.code and part.code.strip():
            blocks += self._code(part.code, part.language)
        if part.notes:
            blocks.append("\n".join(map(self._note, part.notes)))
        if not (blocks and part.title):
            return blocks
        if part.folded:
            summary = " ".join(self._shortened(part.title).split()).translate(_ENTITIES)
            return [f"<details><summary>{summary}</summary>", *blocks, "</details>"]
        return [f"**{self.prose(part.title)}**", *blocks]

    def _table(self, frame: DataFrame, most_rows: int | None) -> list[str]:
        shown = frame.iloc[:most_rows]
        styles = [_escaped if name == "source" else self.prose for name in frame.columns]
        rows = [
            [style(cell) for style, cell in zip(styles, row, strict=True)]
            for row in (frame.columns, *as_text(shown).to_numpy())
        ]
        rows.insert(1, ["---"] * len(styles))
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return [table, *_left_out(len(frame) - len(shown), "row")]

    def _code(self, code: str, language: str) -> list[str]:
        """A fenced listing. In a shader a slash may divide, so only quoted paths are shortened."""
        if language in _PROSE_LANGUAGES:
            code = self._shortened(code)
        else:
            code = re.sub(r'"/[^"\n]*"', lambda quoted: self._shortened(quoted[0]), code)
        lines = code.splitlines()
        return [
            _fenced(lines[:_MOST_LINES], language),
            *_left_out(len(lines) - _MOST_LINES, "line"),
        ]

    def _note(self, note: str) -> str:
        sentence, quoted = split_quotes(note)
        item = f"- {self.prose(sentence)}"
        if not quoted:
            return item
        listing = self._code("\n".join(quoted), "glsl")[0]
        return f"{item}\n{indent(listing, '  ')}"


def _fenced(lines: Sequence[str], language: str) -> str:
    longest = max((len(run) for line in lines for run in re.findall("`+", line)), default=0)
    fence = "`" * max(3, longest + 1)
    return "\n".join([fence + language, *lines, fence])


def _left_out(count: int, noun: str) -> list[str]:
    if count <= 0:
        return []
    subject = f"1 more {noun} is" if count == 1 else f"{count:,} more {noun}s are"
    return [f"{subject} not shown."]


def _escaped(text: Any) -> str:
    """Text on one line, which Markdown leaves as it is."""
    return _SPECIAL.sub(r"\\\g<0>", " ".join(str(text).split())).translate(_ENTITIES)
