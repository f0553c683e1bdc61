"""Finding native parts on disk. Whether one works is only known once a worker loads it."""

import os
import re
import shutil
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from workbench.system.host import IS_LINUX, PROCESSOR
from workbench.system.libraries import (
    CONDA_CXX,
    SYSTEM_PREFIXES,
    library_dirs,
    library_file,
    preload,
    program_in,
)
from workbench.system.paths import cache_dir
from workbench.system.processes import join_command

CORE_HEADER = "include/vulkan/vulkan_core.h"
REGISTRY = "share/vulkan/registry/vk.xml"


def managed_prefix() -> Path:
    """A link to the conda environment that `workbench setup` completed last."""
    return cache_dir() / "native" / "current"


def _prefixes() -> list[Path]:
    # Set-up fetches only what it could not use elsewhere, so its own prefix comes first.
    named = [os.environ.get("WORKBENCH_PREFIX"), managed_prefix()]
    named += [
        os.environ.get("VULKAN_SDK"),
        os.environ.get("CONDA_PREFIX"),
        sys.prefix,
        *SYSTEM_PREFIXES,
    ]
    return list(dict.fromkeys(Path(each).resolve() for each in named if each))


def libraries(*files: str) -> tuple[str, ...]:
    """The paths of the shared libraries with one of these file names, best first."""
    found = (folder / file for folder in library_dirs(_prefixes()) for file in files)
    return tuple({path.resolve(): str(path) for path in found if path.is_file()}.values())


def programs(name: str) -> tuple[str, ...]:
    """The programs called `name`, best first."""
    found = [program_in(each, name) for each in _prefixes() if str(each) not in SYSTEM_PREFIXES]
    found.append(shutil.which(name) or "")
    return tuple(dict.fromkeys(path for path in found if os.access(path, os.X_OK)))


def manifests(stem: str) -> list[Path]:
    """The manifests of the Mesa driver `stem` ("lvp", "radeon") for this processor."""
    names = (f"{stem}_icd.{PROCESSOR}.json", f"{stem}_icd.json")
    found = (prefix / "share/vulkan/icd.d" / name for prefix in _prefixes() for name in names)
    return [path for path in found if path.is_file()]


def private_lavapipe() -> Path | None:
    """The manifest of a lavapipe that the loader would not find by itself."""
    return next((p for p in manifests("lvp") if str(p.parents[3]) not in SYSTEM_PREFIXES), None)


def validation_layer_dirs() -> list[Path]:
    folders = (prefix / "share/vulkan/explicit_layer.d" for prefix in _prefixes())
    return [each for each in folders if (each / "VkLayer_khronos_validation.json").is_file()]


def vulkan_headers() -> Path | None:
    """The prefix with the newest headers of Vulkan 1.4 or later, and their registry."""

    def release(prefix: Path) -> int:
        text = (prefix / CORE_HEADER).read_text()
        found = re.search(r"#define VK_HEADER_VERSION (\d+)", text)
        return int(found[1]) if found and "VK_VERSION_1_4" in text else 0

    whole = (p for p in _prefixes() if (p / CORE_HEADER).is_file() and (p / REGISTRY).is_file())
    return max(filter(release, whole), key=release, default=None)


def cxx_compiler() -> str | None:
    """The command of a C++ compiler: CXX, the system's, or the one that set-up fetched."""
    names = ("c++", "g++", "clang++", CONDA_CXX)
    found = (join_command([path]) for name in names for path in programs(name))
    return os.environ.get("CXX") or next(found, None)


def c_compiler_for(processor: str) -> str | None:
    """The command of a C compiler that builds for Linux on that processor."""
    is_native = IS_LINUX and processor == PROCESSOR
    names = ["cc", "gcc", "clang"] if is_native else []
    names += [f"{processor}-linux-gnu-gcc", f"{processor}-conda-linux-gnu-gcc"]
    found = (join_command([path]) for name in names for path in programs(name))
    return (is_native and os.environ.get("CC")) or next(found, None)


def load_cxx_runtime() -> None:
    """Load the newest libstdc++. A process holds only one, which drivers and layers must accept."""

    def version(path: str) -> list[int]:
        return [int(part) for part in re.findall(r"\d+", Path(path).resolve().name)]

    preload(*sorted(libraries(library_file("stdc++", 6)), key=version, reverse=True)[:1])


def loaders() -> tuple[str, ...]:
    return libraries(library_file("vulkan", 1))


def fingerprint(*paths: str | Path) -> str:
    """A text that changes when any of these files does."""
    stats = [(str(path), os.stat(path)) for path in paths if os.path.exists(path)]
    return ";".join(f"{path}:{stat.st_size}:{stat.st_mtime_ns}" for path, stat in stats)


class CompilerParts(NamedTuple):
    """The candidates for each part of the compiler, best first."""

    shaderc: tuple[str, ...]
    glslc: tuple[str, ...]
    tools_library: tuple[str, ...]
    tools_programs: tuple[str, ...]
    """Paths of `spirv-opt`; `spirv-val` and `spirv-dis` lie beside it."""
    slang: tuple[str, ...]
    fingerprint: str


@cache
def compiler_parts() -> CompilerParts:
    shaderc = libraries(
        library_file("shaderc_shared"),
        library_file("shaderc_shared", 1),
        library_file("shaderc", 1),
    )
    shaderc = shaderc or libraries(library_file("shaderc"))
    glslc, tools = programs("glslc"), libraries(library_file("SPIRV-Tools-opt"))
    tool_programs = programs("spirv-opt")
    behind = libraries(library_file("glslang"), library_file("SPIRV-Tools"))
    slang = (
        *_in_package("slangpy", "libslang-compiler*"),
        *libraries(library_file("slang-compiler")),
    )
    stamp = fingerprint(*shaderc, *glslc, *tools, *tool_programs, *behind, *slang)
    return CompilerParts(shaderc, glslc, tools, tool_programs, slang, stamp)


def nvidia_disassembler() -> str | None:
    """The one from NVIDIA's wheel, or else from the CUDA toolkit."""
    return next(iter([*_in_package("nvidia", "*/bin/nvdisasm"), *programs("nvdisasm")]), None)


def _in_package(name: str, pattern: str) -> list[str]:
    """Files in a Python package, which is not imported."""
    spec = find_spec(name)
    folders = (spec.submodule_search_locations if spec else None) or ()
    return [str(path) for each in folders for path in sorted(Path(each).glob(pattern))]


def conda_version(path: str, package: str) -> str | None:
    """The version of `package` in the conda environment that holds `path`, if it is one."""
    records = (Path(path).parent.parent / "conda-meta").glob(f"{package}-[0-9]*.json")
    return next((record.name.removeprefix(f"{package}-").split("-")[0] for record in records), None)
