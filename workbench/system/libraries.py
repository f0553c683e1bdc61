"""Native libraries and programs: their names and places, and loading and linking them."""

import ctypes
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from workbench.system.host import PROCESSOR

SYSTEM_PREFIXES = ("/usr/local", "/usr", "/opt/homebrew")
CONDA_PLATFORM = f"linux-{'aarch64' if PROCESSOR == 'aarch64' else '64'}"
CONDA_CXX = f"{PROCESSOR}-conda-linux-gnu-g++"
SHARED_FLAGS = ("-shared", "-fPIC", "-pthread")
"""What makes a C or C++ compiler build a shared library."""
LAYER_FLAGS = ("-Wl,-z,nodelete", "-Wl,--exclude-libs,ALL", "-Wl,-Bsymbolic")
"""For a library in another's program: it keeps its symbols to itself, and is never unloaded."""
ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}
"""The environment in which threads reserve no address space for heaps of their own."""
ZEROED_MEMORY = {"MALLOC_PERTURB_": "255"}
"""The environment that does for a whole program what `zeroed_memory` does for a block."""

_M_PERTURB = -6
_libc = ctypes.CDLL(None)
_mallopt = getattr(_libc, "mallopt", lambda *_: None)  # Only glibc has it.


def library_file(name: str, major: int | None = None) -> str:
    """The file name of a shared library: libvulkan.so.1 on Linux, for "vulkan" and 1."""
    version = "" if major is None else f".{major}"
    return f"lib{name}{version}.dylib" if sys.platform == "darwin" else f"lib{name}.so{version}"


def library_dirs(prefixes: Sequence[Path]) -> list[Path]:
    """The prefixes' folders of libraries, and then those that the environment names."""
    inside = (f"lib/{PROCESSOR}-linux-gnu", "lib64", "lib")
    named = [Path(each) for each in os.environ.get("LD_LIBRARY_PATH", "").split(":") if each]
    return [prefix / each for prefix in prefixes for each in inside] + named


def program_in(prefix: Path, name: str) -> str:
    """The path that a program has in a prefix, or in a virtual environment."""
    return str(prefix / "bin" / name)


def linking_with(name: str, folder: str) -> list[str]:
    """The linker's flags for a library that is to be found in `folder` at run time too."""
    return [f"-L{folder}", f"-Wl,-rpath,{folder}", f"-l{name}", "-ldl"]


def preload(*paths: str | Path) -> None:
    """Load the first of these that can be, so that whoever asks for its bare name gets it."""
    for path in paths:
        with suppress(OSError):
            ctypes.CDLL(str(path))
            return


def python_with(
    folder: str | None, preloaded: Sequence[str], loader: str | None
) -> tuple[list[str], dict[str, str]]:
    """The command and the variables of a Python that looks for libraries in `folder` first.

    `preloaded` come before all others. `loader` is the dynamic loader of another glibc to use.
    """
    python, environment = [sys.executable], {}
    folders = [each for each in (folder, os.environ.get("LD_LIBRARY_PATH")) if each]
    if folder:
        environment["LD_LIBRARY_PATH"] = ":".join(folders)
    if loader:
        # As flags, so that a program which the driver starts keeps the machine's own glibc.
        search = ":".join([os.path.dirname(loader), *folders])
        python = [loader, "--library-path", search, "--preload", ":".join(preloaded)]
        python += ["--argv0", sys.executable, os.path.realpath(sys.executable)]
    elif preloaded:
        environment["LD_PRELOAD"] = ":".join(preloaded)
    return python, environment


def flush_c_streams() -> None:
    """Write out what native code has printed."""
    _libc.fflush(None)


@contextmanager
def zeroed_memory() -> Iterator[None]:
    """Within the block, `malloc` fills new memory with zeros."""
    _mallopt(_M_PERTURB, 0xFF)  # It is filled with the complement.
    try:
        yield
    finally:
        _mallopt(_M_PERTURB, 0)
