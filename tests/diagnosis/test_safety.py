"""No experiment leaves its bounds or loops for ever, whatever its altered values feed."""

import numpy as np
import pytest

import workbench as wb
from benchmarks.planted import PLANTED
from tests.diagnosis.trying import subject_in
from tests.support import glsl, slow
from workbench.diagnosis import fallout

pytestmark = pytest.mark.usefixtures("lavapipe")

N = 2048
HEAD = """
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer A { uint a[]; };
layout(binding = 1) buffer B { uint b[]; };
layout(binding = 2) readonly buffer Few { uint few[]; };
layout(push_constant) uniform P { uint n; uint three; };
#define I gl_GlobalInvocationID.x
#define T gl_LocalInvocationID.x
"""
# In each, `a` holds its own indices. An experiment that puts other values there, or other results
# in place of a quotient, breaks what the shader relies on.
TRAPS = {
    "an index from a load": "void main() { b[I] = few[a[I] - I]; }",
    "an index from a quotient": "void main() { b[I] = few[(I + 99) / (a[I] + 100)]; }",
    "an index through a local array": """void main() {
        uint own[8]; for (uint k = 0; k < 8; k++) own[k] = k;
        b[I] = few[own[a[I] % 8] - I % 8];
    }""",
    "an index through shared memory": """shared uint s[64 * 32];
        void main() { s[T * 32] = T; barrier(); b[I] = few[s[(63 - T) * 32] + T - 63]; }""",
    "an index through a buffer": "void main() { b[I] = a[I]; b[I] = few[b[I] - I]; }",
    "an index from an atomic": """shared uint next; shared uint s[64];
        void main() {
            next = 1000; barrier(); s[atomicAdd(next, 1u) - 1000] = T; barrier(); b[I] = s[T];
        }""",
    "an access that a branch guards": """void main() {
        uint x = a[I];
        if (T % 8 == 0) { for (uint k = 0; k < 40; k++) x = x * 3 + few[T % 8 * 100 + k % 2]; }
        b[I] = x;
    }""",
    "an access that a loop guards": """void main() {
        uint x = 0;
        for (uint k = 0; k < T % 8 * T % 8 * 9; k++) x = x * 3 + few[k / max(T % 8 * T % 8 * 9, 1)];
        b[I] = x;
    }""",
    "a lane of a vector": "void main() { b[I] = uvec4(I, n, three, 7)[a[I] - I]; }",
    "a loop that a load ends": """void main() {
        uint x = 0;
        for (uint k = a[I]; k != I + 2; k++) x += few[0];
        b[I] = x;
    }""",
    "a loop that a branch guards": """void main() {
        uint x = a[I];
        if (T % 8 == 0) for (uint k = 0; k < 40 - T % 8 * 100; k++) x = x * x + 3;
        b[I] = x;
    }""",
    "a long loop that one invocation wins": """void main() {
        if (atomicAdd(b[0], 1u) == 0) { for (uint k = 0; k < n; k++) b[1] += few[k % 2]; }
    }""",
    "a loop that waits for an atomic": """void main() {
        b[I] = 7;
        while (true) { if (atomicCompSwap(b[I], 7u, 8u) == 7u) break; }
    }""",
}


def launch():
    args = {"a": np.arange(N, dtype="u4"), "b": np.zeros(N, "u4"), "few": np.ones(2, "u4")}
    return args | {"n": N, "three": 3}, N


@pytest.mark.parametrize("trap", TRAPS)
def test_altered_values_stay_within_bounds(trap):
    with subject_in(glsl(HEAD + TRAPS[trap]), *launch()) as subject:
        built = [subject.build(each) for each in subject.suspects if each.kind != "launch"]
        guarded = [e for e in built if e.experiment.fallout.guarded or e.experiment.fallout.limited]
        assert guarded
        for each in guarded:
            assert subject.unsafe_flaws(each) == []
            assert subject.counts_of(each).events < 100 * subject.evidence.counts.events


@pytest.mark.parametrize("trap", ["an index from a load", "an access that a branch guards"])
def test_without_the_guards_the_sanitizer_objects(trap, monkeypatch):
    monkeypatch.setattr(fallout.InfluenceGraph, "fallout_of", lambda *_: fallout.Fallout())
    with subject_in(glsl(HEAD + TRAPS[trap]), *launch()) as subject:
        assert any(subject.sanitized().values())


