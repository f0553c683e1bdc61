import codecs
import os
import re
import subprocess

import numpy as np
import pytest

import workbench as wb
from tests.compiler.sources import variants
from tests.support import IN_PLACE, ROOT, glsl, kernel_text, need, python, source, write
from workbench.toolchain.search import programs

BUMP = """
#include "größe dir/outer.glsl"
layout(binding = 0) buffer V { uint v[]; };
void main() { v[0] = outer(v[0]); }
"""
ENCODINGS = {
    "utf-8 with a mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be, no mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "latin-1": lambda text: text.encode("latin-1"),
}


@pytest.fixture(params=["shaderc", "glslc"])
def frontend(request):
    need(request.param != "glslc" or programs("glslc"), "glslc")
    with wb.option_context("compiler", "frontend", request.param):
        yield request.param


def write_tree(folder, encode=str.encode, step=1):
    (folder / "größe dir").mkdir(exist_ok=True)
    outer = '#include "../leaf.glsl"\n#define TWICE(x) \\\n  (2u * x)\nuint outer(uint x) { return TWICE(leaf(x)); }'
    (folder / "größe dir/outer.glsl").write_bytes(encode(outer))
    (folder / "leaf.glsl").write_bytes(
        encode(f"// µs\nuint leaf(uint x) {{ return x + {step}u; }}")
    )
    (folder / "main.comp").write_bytes(encode("// Maße\n" + source(BUMP)))
    return folder / "main.comp"


def value(shader):
    return shader.run({"v": [20]}, groups=1)["v"][0]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_source_as_people_save_it_compiles_the_same(tmp_path, encoding, frontend):
    clean = wb.load(write_tree(tmp_path)).spirv
    shader = wb.load(write_tree(tmp_path, ENCODINGS[encoding]))
    assert shader.spirv == clean
    assert value(shader) == 42


