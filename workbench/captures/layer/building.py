"""Building the layer into the cache, once for each version of its source and headers."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from workbench.captures.layer.generating import Generator
from workbench.captures.layer.naming import names_source
from workbench.errors import SetupError
from workbench.system.host import PROCESSOR, cores
from workbench.system.libraries import LAYER_FLAGS, SHARED_FLAGS, library_file
from workbench.system.paths import cache_dir
from workbench.system.processes import split_command
from workbench.system.writing import make_link
from workbench.toolchain import search

NAME = "VK_LAYER_WORKBENCH_capture"
MANIFESTS = "vulkan/explicit_layer.d"
"""Where the loader looks inside a data folder."""

_HERE = Path(__file__).parent
_LIBRARY = library_file("workbench_capture")
_COMPILING = ("-std=c++17", "-O2", "-fPIC", "-pthread", "-fvisibility=hidden")
# It stays loaded, since it has a handler that runs at exit.
_LINKING = (*SHARED_FLAGS, *LAYER_FLAGS)
# So it brings no C++ runtime into the program that a driver would then find too old.
_STANDING_ALONE = ("-static-libstdc++", "-static-libgcc")


def built_layer() -> Path:
    """The data folder that holds the layer and its manifest."""
    if (headers := search.vulkan_headers()) is None:
        raise _missing("Vulkan's headers")
    sources = [*sorted((_HERE / "source").iterdir()), *sorted(_HERE.glob("*.py"))]
    sources.append(headers / search.CORE_HEADER)
    inputs = [*(each.read_bytes() for each in sources), " ".join(_LINKING).encode()]
    version = hashlib.sha256(b"".join(inputs)).hexdigest()[:16]
    folder = cache_dir() / "layer" / f"{PROCESSOR}-{version}"
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                _build_into(folder, headers)
    except OSError as fault:
        raise SetupError(f"Cannot build the capture layer in {folder.parent}: {fault}.") from None
    return folder


def _missing(what: str) -> SetupError:
    return SetupError(f"Capturing needs {what}. Run `workbench setup`.")


def _build_into(folder: Path, headers: Path) -> None:
    if (compiler := search.cxx_compiler()) is None:
        raise _missing("a C++ compiler")
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        work, made = Path(scratch), Path(scratch, "made")
        (made / MANIFESTS).mkdir(parents=True)
        generator = Generator(headers / search.REGISTRY, headers / search.CORE_HEADER)
        (work / "table.h").write_text(generator.table())
        (work / "commands.cpp").write_text(generator.commands())
        names = names_source(headers / search.REGISTRY, headers / search.CORE_HEADER)
        (work / "names.cpp").write_text(names)
        # Only Vulkan's own, since the rest of a prefix may be at odds with the compiler's.
        for name in ("vulkan", "vk_video"):
            make_link(work / name, headers / "include" / name)
        _compile(split_command(compiler), work)
        shutil.move(work / _LIBRARY, made / _LIBRARY)
        (made / MANIFESTS / f"{NAME}.json").write_text(json.dumps(_manifest()))
        made.rename(folder)


def _compile(compiler: list[str], work: Path) -> None:
    def run(*words: str | os.PathLike[str]) -> str:
        """What the compiler said, if it failed."""
        done = subprocess.run([*compiler, *words], cwd=work, capture_output=True, text=True)
        return f"{done.stderr}\n" if done.returncode else ""

    source = _HERE / "source"
    # As one unit: apart, each file would compile the same headers and templates again.
    includes = (f'#include "{each.name}"\n' for each in sorted(source.glob("*.cpp")))
    (work / "layer.cpp").write_text("".join(includes))
    files = [work / "layer.cpp", work / "commands.cpp", work / "names.cpp"]
    with ThreadPoolExecutor(cores()) as threads:
        said = "".join(threads.map(lambda f: run(*_COMPILING, "-I.", "-I", source, "-c", f), files))
    link = (*_LINKING, *(f"{each.stem}.o" for each in files), "-o", _LIBRARY)
    # Some distributions ship the static C++ runtime apart.
    if said := said or (run(*link, *_STANDING_ALONE) and run(*link)):
        raise SetupError(f"The capture layer did not compile with {compiler[0]}:\n{said[:3000]}")


def _manifest() -> dict[str, object]:
    layer = {
        "name": NAME,
        "type": "GLOBAL",
        "library_path": f"../../{_LIBRARY}",
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "Shader Workbench's capture of compute dispatches",
    }
    return {"file_format_version": "1.1.2", "layer": layer}
