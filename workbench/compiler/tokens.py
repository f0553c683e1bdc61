"""Finding one's way in a preprocessed source by its brackets."""

from collections.abc import Iterator
from typing import NamedTuple

_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Function(NamedTuple):
    name: str
    parameters: list[list[str]]
    body: range


class Tokens:
    """Of a text that has a space after each."""

    def __init__(self, text: str) -> None:
        self.words = [*text.split(), ";"]
        self.ends: dict[int, int] = {}
        """For each opening bracket, where it is closed."""
        unclosed: list[int] = []
        for at, word in enumerate(self.words):
            if word in _CLOSERS:
                unclosed.append(at)
            elif unclosed and word == _CLOSERS[self.words[unclosed[-1]]]:
                self.ends[unclosed.pop()] = at

    def outermost(self, at: int, end: int) -> Iterator[int]:
        """The places up to `end`. An opening bracket stands for all that it holds."""
        while at < end:
            yield at
            at = self.ends.get(at, at) + 1

    def items(self, opening: int) -> list[list[str]]:
        """The outermost words in a pair of brackets, split at commas."""
        found: list[list[str]] = [[]]
        for at in self.outermost(opening + 1, self.ends[opening]):
            if self.words[at] == ",":
                found.append([])
            else:
                found[-1].append(self.words[at])
        return found if found[0] else []

    def global_places(self, start: int = 0, end: int | None = None) -> Iterator[int]:
        """Those outside all brackets but a namespace's."""
        for at in self.outermost(start, len(self.words) if end is None else end):
            if at in self.ends and self.words[at - 2] == "namespace":
                yield from self.global_places(at + 1, self.ends[at])
            else:
                yield at

    def functions(self) -> Iterator[Function]:
        """Those that are defined outside a struct."""
        for at in self.global_places():
            if self.words[at] == "(" and at in self.ends and self.words[at - 2] != ":":
                brace = self.ends[at] + 1
                if self.words[brace] == "{" and brace in self.ends:
                    yield Function(
                        self.words[at - 1], self.items(at), range(brace, self.ends[brace])
                    )
