"""Every argument and key takes effect, or is refused."""

import numpy as np
import pytest

import workbench as wb
from tests.support import IN_PLACE, XY, kernel, statuses

X = np.arange(64, dtype=np.float32)
ARGS, SPACE = {"x": X, "y": X * 0}, {"local_size_x": [32, 64]}


@pytest.fixture(scope="module")
def double():
    return kernel(XY, "y[i] = 2 * x[i];")


def test_a_parameter_with_a_default_gets_its_key(double):
    seen = []

    def args(n=64):
        seen.append(n)
        return {"x": np.ones(n, "f4"), "y": np.ones(n, "f4")}

    swept = wb.sweep(double, {"n": [64, 640]}, args, lambda n=64: n, expect={"y": 2})
    assert (seen, statuses(swept)) == ([64, 640], ["ok", "ok"])


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"args": {"x": X, "yy": X}}, "'yy' is not an argument"),
        ({"args": ARGS | {"x": X.astype(int)}}, "x holds integer"),
        ({"expect": {"z": X}}, "expect names 'z'"),
        ({"expect": {"y": X[:5]}}, "expect has"),
        ({"size": None}, "either size="),
        ({"size": "64 // VEK"}, "unknown 'VEK'"),
        ({"flops": -1}, "flops must be"),
        ({"rtol": "tight"}, "rtol must be"),
        ({"space": {"local_size_x": ["wide", 0]}}, "local_size_x takes"),
        ({"space": {"optimize": ["none", "fast"]}}, "not 'fast'"),
        ({"space": {"VEK": [1, 2]}, "args": lambda config: ARGS}, "'VEK' is no define"),
        ({"where": True}, "where takes"),
        ({"seed": "lucky"}, "seed is an integer"),
        ({"args": None, "target": "amd-navi21"}, "size and expect would have no effect"),
        ({"prune": {"registers": "few"}, "target": "amd-navi21"}, "takes a number"),
        ({"device": "amd-navi21", "target": "amd-vega10"}, "target would have no effect"),
    ],
)
def test_a_mistake_in_a_sweep_raises_once_and_stores_nothing(double, tmp_path, radv, change, said):
    how = {"space": SPACE, "args": ARGS, "size": 64, "expect": {"y": 2 * X}} | change
    with pytest.raises(wb.ArgumentError, match=said):
        wb.sweep(double, store=tmp_path / "h", **how)
    assert len(wb.History(tmp_path / "h")) == 0


def test_arguments_that_fit_only_some_configurations_give_rows():
    shader = kernel(
        f"{IN_PLACE}\n#if BIASED\nlayout(push_constant) uniform P {{ float bias; }};\n#endif",
        "y[i] += 1;",
    )
    swept = wb.sweep(shader, {"BIASED": [0, 1]}, {"y": X, "bias": 0.0}, 64, expect={"y": X + 1})
    assert statuses(swept) == ["unsupported", "ok"]


def test_a_limit_on_what_the_target_does_not_report(double, adreno):
    with pytest.raises(wb.ArgumentError, match=r"shared_bytes, which adreno-750.* does not report"):
        wb.sweep(double, SPACE, target=adreno, prune={"shared_bytes": 0})


def test_an_operator_takes_the_call_s_standard():
    op = wb.registry.operator("saxpy")
    space = {"local_size_x": [64], "n": [1e3]}
    assert statuses(wb.sweep(op, space, expect={"y": -12345.0})) == ["wrong_answer"]
    frame = wb.sweep(op, space, expect={"y": 0.0}, atol=9, bytes=5e3).frame
    assert frame["gb_per_s"][0] * frame["median_us"][0] == pytest.approx(5)
    view = wb.explore(op, op.sample(n=100), expect={"y": -12345.0}, targets=())
    view.wait()
    assert isinstance(view.error, wb.WrongAnswerError)


def test_an_operator_keeps_its_own_where_beside_the_call_s(radv):
    how = {"shader": "matmul_blocked", "device": radv, "budget": 3}
    own = wb.registry.operator("matmul").sweep(**how).frame
    assert wb.registry.operator("matmul").sweep(where="BM > 0", **how).frame.equals(own)


@pytest.mark.parametrize(
    "call",
    [
        lambda s: wb.sweep(wb.registry.operator("saxpy"), SPACE, size=5),
        lambda s: wb.explore(wb.registry.operator("saxpy"), groups=5),
        lambda s: wb.explore(s, expect={"y": 0}),
        lambda s: wb.explore(s, ARGS, 64, choices={"TILE": [1, 2]}),
        lambda s: wb.explore_sweep(wb.sweep(s, SPACE, ARGS, 64), budget=1),
        lambda s: wb.compare({n: wb.Step(s, ARGS, size=64) for n in "ab"}, size=32),
        lambda s: wb.compare({"a": s, "b": s}, ARGS, size={"a": 64, "b": 64, "c": 1}),
        lambda s: wb.compile(s.spirv, include_dirs=["."]),
        lambda s: wb.compile(s.source, optimize="size", passes=["expand", "compile", "validate"]),
    ],
)
def test_what_could_have_no_effect_is_refused(double, call):
    with pytest.raises(wb.ArgumentError):
        call(double)


def test_a_level_applies_to_a_precompiled_module(double):
    plain = double.configure({"optimize": "none"}).spirv
    assert wb.compile(plain).spirv == plain
    for shader in (
        wb.compile(plain, optimize="size"),
        wb.compile(plain).configure({"optimize": "size"}),
    ):
        assert len(shader.spirv) < len(plain)
        assert list(shader.run(ARGS, 64)["y"]) == list(2 * X)


def test_a_local_size_for_inspecting_is_never_dropped(double, radv):
    assert (
        wb.inspect(double, radv, local_size=256).inspections["shader", radv].shader.local_size[0]
        == 256
    )


def test_a_check_that_did_not_happen_is_said(double, radv):
    assert "rtol and atol had no effect" in repr(double.profile(ARGS, 64, rtol=0.1))
    swept = wb.sweep(double, SPACE, ARGS, 64, expect={"y": -X}, device=radv)
    assert "nothing was checked or timed" in repr(swept)
