"""The `glslc` program, for where libshaderc cannot be loaded."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from workbench.compiler.requests import CYCLE, REGISTER_SHIFTS, WIDENINGS, RejectedError, Unit
from workbench.errors import CrashError
from workbench.spirv.source_text import FLAT_INCLUDE, flat_name
from workbench.system.libraries import ZEROED_MEMORY
from workbench.system.processes import fatal_signal


def arguments(unit: Unit, level: tuple[str, ...]) -> list[str]:
    """The flags that make `glslc` compile as `unit` says."""
    words = ["-fshader-stage=compute", f"--target-env={unit.target_env}", *level]
    words += [f"-D{name}={value}" for name, value in glslang_macros(unit)]
    if unit.language == "hlsl":
        words += ["-x", "hlsl", f"-fentry-point={unit.entry or 'main'}"]
    words += switches(unit)
    return [*words, "-g"] if unit.debug else words


def glslang_macros(unit: Unit) -> list[tuple[str, str]]:
    """The unit's defines, and those that make `float16_t(x)` into `float16_t(float(x))`."""
    macros = list(unit.defines)
    for narrow in unit.widened:
        wide, narrow_vector, wide_vector = WIDENINGS[narrow]
        pairs = [(narrow, wide), *((narrow_vector + n, wide_vector + n) for n in "234")]
        macros += [(f"{name}(x)", f"{name}({through}(x))") for name, through in pairs]
    return macros


def switches(unit: Unit) -> list[str]:
    """The flags for the unit's bindings and dialect. libshaderc's options are set from them too."""
    words = []
    if unit.like_opengl or (unit.language == "hlsl" and not unit.commanded):
        words.append("-fauto-bind-uniforms")
    if unit.hlsl_16bit:
        words.append("-fhlsl-16bit-types")
    if unit.version:
        words.append(f"-std={unit.version}")
    if unit.shift_registers:
        words.append("-fhlsl-iomap")
        for kind, base in REGISTER_SHIFTS.items():
            words += [f"-f{kind}-binding-base", str(base)]
    if unit.commanded:
        words += [each for each in unit.commanded.flags if each != "-g"]
    return words


def run_tool(command: list[str], data: bytes = b"", cwd: str | None = None) -> tuple[bytes, str]:
    """A program's output and messages."""
    env = os.environ | ZEROED_MEMORY  # `shaderc.py` says why.
    done = subprocess.run(command, input=data, cwd=cwd, env=env, capture_output=True, check=False)
    messages = done.stderr.decode(errors="replace")
    if signal := fatal_signal(done.returncode):
        name = Path(command[0]).name
        raise CrashError(f"{name} crashed with {signal}. {messages[-300:]}")
    if done.returncode:
        raise RejectedError(messages or done.stdout.decode(errors="replace"))
    return done.stdout, messages


class Glslc:
    """Compiles with the `glslc` program. Raises `OSError` if it does not run."""

    def __init__(self, path: str) -> None:
        try:
            version = run_tool([path, "--version"])[0].decode().splitlines()[0]
        except (RejectedError, CrashError, IndexError) as fault:
            raise OSError(f"{path} does not run: {fault}") from None
        self.path = path
        self.name = f"glslc ({version})"

    def compile(self, unit: Unit, level: tuple[str, ...] = ()) -> tuple[bytes, str]:
        """The module and the warnings."""
        with tempfile.TemporaryDirectory(prefix="workbench-") as folder:
            _write(unit, Path(folder), 0, [0], set())
            command = [self.path, *arguments(unit, level), f"{flat_name(0)}.0", "-o", "-"]
            try:
                return run_tool(command, cwd=folder)
            except RejectedError as fault:
                cycle = re.search(rf"{CYCLE}( wb_source_\d+)+", fault.message.replace(" :", ":"))
                raise RejectedError(cycle[0] if cycle else fault.message) from None

    def preprocess(self, unit: Unit) -> str:
        return self.compile(unit, ("-E",))[0].decode(errors="replace")


def _write(unit: Unit, folder: Path, index: int, chain: list[int], done: set[str]) -> str:
    """Write a file once for each depth it is included at, since glslc has no limit of its own."""
    depth = len(chain) - 1
    name = f"{flat_name(index)}.{depth}"
    if name not in done:
        done.add(name)

        def include(found: re.Match[str]) -> str:
            child = int(found[1])
            return f'#include "{_write(unit, folder, child, [*chain, child], done)}"'

        if depth > unit.max_include_depth and index in chain[:-1]:
            start = depth - 1 - chain[:-1][::-1].index(index)
            text = f"#error {CYCLE} {' '.join(map(flat_name, chain[start:]))}\n"
        else:
            text = FLAT_INCLUDE.sub(include, unit.files[index])
        (folder / name).write_bytes(text.encode(errors="replace"))
    return name
