"""Reading one line of a shell's commands, far enough to tell what ran, and in which folder."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from workbench.system.processes import split_command

PIPE = "(pipe)"
"""Starts the name of what one command hands to the next."""

_OPERATORS = ("&&", "||", "|", ";", "&", "(", ")")
_REDIRECTION = re.compile(r"([\d&]?)(>>?|<)(.*)")
_SILENCED = re.compile(r"(.+?)>+/dev/null")


class SimpleCommand(NamedTuple):
    """One program's words."""

    words: list[str]
    directory: str
    """Its working folder, relative to the one that the line starts in."""
    stdin: str | None
    stdout: str | None


class Line(NamedTuple):
    commands: list[SimpleCommand]
    ends_in: str
    """The folder that a script's next line would start in."""


def read_line(line: str, number: int) -> Line:
    """Split line `number` into its commands. Raises `ValueError` for an unclosed quote."""
    commands: list[SimpleCommand] = []
    directory, saved, stdin, before = "", [], None, ""
    for index, (words, stdout, after) in enumerate(_pieces(_tokens(split_command(line)))):
        stdout = f"{PIPE} {number}.{index}" if after == "|" else stdout
        if before == "||":
            pass  # It runs only if the command before it fails.
        elif "echo" not in words and {"cd", "pushd"} & set(words[-3:-1]):
            if "pushd" in words:
                saved.append(directory)
            directory = os.path.join(directory, words[-1])
        elif words == ["popd"]:
            directory = saved.pop() if saved else directory
        elif len(words) > 2 and words[-2] in ("-c", "/C", "/c") and " " in words[-1]:
            for inner in read_line(words[-1], number).commands:
                commands.append(inner._replace(directory=os.path.join(directory, inner.directory)))
        elif words:
            own = os.path.join(directory, *_entered(words))
            commands.append(SimpleCommand(words, own, stdin, stdout))
        if after == "(":
            saved.append(directory)
        elif after == ")" and saved:
            directory = saved.pop()
        stdin, before = stdout if after == "|" else None, after
    return Line(commands, directory)


def _entered(words: Sequence[str]) -> list[str]:
    """The folder, if any, that `cmake -E chdir` or `env -C` runs the rest of its words in."""
    for first, second, folder in zip(words, words[1:], words[2:], strict=False):
        if (os.path.basename(first), second) in (("-E", "chdir"), ("env", "-C")):
            return [folder]
    return []


def _tokens(words: Sequence[str]) -> Iterator[str]:
    """The words, with adjoining operators set apart. A macro's value keeps its own brackets."""
    for word in words:
        if word.startswith("#"):
            return
        ends = []
        while word.startswith("(") and word.count("(") > word.count(")"):
            yield "("
            word = word[1:]
        if word.endswith(";") and not word.startswith("-D"):
            word, ends = word[:-1], [";"]
        while word.endswith(")") and word.count(")") > word.count("("):
            word, ends = word[:-1], [")", *ends]
        silenced = _SILENCED.fullmatch(word)
        word = silenced[1] if silenced and not _REDIRECTION.match(word) else word
        yield from filter(None, [word, *ends])


def _pieces(tokens: Iterator[str]) -> Iterator[tuple[list[str], str | None, str]]:
    """The words between two operators, the file that their output goes to, and the second one."""
    words: list[str] = []
    stdout = None
    for token in tokens:
        if token in _OPERATORS:
            yield words, stdout, token
            words, stdout = [], None
        elif redirection := _REDIRECTION.fullmatch(token):
            stream, direction, file = redirection.groups()
            file = file or next(tokens, "")
            stdout = file if direction == ">" and stream in ("", "1") else stdout
        else:
            words.append(token)
    yield words, stdout, ""
