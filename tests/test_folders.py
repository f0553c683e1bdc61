"""Every shader in a folder is surveyed, refused or named as skipped. None ends the survey."""

import struct

import pytest

import workbench as wb
from tests.support import source, write

COMPUTE = source("layout(local_size_x = 1) in; void main() {}")
VERTEX = source("void main() { gl_Position = vec4(0); }")
FRAGMENT = source("layout(location = 0) out vec4 c; void main() { c = vec4(1); }")
OTHERS = {
    "x.vert": (VERTEX, "vertex"),
    "x.frag": (FRAGMENT, "fragment"),
    "y.frag.glsl": (FRAGMENT, "fragment"),
    "hit.rchit": ("", "ray tracing"),
    "stated.glsl": (source("#pragma shader_stage(geometry)\nvoid main() {}"), "geometry"),
    "plain.glsl": (VERTEX, "vertex"),
    "pixel.hlsl": ("float4 PSMain() : SV_TARGET { return 1; }", "fragment"),
    "both.slang": ('[shader("vertex")] void v() {} [shader("fragment")] void f() {}', "vertex and"),
    "meshlet.hlsl": ('[shader("mesh")] [numthreads(1, 1, 1)] void main() {}', "mesh"),
    "text.spvasm": ('OpCapability Shader\nOpEntryPoint Fragment %1 "main"', "fragment"),
    "web.wgsl": ("@compute fn main() {}", "WGSL"),
}


def module(model):
    """A compute shader's module, with another execution model in its entry point."""
    spirv = wb.compile(COMPUTE).spirv
    return spirv.replace(struct.pack("<2I", 0x5000F, 5), struct.pack("<2I", 0x5000F, model))


@pytest.fixture
def folder(tmp_path):
    files = {name: text for name, (text, _) in OTHERS.items()}
    write(tmp_path / "s", files | dict.fromkeys(("x.comp", "a/k.comp", "b/k.comp"), COMPUTE))
    modules = {"x.vert.spv": 0, "x.frag.spv": 4, "unnamed.spv": 4, "x.comp.spv": 5, "a/x.spv": 5}
    for name, model in modules.items():
        (tmp_path / "s" / name).write_bytes(module(model))
    (tmp_path / "s/cut.spv").write_bytes(module(5)[:30])
    return tmp_path / "s"


def test_a_library_names_what_it_skips(folder):
    library = wb.Registry().load_library(folder)
    assert sorted(library.names) == ["a/k.comp", "a/x.spv", "b/k.comp", "cut", "x"]
    reasons = {name: why for name, (_, why) in OTHERS.items()} | {
        "x.vert.spv": "vertex",
        "x.frag.spv": "fragment",
        "unnamed.spv": "fragment",
        "x.comp.spv": "its source",
    }
    assert {k: v[: len(reasons[k])] for k, v in library.skipped.items()} == reasons
    assert all(name in repr(library) for name in reasons)


@pytest.mark.parametrize("report", ["r.json", "r.md", "r.html", "r.csv"])
def test_so_do_the_survey_and_its_reports(cli, folder, radv, report):
    status, said = cli("inspect", "s", "-t", radv, "--report", report)
    assert status == 0 and "4 compiled, 1 refused, 15 skipped" in said
    for text in (said, (folder.parent / report).read_text()):
        assert all(name in text for name in (*OTHERS, "x.vert.spv", "vertex shader"))


def test_a_compute_shader_beside_others_in_one_file_is_kept(tmp_path):
    vertex = '[shader("vertex")] float4 v() : SV_Position { return 1; }\n'
    files = {
        "stated.slang": f'{vertex}[shader("compute")] [numthreads(2, 1, 1)] void c() {{}}',
        "sized.hlsl": f"{vertex}[numthreads(2, 1, 1)] void main() {{}}",
        "comment.glsl": f"{COMPUTE}// #pragma shader_stage(vertex) gl_Position",
    }
    library = wb.Registry().load_library(write(tmp_path, files))
    assert (sorted(library.names), library.skipped) == (["comment", "sized", "stated"], {})


def test_a_build_names_its_other_stages(tmp_path):
    log = "glslc k.comp -o k.spv\nglslc x.vert -o x.spv\nglslc -fshader-stage=frag k.glsl -o f.spv"
    write(tmp_path, {"k.comp": COMPUTE, "x.vert": VERTEX, "k.glsl": FRAGMENT, "log": log})
    assert wb.Registry().load_library(tmp_path, commands="log").skipped == {
        "k.glsl": "fragment shader, not compute",
        "x.vert": "vertex shader, not compute",
    }


def test_a_folder_of_graphics_shaders_says_so(tmp_path):
    with pytest.raises(wb.RegistryError, match=r"no compute shaders.*vertex.*x\.vert"):
        wb.Registry().load_library(write(tmp_path, {"x.vert": VERTEX}))


def test_so_does_a_stored_survey(folder, radv, tmp_path):
    library, history = wb.Registry().load_library(folder), wb.History(tmp_path / "h")
    assert history[history.add(wb.inspect(library, radv))].skipped == library.skipped
