"""Data goes in as the shader declares it."""

import numpy as np
import pytest

import workbench as wb
from tests.support import glsl

I = "uint i = gl_GlobalInvocationID.x;"  # noqa: E741
SUMS = f"""
layout(LAYOUT, binding = 0) readonly buffer Pts {{ vec3 pts[]; }};
layout(binding = 1) writeonly buffer Sums {{ float sums[]; }};
void main() {{ {I} sums[i] = dot(pts[i], vec3(1)); }}
"""


class Foreign:
    def __array__(self, dtype=None, copy=None):
        return np.arange(6, dtype=np.float32).reshape(2, 3).T


def read_only(array):
    array.flags.writeable = False
    return array


CLEAN = np.ascontiguousarray(Foreign())
FORMS = {
    "fortran": np.asfortranarray(CLEAN),
    "strided": np.repeat(CLEAN, 2, axis=1)[:, ::2],
    "reversed": CLEAN[::-1].copy()[::-1],
    "read-only": read_only(CLEAN.copy()),
    "big-endian": CLEAN.astype(">f4"),
    "float64": CLEAN.astype(np.float64),
    "list": CLEAN.astype(int).tolist(),
    "__array__": Foreign(),
}


@pytest.fixture(scope="module")
def add_index():
    return glsl(
        f"layout(binding = 0) buffer Data {{ float data[]; }}; void main() {{ {I} data[i] += float(i); }}"
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("resident", [False, True])
def test_every_form_gives_the_same_result(add_index, form, resident):
    given = FORMS[form]
    if resident:
        given = wb.buffer(np.array(given, float) if form == "list" else given)
    args, right = {"data": given}, [[0, 4], [3, 7], [6, 10]]
    add_index.profile(args, groups=6, expect={"data": right})
    result = add_index.run(args, groups=6)["data"]
    assert np.array_equal(result, right)
    assert result.dtype == getattr(given, "dtype", np.float32)
    assert np.array_equal(FORMS[form], CLEAN)


@pytest.mark.parametrize("layout", ["std430", "std140", "scalar"])
def test_vec3_arrays(layout):
    shader = glsl(SUMS.replace("LAYOUT", layout), "EXT_scalar_block_layout")
    points = np.arange(1, 13, dtype=np.float32).reshape(4, 3)
    for given in (points, wb.buffer(points)):
        assert list(shader.run({"pts": given, "sums": np.zeros(4)}, groups=4)["sums"]) == [
            6,
            15,
            24,
            33,
        ]
    assert (("scalarBlockLayout",) in shader.interface.features) == (layout == "scalar")
    with pytest.raises(wb.ArgumentError, match=r"pts has shape \(3, 4\)"):
        shader.run({"pts": points.reshape(3, 4), "sums": np.zeros(4)}, groups=3)


def test_a_uniform_block_by_member_block_instance_or_number():
    shader = glsl("""
    layout(std140, binding = 0) uniform Filter { float taps[4]; float gain; } settings;
    layout(binding = 1) buffer Result { float result[]; };
    void main() { result[0] = settings.gain * (settings.taps[0] + settings.taps[1] + settings.taps[2] + settings.taps[3]); }
    """)
    members = {"taps": [1, 2, 3, 4], "gain": 10}
    record = np.array(([1, 2, 3, 4], 10), [("taps", "f8", 4), ("gain", "f4")])
    for given in (
        members,
        {"Filter": members},
        {"settings": record},
        {0: members},
        {(0, 0): record},
    ):
        assert shader.run(given | {"result": [0.0]}, groups=1)["result"][0] == 100
    with pytest.raises(wb.ArgumentError, match="missing gain"):
        shader.run({"taps": [1, 2, 3, 4], "result": [0.0]}, groups=1)
    with pytest.raises(wb.ArgumentError, match=r"taps has 3 values.* takes 4"):
        shader.run({"taps": [1, 2, 3], "gain": 1, "result": [0.0]}, groups=1)
    with pytest.raises(wb.ArgumentError, match=r"has 8 bytes.* needs 68"):
        shader.run({0: bytes(8), "result": [0.0]}, groups=1)


def test_a_header_before_a_runtime_array_of_structs():
    shader = glsl("""
    struct Item { vec3 pos; float mass; uint tag; };
    layout(binding = 0) buffer Bag { uint count; Item items[]; };
    layout(binding = 1) buffer Result { float result[]; };
    void main() {
        for (uint i = 0; i < count; i++) result[0] += dot(items[i].pos, vec3(1)) + items[i].mass + items[i].tag++;
        result[1] = items.length();
    }
    """)
    rows = [((1, 2, 3), 4, 5), ((6, 7, 8), 9, 10)]
    records = np.array(rows, [("pos", "f4", 3), ("mass", "f4"), ("tag", "u2")])
    columns = {name: records[name] for name in records.dtype.names}
    for items in (rows, columns, records):
        outputs = shader.run({"count": 2, "items": items, "result": np.zeros(2)}, groups=1)
        assert list(outputs["result"]) == [55, 2]
    assert outputs["items"].dtype == records.dtype
    assert list(outputs["items"]["tag"]) == [6, 11]


def test_bools_take_four_bytes():
    shader = glsl(f"""
    layout(constant_id = 3) const bool FLIP = false;
    layout(binding = 0) readonly buffer Keep {{ bool keep[]; }};
    layout(binding = 1) buffer Result {{ int result[]; }};
    void main() {{ {I} result[i] = int(keep[i] != FLIP); }}
    """)
    args = {"keep": np.array([True, False, True, True]), "result": np.zeros(4, np.int32)}
    assert list(shader.run(args, groups=4)["result"]) == [1, 0, 1, 1]
    assert list(shader.specialize({"FLIP": True}).run(args, groups=4)["result"]) == [0, 1, 0, 0]


def test_several_blocks_on_one_binding():
    shader = glsl("""
    layout(binding = 0) readonly buffer Scalars { float one[]; };
    layout(binding = 0) readonly buffer Quads { vec4 four[]; };
    layout(binding = 1) buffer Result { float result[]; };
    void main() { result[0] = dot(four[1], vec4(1)); result[1] = one[1]; }
    """)
    values = np.arange(1.0, 9)
    for key in (0, "one", "four"):
        assert list(shader.run({key: values, 1: np.zeros(2)}, groups=1)[1]) == [26, 2]
    with pytest.raises(wb.ArgumentError, match="same data"):
        shader.run({"one": values, "four": values, 1: np.zeros(2)}, groups=1)


@pytest.mark.parametrize("order", ["row_major", "column_major"])
def test_matrices_are_passed_as_in_mathematics(order):
    shader = glsl(f"""
    layout(push_constant, {order}) uniform P {{ layout(offset = 16) mat3x2 m; layout(offset = 96) vec3 v; }};
    layout(binding = 0) buffer R {{ vec2 r; }};
    void main() {{ r = m * v; }}
    """)
    m, v = np.arange(6.0).reshape(2, 3), np.array([1.0, 10, 100])
    assert np.array_equal(shader.run({"m": m, "v": v, "r": [0, 0]}, groups=1)["r"], m @ v)
    with pytest.raises(wb.ArgumentError, match=r"takes \(2, 3\)"):
        shader.run({"m": m.T, "v": v, "r": [0, 0]}, groups=1)


def test_arrays_sized_by_specialization_constants():
    shader = glsl("""
    layout(constant_id = 0) const int N = 2;
    layout(binding = 0) buffer V { int first; int v[N * 2 - 1]; };
    void main() { for (int i = 0; i < N * 2 - 1; i++) first += v[i]; }
    """).specialize({"N": 3})
    assert shader.run({"first": 0, "v": range(5)}, groups=1)["first"] == 10
    with pytest.raises(wb.ArgumentError, match="takes 5"):
        shader.run({"first": 0, "v": range(3)}, groups=1)


def test_bytes_pass_untouched(add_index):
    outputs = add_index.run({"data": np.float32([1, 1]).tobytes()}, groups=2)
    assert outputs["data"] == np.float32([1, 2]).tobytes()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"x": np.arange(1000)}, "x holds integer values"),
        ({"x": np.full(1000, 1e60)}, r"x\[0\] is 1e\+60, which overflows float32"),
        ({"x": np.zeros(1000, complex)}, "x must hold real numbers"),
        ({"x": [[1.0], [1.0, 2.0]]}, "x cannot be read"),
        ({"x": None}, "x must hold real numbers"),
        ({"n": -1}, "n is -1, which overflows uint32"),
        ({"n": 2**32}, "overflows uint32"),
        ({"n": 1.5}, "n holds floating-point"),
        ({"xx": 1}, "Did you mean 'x'.*takes: x, y, a, n"),
    ],
)
def test_bad_values_are_refused_by_name(saxpy, args, change, said):
    with pytest.raises(wb.ArgumentError, match=said):
        saxpy.run(args | change, size=1000)


def test_missing_arguments_and_geometry(saxpy, args):
    with pytest.raises(wb.ArgumentError, match=r"lacks y, a, n\. saxpy takes: x, y, a, n"):
        saxpy.run({"x": args["x"]}, size=1)
    for geometry in (
        {},
        {"size": 1, "groups": 1},
        {"size": -1},
        {"size": 2.5},
        {"groups": (1,) * 4},
    ):
        with pytest.raises(wb.ArgumentError, match=r"size|groups"):
            saxpy.run(args, **geometry)


def test_a_result_that_does_not_fit_the_dtype_passed_is_refused():
    shader = glsl("layout(binding = 0) buffer V { int v[]; }; void main() { v[0] = 300; }")
    with pytest.raises(wb.ArgumentError, match="300, which overflows int8"):
        shader.run({"v": np.zeros(1, np.int8)}, groups=1)
