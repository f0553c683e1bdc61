"""Building the agent into the cache, once for each kind of machine and version of its source."""

import hashlib
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from workbench.errors import SetupError, UnsupportedError
from workbench.system.files import user_path
from workbench.system.host import PROCESSOR
from workbench.system.paths import cache_dir
from workbench.system.processes import run_captured, split_command
from workbench.system.writing import write_atomically
from workbench.toolchain import search

_SOURCE = Path(__file__).with_name("agent.c")
_FLAGS = ("-std=gnu11", "-O2", "-s", "-fPIE", "-pie")
# Before glibc 2.34, threads and dlopen were libraries of their own.
_FOR_GLIBC = ("-Wl,--wrap=__libc_start_main,--no-as-needed", "-l:libdl.so.2", "-l:libpthread.so.0")
_FOR_ANDROID = ("-Wl,-z,max-page-size=16384", "-ldl")
_ANDROID_API = 28
"""Android 9, the first with Vulkan 1.1."""
_WAYS_TO_A_COMPILER = {
    "aarch64": "Run `workbench setup --arm64`, or install aarch64-linux-gnu-gcc.",
    "x86_64": "Install x86_64-linux-gnu-gcc.",
}


class Machine(NamedTuple):
    system: str
    """"Linux" or "Android" where the agent can run."""
    processor: str
    """As `uname -m` says."""


def built_agent(machine: Machine) -> bytes:
    """The agent's executable."""
    if machine.system not in ("Linux", "Android") or machine.processor not in _WAYS_TO_A_COMPILER:
        raise UnsupportedError(
            f"The device runs {machine.system} on {machine.processor}. "
            "The agent needs Linux or Android, on x86-64 or 64-bit Arm."
        )
    inputs = _SOURCE.read_bytes(), Path(__file__).read_bytes(), os.fsencode(os.getenv("CC", ""))
    version = hashlib.sha256(b"".join(inputs)).hexdigest()[:16]
    path = cache_dir() / "agent" / f"{machine.system}-{machine.processor}-{version}".lower()
    try:
        if not path.is_file():
            write_atomically(path, _compiled(machine))
        return path.read_bytes()
    except OSError as fault:
        raise SetupError(f"Cannot build the agent in {path.parent}: {fault}.") from None


def _compiled(machine: Machine) -> bytes:
    is_android = machine.system == "Android"
    compiler = (_android_compiler if is_android else _linux_compiler)(machine.processor)
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch, "agent")
        libraries = _FOR_ANDROID if is_android else _FOR_GLIBC
        command = [*compiler, *_FLAGS, str(_SOURCE), "-o", str(made), *libraries]
        done = run_captured(command)
        if done.returncode:
            raise SetupError(f"The agent did not compile with {compiler[0]}:\n{done.stderr[:3000]}")
        return made.read_bytes()


def _linux_compiler(processor: str) -> list[str]:
    if command := search.c_compiler_for(processor):
        return split_command(command)
    way_out = _WAYS_TO_A_COMPILER[processor]
    if processor == PROCESSOR:
        way_out = "Run `workbench setup`."
    raise SetupError(f"Building the agent needs a C compiler for {processor} Linux. {way_out}")


def _android_compiler(processor: str) -> list[str]:
    if not (ndk := os.environ.get("ANDROID_NDK_HOME")):
        raise SetupError(
            "Building the agent for Android needs the NDK. Set ANDROID_NDK_HOME to its folder."
        )
    inside = "toolchains/llvm/prebuilt/*/bin/clang"
    for clang in sorted(user_path(ndk).glob(inside)):
        return [str(clang), f"--target={processor}-linux-android{_ANDROID_API}"]
    raise SetupError(
        f"ANDROID_NDK_HOME is {ndk}, which has no {inside}. Set it to an NDK's folder."
    )
