"""GLSL as projects keep it, SPIR-V assembly, and sources in another language than assumed."""

import numpy as np
import pytest

import workbench as wb
from tests.compiler.sources import ASSEMBLY
from tests.support import glsl, source, write

V = "layout(binding = 0) buffer V { uint v[]; };\n"


def stored(shader):
    return shader.run({"v": np.uint32([0])}, groups=1)["v"][0]


def marked_line(text, **how):
    with pytest.raises(wb.CompileError) as caught:
        wb.compile(text, **how)
    (marked,) = [each for each in str(caught.value).splitlines() if each.startswith(">")]
    return caught.value.line, marked


@pytest.mark.parametrize("start", ["", "// #version 310 es\n", "#[compute]\n#version 450\n"])
def test_a_source_without_a_version_first(start, tmp_path):
    shader = wb.compile(start + V + "void main() { v[0] = N; }", defines={"N": 3})
    assert stored(shader) == 3
    assert stored(wb.load(shader.save(tmp_path / "k.glsl"))) == 3
    assert marked_line(start + "void main() { no; }")[0] == start.count("\n") + 1


def test_godots_other_sections_are_left_out():
    text = '#[versions]\nfast = "#define FAST";\n#[compute]\n#version 450\n#VERSION_DEFINES\n'
    assert stored(wb.compile(text + V + "void main() { v[0] = 5; }")) == 5
    with pytest.raises(wb.CompileError, match="Only compute"):
        wb.compile("#[vertex]\n#version 450\nvoid main() {}\n#[fragment]\nvoid main() {}")


@pytest.mark.parametrize("version", ["", "#version 450\n"])
def test_a_saved_godot_file_has_its_defines_in_the_compute_section(version, tmp_path):
    text = f"#[vertex]\n#version 450\n#[compute] \n\n{version}{V}void main() {{ v[0] = N + __LINE__; }}"
    shader = wb.compile(text, defines={"N": 100})
    assert stored(wb.load(shader.save(tmp_path / "k.glsl"))) == stored(shader) > 100
    assert "glslc does not take #[compute]" in shader.glslc_command()


def test_what_is_switched_off_does_not_count(tmp_path):
    files = {
        "k.comp": f'#if 0\n#include "old.h"\n#endif\n{V}void main() {{\n'
        + '#include "a.h"\n' * 2
        + "}",
        "old.h": "#version 310 es",
        "a.h": "#if 0\n#pragma once\n#endif\nv[0]++;",
    }
    assert stored(wb.load(write(tmp_path, files) / "k.comp")) == 2


def test_the_suffix_that_tells_the_language(tmp_path):
    hlsl = "RWStructuredBuffer<uint> v; [numthreads(1, 1, 1)] void main() { v[0] = 42; }"
    files = {"a.HLSL": hlsl, "b.Slang.txt": hlsl, "c.SPVASM": ASSEMBLY}
    files["d.slang.comp"] = source(V + "void main() { v[0] = 42; }")
    for name in files:
        assert wb.load(write(tmp_path, files) / name).run({0: [0]}, groups=1)[0] == 42


def test_pragma_once(tmp_path):
    files = {
        "k.comp": source(f'#include "a.h"\n#include "sub/b.h"\n{V}void main() {{ v[0] = b(); }}'),
        "a.h": '#pragma once\n#include "sub/b.h"\nuint a() { return b(); }',
        "sub/b.h": '#pragma once\n#include "../a.h"\nuint b() { return 6u; }',
    }
    shader = wb.load(write(tmp_path, files) / "k.comp")
    (tmp_path / "elsewhere").mkdir()
    assert stored(shader) == stored(wb.load(shader.save(tmp_path / "elsewhere/k.comp"))) == 6


def test_an_include_named_by_a_macro(tmp_path):
    main = f"""#ifndef PART
    #if BIG
    #define PART "two.h"
    #else
    #define PART "one.h"
    #endif
    #endif
    #include PART
    {V} void main() {{ v[0] = VALUE; }}"""
    files = {f"{name}.h": f"#define VALUE {n}" for n, name in enumerate(["one", "two", "three"], 1)}
    path = write(tmp_path, files | {"k.comp": source(main)}) / "k.comp"
    for defines, value in [({}, 1), ({"BIG": 1}, 2), ({"PART": '"three.h"'}, 3)]:
        assert stored(wb.load(path, defines=defines)) == value
    assert stored(wb.load(wb.load(path, defines={"PART": "two.h"}).save(tmp_path / "t.comp"))) == 2
    with pytest.raises(wb.CompileError, match="macro PART"):
        wb.load(path, defines={"PART": '"absent.h"'})


def test_loose_uniforms_and_no_binding_numbers():
    shader = glsl("""
    uniform float gain; layout(location = 3) uniform vec2 shift;
    buffer Unused { float never[]; }; readonly buffer A { float a[]; }; buffer B { float b[]; };
    uniform sampler2D picture;
    void main() { b[0] = a[0] * gain + shift.y + texelFetch(picture, ivec2(0), 0).x; }
    """)
    args = {"gain": 3, "shift": [0, 10], "a": [2], "b": [0], "picture": [[100.0]]}
    assert shader.run(args, groups=1)["b"] == [116]
    assert shader.bindings["binding"].is_unique


def test_a_loose_uniforms_initial_value_is_never_silently_lost():
    shader = glsl("uniform uint gain = 3u; buffer V { uint v[]; }; void main() { v[0] = gain; }")
    with pytest.raises(wb.ArgumentError, match="gain"):
        stored(shader)


def test_line_directives():
    text = source(f'{V}#line 100 "generated.txt"\nvoid main() {{ v[0] = misspelt; }}')
    line, marked = marked_line(text)
    assert line == 4 and "misspelt" in marked
    assert stored(glsl(f"{V}#line 100\nvoid main() {{ v[0] = __LINE__; }}")) == 100


def test_spirv_assembly(tmp_path):
    shader = wb.load(write(tmp_path, {"k.spvasm": ASSEMBLY}) / "k.spvasm")
    again = wb.compile(shader.disassembly, language="spvasm")
    assert shader.run({0: 0}, groups=1)[0] == again.run({0: 0}, groups=1)[0] == 42
    line, marked = marked_line(ASSEMBLY.replace("OpStore", "OpStow"), language="spvasm")
    assert line == 22 and "OpStow" in marked


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "assumed", "hint"),
    [
        (ASSEMBLY, "glsl", 'language="spvasm"'),
        ("RWBuffer<int> v; [numthreads(1, 1, 1)] void main() {}", "glsl", 'language="hlsl"'),
        ("import maths;\n[numthreads(1, 1, 1)] void main() {}", "glsl", 'language="slang"'),
        (source(V + "void main() { v[0] = gl_LocalInvocationIndex; }"), "hlsl", 'language="glsl"'),
        ("@compute @workgroup_size(1) fn main() {}", "glsl", "WGSL"),
        ("__global__ void k(float *v) { v[0] = 1; }", "glsl", "CUDA"),
    ],
)
def test_another_language_gets_a_hint(text, assumed, hint):
    with pytest.raises(wb.CompileError, match=hint):
        wb.compile(text, language=assumed)
