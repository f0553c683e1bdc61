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


def hlsl_kernel(name, value=1):
    return f"[numthreads({value}, 1, 1)] void {name}() {{ o[0] = {value}; }}\n"


def local_sizes(folder, **how):
    """Of each shader of a library, and what the library skips."""
    library = wb.Registry().load_library(folder, **how)
    return {name: library[name].local_size[0] for name in library}, library.skipped


OUT = "RWStructuredBuffer<float> o;\n"
PIXEL = "float4 main(float4 p : SV_Position) : SV_Target { return p; }\n"


def test_an_entry_point_is_found_through_includes_and_macros(tmp_path):
    files = {
        "common.hlsli": OUT + hlsl_kernel("main", "N"),
        "wrap.hlsl": '#define N 2\n#include "common.hlsli"',
        "macros.hlsl": "#define KERNEL(n, w) [numthreads(w, 1, 1)] \\\n void n##Kernel()\n"
        "#define BOTH(...) KERNEL(__VA_ARGS__) { o[0] = 1; }",
        "sub/made.hlsl": f'#include "macros.hlsl"\n{OUT}BOTH(A, 3)\nBOTH(B, (2 + 2))',
        "body.h": "layout(local_size_x = N) in; void main() {}",
        "bare.glsl": '#define N 5\n#include "body.h"',
        "versioned.glsl": source('#define N 6\n#include "body.h"'),
        "paint.h": "layout(location = 0) out vec4 c; void main() { c = vec4(1); }",
        "painting.glsl": source('#include "paint.h"'),
        "util.glsl": "// Call it from main().\nfloat twice(float x) { return 2 * x; }",
        "lost.hlsl": '#include "elsewhere.hlsli"',
    }
    sizes, skipped = local_sizes(write(tmp_path, files))
    assert sizes == {"wrap": 2, "made:AKernel": 3, "made:BKernel": 4, "bare": 5, "versioned": 6}
    header = "no compute entry point in it or its includes, so taken for a header"
    assert skipped == {
        "lost.hlsl": "no entry point in it, and elsewhere.hlsli was not found to include",
        "macros.hlsl": header,
        "painting.glsl": "graphics shader, not compute",
        "util.glsl": header,
    }


@pytest.mark.parametrize("suffix", ["hlsl", "slang"])
def test_every_kernel_of_a_file_is_listed_or_named(tmp_path, suffix):
    optional = f"#if defined(DEBUG) && DEBUG > 1\n{hlsl_kernel('Debug', 4)}#endif\n"
    task = "void go() { DispatchMesh(1, 1, 1, o); } [numthreads(1, 1, 1)] void T() { go(); }"
    files = {
        f"two.{suffix}": OUT + hlsl_kernel("main", 2) + hlsl_kernel("Second", 3) + optional,
        f"mix.{suffix}": OUT + PIXEL + hlsl_kernel("CS", 5),
        f"cull.{suffix}": task,
    }
    sizes, skipped = local_sizes(write(tmp_path, files))
    assert sizes == {"two": 2, "two:Second": 3, "mix": 5}
    assert skipped == {
        f"cull.{suffix}": "task shader, not compute",
        f"two.{suffix}:Debug": "an #if leaves the kernel out",
    }
    assert local_sizes(tmp_path, defines={"DEBUG": 2})[0] == sizes | {"two:Debug": 4}


def test_so_is_every_kernel_of_a_module(tmp_path):
    text = """OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %a "a"
        OpEntryPoint GLCompute %b "b"
        OpExecutionMode %a LocalSize 2 1 1
        OpExecutionMode %b LocalSize 3 1 1
        %void = OpTypeVoid
        %type = OpTypeFunction %void
    """
    for name in "ab":
        text += f"%{name} = OpFunction %void None %type %{name}0 = OpLabel OpReturn OpFunctionEnd\n"
    write(tmp_path, {"text.spvasm": text})
    (tmp_path / "binary.spv").write_bytes(wb.load(tmp_path / "text.spvasm", entry="a").spirv)
    assert local_sizes(tmp_path)[0] == {"text:a": 2, "text:b": 3, "binary:a": 2, "binary:b": 3}


def test_what_is_not_read_is_named(tmp_path):
    files = {"k.comp": COMPUTE, ".old.comp": COMPUTE, "unity.compute": OUT + hlsl_kernel("K")}
    folder = write(tmp_path / "s", files | {"Program.cs": "class Program {}"})
    (folder / "linked").symlink_to(write(tmp_path / "other", {"x.comp": COMPUTE}))
    (folder / "dangling.comp").symlink_to(tmp_path / "nothing")
    library = wb.Registry().load_library(folder)
    assert sorted(library.names) == ["dangling", "k"]
    assert list(library.skipped) == [".old.comp", "linked", "unity.compute"]


def test_a_build_names_what_dxc_compiles(tmp_path):
    log = "glslc k.comp -o k.spv\n/usr/bin/dxc -spirv -T cs_6_0 -E main m.hlsl -I a.b -Fo m.spv"
    library = wb.Registry().load_library(
        write(tmp_path, {"k.comp": COMPUTE, "log": log}), commands="log"
    )
    assert list(library.skipped) == ["m.hlsl to m.spv"] and "dxc" in repr(library)


def test_a_folder_sees_the_macros_that_the_compiler_does(tmp_path):
    kernel = "[numthreads(1, 1, 1)] void {}() {{ y[0] = 1; }}"
    text = f"RWBuffer<float> y;\n#ifdef __spirv__\n{kernel.format('Vk')}\n#else\n{kernel.format('Dx')}\n#endif"
    (tmp_path / "a.hlsl").write_text(text)
    assert list(wb.Registry().load_library(tmp_path).skipped) == ["a.hlsl:Dx"]
