"""Finding compilers' command lines in a list, a build log or a `compile_commands.json`."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.compiler.commands.flags import PROGRAMS
from workbench.model.errors import RegistryError
from workbench.model.files import decode, quoted_line, read_bytes

_MOST_BYTES = 256 << 20
_MOST_LINE = 1 << 17
_MENTION = re.compile("|".join(PROGRAMS))
_WINDOWS = re.compile(rf"({_MENTION.pattern})\.exe", re.IGNORECASE)
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
_DIRECTORY = re.compile(r"(?:make(?:\[\d+\])?|ninja): (Entering|Leaving) directory [`'‘](.*)['’]")  # noqa: RUF001
_SEPARATORS = ("&&", "||", "|", ";", "&")
_REDIRECTION = re.compile(r"[\d&]?(>>?|<)")


class Command(NamedTuple):
    program: str
    arguments: Sequence[str]
    directory: str
    """Where it ran, as far as the file says."""
    place: str
    """Its file and line, for messages."""


class _Compilation(msgspec.Struct):
    """An entry of a compilation database."""

    directory: str = ""
    arguments: list[str] | None = None
    command: str = ""


def commands_in(path: Path) -> list[Command]:
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise RegistryError(
            f"{path} is larger than {_MOST_BYTES >> 20} MiB. Keep only the compilers' lines."
        )
    text = decode(read_bytes(path, RegistryError))
    is_database = re.match(r"\s*\[\s*[{\]]", text)
    return list(_in_database(text, path) if is_database else _in_log(text, path))


def _in_database(text: str, path: Path) -> Iterator[Command]:
    try:
        entries = msgspec.json.decode(text, type=list[_Compilation])
    except msgspec.MsgspecError as fault:
        raise RegistryError(f"{path} is not a valid compilation database: {fault}.") from None
    for number, entry in enumerate(entries, 1):
        line = shlex.join(entry.arguments) if entry.arguments else entry.command
        if _MENTION.search(line):
            directory = entry.directory.replace("\\", "/")
            yield from _in_line(line, directory, f"{path}, entry {number}")


def _in_log(text: str, path: Path) -> Iterator[Command]:
    directories = [""]
    for number, line in _logical_lines(_COLOUR.sub("", text)):
        if moved := _DIRECTORY.search(line):
            entered = [*directories, os.path.join(directories[-1], moved[2])]
            directories = entered if moved[1] == "Entering" else directories[:-1] or [""]
        elif re.fullmatch(r"\s*cd\s+[^;&|]+", line):
            directories[-1] = _after_cd(directories[-1], _split(line, f"{path}:{number}"))
        elif _MENTION.search(line):
            if len(line) > _MOST_LINE or "\xa0" in line:
                raise RegistryError(
                    f"{path}:{number}: a command has plain spaces, and at most {_MOST_LINE:,} "
                    f"characters.{quoted_line(text, number)}"
                )
            yield from _in_line(line, directories[-1], f"{path}:{number}")


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """With their numbers. A backslash at the end of one joins it to the next."""
    parts: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line = line.rstrip()
        if line.lstrip().startswith("#") and not parts:
            continue
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            yield number - len(parts) + 1, "".join(parts)
            parts = []


def _in_line(line: str, directory: str, place: str) -> Iterator[Command]:
    if _WINDOWS.search(line):
        line = re.sub(r'\\(?!")', "/", line)
    if subshell := re.fullmatch(r"\s*\((cd .*)\)\s*", line):
        line = subshell[1]
    for words in _simple_commands(_split(line, place)):
        names = [os.path.basename(each).removesuffix(".exe") for each in words]
        at = next((i for i, name in enumerate(names) if name in PROGRAMS), None)
        if len(words) > 2 and words[-2] in ("-c", "/C", "/c") and " " in words[-1]:
            yield from _in_line(words[-1], directory, place)
        elif "cd" in words[-3:-1]:
            directory = _after_cd(directory, words)
        elif at is not None and _is_call(words[:at], words[at + 1 :]):
            yield Command(PROGRAMS[names[at]], words[at + 1 :], directory, place)


def _is_call(before: Sequence[str], after: Sequence[str]) -> bool:
    """A log also names compilers in its messages, and as the value of another program's flag."""
    is_value = bool(before) and re.fullmatch(r"--\w[\w-]*", before[-1])
    return not is_value and "echo" not in before and any(each.startswith("-") for each in after)


def _after_cd(directory: str, words: Sequence[str]) -> str:
    return os.path.join(directory, words[-1]) if words else directory


def _split(line: str, place: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as fault:
        if " -o" in line:
            raise RegistryError(f"{place}: this command cannot be read: {fault}.") from None
        return []  # A sentence with an apostrophe.


def _simple_commands(words: Sequence[str]) -> Iterator[list[str]]:
    """The words between the shell's operators, without redirections and comments."""
    command: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word.startswith("#"):
            break
        if redirection := _REDIRECTION.match(word):
            if redirection[0] == word:
                next(remaining, None)
        elif word in _SEPARATORS or (word.endswith(";") and not word.startswith("-D")):
            yield command + [word.removesuffix(";")] * (word not in _SEPARATORS)
            command = []
        else:
            command.append(word)
    yield command
