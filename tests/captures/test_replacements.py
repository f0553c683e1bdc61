"""Swapping shaders into a captured program, and checking them against the program's own."""

import sys

import pytest

import workbench as wb
from tests.captures.capturing import X, Y, assert_clean, edited, environment, kept
from tests.programs import HERE
from workbench.captures.record.spool import MOST_LAUNCHES

WRONG_FOR_3 = ("a * y[i]", "(a == 3 ? 0 : a) * y[i]")
"""A change to axpy that shows with one set of push constants only."""
IN_TWO_STEPS = (
    *("readonly buffer", "coherent readonly buffer", "buffer Y", "coherent buffer Y"),
    *("y[i] = a * y[i] + TIMES * x[i];", "{ y[i] *= a; memoryBarrier(); y[i] += TIMES * x[i]; }"),
)
"""One that is wrong only in place."""


@pytest.fixture
def swap(subject, tmp_path):
    """Captures a scene with `own` as the program's axpy, and `other` in its place."""

    def run(scene, own, other, **env):
        (tmp_path / "axpy.spv").write_bytes(own.spirv)
        command, path = [subject[0], tmp_path, scene], tmp_path / "run.wbc"
        return wb.capture(command, path, env=environment() | env, replace={scene: other})

    return run


def test_a_replacement_runs_in_the_program(record, tmp_path):
    other = edited("axpy", "a * y[i] + TIMES * x[i]", "x[i] * TIMES")
    with pytest.raises(wb.WrongAnswerError) as raised:
        record("plain variants pushed", replace={"variant": other, "pushed": other})
    capture = wb.Capture(tmp_path / "run.wbc")
    assert "Validation" not in capture.stdout + capture.stderr
    sums = [float(line.split()[1]) for line in capture.stdout.splitlines()]
    assert sums == [(2 * Y + X).sum(), 2 * X.sum(), 3 * X.sum(), (3 * Y + X).sum()]
    assert capture["pushed"].shader.spirv == other.spirv
    assert len(capture.warnings) == 3 and all(e in str(raised.value) for e in capture.warnings)


@pytest.mark.parametrize(("data", "stored"), [("first", [0, 2, 4]), ("none", []), ([1], [1])])
def test_each_set_of_push_constants_is_checked_whatever_is_stored(record, tmp_path, data, stored):
    with pytest.raises(wb.WrongAnswerError, match=r"launches gave other results .* in dispatch 4"):
        record("launches", data=data, replace={"launches": edited("axpy", *WRONG_FOR_3)})
    assert [each.index for each in kept(wb.Capture(tmp_path / "run.wbc"))] == stored


@pytest.mark.parametrize(
    ("scene", "changes", "dispatch"),
    [
        ("plain", ("TIMES * x[i]", "1"), 0),
        ("plain", ("readonly ", "", "x[i];", "x[i]; x[i] = 0;"), 0),
        ("launches", ("a * y[i]", "a * min(y[i], 999)"), 1),
        ("sometimes", ("i < n", "i < 128"), 5),
    ],
    ids=["drops an input", "writes to an input", "on other data", "on other indirect counts"],
)
def test_a_wrong_replacement_raises(record, scene, changes, dispatch):
    with pytest.raises(wb.WrongAnswerError, match=f"in dispatch {dispatch}\\."):
        record(scene, replace={scene: edited("axpy", *changes)})


def test_a_dispatch_in_place_is_a_launch_of_its_own(record):
    other = {"rebound": edited("axpy", *IN_TWO_STEPS)}
    assert_clean(record("rebound", replace=other))
    with pytest.raises(wb.WrongAnswerError, match=r"in dispatch 11\."):
        record("rebound", env={"LAST_GAP": 0}, replace=other)


@pytest.mark.parametrize(
    ("bound", "env"), [("y.length()", {}), ("n", {"ROBUST": 1})], ids=["length", "robust access"]
)
def test_a_size_that_the_shader_can_tell_makes_a_launch_of_its_own(swap, bound, env):
    own, other = (
        edited("axpy", "i < n", f"i < {each}", "x[i]", "x[i % 256]") for each in (bound, 256)
    )
    with pytest.raises(wb.WrongAnswerError, match=r"in dispatch 11\."):
        swap("rebound", own, other, ELEMENTS=512, WORKGROUPS=8, LAST_FLOATS=512, **env)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env", [{"ROBUST": 1}, {"GROWING": 1}, {"REST": 1, "ROBUST": 1}], ids=str)
def test_offsets_and_sizes_that_mean_nothing_are_one_launch(record, env):
    env = env | {"DISPATCHES": MOST_LAUNCHES + 6}
    capture = record("rebound", env=env, replace={"rebound": edited("axpy")})
    assert_clean(capture)
    assert [each.index for each in kept(capture)] == [0]


