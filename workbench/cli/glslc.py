"""The command `glslc`, which compiles through the cache and records how it was called."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from workbench.compiler.commands.command_line import CommandLine
from workbench.compiler.commands.flags import parse_command
from workbench.compiler.dialects import beyond_glslc
from workbench.compiler.requests import KNOWN_FAULT
from workbench.compiler.stages import other_stages_of
from workbench.errors import CompileError, SetupError, WorkbenchError
from workbench.shader.building import built
from workbench.shader.kernel import Kernel
from workbench.shader.recipes import command_recipe
from workbench.system.files import user_path
from workbench.system.libraries import ZEROED_MEMORY
from workbench.system.processes import join_command
from workbench.toolchain.search import compiler_parts

RECORD = "workbench-commands.txt"
_HANDED_ON = "WORKBENCH_GLSLC_HANDED_ON"
"""Set for the real glslc, in case what goes by that name is this command again."""


def stand_in(arguments: Sequence[str]) -> int:
    """Do what glslc would, and give its exit status. It prints only errors and warnings."""
    order = parse_command("glslc", arguments)
    try:
        if _HANDED_ON in os.environ:
            raise SetupError("What goes by the name glslc is this command. Run `workbench setup`.")
        if order.makes_spirv and order.sources and order.output != "-":
            _record(order, arguments)
        if lack := _lack(order):
            _refuse_known_faults(order)
            return _hand_on(arguments, lack)
        return _compile(order, arguments)
    except (WorkbenchError, OSError) as fault:
        print(f"workbench glslc: {fault}", file=sys.stderr)
        return 1


def _record(order: CommandLine, arguments: Sequence[str]) -> None:
    """Append the command to the record, in one write, so a parallel build's lines stay whole."""
    named = os.environ.get("WORKBENCH_COMMANDS")
    path = user_path(named) if named else Path(order.output or "a.spv").with_name(RECORD)
    if not named and Path(order.output or "").is_char_device():
        return
    line = f"cd {join_command([os.getcwd()])} && {join_command(['glslc', *arguments])}\n"
    with open(path, "ab", buffering=0) as file:
        file.write(os.fsencode(line))


def _lack(order: CommandLine) -> str:
    """What keeps the cache from giving the very file that glslc would."""
    if order.refused:
        return ", ".join(order.refused)
    if not order.makes_spirv or len(order.sources) != 1 or order.output is None:
        return "a call without one source and one -o"
    if order.aside.get("-mfmt", "bin") != "bin":
        return "-mfmt"
    if "-g" in order.flags:
        return "-g"
    is_stated = order.stage is not None or order.sources[0].endswith(".comp")
    return "" if is_stated and not other_stages_of(order) else "a source that is not called compute"


def _refuse_known_faults(order: CommandLine) -> None:
    """Raise if glslc would miscompile a compute shader. Any other error is left for it to tell."""
    for source in order.sources if order.makes_spirv else ():
        single = replace(order, sources=[source])
        try:
            if not other_stages_of(single):
                built(Kernel, command_recipe(single, Path(source).stem))
        except WorkbenchError as fault:
            if KNOWN_FAULT in str(fault):
                raise


def _hand_on(arguments: Sequence[str], lack: str) -> int:
    if not (programs := compiler_parts().glslc):
        raise SetupError(f"{lack} needs the real glslc, which is missing. Run `workbench setup`.")
    environment = os.environ | ZEROED_MEMORY | {_HANDED_ON: "1"}
    return subprocess.call([programs[0], *arguments], env=environment)


def _compile(order: CommandLine, arguments: Sequence[str]) -> int:
    assert order.output is not None
    recipe = command_recipe(order, Path(order.output).stem)
    if isinstance(recipe.content, bytes):
        return _hand_on(arguments, "a source that is no text")
    build = built(Kernel, recipe).build
    assert build.sources is not None
    if unfit := beyond_glslc(build.sources):
        return _hand_on(arguments, unfit[0])
    if build.warnings and "-w" not in order.aside:
        if "-Werror" in order.aside:
            raise CompileError(f"{build.warnings}Warnings are errors, because of -Werror.")
        print(build.warnings, end="", file=sys.stderr)
    if order.output == "-":
        sys.stdout.buffer.write(build.spirv)
    else:
        Path(order.output).write_bytes(build.spirv)
    if "-MD" in order.aside:
        _write_dependencies(order, build.sources.names)
    return 0


def _write_dependencies(order: CommandLine, files: Sequence[str]) -> None:
    """Write the rule for make that -MD asks for."""
    escaped = " ".join(each.replace(" ", "\\ ") for each in files)
    rule = f"{order.aside.get('-MT', order.output)}: {escaped}\n"
    Path(order.aside.get("-MF", f"{order.output}.d")).write_bytes(os.fsencode(rule))
