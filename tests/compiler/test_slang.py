"""Shaders in Slang."""

import numpy as np
import pytest

import workbench as wb
from tests.support import ROOT, python, write

PROJECT = {
    "main.slang": """import maths.scaling;
import my_offsets;
RWStructuredBuffer<float> v;
[shader("compute")] [numthreads(2, 1, 1)]
void scale(uint3 id : SV_DispatchThreadID) { v[id.x] = scaled(v[id.x]) + offset(); }
""",
    "maths/scaling.slang": """module scaling;
__include detail;
public T twice<T : IArithmetic>(T x) { return x + x; }
public float scaled(float x) { return twice(x) * factor(); }
""",
    "maths/detail.slang": """implementing scaling;
#ifndef FACTOR
#define FACTOR 1
#endif
float factor() { return FACTOR; }
""",
    "my-offsets.slang": "float offset() { return 100; }\n",
}


def slang(source, **how):
    return wb.compile(source, language="slang", **how)


def test_modules_defines_and_the_local_size(tmp_path):
    shader = wb.load(write(tmp_path, PROJECT) / "main.slang")
    args = {"v": np.float32([1, 2, 3])}
    assert list(shader.run(args, groups=1)["v"]) == [102, 104, 3]
    changed = shader.configure({"FACTOR": 5, "local_size_x": 3})
    for each in (changed, wb.load(changed.save(tmp_path / "tuned.spv"))):
        assert list(each.run({0: args["v"]}, groups=1)[0]) == [110, 120, 130]
    with pytest.raises(wb.ArgumentError, match="module of main reads the define FACTOR"):
        changed.save(tmp_path / "tuned.slang")
    wider = wb.load(shader.specialize(local_size=3).save(tmp_path / "wider.slang"))
    assert list(wider.run(args, groups=1)["v"]) == [102, 104, 106]


def test_a_changed_module_is_compiled_again(tmp_path):
    wb.load(write(tmp_path, PROJECT) / "main.slang")
    write(tmp_path, {"my-offsets.slang": "float offset() { return 0; }"})
    assert list(wb.load(tmp_path / "main.slang").run({"v": [1.0, 2.0]}, groups=1)["v"]) == [2, 4]


@pytest.mark.quick
def test_errors_name_the_module_and_the_line(tmp_path):
    write(tmp_path, PROJECT | {"my-offsets.slang": "\n\nfloat offset() { return misspelt; }"})
    with pytest.raises(wb.CompileError, match=r"my-offsets.slang:3: error: .*misspelt") as caught:
        wb.load(tmp_path / "main.slang")
    assert caught.value.line == 3
    with pytest.raises(wb.CompileError, match=r"absent(.|\n)*include_dirs"):
        slang("import absent; [numthreads(1, 1, 1)] void main() {}")


def test_parameters_pointers_and_matrices():
    shader = slang("""
    struct Settings { float gain; float taps[3]; }
    ParameterBlock<Settings> settings;
    [shader("compute")] [numthreads(1, 1, 1)]
    void filter(uint3 id : SV_DispatchThreadID, uniform float2x3 m, uniform float *to) {
        to[id.x] = settings.gain * settings.taps[id.x] + m[1][id.x];
    }""")
    args = {"gain": 10, "taps": [1, 2, 3], "m": [[0, 0, 0], [4, 5, 6]], "to": np.zeros(3, "f4")}
    assert list(shader.run(args, groups=3)["to"]) == [14, 25, 36]


def test_constants_and_a_local_size_that_is_one():
    shader = slang("""
    [vk::constant_id(0)] const int WIDTH = 2;
    [SpecializationConstant] const float VALUE = 1;
    RWStructuredBuffer<float> v;
    [numthreads(WIDTH, 1, 1)] void main(uint3 id : SV_DispatchThreadID) { v[id.x] = VALUE; }
    """).specialize({"VALUE": 7}, local_size=3)
    assert list(shader.run({"v": [0.0] * 4}, groups=1)["v"]) == [7, 7, 7, 0]


def test_a_sweep_and_the_lines_that_cost(tmp_path):
    shader = wb.load(write(tmp_path, PROJECT) / "main.slang")
    space = {"local_size_x": [2, 4], "FACTOR": [1, 2]}
    result = wb.sweep(shader, space, {"v": np.ones(8, "f4")}, size=8, expect={"v": 102})
    assert list(result.frame["status"]) == ["ok", "wrong_answer"] * 2
    assert any("scaled(v[id.x])" in each for each in shader.spirv_lines["source"].dropna())
    assert shader.glslc_command().startswith("slangc ")


@pytest.mark.quick
def test_a_library_holds_shaders_and_their_modules(tmp_path):
    library = wb.Registry().load_library(write(tmp_path, PROJECT))
    assert list(library.names) == ["main"]
    assert library["main"].local_size == (2, 1, 1)


@pytest.mark.quick
def test_shaders_of_one_name_do_not_fail_the_library(tmp_path):
    shader = "[numthreads({}, 1, 1)] void main() {{}}"
    files = {"a/blur.slang": 2, "blur.h.slang": 3, "blur.v.slang": 4}
    folder = write(tmp_path, {name: shader.format(size) for name, size in files.items()})
    library = wb.Registry().load_library(folder)
    sizes = {name: library[name].local_size[0] for name in library.names}
    assert sizes == {"a/blur.slang": 2, "blur": 3, "blur.v.slang": 4}


def test_an_array_of_byte_buffers_and_an_unused_one():
    shader = slang("""
    ByteAddressBuffer parts[2], unused; RWStructuredBuffer<float> r;
    [numthreads(1, 1, 1)] void main() { r[0] = parts[1].Load<float>(4); }""")
    parts = [np.float32([1, 2]).tobytes(), np.float32([3, 4]).tobytes()]
    assert shader.run({"parts": parts, "r": [0.0]}, groups=1)["r"] == [4]


def test_resources_among_the_parameters_go_by_their_own_names():
    shader = slang("""
    struct Inputs { StructuredBuffer<float> a; }
    ParameterBlock<Inputs> inputs;
    [numthreads(1, 1, 1)] void main(RWStructuredBuffer<float> r) { r[0] = inputs.a[0]; }""")
    for key in ("a", "inputs.a"):
        assert shader.run({key: [4.0], "r": [0.0]}, groups=1)["r"] == [4]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("note", "binding"), [("// register(t1)", 1), ("Buffer<int> t : register(t1);", 101)]
)
def test_only_registers_in_the_code_collide(note, binding):
    shader = slang(f"""{note}
    RWStructuredBuffer<float> r : register(u1);
    [numthreads(1, 1, 1)] void main() {{ r[0] = 1; }}""")
    assert shader.bindings.set_index("name")["binding"]["r"] == binding
    assert ("-fvk-u-shift" in shader.glslc_command()) == (binding == 101)


def test_a_compiler_outlives_the_folder_that_it_started_in(tmp_path):
    (tmp_path / "gone").mkdir()
    code = """
    import os, workbench as wb
    wb.set_options({"compiler": {"cache": False, "workers": 1}})
    wb.compile("#version 450\\nvoid main() {}")
    os.chdir(".."), os.rmdir("gone")
    print(wb.compile("[numthreads(3, 1, 1)] void main() {}", language="slang").local_size)
    """
    assert python(code, env={"PYTHONPATH": ROOT}, cwd=tmp_path / "gone") == "(3, 1, 1)"
