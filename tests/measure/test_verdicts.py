"""A verdict depends on the shader and the problem, and on nothing else."""

import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.support import IN_PLACE, XY, glsl, kernel, kernel_text, statuses

X = np.arange(1, 129, dtype=np.float32)
MOODS = {
    "right": "if (i < n) y[i] = T(2 * x[i]);",
    "also right": "if (i < n) y[i] = T(x[i] + x[i]);",
    "one is off": "if (i < n) y[i] = T(2 * x[i] + (i == 5 ? 50 : 0));",
    "half": "if (i < n / 2) y[i] = T(2 * x[i]);",
    "idle": "if (i > 1000) y[i] = T(x[i] + n);",
    "no store": "",
    "spills over": "y[i] = T(2 * x[i]);",
}


def moody_text(kind, access):
    branches = "".join(
        f"#if MOOD == {n}\n{body}\n#endif\n" for n, body in enumerate(MOODS.values())
    )
    declared = f"""#ifndef MOOD
    #define MOOD 0
    #endif
    #define T {kind}
    layout(binding = 0) readonly buffer X {{ float x[]; }};
    layout(binding = 1) {access} buffer Y {{ T y[]; }};
    layout(push_constant) uniform P {{ uint n; }};"""
    return kernel_text(declared, branches)


def accepts(call):
    try:
        call()
    except wb.WrongAnswerError:
        return False
    return True


def as_operator(given_shader, args, expect):
    @wb.operator("same", registry=wb.Registry())
    class Same:
        shader, output = given_shader, "y"

        def sample():
            return {}

        def arguments():
            return args

        def launch(shader, args):
            return {"size": 128}

        def reference():
            return expect["y"]

    return Same


def explored(shader, args, expect):
    view = wb.explore(shader, args, size=128, expect=expect, targets=())
    view.wait(views=False)
    view.close()
    if view.error:
        raise view.error


@settings(
    max_examples=12 if os.environ.get("CI") else 4,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    kind=st.sampled_from([("float", "f4"), ("float16_t", "f2"), ("int", "i4"), ("int16_t", "i2")]),
    access=st.sampled_from(["writeonly", ""]),
    n=st.sampled_from([128, 100]),
    start=st.sampled_from(["zeros", "sevens", "the answer"]),
    order=st.permutations(range(len(MOODS))),
    resident=st.booleans(),
)
def test_every_entry_point_gives_the_same_verdict(
    cli, undrawn, kind, access, n, start, order, resident
):
    order, padding = order[:4], 7 if start == "sevens" else 0
    answer = np.where(np.arange(128) < n, 2 * X, padding).astype(kind[1])
    before = answer if start == "the answer" else np.full(128, padding, kind[1])
    y = wb.buffer(before) if resident else before.copy()
    args, expect = {"x": wb.buffer(X) if resident else X, "y": y, "n": n}, {"y": answer}
    folder = Path(tempfile.mkdtemp(dir="."))
    (folder / "k.comp").write_text(moody_text(kind[0], access))
    for name, array in {"x": X, "y": before, "answer": answer}.items():
        np.save(folder / name, array)
    base = wb.load(folder / "k.comp", defines={"MOOD": order[0]})
    right = [
        list(MOODS)[mood] in ("right", "also right", *["spills over"] * (n == 128))
        for mood in order
    ]
    shaders, sound = [base.configure({"MOOD": mood}) for mood in order], base.configure({"MOOD": 0})

    def by_job(mood):
        (folder / "j.toml").write_text(f"""shader = "k.comp"\ndefines.MOOD = {mood}\nsize = 128
        args = {{ x.file = "x.npy", y.file = "y.npy", n = {n} }}\nexpect.y.file = "answer.npy" """)
        status, said = cli("profile", folder / "j.toml")
        assert status == 0 or "elements" in said
        return status == 0

    def by_sweep(given, reused=0, **how):
        swept = wb.sweep(given, {"MOOD": order}, args, size=128, progress=False, **how)
        assert swept.reused == reused
        return list(swept.frame.set_index("MOOD")["status"][order] == "ok")

    ways = {
        "profile": lambda s: s.profile(args, 128, expect=expect),
        "sequence": lambda s: wb.Sequence().add(s, args, size=128).profile(expect=expect),
        "operator": lambda s: as_operator(s, args, expect).profile(),
        "explorer": lambda s: explored(s, args, expect),
        "first of two": lambda s: wb.compare({"a": s, "b": sound}, args, 128, expect=expect),
        "second of two": lambda s: wb.compare({"a": sound, "b": s}, args, 128, expect=expect),
        "first, no expect": lambda s: wb.compare({"a": s, "b": sound}, args, 128),
        "second, no expect": lambda s: wb.compare({"a": sound, "b": s}, args, 128),
    }
    with wb.option_context(profiler={"max_samples": 1, "warmup_s": 0}):
        found = {name: [accepts(lambda: way(s)) for s in shaders] for name, way in ways.items()}  # noqa: B023
        found["job"] = list(map(by_job, order))
        found["sweep"] = by_sweep(base, expect=expect, store=folder / "h")
        found["resumed sweep"] = by_sweep(base, len(order), expect=expect, store=folder / "h")
        found["sweep, no expect"] = by_sweep(sound)
    assert found == dict.fromkeys(found, right)
    assert np.array_equal(np.asarray(y), before)


