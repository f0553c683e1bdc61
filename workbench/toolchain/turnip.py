"""Building Mesa's Turnip driver and its drm-shim, which together compile for Adreno GPUs."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from workbench.model.errors import SetupError
from workbench.toolchain import search, system
from workbench.toolchain.installing import Say, new_version
from workbench.toolchain.paths import cache_dir

_DRIVER = "src/freedreno/vulkan/libvulkan_freedreno.so"
_SHIM = "src/freedreno/drm-shim/libfreedreno_noop_drm_shim.so"
_MANIFEST = "freedreno_icd.json"
_DISABLED = "gles1 gles2 egl gbm glx llvm zstd xmlconfig expat valgrind libunwind lmsensors"
_OPTIONS = [
    "--buildtype=release",
    "--wrap-mode=nodownload",
    "-Dvulkan-drivers=freedreno",
    "-Dtools=drm-shim",
    "-Dgallium-drivers=",
    "-Dplatforms=",
    "-Dopengl=false",
    "-Dshader-cache=disabled",
    *(f"-D{name}=disabled" for name in _DISABLED.split()),
]
# What must be there, with the Debian package that has it.
_PROGRAMS = {
    "cc": "gcc",
    "c++": "g++",
    "bison": "bison",
    "flex": "flex",
    "pkg-config": "pkg-config",
}
_LIBRARIES = {"libdrm": "libdrm-dev", "zlib": "zlib1g-dev"}
_PYTHON_TOOLS = ("meson", "ninja", "mako", "pyyaml", "packaging")


def _link() -> Path:
    return cache_dir() / "turnip" / "current"


def installed() -> tuple[str, str] | None:
    """The paths of the manifest and the shim, once they are built."""
    folder = _link().resolve()
    if not (folder / _MANIFEST).is_file():
        return None
    return str(folder / _MANIFEST), str(folder / Path(_SHIM).name)


def missing_tools() -> list[str]:
    """The Debian packages that the build needs and this machine lacks."""

    def has_library(name: str) -> bool:
        command = ["pkg-config", "--exists", name]
        return (
            bool(shutil.which(command[0])) and not subprocess.run(command, check=False).returncode
        )

    missing = [package for name, package in _PROGRAMS.items() if not shutil.which(name)]
    missing += [package for name, package in _LIBRARIES.items() if not has_library(name)]
    return missing + ["glslang-tools"] * (not search.programs("glslangValidator"))


def build(source: Path | None, say: Say) -> None:
    """Build into the cache. Hold `setup_lock`."""
    from workbench.toolchain import mesa_source

    if sys.platform != "linux":
        raise SetupError("Turnip and its shim build only on Linux.")
    archive = mesa_source.tarball(source, say)
    if (missing := missing_tools()) and system.can_install():
        say(f"Installing the build tools {', '.join(missing)} ...")
        system.apt_install(*missing)
    elif missing:
        raise SetupError(
            f"Building Turnip needs {', '.join(missing)}. On Debian and Ubuntu: "
            f"sudo apt-get install -y {' '.join(missing)}"
        )
    with new_version(_link()) as folder, tempfile.TemporaryDirectory(dir=folder) as scratch:
        work = Path(scratch)
        say("Unpacking Mesa, and fetching meson and ninja ...")
        with tarfile.open(archive) as tar:
            tar.extraction_filter = getattr(tarfile, "tar_filter", None)
            tar.extractall(work)
        tree, tools = work / f"mesa-{mesa_source.VERSION}", work / "tools" / "bin"
        glslang = Path(search.programs("glslangValidator")[0]).parent
        path = os.pathsep.join([str(tools), os.environ.get("PATH", ""), str(glslang)])
        _run([sys.executable, "-m", "venv", str(tools.parent)], work, path)
        _run([str(tools / "pip"), "install", "--quiet", *_PYTHON_TOOLS], work, path)
        say("Configuring and building Turnip ...")
        _run([str(tools / "meson"), "setup", "build", *_OPTIONS], tree, path)
        _run([str(tools / "ninja"), "-C", "build", _DRIVER, _SHIM], tree, path)
        for built in (_DRIVER, _SHIM):
            shutil.copy(tree / "build" / built, folder)
        driver = {"api_version": "1.3.0", "library_path": f"./{Path(_DRIVER).name}"}
        (folder / _MANIFEST).write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))


def _run(command: list[str], folder: Path, path: str) -> None:
    """Run one step, showing ninja's progress and keeping the rest for a failure."""
    from tqdm import tqdm

    said, bar = [], None
    environment = os.environ | {"PATH": path, "NINJA_STATUS": "[%f/%t] "}
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        for line in process.stdout or ():
            said.append(line)
            if step := re.match(r"\[(\d+)/(\d+)\]", line):
                pause = 0.2 if sys.stderr.isatty() else 30
                bar = bar or tqdm(
                    total=int(step[2]), desc="Turnip", mininterval=pause, maxinterval=pause
                )
                bar.update(int(step[1]) - bar.n)
    if bar is not None:
        bar.close()
    if process.returncode:
        raise SetupError(f"{Path(command[0]).name} failed:\n{''.join(said[-25:])}")
