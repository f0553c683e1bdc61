"""Replaying and tuning captured dispatches."""

import pickle

import numpy as np
import pytest

import workbench as wb
from tests.captures.capturing import X, Y, edited, environment, kept


def test_every_kept_dispatch_replays_to_its_recorded_result(everything):
    dispatches = kept(everything)
    assert len(dispatches) == 35
    for dispatch in dispatches:
        outputs = dispatch.run()
        assert dispatch.expect and dispatch.profile().checked
        for key, value in dispatch.expect.items():
            if dispatch.shader.name != "addresses":  # Its table's addresses are no numbers.
                assert np.array_equal(outputs[key], value), dispatch


BIG = np.arange(4096, dtype=np.float32)
SKIPPED = np.arange(256) // 64


@pytest.mark.parametrize(
    ("name", "key", "result"),
    [
        ("plain", (0, 1), 2 * Y + X),
        ("stage", (0, 1), 2 * Y + 5 * X),
        ("windows", (0, 1), np.r_[2 * BIG[2048:2304] + BIG[256:512], BIG[2304:2560]]),
        ("dynamic", (0, 1), 2 * BIG[1280:1536] + BIG[768:1024]),
        ("overlap", (0, 1), -3 * BIG[:256]),
        ("aliased", (0, 1), -3 * BIG[:256]),
        ("copied", (0, 1), 2 * Y + np.r_[77, X[1:]]),
        ("templated", (0, 1), 2 * Y + X + 6),
        ("pushed_template", (0, 1), 3 * Y + 2 * Y + X),
        ("indirect", (0, 1), np.where(SKIPPED < 3, 2 * Y + X, Y)),
        ("based", (0, 1), np.where(SKIPPED == 2, 2 * Y + X, Y)),
        (
            "addresses",
            "far result",
            BIG[1000:1512] + np.r_[np.zeros(32), BIG[17:273], np.zeros(224)],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_replay_gives_what_the_arithmetic_says(everything, name, key, result):
    assert np.array_equal(everything[name].run()[key], result)


def test_data_has_the_types_that_the_shader_declares(everything):
    result = everything["arrays"].expect[0, 2]
    assert result["count"] == 256 and np.array_equal(result["items"]["weight"], X / 2)
    painted = everything["paint"].expect[0, 0]
    assert painted.shape == (4, 8, 4) and list(painted[3, 7]) == [112, 48, 8, 4]
    with pytest.raises(ValueError, match="read-only"):
        everything["plain"].args[0, 0][0] = 1


def test_its_parts_work_with_the_ordinary_calls(everything):
    for name in ("overlap", "addresses", "based", "images"):
        d = everything[name]
        args, push, groups = pickle.loads(pickle.dumps((d.args, d.push, d.groups)))
        assert d.shader.profile(args, groups=groups, push=push, expect=d.expect).checked
    d = everything["plain"]
    changed = d.args | {(0, 0): d.args[0, 0] * 0}
    assert np.array_equal(d.shader.run(changed, groups=d.groups, push=d.push)[0, 1], 2 * Y)


def test_a_replay_works_on_every_device(everything):
    for device in range(len(wb.devices())):
        for name in ("plain", "overlap", "numbers"):
            assert everything[name].profile(device=device).checked


def test_an_edited_source_gets_the_data_and_the_constants(everything):
    renamed = edited("axpy", "float x[]", "float input_[]", "x[i]", "input_[i]")
    dispatch = everything["stage"].with_shader(renamed)
    assert dispatch.shader.constants["TIMES"] == 5 and dispatch.profile().checked
    assert np.array_equal(dispatch.run()[0, 1], 2 * Y + 5 * X)


@pytest.mark.parametrize(
    ("scene", "shader", "changes"),
    [
        ("plain", "axpy", ("i < n", "i < n - 1")),
        ("windows", "axpy", ("if (i < n)", "y[i + 256] += 1; if (i < n)")),
        ("plain", "axpy", ("readonly ", "", "x[i];", "x[i]; x[i] = 0;")),
        ("addresses", "chase", ("+=", "-=")),
        ("arrays", "pick", ("value), i,", "value), i + 1,")),
        ("rows", "rows", ("lane != 0", "lane != 0 || row == 3")),
    ],
)
def test_a_wrong_edit_is_a_wrong_answer(everything, scene, shader, changes):
    with pytest.raises(wb.WrongAnswerError):
        everything[scene].with_shader(edited(shader, *changes)).profile()


def test_skipping_work_is_wrong_even_where_the_output_held_the_answer(record):
    dispatch = record("timed", env={"ELEMENTS": 256}, data=[5])[5]
    assert np.array_equal(dispatch.args[0, 1], dispatch.expect[0, 1]) and dispatch.profile().checked
    with pytest.raises(wb.WrongAnswerError):
        dispatch.with_shader(edited("spin", "i < n", "i < n / 2")).profile()


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (("binding = 0", "binding = 2"), "binding 2.* is used, but"),
        (("readonly buffer X { float x[]", "uniform X { float x[256]"), "is a uniform buffer"),
        (("float a; uint n;", "uint n; float a;"), "n is at offset 0, not at 4"),
        (("float a; uint n;", "int b; uint n;", "a * y", "b * y"), "b is a int"),
        (("uint n;", "uint n; mat4 more;"), "take 80 bytes, but the program pushes 32"),
        (("uint TIMES = 9", "float TIMES = 9"), "constant_id 1 is a float"),
        (("y[i] = a", "float unused = a"), "binding 1 is never written"),
    ],
)
def test_an_interface_that_does_not_fit_is_reported(everything, changes, said):
    with pytest.raises(wb.ArgumentError, match=said):
        everything["plain"].with_shader(edited("axpy", *changes))


@pytest.mark.parametrize(("name", "groups"), [("plain", [16, 2]), ("rows", [4, 4])])
def test_a_sweep_needs_no_source_and_the_launch_follows(everything, name, groups):
    sweep = wb.sweep(everything[name], {"local_size_x": [16, 128]}, progress=False)
    assert set(sweep.frame["status"]) == {"ok"}
    sized = (everything[name].shader.specialize(local_size=each) for each in (16, 128))
    assert [everything[name].with_shader(each).groups[0] for each in sized] == groups
    assert everything[name].with_shader(sweep.best.shader).profile().checked


@pytest.mark.parametrize("optimize", ["none", "performance"])
@pytest.mark.parametrize("layout", ["local_size_x_id = 0", "local_size_x = 64"])
@pytest.mark.parametrize(
    "by_hand",
    [
        "uint i = gl_WorkGroupID.x * gl_WorkGroupSize.x + gl_LocalInvocationID.x;",
        "uvec3 group = gl_WorkGroupID; uint i = (gl_WorkGroupSize * group + gl_LocalInvocationID).x;",
    ],
)
def test_the_launch_follows_a_global_id_that_is_worked_out_by_hand(
    everything, optimize, layout, by_hand
):
    shader = edited(
        "axpy", "uint i = gl_GlobalInvocationID.x;", by_hand, "local_size_x_id = 0", layout
    )
    smaller = shader.configure({"optimize": optimize, "local_size_x": 16})
    dispatch = everything["plain"].with_shader(smaller)
    assert dispatch.groups == (16, 1, 1) and dispatch.profile().checked


def test_a_literal_local_size_is_tuned_unless_invocations_work_together(subject, tmp_path):
    def captured(scene, name):
        fixed = edited(name, "local_size_x_id = 0", "local_size_x = 64")
        (tmp_path / f"{name}.spv").write_bytes(fixed.spirv)
        return wb.capture([subject[0], tmp_path, scene], tmp_path / "a.wbc", env=environment())[0]

    alone = captured("plain", "axpy")
    smaller = alone.with_shader(alone.shader.specialize(local_size=16))
    assert (smaller.shader.local_size, smaller.groups) == ((16, 1, 1), (16, 1, 1))
    assert smaller.profile().checked
    with pytest.raises(wb.ArgumentError, match="is fixed at"):
        captured("rows", "rows").shader.specialize(local_size=16)


def test_a_large_neighbour_of_the_results_may_not_change(subject, tmp_path):
    """The program's shader gives small results in the first half, and leaves the rest."""
    halved = ("i < n", "i < n / 2", "a * y[i] + TIMES * x[i]", "y[i] / 1e4")
    (tmp_path / "axpy.spv").write_bytes(edited("axpy", *halved).spirv)
    dispatch = wb.capture([subject[0], tmp_path, "plain"], tmp_path / "a.wbc", env=environment())[0]
    assert dispatch.profile().checked
    with pytest.raises(wb.WrongAnswerError, match="128 of 256"):
        dispatch.with_shader(edited("axpy", *halved, "1e4;", "1e4; else y[i] += 0.05;")).profile()


def test_a_sweep_rejects_constants_that_change_the_result(everything, tmp_path):
    def statuses(name):
        found = wb.sweep(everything[name], {"TIMES": [1, 5]}, store=tmp_path / "h", progress=False)
        return found.frame.set_index("TIMES")["status"].to_dict()

    assert statuses("plain") == {1: "ok", 5: "wrong_answer"}
    assert statuses("stage") == {1: "wrong_answer", 5: "ok"}


def test_the_launch_can_be_a_function_of_the_configuration(everything):
    loop = "uint g = gl_GlobalInvocationID.x; for (uint i = PER * g; i < PER * g + PER; i++)"
    shader = edited(
        "axpy",
        "uint i = gl_GlobalInvocationID.x;",
        loop,
        "void main",
        "#ifndef PER\n#define PER 1\n#endif\nvoid main",
    )
    space = {"PER": [1, 2, 4]}
    right = wb.sweep(
        shader, space, everything["plain"], groups=lambda PER: 4 // PER, progress=False
    )
    assert set(right.frame["status"]) == {"ok"}
    short = wb.sweep(everything["plain"].with_shader(shader, groups=2), space, progress=False)
    assert short.frame.set_index("PER")["status"].to_dict() == {1: "wrong_answer", 2: "ok", 4: "ok"}


def test_compare_takes_dispatches_or_one_as_the_arguments(record):
    dispatch = record("timed", env={"ROUNDS": 400, "DISPATCHES": 1})[0]
    quick = edited("spin", "round < ROUNDS", "round < 40")
    for result in (
        wb.compare({"old": dispatch, "new": dispatch.with_shader(quick)}),
        wb.compare({"old": dispatch.shader, "new": quick}, dispatch),
    ):
        assert result.frame["verdict"].iloc[1] == "faster"
    with pytest.raises(wb.WrongAnswerError):
        wb.compare({"a": dispatch, "b": dispatch.with_shader(edited("spin", "+ 1;", "+ 2;"))})
    wrong = dispatch.with_shader(edited("spin", "+ 1;", "+ 2;"))
    alike = wb.Step(wrong.shader, wrong.args, groups=wrong.groups, push=wrong.push)
    with pytest.raises(wb.WrongAnswerError):
        wb.compare({"a": wrong, "b": alike})
    with pytest.raises(wb.ArgumentError, match="no effect"):
        wb.sweep(dispatch, {"ROUNDS": [40]}, {})


def test_every_shader_has_statistics_and_findings_on_a_target(everything, radv):
    frame = wb.inspect(everything, radv).frame
    assert list(frame["shader"]) == list(everything.shaders["shader"])
    assert (frame.query("status == 'ok'")["registers"] > 0).sum() >= 33
    findings = wb.explain(everything, radv).frame
    assert "counts" in set(findings["shader"])  # Its workgroup is one invocation.


def test_the_view_leads_from_the_ranking_to_the_explorer(everything):
    view = wb.browse(everything)
    assert view.dispatch.shader.name == everything.shaders["shader"][0]
    view.controls["shader"].value = "based"
    view.open_explorer()
    explorer = view.explorer
    assert explorer.wait(120) and explorer.error is None and explorer.measurement.checked
    explorer.controls["local_size_x"].value = 32
    assert explorer.wait(120) and explorer.measurement.groups == (2, 1, 1)
    scope = {}
    exec(explorer.python(), scope)
    assert scope["measurement"].checked and scope["measurement"].groups == (2, 1, 1)
    explorer.controls["TIMES"].value = 2
    assert explorer.wait(120) and isinstance(explorer.error, wb.WrongAnswerError)
