"""A comparison that could not have failed is no check, and one that could says how close it was."""

import json
import math

import numpy as np
import pytest

import workbench as wb
from tests.support import IN_PLACE, XY, kernel

X = np.arange(1, 129, dtype=np.float32)
PADDED_NANS = np.r_[np.full(64, np.nan), np.zeros(64)]


@pytest.mark.parametrize(
    ("body", "x", "y", "how", "why"),
    [
        ("y[i] = x[i];", X * np.nan, X * 0, {"expect": {"y": np.nan}}, "no finite value"),
        ("y[i] = -x[i];", X * np.inf, X * 0, {"expect": {"y": -np.inf}}, "no finite value"),
        ("if (i < 64) y[i] = x[i];", X * np.nan, X * 0, {"expect": {"y": PADDED_NANS}}, "finite"),
        ("y[i] = 7;", X, X * 0, {"expect": {"y": X}, "atol": math.inf}, "tolerance is so wide"),
        ("y[i] = 7;", X, X * 0, {"expect": {"y": X}, "atol": 200}, "tolerance is so wide"),
        ("y[i] = x[i] / 2;", X, X * 0, {"expect": {"y": X}, "rtol": 1}, "tolerance is so wide"),
        ("y[i] = abs(y[i]);", X, X, {"expect": {"y": X}}, "just as they were passed in"),
        ("y[i] += x[i] / 1e6;", X, X, {"expect": {"y": X + X / 1e6}}, "within the tolerance"),
        ("y[i] = abs(y[i]);", X, X, {"expect": {"y": lambda y: True}}, "does nothing"),
        ("if (i < 9) y[i] = x[i];", X, X, {"expect": {"y": lambda y: y == X}}, "does nothing"),
    ],
)
def test_a_check_that_could_not_have_failed_does_not_count(body, x, y, how, why):
    timed = kernel(XY.replace("writeonly ", ""), body).profile({"x": x, "y": y}, 128, **how)
    assert not timed.checked and timed.max_abs_error is None
    assert why in timed.why_unchecked and timed.why_unchecked in repr(timed)


def test_checks_that_could_have_failed_still_count():
    copy, masked = kernel(XY, "y[i] = x[i];"), np.where(X > 100, X, np.nan)
    for x, atol in ((masked, None), (X * 0, 1e-6), (X, 100), (X * 1e-30, None)):
        assert copy.profile({"x": x, "y": X * 0}, 128, expect={"y": x}, atol=atol).checked
    clear = kernel(IN_PLACE, "y[i] = 0;")
    assert wb.compare({"a": clear, "b": clear}, {"y": X}, 128).frame["checked"].all()
    assert not wb.compare({"a": clear, "b": clear}, {"y": X * 0}, 128).frame["checked"].any()


def test_candidates_are_not_ranked_on_a_reference_without_a_finite_value():
    body = "float s = 0; for (uint k = 0; k < TERMS; k++) s += exp(x[k] - x[i]); y[i] = 1 / s;"
    shader, args = kernel(XY, body, defines={"TERMS": 64}), {"x": X * -np.inf, "y": X * 0}
    with pytest.raises(wb.ArgumentError, match="all NaN"):
        wb.sweep(shader, {"TERMS": [64, 1]}, args, 128, progress=False)
    pair = {"all": shader, "one": shader.configure({"TERMS": 1})}
    with pytest.raises(wb.ArgumentError, match="all NaN"):
        wb.compare(pair, args, 128, expect={"y": np.nan})
    result = wb.compare(pair, args, 128, atol=math.inf)
    assert not result.frame["checked"].any() and "unchecked" in repr(result).splitlines()[0]


def test_a_large_output_that_passed_before_does_not_excuse_an_idle_shader():
    y = np.arange(1 << 16, dtype="f4")
    shader = kernel(IN_PLACE, "#if IDLE\ny[i] = abs(y[i]);\n#else\ny[i] = i;\n#endif")
    swept = wb.sweep(shader, {"IDLE": [0, 1]}, {"y": y}, y.size, expect={"y": y}, progress=False)
    assert list(swept.frame["checked"]) == [True, False]


def test_a_passing_check_says_how_close_it_was(tmp_path):
    shader = kernel(XY, "y[i] = x[i] + (i == 3 ? 0.25 : i == 99 ? -0.5 : 0);")
    timed = shader.profile({"x": X, "y": X * 0}, 128, expect={"y": X}, rtol=0.1)
    history = wb.History(tmp_path / "h")
    for each in (timed, history[history.add(timed)]):
        assert (each.max_abs_error, each.max_rel_error) == (0.5, 0.0625)
        assert "0.5 absolute, and 0.0625 relative" in repr(each)
    both = {"exact": kernel(XY, "y[i] = x[i];"), "rough": shader}
    compared = wb.compare(both, {"x": X, "y": X * 0}, 128, expect={"y": X}, rtol=0.1)
    assert list(compared.frame["max_abs_error"]) == [0, 0.5] and "0.0625" in repr(compared)
    assert "0.0625 relative" in wb.report(timed, tmp_path / "r.md").read_text()
    assert "0.0625" in json.dumps(json.loads(wb.report(timed, tmp_path / "r.json").read_text()))


@pytest.mark.parametrize(("given", "expected"), [(np.nan, 1), (np.inf, 1), (1, np.nan)])
def test_no_wider_tolerance_is_advised_for_nan_or_infinity(given, expected):
    x, y = np.where(X == 9, given, X + 1), np.where(X == 9, expected, X)
    with pytest.raises(wb.WrongAnswerError, match="NaN or infinit") as caught:
        kernel(XY, "y[i] = x[i];").profile({"x": x, "y": X * 0}, 128, expect={"y": y})
    assert "tol" not in str(caught.value) and "off by" not in str(caught.value)


def test_an_output_with_a_check_does_not_vouch_for_one_without():
    declared = XY.replace("writeonly ", "") + "layout(binding = 2) buffer C { uint steps; };"
    flipped = kernel(declared, "y[i] += x[i] / 1e5; if (i == 0) steps++;")
    args, expect = {"x": X, "y": X, "steps": 0}, {"y": X - X / 1e5, "steps": 1}
    assert "change to y is within" in flipped.profile(args, 128, expect=expect).why_unchecked
    with pytest.raises(wb.WrongAnswerError):
        flipped.profile(args, 128, expect=expect, rtol=1e-6, atol=0)


@pytest.mark.parametrize(("written", "is_checked"), [("i", True), ("0u", False)])
def test_integers_cast_to_floats_by_their_bits_do_not_pass_for_zero(written, is_checked):
    body = f"y[2 * i] = x[i]; y[2 * i + 1] = uintBitsToFloat({written});"
    points = np.stack([X, np.arange(128, dtype="u4").view("f4")], axis=1)
    timed = kernel(XY, body).profile({"x": X, "y": points * 0}, 128, expect={"y": points})
    assert timed.checked == is_checked and ("subnormal" in timed.why_unchecked) != is_checked


def test_a_tail_that_underflows_is_still_checked():
    x = np.r_[np.zeros(1 << 16), np.linspace(-90, -120, 128)].astype("f4")
    decay = kernel(XY, "y[i] = x[i] < -87 ? 0 : exp(x[i]);")
    assert decay.profile({"x": x, "y": x * 0}, x.size, expect={"y": np.exp(x)}).checked