def test_an_image_s_size_makes_a_launch_of_its_own(tmp_path):
    source = """#version 450
    layout(binding = 0, r32f) writeonly uniform image2D picture;
    void main() { imageStore(picture, ivec2(0), vec4(imageSize(picture).x)); }"""
    program = (
        f"import numpy as np, workbench as wb; shader = wb.compile({source!r})\n"
        "for side in [4] * 12 + [8]: shader.run(dict(picture=np.zeros((4, side), 'f')), size=1)"
    )
    command = [sys.executable, "-c", program]
    name = wb.capture(command, tmp_path / "a.wbc").shaders["shader"][0]
    fixed = wb.compile(source.replace("imageSize(picture).x", "4"))
    with pytest.raises(wb.WrongAnswerError, match=r"4\.0 from the replacement and 8\.0 from"):
        wb.capture(command, tmp_path / "b.wbc", replace={name: fixed})


def test_sizes_past_the_limit_are_named(swap):
    own = edited("axpy", "i < n", "i < min(n, y.length())")
    with pytest.warns(UserWarning, match=f"not checked .* dispatch {MOST_LAUNCHES}. At most"):
        swap("rebound", own, own, GROWING=1, DISPATCHES=MOST_LAUNCHES + 1, LAST_FLOATS=512)


UNGUARDED = ("if (i < n) ", "")
READS_PAST = ("x[i]", "(x[i] + float(x[i + 1] == -7))")
RENAMED = ("x[", "source[", "y[", "target[", "void main", "\n\nvoid main")


def test_a_replacement_may_not_store_past_its_binding(swap, tmp_path):
    env = {"DISPATCHES": 1, "ELEMENTS": 200, "LAST_FLOATS": 200}
    with pytest.raises(wb.WrongAnswerError, match=r"dispatch 0\. out_of_bounds: .* 0 to 199"):
        swap("rebound", edited("axpy"), edited("axpy", *UNGUARDED), **env)
    capture = wb.Capture(tmp_path / "run.wbc")
    assert list(wb.diff(capture, capture).frame["verdict"]) == ["wrong"]
    with pytest.raises(wb.WrongAnswerError, match="It needs robustBufferAccess2"):
        swap("rebound", edited("axpy"), edited("axpy", *UNGUARDED), ROBUST=1, **env)
    robust = swap("rebound", edited("axpy"), edited("axpy", *UNGUARDED), ROBUST=2, **env)
    assert robust.warnings == [] and "Launches sanitized: 1 of 1." in repr(robust)


def test_a_replacement_that_races_is_wrong_though_its_results_are_right(record):
    shared = ("void main() {", "shared float s[64];\nvoid main() {")
    racing = ("if (i < n)", "s[i % 64] = a; if (s[(i + 1) % 64] != -7 && i < n)")
    with pytest.raises(wb.WrongAnswerError, match=r"does not, in dispatch 0\. race: "):
        record("plain", replace={"plain": edited("axpy", *shared, *racing)})


@pytest.mark.filterwarnings("error")
def test_a_finding_of_the_program_s_own_is_excused_under_any_name_and_no_other_is(swap):
    own = edited("axpy", *READS_PAST)
    named = edited("axpy", *READS_PAST, *RENAMED, optimize="none")
    assert b"source" in named.spirv
    assert_clean(swap("rebound", own, named, DISPATCHES=1))
    assert_clean(swap("rebound", named, own, DISPATCHES=1))
    elsewhere = edited("axpy", "x[i]", "(x[i] + float(y[i + 256] == -7))")
    with pytest.raises(wb.WrongAnswerError, match=r"reads outside the buffer \(0, 1\)"):
        swap("rebound", own, elsewhere, DISPATCHES=1)


@pytest.mark.filterwarnings("error")
def test_a_replacement_that_cannot_be_sanitized_is_judged_by_its_results(tmp_path):
    """An old lavapipe cuts long loops short, and the sanitizer then refuses."""
    old = wb.devices().query("driver.str.contains('llvmpipe Mesa 22')")
    if old.empty:
        pytest.skip("Needs lavapipe 22.")
    source = """#version 450
    layout(binding = 0) buffer Y { float y[]; };
    void main() { for (uint k = 0; k < y[0]; k++) y[1] = 5; }"""
    program = (
        f"import numpy as np, workbench as wb; shader = wb.compile({source!r});"
        f"shader.run(dict(y=np.float32([70_000, 0])), size=1, device={old['name'].iloc[0]!r})"
    )
    command = [sys.executable, "-c", program]
    name = wb.capture(command, tmp_path / "a.wbc").shaders["shader"][0]
    capture = wb.capture(command, tmp_path / "b.wbc", replace={name: wb.compile(source)})
    assert capture.warnings == []
    assert "Launches sanitized: 0 of 1." in repr(capture) and "65,535 turns" in repr(capture)


