"""Compiling ExecuTorch's shaders, against one `glslc` process for each on the same cores."""

import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import workbench as wb
from benchmarks.figures import Figure, seconds
from benchmarks.overheads import bytecode_note
from workbench.compiler.templates.expanding import expand
from workbench.system.host import cores
from workbench.toolchain.search import programs

SHADERS = "backends/vulkan/runtime/graph/ops/glsl"
_COMPILE_ALL = """
import sys, workbench as wb
shaders = wb.Registry().load_library(sys.argv[1]).compile().values()
assert all(isinstance(each, wb.Shader) for each in shaders)
"""
_ONE_BY_ONE = """
import sys, workbench as wb
library = wb.Registry().load_library(sys.argv[1])
assert all(library[name].spirv for name in library)
"""


def measure(arguments: Namespace) -> Iterator[Figure]:
    if arguments.executorch is None or not programs("glslc"):
        yield Figure("ExecuTorch's shaders", None, note="needs --executorch CHECKOUT, and glslc")
        return
    folder = arguments.executorch / SHADERS
    with tempfile.TemporaryDirectory() as scratch:
        prefix = str(Path(programs("glslc")[0]).parent.parent)

        def run_s(program: str, cache: str) -> float:
            env = os.environ | {"WORKBENCH_CACHE_DIR": f"{scratch}/{cache}"}
            env["WORKBENCH_PREFIX"] = prefix
            command = [sys.executable, "-c", program, str(folder)]
            return seconds(lambda: subprocess.run(command, env=env, check=True))

        cold = run_s(_COMPILE_ALL, "all")
        cached = run_s(_COMPILE_ALL, "all")
        singly = run_s(_ONE_BY_ONE, "singly")
        shaders = list(wb.Registry().load_library(folder).compile().values())
        theirs = _with_glslc(shaders, folder, Path(scratch))
    note = f"{len(shaders)} shaders on {cores()} cores: {cold:.1f} against {theirs:.1f} s"
    yield Figure(
        "cold and optimised, speed over glslc's", theirs / cold, "x", at_least=8, note=note
    )
    yield Figure(
        "shader by shader, speed over glslc's", theirs / singly, "x", note=f"{singly:.1f} s"
    )
    yield Figure("from the cache, in a new process", cached, "s", at_most=1, note=bytecode_note())


def _with_glslc(shaders: list[wb.Shader | wb.WorkbenchError], folder: Path, scratch: Path) -> float:
    """The seconds that glslc takes for the same modules, without expanding the templates."""
    for header in [*folder.glob("*.glslh"), *folder.glob("*.h")]:
        (scratch / header.name).write_text(expand(header.read_text(), {}, header.name)[0])
    commands, expected = [], []
    for shader in shaders:
        assert isinstance(shader, wb.Shader), shader
        env = f"--target-env=vulkan{shader.parameters.get('VK_VERSION', '1.1')}"
        source = shader.save(scratch / f"{shader.name}.glsl")
        commands.append(
            [programs("glslc")[0], "-fshader-stage=compute", "-O", env, str(source), "-o", "-"]
        )
        expected.append(shader.spirv)
    made: list[bytes] = []
    with ThreadPoolExecutor(cores()) as threads:
        elapsed = seconds(lambda: made.extend(threads.map(subprocess.check_output, commands)))
    assert made == expected, "glslc gave other SPIR-V"
    return elapsed
