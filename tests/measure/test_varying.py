"""References whose outputs vary from run to run, or would under another order of invocations."""

import numpy as np
import pytest

import workbench as wb
from tests.captures.capturing import environment
from tests.support import kernel, statuses
from workbench.instrument.reordering import reordered

X = np.random.default_rng(0).permutation(64).astype("u4")
LISTS = """layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) buffer K { uint keys[]; };
layout(binding = 2) buffer V { float values[]; };
layout(binding = 3) buffer C { uint counts[2]; };"""
ARGS = {"x": X, "keys": X * 0, "values": np.zeros(64, "f4"), "counts": [0, 0]}
"""One workgroup, which a CPU driver always runs in the same order."""
BUCKETS = """uint j = WAY == 0 ? i : i ^ 21, key = x[j], bucket = key % 2 ^ uint(WAY == 4);
uint at = 32 * bucket + atomicAdd(counts[bucket], 1);
keys[at] = key + uint(WAY == 2 && key == 9);
values[at] = (WAY == 3 ? key ^ 2 : key) / 3.0 * (WAY == 1 ? 1.000001 : 1);"""
RIGHT, REORDERED, WRONG, UNPAIRED, OTHER_BUCKET = range(5)


def test_a_free_order_is_left_out_of_a_sweep_s_check_and_nothing_else_is():
    shader = kernel(LISTS, BUCKETS, defines={"WAY": RIGHT})
    swept = wb.sweep(shader, {"WAY": range(5)}, ARGS, 64, progress=False)
    rows = swept.frame.set_index("WAY").sort_index()
    assert list(rows["checked"].fillna(False)) == [True, True, False, False, False]
    assert rows["status"][WRONG] == "wrong_answer"


def test_two_shaders_with_free_orders_agree_and_a_race_excuses_nothing():
    right, reordered, wrong = (kernel(LISTS, BUCKETS, defines={"WAY": way}) for way in range(3))
    result = wb.compare({"a": right, "b": reordered}, ARGS, 64)
    assert result.frame["checked"].all() and "order of keys and values varies" in repr(result)
    with pytest.raises(wb.WrongAnswerError, match="keys"):
        wb.compare({"a": right, "b": wrong}, ARGS, 64)
    steady, racy = (kernel(LISTS, f"if ({who}) keys[0] = i + 99;") for who in ("i == 5", "true"))
    with pytest.raises(wb.WrongAnswerError):
        wb.compare({"racy": racy, "steady": steady}, ARGS, 64)


def test_a_queue_of_work_does_not_make_the_order_of_its_results_free():
    shader = kernel(
        LISTS, "uint j = atomicAdd(counts[0], 1); keys[j] = x[j ^ FLIP];", defines={"FLIP": 0}
    )
    swept = wb.sweep(shader, {"FLIP": [0, 1]}, ARGS, 64, progress=False)
    assert statuses(swept) == ["ok", "wrong_answer"]


def in_the_program(body):
    """For the C program's first scene, whose y starts with 1000.0. That is the counter here."""
    declared = """layout(binding = 0) readonly buffer X { float x[]; };
    layout(binding = 1) buffer Y { uint y[]; };
    uint ticket() { return atomicAdd(y[0], 1) - floatBitsToUint(1000.0); }"""
    return kernel(declared, body)


@pytest.fixture
def captured(subject, tmp_path):
    def capture(body, **how):
        (tmp_path / "axpy.spv").write_bytes(in_the_program(body).spirv)
        command = [subject[0], tmp_path, "plain"]
        return wb.capture(command, tmp_path / "a.wbc", env=environment(), **how)

    return capture


def test_a_captured_append_is_checked_in_any_order(captured):
    body = "uint j = %s; if (j < 50) { uint at = 1 + 2 * ticket(); y[at] = j; y[at + 1] = %s; }"
    dispatch = captured(body % ("i", "7 * j"))[0]

    def profile(*parts, **how):
        return dispatch.with_shader(in_the_program(body % parts)).profile(**how)

    assert dispatch.profile().checked and profile("i ^ 13", "7 * j").checked
    assert not profile("i", "7 * (j ^ 1)").checked
    with pytest.raises(wb.WrongAnswerError):
        profile("i", "8 * j")
    assert profile("i", "8 * j", expect={(0, 1): lambda y: y[2:101:2].max() == 8 * 49}).checked


def test_the_outputs_that_expect_does_not_name_keep_their_recordings(captured):
    both = (
        "layout(binding = 0) buffer X { float x[]; }; layout(binding = 1) buffer Y { uint y[]; };"
    )
    dispatch = captured("if (i < 50 && x[i] > -9) y[i] = i;")[0]
    own = np.array(dispatch.expect[0, 1])
    own[:50] += 1
    right, wrong = (
        dispatch.with_shader(kernel(both, f"if (i < 50) {{ y[i] = i + 1; x[i] += {more}; }}"))
        for more in (0, 1)
    )
    for given in (own, lambda y: y[7] == 8):
        assert right.profile(expect={(0, 1): given}).checked
        with pytest.raises(wb.WrongAnswerError, match=r"\(0, 0\)"):
            wrong.profile(expect={(0, 1): given})


