"""The sanitizer. Unsound shaders run on lavapipe only."""

import msgspec
import numpy as np
import pytest

import workbench as wb
from tests.captures.capturing import edited, kept
from tests.support import glsl, source, write
from workbench.captures.replay.findings import findings_by_binding
from workbench.sanitizer.soundness import Soundness, SoundnessRecord

pytestmark = pytest.mark.usefixtures("lavapipe")

HEAD = """layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; }; layout(binding = 1) buffer Y { float y[]; };
shared float s[64]; shared uint n; shared vec4 v[64]; shared float t[8][8];
void main() { uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationID.x;"""


def shader(*lines, **how):
    """The lines get the numbers from 101."""
    text = source(
        "\n".join([HEAD, "@", *lines, "}"]),
        "KHR_shader_subgroup_basic",
        "KHR_memory_scope_semantics",
    )
    return wb.compile(text.replace("@", "\n" * (99 - text[: text.index("@")].count("\n"))), **how)


def arrays(n=256):
    return {"x": np.arange(n, dtype=np.float32), "y": np.zeros(n, np.float32)}


def found(result, *columns):
    return [
        tuple(row) for row in result.frame[list(columns or ("kind", "variable", "line"))].values
    ]


def sanitized(*lines, n=256, **how):
    return shader(*lines).sanitize(arrays(n), size=256, **how)


def test_a_race_is_found_though_the_answer_is_right():
    result = sanitized("s[l] = x[i];", "y[i] = s[l & ~1u];")
    assert np.array_equal(result.outputs["y"], np.arange(256) & ~1)
    assert not result.sound
    assert found(result, "kind", "variable", "line", "other_line", "count", "index") == [
        ("race", "s", 101, 102, 128, 0)
    ]
    assert result.frame["message"][0] == (
        "Invocation (0, 0, 0) of workgroup (0, 0, 0) writes s[0] at shader:101, and invocation "
        "(1, 0, 0) reads it at shader:102, with no barrier between."
    )


