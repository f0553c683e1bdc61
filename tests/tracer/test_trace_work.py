"""A trace's bytes and FLOPs: right, or missing."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

import workbench as wb
from tests.support import XY, device, glsl, kernel, need

LIMITS = wb.Ceilings(
    device="", memory_gb_per_s=1, shared_gb_per_s=1, fp32_gflop_per_s=9, fp16_gflop_per_s=None, dispatch_floor_us=0
)  # fmt: skip
ARGS = {"x": np.ones(1024, "f4"), "y": np.zeros(1024, "f4")}


def matrix_shader(functions, body):
    """Loads `m`, a square matrix, from x. Gives the shader, and the matrix's elements."""
    info = device().info
    side = 8 if info.is_cpu else 16
    made = glsl(
        f"""layout(local_size_x = {info.subgroup_size}) in; {XY} {functions}
        void main() {{ coopmat<float, gl_ScopeSubgroup, {side}, {side}, gl_MatrixUseAccumulator> m;
        coopMatLoad(m, x, 0, {side}, 0); {body}; coopMatStore(m, y, 0, {side}, 0); }}""",
        "KHR_cooperative_matrix", "KHR_memory_scope_semantics", "NV_cooperative_matrix2",
        target_env="vulkan1.3",
    )  # fmt: skip
    return made, side * side


def with_matrix(functions, body, feature):
    need(feature in device().info.features, feature)
    made, elements = matrix_shader(functions, body)
    return made.trace(ARGS, groups=1), elements


def for_each_element(body):
    function = "layout(constant_id = 0) const uint FORMAT = 1;"
    function += f"float f(const in uint r, const in uint c, const in float v) {{ {body} }}"
    feature = "cooperativeMatrixPerElementOperations"
    return with_matrix(function, "coopMatPerElementNV(m, m, f)", feature)


def test_a_function_that_the_driver_calls_is_counted_or_missing():
    trace, elements = for_each_element("return v * v + 1;")
    assert (trace.bytes, trace.flops) == (8 * elements, 2 * elements)
    assert "no sectors or bank conflicts" in str(trace)
    trace, _ = for_each_element("if (r > c) return v * v; return v;")
    assert (trace.bytes, trace.flops) == (8 * elements, None)
    trace, _ = for_each_element("switch (FORMAT) { case 1: return v * v; } return v * v + 1;")
    assert trace.flops == elements
    trace, _ = for_each_element("return v + x[512 + r];")
    assert (trace.bytes, trace.flops) == (8 * elements + 4 * elements**0.5, elements)


def test_what_is_missing_stays_missing_in_rooflines_findings_reports_and_history(tmp_path):
    past_its_member = "layout(binding = 0) buffer X { float x[4]; float rest[]; };"
    made = kernel(
        past_its_member + "layout(binding = 1) buffer Y { float y[]; };", "y[i] = x[i] * 2;"
    )
    trace = made.trace({"X": {"x": ARGS["x"][:4], "rest": ARGS["x"]}, "y": ARGS["y"]}, size=64)
    assert (trace.bytes, trace.flops, trace.measurement.gb_per_s) == (None, 64, None)
    assert wb.roofline(trace, LIMITS)[["bound", "percent_of_limit"]].isna().all(axis=None)
    with pytest.raises(wb.ArgumentError, match="Bytes cannot be counted: an access to x"):
        wb.plot_roofline(trace, limits=LIMITS)
    history = wb.History(tmp_path / "h")
    assert history[history.add(trace)].bytes is None
    assert wb.roofline(history[history.add(trace.measurement)], LIMITS)["bound"].isna().all()
    assert "bytes not counted" in wb.report(trace, tmp_path / "r.md").read_text()

    older = msgspec.to_builtins(trace.record) | {"bytes": 0}
    older["remarks"] = [
        "x is reached by OpCooperativeMatrixLoadTensorNV, whose bytes are not counted."
    ]
    del older["uncounted"]
    assert wb.Trace.from_record(older).bytes is None


def test_uniform_blocks_count():
    table = "layout(binding = 2) uniform U { vec4 u[64]; };"
    args = ARGS | {"u": np.ones((64, 4), "f4")}
    assert kernel(XY + table, "y[i] = u[i].x;").trace(args, size=64).bytes == 1024 + 256


@pytest.mark.parametrize(
    "read, nbytes",
    [
        ("texelFetch(t[1], ivec2(i % 5, 3), 0)", 5 * 16),
        ("fetch(t[0], i % 5) + fetch(t[1], i % 2) + fetch(t[1], 0)", 7 * 16),
        ("textureGather(t[0], vec2(i % 8 * 2 + 1, i / 8 * 2 + 1) / 16)", 16 * 16 * 16),
    ],
)
def test_images_count_by_the_texel_unless_they_are_sampled(read, nbytes):
    made = kernel(
        """layout(binding = 0) uniform sampler2D t[2]; layout(binding = 1, r32f) uniform image2D o;
        vec4 fetch(sampler2D s, uint at) { return texelFetch(s, ivec2(at, 1), 0); }""",
        f"imageStore(o, ivec2(i % 8, i / 8), {read});",
    )
    args = {"t": list(np.ones((2, 16, 16, 4), "f4")), "o": np.zeros((32, 32), "f4")}
    assert made.trace(args, size=64).bytes == nbytes + 64 * 4


def test_an_image_that_its_samples_cannot_cover_leaves_the_bytes_missing():
    made = kernel(
        "layout(binding = 0) uniform sampler2D t; layout(binding = 1) buffer Y { float y[]; };",
        "y[i] = textureLod(t, vec2(i / 64.0, 0), 0).x;",
    )
    trace = made.trace({"t": np.ones((64, 64), "f4"), "y": ARGS["y"]}, size=64)
    assert trace.bytes is None and "4,096 texels only 64 times" in str(trace)


