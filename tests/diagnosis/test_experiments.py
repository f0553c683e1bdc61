"""Each experiment removes its own cost, and leaves the rest of the work as it was."""

from collections import Counter

import numpy as np
import pytest

import workbench as wb
from benchmarks.planted import PLANTED
from tests.diagnosis.trying import subject_in
from tests.support import glsl
from workbench.diagnosis import side_effects
from workbench.diagnosis.evidence import CompilerFigures
from workbench.diagnosis.rig import BuiltExperiment
from workbench.khronos.spirv import Op
from workbench.spirv.module import Module

pytestmark = pytest.mark.usefixtures("lavapipe")

XY = """
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform P { uint n; };
"""


def planted(name):
    return subject_in(PLANTED[name].shader(), *PLANTED[name].launch(64))


def at_fault(subject, name):
    """The first suspect of the planted kind, which must be at the planted line."""
    suspect = next(each for each in subject.suspects if each.kind == PLANTED[name].kind)
    assert suspect.place.line == PLANTED[name].line
    return subject.build(suspect)


def total(counts, figure):
    return sum(getattr(each, figure) for each in counts.traffic)


def opcodes(shader):
    return Counter(op for op, _ in Module(shader.spirv).code())


@pytest.mark.parametrize("name", ["column_stores", "own_row"])
def test_coalescing_saves_sectors_and_moves_the_same_bytes(name):
    with planted(name) as subject:
        before, after = subject.evidence.counts, subject.counts_of(at_fault(subject, name))
    assert total(before, "sectors") > 4 * total(before, "fewest_sectors")
    assert total(after, "sectors") == total(before, "fewest_sectors")
    assert after.work.bytes == before.work.bytes


def test_coalescing_takes_a_field_of_a_struct_apart():
    shader = glsl("""
        layout(local_size_x = 64) in;
        struct Body { vec4 place; vec3 speed; float mass; };
        layout(binding = 0) readonly buffer X { Body bodies[]; };
        layout(binding = 1) writeonly buffer Y { float y[]; };
        void main() { y[gl_GlobalInvocationID.x] = bodies[gl_GlobalInvocationID.x].mass; }
    """)
    args = {"bodies": wb.buffer(np.zeros(4096 * 8, "f4"), raw=True), "y": np.zeros(4096, "f4")}
    with subject_in(shader, args, 4096) as subject:
        after = subject.counts_of(subject.build(subject.only("uncoalesced")))
    assert after.work.bytes == 2 * 4 * 4096


def test_cached_loads_reach_a_small_window_as_often_as_before():
    with planted("streaming") as subject:
        before = subject.evidence.counts
        after = subject.counts_of(subject.build(subject.only("latency")))
    assert after.work.bytes - after.work.written_bytes == 4096
    assert total(after, "requests") == total(before, "requests")


@pytest.mark.parametrize("name", ["tile_columns", "even_words", "shared_bins"])
def test_shared_accesses_lose_their_conflicts(name):
    with planted(name) as subject:
        before, after = subject.evidence.counts, subject.counts_of(at_fault(subject, name))
    assert total(before, "rounds") > 2 * total(before, "fewest_rounds")
    assert total(after, "rounds") == total(before, "fewest_rounds")


@pytest.mark.parametrize("name", ["tile_columns", "index_division", "tiny_workgroups"])
def test_an_experiment_that_is_a_real_mend_gives_the_same_results(name):
    with planted(name) as subject:
        built = at_fault(subject, name)
        assert built.shader.spirv != subject.rig.runner.shader.spirv
        assert subject.outputs_of(built) == subject.outputs_of(None)


@pytest.mark.parametrize("kind", ["workgroups of 256", "times the workgroups"])
def test_another_launch_sees_the_ids_of_the_shaders_own(kind):
    shader = glsl("""
        layout(local_size_x = 3, local_size_y = 2, local_size_z = 2) in;
        layout(binding = 0) writeonly buffer Y { uvec4 y[]; };
        void main() {
            uvec3 at = gl_GlobalInvocationID, sides = gl_NumWorkGroups * gl_WorkGroupSize;
            y[(at.z * sides.y + at.y) * sides.x + at.x] =
                uvec4(gl_WorkGroupID * 100 + gl_LocalInvocationID, gl_LocalInvocationIndex + 1);
        }
    """)
    size = (15, 4, 6) if "256" in kind else (3, 2, 2)
    with subject_in(shader, {"y": np.zeros((np.prod(size), 4), "u4")}, size) as subject:
        (suspect,) = [each for each in subject.suspects if kind in each.change]
        assert subject.outputs_of(subject.build(suspect)) == subject.outputs_of(None)


