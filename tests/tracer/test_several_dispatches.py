"""Traces and regions of workloads with several dispatches, against counts worked out by hand."""

import numpy as np
import pytest

import workbench as wb
from tests.support import device, glsl

HEAD = """layout(local_size_x = 64) in; layout(constant_id = 0) const uint K = 1;
layout(binding = 0) buffer N { uint n[]; }; layout(binding = 1) buffer Y { float y[]; };
void main() { uint i = gl_GlobalInvocationID.x;"""
FIRST = 5
"""The number of the first line after the head."""


def shader(*lines, name="step"):
    return glsl("\n".join([HEAD, *lines, "}"]), name=name)


def sequence_of(*shaders, size=128):
    args = {"n": np.zeros(128, np.uint32), "y": np.zeros(4096, np.float32)}
    return wb.Sequence([wb.Step(each, args, size=size) for each in shaders])


def column(trace, name, line):
    frame = trace.frame
    return frame[frame["line"] == line].set_index("shader")[name].to_dict()


def counting():
    """Its loop takes one more turn each time that it is dispatched."""
    return shader("n[i] += 1;", "for (uint k = 0; k < n[i]; k++)", "    y[i] += 1;", name="count")


def test_each_dispatch_sees_the_earlier_ones_and_a_shader_adds_up():
    trace = sequence_of(counting(), counting(), counting()).trace()
    assert column(trace, "executions", FIRST) == {"count": 3 * 128}
    assert column(trace, "executions", FIRST + 2) == {"count": (1 + 2 + 3) * 128}
    assert column(trace, "subgroup_executions", FIRST + 2) == {"count": (1 + 2 + 3) * 4}
    # Each dispatch reads and writes 128 words of each buffer.
    assert (trace.flops, trace.bytes) == (6 * 128, 3 * 4 * 512)
    writes = trace.accesses.query("access == 'write'").set_index("variable")
    assert writes["requests"].to_dict() == {"n": 3 * 4, "y": 6 * 4}
    assert trace.shaders.values.tolist() == [["count", 3, trace.subgroup_size, 6144, 768]]
    assert (trace.measurement.flops, len(trace.measurement.steps_us)) == (768, 3)
    assert "in 3 dispatches" in trace.headline


def test_the_busiest_part_of_a_line_is_that_of_all_dispatches():
    made = shader("if (n[i]++ == 0) y[i] = 1; else y[i] = 2;", "if (n[i] == 2)", "    y[i] *= 3;")
    trace = sequence_of(made, made).trace()
    assert column(trace, "executions", FIRST) == {"step": 256}
    assert column(trace, "executions", FIRST + 2) == {"step": 128}


