import os
import textwrap

import pytest

import workbench as wb
from tests.compiler.sources import variants
from tests.support import source, write
from workbench.compiler.templates.expanding import expand
from workbench.compiler.templates.variants import read_variants

TEMPLATE = """#version 450
${define_required_extensions(STORAGE, DTYPE)}
#define PRECISION ${PRECISION}
#include "common.glslh"
${layout_declare_tensor(B, "w", "t_out", DTYPE, STORAGE)}
${layout_declare_tensor(B, "r", "t_in", DTYPE, STORAGE)}
${layout_declare_ubo(B, "float", "offset")}
${layout_declare_spec_const(C, "int", "unused", 1)}
layout(local_size_x_id = 0) in;
void main() {
  $if STORAGE == "buffer":
    t_out[I] = ${buffer_scalar_type(DTYPE)}(float(t_in[I]) * ${GAIN} + offset);
  $else:
    imageStore(t_out, ivec2(I, 0), texelFetch(t_in, ivec2(I, 0), 0) * ${GAIN} + offset);
}
"""
VARIANTS = """
gain:
  parameter_names_with_default_values: {DTYPE: float, GAIN: 2, STORAGE: buffer}
  generate_variant_forall:
    DTYPE: [{VALUE: half}, {VALUE: float, SUFFIX: ""}]
    GAIN: [{RANGE: [2, 3], SUFFIX: by}]
  shader_variants:
    - NAME: gain
    - {NAME: loud, GAIN: 10}
    - NAME: mixed
      generate_variant_forall:
        combination:
          parameter_names: [STORAGE, DTYPE]
          combos:
            - {parameter_values: [texture2d, half]}
            - {parameter_values: [buffer, float], suffix: plain}
    - {NAME: single, generate_variant_forall: null}
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/common.glslh").write_text("#define I \\\n  ${'gl_GlobalInvocationID'}.x\n")
    (tmp_path / "gain.glsl").write_text(TEMPLATE)
    (tmp_path / "any.yaml").write_text(VARIANTS)
    return tmp_path


def test_a_library_of_variants(folder):
    library = wb.Registry().load_library(folder)
    assert library.names == [
        *("gain_half_by_2", "gain_half_by_3", "gain_by_2", "gain_by_3", "loud_half", "loud"),
        *("mixed_texture2d_half", "mixed_plain", "single"),
    ]
    assert not library.frame["compiled"].any()
    outputs = library["loud_half"].run({"t_in": [1, 2], "t_out": [0, 0], "offset": 1}, size=2)
    assert list(outputs["t_out"]) == [11, 21]
    texels = [[[1, 2, 3, 4]]]
    outputs = library["mixed_texture2d_half"].run({0: texels, 1: [[[1.0, 2, 3, 4]]], 2: 1}, size=1)
    assert outputs[0].tolist() == [[[3, 5, 7, 9]]]
    assert library["single"].constants == {"local_size_x": 1, "unused": 1}
    swept = wb.sweep(
        library["single"], {"GAIN": [2, 3]}, {"t_in": [1], "t_out": [0], "offset": 0}, size=1
    )
    assert list(swept.frame["status"]) == ["ok", "wrong_answer"]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("template", "right"),
    [
        (
            "a\n  $for i in range(2):\n    $if i:\n      x${i}\n        y\n    $else:\n      z\n  b",
            "a|  z|  x1|    y|  b",
        ),
        ("$N = 2\n${[k * N for k in range(2)]} $5 ${N}", "[0, 2] $5 2"),
        ("$if False:\n  a\n\nb\n$if True:\n\n  c\n\n$else:\n  d", "|b||c|"),
        ("a \\\n\\\\n \\d\\t\nNOLINT\n$if True:\nb", "a \\|\\n \\d\t|b"),
    ],
)
def test_the_language(template, right):
    assert expand(template, {}, "t")[0] == right.replace("|", "\n") + "\n"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("${MISSING}", "NameError"),
        ("$for in:", "Not valid Python"),
        ("${texel_type('flaot')}", "not a dtype"),
        ("nope = ${GAIN};", "expands to: nope = 2;"),
        ("${GAIN", "no closing"),
    ],
)
def test_errors_point_at_the_template_s_own_line(folder, fault, said):
    (folder / "gain.glsl").write_text(TEMPLATE.replace("void main() {", f"void main() {{\n{fault}"))
    with pytest.raises(wb.CompileError, match=said) as caught:
        wb.Registry().load_library(folder)["single"]
    assert (caught.value.file, caught.value.line) == (str(folder / "gain.glsl"), 11)
    assert f">   11 | {fault}" in str(caught.value)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("GAIN: 10", "GAIN: 10, GAIN: 11", ":9: .*'GAIN' is repeated"),
        ("GAIN: 10", "GIAN: 10", ":9: .*Did you mean 'GAIN'"),
        ("[2, 3]", "[2]", "RANGE must be two integers"),
        ("VALUE: half", "VALUE: int", "Write int32"),
        ("VALUE: half", "SUFFIX: h", "needs VALUE or RANGE"),
        (
            "GAIN: 10",
            "GAIN: !!python/object/apply:os.getpid []",
            "could not determine a constructor",
        ),
        ("gain:\n", "gian:\n", "no gian.glsl"),
        ("  shader_variants", "  variants", "lacks shader_variants"),
    ],
)
def test_bad_yaml(folder, old, new, said):
    (folder / "any.yaml").write_text(VARIANTS.replace(old, new))
    with pytest.raises(wb.TemplateError, match=said):
        wb.Registry().load_library(folder)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("gain.glsl", "+ offset", "- offset"),
        ("deep/common.glslh", ".x", ".y"),
        ("any.yaml", "GAIN: 10", "GAIN: 11"),
    ],
)
def test_an_edit_to_a_library_is_never_served_stale(folder, name, old, new):
    """The edit keeps the file's size and time."""
    library, path = wb.Registry().load_library(folder), folder / name
    before, stat = library.compile(), path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = library.reload().compile()
    assert after["loud"].spirv != before["loud"].spirv
    with wb.option_context("compiler", "cache", False):
        singly = wb.Registry().load_library(folder)
        assert {n: each.spirv for n, each in after.items()} == {n: singly[n].spirv for n in singly}


