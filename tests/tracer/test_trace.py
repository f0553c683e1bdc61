"""Traces."""

import numpy as np
import pytest

import workbench as wb
from tests.captures.capturing import X
from tests.support import device, glsl

HEAD = """layout(local_size_x = 64) in; shared float s[4096]; shared vec4 v[256];
layout(binding = 0) readonly buffer X { float x[]; }; layout(binding = 1) buffer Y { float y[]; };
void main() { uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationID.x; float a = 0;"""
FIRST = 5
"""The number of the first line after the head."""
ARGS = {"x": np.arange(1 << 13, dtype=np.float32), "y": np.zeros(1 << 13, np.float32)}


def shader(*lines):
    return glsl("\n".join([HEAD, *lines, "}"]))


def traced(*lines, subgroup_size=32):
    trace = shader(*lines).trace(ARGS, size=256, subgroup_size=subgroup_size)
    return trace, trace.frame.set_index("line").loc[FIRST : FIRST + len(lines) - 1]


def test_executions_and_active_lanes():
    trace, rows = traced(
        "for (uint k = 0; k < l % 4; k++) {",
        "    if (k == 2)",
        "        break;",
        "    a += 1; }",
        "if (l < 8)",
        "    y[i] = a;",
    )
    assert list(rows["executions"]) == [64 * 9, 64 * 6, 64, 64 * 5, 256, 32]
    assert list(rows["active_lanes_percent"])[1:] == [50, 25, 62.5, 100, 25]
    assert trace.flops == 64 * 5
    found = wb.explain(trace).frame
    assert FIRST + 1 in list(found["line"]) and set(found["kind"]) == {"divergence"}


@pytest.mark.parametrize("size, sectors", [(32, [4, 5, 8, 32, 1]), (64, [8, 9, 16, 64, 1])])
def test_sectors(size, sectors):
    indices = ("i", "i + 1", "2 * i", "32 * i", "0")
    trace, rows = traced(*(f"a += x[{each}];" for each in indices), subgroup_size=size)
    assert list(rows["sectors_per_request"]) == sectors
    assert list(wb.explain(trace).frame["line"]) == [FIRST + 2, FIRST + 3]
    assert "a model" in str(trace) and f"subgroups of {size}" in str(trace)


def test_a_shader_with_subgroups_is_modelled_at_the_size_that_it_runs_with():
    line = "s[gl_SubgroupID * 256 + gl_SubgroupInvocationID] = x[i]; y[i] = s[l]; }"
    made, info = glsl(f"{HEAD}\n{line}", "KHR_shader_subgroup_basic"), device().info
    for size in (None, 32, *info.subgroup_sizes):
        trace = made.trace(ARGS, size=256, subgroup_size=size)
        assert trace.subgroup_size == (size or info.subgroup_size)
        assert trace.accesses["bank_conflict_ways"].max() == 1


CALLS = """RWStructuredBuffer<float> y;
%s float twice(uint k) { // twice(k)
    return y[k] * 2; }
%s float thrice(uint k) {
    return twice(k) + y[k + 9] * y[k + 7]; }
%s float once(uint k) {
    return y[k + 5]; }
[shader("compute")] [numthreads(64, 1, 1)] void main(uint i : SV_DispatchThreadID) {
    y[i + 128] = thrice(i) + thrice(i + 1) + thrice(i + 2) + once(i); }"""


@pytest.mark.parametrize(
    ("language", "mark", "counts"),
    [
        ("slang", "", [192, 192, 64]),
        ("slang", "[ForceInline]", [-1, -1, 64]),
        ("hlsl-glslang", "", [-1, -1, 64]),
    ],
)
def test_the_lines_of_a_function_count_all_its_calls_or_have_no_count(language, mark, counts):
    trace = wb.compile(CALLS % (mark, mark, mark), language=language).trace({"y": ARGS["y"]}, 64)
    found = trace.frame.set_index("line")["executions"].fillna(-1)
    assert list(found.reindex([3, 5, 7, 9], fill_value=-1)) == [*counts, 64]
    assert ("inlined" in str(trace)) == (-1 in counts)


