"""Finding compilers' command lines in a list, a build log or a `compile_commands.json`."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from workbench.compiler.commands.flags import PROGRAMS
from workbench.errors import RegistryError
from workbench.registries.discovery.candidates import OpenFolders, PossibleFolders, whole_path
from workbench.registries.discovery.shell import Line, SimpleCommand, read_line
from workbench.registries.discovery.working_folders import CHANGES_FOLDER, FolderTracker
from workbench.system.files import decode, quoted_line, read_bytes
from workbench.system.processes import join_command

MOVES, COPIES = "mv", "cp"
DXC = "dxc"
"""Its commands cannot be followed, but what they compile is named."""
UNREAD = "(unread)"
"""Stands for a line that seems to compile, but not by a command that can be followed."""
_PROGRAMS = {**PROGRAMS, DXC: DXC}
_MOST_BYTES = 256 << 20
_MOST_LINE = 1 << 17
_NAMES = "|".join(_PROGRAMS)
_PROGRAM = re.compile(rf"(?:\w[\w.-]*-)?({_NAMES})(?:-[\d.]+)?(?:\.exe)?")
_FILING = {"mv": MOVES, "rename": MOVES, "cp": COPIES, "copy": COPIES, "copy_if_different": COPIES}
_MENTION = re.compile(_NAMES, re.IGNORECASE)
_FILING_WORD = re.compile(rf"\b({'|'.join(_FILING)})\b")
_OUTPUT_FLAG = re.compile(r"(?<![\w/.-])-o")
_SPIRV_NAME = re.compile(r"\.(spv|spirv|comp|glsl|hlsl|slang)(?![\w.])")
_ODD = r"(?:[^\S \t]|[\u200b\u2060])"
"""A space or a line separator that a shell takes for a letter."""
_ODD_SEPARATOR = re.compile(
    rf"(?:^|[ \t;&|()\]]|(?:^|[ \t])(?:-\w|--[\w-]+|cd|pushd)|{_NAMES}|\.spv){_ODD}"
    rf"|{_ODD}(?:[ \t;&|<>]|-[\w-]|{_NAMES})"
)
"""One that stands between two words, and not inside a path."""
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_WINDOWS = re.compile(rf"({_NAMES})\.exe", re.IGNORECASE)
_DECORATION = re.compile(r"\x1b\[[\d;]*[A-Za-z]|^#\d+ ", re.MULTILINE)
"""Colours, and Docker's number of a step."""
_CONDITION = re.compile(r"(?:^|;)\s*(?:(if|case)\s|(?:fi|esac)\s*(?=;|$))")
_HERE_DOCUMENT = re.compile(r"""(?:^|\s)<<-?\s*["']?([A-Za-z_]\w*)["']?(?:\s|$)""")


class Command(NamedTuple):
    program: str
    """A compiler, `spirv-opt`, or one that moves or copies a file."""
    arguments: Sequence[str]
    folders: PossibleFolders
    """Where it may have run. They hold only until the next command is read."""
    place: str
    """Its file and line, for messages."""
    is_conditional: bool = False


class _Compilation(msgspec.Struct):
    """An entry of a compilation database."""

    directory: str = ""
    arguments: list[str] | None = None
    command: str = ""


def commands_in(path: Path, root: str) -> Iterator[Command]:
    """The commands in a log, a script or a compilation database. The first starts in `root`."""
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise RegistryError(
            f"{path} is larger than {_MOST_BYTES >> 20} MiB. Keep only the compilers' lines."
        )
    text = decode(read_bytes(path, RegistryError))
    is_database = re.match(r"\s*\[\s*[{\]]", text)
    return (_in_database if is_database else _in_log)(text, path, root)


def _in_database(text: str, path: Path, root: str) -> Iterator[Command]:
    try:
        entries = msgspec.json.decode(text, type=list[_Compilation])
    except msgspec.MsgspecError as fault:
        raise RegistryError(f"{path} is not a valid compilation database: {fault}.") from None
    for number, entry in enumerate(entries, 1):
        line = join_command(entry.arguments) if entry.arguments else entry.command
        if _may_matter(line):
            place = f"{path}, entry {number}"
            folder = whole_path(root, entry.directory.replace("\\", "/"))
            read = _read(line, number, place)
            yield from _commands_of(line, read, PossibleFolders(folder, OpenFolders()), place)


def _may_matter(line: str) -> bool:
    """Whether it names a compiler, or seems to move or copy a module."""
    return bool(_MENTION.search(line) or (".spv" in line and _FILING_WORD.search(line)))


