"""What `save` writes loads as the same shader, wherever it is put."""

import subprocess

import numpy as np
import pytest

import workbench as wb
from tests.support import IN_PLACE, device, glsl, need, source, write
from workbench.toolchain.search import programs

MAIN = """
#include "size.h"
#include <far.h>
#ifndef V
#define V 8
#endif
layout(constant_id = 3) const int GAIN = 1;
layout(constant_id = 4) const bool FLIP = false;
layout(constant_id = 5) const double FINE = 0;
layout(constant_id = 6) const int16_t SMALL = 1s;
layout(binding = 0) buffer Y { float y[]; };
void main() { y[0] = V; y[1] = GAIN; y[2] = float(FLIP); y[3] = float(FINE); y[4] = SMALL; y[5] = gl_WorkGroupSize.x; y[6] = TWICE(FAR); }
"""


def seen(shader):
    return list(shader.run({0: np.zeros(7, np.float32)}, groups=1)[0])


@pytest.fixture
def tuned(tmp_path):
    files = {
        "src/k.comp": "/*\n#version 310\n*/\n"
        + source(MAIN, "EXT_shader_explicit_arithmetic_types"),
        "src/size.h": "layout(local_size_x = 64) in;",
        "lib/far.h": '#ifndef FAR\n#define FAR 21\n#include "far.h"\n#endif',
    }
    how = {
        "defines": {"V": 4, "TWICE(x)": "(2 * x)"},
        "include_dirs": write(tmp_path, files) / "lib",
    }
    shader = wb.load(
        tmp_path / "src/k.comp",
        optimize="size",
        target_env="vulkan1.1",
        passes=["loop-unroll"],
        **how,
    )
    constants = {"GAIN": -5, "FLIP": True, "FINE": 0.25, "SMALL": -3}
    return shader.specialize(
        constants, local_size=16, subgroup_size=device().info.subgroup_sizes[0]
    )


@pytest.mark.parametrize("name", ["src/best.comp", "src/k.comp", "elsewhere/best.comp", "best.spv"])
def test_a_saved_shader_is_the_same_shader(tuned, tmp_path, name):
    back = wb.load(tuned.save(tmp_path / name))
    assert seen(back) == seen(tuned) == [4, -5, 1, 0.25, -3, 16, 42]
    assert (back.local_size, back.subgroup_size) == (tuned.local_size, tuned.subgroup_size)
    assert list(back.constants.values()) == list(tuned.constants.values())
    if not name.endswith(".spv"):
        assert (back.spirv, back.defines["V"]) == (tuned.spirv, 4)
        again = wb.load(back.configure({"V": 2, "GAIN": 9}).save(tmp_path / "again.comp"))
        assert (seen(again)[:2], again.defines["V"]) == ([2, 9], 2)


def test_the_command_line_compiles_what_was_saved(tuned, tmp_path):
    need(programs("glslc"), "glslc")
    tuned = tuned.configure({"passes": []})
    line, _, notes = tuned.glslc_command().partition("  # ")
    assert "first .save('k.comp')" in notes
    tuned.save(tmp_path / "k.comp")
    subprocess.run(
        line.replace("glslc", programs("glslc")[0], 1), shell=True, cwd=tmp_path, check=True
    )
    assert (tmp_path / "k.spv").read_bytes() == tuned.spirv


def test_includes_stay_includes_where_they_are_found(tmp_path):
    write(
        tmp_path,
        {
            "k.comp": source('#include "n.h"\nvoid main() {}'),
            "n.h": "// mine",
            "other/n.h": "// theirs",
        },
    )
    shader = wb.load(tmp_path / "k.comp")
    assert '#include "n.h"' in shader.save(tmp_path / "beside.comp").read_text()
    assert "// mine" in shader.save(tmp_path / "other/k.comp").read_text()


def test_hlsl_and_a_tile_size_survive(tmp_path):
    text = "RWStructuredBuffer<float> y; [numthreads(1, 1, 1)] void fill() { y[0] = 3; }"
    hlsl = wb.compile(text, language="hlsl", entry="fill")
    assert wb.load(hlsl.save(tmp_path / "k.txt")).spirv == hlsl.spirv
    tiled = glsl(
        f"/*\n * TILE_SIZE = (4, 1, 1)\n */\n{IN_PLACE} void main() {{ y[0] = gl_NumWorkGroups.x; }}"
    )
    assert wb.load(tiled.save(tmp_path / "k.spv")).run({0: [0.0]}, size=4)[0][0] == 1


def test_a_spoiled_comment_is_named(tmp_path):
    with pytest.raises(wb.CompileError, match="Did you mean 'optimize'"):
        glsl('// workbench: {"optimise": "size"}\nvoid main() {}')


def test_a_shader_that_is_saved_through_a_link_is_the_same_at_both_ends(tmp_path):
    text = source('#include "size.h"\nlayout(local_size_x = SIZE) in; void main() {}')
    write(tmp_path, {"a/k.comp": text, "a/size.h": "#define SIZE 5", "b/size.h": "#define SIZE 7"})
    (tmp_path / "a/link.comp").symlink_to("../b/real.comp")
    wb.load(tmp_path / "a/k.comp").save(tmp_path / "a/link.comp")
    for name in ("a/link.comp", "b/real.comp"):
        assert wb.load(tmp_path / name).local_size == (5, 1, 1)