def test_bank_conflicts():
    indices = ("l", "2 * l", "32 * l", "33 * l", "0", "l / 2")
    trace, rows = traced(
        *(f"a += s[{each}];" for each in indices), "v[l] = vec4(a);", "v[2 * l] = vec4(a);"
    )
    assert list(rows["bank_conflict_ways"]) == [1, 2, 32, 1, 1, 1, 1, 2]
    assert rows["sectors_per_request"].isna().all()
    assert f"read of s at shader:{FIRST + 2} is a 32-way bank conflict" in str(trace)


@pytest.mark.parametrize(
    "name, n, reads, writes",
    [("transpose_naive", 501, 45_392, 141_377), ("transpose_tiled", 501, 39_253, 38_384)],
)
def test_sectors_are_those_that_nsight_compute_counted_on_an_h100(name, n, reads, writes):
    x = np.zeros((n, n), np.float32)
    (step,) = wb.registry.operator("transpose").steps(x, shader=name)
    trace = step.shader.trace(step.args, groups=step.groups, subgroup_size=32)
    rows = trace.accesses.query("memory == 'buffer'")
    assert list((rows["requests"] * rows["sectors_per_request"]).round()) == [reads, writes]
    assert "the counts hold for all" in str(trace)
    assert trace.bytes == 2 * 32 * -(-x.nbytes // 32)


def test_a_sample_says_so_and_a_workgroup_that_is_too_long_is_refused():
    uneven = shader("for (uint k = 0; k < gl_WorkGroupID.x; k++)", "a += 1;")
    with wb.option_context("instrument", "max_events", 300_000):
        trace = uneven.trace(ARGS, groups=64)
    assert "A random sample" in str(trace)
    some_idle = shader(
        "if (gl_WorkGroupID.x % 2 == 0)", "for (uint k = 0; k < gl_WorkGroupID.x; k++) a += 1;"
    )
    with wb.option_context("instrument", "max_events", 400_000):
        assert some_idle.trace(ARGS, groups=128).flops == pytest.approx(64 * 64 * 63, rel=0.25)
    assert trace.flops == pytest.approx(64 * 64 * 63 / 2, rel=0.2)
    with (
        wb.option_context("instrument", "max_events", 1000),
        pytest.raises(wb.UnsupportedError, match="smaller"),
    ):
        shader("for (uint k = 0; k < 99; k++) a += 1;").trace(ARGS, groups=1)


def test_measured_bytes_give_a_roofline(saxpy, args, tmp_path):
    trace = saxpy.trace(args, size=1000)
    assert (trace.bytes, trace.flops) == (12_000, 2000)
    limits = wb.Ceilings(
        device="", memory_gb_per_s=1, shared_gb_per_s=1, fp32_gflop_per_s=9, fp16_gflop_per_s=None, dispatch_floor_us=0
    )  # fmt: skip
    (row,) = wb.roofline(trace, limits).itertuples()
    assert row.bound == "memory" and row.gb_per_s == pytest.approx(12 / trace.measurement.median_us)
    assert trace.measurement.shader is saxpy
    history = wb.History(tmp_path / "h")
    assert history[history.add(trace)].frame.equals(trace.frame)
    assert "sectors_per_request" in wb.report(history, tmp_path / "r.html").read_text()


def test_executed_instructions_follow_loops_whether_unrolled_or_not(radv):
    made = shader(
        "a = x[i]; for (uint k = 0; k < uint(x[10]); k++)",
        "    a = sin(a);",
        "for (uint k = 0; k < 4; k++)",
        "    a = cos(a);",
        "y[i] = a;",
    )
    inspection = made.inspect(radv)
    size = int(inspection.executables["subgroup_size"][0])
    rows = made.trace(ARGS, size=256, subgroup_size=size).instructions(inspection).set_index("line")
    runs = rows["executed"] / rows["instructions"] / (256 / size)
    assert (runs[FIRST + 1], runs[FIRST + 3], runs[FIRST + 4]) == (10, 1, 1)
    with pytest.raises(wb.ArgumentError, match=f"subgroup_size={size}"):
        made.trace(ARGS, size=256, subgroup_size=8).instructions(inspection)


def test_a_captured_dispatch(everything):
    assert everything["plain"].trace().bytes == 3 * X.nbytes


def traced_hlsl(declarations, body, language="hlsl", nbytes=4096):
    head = "[numthreads(64, 1, 1)] void main(uint i : SV_DispatchThreadID)"
    made = wb.compile(f"{declarations}\n{head} {{\n{body}\n}}", language=language)
    return made.trace({"x": bytes(nbytes), "y": bytes(nbytes)}, size=64, subgroup_size=32)


def sectors_of(trace):
    return trace.accesses[["requests", "sectors_per_request", "ideal_sectors"]].values.tolist()


RAW = "ByteAddressBuffer x; RWByteAddressBuffer y;"


@pytest.mark.parametrize(
    "language, body, figures",
    [
        ("hlsl", "y.Store4(i * 16, x.Load4(i * 16));", [2, 16, 16]),
        ("hlsl-glslang", "y.Store4(i * 16, x.Load4(i * 16));", [2, 16, 16]),
        ("slang", "y.Store<float4>(i * 16, x.Load<float4>(i * 16));", [2, 16, 16]),
        ("hlsl", "y.Store3(i * 12, x.Load3(i * 12));", [2, 12, 12]),
        ("hlsl", "y.Store2(i * 64, x.Load2(i * 64));", [2, 32, 8]),
        ("hlsl", "y.Store4(i * 4, x.Load4(i * 4));", [2, 5, 5]),
        ("hlsl", "for (uint k = 0; k < 2; k++) y.Store2(i * 8 + k * 512, x.Load2(i * 8));", [4, 8, 8]),
    ],
)  # fmt: skip
def test_a_wide_access_to_a_raw_buffer_is_one_request(language, body, figures):
    trace = traced_hlsl(RAW, body, language)
    assert sectors_of(trace) == [figures] * 2
    assert ("uncoalesced" in str(wb.explain(trace).frame)) == (figures[1] > figures[2])


def test_so_is_one_whose_last_part_is_past_the_end():
    trace = traced_hlsl(RAW, "y.Store4(i * 16, x.Load4(i * 16));", nbytes=1020)
    assert sectors_of(trace) == [[2, 16, 16]] * 2


def test_so_is_a_store_to_neighbouring_lanes():
    vectors = "StructuredBuffer<float4> x; RWStructuredBuffer<float4> y;"
    assert sectors_of(traced_hlsl(vectors, "y[i].zyx = x[i].xyz;")) == [[2, 16, 12]] * 2
    trace, rows = traced("v[l].xyz = vec3(a);", "v[l].zw = vec2(a);", "v[l].xz = vec2(a);")
    assert list(rows["bank_conflict_ways"]) == [1, 2, 4]
    assert list(trace.accesses["requests"]) == [8, 8, 16]


def test_accesses_that_the_source_keeps_apart_stay_apart():
    assert sectors_of(traced("a = x[i] + x[i + 1];")[0]) == [[16, 4.5, 4]]


def test_atomics_on_one_word_take_turns():
    words = ("0", "l / 4", "l", "l * 2")
    lines = [*(f"atomicAdd(n[{each}], 1);" for each in words), "y[i] = n[0]; }"]
    made = glsl("\n".join([f"shared uint n[128]; {HEAD}", *lines]))
    trace = made.trace(ARGS, size=64, subgroup_size=32)
    assert list(trace.accesses["bank_conflict_ways"].dropna()) == [32, 4, 1, 2, 1]
    assert "Atomics on one word take turns" in str(wb.explain(trace))
