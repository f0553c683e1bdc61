"""Data that a shader reaches by address or through an open array, and counts from a buffer."""

import numpy as np
import pytest

import workbench as wb
from tests.support import IN_PLACE, glsl, kernel

TYPES = "EXT_shader_explicit_arithmetic_types"
TABLE = """
layout(buffer_reference) buffer Row { float x[]; };
layout(binding = 0) readonly buffer Table { Row rows[]; };
void main() { rows[gl_GlobalInvocationID.x].x[0] += 1.0; }
"""


@pytest.mark.parametrize("alignment", [4, 16])
def test_an_indexed_pointer_takes_an_array_of_its_targets(alignment):
    shader = glsl(
        f"""layout(buffer_reference, buffer_reference_align = {alignment}) buffer F {{ float x; }};
        layout(push_constant) uniform P {{ F values; }};
        void main() {{ values[gl_GlobalInvocationID.x].x *= 2; }}""",
        "EXT_buffer_reference2",
    )
    assert list(shader.run({"values": np.float32([1, 2, 3])}, groups=3)["values"]) == [2, 4, 6]


@pytest.mark.parametrize("alignment", [8, 16])
@pytest.mark.parametrize("offset", ["16", "uint64_t(i + 1) * 16"])
def test_an_array_is_not_spread_out_to_fit_the_shaders_own_sums(offset, alignment):
    shader = glsl(
        f"""layout(buffer_reference, buffer_reference_align = {alignment}) buffer F {{ float x; }};
        layout(push_constant) uniform P {{ F p; }};{IN_PLACE}
        void main() {{ uint i = gl_GlobalInvocationID.x; y[0] = p.x + F(uint64_t(p) + {offset}).x; }}""",
        *("EXT_buffer_reference2", TYPES),
    )
    values = np.float32([0, 1, 2, 3, 4])
    with pytest.raises(wb.ArgumentError, match="raw=True"):
        shader.run({"p": values, "y": [0]}, groups=1)
    assert shader.run({"p": wb.buffer(values, raw=True), "y": [0]}, groups=1)["y"] == [4]


def test_a_constant_index_steps_by_the_alignment():
    shader = glsl(
        """layout(buffer_reference) buffer F { float x; };
        layout(push_constant) uniform P { F p; };
        void main() { p.x = p[2].x; }""",
        *("EXT_buffer_reference2", TYPES),
    )
    assert list(shader.run({"p": np.float32([1, 2, 3])}, groups=1)["p"]) == [3, 2, 3]


@pytest.mark.parametrize("extensions", [(), (TYPES,)])
def test_reading_one_component_does_not_hide_the_padding(extensions):
    def read(index):
        shader = glsl(
            f"""layout(buffer_reference) buffer R {{ vec3 v; }};
            layout(push_constant) uniform P {{ R p; }};{IN_PLACE}
            void main() {{ y[0] = p[{index}].v.x; }}""",
            *("EXT_buffer_reference2", *extensions),
        )
        return shader.run({"p": np.arange(15.0).reshape(5, 3), "y": [0]}, groups=1)["y"]

    assert read("gl_NumWorkGroups.x") == [3]
    with pytest.raises(wb.ArgumentError, match="raw=True"):
        read("3")


def test_a_table_is_not_one_array():
    with pytest.raises(wb.ArgumentError, match="a list, with an array for each"):
        glsl(TABLE, "EXT_buffer_reference").run({"rows": np.zeros((2, 3), "f4")}, groups=2)


def test_the_targets_of_a_table_are_returned_and_checked():
    shader = glsl(TABLE, "EXT_buffer_reference")
    args = {"rows": [np.float32([0]), np.float32([10, 20])]}
    assert [list(each) for each in shader.run(args, groups=2)["rows"]] == [[1], [11, 20]]
    shader.profile(args, groups=2, expect={"rows": [[1], [11, 20]]})
    with pytest.raises(wb.WrongAnswerError):
        shader.profile(args, groups=2, expect={"rows": [[1], [12, 20]]})


@pytest.mark.parametrize("by_number", [False, True])
def test_profile_restores_the_targets_of_a_table(by_number):
    shader = glsl(TABLE, "EXT_buffer_reference")
    rows = [wb.buffer(np.float32([0])), wb.buffer(np.float32([10]))]
    table = np.uint64([each.address for each in rows]) if by_number else rows
    shader.profile({"rows": table}, groups=2)
    assert [each.numpy()[0] for each in rows] == [0, 10]
    shader.run({"rows": table}, groups=2)
    assert [each.numpy()[0] for each in rows] == [1, 11]


def test_a_pointer_behind_a_pointer():
    shader = glsl(
        """layout(buffer_reference) buffer Floats { float f[]; };
        layout(buffer_reference) readonly buffer Job { Floats target; float gain; };
        layout(push_constant) uniform P { Job job; };
        void main() { job.target.f[gl_GlobalInvocationID.x] *= job.gain; }""",
        "EXT_buffer_reference",
    )
    outputs = shader.run({"job": {"target": np.float32([1, 2]), "gain": 3}}, groups=2)
    assert list(outputs["job.target"]) == [3, 6]