@pytest.mark.parametrize("name", ["odd_and_even", "one_long_lane"])
def test_lanes_stay_together_and_do_as_much_as_before(name):
    case = PLANTED[name]
    with subject_in(case.shader(), *case.launch(96)) as subject:
        built = at_fault(subject, name)
        before, after = subject.evidence.counts, subject.counts_of(built)
    assert not built.experiment.fallout.limited  # A limit would cost more than such a loop's body.
    assert min(each.lanes / each.subgroups for each in before.blocks.values()) <= 4
    assert {each.lanes / each.subgroups for each in after.blocks.values() if each.lanes} == {8}
    assert after.events == pytest.approx(before.events, rel=0.15)


def test_a_loop_that_loads_its_end_in_each_turn_needs_no_limit():
    body = """void main() {
        float sum = 0.0;
        for (uint k = 0; k < x[gl_GlobalInvocationID.x]; k++) sum = sum * 0.5 + 1.0;
        y[gl_GlobalInvocationID.x] = sum;
    }"""
    args = {"x": np.arange(4096, dtype="f4") % 2 * 20, "y": np.zeros(4096, "f4"), "n": 1}
    with subject_in(glsl(f"layout(local_size_x = 64) in; {XY} {body}"), args, 4096) as subject:
        built = subject.build(subject.only("divergence"))
        control = BuiltExperiment.of(built.experiment.own_control(), subject.rig.runner.shader)
        assert not built.experiment.fallout.limited
        assert side_effects.other_change(built.experiment, subject.rig.runner_of(built)) is None
        assert subject.outputs_of(control) == subject.outputs_of(None) != subject.outputs_of(built)


def test_fewer_retries_are_no_side_effect_of_uncontended_atomics():
    shader = glsl("""
        layout(local_size_x = 64) in; layout(binding = 0) buffer Y { uint total; };
        void main() {
            uint found = total, expected;
            do { expected = found; found = atomicCompSwap(total, expected, expected + 3); }
            while (found != expected);
        }""")
    with subject_in(shader, {"total": 0}, 1024) as subject:
        built = subject.build(subject.only("atomics"))
        assert subject.counts_of(built).events < 0.7 * subject.evidence.counts.events
        assert side_effects.other_change(built.experiment, subject.rig.runner_of(built)) is None


def test_cheap_arithmetic_keeps_the_work_that_feeds_it():
    body = "uint i = gl_GlobalInvocationID.x;\nfloat a = sqrt(x[i]), b = x[i + 1];\ny[i] = a / b;"
    shader = glsl(f"layout(local_size_x = 256) in; {XY} void main() {{\n{body} }}")
    args = {"x": np.ones(257, "f4"), "y": np.zeros(256, "f4"), "n": 1}
    with subject_in(shader, args, 256) as subject:
        (suspect,) = [each for each in subject.suspects if each.change.endswith("each division")]
        after = opcodes(subject.build(suspect).shader)
        moved = subject.counts_of(subject.build(suspect)).work.bytes
    assert (opcodes(shader)[Op.FDiv], after[Op.FDiv], after[Op.ExtInst]) == (1, 0, 1)
    assert moved == subject.evidence.counts.work.bytes


def test_a_local_array_leaves_scratch_memory(radv):
    with planted("own_histogram") as subject:
        after = at_fault(subject, "own_histogram").shader
    before = PLANTED["own_histogram"].shader()
    assert opcodes(after)[Op.Variable] == 0 < opcodes(before)[Op.Variable]
    was, now = (each.inspect(radv).summary.iloc[0] for each in (before, after))
    assert now["scratch_bytes"] == 0
    assert now["registers"] < 48 <= was["registers"] + was["scratch_bytes"] / 4


def test_an_array_that_unrolled_loops_index_is_no_suspect():
    body = """void main() {
        float own[16];
        for (uint k = 0; k < 16; k++) own[k % 2 == 0 ? k : 16 - k] = x[k];
        for (uint k = 0; k < 16; k++) y[k] = own[15 - k];
    }"""
    args = {"x": np.ones(16, "f4"), "y": np.zeros(16, "f4"), "n": 1}
    with subject_in(glsl(XY + body), args, 1) as subject:
        assert "scratch" not in {each.kind for each in subject.suspects}


