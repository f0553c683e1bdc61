"""A report as Markdown, sized for a comment on a pull request."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any

from workbench.model.files import working_folder
from workbench.model.quotes import split_quotes
from workbench.model.results import as_text
from workbench.views.contents import Contents, conclusion_parts, sections_of
from workbench.views.document import Part

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_ROWS, _MOST_LINES = 25, 150
_SPECIAL = re.compile(r"[\\`*\[\]|#~$!]|(?<![^\W_])_|_(?![^\W_])")
"""An underscore inside a word means nothing in Markdown."""
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;"})

_PATH_START = r"(?:(?<![\w.~/)\]}*-])|(?<=\W-[A-Za-z]))"
"""Not in a relative path or an address; but after a flag such as -I."""
_FOLDERS = re.compile(_PATH_START + r"""/([^\s/"'`:,;]+)/(?:[^\s/"'`:,;]+/)*(?=[^\s/"'`:,;])""")
_HOMES = ("home", "Users", "root", "mnt", "media", "Volumes")
"""Where paths start on the other machines that a stored result may come from."""
_PROSE_LANGUAGES = ("text", "shell")


def as_markdown(contents: Contents) -> str:
    blocks, conclusion = [f"## {_prose(contents.title)}"], contents.conclusion
    if conclusion is not None:
        blocks.append(f"**{_prose(conclusion.summary)}**")
        for part in conclusion_parts(conclusion):
            is_causes = part.table is conclusion.causes
            blocks += _part(part, None if is_causes else _MOST_ROWS)
    blocks += [f"**{_prose(each)}**" for each in contents.verdicts]
    for section in sections_of(contents):
        # A comment has no room for machine code that nobody asked for.
        parts = [each for each in section.parts if each.language != "machine" or contents.assembly]
        if body := [block for each in parts for block in _part(each)]:
            blocks += [f"### {_prose(section.title)}", *body]
    return "\n\n".join(blocks) + "\n"


def _part(part: Part, most_rows: int | None = _MOST_ROWS) -> list[str]:
    """The part's blocks. It has none if it is only a plot, which Markdown cannot hold."""
    blocks = []
    if part.table is not None and not part.table.empty:
        blocks += _table(part.table, most_rows)
    if part.code and part.code.strip():
        blocks += _code(part.code, part.language)
    if part.notes:
        blocks.append("\n".join(map(_note, part.notes)))
    if not (blocks and part.title):
        return blocks
    if part.folded:
        summary = " ".join(_without_folders(part.title).split()).translate(_ENTITIES)
        return [f"<details><summary>{summary}</summary>", *blocks, "</details>"]
    return [f"**{_prose(part.title)}**", *blocks]


def _table(frame: DataFrame, most_rows: int | None) -> list[str]:
    shown = frame.iloc[:most_rows]
    styles = [_escaped if name == "source" else _prose for name in frame.columns]
    rows = [
        [style(cell) for style, cell in zip(styles, row, strict=True)]
        for row in (frame.columns, *as_text(shown).to_numpy())
    ]
    rows.insert(1, ["---"] * len(styles))
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return [table, *_left_out(len(frame) - len(shown), "row")]


def _code(code: str, language: str) -> list[str]:
    """In a shader a slash may divide, so there only what stands in quotes is taken for a path."""
    if language in _PROSE_LANGUAGES:
        code = _without_folders(code)
    else:
        code = re.sub(r'"/[^"\n]*"', lambda quoted: _without_folders(quoted[0]), code)
    lines = code.splitlines()
    return [_fenced(lines[:_MOST_LINES], language), *_left_out(len(lines) - _MOST_LINES, "line")]


def _fenced(lines: Sequence[str], language: str) -> str:
    longest = max((len(run) for line in lines for run in re.findall("`+", line)), default=0)
    fence = "`" * max(3, longest + 1)
    return "\n".join([fence + language, *lines, fence])


def _left_out(count: int, noun: str) -> list[str]:
    if count <= 0:
        return []
    subject = f"1 more {noun} is" if count == 1 else f"{count:,} more {noun}s are"
    return [f"{subject} not shown."]


def _note(note: str) -> str:
    sentence, quoted = split_quotes(note)
    item = f"- {_prose(sentence)}"
    return f"{item}\n{indent(_fenced(quoted, 'text'), '  ')}" if quoted else item


def _prose(text: Any) -> str:
    return _escaped(_without_folders(str(text)))


def _escaped(text: Any) -> str:
    """Text on one line, which Markdown leaves as it is."""
    return _SPECIAL.sub(r"\\\g<0>", " ".join(str(text).split())).translate(_ENTITIES)


def _without_folders(text: str) -> str:
    """Shorten each absolute path: to a relative one in the working folder, or else to its name.

    A report is posted in public, and a path tells of its user and their machine.
    """
    if len(here := working_folder()) > 1:
        text = re.sub(_PATH_START + re.escape(here) + r"/(?=\S)", "", text)
    return _FOLDERS.sub(lambda found: "" if _is_top_folder(found[1]) else found[0], text)


def _is_top_folder(name: str) -> bool:
    """Tells a path from a name such as /encoder/layer.0/MatMul, which ONNX gives to its nodes."""
    return name in _HOMES or os.path.isdir(f"/{name}")