def test_shaders_with_one_name_and_the_same_lines_stay_apart(tmp_path):
    dense, sparse = shader("y[i] = 1;"), shader("y[32 * i] = 1;")
    trace = sequence_of(dense, sparse, dense).trace()
    assert column(trace, "executions", FIRST) == {"step (1)": 256, "step (2)": 128}
    assert column(trace, "sectors_per_request", FIRST) == {"step (1)": 4, "step (2)": 32}
    assert list(trace.shaders["bytes"]) == [2 * 512, 128 * 32]
    assert list(trace.executions_in(sparse).values())[1] == 128
    history = wb.History(tmp_path / "history")
    for each in (trace, history[history.add(trace)]):
        found = wb.explain(each).frame[["shader", "kind", "line", "source"]]
        assert found.values.tolist() == [["step (2)", "uncoalesced", FIRST, "y[32 * i] = 1;"]]
        assert each.frame.equals(trace.frame)
    wb.report([trace], tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text()
    assert "step (2): Each write" in text.replace("\\", "") and "y[i] = 1;" in text
    with pytest.raises(wb.ArgumentError, match="Trace"):
        wb.annotate(trace)


def test_a_shader_with_other_constants_is_named_by_them():
    made = shader("for (uint k = 0; k < K; k++)", "    y[i] += 1;")
    two, three = made.specialize({"K": 2}), made.specialize({"K": 3})
    trace = sequence_of(two, three).trace()
    assert column(trace, "executions", FIRST + 1) == {"step (K=2)": 256, "step (K=3)": 384}
    assert list(trace.executions_in(made).values())[2] == 640


def test_a_finding_must_matter_to_the_whole():
    sparse = shader("y[32 * i] = 1;", name="sparse")
    busy = shader("for (uint k = 0; k < 500; k++) y[i] += 1;", name="busy")
    assert list(wb.explain(sequence_of(sparse, sparse).trace()).frame["shader"]) == ["sparse"]
    assert wb.explain(sequence_of(sparse, busy).trace()).frame.empty


def test_padding_is_tried_on_the_requests_of_all_dispatches():
    made = glsl(
        """layout(local_size_x = 32) in; shared float s[32][32];
        layout(binding = 0) buffer N { uint n[]; }; layout(binding = 1) buffer Y { float y[]; };
        void main() { uint l = gl_LocalInvocationID.x, first = n[l]++ == 0 ? 1 : 0;
            s[l * (1 - first)][l * first] = 1; barrier(); y[l] = s[0][0]; }"""
    )
    trace = sequence_of(made, made, size=32).trace()
    assert trace.accesses["bank_conflict_ways"].max() == (1 + 32) / 2
    assert "to s[32][33]" in wb.explain(trace).frame["advice"][0]


def test_group_counts_come_from_an_earlier_dispatch():
    counts, y = wb.buffer(np.zeros(3, np.uint32)), np.zeros(4096, np.float32)
    plan = shader("if (i < 3) n[i] = i == 0 ? 5 : 1;", name="plan")
    fill = shader("y[i] = 1;", name="fill")
    sequence = wb.Sequence().add(fill, {"n": counts, "y": y}, groups=counts)
    sequence.add(plan, {"n": counts, "y": y}, groups=1)
    sequence.add(fill, {"n": counts, "y": y}, groups=counts)
    assert column(sequence.trace(), "executions", FIRST) == {"fill": 5 * 64, "plan": 64}
    assert not counts.numpy().any()


def test_each_shader_has_its_own_subgroup_size_and_remarks(lavapipe):
    lanes = glsl(f"{HEAD}\ny[i] = gl_SubgroupSize; }}", "KHR_shader_subgroup_basic", name="lanes")
    sequence = sequence_of(lanes, shader("y[4096 - 64 + i] = 1;", name="past"))
    trace, own = sequence.trace(), device().info.subgroup_size
    assert list(trace.shaders["subgroup_size"]) == [own, 32] and trace.subgroup_size is None
    assert f"{own} in lanes, 32 in past" in str(trace)
    assert "past: Some accesses are out of bounds" in str(trace)
    emulated = sequence.trace(subgroup_size=64)
    assert emulated.subgroup_size == 64
    with pytest.raises(wb.WorkbenchError, match="lanes requires subgroup size 64"):
        _ = emulated.measurement


def test_executed_instructions_are_those_of_the_inspected_shader(radv):
    one, other = shader("y[i] *= 3;"), shader("y[i] = sin(y[i]);")
    inspection = other.inspect(radv)
    size = inspection.report.executables[0].subgroup_size
    trace = sequence_of(one, other, other, other).trace(subgroup_size=size)
    row = trace.instructions(inspection).set_index("line").loc[FIRST]
    assert row["executed"] == row["instructions"] * 3 * 128 // size


def test_regions_divide_the_time_of_each_dispatch():
    work = "for (uint k = 0; k < 200 * n[i]; k++) y[i] = sin(y[i]);"
    marked = shader("// wb:region work", work, "// wb:end")
    rival = shader("// wb:region work", "y[i] += 1;", "// wb:end")
    regions = sequence_of(shader("n[i] = 1;", name="plain"), marked, rival, marked).regions()
    shares = regions.frame.set_index(["shader", "region"])["share_percent"]
    assert list(shares.index) == [
        ("plain", "(outside)"),
        *((f"step ({n})", region) for n in (1, 2) for region in ("work", "(outside)")),
    ]
    assert shares.sum() == pytest.approx(100) and (shares > 0).all()
    assert "plain: No marked code" in str(regions)


def test_regions_need_marks_in_some_shader():
    with pytest.raises(wb.ArgumentError, match="sequence has no code in a region"):
        sequence_of(counting(), counting()).regions()


def test_an_operator_s_passes_add_up():
    trace = wb.registry.operator("sum").trace(
        np.ones(4096, np.float32), shader="workbench/reduce_tree"
    )
    (row,) = trace.shaders.itertuples()
    # It reads x, writes one partial sum, reads that, and writes the total: a sector each.
    assert (row.dispatches, trace.bytes) == (2, 4 * 4096 + 3 * 32)
