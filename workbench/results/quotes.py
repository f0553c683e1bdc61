"""Notes that quote the source lines that they speak of.

Such a note is a sentence, and then an indented line for each quote. A terminal shows it as it is.
"""

from collections.abc import Iterable, Mapping
from pathlib import PurePath

_INDENT = "\n    "
_MOST_CHARACTERS = 200

Quote = tuple[str | None, int | None, str | None]
"""A file, a line's number, and that line's text. Each is None if it is unknown."""


def source_line(texts: Mapping[str, str], file: str | None, line: int | None) -> str | None:
    """One line of one of these files' texts, without its indentation; None if it is unknown."""
    if file is None or line is None:
        return None
    lines = texts.get(file, "").split("\n")
    return (lines[line - 1].strip() or None) if line <= len(lines) else None


def with_quotes(sentence: str, quotes: Iterable[Quote]) -> str:
    """A note of the sentence and those quotes whose text is known."""
    known = [
        (f"{PurePath(file).name}:{line}", text) for file, line, text in quotes if file and text
    ]
    width = max((len(place) for place, _ in known), default=0)
    lines = (f"{place:{width}} | {_shortened(text.strip())}" for place, text in known)
    return _INDENT.join([sentence, *dict.fromkeys(lines)])


def split_quotes(note: str) -> tuple[str, list[str]]:
    """A note's sentence, and the lines that it quotes."""
    sentence, *quoted = note.split(_INDENT)
    return sentence, quoted


def _shortened(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]} …"