def test_a_sample_misses_no_flops_and_calls_no_line_idle():
    body = "float a = 0; for (uint k = 0; k < gl_WorkGroupID.x; k++) y[i] = 0;\n"
    body += "if (gl_WorkGroupID.x == 15)\na = x[i] * 3;\ny[i] = a;"
    with wb.option_context("instrument", "max_events", 8000):
        trace = kernel(XY, body).trace(ARGS, groups=16)
    rare = trace.frame.set_index("source").loc["a = x[i] * 3;"]
    assert trace.flops == 64 and np.isnan(rare["executions"])


def test_loops_that_an_old_lavapipe_cuts_short_are_refused():
    old = wb.devices().query("driver.str.contains('llvmpipe Mesa 22')")
    if old.empty:
        pytest.skip("Needs lavapipe 22.")
    body = "float a = 0; if (i == 0) for (uint k = 0; k < x[0]; k++) a += x[1]; y[i] = a;"
    made, how = kernel(XY, body), {"size": 64, "device": old["name"].iloc[0]}
    assert made.trace(ARGS | {"x": np.float32([40_000, 1])}, **how).flops == 40_000
    with pytest.raises(wb.UnsupportedError, match="65,535"):
        made.trace(ARGS | {"x": np.float32([70_000, 1])}, **how)


@pytest.mark.parametrize(("more", "ceiling"), [("", 18), (" * x[1]", 9)])
def test_a_shader_that_computes_in_fp16_alone_gets_that_ceiling(more, ceiling):
    need("shaderFloat16" in device().info.features, "shaderFloat16")
    made = glsl(
        f"layout(local_size_x = 1) in; {XY} void main() {{ y[0] = float16_t(x[0]) * 3.0hf{more}; }}",
        "EXT_shader_explicit_arithmetic_types_float16",
    )
    timed, limits = made.profile(ARGS, 1, flops=1), replace(LIMITS, fp16_gflop_per_s=18)
    assert wb.roofline(timed, limits)["ceiling_gflop_per_s"][0] == ceiling
    assert wb.roofline(timed, limits, precision="fp32")["ceiling_gflop_per_s"][0] == 9


MEMBERS = "float4 a, b, c, d, e, f, g, h;"


@pytest.mark.parametrize(
    "language, members, value, sectors, requests",
    [
        ("hlsl", "float4 a, b, c, d;", "x[i].a", 1, 1),
        ("hlsl", MEMBERS, "x[i].a", 1, 1),
        ("slang", MEMBERS, "x[i].h.y", 1, 1),
        ("hlsl", MEMBERS, "ends(x[i])", 2, 2),
        ("hlsl-glslang", MEMBERS, "ends(x[i])", 2, 2),
        ("hlsl", "float4 a, h; float v[24];", "x[i].v[9]", 1, 1),
        ("hlsl", "float4 a, h; float v[24];", "x[i].v[i % 24]", 1, 1),
        ("hlsl", "float4 a, h; row_major float4x4 m;", "x[i].m[3]", 1, 1),
        ("hlsl", "float4 a, h; column_major float4x4 m;", "x[i].m[3]", 2, 4),
    ],
)
def test_only_the_used_parts_of_a_struct_count(language, members, value, sectors, requests):
    ends = "float4 ends(P p) { return p.a + p.h; }" * ("ends" in value)
    made = wb.compile(
        f"""struct P {{ {members} }}; StructuredBuffer<P> x; RWStructuredBuffer<float4> y; {ends}
        [numthreads(32, 1, 1)] void main(uint i : SV_DispatchThreadID) {{ y[i] = {value}; }}""",
        language=language,
    )
    trace = made.trace({"x": bytes(384 * 32), "y": bytes(512)}, size=32, subgroup_size=32)
    assert trace.bytes == 32 * 32 * sectors + 512
    assert list(trace.accesses["requests"]) == [requests, 1]


@pytest.mark.parametrize("use, sectors", [("y[i] = p.a.x + p.h.w;", 2), ("x[i] = p;", 4 + 4)])
def test_so_it_is_with_a_struct_in_a_variable(use, sectors):
    made = kernel(
        f"struct P {{ {MEMBERS.replace('float', 'vec')} }};"
        "layout(binding = 0) buffer X { P x[]; }; layout(binding = 1) buffer Y { float y[]; };",
        f"P p = x[i]; y[i] = 0; {use}",
    )
    trace = made.trace({"x": bytes(128 * 64), "y": ARGS["y"]}, size=64)
    assert trace.bytes == 64 * 32 * sectors + 256


def test_compound_functions_count_by_their_formulas():
    counts = {
        "determinant(mat2(a))": 3,
        "determinant(mat4(a))": 45,
        "inverse(mat3(a))[0][0]": 41,
        "reflect(vec3(a), vec3(1, 0, 0)).x": 13,
        "refract(vec3(a), vec3(1, 0, 0), a).x": 23,
        "faceforward(vec3(a), vec3(a), vec3(a)).x": 6,
        "smoothstep(0, 2, vec2(a)).x": 18,
        "clamp(a, 0, 1)": 2,
        "clamp(i, 1u, 2u)": 0,
        "unpackHalf2x16(i).x": 0,
        "unpackUnorm4x8(packUnorm4x8(vec4(a))).x": 20,
    }
    found = {e: kernel(XY, f"float a = x[i]; y[i] = {e};").trace(ARGS, size=64) for e in counts}
    assert {each: trace.flops / 64 for each, trace in found.items()} == counts