def test_a_wrong_replacement_s_outputs_verify_nothing(record, tmp_path):
    with pytest.raises(wb.WrongAnswerError):
        record("plain rows", replace={"plain": edited("axpy", "a * y[i]", "3 * y[i]")})
    capture = wb.Capture(tmp_path / "run.wbc")
    wrong, mended = capture["plain"], capture["plain"].with_shader(edited("axpy"))
    said = r"can verify nothing. .* data=\[0\].* gave other results"
    with pytest.raises(wb.WrongAnswerError, match=said):
        wrong.profile()
    with pytest.raises(wb.WrongAnswerError, match=said):
        wb.sweep(wrong, {"local_size_x": [32]}, progress=False)
    with pytest.raises(wb.ArgumentError, match=said):
        mended.profile()
    assert mended.profile(expect={(0, 1): 2 * Y + X}).checked and capture["rows"].profile().checked
    assert wrong.sanitize().sound and (wrong.run()[0, 1] == 3 * Y + X).all()


def test_the_error_says_which_value_is_the_replacement_s(record):
    right = 2 * Y[0] + X[0]
    said = rf"\[0\] is {right + 50} from the replacement and {right} from the program's shader"
    with pytest.raises(wb.WrongAnswerError, match=said):
        record("plain", replace={"plain": edited("axpy", "a * y[i]", "50 + a * y[i]")})


def test_a_replacement_may_not_skip_what_holds_the_answer_already(swap):
    same = ("buffer Y", "writeonly buffer Y", "a * y[i] + TIMES * x[i]", "x[i] + 999")
    with pytest.raises(wb.WrongAnswerError, match="never written"):
        swap("plain", edited("axpy", *same), edited("axpy", *same, "i < n", "i < n / 2"))


def test_a_replacement_may_not_nudge_what_the_program_never_writes(record):
    nudging = edited("spin", "writeonly ", "", "= value;", "= value; y[i + 64] += 1e-30;")
    env = {"ELEMENTS": 64, "WINDOW": 512, "DISPATCHES": 1}
    with pytest.raises(wb.WrongAnswerError):
        record("timed", env=env, replace={"spin": nudging})


@pytest.mark.filterwarnings("error")
def test_a_replacement_may_append_in_another_order(record):
    backwards = edited(
        "append", "i = gl_GlobalInvocationID.x", "i = n - 1 - gl_GlobalInvocationID.x"
    )
    assert_clean(record("appending", replace={"appending": backwards}))


@pytest.mark.filterwarnings("error")
def test_a_tolerance_admits_a_less_exact_replacement(record):
    rough = {"plain": edited("axpy", "a * y[i]", "1.002 * a * y[i]")}
    with pytest.raises(wb.WrongAnswerError):
        record("plain", replace=rough)
    assert "own results in 1 of 1 dispatches" in repr(record("plain", replace=rough, rtol=0.01))


def test_launches_past_the_limit_are_named_and_can_be_asked_for(record):
    last = MOST_LAUNCHES + 2
    wrong = {"launches": edited("axpy", "a * y[i]", f"(a == {last} ? 0 : a) * y[i]")}
    with pytest.warns(UserWarning, match=f"not checked .* {2 * last - 4}, {2 * last - 2}. At most"):
        record("launches", env={"LAUNCHES": last}, replace=wrong)
    with pytest.raises(wb.WrongAnswerError):
        record("launches", env={"LAUNCHES": last}, replace=wrong, data=[2 * last - 2])


def test_a_replacement_that_cannot_be_checked_says_why(record):
    with pytest.warns(UserWarning, match="plain was not checked .* more than max_dispatch_mb"):
        capture = record("plain", max_dispatch_mb=0.001, replace={"plain": edited("axpy")})
    assert "was not checked" in wb.diff(capture, capture).cautions[0]


def test_the_command_fails_for_a_wrong_replacement(subject, cli, monkeypatch, tmp_path):
    for name, value in environment().items():
        monkeypatch.setenv(name, value)
    (tmp_path / "a.comp").write_text((HERE / "shaders/axpy.comp").read_text().replace(*WRONG_FOR_3))
    status, said = cli(
        "capture", "-o", "a.wbc", "--replace", "launches=a.comp", *subject, "launches"
    )
    assert status == 2 and "gave other results" in said
    assert "gave other results" in cli("report", "a.wbc")[1]


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: edited("axpy", "a * y[i]", "float(double(a) / y[i])"), "shaderFloat64"),
        (lambda: edited("axpy").configure({"target_env": "vulkan1.3"}), "target_env='vulkan1.2'"),
        (lambda: edited("axpy").specialize(subgroup_size=8), "subgroupSizeControl"),
    ],
)
def test_a_replacement_may_need_only_what_the_program_enabled(record, tmp_path, make, said):
    with pytest.raises(wb.ArgumentError, match=f"{said}.*did not enable"):
        record("plain", env={"MODEST": 1}, replace={"plain": make()})
    assert wb.Capture(tmp_path / "run.wbc").stdout.endswith(f"plain {(2 * Y + X).sum():.3f}\n")