@pytest.mark.parametrize(("index", "wanted"), [("0", 1), ("1", 2), ("nonuniformEXT(i + 2)", 3)])
def test_an_unsized_array_of_descriptors_takes_any_number(index, wanted):
    shader = glsl(
        f"""layout(binding = 1) readonly buffer Part {{ float x[]; }} parts[];{IN_PLACE}
        void main() {{ uint i = gl_GlobalInvocationID.x; y[0] = parts[{index}].x[0]; }}""",
        "EXT_nonuniform_qualifier",
    )
    assert shader.run({"parts": [[1], [2], [3]], "y": [0]}, groups=1)["y"] == [wanted]
    if index == "1":
        with pytest.raises(wb.ArgumentError, match="2 or more"):
            shader.run({"parts": [[1]], "y": [0]}, groups=1)


def test_an_unsized_member_leaves_its_namesake_sized():
    shader = glsl(
        "layout(binding = 0) buffer D { float d[]; } d[2]; void main() { d[0].d[0] = 1; }"
    )
    with pytest.raises(wb.ArgumentError, match="list of 2 values"):
        shader.run({0: [[1], [2], [3]]}, groups=1)


def test_group_counts_are_read_from_a_buffer_at_each_run():
    shader, y = kernel(IN_PLACE, "y[i] += 1;"), wb.buffer(np.zeros(192, np.float32))
    counts = wb.buffer(np.uint32([1, 1, 1]))
    for groups, total in [(1, 64), (3, 256), (0, 256)]:
        counts.write(np.uint32([groups, 1, 1]))
        shader.run({"y": y}, groups=counts)
        assert y.numpy().sum() == total
    counts.write(np.uint32([1, 2**31, 1]))
    with pytest.raises(wb.UnsupportedError):
        shader.run({"y": y}, groups=counts)
    for bad, error in [([1, 1], wb.ArgumentError), ([1, 2**31, 1], wb.UnsupportedError)]:
        with pytest.raises(error):
            shader.run({"y": y}, groups=wb.buffer(np.uint32(bad)))


def test_an_earlier_step_decides_the_group_counts():
    decide = glsl("layout(binding = 0) buffer C { uint c[3]; }; void main() { c[0] += 2; }")
    counts, y = wb.buffer(np.uint32([0, 1, 1])), np.zeros(192, np.float32)
    sequence = wb.Sequence()
    sequence.add(decide, {"c": counts}, groups=1)
    sequence.add(kernel(IN_PLACE, "y[i] += 1;"), {"y": y}, groups=counts)
    sequence.profile(expect={"y": np.repeat([1, 1, 0], 64)})
    assert list(counts.numpy()) == [0, 1, 1]
    assert sequence.run()["y"].sum() == 128


def test_counts_that_an_earlier_step_writes_may_start_as_anything_but_must_be_a_buffer():
    decide = glsl("layout(binding = 0) buffer C { uvec3 c; }; void main() { c = uvec3(1); }")

    def run(counts):
        sequence = wb.Sequence()
        sequence.add(decide, {"c": counts}, groups=1)
        sequence.add(kernel(IN_PLACE, "y[i] += 1;"), {"y": np.zeros(128, "f4")}, groups=counts)
        return sequence.run()["y"].sum()

    assert run(wb.buffer(np.full(3, 2**32 - 1, np.uint32))) == 64
    with pytest.raises(wb.ArgumentError, match=r"would not see .* wb\.buffer"):
        run(np.uint32([2, 1, 1]))


def test_a_sweep_is_not_resumed_for_other_group_counts(tmp_path):
    def sweep(count):
        return wb.sweep(
            kernel(IN_PLACE, "y[i] += 1;"),
            {"optimize": ["none", "size"]},
            {"y": np.zeros(128, np.float32)},
            groups=wb.buffer(np.uint32([count, 1, 1])),
            store=tmp_path / "h.sqlite",
        )

    assert [sweep(count).reused for count in (1, 1, 2)] == [0, 2, 0]


def test_what_is_written_through_a_bare_address_is_undone_before_each_run():
    body = """
    layout(buffer_reference) buffer Total { uint total; };
    layout(push_constant) uniform P { Total p; };
    layout(binding = 0) writeonly buffer Y { uint y; };
    void main() { p.total += STEP; y = p.total; }
    """
    right, lazy = (glsl(body, "EXT_buffer_reference", defines={"STEP": n}) for n in (5, 0))
    total = wb.buffer(np.zeros(1, np.uint32))
    how = {"groups": 1, "push": np.uint64(total.address).tobytes(), "expect": {"y": 5}}
    with pytest.raises(wb.WrongAnswerError, match="lazy"):
        wb.compare({"right": right, "lazy": lazy}, {"y": 0}, **how)
    twins = wb.compare({"a": right, "b": right.specialize(local_size=1)}, {"y": 0}, **how)
    assert twins.frame["checked"].all() and total.numpy()[0] == 0