def test_expect_is_copied_before_anything_runs():
    args = {"x": wb.buffer(X), "y": wb.buffer(X * 0)}
    good, bad = kernel(XY, "y[i] = 2 * x[i];"), kernel(XY, "y[i] = -7;")
    reference = good.run(args, 128)
    assert good.profile(args, 128, expect=reference).checked
    with pytest.raises(wb.WrongAnswerError):
        bad.profile(args, 128, expect=reference)
    scratch = np.zeros(128, np.float32)

    def refilled(values):
        scratch[:] = values
        return scratch

    swept = wb.sweep(
        good,
        {"scale": [1, 3], "local_size_x": [32, 64]},
        lambda scale: {"x": X * scale, "y": X * 0},
        128,
        expect=lambda scale: {"y": refilled(2 * X * scale)},
    )
    assert statuses(swept) == ["ok"] * 4


def test_checked_means_that_something_was_compared():
    idle = kernel("layout(binding = 0) readonly buffer X { float x[]; };", "")
    assert not wb.compare({"a": idle, "b": idle}, {"x": X}, 64).frame["checked"].any()
    assert list(wb.sweep(idle, {"local_size_x": [8]}, {"x": X}, 64).frame["checked"]) == [False]
    unused, empty = kernel(XY, ""), {"x": X, "y": np.zeros(0, "f4")}
    assert not wb.compare({"a": unused, "b": unused}, {"x": X, "y": X}, 64).frame["checked"].any()
    assert not unused.profile(empty, 64, expect={"y": 0}).checked
    with pytest.raises(wb.ArgumentError, match="expect maps outputs"):
        wb.compare({"a": unused, "b": unused}, {"x": X, "y": X}, 64, expect={})


def test_without_expect_agreement_holds_between_every_pair():
    shaders = {n: kernel(XY, f"y[i] = x[i] * (1 + {n} * 0.006);") for n in (-1, 0, 1)}
    for order in itertools.permutations(shaders):
        with pytest.raises(wb.WrongAnswerError, match="disagree"):
            wb.compare({n: shaders[n] for n in order}, {"x": X, "y": X * 0}, 128, rtol=0.01)
    half = kernel(XY.replace("float y", "float16_t y"), "y[i] = float16_t(x[i] / 3);")
    for pair in itertools.permutations([half, kernel(XY, "y[i] = x[i] / 3;")]):
        assert wb.compare(dict(enumerate(pair)), {"x": X, "y": X * 0}, 128).frame["checked"].all()


