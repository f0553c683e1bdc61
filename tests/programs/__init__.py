"""Programs to capture, and building the one that is in C."""

import subprocess
from pathlib import Path

from workbench.system.paths import cache_dir
from workbench.toolchain import search

HERE = Path(__file__).parent


def llama_bench():
    return cache_dir() / "test-programs/llama.cpp-9222/bin/llama-bench"


def build_subject(folder):
    """The start of a command: scenes' names follow."""
    glslc = [search.programs("glslc")[0], "--target-env=vulkan1.2"]
    subprocess.run([*glslc, "-c", *(HERE / "shaders").iterdir()], cwd=folder, check=True)
    for module in list(folder.glob("*.*.spv")):  # glslc keeps the stage in the name.
        module.rename(module.with_suffix("").with_suffix(".spv"))
    renamed = (folder / "axpy.spv").read_bytes().replace(b"main\0", b"scale")
    (folder / "axpy_entry.spv").write_bytes(renamed)
    loader, headers = Path(search.loaders()[0]), search.vulkan_headers() / "include"
    sources = [HERE / "subject.c", loader, f"-idirafter{headers}", f"-Wl,-rpath,{loader.parent}"]
    subprocess.run(["cc", "-pthread", *sources, "-o", folder / "subject"], check=True)
    return [str(folder / "subject"), str(folder)]
