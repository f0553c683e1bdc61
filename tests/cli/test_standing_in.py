"""`workbench glslc` in a build, and the way from that build's capture back to the source."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests.captures.capturing import environment
from tests.programs import HERE
from tests.registries.project import FILES, FLOATS, made_by
from tests.support import source, write
from workbench.khronos.spirv import ExecutionMode
from workbench.spirv.float_controls import FloatControl, float_controls_in, with_controls

PROGRAM = Path(sys.executable).with_name("workbench-glslc")


def start(line, folder, program=(PROGRAM,), **env):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [*program, *shlex.split(line)], cwd=folder, env=os.environ | env, **pipes
    )


def finished(process):
    out, said = process.communicate(timeout=120)
    return process.returncode, out, said.decode()


def test_a_parallel_build_gets_glslc_s_files_and_loads_as_a_library(tmp_path):
    project = write(tmp_path / "my project", FILES | {"out/keep": ""})
    lines = {
        "fast": f"-O {FLOATS} '-DFACTOR=(1 + 2)' -MD -MF out/fast.d",
        "debug": f"-g {FLOATS}",
        "paint": "paint.frag",
    }
    running = [start(f"{line} -o out/{name}.spv", project) for name, line in lines.items()]
    assert [finished(each) for each in running] == [(0, b"", "")] * 3
    for name, line in lines.items():
        ours = (project / f"out/{name}.spv").read_bytes()
        assert ours == made_by(f"glslc {line.partition(' -MD')[0]} -o real.spv", project)
    target, _, needed = (project / "out/fast.d").read_text().partition(": ")
    files = [(project / each).resolve() for each in shlex.split(needed)]
    assert (target, files) == (
        "out/fast.spv",
        [project / "scale.comp", project / "lib/factor.glsl"],
    )
    library = wb.Registry().load_library(project, commands="out/workbench-commands.txt")
    assert library.names == ["debug", "fast"]
    assert library["fast"].spirv == (project / "out/fast.spv").read_bytes()
    assert library["fast"].build.cached


def test_a_build_s_probes_get_glslc_s_answers_and_are_not_recorded(tmp_path):
    write(tmp_path, {"no.comp": source("", "NO_such"), "yes.comp": source("void main() {}")})
    module, record = (sys.executable, "-m", "workbench", "glslc"), {"WORKBENCH_COMMANDS": "all.txt"}
    status, _, said = finished(start("-o - no.comp", tmp_path, module, **record))
    assert status == 1 and "extension not supported: GL_NO_such" in said
    status, out, _ = finished(start("-o - yes.comp", tmp_path, module, **record))
    assert status == 0 and out == made_by("glslc yes.comp -o real.spv", tmp_path)
    assert b"shaderc" in finished(start("--version", tmp_path, **record))[1]
    assert not (tmp_path / "all.txt").exists()
    assert finished(start("yes.comp -o yes.spv", tmp_path, **record))[0] == 0
    assert (tmp_path / "all.txt").read_text() == f"cd {tmp_path} && glslc yes.comp -o yes.spv\n"


def test_a_capture_leads_to_the_source_though_the_program_adds_float_controls(subject, tmp_path):
    folder = shutil.copytree(subject[1], tmp_path / "build")
    shutil.copy(HERE / "shaders/axpy.comp", folder)
    text = (folder / "axpy.comp").read_text()
    write(folder, {"plain.comp": text.replace("TIMES * x", "TIMES + x")})
    lines = [f"glslc -O --target-env=vulkan1.2 {n}.comp -o {n}.spv" for n in ("axpy", "plain")]
    controls = [FloatControl(ExecutionMode.RoundingModeRTE, 16)]
    (folder / "axpy.spv").write_bytes(with_controls(made_by(lines[0], folder), controls))
    capture = wb.capture([subject[0], folder, "plain"], tmp_path / "run.wbc", env=environment())
    write(folder, {"both.txt": "\n".join(lines), "other.txt": lines[1]})

    found = capture["plain"].with_source(wb.Registry().load_library(folder, commands="both.txt"))
    assert (found.shader.name, found.shader.source) == ("axpy", text)
    assert found.shader.spirv == capture[0].shader.spirv and found.profile().checked
    best = wb.sweep(found, {"optimize": ["none"], "local_size_x": [16]}, progress=False).best
    assert float_controls_in(best.shader.spirv) == controls
    assert wb.load(best.save(tmp_path / "best.comp")).spirv == best.shader.spirv
    assert np.array_equal(found.with_shader(best.shader).run()[0, 1], capture[0].expect[0, 1])
    with pytest.raises(wb.RegistryError, match="nearest names are plain"):
        capture[0].with_source(wb.Registry().load_library(folder, commands="other.txt"))
