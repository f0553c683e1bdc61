"""glslang's known faults in GLSL are corrected, or refused at their line."""

import os
import subprocess

import numpy as np
import pytest

import workbench as wb
from tests.support import write
from workbench.compiler.conditions import truth_of
from workbench.compiler.tokens import split
from workbench.system.libraries import ZEROED_MEMORY
from workbench.toolchain.search import compiler_parts

STORAGE = """#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
layout(constant_id = 0) const int SPECIAL = 6;
layout(binding = 0) buffer H { float16_t h[]; };
layout(binding = 1) buffer P { f16vec2 pair; int16_t s; uint8_t b; int given; };
"""


def run(shader):
    args = {"h": np.zeros(2, "f2"), "pair": [0, 0], "s": 0, "b": 0, "given": 7}
    return shader.run(args, groups=1)


@pytest.mark.parametrize(
    ("statement", "name", "value"),
    [
        ("h[0] = float16_t(3); h[1] = float16_t(0)", "h", [3, 0]),
        ("const int n = -4; h[0] = T(n); h[1] = T(T(true))", "h", [-4, 1]),
        ("h[0] = T(SPECIAL); h[1] = T(given)", "h", [6, 7]),
        ("pair = f16vec2(ivec2(1, 2))", "pair", [1, 2]),
        ("pair = f16vec2(given)", "pair", [7, 7]),
        ("s = int16_t(-3.5)", "s", -3),
        ("b = uint8_t(given * 0.5)", "b", 3),
    ],
)
def test_a_conversion_to_a_type_for_storage_keeps_its_value(statement, name, value):
    shader = wb.compile(f"{STORAGE}void main() {{ {statement}; }}", defines={"T": "float16_t"})
    assert np.array_equal(run(shader)[name], value)


def test_the_correction_reaches_includes_glslc_and_its_command(tmp_path):
    files = {
        "k.comp": STORAGE + '#include "main.h"',
        "main.h": "void main() { h[0] = float16_t(3); }",
    }
    with wb.option_context("compiler", "frontend", "glslc"):
        shader = wb.load(write(tmp_path, files) / "k.comp", optimize="none")
    assert run(shader)["h"][0] == 3
    command = shader.glslc_command().replace("glslc", compiler_parts().glslc[0], 1)
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    assert run(wb.load(tmp_path / "k.spv"))["h"][0] == 3


@pytest.mark.quick
def test_a_correction_says_that_a_build_lacks_it():
    shader = wb.compile(f"{STORAGE}void main() {{ h[1] = float16_t(0);\nh[0] = float16_t(3); }}")
    assert "shader:8: warning" in shader.warnings and "float16_t(float(x))" in shader.warnings


def test_a_recorded_command_gives_glslc_s_module_where_that_is_right(tmp_path):
    body = "h[0] = float16_t(0); h[1] = float16_t(float(3)); pair = f16vec2(0); s = int16_t(b);"
    write(tmp_path, {"k.comp": f"{STORAGE}void main() {{ {body} }}", "c": "glslc k.comp -o k.spv"})
    library = wb.Registry().load_library(tmp_path, commands="c")
    real = [compiler_parts().glslc[0], "k.comp", "-o", "k.spv"]
    subprocess.run(real, cwd=tmp_path, env=os.environ | ZEROED_MEMORY, check=True)
    assert library["k"].spirv == (tmp_path / "k.spv").read_bytes()
    assert list(run(library["k"])["h"]) == [0, 3]


@pytest.mark.parametrize("frontend", ["shaderc", "glslc"])
@pytest.mark.parametrize(
    ("statement", "cure"),
    [
        ("h[0] = float16_t(3)", "float16_t(float(x))"),
        ("h[0] = float16_t(SPECIAL)", "float16_t(float(x))"),
        ("pair = f16vec2(given)", "f16vec2(vec2(x))"),
        ("s = int16_t(3)", "explicit_arithmetic_types"),
    ],
)
def test_a_recorded_command_that_glslc_gets_wrong_is_refused(tmp_path, frontend, statement, cure):
    files = {
        "k.comp": STORAGE + '#include "main.h"',
        "main.h": f"void main() {{ h[1] = float16_t(0);\n{statement}; }}",
        "c": "glslc -O k.comp -o k.spv",
    }
    library = wb.Registry().load_library(write(tmp_path, files), commands="c")
    with (
        wb.option_context("compiler", "frontend", frontend),
        pytest.raises(wb.CompileError, match=r"main\.h:2: error") as caught,
    ):
        library["k"]
    assert cure in str(caught.value)


@pytest.mark.quick
@pytest.mark.parametrize("flags", ["", "-g", "-mfmt=c", "-S"])
def test_the_stand_in_writes_no_miscompiled_module(cli, tmp_path, flags):
    write(tmp_path, {"k.comp": STORAGE + "void main() { h[0] = float16_t(3); }"})
    status, said = cli("glslc", *flags.split(), "k.comp", "-o", "k.spv")
    assert status == 1 and "k.comp:7: error" in said
    assert not (tmp_path / "k.spv").exists()


@pytest.mark.quick
def test_no_command_is_given_for_a_module_that_glslc_would_make_invalid():
    shader = wb.compile(STORAGE + "void main() { s = int16_t(3); }", optimize="performance")
    with pytest.raises(wb.ArgumentError, match=r"capability.*\.save"):
        shader.glslc_command()


@pytest.mark.quick
def test_a_condition_that_overflows_is_refused_at_its_line():
    source = "#version 450\n#define AREA(n) (n * n)\n#if AREA(N) > 4096\n#endif\nvoid main() {}"
    wb.compile(source, defines={"N": 46340})
    with pytest.raises(wb.CompileError, match=r"shader:3: error: .*65536.* is true"):
        wb.compile(source, defines={"N": 65536})


@pytest.mark.quick
@pytest.mark.parametrize(
    ("condition", "truth"),
    [
        ("-7 / 2 == -3 && -7 % 2 == -1", True),
        ("1 + 2 * 3 << 1 == 14", True),
        ("-1 < 0u", False),
        ("~0u >> 63 == 1 && ~0 >> 63 == -1", True),
        ("UNDEFINED || !010", False),
        ("0 ? 1 : 2 - 1 - 1", False),
        ("__has_include(x)", None),
    ],
)
def test_a_condition_has_the_value_that_c_gives_it(condition, truth):
    assert truth_of(split(condition)) is truth
