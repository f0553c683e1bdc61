"""A candidate does not win by spoiling what its reference says nothing of."""

import numpy as np
import pytest

import workbench as wb
from tests.support import XY, kernel, statuses

X = np.arange(1, 129, dtype=np.float32)
ARGS = {"x": X, "y": X * 0, "w": X * 0}
BUFFERS = """layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(binding = 2) buffer W { float w[]; };"""


def two_ways(given, other):
    body = f"y[i] = x[i];\n#if WAY == 0\n{given}\n#else\n{other}\n#endif"
    return kernel(BUFFERS, body, defines={"WAY": 0})


def swept(shader, **how):
    return wb.sweep(shader, {"WAY": [1]}, ARGS, 128, progress=False, **how)


@pytest.mark.parametrize(
    ("given", "other", "why"),
    [
        ("w[i] = x[i];", "w[i] = 7;", "w is not as the given shader leaves it"),
        ("w[i] = x[i];", "if (i < 9) w[i] = x[i];", "w is not as"),
        ("w[i] = x[i];", "", "w"),
        ("w[i] += x[i];", "w[i] += 0 * x[i];", "w is not as"),
        ("w[i] = 1;", "w[i] = 1; x[i] = 0;", "It changes x, which the given shader only reads"),
        ("if (i > 999) x[i] = 0;", "x[i] = 0;", "x is not as"),
    ],
)
def test_a_candidate_that_spoils_what_expect_leaves_out_cannot_win(given, other, why):
    result = swept(two_ways(given, other), expect={"y": X})
    assert (statuses(result), result.best) == (["ok"], None)
    assert not result.frame["checked"][0] and why in repr(result)


@pytest.mark.parametrize(
    ("given", "other", "expect"),
    [
        ("w[i] = x[i];", "w[i] = x[i] * 1.000001;", {}),
        ("w[i] += 1;", "w[i] += 2;", {}),
        ("", "w[i] += 2;", {}),
        ("if (i > 999) w[i] += 1;", "w[i] += 2;", {}),
        ("w[i] = x[i];", "w[i] = 7;", {"w": lambda _: True}),
        ("w[i] = 7; y[i] = 7;", "w[i] = x[i];", {}),
    ],
    ids=["equal", "scratch", "new scratch", "idle scratch", "excused", "the given shader is wrong"],
)
def test_a_right_candidate_still_wins(given, other, expect):
    assert swept(two_ways(given, other), expect={"y": X} | expect).best.checked


def test_it_cannot_win_where_no_candidate_could_be_checked_either():
    result = swept(two_ways("w[i] = x[i];", "w[i] = 7;"), expect={"y": X}, atol=200, rtol=0)
    assert result.best is not None, "Within that tolerance, 7 is as good as x."
    result = swept(two_ways("w[i] = x[i];", "w[i] = 700;"), expect={"y": X}, atol=200, rtol=0)
    assert result.best is None


def test_a_candidate_may_differ_from_an_unsound_shader_that_it_mends():
    shader = two_ways("w[i] = x[i + 1];", "w[i] = x[i];")
    with wb.option_context(instrument={"sanitize": "finalists"}, vulkan={"robust_access": True}):
        assert swept(shader, expect={"y": X}, robust=False).best["WAY"] == 1


def test_without_expect_a_candidate_may_not_change_an_input_either():
    declared = XY.replace("readonly", "\n#if WAY == 0\nreadonly\n#endif\n")
    shader = kernel(declared, "y[i] = x[i];\n#if WAY\nx[i] = 0;\n#endif", defines={"WAY": 0})
    result = wb.sweep(shader, {"WAY": [1]}, {"x": X, "y": X * 0}, 128, progress=False)
    assert result.best is None and "It changes x" in repr(result)


def test_a_comparison_is_unchecked_where_an_unnamed_output_differs():
    first = two_ways("w[i] = x[i];", "w[i] = 7;")
    shaders = {"a": first, "b": first.configure({"WAY": 1})}
    result = wb.compare(shaders, ARGS, 128, expect={"y": X})
    assert list(result.frame["checked"]) == [False, False] and "w is not as a" in repr(result)


def test_a_sequence_s_result_is_checked_though_a_later_step_has_its_key():
    def sequence(first):
        steps = wb.Sequence()
        for body in (first, "y[i] = 2 * x[i];"):
            steps.add(kernel(XY, body), {"x": X, "y": X * 0}, size=128)
        return steps

    right = sequence("y[i] = x[i];")
    assert wb.compare({"a": right, "b": sequence("y[i] = x[i];")}).frame["checked"].all()
    with pytest.raises(wb.WrongAnswerError, match="earlier y #1"):
        wb.compare({"a": right, "b": sequence("y[i] = 7;")})
