"""The variants that a project's build makes of its shaders."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import NamedTuple

from workbench.compiler.commands.command_line import CommandLine
from workbench.compiler.commands.flags import parse_command
from workbench.compiler.stages import other_stages_of, why_skipped
from workbench.errors import RegistryError
from workbench.registries.discovery import transcripts
from workbench.registries.discovery.candidates import PathIndex, files_under, whole_path
from workbench.registries.discovery.listings import Folder, Listed
from workbench.registries.discovery.shell import PIPE
from workbench.results.skipping import skipped_in_words

_DXC_PATHS = re.compile(r"[-/](F[a-z]+|I|D)")
"""The flags of dxc whose value may look like a source."""
_MOST_NAMED = 3
_NO_PLAIN_CALL = "no plain call of a compiler; record the build with workbench-glslc"


class _Artifact(NamedTuple):
    """What was last written to one file. The order has one source, and whole paths."""

    order: CommandLine
    fault: str | None
    serial: int
    """The number of the command that wrote it."""


def scan_build(root: Path, commands: Path) -> Folder:
    """List the shaders that a file of commands makes. They ran in `root`, unless it says where."""
    build = _BuildReplay(root)
    for command in transcripts.commands_in(commands, str(root)):
        build.follow(command)
    skipped = {os.path.relpath(path, root): why for path, why in sorted(build.others.items())}
    skipped |= build.unread
    named = _named({k: v for k, v in build.artifacts.items() if PIPE not in k})
    if skipped and not named:
        raise RegistryError(
            " ".join([f"{commands} makes no compute shader.", *skipped_in_words(skipped)])
        )
    if not named:
        raise RegistryError(
            f"{commands} has no glslc, glslangValidator or slangc command that makes SPIR-V of a "
            "compute shader. A build log must show whole commands, as `ninja -v` and `make "
            "VERBOSE=1` do. If a generator calls glslc itself, give it workbench-glslc instead."
        )
    shaders = tuple(
        Listed(
            name,
            Path(order.sources[0]),
            order=order,
            fault=fault,
            origin=os.path.relpath(output, root),
        )
        for name, output in named.items()
        for order, fault, _ in [build.artifacts[output]]
    )
    sources = {each.path for each in shaders}
    outside = [each for each in sources if not each.resolve().is_relative_to(root)]
    counts = {
        "Left out, as no compute shaders": len(build.others),
        "Sources that are not where the commands say, but in this folder": len(build.moved),
        "Sources outside this folder": len(outside),
    }
    notes = [f"{what}: {count:,}." for what, count in counts.items() if count]
    if faults := [each.fault for each in shaders if each.fault]:
        notes.append(f"Refused: {len(faults):,}. {faults[0]}")
    return Folder(shaders, {}, tuple(notes), skipped)


class _BuildReplay:
    """What a build's commands would leave behind."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.artifacts: dict[str, _Artifact] = {}
        self.others: dict[str, str] = {}
        """The sources of other stages, each with why it is skipped."""
        self.unread: dict[str, str] = {}
        """Why each command that cannot be followed is skipped, by its files or its place."""
        self.moved: set[Path] = set()
        self._files = cache(partial(files_under, str(root)))
        self._outputs = PathIndex()
        self._other_outputs: set[str] = set()
        """The file names of the other stages' modules."""
        self._serial = 0

    def follow(self, command: transcripts.Command) -> None:
        self._serial += 1
        if command.program == transcripts.UNREAD:
            self.unread[command.place] = _NO_PLAIN_CALL
            return
        if command.program in (transcripts.MOVES, transcripts.COPIES):
            self._file(command)
            return
        if command.program == transcripts.DXC:
            self._skip_dxc(command)
            return
        order = parse_command(command.program, command.arguments)
        if order.output in ("-", os.devnull) or not order.makes_spirv:
            return
        if order.program == "spirv-opt":
            self._optimise(order, command)
            return
        if not order.sources and (order.output is not None or "-" in order.refused):
            self.unread[command.place] = "a command that names no source file"
        if len(order.sources) > 1 and (order.output is not None or order.program == "slangc"):
            # After a flag that is not known, these may be its values.
            files = [each for each in order.sources if PurePath(each).suffix] or order.sources
            order = replace(order, sources=files[:1], refused=order.refused or ["several sources"])
        for source in order.sources:
            self._compile(replace(order, sources=[source]), command)

    def _skip_dxc(self, command: transcripts.Command) -> None:
        pairs = list(zip(["", *command.arguments], command.arguments, strict=False))
        outputs = [word for flag, word in pairs if flag in ("-Fo", "/Fo")]
        sources = [
            word
            for flag, word in pairs
            if PurePath(word).suffix and not (word.startswith("-") or _DXC_PATHS.fullmatch(flag))
        ]
        if sources:
            name = " to ".join([sources[-1], *outputs[-1:]])
            self.unread[name] = "dxc's commands are not read; load the .spv file that it makes"

    def _write(self, output: str, order: CommandLine, fault: str | None) -> None:
        self.artifacts[output] = _Artifact(order, fault, self._serial)
        self._outputs.add(output)

    def _sources_for(self, command: transcripts.Command, path: str) -> dict[str, str]:
        """The first few files that a command's path may mean, each with its working folder."""
        found: dict[str, str] = {}
        folders = command.folders
        for directory in chain(folders.likeliest(), folders.rest(path, self._files)):
            if (source := whole_path(directory, path)) not in found and os.path.isfile(source):
                found[source] = directory
                if len(found) == _MOST_NAMED:
                    break
        return found

    def _namesakes_of(self, source: str) -> Iterator[str]:
        name = os.path.basename(source)
        return (os.path.join(each, name) for each in self._files().heads_of(name))

    def _compile(self, order: CommandLine, command: transcripts.Command) -> None:
        sources = self._sources_for(command, order.sources[0])
        found, rivals = list(sources), _parallel_folders(order, command)
        by_headers = _by_include_folders(order, rivals)
        if by_headers:
            directory = next(iter(by_headers.values()))
        elif found:
            directory = sources[found[0]]
        elif os.path.isabs(order.sources[0]):
            directory = command.folders.likeliest()[0]
        else:
            directory = command.folders.presumed
        source = whole_path(directory, order.sources[0])
        folders = [whole_path(directory, each) for each in order.include_dirs]
        placed, fault = self._within(replace(order, sources=[source], include_dirs=folders))
        if not found and "$" in directory.removeprefix(str(self._root)):
            found = list(islice(self._namesakes_of(source), _MOST_NAMED))
        output = whole_path(directory, order.output or f"{os.path.splitext(source)[0]}.spv")
        earlier = self.artifacts.get(output)
        if command.is_conditional:
            fault = "this runs only under a condition. Load a log of the script's run instead."
        elif len(found) > 1:
            fault = _ambiguity(f"compiles {' or '.join(found)}")
        elif len(by_headers) > 1:
            fault = _ambiguity(f"takes its includes from {' or '.join(by_headers)}")
        elif earlier and len({whole_path(each, order.output or output) for each in rivals}) > 1:
            is_repeat = earlier.order == placed
            fault = (
                earlier.fault if is_repeat else _ambiguity(f"overwrites {output}, or a namesake")
            )
        if stages := other_stages_of(placed):
            self.others[placed.sources[0]] = why_skipped(stages)
            self._other_outputs.add(os.path.basename(output))
        else:
            fault = _refusal(order, command) or (fault and f"{command.place}: {fault}")
            self._write(output, placed, fault)

    def _within(self, order: CommandLine) -> tuple[CommandLine, str | None]:
        """Point an order at this folder's files, if it is from another machine or folder."""
        source, root = Path(order.sources[0]), self._root
        is_here = source.parent.is_dir()
        if is_here and source.resolve().is_relative_to(root):
            return order, None
        tails = (Path(*source.parts[start:]) for start in range(1, len(source.parts)))
        if (tail := next((each for each in tails if (root / each).is_file()), None)) is None:
            return order, None
        if is_here:
            return order, (
                f"this compiles {source}, and not its namesake {root / tail}. Load a folder that "
                "holds the first, or record the commands again for the second."
            )
        self.moved.add(source)
        old_root = source.parents[len(tail.parts) - 1]
        folders = [
            each if os.path.isdir(each) else whole_path(str(root), os.path.relpath(each, old_root))
            for each in order.include_dirs
        ]
        return replace(order, sources=[str(root / tail)], include_dirs=folders), None

    def _input_of(self, command: transcripts.Command, path: str) -> tuple[str, str] | None:
        """The earlier output that a command reads, and the folder that the command ran in.

        Of several that it may mean, that is the one written last.
        """
        near = {whole_path(each, path): each for each in reversed(command.folders.likeliest())}
        if written := near.keys() & self.artifacts.keys():
            latest = max(written, key=lambda each: self.artifacts[each].serial)
            return latest, near[latest]
        rest = command.folders.rest(path, lambda: self._outputs)
        places = ((whole_path(each, path), each) for each in rest)
        return next((each for each in places if each[0] in self.artifacts), None)

    def _optimise(self, order: CommandLine, command: transcripts.Command) -> None:
        inputs = (self._input_of(command, each) for each in order.sources)
        if order.output is None:
            return
        if (found := next(filter(None, inputs), None)) is None:
            if self._other_outputs.isdisjoint(map(os.path.basename, order.sources)):
                self.unread[command.place] = "spirv-opt on a module that no earlier command makes"
            return
        before, fault, _ = self.artifacts[found[0]]
        if len(order.sources) > 1:
            order.refused += ["several inputs"]
        after = replace(before, passes=[*before.passes, *filter(None, order.passes)])
        self._write(whole_path(found[1], order.output), after, fault or _refusal(order, command))

    def _file(self, command: transcripts.Command) -> None:
        """Follow a module that is moved or copied to another name, but not into a folder."""
        if len(command.arguments) != 2 or not PurePath(command.arguments[1]).suffix:
            return
        if found := self._input_of(command, command.arguments[0]):
            order, fault, _ = self.artifacts[found[0]]
            if command.program == transcripts.MOVES:
                del self.artifacts[found[0]]
            self._write(whole_path(found[1], command.arguments[1]), order, fault)


