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
from workbench.library.whereabouts import CHANGES_FOLDER, Whereabouts
from workbench.model.errors import RegistryError
from workbench.model.files import decode, quoted_line, read_bytes

MOVES, COPIES = "mv", "cp"
DXC = "dxc"
"""Its commands cannot be followed, but what they compile is named."""
_PROGRAMS = {**PROGRAMS, DXC: DXC}
_MOST_BYTES = 256 << 20
_MOST_LINE = 1 << 17
_NAMES = "|".join(_PROGRAMS)
_PROGRAM = re.compile(rf"(?:\w[\w.-]*-)?({_NAMES})(?:-[\d.]+)?(?:\.exe)?")
_FILING = {"mv": MOVES, "rename": MOVES, "cp": COPIES, "copy": COPIES, "copy_if_different": COPIES}
_MENTION = re.compile(rf"{_NAMES}|\b({'|'.join(_FILING)})\b.*\.spv")
_WINDOWS = re.compile(rf"({_NAMES})\.exe", re.IGNORECASE)
_DECORATION = re.compile(r"\x1b\[[\d;]*[A-Za-z]|^#\d+ ", re.MULTILINE)
"""Colours, and Docker's number of a step."""
_CONDITION = re.compile(r"(?:^|;)\s*(?:(if|case)\s|(?:fi|esac)\s*(?=;|$))")
_HERE_DOCUMENT = re.compile(r"""(?:^|\s)<<-?\s*["']?([A-Za-z_]\w*)["']?(?:\s|$)""")


class Command(NamedTuple):
    program: str
    """A compiler, `spirv-opt`, or one that moves or copies a file."""
    arguments: Sequence[str]
    directories: Sequence[str]
    """Where it may have run, the likeliest first."""
    place: str
    """Its file and line, for messages."""
    is_conditional: bool = False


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
            place = f"{path}, entry {number}"
            yield from _among(
                _read(line, number, place), [entry.directory.replace("\\", "/")], place
            )


def _in_log(text: str, path: Path) -> Iterator[Command]:
    is_script = text.startswith("#!") or path.suffix == ".sh"
    whereabouts, depth = Whereabouts(is_script), 0
    lines = _logical_lines(_DECORATION.sub("", text))
    for number, line in lines:
        place, is_conditional = f"{path}:{number}", depth > 0
        for opening in _CONDITION.findall(line) if is_script else ():
            depth, is_conditional = depth + (1 if opening else -1), True
        mention = _MENTION.search(line)
        if mention and (len(line) > _MOST_LINE or "\xa0" in line):
            raise RegistryError(
                f"{place}: a command has plain spaces, and at most {_MOST_LINE:,} "
                f"characters.{quoted_line(text, number)}"
            )
        matters = mention or CHANGES_FOLDER.search(line)
        read = _read(line[:_MOST_LINE], number, place) if matters else Line([], "")
        for command in _among(read, whereabouts.folders, place):
            yield command._replace(is_conditional=is_conditional)
        whereabouts.follow(line, read)
        if is_script and (document := _HERE_DOCUMENT.search(line)):
            next((each for _, each in lines if each.strip() == document[1]), None)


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
        if " -o" in line and _MENTION.search(line):
            raise RegistryError(f"{place}: this command cannot be read: {fault}.") from None
        return Line([], "")  # A sentence with an apostrophe.


def _among(line: Line, folders: Sequence[str], place: str) -> Iterator[Command]:
    """What comes before a program, such as a time or a count of steps, is passed over."""
    for simple in line.commands:
        directories = [*dict.fromkeys(os.path.join(each, simple.directory) for each in folders)]
        for at, word in enumerate(simple.words):
            name, before, after = os.path.basename(word), simple.words[:at], simple.words[at + 1 :]
            if (found := _PROGRAM.fullmatch(name)) and _is_call(before, after):
                yield Command(_PROGRAMS[found[1]], _with_streams(after, simple), directories, place)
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
