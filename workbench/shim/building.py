"""Building the shared library, which embeds this very Python and its packages."""

import contextlib
import io
import json
import os
import re
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path
from string import Template

from workbench import keys
from workbench.errors import SetupError
from workbench.shim.calls import CODES
from workbench.system.libraries import SHARED_FLAGS, library_file, linking_with
from workbench.system.paths import import_path
from workbench.system.processes import run_captured, split_command
from workbench.system.writing import write_atomically

_HERE = Path(__file__).parent
_BACKENDS = (keys.COMPILER, keys.VULKAN, keys.PROFILER)
_START = """
import sys
sys.executable, sys.path[:] = {executable!r}, {path!r}
from _workbench_shim import ffi
from workbench.shim.calls import attach
attach(ffi)
"""


def header() -> str:
    names = {name: value for name, value in vars(keys).items() if name.isupper()}
    lines = [
        f'#define WB_{"BACKEND" if v in _BACKENDS else "KEY"}_{n} "{v}"' for n, v in names.items()
    ]
    lines += [
        "",
        "enum wb_code {",
        *(f"    WB_{name} = {i}," for i, name in enumerate(CODES)),
        "};",
    ]
    return Template((_HERE / "workbench.h.in").read_text()).substitute(constants="\n".join(lines))


def _python_flags() -> list[str]:
    variable = sysconfig.get_config_var
    include, name = sysconfig.get_path("include"), f"python{variable('LDVERSION')}"
    folders = [variable("LIBDIR"), str(Path(sys.base_prefix) / "lib"), variable("LIBPL")]
    folder = next((each for each in folders if Path(each, library_file(name)).exists()), None)
    if folder is None or not Path(include, "Python.h").is_file():
        raise SetupError(
            f"The shim needs Python's headers and lib{name} as a shared library. "
            "On Debian and Ubuntu: apt-get install python3-dev"
        )
    return [f"-I{include}", *linking_with(name, folder)]


def build_shim(folder: Path) -> list[Path]:
    """Write libworkbench and workbench.h."""
    from cffi import FFI

    compiler = split_command(os.environ.get("CC", "cc"))
    if not shutil.which(compiler[0]):
        raise SetupError(f"The shim needs a C compiler, and {compiler[0]} was not found. Set CC.")
    source = (_HERE / "exports.c.in").read_text()
    ffi = FFI()
    declared = re.findall(r"^static (.*wb_python_.*;)$", source, re.MULTILINE)
    ffi.cdef("".join(f'extern "Python" {each}' for each in declared))
    ffi.embedding_init_code(_START.format(executable=sys.executable, path=import_path()))
    ffi.set_source(
        "_workbench_shim", source.replace("$python", json.dumps(sys.executable, ensure_ascii=False))
    )
    library = library_file("workbench")
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        (work / "workbench.h").write_text(header())
        with contextlib.redirect_stdout(io.StringIO()):
            ffi.emit_c_code(str(work / "shim.c"))
        command = [*compiler, *SHARED_FLAGS, "shim.c", "-o", library, *_python_flags()]
        done = run_captured(command, cwd=work)
        if done.returncode:
            raise SetupError(f"The shim did not compile:\n{done.stderr[-1500:]}")
        try:
            for name in (library, "workbench.h"):
                write_atomically(folder / name, (work / name).read_bytes())
        except OSError as fault:
            raise SetupError(f"Cannot write to {folder}: {fault.strerror}.") from None
    return [folder / library, folder / "workbench.h"]