@pytest.mark.filterwarnings("error")
def test_a_replacement_may_use_an_enabled_feature_and_a_subgroup_operation(record):
    extensions = ("GL_ARB_gpu_shader_int64", "GL_KHR_shader_subgroup_vote")
    head = "".join(f"#extension {each} : require\n" for each in extensions)
    test = "subgroupAny(true) && uint64_t(i) * n < uint64_t(n) * n"
    shader = edited("axpy", "450\n", f"450\n{head}", "i < n", test)
    assert_clean(record("plain", replace={"plain": shader}))


def test_a_tuned_shader_does_not_silently_replace_one_pipeline_of_several(record):
    shader = record("variants")[0].shader
    with pytest.raises(wb.ArgumentError, match=f'Write "{shader.name}" for that one'):
        record("variants", replace={"variant": shader})
    assert_clean(record("variants", replace={shader.name: shader}))


def test_a_launch_that_is_rounded_up_is_checked_too(record):
    wider = edited("axpy").specialize(local_size=128)
    with pytest.raises(wb.WrongAnswerError, match=r"gave other results .* in dispatch 1"):
        record("uneven", replace={"uneven": wider})


def test_a_replacement_gets_no_more_groups_than_the_device_allows(subject, tmp_path, lavapipe):
    narrow, env = edited("axpy").specialize(local_size=16), environment(on_cpu=True)
    with pytest.raises(wb.ArgumentError, match="maxComputeWorkGroupCount"):
        wb.capture(
            [*subject, "uneven"],
            tmp_path / "a.wbc",
            env=env | {"UNEVEN": 40_000},
            replace={"uneven": narrow},
        )
    assert "was not replaced" in wb.Capture(tmp_path / "a.wbc").warnings[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("scene", "groups"), [("plain", 8), ("based", 2), ("rows", 4)])
def test_the_launch_follows_a_replacement_s_local_size(record, everything, scene, groups):
    capture = record(scene, replace={scene: everything[scene].shader.specialize(local_size=32)})
    assert_clean(capture)
    assert capture.stdout in everything.stdout and capture[0].groups == (groups, 1, 1)


@pytest.mark.filterwarnings("error")
def test_a_replacement_may_set_a_constant_that_the_program_leaves_at_its_default(tmp_path):
    program = (
        "import numpy as np, workbench as wb; x = np.arange(1024, dtype='f').reshape(256, 4);"
        "args = dict(x=x, y=0 * x, rows=256, columns=4);"
        "print(wb.registry['softmax_naive'].run(args, size=256)['y'].sum().round())"
    )
    smaller = wb.registry["softmax_naive"].specialize(local_size=16)
    capture = wb.capture(
        [sys.executable, "-c", program], tmp_path / "run.wbc", replace={"softmax_naive": smaller}
    )
    assert capture.stdout == "256.0\n" and capture["softmax_naive"].groups == (16, 1, 1)


@pytest.mark.filterwarnings("error")
def test_a_scale_gives_a_replacement_other_groups(record, everything):
    pairs = edited(
        "axpy",
        "uint i = gl_GlobalInvocationID.x;",
        "uint g = gl_GlobalInvocationID.x; for (uint i = 2 * g; i < 2 * g + 2; i++)",
    )
    capture = record("plain", replace={"plain": (pairs, 1 / 2)})
    assert capture.stdout in everything.stdout and capture[0].groups == (2, 1, 1)


def test_a_replacement_that_did_not_happen_raises_and_keeps_the_capture(
    record, everything, tmp_path
):
    wanted = {
        "plian": edited("axpy"),
        "windows": edited("axpy", "binding = 0", "binding = 5"),
        "indirect": edited("axpy").specialize(local_size=32),
        "dynamic": edited("axpy").specialize(local_size=4096),
        "stage": everything["plain"].shader,
    }
    with pytest.raises(wb.ArgumentError) as raised:
        record("plain windows indirect dynamic stage", replace=wanted)
    for said in (
        "mean 'plain'",
        "binding 5",
        "indirect was not",
        "maxComputeWorkGroup",
        "other code or",
    ):
        assert said in str(raised.value)
    assert set(wb.Capture(tmp_path / "run.wbc").stdout.splitlines()) < set(
        everything.stdout.splitlines()
    )