def test_a_limited_loop_ends_after_a_few_times_its_usual_turns():
    shader = glsl(HEAD + TRAPS["a loop that a load ends"])
    with subject_in(shader, *launch()) as subject:
        built = subject.build(subject.only("latency"))
        before, after = subject.evidence.counts, subject.counts_of(built)
    # Half of the invocations now start 1,024 turns short of their end, in place of 2.
    assert 2 * before.events < after.events < 30 * before.events


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("if (a[I] - I == 0) barrier(); b[I] = 1;", "whether invocations meet"),
        ("if (a[I] != I) return; barrier(); b[I] = 1;", "whether invocations meet"),
        ("for (uint k = I; k < a[I] + 2; k++) barrier(); b[I] = 1;", "whether invocations meet"),
        (
            "uint k = I; while (true) { if (k++ < a[I]) continue; if (k > three) break; } b[I] = k;",
            "the loop",
        ),
    ],
)
def test_what_cannot_be_guarded_is_refused(body, why):
    with subject_in(glsl(f"{HEAD}void main() {{ {body} }}"), *launch()) as subject:
        assert f"its values would decide {why}" in subject.sanitized()[subject.only("latency")]


@pytest.mark.parametrize("use", ["v[0]", "v.length()"])
def test_a_descriptor_that_altered_values_choose_is_refused(use):
    shader = glsl(
        HEAD + "layout(binding = 3) readonly buffer Many { uint v[]; } many[2];"
        f"void main() {{ b[I] = many[a[gl_WorkGroupID.x * 64] / 1024].{use}; b[I] += a[I]; }}"
    )
    args, size = launch()
    with subject_in(shader, args | {"many": [np.ones(1, "u4")] * 2}, size) as subject:
        assert "cannot be clamped" in subject.sanitized()[subject.only("latency")]


SLANG = """
StructuredBuffer<uint> a; RWStructuredBuffer<uint> b; StructuredBuffer<uint> few;
[noinline] uint first(inout uint own[8]) { own[1] += 1; return own[0]; }
[noinline] uint walk(uint start) {
    uint x = 0, end = a[start] + start % 4 * 9;
    for (uint k = start; k != end; k++) x = x * x + k;
    return x;
}
[numthreads(64, 1, 1)] [shader("compute")] void main(uint3 id: SV_DispatchThreadID) {
    uint own[8];
    for (uint k = 0; k < 8; k++) own[k] = 1000000 + k;
    own[1 + a[id.x] % 7] = id.x;
    b[id.x] = few[first(own) - 1000000] + walk(id.x);
}"""


def test_values_are_followed_through_functions_that_are_not_inlined():
    args = {name: launch()[0][name] for name in ("a", "b", "few")}
    with subject_in(wb.compile(SLANG, language="slang"), args, N) as subject:
        assert "cannot be clamped" in subject.sanitized()[subject.only("scratch")]
        built = subject.build(subject.only("divergence"))
        assert subject.counts_of(built).events < 2 * subject.evidence.counts.events


def test_a_texel_that_altered_values_choose_stays_in_its_image():
    shader = glsl(
        HEAD + "layout(binding = 3, r32ui) uniform readonly uimage2D picture;"
        "void main() { b[I] = imageLoad(picture, ivec2(a[I] - I + T, I / 64)).x; }"
    )
    args, size = launch()
    with subject_in(shader, args | {"picture": np.ones((32, 64), "u4")}, size) as subject:
        assert subject.build(subject.only("latency")).experiment.fallout.guarded
        assert not any(subject.sanitized().values())


@slow
@pytest.mark.parametrize("name", PLANTED)
def test_every_experiment_on_a_planted_fault_is_safe(name):
    case = PLANTED[name]
    with subject_in(case.shader(), *case.launch(64)) as subject:
        found = subject.sanitized()
    assert not any(found.values())
    places = {(each.kind, each.place.line) for each in found}
    assert case.kind is None or name == "few_workgroups" or (case.kind, case.line) in places
