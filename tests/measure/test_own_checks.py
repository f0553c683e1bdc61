"""Functions in `expect`."""

import numpy as np
import pytest

import workbench as wb
from tests.support import XY, kernel, statuses
from workbench.measure.fingerprints import Fingerprints

X = np.random.default_rng(0).permutation(256).astype("f4")
WANTED = np.flatnonzero(X > 200)
FOUND = (
    "layout(binding = 2) buffer F { uint found[]; }; layout(binding = 3) buffer C { uint count; };"
)


@pytest.fixture
def append():
    body = "y[i] = x[i]; if (x[i] > LIMIT) found[atomicAdd(count, 1)] = i;"
    args = {"x": X, "y": X * 0, "found": np.full(64, 999, "u4"), "count": 0}
    return kernel(XY + FOUND, body, defines={"LIMIT": 200}), args


def holds_the_wanted(found):
    found.sort()  # It has a copy of its own, with no poison where nothing was written.
    return np.array_equal(found, np.r_[WANTED, [999] * 9])


def test_functions_and_values_are_checked_side_by_side(append):
    shader, args = append
    expect = {"found": holds_the_wanted, "count": 55, "y": X}
    timed = wb.Sequence().add(shader, args, size=256).profile(expect=expect)
    assert (timed.checked, timed.unwritten, timed.max_abs_error) == (True, 9, 0)
    assert shader.profile(args, 256, expect={"y": lambda y: y == X}).checked
    with pytest.raises(wb.WrongAnswerError, match="count: 1 of 1"):
        shader.profile(args, 256, expect=expect | {"count": 54})
    view = wb.explore(shader.configure({"LIMIT": 201}), args, 256, expect=expect | {"count": 54})
    view.wait(views=False)
    view.close()
    assert "found: its function in expect returned False" in str(view.error)


@pytest.mark.parametrize(
    ("function", "error", "said"),
    [
        (lambda y: y > 0, wb.WrongAnswerError, "returned False for 1 of 256"),
        (lambda y: np.testing.assert_equal(y, 1), wb.WrongAnswerError, "raised AssertionError"),
        (lambda y: y[999] > 0, wb.WrongAnswerError, "raised IndexError"),
        (lambda y: None, wb.ArgumentError, "returned None"),
        (lambda y: np.abs(y - 1).max(), wb.ArgumentError, "True or False"),
        (lambda y: y[:0] > 0, wb.ArgumentError, "True or False"),
        (lambda y, expected: True, wb.ArgumentError, "must take one argument"),
    ],
)
def test_only_true_passes(append, function, error, said):
    with pytest.raises(error, match=said):
        append[0].profile(append[1], 256, expect={"y": function})


def test_a_function_can_check_one_member():
    block = "layout(binding = 0) buffer B { uint count; uint items[]; } b;"
    shader = kernel(block, "b.items[atomicAdd(b.count, 1)] = i;")
    args = {"b": {"count": 0, "items": np.zeros(64, "u4")}}
    members = {"count": 64, "items": lambda items: sorted(items) == list(range(64))}
    assert shader.profile(args, 64, expect={"b": members}).checked
    assert shader.profile(
        args, 64, expect={"b": lambda b: b["count"] == len(set(b["items"]))}
    ).checked


def test_values_in_another_order_are_pointed_to_a_function():
    with pytest.raises(wb.WrongAnswerError, match="same values in another order"):
        kernel(XY, "y[i] = x[i];").profile({"x": X, "y": X * 0}, 256, expect={"y": np.sort(X)})


def test_a_sweep_resumes_only_under_the_same_function(append, tmp_path):
    shader, args = append

    def swept(count):
        expect = {"found": lambda found: np.count_nonzero(found < 999) == count}
        space = {"LIMIT": [200, 201]}
        result = wb.sweep(shader, space, args, 256, expect=expect, store=tmp_path / "h")
        return statuses(result), result.reused

    assert swept(55) == (["ok", "wrong_answer"], 0)
    assert swept(55) == (["ok", "wrong_answer"], 2)
    assert swept(54) == (["wrong_answer", "ok"], 0)


def test_a_function_is_known_by_all_that_it_reads():
    def digest(helper="y.sum()", **names):
        exec(f"def helper(y): return {helper}\ndef check(y): return helper(y) < limit", names)
        return Fingerprints().of_data({"y": names["check"]})

    assert digest(limit=X) == digest(limit=X.copy())
    unknown = object()
    digests = [digest(limit=each) for each in (X, X + 1, unknown, unknown)]
    assert len({*digests, digest("y.max()", limit=X)}) == 5