SOUND = {
    "barrier": ("s[l] = x[i]; barrier(); y[i] = s[63 - l];"),
    "atomics": "if (l == 0) n = 0; barrier(); atomicAdd(n, 1u); barrier(); y[i] = n;",
    "one value": "n = 7; y[i] = n; y[i] += n;",
    "one value in a buffer": "y[gl_WorkGroupID.x] = 3;",
    "subgroup barrier": "s[l] = x[i]; subgroupBarrier(); y[i] = s[l ^ 1];",
    "subgroup barrier in a branch": """s[l] = x[i]; uint k = gl_SubgroupInvocationID; subgroupBarrier();
        for (uint w = gl_SubgroupSize / 2; w > 0; w /= 2) if (k < w) { s[l] += s[l + w]; subgroupBarrier(); }
        subgroupBarrier(); y[i] = s[l - k];""",
    "part of a vector": "v[l].xy = vec2(x[i]); barrier(); v[l].w = 1; y[i] = length(v[63 - l].xy);",
    "memory barrier apart": "s[l] = 1; memoryBarrierShared(); controlBarrier(2, 2, 0, 0); y[i] = s[63 - l];",
    "one writer fences": "if (l == 0) { n = 1; memoryBarrierShared(); } controlBarrier(2, 2, 0, 0); y[i] = n;",
    "another variable after the fence": "s[l] = 1; memoryBarrierShared(); v[l].x = 1; controlBarrier(2, 2, 0, 0); y[i] = s[63 - l];",
    "subgroup fence apart": "s[l] = 1; subgroupMemoryBarrierShared(); controlBarrier(3, 3, 0, 0); y[i] = s[l ^ 1];",
    "halves with their own barriers": """if (l % 4 < 2) { s[l] = 1; subgroupBarrier(); y[i] = s[l ^ 1]; }
        else { s[l] = 2; subgroupBarrier(); y[i] = s[l ^ 1]; subgroupBarrier(); s[l] = 3; }
        subgroupBarrier(); y[i] += s[l ^ 2];""",
    "order through a third": """uint k = l % 4; s[l] = x[i];
        if (k < 2) subgroupBarrier(); if (k == 3) subgroupBarrier();
        if (k == 1 || k == 2) subgroupBarrier(); if (k == 2) y[i] = s[l - 2];""",
    "swap after a write": "n = 1; barrier(); y[i] = atomicExchange(n, 1u);",
    "own atomic first": "atomicExchange(n, 1u); atomicOr(n, 1u);",
    "all leave": "if (gl_WorkGroupID.x == 1) return; s[l] = 1; barrier(); y[i] = s[0];",
    "barrier never reached": "for (uint k = 0; k < l; k++) if (x[0] > 1) barrier(); barrier();",
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_shader_gives_no_finding_and_its_own_result(name):
    made = shader(SOUND[name])
    result = made.sanitize(arrays(), size=256)
    assert result.frame.empty and result.sound and not result.unchecked
    assert np.array_equal(result.outputs["y"], made.run(arrays(), size=256)["y"])


UNSOUND = {
    "write after read": (("s[l] = x[i]; barrier();", "y[i] = s[63 - l];", "s[l] = 0;"), ("race", "s", 103, 256)),
    "other values": (("n = l;",), ("race", "n", 101, 256)),
    "other values in one workgroup": (("n = gl_WorkGroupID.x == 2 ? l : 0;",), ("race", "n", 101, 64)),
    "an increment": (("y[gl_WorkGroupID.x] += 1;",), ("race", "y", 101, 512)),
    "in one workgroup": (("y[i == 133 ? 134 : i] = i;",), ("race", "y", 101, 2)),
    "atomic and plain": (("n = 0; barrier();", "atomicAdd(n, 1u);", "y[i] = n;"), ("race", "n", 102, 256)),
    "beyond the subgroup": (("s[l] = x[i]; subgroupBarrier();", "y[i] = s[63 - l];"), ("race", "s", 101, 256)),
    "not at the subgroup barrier": (("s[l] = x[i];", "if (l % 2 == 0) { subgroupBarrier(); y[i] = s[l + 1]; }"), ("race", "s", 101, 128)),
    "barrier without memory": (("s[l] = 1; controlBarrier(2, 2, 0, 0);", "y[i] = s[63 - l];"), ("race", "s", 101, 256)),
    "fence before the write": (("memoryBarrierShared(); s[l] = 1; controlBarrier(2, 2, 0, 0);", "y[i] = s[63 - l];"), ("race", "s", 101, 256)),
    "fence by one": (("s[l] = 1; if (l == 0) memoryBarrierShared(); controlBarrier(2, 2, 0, 0);", "y[i] = s[63 - l];"), ("race", "s", 101, 252)),
    "fence for the subgroup": (("s[l] = 1; subgroupMemoryBarrierShared(); controlBarrier(2, 2, 0, 0);", "y[i] = s[63 - l];"), ("race", "s", 101, 256)),
    "barrier for the subgroup's memory": (("s[l] = 1; controlBarrier(2, 3, 0x100, 8);", "y[i] = s[63 - l];"), ("race", "s", 101, 256)),
    "barrier that only acquires": (("s[l] = 1; controlBarrier(2, 2, 0x100, 2);", "y[i] = s[63 - l];"), ("race", "s", 101, 256)),
    "subgroup barrier for buffers": (("s[l] = 1; controlBarrier(3, 3, 0x40, 8);", "y[i] = s[l ^ 1];"), ("race", "s", 101, 256)),
    "subgroup barriers in two branches": (("if (l % 2 == 0) { s[l] = 1; subgroupBarrier(); }", "else { subgroupBarrier(); y[i] = s[l - 1]; }"), ("race", "s", 101, 128)),
    "subgroup barriers in other turns": (("s[l] = 1; for (uint k = 0; k < 2; k++) if (k == l % 2) subgroupBarrier();", "y[i] = s[l ^ 1];"), ("race", "s", 101, 256)),
    "overwritten in another branch": (("s[l] = 1; barrier(); if (l % 2 == 0) { y[i] = s[l + 1]; subgroupBarrier(); }", "else { subgroupBarrier(); subgroupBarrier(); s[l] = 2; }"), ("race", "s", 102, 128)),
    "swap with nothing": (("y[i] = atomicExchange(n, 1u); barrier();", "y[i] += n;"), ("uninitialized", "n", 101, 256)),
    "atomic start without a barrier": (("if (l == 0) atomicExchange(n, 0u);", "atomicAdd(n, 1u);"), ("uninitialized", "n", 102, 252)),
    "lane of a value": (("y[i] = (vec4(x[i]) * 2)[l];",), ("out_of_bounds", None, 101, 240)),
    "unwritten": (("if (l < 60) s[l] = 1; barrier();", "y[i] = s[l];"), ("uninitialized", "s", 102, 16)),
    "written too late": (("y[i] = s[l];", "s[l] = 1;"), ("uninitialized", "s", 101, 256)),
    "unwritten counter": (("atomicAdd(n, 1u);",), ("uninitialized", "n", 101, 256)),
    "early return": (("if (i >= 250) return;", "barrier();"), ("divergent_barrier", None, 102, 1)),
    "branch": (("if (l < 32)", "barrier();", "barrier();"), ("divergent_barrier", None, 102, 4)),
    "other turns": (("for (uint k = 0; k < 2; k++)", "if (k == l % 2) barrier();"), ("divergent_barrier", None, 102, 8)),
    "buffer": (("y[i + 3] = 1;",), ("out_of_bounds", "y", 101, 3)),
    "far outside shared": (("s[l + uint(x[1]) * 200000000] = 1;",), ("out_of_bounds", "s", 101, 256)),
    "inner index": (("t[0][l] = 1;",), ("out_of_bounds", "t", 101, 224)),
    "local": (("float a[4] = float[](1, 2, 3, 4);", "y[i] = a[int(l) - 1];"), ("out_of_bounds", "a", 102, 240)),
    "wraps to a good address": (("y[i] = x[i + 0x40000000u];",), ("out_of_bounds", "x", 101, 256)),
}  # fmt: skip


@pytest.mark.parametrize("name", UNSOUND)
def test_an_unsound_shader_gives_its_one_finding(name):
    lines, (kind, variable, line, count) = UNSOUND[name]
    result = sanitized(*lines)
    assert found(result, "kind", "line", "count") == [(kind, line, count)]
    assert variable is None or result.frame["variable"][0] == variable


def is_in_order(steps):
    """Whether a chain of barriers leads from each access to every later one that conflicts."""
    for at, (act, lanes) in enumerate(steps):
        told = lanes
        for later, others in steps[at + 1 :] if act != "wait" else ():
            if later == "wait":
                told |= others if others & told else 0
            elif "write" in (act, later) and not others & told:
                return False
    return True


def test_subgroup_barriers_order_only_those_whom_they_link():
    made = glsl("""
    layout(local_size_x = 4) in; layout(binding = 0) readonly buffer S { uvec2 steps[]; }; shared uint n;
    void main() { uint seen = 0; n = 0; barrier();
        for (uint k = 0; k < steps.length(); k++) if ((steps[k].y >> gl_LocalInvocationID.x & 1) == 1) {
            if (steps[k].x == 0) subgroupBarrier(); else if (steps[k].x == 1) seen += n; else n = k + 1;
        }
    }""", "KHR_shader_subgroup_basic")  # fmt: skip
    random, acts, verdicts = np.random.default_rng(1), ["wait", "read", "write"], []
    for _ in range(60):
        steps = []
        for _ in range(3):
            steps += [("wait", int(each)) for each in random.choice([3, 12, 6, 9, 1, 8, 7], 4)]
            steps.append((acts[random.integers(1, 3)], 1 << int(random.integers(4))))
        table = np.array([(acts.index(act), lanes) for act, lanes in steps], np.uint32)
        verdicts.append(made.sanitize({"steps": table}, size=4).sound)
        assert verdicts[-1] == is_in_order(steps), steps
    assert 15 < sum(verdicts) < 45


def test_an_overrun_names_the_first_invocation_and_is_contained():
    result = sanitized("y[i] = x[int(i) - 2] + 1;", n=100)
    assert found(result, "variable", "count", "workgroup", "invocation", "index") == [
        ("x", 156, (0, 0, 0), (0, 0, 0), -2),
        ("y", 156, (1, 0, 0), (36, 0, 0), 100),
    ]
    assert "the index is 100, but it must be 0 to 99" in result.frame["message"][1]
    assert list(result.outputs["y"][:4]) == [1, 1, 1, 2]


def test_a_robust_access_can_be_allowed_but_not_in_shared_memory():
    lines = ("y[i] = x[i + 1];", "s[l + 1] = 0;")
    assert found(sanitized(*lines, robust="x")) == [("out_of_bounds", "s", 102)]
    assert found(sanitized(*lines, robust=True)) == [("out_of_bounds", "s", 102)]
    mistaken = sanitized(*lines, robust=["s", "y"])
    assert len(mistaken.frame) == 2 and "robust names 's'" in str(mistaken)


def test_two_bindings_of_one_buffer_race():
    both = wb.buffer(np.ones(256, np.float32))
    result = shader("y[i] = x[i ^ 1] + 1;").sanitize({"x": both, "y": both}, size=256)
    assert found(result) == [("race", "y", 101)]
    assert np.all(both.numpy() == 1)


def test_what_was_not_examined_is_said():
    scattering = shader("s[l ^ uint(x[i]) / 64] = 1;")
    with wb.option_context("instrument", "max_events", 1000):
        result = scattering.sanitize(arrays(4096), size=4096)
    assert result.sound and "In 57 of 64 workgroups only bounds" in result.unchecked[0]
    assert not scattering.sanitize(arrays(4096), size=4096).unchecked


def test_images_and_arrays_of_descriptors():
    made = glsl("""
    layout(local_size_x = 4) in;
    layout(binding = 0) uniform texture2D pictures[2]; layout(binding = 1) uniform sampler how;
    layout(binding = 2, r32ui) uniform uimage2D counts; layout(binding = 3) buffer B { int at[]; } parts[2];
    void main() { int i = int(gl_LocalInvocationID.x);
        float a = texelFetch(sampler2D(pictures[0], how), ivec2(parts[0].at[i], 0), 0).x;
        a += texelFetch(sampler2D(pictures[parts[1].at[0]], how), ivec2(0), i / 3).x;
        imageStore(counts, ivec2(0, i), uvec4(a));
        imageAtomicAdd(counts, ivec2(i + 1, 1), 1u);
        parts[1].at[i + 1] = 0;
    }""")
    args = {"pictures": [np.ones((2, 3), np.float32)] * 2, "counts": np.zeros((3, 4), np.uint32)}
    args["parts"] = [np.arange(4, dtype=np.int32), np.array([2, 0, 0], np.int32)]
    result = made.sanitize(args, size=4)
    assert found(result, "variable", "line", "count", "index") == [
        ("pictures", 7, 1, 3),
        ("pictures", 8, 5, 2),
        ("counts", 9, 1, 3),
        ("counts", 10, 1, 4),
        ("parts.at", 11, 2, 3),
    ]


def test_addresses_are_checked_against_the_buffers_that_exist():
    made = glsl("""
    layout(local_size_x = 8) in;
    layout(buffer_reference) buffer Words { uint w[]; };
    layout(push_constant) uniform P { Words given; Words stray; };
    void main() { uint i = gl_LocalInvocationID.x;
        given.w[i] = 1;
        stray.w[0] = 1;
        given.w[0] = i;
    }""", "EXT_buffer_reference")  # fmt: skip
    result = made.sanitize({"given": np.zeros(6, np.uint32), "stray": 0}, size=8)
    assert found(result, "kind", "line")[:2] == [("out_of_bounds", 8), ("out_of_bounds", 9)]
    assert list(result.frame["count"][:2]) == [2, 8]
    assert "from byte 24 of given" in result.frame["message"][0]
    assert set(result.frame["kind"][2:]) == {"race"}


def test_narrow_types_that_may_only_be_stored():
    made = glsl("""
    layout(local_size_x = 4) in; layout(binding = 0) buffer H { float16_t h[]; };
    void main() { h[gl_LocalInvocationID.x] = float16_t(float(h[gl_LocalInvocationID.x]) * 2); }
    """, "EXT_shader_16bit_storage", target_env="vulkan1.0")  # fmt: skip
    result = made.sanitize({"h": np.ones(3, np.float16)}, size=4)
    assert found(result, "variable", "count") == [("h", 2)]
    assert list(result.outputs["h"]) == [2, 2, 2]


SLANG = """RWStructuredBuffer<float> y; groupshared float tile[64];
void bump(inout float value) { value += 1; }
[numthreads(64, 1, 1)] void main(uint l : SV_GroupIndex) {
    tile[l] = l;
    bump(tile[l]);
    y[l + 1] = tile[63 - l];
}"""


@pytest.mark.parametrize("language", ["slang", "hlsl"])
def test_slang_and_hlsl(language):
    result = wb.compile(SLANG, language=language).sanitize({"y": arrays(64)["y"]}, size=64)
    assert found(result)[0] == ("out_of_bounds", "y", 6)
    assert set(found(result, "kind", "variable", "other_line")[1:]) == {("race", "tile", 6)}


def test_a_precompiled_module_has_findings_without_lines():
    made = shader("for (uint k = 0; k < uint(x[2]); k++) s[l] += x[i + k];", "y[i] = s[63 - l];")
    args = {0: arrays()["x"], 1: arrays()["y"]}
    result = wb.compile(made.spirv).sanitize(args, size=256)
    assert set(result.frame["kind"]) == {"out_of_bounds", "race", "uninitialized"}
    assert result.frame["line"].isna().all() and "no line information" in str(result)


def test_a_finding_in_an_include_has_that_file(tmp_path):
    main = source(f'#include "put.glsl"\n{HEAD} if (l < 9) wait(); else wait(); }}')
    write(tmp_path, {"put.glsl": "void wait() {\nbarrier();\n}\n", "main.comp": main})
    result = wb.load(tmp_path / "main.comp").sanitize(arrays(), size=64)
    assert found(result, "file", "line") == [(str(tmp_path / "put.glsl"), 2)]


def test_captured_dispatches(everything):
    for dispatch in kept(everything):
        result = dispatch.sanitize()
        assert result.sound, result
        for key, value in dispatch.run().items():
            assert np.array_equal(result.outputs[key], value)
    loose = everything["plain"].with_shader(edited("axpy", "x[i]", "x[i + 1]"))
    assert found(loose.sanitize(), "kind", "count") == [("out_of_bounds", 1)]


def test_a_result_is_stored_and_reported(tmp_path):
    result = sanitized("t[l / 8][l % 8] = 1;", "y[i] = t[l % 8][l / 8];")
    history = wb.History(tmp_path / "h")
    assert history[history.add(result)].frame.equals(result.frame)
    assert result.frame["index"][0] == (1, 0)
    for suffix in ("html", "md", "csv", "json"):
        assert "with no barrier" in wb.report(history, tmp_path / f"r.{suffix}").read_text()


@pytest.mark.parametrize("padding", range(6))
def test_workgroups_that_differ_in_both_site_and_address_are_told_apart(padding):
    dead = "s[2] = 1;" * padding
    result = sanitized(
        "s[l] = 0; barrier();",
        f"if (l == 0) {{ if (i == 0) s[0] = 1; else {{ if (i == 999) {{ {dead} }} s[1] = 1; }} }}",
        "if (l == 1) y[i] = s[1];",
    )
    assert found(result, "kind", "count") == [("race", 3)]


def test_the_workgroup_with_the_last_ticket_is_examined_whichever_it_is():
    made = glsl("""
    layout(local_size_x = 8) in; layout(binding = 0) buffer C { uint c; uint y[]; };
    shared uint ticket, s[8];
    void main() { uint l = gl_LocalInvocationID.x;
        if (l == 0) ticket = atomicAdd(c, 1u);
        barrier();
        if (ticket == gl_NumWorkGroups.x / 2) {
            s[l] = l;
            y[l] = s[7 - l]; }
    }""")
    args = {"c": 0, "y": np.zeros(8, np.uint32)}
    for _ in range(4):
        assert ("race", 8) in found(made.sanitize(args, groups=5000), "kind", "count")
        assert made.trace(args, groups=5000).frame.set_index("line")["executions"][9] == 8


def test_robust_allows_only_what_robust_access_contains():
    made = glsl("""
    layout(local_size_x = 8) in; struct Item { uint a[4]; };
    layout(binding = 0) buffer F { uint first[4]; Item items[]; } f[2];
    layout(binding = 1) buffer G { uint last[4]; };
    void main() { uint l = gl_LocalInvocationID.x;
        f[0].first[l] = 1;
        f[1].items[0].a[l] = 1;
        uint length = f[l / 3].items.length();
        f[0].items[l].a[0] = 1;
        last[l] = 1;
    }""")
    args = {"f": [bytes(32), bytes(32)], "last": np.zeros(4, np.uint32)}
    assert list(made.sanitize(args, size=8).frame["line"]) == [7, 8, 9, 10, 11]
    for robust in (True, ["f", "G"], [0, (0, 1)]):
        assert list(made.sanitize(args, size=8, robust=robust).frame["line"]) == [7, 8, 9, 11]


def test_robust_does_not_allow_an_index_that_reaches_back_into_other_members():
    made = glsl("""
    layout(local_size_x = 8) in; layout(set = 1, binding = 0) buffer F { uint head[4]; uint f[]; };
    void main() { f[int(gl_LocalInvocationID.x) * 2 - 2] = 7; }""")
    args = {(1, 0): bytes(48)}
    assert found(made.sanitize(args, size=8), "count", "index") == [(4, -2)]
    for robust in (True, (1, 0)):
        assert found(made.sanitize(args, size=8, robust=robust), "count", "index") == [(1, -2)]


def test_a_copy_of_a_partly_written_vector_says_so():
    (message,) = sanitized("v[l].x = 1;", "y[i] = length(v[l]);").frame["message"]
    assert message.endswith("reads v[0] at shader:102, which is not wholly written.")


def test_a_race_names_members_and_the_indices_of_a_row_major_matrix():
    made = glsl("""
    layout(local_size_x = 2) in; struct Item { float pad; mat2x3 m; };
    layout(binding = 0, row_major) buffer Y { Item y[]; };
    void main() { y[1].m[1][2] = gl_LocalInvocationID.x; }""")
    (row,) = made.sanitize({"y": bytes(64)}, size=2).frame.itertuples(index=False)
    assert "writes y[1].m[1][2] at" in row.message


def test_an_image_keeps_its_name_in_a_function():
    made = glsl("""
    layout(binding = 0) uniform sampler2D p; layout(binding = 1) uniform sampler2D q;
    float far(sampler2D s) { return texelFetch(s, ivec2(5, 0), 0).x; }
    void main() { float a = far(p) + far(q); }""")
    args = {name: np.ones((2, 2), np.float32) for name in "pq"}
    assert found(made.sanitize(args, size=1, robust="p")) == [("out_of_bounds", "q", 4)]


def test_a_whole_vector_is_loaded_for_a_swizzle():
    made = glsl("layout(binding = 0) buffer F { uvec4 f[]; }; void main() { uvec2 a = f[1].xy; }")
    result = made.sanitize({"f": wb.buffer(np.zeros(24, np.uint8), raw=True)}, size=1)
    assert found(result, "kind") == [("out_of_bounds",)]


@pytest.mark.parametrize("memory, kinds", [("Group", []), ("All", []), ("Device", ["race"])])
def test_which_of_hlsls_barriers_order_shared_memory(memory, kinds):
    text = SLANG.replace("bump(tile[l])", f"{memory}MemoryBarrierWithGroupSync()")
    result = wb.compile(text, language="hlsl").sanitize({"y": arrays(65)["y"]}, size=64)
    assert list(result.frame["kind"]) == kinds


def test_modf_writes_through_its_pointer():
    text = """OpCapability Shader
    %std = OpExtInstImport "GLSL.std.450" OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %y OpExecutionMode %main LocalSize 1 1 1
    OpDecorate %array ArrayStride 4 OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
    OpDecorate %y DescriptorSet 0 OpDecorate %y Binding 0
    %void = OpTypeVoid %signature = OpTypeFunction %void %float = OpTypeFloat 32 %int = OpTypeInt 32 1
    %array = OpTypeRuntimeArray %float %block = OpTypeStruct %array
    %to_block = OpTypePointer StorageBuffer %block %to_float = OpTypePointer StorageBuffer %float
    %zero = OpConstant %int 0 %four = OpConstant %int 4 %half = OpConstant %float 2.5
    %y = OpVariable %to_block StorageBuffer
    %main = OpFunction %void None %signature %start = OpLabel
    %at = OpAccessChain %to_float %y %zero %four %part = OpExtInst %float %std Modf %half %at
    OpReturn OpFunctionEnd"""
    result = wb.compile(text, language="spvasm").sanitize({0: np.zeros(4, np.float32)}, size=1)
    assert found(result, "kind", "index") == [("out_of_bounds", 4)]


@pytest.mark.parametrize("language", ["hlsl", "slang"])
@pytest.mark.parametrize(
    "kind, at, shape",
    [
        ("Texture1D", "id.x", (8,)),
        ("Texture2D", "id.xy", (8, 8)),
        ("Texture2DArray", "id", (1, 8, 8)),
        ("Texture3D", "id", (1, 8, 8)),
        ("Buffer", "id.x", (8,)),
    ],
)
def test_a_texture_that_is_read_by_subscript_is_checked(language, kind, at, shape):
    made = wb.compile(
        f"""{kind}<float4> x; RWStructuredBuffer<float4> y;
        [numthreads(8, 8, 1)] void main(uint3 id : SV_DispatchThreadID) {{
            y[id.y * 16 + id.x] = x[{at}]; }}""",
        language=language,
    )
    args = {"x": np.ones((*shape, 4), "f4"), "y": np.zeros((128, 4), "f4")}
    assert made.sanitize(args, groups=1).sound
    assert made.trace(args, groups=1).bytes == args["x"].nbytes + 64 * 16
    assert list(made.sanitize(args, groups=2).frame["count"]) == [64]


@pytest.mark.parametrize(
    "code, count",
    [
        ("for (uint k = 0; k < 4; k++) a[k] = 1;", 0),
        ("for (uint k = 0; k <= 4; k++) a[k] = 1;", 1),
        ("for (uint k = 0; k < 4; k++) a[k + 1] = 1;", 1),
        ("for (uint k = 0; k < 4; k++) a[2 - k] = 1;", 1),
        ("for (int k = -1; k < 4; k++) a[k] = 1;", 1),
        ("for (int k = 3; k < 4; k--) { a[k] = 1; if (k == -2) break; }", 2),
        ("for (uint k = 0; k < 4; k++) { k += 4; a[k] = 1; }", 1),
        ("for (uint k = 0; k < 4; k++, a[k] = 1);", 1),
        ("uint k = 0; for (; k < 4; k++); a[k] = 1;", 1),
        ("for (uint k = 0; k < 4; k++) { grow(k); a[k] = 1; }", 1),
        ("uint k = 1; grow(k); a[k] = 1;", 1),
        ("uint k = 1, sum = uaddCarry(~0u, 1u, k); a[4 * k] = 1;", 1),
        ("for (int k = 0; k < 2; k++) a[(k - 1) / 1 * 2 | 1] = 1;", 1),
        ("for (uint k = 0; k < 3; k++) a[k << 1 ^ 1] = 1;", 1),
        ("a[gl_LocalInvocationID.x + 4] = 1;", 1),
    ],
)
def test_a_check_is_left_out_only_where_the_index_cannot_stray(code, count):
    made = glsl(f"void grow(inout uint k) {{ k += 4; }} void main() {{ float a[4]; {code} }}")
    assert made.sanitize({}, size=1).frame["count"].sum() == count


def test_the_outputs_hold_nothing_of_the_runs_that_follow_values():
    """Those make a conversion overflow, which this driver may leave out."""
    made = glsl("""
    layout(local_size_x = 4) in;
    layout(binding = 0) readonly buffer X { float x[]; }; layout(binding = 1) writeonly buffer Y { float y[]; };
    void main() { uint i = gl_GlobalInvocationID.x; if (float(float16_t(x[i])) > 1e30) y[i] = x[i] * 2; }
    """, "EXT_shader_explicit_arithmetic_types")  # fmt: skip
    args = {"x": np.array([1, 2, 1e6, 7e4], np.float32), "y": np.zeros(4, np.float32)}
    assert list(made.sanitize(args, size=4).outputs["y"]) == list(made.run(args, size=4)["y"])


def test_findings_match_by_their_cause_and_not_by_the_example_of_a_use():
    def keys(*lines):
        result = shader(*lines).sanitize(arrays(), size=256)
        (flaw,) = result.record.flaws
        return flaw.keys, list(findings_by_binding(shader(*lines), result))

    power = "float r = pow(x[i] - 9, 3.0);"
    assert keys(power, "y[i] = r;") == keys(power, "", "y[i] = r;")
    assert keys(power, "y[i] = r;")[1] != keys("y[i] = (int(x[i]) - 9) % 4;")[1]


def test_a_result_of_an_older_release_says_that_it_looked_for_less():
    stored = msgspec.to_builtins(sanitized("y[i] = 1;").record)
    assert not Soundness(msgspec.convert(stored, SoundnessRecord)).unchecked
    del stored["rules"]
    older = Soundness(msgspec.convert(stored, SoundnessRecord))
    assert older.sound and "An older release" in older.unchecked[0] and "not all" in str(older)
