"""The tokens of a preprocessed source: walking them by their brackets, and editing them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from workbench.compiler.requests import KNOWN_FAULT, RejectedError
from workbench.spirv.source_text import flat_name

STRING = r'"(?:\\.|[^"\\\n])*"'
_TOKEN = re.compile(
    rf"{STRING}|'(?:\\.|[^'\\\n])+'|\.?\d(?:[eEpP][+-]|[\w.#])*|\w+"
    r"|(?:<<|>>|[-+*/%&|^<>=!])=|<<|>>|&&|\|\||\+\+|--|::|[-=]>|\.\.\.|\S"
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_SCOPES = ("namespace", "struct", "class")


def split(text: str) -> list[str]:
    """The tokens of a text that has no comments."""
    return _TOKEN.findall(text)


class SourceLine(NamedTuple):
    """A line of one of a unit's files."""

    file: int
    line: int

    def refusal(self, fault: str) -> RejectedError:
        """An error that says why a compiler would get this line wrong."""
        return RejectedError(self.message("error", fault))

    def message(self, severity: str, fault: str) -> str:
        """Say what a compiler gets wrong at this line, in the form of its own messages."""
        return f"{flat_name(self.file)}:{self.line}: {severity}: {KNOWN_FAULT} {fault}\n"


class Function(NamedTuple):
    """A function's definition. Its numbers are the indices of tokens."""

    name: str
    at: int
    parameters: list[range]
    body: range
    is_method: bool


class Tokens:
    """A source's tokens, the line that each comes from, and which bracket closes which."""

    def __init__(self, words: Sequence[str], places: Sequence[SourceLine]) -> None:
        self.words = [*words, ";"]
        self.places = places
        self.ends: dict[int, int] = {}
        """For each opening bracket, where it is closed."""
        unclosed: list[int] = []
        for at, word in enumerate(self.words):
            if word in _CLOSERS:
                unclosed.append(at)
            elif unclosed and word == _CLOSERS[self.words[unclosed[-1]]]:
                self.ends[unclosed.pop()] = at

    @cached_property
    def starts(self) -> dict[int, int]:
        """For each closing bracket, where it is opened."""
        return {end: start for start, end in self.ends.items()}

    def text(self, span: range | None = None) -> str:
        """The tokens in `span`, or else all, on one line with a space between them."""
        return " ".join(self.words if span is None else self.words[span.start : span.stop])

    def source(self) -> str:
        """A text to compile, whose `#line` directives lead back to the files."""
        pieces, last = [], None
        for word, place in zip(self.words, self.places, strict=False):
            if place != last:
                pieces.append(f'\n#line {place.line} "{flat_name(place.file)}"\n')
            pieces.append(f"{word} ")
            last = place
        return "".join(pieces) + "\n"

    def edited(self, edits: Mapping[int, str]) -> "Tokens":
        """A copy with other text in place of the tokens at some indices."""
        if not edits:
            return self
        words, places = [], []
        for at, place in enumerate(self.places):
            new = split(edits[at]) if at in edits else [self.words[at]]
            words += new
            places += [place] * len(new)
        return Tokens(words, places)

    def wrapped(self, around: Mapping[range, tuple[str, str]]) -> "Tokens":
        """A copy with text before and after each of some spans, which may hold one another."""
        edits: dict[int, str] = {}
        for span in sorted(around, key=len):
            before, after = around[span]
            edits[span[0]] = f"{before} {edits.get(span[0], self.words[span[0]])}"
            edits[span[-1]] = f"{edits.get(span[-1], self.words[span[-1]])} {after}"
        return self.edited(edits)

    def find(self, *wanted: str) -> list[int]:
        """The index of each token that is one of these."""
        return [at for at, word in enumerate(self.words) if word in wanted]

    def outermost(self, at: int, end: int) -> Iterator[int]:
        """The indices up to `end`. An opening bracket stands for all that it holds."""
        while at < end:
            yield at
            at = self.ends.get(at, at) + 1

    def outline(self, span: range) -> list[str]:
        """The outermost tokens of `span`."""
        return [self.words[at] for at in self.outermost(span.start, span.stop)]

    def items(self, opening: int) -> list[range]:
        """What a pair of brackets holds, split at its commas."""
        end = self.ends[opening]
        commas = [at for at in self.outermost(opening + 1, end) if self.words[at] == ","]
        spans = zip([opening, *commas], [*commas, end], strict=True)
        return [range(before + 1, after) for before, after in spans if before + 1 < after]

    def declarations(
        self, start: int = 0, end: int | None = None, is_member: bool = False
    ) -> Iterator[tuple[int, bool]]:
        """The indices outside all brackets but a namespace's or a struct's.

        With each comes whether it is in a struct.
        """
        scope = ""
        for at in self.outermost(start, len(self.words) if end is None else end):
            word = self.words[at]
            if word == "{" and scope and at in self.ends:
                yield from self.declarations(at + 1, self.ends[at], scope != "namespace")
            else:
                yield at, is_member
            if word in _SCOPES:
                scope = word
            elif word in ("{", "(", ";"):
                scope = ""

    def functions(self) -> Iterator[Function]:
        """The functions and methods that the source defines."""
        words = self.words
        for at, is_member in self.declarations():
            if words[at] == "(" and at in self.ends and words[at - 2] != ":":
                brace = self.ends[at] + 1
                if words[brace] == ":":  # A semantic for the result.
                    brace += 2
                if brace in self.ends and words[brace] == "{":
                    body = range(brace, self.ends[brace])
                    yield Function(words[at - 1], at - 1, self.items(at), body, is_member)

    def calls(self, name: str) -> list[int]:
        """Where `name` stands before a parenthesis, so its definitions too."""
        words = self.words
        return sorted(at - 1 for at in self.ends if words[at] == "(" and words[at - 1] == name)