def test_a_captured_output_that_varies_is_timed_unchecked(captured):
    dispatch = captured("if (i < 64) { uint at = ticket(); if (at < 5) y[1 + at] = i; }")[0]
    timed = dispatch.profile()
    assert not timed.checked and "varies between runs" in timed.why_unchecked
    for wrong in ("if (i > 999) y[0] = 0;", "y[i] = 3;"):
        with pytest.raises(wb.WrongAnswerError):
            dispatch.with_shader(in_the_program(wrong)).profile()


def test_a_captured_dispatch_that_wrote_nothing_is_no_check(captured):
    timed = captured("if (x[i] < 0) y[i] = 1;")[0].profile()
    assert not timed.checked and "does nothing would pass" in timed.why_unchecked


@pytest.mark.parametrize("optimize", ["none", "performance"])
@pytest.mark.parametrize("lanes", [True, False])
def test_a_reordered_shader_has_the_same_ids_in_another_order(optimize, lanes):
    source = f"""#version 450
    #extension GL_KHR_shader_subgroup_basic : enable
    layout(local_size_x = 4, local_size_y = 2) in;
    layout(binding = 0) buffer Y {{ uint y[][6]; }};
    layout(binding = 1) buffer C {{ uint count; }};
    void main() {{
        {"" if lanes else "if (gl_SubgroupSize == 0) return;"}
        uvec3 g = gl_GlobalInvocationID, both = gl_WorkGroupID * gl_WorkGroupSize + gl_LocalInvocationID;
        uint at = atomicAdd(count, 1);
        y[at] = uint[](g.x, g.y, both.x, both.y, gl_LocalInvocationIndex, gl_WorkGroupID.y);
    }}"""
    shader, args = wb.compile(source, optimize=optimize), {0: np.zeros((80, 6), "u4"), 1: 0}
    spirv = reordered(shader.spirv, shader.local_size, (5, 2, 1), (0, 0, 0))
    plain, other = (each.run(args, groups=(5, 2))[0] for each in (shader, wb.compile(spirv)))
    assert sorted(plain.tolist()) == sorted(other.tolist())
    assert (other[0, 4] > other[1, 4]) == lanes


@pytest.mark.quick
@pytest.mark.parametrize(
    ("pragma", "qualifier", "poll", "is_shuffled"),
    [
        ("", "", "flag", True),
        ("", "coherent", "flag", False),
        ("#pragma use_vulkan_memory_model", "coherent", "flag", False),
        ("", "", "atomicMax(flag, 0)", False),
        ("", "", "atomicCompSwap(flag, 1, 1)", False),
    ],
)
def test_workgroups_that_may_wait_for_each_other_keep_their_order(
    pragma, qualifier, poll, is_shuffled
):
    shader = wb.compile(f"""#version 450
    #extension GL_KHR_memory_scope_semantics : enable
    {pragma}
    layout(local_size_x = 1) in;
    layout(binding = 0) buffer Y {{ uint y[]; }};
    layout(binding = 1) {qualifier} buffer F {{ uint flag; }};
    void main() {{ y[gl_WorkGroupID.x] = gl_WorkGroupID.x + {poll}; }}""")
    codes = {reordered(shader.spirv, (1, 1, 1), groups, (0, 0, 0)) for groups in (None, (8, 1, 1))}
    assert (len(codes) == 2) == is_shuffled


def test_a_byte_that_varies_is_not_taken_for_unwritten_when_it_follows_the_poison():
    """The clock decides between the poison's low byte and its complement."""
    shader = wb.compile("""#version 450
    #extension GL_ARB_shader_clock : require
    layout(local_size_x = 1) in;
    layout(binding = 0) writeonly buffer Y { uint y[]; };
    void main() { y[gl_WorkGroupID.x] = bitCount(clock2x32ARB().x) % 2 == 0 ? 0xFA : 5; }""")
    expect = {"y": lambda y: np.isin(y[:1000], (0xFA, 5))}
    assert shader.profile({"y": np.zeros(1024, "u4")}, 1000, expect=expect).unwritten == 24


@pytest.mark.parametrize("expect", [None, {"counts": [64, 0]}])
def test_positions_in_an_output_whose_order_is_free_must_lead_to_the_same_values(expect):
    body = """uint j = WAY == 0 ? i : i ^ 21, at = atomicAdd(counts[0], 1);
    values[at] = x[j]; keys[j] = at ^ uint(WAY == 2);"""
    shader = kernel(LISTS, body, defines={"WAY": 0})
    swept = wb.sweep(shader, {"WAY": [1, 2]}, ARGS, 64, expect=expect)
    assert list(swept.frame.sort_values("WAY")["checked"]) == [True, False]
    assert swept.best["WAY"] == 1 and "keys holds positions in values" in repr(swept)
