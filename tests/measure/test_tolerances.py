"""Which elements count as equal."""

import numpy as np
import pytest

import workbench as wb
from tests.support import kernel
from workbench.measure.check.tolerances import mismatches, precision_for
from workbench.workload.expectations import Tolerance

X = np.arange(1, 129, dtype=np.float32)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("got", "expected", "atol", "wrong"),
    [
        (np.uint64([2**63 + 1]), np.uint64([2**63]), None, True),
        (np.int64([2**53 + 1]), np.float64([2**53]), None, True),
        (np.int64([-1]), np.uint64([2**64 - 1]), None, True),
        (np.uint8([44]), np.int64([300]), None, True),
        (np.int32([2]), np.float32([2.5]), None, True),
        (np.int32([0]), np.float32([np.nan]), None, True),
        (np.int64([2**63 - 1]), np.float64([2**63]), None, True),
        (np.uint64([2**64 - 1]), np.uint64([2**64 - 1]), None, False),
        (np.int32([-3]), np.float16([-3]), None, False),
        (np.array([True]), np.int64([1]), None, False),
        (np.int8([-128]), np.int8([127]), 1, True),
        (np.int64([2**60 + 2]), np.int64([2**60]), 1, True),
        (np.int64([2**60 + 1]), np.int64([2**60]), 1, False),
    ],
)
def test_integers_are_exact_whatever_rtol_is(got, expected, atol, wrong):
    assert mismatches(got, expected, Tolerance(0.5, atol), None).tolist() == [wrong]


def test_a_tolerance_for_floats_does_not_loosen_the_integers_beside_them():
    both = "layout(binding = 0) writeonly buffer Y { float y[]; }; layout(binding = 1) writeonly buffer I { uint at[]; };"
    shader, args = (
        kernel(both, "y[i] = 1; at[i] = 100001 + i;"),
        {"y": X * 0, "at": np.zeros(128, "u4")},
    )
    expect = {"y": 1.0, "at": 100_000 + np.arange(128)}
    with pytest.raises(wb.WrongAnswerError, match=r"at: 128 of 128 .* Integers must be equal"):
        shader.profile(args, 128, expect=expect, rtol=0.1, atol=5)
    assert shader.profile(args, 128, expect={"at": expect["at"]}, atol=1).checked


def test_each_member_has_the_tolerance_of_its_own_type():
    shader = kernel(
        "struct S { float16_t rough; float fine; }; layout(binding = 0) writeonly buffer Y { S y[]; };",
        "y[i] = S(1.0hf, 1.0);",
    )
    args = {"y": np.zeros(64, [("rough", "f8"), ("fine", "f8")])}
    assert shader.profile(args, 64, expect={"y": {"rough": 1.004, "fine": 1.00001}}).checked
    assert shader.profile(args, 64, expect={"y": [(1.004, 1.0)] * 64}).checked
    with pytest.raises(wb.WrongAnswerError, match=r"y\.fine: 64 of 64"):
        shader.profile(args, 64, expect={"y": {"rough": 1.0, "fine": 1.004}})


def judged(got, expected, dtype="f4"):
    return mismatches(np.asarray(got, dtype), expected, Tolerance(), precision_for(np.dtype(dtype)))


@pytest.mark.quick
@pytest.mark.parametrize("count", [1, 5, 4096, 4096 * 3])
@pytest.mark.parametrize(
    "row", [[1e5, 1, 1], [1e5, 1e5, 1], [1e8, 1e8, 1e8, 1], [1e5, 1], [1e5] * 7 + [1]]
)
@pytest.mark.parametrize("flat", [False, True])
def test_a_large_component_does_not_hide_a_small_one(count, row, flat):
    expected = np.tile(np.float64(row), (count, 1))
    got = expected.copy()
    got[count // 2, -1] = 1.05
    if flat:
        got, expected = got.ravel(), expected.ravel()
    assert judged(got, expected).sum() == 1


@pytest.mark.quick
def test_large_rows_and_columns_do_not_hide_small_ones():
    expected = np.full((100, 100), 1e5)
    expected[90:], expected[:, 17] = 1, 1
    got = expected.copy()
    got[95, 3] = got[4, 17] = -1
    assert np.argwhere(judged(got, expected)).tolist() == [[4, 17], [95, 3]]
    assert judged(got[:, 3].repeat(64), expected[:, 3].repeat(64)).sum() == 64


def test_sums_that_cancel_and_the_tails_of_functions_are_right():
    generator = np.random.default_rng(0)
    for columns in (3, 16, 512):
        a, b = (
            generator.standard_normal((2048, 2048), "f4"),
            generator.standard_normal((2048, columns), "f4"),
        )
        assert not judged(a @ b, a.astype("f8") @ b).any()

    def gelu(x):
        return x / 2 * (1 + np.tanh((x + x**3 * 0.044715) * 0.7978845608028654))

    x = np.linspace(-8, 8, 1 << 16, dtype="f4")
    for shape in ((-1,), (256, 256), (-1, 4)):
        assert not judged(gelu(x).reshape(shape), gelu(x.astype("f8")).reshape(shape)).any()
    assert not judged([[1, -4e-8, 0]], np.array([[1, 6e-17, 0]])).any()


@pytest.mark.quick
def test_large_planes_do_not_hide_a_small_one():
    expected = np.random.default_rng(0).uniform(1, 2, (4, 16, 16)) * [
        [[1e6]],
        [[1e6]],
        [[1e6]],
        [[1]],
    ]
    assert judged(expected * [[[1]], [[1]], [[1]], [[-1]]], expected).sum() == 256


@pytest.mark.quick
@pytest.mark.parametrize(
    ("mask", "dtype"), [(-1e4, "f2"), (-1e4, "f4"), (-1e9, "f4"), (-3e38, "f4")]
)
def test_a_mask_s_value_does_not_hide_the_scores(mask, dtype):
    scores = np.random.default_rng(0).uniform(0.5, 2, (64, 64))
    window = abs(np.arange(64)[:, np.newaxis] - np.arange(64)) < 3
    expected = scores + np.where(window, 0, mask)
    assert not judged(expected, expected, dtype).any()
    assert np.array_equal(
        judged(np.where(window, 1.05 * scores, expected), expected, dtype), window
    )


@pytest.mark.quick
def test_one_of_a_few_sums_may_lie_near_zero_by_chance():
    for seed in range(50):
        terms = np.random.default_rng(seed).standard_normal((64, 64)).astype("f2")
        assert not judged(terms.cumsum(axis=1)[:, -1], terms.astype("f8").sum(axis=1), "f2").any()


def test_the_nearest_value_that_a_type_holds_is_right():
    powers = np.exp(4 * np.random.default_rng(0).standard_normal((8, 1024)))
    softmax = powers / powers.sum(axis=1, keepdims=True)
    assert not judged(softmax, softmax, "f2").any()
    dim = kernel(
        "layout(binding = 0, r8) writeonly uniform image1D y;", "imageStore(y, int(i), vec4(0.03));"
    )
    assert dim.profile({"y": np.zeros(64)}, 64, expect={"y": 0.03}).checked
    with pytest.raises(wb.WrongAnswerError):
        dim.profile({"y": np.zeros(64)}, 64, expect={"y": 0.04})