def _in_log(text: str, path: Path, root: str) -> Iterator[Command]:
    is_script = text.startswith("#!") or path.suffix == ".sh"
    tracker, depth = FolderTracker(root, is_script), 0
    lines = _logical_lines(_DECORATION.sub("", text))
    for number, line in lines:
        place, is_conditional = f"{path}:{number}", depth > 0
        for opening in _CONDITION.findall(line) if is_script else ():
            depth, is_conditional = depth + (1 if opening else -1), True
        mention = _may_matter(line)
        if mention and len(line) > _MOST_LINE:
            raise RegistryError(
                f"{place}: a command has at most {_MOST_LINE:,} characters."
                f"{quoted_line(text, number)}"
            )
        matters = mention or CHANGES_FOLDER.search(line)
        read = _read(line[:_MOST_LINE], number, place) if matters else Line([], "")
        for command in _commands_of(line, read, tracker.candidates, place):
            yield command._replace(is_conditional=is_conditional)
        tracker.follow(line, read)
        if is_script and (document := _HERE_DOCUMENT.search(line)):
            next((each for _, each in lines if each.strip() == document[1]), None)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines with their numbers. A backslash at the end of one joins it to the next."""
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
    # A line that only changes the folder may go on to print anything.
    bare = line if _may_matter(line) else _QUOTED.sub("quoted", line)
    if odd := _ODD_SEPARATOR.search(bare):
        raise RegistryError(
            f"{place}: a command has plain spaces between its words, but this one has "
            f"{bare[max(odd.start() - 30, 0) : odd.end() + 30]!a}."
        )
    try:
        return read_line(re.sub(r'\\(?!")', "/", line) if _WINDOWS.search(line) else line, number)
    except ValueError as fault:
        is_traced = line.startswith("+")  # dash prints a traced command without its quotes.
        if " -o" in line and _may_matter(line) and not is_traced:
            raise RegistryError(f"{place}: this command cannot be read: {fault}.") from None
        return Line([], "")  # A sentence with an apostrophe.


def _commands_of(text: str, line: Line, folders: PossibleFolders, place: str) -> Iterator[Command]:
    """The line's commands; and `UNREAD` if it names a compiler and more outputs than they have."""
    commands = list(_among(line, folders, place))
    yield from commands
    if _MENTION.search(text) and _SPIRV_NAME.search(text):
        words = [word for each in commands for word in each.arguments]
        words += [word for each in line.commands if _is_no_compiler(each) for word in each.words]
        if len(_OUTPUT_FLAG.findall(text)) > len(_OUTPUT_FLAG.findall(" ".join(words))):
            yield Command(UNREAD, (), folders, place)


def _is_no_compiler(simple: SimpleCommand) -> bool:
    """Whether it only prints its words, or names no compiler."""
    return "echo" in simple.words or not _MENTION.search(" ".join(simple.words))


def _among(line: Line, folders: PossibleFolders, place: str) -> Iterator[Command]:
    """The calls of known programs in a line, past any prefix such as a time or a step's count."""
    for simple in line.commands:
        directories = folders._replace(entered=simple.directory)
        for at, word in enumerate(simple.words):
            name = os.path.basename(word)
            if not (found := _PROGRAM.fullmatch(name)) and name not in _FILING:
                continue
            before, after = simple.words[:at], simple.words[at + 1 :]
            if found and _is_call(before, after):
                yield Command(_PROGRAMS[found[1]], _with_streams(after, simple), directories, place)
                break
            if name in _FILING and _is_call(before, ["-"]):
                files = [each for each in after if not each.startswith("-")]
                yield Command(_FILING[name], files, directories, place)
                break


def _is_call(before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether a program's name between these words is a call, not a message or a flag's value."""
    has_flag = any(each.startswith("-") for each in after)
    if not any(map(str.isalpha, "".join(before))):  # At most a trace's + or a count of steps.
        return has_flag or all("." in each for each in after)
    is_value = re.fullmatch(r"--\w[\w-]*|-C|chdir", before[-1])
    return not is_value and "echo" not in before and has_flag


def _with_streams(arguments: Sequence[str], simple: SimpleCommand) -> list[str]:
    """The arguments, with each "-" replaced by the file or the pipe that it stands for."""
    streams = [simple.stdout if each == "-o" else simple.stdin for each in ["", *arguments]]
    pairs = zip(arguments, streams, strict=False)
    return [stream if word == "-" and stream else word for word, stream in pairs]