def test_an_edit_is_never_served_stale(tmp_path):
    path = write_tree(tmp_path)
    before, stat = wb.load(path), (tmp_path / "leaf.glsl").stat()
    assert wb.load(path).pass_trace["cached"].any()
    write_tree(tmp_path, step=2)
    os.utime(tmp_path / "leaf.glsl", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert value(wb.load(path)) == 44
    assert value(before.specialize(local_size=(1, 1, 1)).configure({"optimize": "none"})) == 42


def test_a_new_file_that_shadows_an_include_counts(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    body = "#include <n.h>\nlayout(binding = 0) buffer V { uint v[]; }; void main() { v[0] = N; }"
    for name, number in (("b", 1), ("a", 2)):
        (tmp_path / name / "n.h").write_text(f"#define N {number}")
        assert value(glsl(body, include_dirs=[tmp_path / "a", tmp_path / "b"])) == number


@pytest.mark.quick
def test_a_damaged_cache_is_only_slower(tmp_path, monkeypatch):
    wb.compile(source("void main() {}"))
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(tmp_path))
    first = glsl("void main() {}").spirv
    (entry,) = (path for path in tmp_path.rglob("*") if path.is_file())
    whole = entry.read_bytes()
    assert entry.stat().st_mode & 0o777 == 0o600
    for damaged in (whole[:-4] + b"oops", whole[: len(whole) // 2], b"", whole * 2):
        entry.write_bytes(damaged)
        compiled, mended = glsl("void main() {}"), glsl("void main() {}")
        assert (compiled.build.cached, mended.build.cached) == (False, True)
        assert compiled.spirv == mended.spirv == first


@pytest.mark.quick
def test_errors_show_file_line_and_source(tmp_path, frontend):
    path = write_tree(tmp_path)
    (tmp_path / "leaf.glsl").write_text("// one\nuint leaf(uint x) {\n  return nope;\n}")
    with pytest.raises(wb.CompileError, match=r"leaf.glsl:3: error: 'nope'") as caught:
        wb.load(path)
    assert ">    3 |   return nope;" in str(caught.value)
    assert (caught.value.file, caught.value.line) == (str(tmp_path / "leaf.glsl"), 3)


@pytest.mark.quick
def test_a_missing_include_matters_only_if_it_is_reached(frontend):
    body = '#if USE\n#include "gone.h"\n#endif\nvoid main() {}'
    assert glsl(body, defines={"USE": False}).local_size == (1, 1, 1)
    with pytest.raises(wb.CompileError, match=r"gone\.h"):
        glsl(body, defines={"USE": True})


@pytest.mark.quick
@pytest.mark.parametrize("guard", ["", "#if 1\n#endif\n"])
def test_an_include_cycle_is_named_at_once(tmp_path, frontend, guard):
    (tmp_path / "ping.h").write_text(guard + '#include "pong.h"')
    (tmp_path / "pong.h").write_text('#include "ping.h"')
    with pytest.raises(wb.CompileError, match=r"cycle: .*p.ng.h -> .*p.ng.h -> .*p.ng.h"):
        glsl('#include "ping.h"\nvoid main() {}', include_dirs=tmp_path)


@pytest.mark.quick
def test_a_guarded_cycle_compiles(tmp_path, frontend):
    (tmp_path / "self.h").write_text('#ifndef S\n#define S 3\n#include "self.h"\n#endif')
    body = '#include "self.h"\nlayout(local_size_x = S) in; void main() {}'
    assert glsl(body, include_dirs=tmp_path).local_size == (3, 1, 1)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("key", "limit", "said"),
    [("max_source_bytes", 150, "max_source_bytes"), ("max_include_depth", 1, "nest more than 1")],
)
def test_source_limits(tmp_path, key, limit, said):
    with wb.option_context("compiler", key, limit), pytest.raises(wb.CompileError, match=said):
        wb.load(write_tree(tmp_path))


BOMB = "".join(f"#define M{i + 1} M{i} M{i} M{i} M{i}\n" for i in range(14))
BOMB = f"#define M0 x = x * x + 1.0;\n{BOMB}void main() {{ float x; M14 }}"


@pytest.mark.parametrize(
    ("limits", "body", "error", "said"),
    [
        ({"timeout_s": 0.5}, BOMB, wb.TimedOutError, "compiler.timeout_s"),
        ({"max_memory_mb": 300}, BOMB, wb.CompileError, "max_memory_mb"),
        ({}, f"void main() {{ float x; x = {'x + ' * 300_000} x; }}", wb.CrashError, "crashed"),
    ],
    ids=["time", "memory", "crash"],
)
def test_the_next_compile_works_after(limits, body, error, said):
    with wb.option_context(compiler=limits), pytest.raises(error, match=said):
        glsl(body)
    with wb.option_context("compiler", "cache", False):
        assert glsl("void main() {}").spirv


@pytest.mark.parametrize("optimize", ["none", "size", "performance"])
@pytest.mark.parametrize("env", ["vulkan1.0", "vulkan1.1", "vulkan1.2", "vulkan1.3"])
def test_the_same_call_works_at_every_level(optimize, env):
    body = """
    layout(local_size_x_id = 0, local_size_y = 2) in;
    layout(binding = 0) readonly buffer Src { uint src[]; };
    layout(binding = 1) readonly buffer Spare { float spare[]; };
    layout(binding = 7) buffer Dst { uint dst[]; };
    void main() { atomicAdd(dst[0], src[0]); dst[1] = gl_WorkGroupSize.x; }
    """
    shader = glsl(body, optimize=optimize, target_env=env).specialize({0: 32})
    assert shader.local_size == (32, 2, 1)
    assert list(shader.bindings["name"]) == ["src", "spare", "dst"]
    for spare in ({"spare": [0.0]}, {}):
        assert list(shader.run({"src": [1], "dst": [0, 0]} | spare, groups=2)["dst"]) == [128, 32]


@pytest.mark.parametrize(
    "declaration", ["layout(local_size_x = (2 * 2), local_size_y = 2) in;", ""]
)
def test_a_literal_local_size_can_be_changed(declaration):
    body = f"""{declaration}
    layout(binding = 0) buffer V {{ uint v[]; }};
    void main() {{ atomicAdd(v[0], {"gl_WorkGroupSize.x" if declaration else "8u"}); }}
    """
    shader = glsl(body).specialize(local_size=(8, 3))
    assert shader.run({"v": [0]}, size=(9, 3))["v"][0] == 2 * 24 * 8


@pytest.mark.quick
def test_bad_specialization_is_refused():
    shader = glsl(
        "layout(local_size_x_id = 0) in; layout(constant_id = 3) const int TAPS = 1; void main() {}"
    )
    for constants, said in [
        ({0: 0}, "none may be 0"),
        ({"TAP": 1}, "Did you mean 'TAPS'"),
        ({3: 1.5}, "int32"),
    ]:
        with pytest.raises(wb.ArgumentError, match=said):
            shader.specialize(constants)


@pytest.mark.quick
def test_the_glslc_command_gives_the_same_module(tmp_path, saxpy):
    need(programs("glslc"), "glslc")
    shader = saxpy.configure({"VEC": 4, "optimize": "size"})
    line = shader.glslc_command().replace("glslc", programs("glslc")[0], 1)
    subprocess.run(line, shell=True, cwd=tmp_path, check=True)
    assert (tmp_path / "saxpy.spv").read_bytes() == shader.spirv
    assert wb.load(shader.save(tmp_path / "copy.comp"), optimize="size").spirv == shader.spirv


def test_precompiled_spirv_with_and_without_names(tmp_path, saxpy, args, expect):
    named = wb.load(saxpy.configure({"optimize": "none"}).save(tmp_path / "named.spv"))
    np.testing.assert_allclose(named.run(args, size=1000)["y"], expect["y"], rtol=1e-6)
    swapped = np.frombuffer(saxpy.spirv, "<u4").astype(">u4").tobytes()
    push = np.float32(2).tobytes() + np.uint32(1000).tobytes()
    for module in (saxpy.spirv, swapped):
        outputs = wb.compile(module).run({0: args["x"], (0, 1): args["y"]}, size=1000, push=push)
        np.testing.assert_allclose(outputs[0, 1], expect["y"], rtol=1e-6)


@pytest.mark.quick
def test_damaged_spirv_never_reaches_a_driver(saxpy):
    words = np.frombuffer(saxpy.spirv, np.uint32)
    for module in (saxpy.spirv[:-6], saxpy.spirv[:100], words[:-1].tobytes()):
        with pytest.raises(wb.SpirvError):
            wb.compile(module)


def test_a_choice_of_entry_point(tmp_path):
    need(programs("spirv-link"), "spirv-link")
    for name, step in (("one", 1), ("ten", 10)):
        text = (
            f"RWStructuredBuffer<uint> v; [numthreads(1, 1, 1)] void {name}() {{ v[0] += {step}; }}"
        )
        wb.compile(text, language="hlsl", entry=name, optimize="none").save(
            tmp_path / f"{name}.spv"
        )
    link = [
        programs("spirv-link")[0],
        "--target-env",
        "vulkan1.2",
        "one.spv",
        "ten.spv",
        "-o",
        "both.spv",
    ]
    subprocess.run(link, cwd=tmp_path, check=True)
    assert [value(wb.load(tmp_path / "both.spv", entry=name)) for name in ("one", "ten")] == [
        21,
        30,
    ]
    with pytest.raises(wb.SpirvError, match="one, ten"):
        wb.load(tmp_path / "both.spv")


def test_hlsl_whose_register_numbers_overlap(tmp_path, frontend):
    (tmp_path / "scale.hlsl").write_text("""
    cbuffer Settings : register(b0) { float gain; };
    StructuredBuffer<float> input : register(t0);
    RWStructuredBuffer<float> output : register(u0);
    [numthreads(1, 1, 1)] void main(uint3 id : SV_DispatchThreadID) { output[id.x] = gain * input[id.x]; }
    """)
    shader = wb.load(tmp_path / "scale.hlsl").specialize(local_size=2)
    outputs = shader.run({"gain": 3, "input": [1, 2], "output": [0, 0]}, groups=1)
    assert list(outputs["output"]) == [3, 6]


def test_only_compute_is_supported(tmp_path):
    need(programs("glslc"), "glslc")
    (tmp_path / "a.vert").write_text(text := source("void main() { gl_Position = vec4(0); }"))
    subprocess.run([programs("glslc")[0], "a.vert", "-o", "a.spv"], cwd=tmp_path, check=True)
    fragment = source("layout(location = 0) out vec4 colour; void main() { colour = vec4(1); }")
    for attempt, given in [
        (wb.load, tmp_path / "a.vert"),
        (wb.load, tmp_path / "a.spv"),
        (wb.compile, text),
        (wb.compile, fragment),
    ]:
        with pytest.raises(wb.CompileError, match="Only compute"):
            attempt(given)


@pytest.mark.quick
def test_importing_loads_nothing_heavy():
    code = f"import sys, workbench; workbench.compile({source('void main() {}')!r}); print(*sys.modules)"
    loaded = set(python(code).split())
    assert not {"vulkan", "matplotlib", "IPython", "ipywidgets", "pandas", "cffi"} & loaded
    assert not {"workbench.workload", "workbench.measure", "workbench.inspection"} & loaded


def test_the_first_compilation_takes_one_worker_which_has_no_numpy():
    code = f"""
    import psutil, workbench as wb
    wb.set_option("compiler", "cache", False)
    wb.compile({source("void main() {}")!r})
    (worker,) = psutil.Process().children()
    print(*(each.path for each in worker.memory_maps()))
    """
    mapped = python(code)
    assert "cffi" in mapped
    assert "numpy" not in mapped


@pytest.mark.quick
def test_the_validator_names_what_it_complains_of():
    text = """
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionMode %main LocalSize 1 1 1
    OpName %total "total"
    %void = OpTypeVoid
    %kind = OpTypeFunction %void
    %float = OpTypeFloat 32
    %one = OpConstant %float 1
    %main = OpFunction %void None %kind
    %start = OpLabel
    %total = OpFAdd %float %one %one
    OpStore %total %one
    OpReturn
    OpFunctionEnd
    """
    with pytest.raises(wb.SpirvError, match=r"'\d+\[%total\]'"):
        wb.compile(text, language="spvasm")


def test_a_half_made_of_an_integer_zero_is_zero_whatever_was_compiled_before():
    """glslang reads half of that constant from memory that it never wrote."""
    body = "".join(f"v[{index}] = float16_t(0);" for index in range(200))
    text = f"layout(binding = 0) buffer V {{ float16_t v[]; }}; void main() {{ {body} }}"
    with wb.option_context("compiler", "cache", False):
        for _ in range(3):
            wb.load(ROOT / "shaders/matmul_blocked.comp")
            listing = glsl(text, "EXT_shader_16bit_storage", optimize="none").disassembly
            assert re.findall(r"OpConstant %float (\S+)", listing) == ["0"]


def test_a_header_beside_the_shader_wins(tmp_path):
    text = kernel_text(f'#include "common.h"\n{IN_PLACE}', "y[i] = V;")
    files = {"t.glsl": source("void main() {}"), "t.yaml": variants("t1")}
    for value, name in enumerate(["first", "second", "third"]):
        files |= {f"{name}/{name}.comp": text, f"{name}/common.h": f"#define V {value}"}
    library = wb.Registry().load_library(write(tmp_path, files | {"far/far.comp": text}))
    args = {"y": np.full(64, -1, "f4")}
    values = [library[name].run(args, 1)["y"][0] for name in ("first", "second", "third")]
    assert values == [0, 1, 2]
    with pytest.raises(wb.CompileError, match=r"could mean .*first/common.h or .*second/common.h"):
        library["far"]