@pytest.mark.quick
def test_variants_of_one_template_keep_their_own_names_and_targets(folder):
    variants = VARIANTS.replace("{DTYPE: float,", "{VK_VERSION: '1.1', DTYPE: float,")
    (folder / "any.yaml").write_text(variants.replace("GAIN: 10", "GAIN: 10, VK_VERSION: '1.3'"))
    made = wb.Registry().load_library(folder).compile()
    assert [each.name for each in made.values()] == list(made)
    assert [made[name].spirv[5] for name in ("gain_by_3", "loud", "single")] == [3, 6, 3]


@pytest.mark.quick
def test_yaml_as_people_save_it(folder):
    clean = read_variants(folder / "any.yaml")
    (folder / "any.yaml").write_bytes(("# Größe" + VARIANTS).replace("\n", "\r\n").encode("utf-16"))
    assert read_variants(folder / "any.yaml") == clean


def test_metadata_in_the_source(tmp_path):
    (tmp_path / "a.comp").write_text(
        textwrap.dedent("""\
    #version 450
    /*
     * TILE_SIZE = (2, 1, 1)
     * REGISTER_FOR = ('count', ['mali'])
     */
    layout(binding = 0) buffer V { uint v; };
    void main() { atomicAdd(v, 1u); }
    """)
    )
    registry = wb.Registry()
    registry.load_library(tmp_path)
    assert registry.resolve("count", "mali").run({"v": 0}, size=7)["v"] == 4
    assert (
        wb.compile("#version 450\nvoid main() {}", parameters={"SUBGROUP_SIZE": "32"}).subgroup_size
        == 32
    )


def test_a_constant_that_a_helper_declares_is_no_parameter():
    text = """#version 450
${layout_declare_spec_const(C, "int", "factor", "1")}
layout(binding = 0) buffer V { int v[]; };
void main() { v[0] = factor * ${STEP}; }
"""
    shader = wb.compile(text, parameters={"STEP": 1}).configure({"factor": 3, "STEP": 2})
    assert shader.run({"v": [0]}, 1)["v"][0] == 6
    by_string = text.replace("${STEP}", '${globals().get("FAST", 1)}')
    shader = wb.compile(by_string, parameters={}).configure({"FAST": 4})
    assert shader.run({"v": [0]}, 1)["v"][0] == 4


@pytest.mark.quick
def test_a_repeated_variant_name_is_an_error(tmp_path):
    write(tmp_path, {"t.glsl": source("void main() {}"), "t.yaml": variants("a", "b", "a")})
    with pytest.raises(wb.TemplateError, match="two variants called 'a'"):
        wb.Registry().load_library(tmp_path)