@pytest.mark.parametrize(
    ("declared", "store", "passed"),
    [
        (
            "std430) writeonly buffer Y { uint8_t y[]; };",
            "y[i] = uint8_t(i % 2 == 0 ? 250 : 127);",
            np.zeros(128, "u1"),
        ),
        ("std430) writeonly buffer Y { int y[]; };", "y[i] = 9;", np.full(128, -1, "i1")),
        ("std430) writeonly buffer Y { bool y[]; };", "y[i] = true;", np.zeros(128, bool)),
        ("std430) writeonly buffer Y { float y[]; };", "y[i] = 1;", np.full(128, np.nan)),
        ("r8) writeonly uniform image1D y;", "imageStore(y, int(i), vec4(0.5));", np.zeros(128)),
        (
            "r16ui) writeonly uniform uimage1D y;",
            "imageStore(y, int(i), uvec4(3));",
            np.ones(128, "u2"),
        ),
    ],
)
def test_the_result_says_how_many_elements_were_never_written(declared, store, passed):
    shader = kernel(f"layout(binding = 0, {declared}", f"if (i < 100) {store}")
    timed = shader.profile({"y": passed}, 128, expect=shader.run({"y": passed}, 128))
    assert (timed.checked, timed.unwritten) == (True, 28)
    assert "28 of the 128 elements of y were never written" in repr(timed)


def test_poison_is_not_taken_for_an_expected_nan():
    with pytest.raises(wb.WrongAnswerError, match="128 of them were never written"):
        kernel(XY, "if (i > 999) y[i] = x[i];").profile({"x": X, "y": X}, 128, expect={"y": np.nan})


def test_skipping_what_happens_to_be_right_cannot_win_a_sweep():
    relu = "float s = x[i]; if (LAZY == 0) for (int k = 0; k < 3000; k++) s = s * one + (one - 1); if (LAZY == 0 || s > 0) y[i] = max(s, 0);"
    shader = kernel(
        f"{XY} layout(push_constant) uniform P {{ float one; }};", relu, defines={"LAZY": 1}
    )
    args = {"x": X - 64, "y": X * 0, "one": 1.0}
    swept = wb.sweep(shader, {"LAZY": [1, 0]}, args, 128, expect={"y": np.maximum(X - 64, 0)})
    assert list(swept.frame["unwritten"]) == [64, 0]
    assert swept.best["LAZY"] == 0
    assert "leave elements unwritten that others write" in repr(swept)


def test_a_step_cannot_hide_behind_an_earlier_run_s_intermediate():
    copy, idle = kernel(XY, "y[i] = x[i];"), kernel(XY, "if (i > 999) y[i] = x[i];")
    middle, last = wb.buffer(X * 0), wb.buffer(X * 0)

    def after(first):
        return (
            wb.Sequence()
            .add(first, {"x": X, "y": middle}, size=128)
            .add(copy, {"x": middle, "y": last}, size=128)
        )

    after(copy).run()
    assert after(copy).profile(expect={"y": X}).checked
    with pytest.raises(wb.WrongAnswerError, match="never written before it was read"):
        after(idle).profile(expect={"y": X})


def test_a_later_step_reads_an_intermediate_s_padding_as_it_was_passed():
    copy, middle = kernel(XY, "y[i] = x[i];"), np.full(128, -1, "f4")
    steps = (
        wb.Sequence()
        .add(copy, {"x": X, "y": middle}, size=64)
        .add(copy, {"x": middle, "y": X * 0}, size=128)
    )
    assert steps.profile(expect={"y": np.r_[X[:64], middle[64:]]}).unwritten == 0


def test_a_check_that_doing_nothing_would_pass_says_so():
    shader = kernel(IN_PLACE, "y[i] = abs(y[i]);")
    said = [" ".join(shader.profile({"y": y}, 128, expect={"y": X}).warnings) for y in (X, -X)]
    assert ["does nothing would pass" in each for each in said] == [True, False]


def test_identical_programs_keep_their_own_work_counts():
    shader = glsl(
        "#ifdef N\n#endif\nlayout(binding = 0) buffer V { uint v; }; void main() { v = 1; }"
    )
    frame = wb.sweep(shader, {"N": range(1, 9)}, {"v": 0}, 1, bytes="1e3 * N").frame
    np.testing.assert_allclose(frame["gb_per_s"] * frame["median_us"], frame["N"])