def test_a_smaller_tile_and_no_barrier():
    with planted("oversized_tile") as subject:
        smaller = at_fault(subject, "oversized_tile").shader
        unhindered = subject.build(subject.only("barriers")).shader
    assert smaller.interface.shared_bytes == 1024
    assert (opcodes(smaller)[Op.ControlBarrier], opcodes(unhindered)[Op.ControlBarrier]) == (1, 0)


def test_a_tree_with_idle_invocations_gets_concrete_advice():
    shader = glsl(f"""
        layout(local_size_x = 128) in; {XY} shared float sums[128];
        void main() {{
            uint t = gl_LocalInvocationID.x, at = gl_WorkGroupID.x * n + t;
            sums[t] = t < n ? x[at] : 0.0;
            barrier();
            for (uint s = 64; s > 0; s /= 2) {{
                if (t < s) sums[t] += sums[t + s];
                barrier();
            }}
            if (t < n) y[at] = sums[0];
        }}""")
    args = {"x": np.ones(64 * 40, "f4"), "y": np.zeros(64 * 40, "f4"), "n": 40}
    with subject_in(shader, args, 64 * 128) as subject:
        (idle,) = [each for each in subject.suspects if "first" in each.finding]
        tree = next(each for each in subject.suspects if each.kind == "barriers")
        assert subject.build(idle).shader.local_size == (40, 1, 1)
    assert "first 40 of 128" in idle.finding
    assert "7 barriers" in tree.finding
    assert "subgroupAdd" in tree.advice


def test_a_module_without_lines_is_told_of_by_binding_and_instruction():
    case = PLANTED["own_row"]
    args, size = case.launch(64)
    by_place = {0: args["source"], 1: args["target"]}
    bare = wb.compile(case.shader().spirv)
    push = np.array([4096, 64, 5], "u4").tobytes()
    with subject_in(bare, by_place, size, push=push) as subject:
        suspect = subject.only("uncoalesced")
    assert suspect.place is None
    loads = [words[1] for op, words in Module(bare.spirv).code() if op == Op.Load]
    assert any(f"(OpLoad %{each})" in suspect.finding for each in loads)


def test_an_experiment_that_changes_other_work_does_not_count():
    """The cached indices all lead to one corner of the table, which so is served from there too."""
    shader = glsl(f"""
        layout(local_size_x = 256) in; {XY}
        layout(binding = 2) readonly buffer At {{ uint at[]; }};
        void main() {{
            uint own = at[gl_GlobalInvocationID.x];
            y[gl_GlobalInvocationID.x] = x[own];
        }}""")
    n = 8192
    args = {"x": np.ones(n, "f4"), "y": np.zeros(n, "f4"), "at": np.arange(n, dtype="u4"), "n": n}
    changes = []
    for indices in (args["at"], args["at"] % 1024):
        with subject_in(shader, args | {"at": indices}, n) as subject:
            (suspect,) = [
                e for e in subject.suspects if e.variables == {"at"} and e.kind == "latency"
            ]
            built = subject.build(suspect)
            changes.append(
                side_effects.other_change(built.experiment, subject.rig.runner_of(built))
            )
    assert changes == ["the bytes that are moved", None]


def test_moved_registers_and_occupancy_are_put_in_words():
    before = CompilerFigures(64, 0, 0.5)
    said = [
        side_effects.moved_resources(before, after)
        for after in (
            CompilerFigures(62, 0, 0.5),
            CompilerFigures(32, 0, 1),
            CompilerFigures(64, 0, 1),
        )
    ]
    assert said == [
        "",
        "In that experiment, registers went from 64 to 32 and occupancy went from 50% to 100%.",
        "In that experiment, occupancy went from 50% to 100%.",
    ]


@pytest.mark.parametrize(
    ("before", "line"),
    [
        ("/*\nlayout(local_size_x = 64) in;\n*/", 5),
        ("#if 0\nlayout(local_size_x = 64) in;\n#endif", None),
    ],
)
def test_a_declaration_that_is_not_compiled_is_never_blamed(before, line):
    shader = glsl(f"{before}\nlayout(local_size_x = 4) in; {XY} void main() {{ y[0] = x[0]; }}")
    args = {"x": np.ones(1, "f4"), "y": np.zeros(1, "f4"), "n": 1}
    with subject_in(shader, args, 4096) as subject:
        place = subject.only("launch").place
    assert (place and place.line) == line
