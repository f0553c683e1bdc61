"""Building those of Mesa's drivers and shims that Debian does not ship for this processor."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from workbench.errors import SetupError
from workbench.system import apt
from workbench.system.host import IS_LINUX
from workbench.system.paths import cache_dir
from workbench.system.processes import run_captured
from workbench.toolchain import mesa, search
from workbench.toolchain.installing import Say, new_version


class MesaBuild(NamedTuple):
    name: str
    """Of its folder in the cache, and of its lock."""
    title: str
    options: tuple[str, ...]
    products: tuple[str, ...]
    libraries: tuple[str, ...] = ("libdrm", "zlib")

    @property
    def folder(self) -> Path:
        return cache_dir() / self.name / "current"


TURNIP = MesaBuild(
    "turnip",
    "Turnip",
    ("-Dvulkan-drivers=freedreno", "-Dtools=drm-shim", "-Dexpat=disabled"),
    (
        "src/freedreno/vulkan/libvulkan_freedreno.so",
        "src/freedreno/drm-shim/libfreedreno_noop_drm_shim.so",
    ),
)
PANVK = MesaBuild(
    "panvk",
    "PanVK",
    ("-Dvulkan-drivers=panfrost", "-Dtools=drm-shim", "-Dexpat=disabled"),
    (
        "src/panfrost/vulkan/libvulkan_panfrost.so",
        "src/panfrost/drm-shim/libpanfrost_noop_drm_shim.so",
    ),
)
INTEL_SHIM = MesaBuild(
    "intel-shim",
    "Intel's shim",
    ("-Dvulkan-drivers=", "-Dtools=drm-shim,intel"),
    ("src/intel/tools/libintel_noop_drm_shim.so",),
    ("libdrm", "zlib", "expat"),
)

_DISABLED = "gles1 gles2 egl gbm glx llvm zstd xmlconfig valgrind libunwind lmsensors"
_OPTIONS = [
    "--buildtype=release",
    "--wrap-mode=nodownload",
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
_LIBRARIES = {"libdrm": "libdrm-dev", "zlib": "zlib1g-dev", "expat": "libexpat1-dev"}
_PYTHON_TOOLS = ("meson", "ninja", "mako", "pyyaml", "packaging")


def missing_tools(wanted: MesaBuild) -> list[str]:
    """The Debian packages that the build needs and this machine lacks."""
    missing = [package for name, package in _PROGRAMS.items() if not shutil.which(name)]
    for name in wanted.libraries:
        if "pkg-config" in missing or run_captured(["pkg-config", "--exists", name]).returncode:
            missing.append(_LIBRARIES[name])
    return missing if search.programs("glslangValidator") else [*missing, "glslang-tools"]


def build(wanted: MesaBuild, source: Path | None, mirror: str | None, say: Say) -> None:
    """Compile a part of Mesa into the cache. Hold its `setup_lock`."""
    from workbench.toolchain import mesa_source

    if not IS_LINUX:
        raise SetupError(f"{wanted.title} builds only on Linux.")
    if missing := missing_tools(wanted):
        raise SetupError(
            f"Building {wanted.title} needs {', '.join(missing)}. On Debian and Ubuntu: "
            f"{apt.apt_advice(*missing)}"
        )
    archive = mesa_source.tarball(source, mirror, say)
    with new_version(wanted.folder) as folder, tempfile.TemporaryDirectory(dir=folder) as scratch:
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
        say(f"Configuring and building {wanted.title} ...")
        _run([str(tools / "meson"), "setup", "build", *_OPTIONS, *wanted.options], tree, path)
        _run([str(tools / "ninja"), "-C", "build", *wanted.products], tree, path, wanted.title)
        for product in wanted.products:
            shutil.copy(tree / "build" / product, folder)
        for library in folder.glob("libvulkan_*.so"):
            mesa.write_manifest(library, folder)


def _run(command: list[str], folder: Path, path: str, title: str = "") -> None:
    """Run one step, showing ninja's progress and keeping the rest for a failure."""
    from tqdm import tqdm

    said = []
    bar = None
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
                    total=int(step[2]), desc=title, mininterval=pause, maxinterval=pause
                )
                bar.update(int(step[1]) - bar.n)
    if bar is not None:
        bar.close()
    if process.returncode:
        raise SetupError(f"{Path(command[0]).name} failed:\n{''.join(said[-25:])}")