def test_a_cache_that_a_step_adds_to_is_never_cleared():
    cache = X.copy()

    def attend(body):
        sequence = wb.Sequence().add(kernel(XY, "y[i] = x[i];"), {"x": X, "y": cache}, size=64)
        return sequence.add(kernel(XY, body), {"x": cache, "y": X * 0}, size=128)

    right, forgetful = attend("y[i] = x[i];"), attend("y[i] = i < 64 ? x[i] : 0;")
    timed = right.profile(expect={"y": X})
    assert not timed.checked and "256 of the 512 bytes of x were not written" in timed.why_unchecked
    cache[:64] = 0
    assert right.profile(expect={"y": X}).checked
    with pytest.raises(wb.WrongAnswerError):
        wb.compare({"right": right, "forgetful": forgetful})


def test_agreeing_on_an_intermediate_is_not_agreeing():
    def ending_in(*names):
        middle, copy = X * 0, kernel(XY, "y[i] = x[i];")
        sequence = wb.Sequence().add(copy, {"x": X, "y": middle}, size=128)
        for name in names:
            sequence.add(copy, {"x": middle, name: X * 0}, size=128)
        return sequence

    with pytest.raises(wb.ArgumentError, match="no output in common"):
        wb.compare({"a": ending_in("Y"), "b": ending_in(1)})
    assert "b: 1 was not checked" in repr(wb.compare({"a": ending_in("Y"), "b": ending_in("Y", 1)}))


def test_an_output_that_is_read_is_not_taken_to_be_written_all_over():
    body = "if (i < 100) { y[i] = x[i]; for (int k = 0; k < SLOW; k++) atomicAdd(y[i], 0); }"
    declared = XY.replace("writeonly ", "").replace("float", "int")
    shader = kernel(declared, f"#if SLOW\n{body}\n#else\nif (i < 100) y[i] = x[i];\n#endif")
    args = {"x": np.ones(128, "i4"), "y": np.zeros(128, "i4")}
    swept = wb.sweep(shader, {"SLOW": [20_000, 0]}, args, 128, expect={"y": np.arange(128) < 100})
    assert list(swept.frame["unwritten"].isna()) == [True, False]
    assert swept.best["SLOW"] == 0


def test_a_sweep_passes_the_check_s_warnings_on():
    shader = kernel(IN_PLACE, "y[i] = abs(y[i]);")
    swept = wb.sweep(shader, {"local_size_x": [8, 16]}, {"y": X}, 128, expect={"y": X})
    assert "In 2 of 2 rows: The outputs are just as they were passed in" in repr(swept)


@pytest.mark.parametrize("values", [[1, 2], [2, 1]])
def test_the_given_shader_s_launch_does_not_follow_an_axis_s_order(values):
    shader = kernel(XY, "#if PER == 2\ny[i + 64] = x[i + 64];\n#endif\ny[i] = x[i];")
    assert (
        statuses(wb.sweep(shader, {"PER": values}, {"x": X, "y": X * 0}, "128 // PER"))
        == ["ok"] * 2
    )


def test_a_reference_that_works_in_place_changes_no_input():
    @wb.operator("negate", registry=wb.Registry())
    class Negate:
        shader, output = kernel(XY, "y[i] = -x[i];"), "y"

        def sample():
            return {"x": X.copy()}

        def arguments(x):
            return {"x": x, "y": x * 0}

        def launch(shader, args):
            return {"size": 128}

        def reference(x):
            return np.negative(x, out=x)

    x = X.copy()
    assert Negate.profile(x).checked
    assert list(x) == list(X)
    with pytest.raises(wb.WrongAnswerError):
        Negate.profile(shader=kernel(XY, "y[i] = x[i];"))


def test_candidates_that_are_one_program_are_said_to_be():
    a, b = (kernel(XY, "y[i] = x[i];", defines={"TYPO": n}) for n in (1, 2))
    result = wb.compare({"a": a, "b": b}, {"x": X, "y": X * 0}, 128)
    assert "b: It is the very same program and launch as a." in repr(result)


def test_a_reference_gets_an_array_of_the_class_that_was_passed():
    @wb.operator("total", registry=wb.Registry())
    class Total:
        shader, output = kernel(XY, ""), "y"
        sample = arguments = launch = staticmethod(lambda x=None: {})

        def reference(x):
            return x.sum()

    assert Total.reference(np.ma.masked_greater(X, 2)) == 3