def _parallel_folders(order: CommandLine, command: transcripts.Command) -> list[str]:
    """The folders of parallel makes from which the command would find its source."""
    folders = command.folders.likeliest() if command.folders.is_parallel else []
    return [each for each in folders if os.path.isfile(whole_path(each, order.sources[0]))]


def _by_include_folders(order: CommandLine, folders: list[str]) -> dict[str, str]:
    """One of `folders` for each set of include folders that the order's -I flags find from them."""
    relative = [each for each in order.include_dirs if not os.path.isabs(each)]
    found: dict[str, str] = {}
    for folder in folders:
        if existing := list(filter(os.path.isdir, (whole_path(folder, each) for each in relative))):
            found.setdefault(" and ".join(existing), folder)
    return found


def _ambiguity(doubt: str) -> str:
    return (
        f"the log does not say whether this {doubt}. Give whole paths, or record the commands "
        "with workbench-glslc."
    )


def _refusal(order: CommandLine, command: transcripts.Command) -> str | None:
    if not order.refused:
        return None
    said = f"{command.place}: the workbench cannot honour {', '.join(order.refused)}"
    if re.search(r"[$`]", said.removeprefix(command.place)):
        return f"{said}, since it expands no variables. Write their values."
    return f"{said} of {order.program}. Take that out, or load the .spv file that the build made."


def _named(artifacts: dict[str, _Artifact]) -> dict[str, str]:
    """Each output by its name. Namesakes that differ take as much path as tells them apart."""
    by_stem: dict[str, list[str]] = defaultdict(list)
    for output in artifacts:
        by_stem[PurePath(output).stem].append(output)
    named = {}
    for stem, outputs in by_stem.items():
        orders = [replace(artifacts[each].order, output=None, aside={}) for each in outputs]
        if all(each == orders[0] for each in orders):
            named[stem] = outputs[-1]
            continue
        shared = os.path.commonpath(outputs)
        paths = [os.path.relpath(each, shared) for each in outputs]
        bare = [os.path.splitext(each)[0] for each in paths]
        names = bare if len(set(bare)) == len(bare) else paths
        named |= dict(zip(names, outputs, strict=True))
    return dict(sorted(named.items()))
