"""Finding compilers' command lines in a list, a build log or a `compile_commands.json`."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.compiler.commands.flags import PROGRAMS
from workbench.library.shell import Line, Simple, read_line
from workbench.model.errors import RegistryError
from workbench.model.files import decode, quoted_line, read_bytes

MOVES, COPIES = "mv", "cp"
_MOST_BYTES = 256 << 20
_MOST_LINE = 1 << 17
_NAMES = "|".join(PROGRAMS)
_PROGRAM = re.compile(rf"(?:\w[\w.-]*-)?({_NAMES})(?:-[\d.]+)?(?:\.exe)?")
_FILING = {"mv": MOVES, "rename": MOVES, "cp": COPIES, "copy": COPIES, "copy_if_different": COPIES}
_MENTION = re.compile(rf"{_NAMES}|\b({'|'.join(_FILING)})\b.*\.spv")
_WINDOWS = re.compile(rf"({_NAMES})\.exe", re.IGNORECASE)
_DECORATION = re.compile(r"\x1b\[[\d;]*[A-Za-z]|^#\d+ ", re.MULTILINE)
"""Colours, and Docker's number of a step."""
_ANNOUNCED = re.compile(r"(?:make(\[\d+\])?|ninja): (Entering|Leaving) directory .(.*).")
_SUB_MAKE = re.compile(r"\bmake\b.* -C ?([^\s;&]+)")


class Command(NamedTuple):
    program: str
    """A compiler, `spirv-opt`, or one that moves or copies a file."""
    arguments: Sequence[str]
    directories: Sequence[str]
    """Where it may have run, the likeliest first."""
    place: str
    """Its file and line, for messages."""


class _Compilation(msgspec.Struct):
    """An entry of a compilation database."""

    directory: str = ""
    arguments: list[str] | None = None
    command: str = ""


class _Whereabouts:
    """The folders that a log's next command may run in."""

    def __init__(self) -> None:
        self._base = [""]
        """A script's own, with those that `popd` returns to."""
        self._entered: list[tuple[str, str]] = []
        """Each make that is running: its level and its folder."""
        self._doubtful: list[str] = []

    @property
    def folders(self) -> list[str]:
        if not self._entered:
            return [self._base[-1], *self._doubtful]
        # Two of one level run in parallel, so the log's lines may be those of any.
        levels = [level for level, _ in self._entered]
        first = next((i for i, each in enumerate(levels) if levels.count(each) > 1), -1)
        return [folder for _, folder in self._entered[first:]][::-1]

    def follow(self, line: str) -> None:
        """Take in a line that runs no compiler."""
        if announced := _ANNOUNCED.search(line):
            made = (announced[1], os.path.join(self._base[-1], announced[3]))
            self._doubtful = []
            if announced[2] == "Entering":
                self._entered.append(made)
            elif made in self._entered:
                self._entered.remove(made)
        elif moved := re.fullmatch(r"\s*(cd|pushd)\s+([^;&|>]+).*", line):
            folder = os.path.join(self._base[-1], moved[2].strip(" '\""))
            self._base = [*self._base[: None if moved[1] == "pushd" else -1], folder]
        elif line.split()[:1] == ["popd"]:
            self._base = self._base[:-1] or [""]
        elif silent := _SUB_MAKE.search(line):
            self.doubt(silent[1])

    def doubt(self, folder: str) -> None:
        """Later lines may or may not run there."""
        self._doubtful = [*dict.fromkeys([*self._doubtful, os.path.join(self._base[-1], folder)])]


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
            place = f"{path}, entry {number}"
            yield from _among(
                _read(line, number, place), [entry.directory.replace("\\", "/")], place
            )


def _in_log(text: str, path: Path) -> Iterator[Command]:
    whereabouts = _Whereabouts()
    for number, line in _logical_lines(_DECORATION.sub("", text)):
        place = f"{path}:{number}"
        commands = []
        if _MENTION.search(line):
            if len(line) > _MOST_LINE or "\xa0" in line:
                raise RegistryError(
                    f"{place}: a command has plain spaces, and at most {_MOST_LINE:,} "
                    f"characters.{quoted_line(text, number)}"
                )
            read = _read(line, number, place)
            commands = list(_among(read, whereabouts.folders, place))
            # In a script, "cd a; ..." lasts. A build tool starts a shell for each line.
            if commands and read.ends_in and "&&" not in line:
                whereabouts.doubt(read.ends_in)
        if not commands and "&&" not in line:
            whereabouts.follow(line)
        yield from commands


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


def _read(line: str, number: int, place: str) -> Line:
    try:
        return read_line(re.sub(r'\\(?!")', "/", line) if _WINDOWS.search(line) else line, number)
    except ValueError as fault:
        if " -o" in line:
            raise RegistryError(f"{place}: this command cannot be read: {fault}.") from None
        return Line([], "")  # A sentence with an apostrophe.


def _among(line: Line, folders: Sequence[str], place: str) -> Iterator[Command]:
    """What comes before a program, such as a time or a count of steps, is passed over."""
    for simple in line.commands:
        directories = [*dict.fromkeys(os.path.join(each, simple.directory) for each in folders)]
        for at, word in enumerate(simple.words):
            name, before, after = os.path.basename(word), simple.words[:at], simple.words[at + 1 :]
            if (found := _PROGRAM.fullmatch(name)) and _is_call(before, after):
                yield Command(PROGRAMS[found[1]], _with_streams(after, simple), directories, place)
                break
            if name in _FILING and _is_call(before, ["-"]):
                files = [each for each in after if not each.startswith("-")]
                yield Command(_FILING[name], files, directories, place)
                break


def _is_call(before: Sequence[str], after: Sequence[str]) -> bool:
    """A log also names programs in its messages, and as the value of another program's flag."""
    has_flag = any(each.startswith("-") for each in after)
    if not before:
        return has_flag or all("." in each for each in after)
    is_value = re.fullmatch(r"--\w[\w-]*|-C|chdir", before[-1])
    return not is_value and "echo" not in before and has_flag


def _with_streams(arguments: Sequence[str], simple: Simple) -> list[str]:
    """With each "-" as the file or the pipe that it stands for."""
    streams = [simple.stdout if each == "-o" else simple.stdin for each in ["", *arguments]]
    pairs = zip(arguments, streams, strict=False)
    return [stream if word == "-" and stream else word for word, stream in pairs]
