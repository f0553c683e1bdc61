"""A sweep's best is held against the shader as it was given."""

import math

import numpy as np
import pytest

import workbench as wb
from tests.support import XY, chain, kernel, statuses
from workbench.tuning.stations import LocalStation


def swept(given, rounds, size=4096, **how):
    shader, args = chain()
    shader = shader.configure({"ROUNDS": given})
    return wb.sweep(shader, {"ROUNDS": rounds}, args, size, progress=False, **how)


@pytest.mark.parametrize(
    ("given", "rounds", "verdict"),
    [(50, [500, 900], "slower"), (900, [50, 60], "faster"), (50, [50, 900], "tie")],
)
def test_the_verdict_leads_the_summary_and_is_stored(given, rounds, verdict, tmp_path):
    result = swept(given, rounds)
    history = wb.History(tmp_path / "h")
    for each in (result, history[history.add(result)]):
        assert (each.verdict, each.best.verdict, len(each.frame)) == (verdict, verdict, 2)
        assert dict(each.baseline) == {"ROUNDS": given}
        assert each.baseline.median_us == result.baseline.median_us
        assert verdict in repr(each).partition(":")[0]
    assert result.baseline.shader.defines["ROUNDS"] == given
    assert (result.baseline.median_us == result.best.median_us) == (verdict == "tie")
    assert verdict == "faster" or "not timed side by side" not in repr(result)


def test_a_shader_that_is_wrong_or_cannot_be_launched_is_no_baseline():
    wrong = swept(1, [50], expect={"result": 2.0})
    unknown = swept(70, [50], lambda ROUNDS: {50: 4096}[ROUNDS], expect={"result": 2.0})
    for result, why in ((wrong, "wrong_answer"), (unknown, "KeyError: 70")):
        assert (result.baseline, result.verdict, result.best["ROUNDS"]) == (None, None, 50)
        assert "No verdict" in result.headline and why in repr(result)


def test_without_a_winner_there_is_a_baseline_but_no_verdict():
    result = swept(50, [1], expect={"result": 2.0})
    assert (statuses(result), result.best, result.verdict) == (["wrong_answer"], None, None)
    assert result.baseline["ROUNDS"] == 50


def test_each_problem_size_has_its_own_baseline():
    shader, args = chain()
    result = wb.sweep(
        shader,
        {"n": [1024, 8192], "ROUNDS": [800, 2000]},
        lambda n: args | {"result": np.zeros(n, "f4")},
        size="n",
    )
    assert result.verdict == "slower" and "At n=1024: slower" in repr(result)
    assert [dict(result.best_for(n=n).baseline) for n in (1024, 8192)] == [
        {"n": n, "ROUNDS": 200} for n in (1024, 8192)
    ]


def test_a_resumed_sweep_keeps_its_baseline(tmp_path):
    first, again = (swept(900, [50, 60], store=tmp_path / "h") for _ in range(2))
    for each in (again, wb.History(tmp_path / "h")[-1]):
        assert (each.baseline.median_us, each.verdict) == (first.baseline.median_us, "faster")


def test_noise_is_in_the_headline():
    result = swept(900, [50])
    for spread, is_said in ((1.0, False), (12.0, True)):
        for row in (*result.ledger.rows, *result.ledger.baselines):
            row.noise_percent = spread
        assert ("noisy: they spread by 12%" in result.headline) == is_said


@pytest.mark.parametrize(("at_once", "least"), [(1, 6), (16, 12)])
def test_slow_builds_leave_a_budget_to_measure_in(at_once, least, monkeypatch):
    """By the sweep's clock, the driver takes 6 s for a pipeline, and builds `at_once` together."""
    clock, build_ahead = [0.0], LocalStation.build_ahead

    def build_slowly(station, workloads):
        build_ahead(station, workloads)
        clock[0] += 6 * math.ceil(len(workloads) / at_once)

    monkeypatch.setattr(LocalStation, "build_ahead", build_slowly)
    for module in ("batches", "tuner"):
        monkeypatch.setattr(f"workbench.tuning.{module}.monotonic", lambda: clock[0])
    shader, args = chain()
    result = wb.sweep(shader, {"ROUNDS": list(range(50, 86))}, args, 256, budget="45s")
    assert len(result) >= least and clock[0] <= 45 + 6


ONES = {"x": np.ones(256, "f4"), "y": np.zeros(256, "f4")}


def test_a_launch_that_the_shader_as_given_has_no_value_for_gives_no_verdict():
    body = "#ifdef PER\nuint per = PER;\n#else\nuint per = 4;\n#endif\n"
    body += "for (uint k = i * per; k < min(i * per + per, 256); k++) y[k] = x[k];"
    shader = kernel(XY, "\n" + body)
    result = wb.sweep(shader, {"PER": [2, 4]}, ONES, lambda PER: 256 // PER, progress=False)
    assert result.best and (result.baseline, result.verdict) == (None, None)
    assert "It has no value for PER, which its launch needs" in repr(result)


def test_a_candidate_that_writes_less_than_the_shader_as_given_never_wins():
    shader = kernel(XY, "if (SKIP == 0 || i == 0) y[i] = i == 0 ? 1 : 0;", defines={"SKIP": 0})
    result = wb.sweep(shader, {"SKIP": [1]}, ONES, 256, progress=False)
    assert (statuses(result), result.best, result.verdict) == (["ok"], None, None)
    assert "1 rows cannot win: they leave elements unwritten" in repr(result)


def test_an_unchecked_candidate_never_beats_a_shader_that_was_checked(lavapipe):
    body = "uint t = atomicAdd(count, 1); y[i] = JUNK == 1 ? -1e6 : i + t * 0.37;"
    shader = kernel(XY + "layout(binding = 2) buffer C { uint count; };", body, defines={"JUNK": 0})
    result = wb.sweep(shader, {"JUNK": [1]}, ONES | {"count": 0}, 64, progress=False)
    assert result.best is None and not result.frame["checked"].any()


def test_a_candidate_that_drops_an_output_never_wins():
    body = "y[i] = x[i];\n#if ROUNDS\nfloat s = 0;"
    body += "for (int k = 0; k < ROUNDS; k++) s = s * 0.5 + x[i]; z[i] = s;\n#endif\n"
    declared = "\n#if ROUNDS == 0\nreadonly\n#endif\nlayout(binding = 2) buffer Z { float z[]; };"
    whole = kernel(XY + declared, body, defines={"ROUNDS": 2000})
    args = ONES | {"z": np.zeros(256, "f4")}
    result = wb.sweep(whole, {"ROUNDS": [0]}, args, 256, progress=False)
    assert statuses(result) == ["wrong_answer"] and "not write z" in result.frame["message"][0]
    pair = {"whole": whole, "lazy": whole.configure({"ROUNDS": 0})}
    for candidates in (pair, dict(reversed(pair.items()))):
        compared = wb.compare(candidates, args, 256)
        assert compared.frame["verdict"][1] == "not alike"
        assert compared.headline.startswith("Neither")


def test_an_entry_that_weaker_checks_wrote_is_left_as_it_is(tmp_path, monkeypatch):
    how = {"expect": {"result": 2.0}, "store": tmp_path / "h"}
    with monkeypatch.context() as patch:
        patch.setattr("workbench.tuning.journal._RULES", 1)
        swept(50, [1, 2, 50], **how)
    before = wb.History(tmp_path / "h")[-1]
    assert swept(50, [1, 2, 50], **how).reused == 0
    old, _new = wb.History(tmp_path / "h")
    assert not old.interrupted and old.frame.equals(before.frame)


def test_the_best_runs_at_the_sizes_that_the_budget_left_out():
    body = "if (WHOLE == 1 || i < y.length() / 128 * 128) y[i] = x[i];"
    result = wb.sweep(
        kernel(XY, body, defines={"WHOLE": 1}),
        {"n": [128, 192, 256], "WHOLE": [0, 1]},
        lambda n: {"x": np.ones(n, "f4"), "y": np.zeros(n, "f4")},
        size="n",
        budget=1,
    )
    assert list(result.frame["n"]) == [128, 192, 256]
    assert (statuses(result), result.best) == (["ok", "wrong_answer", "ok"], None)


def test_there_is_no_verdict_on_a_candidate_that_ran_on_less_data():
    def ones(N):
        return np.ones(N, "f4")

    def sweep_of(n):
        return wb.sweep(
            kernel(XY, "if (i < N) y[i] = x[i];", defines={"N": 4096}),
            {"N": [n]},
            lambda N: {"x": ones(N), "y": 0 * ones(N)},
            size="N",
            expect=lambda N: {"y": ones(N)},
        )

    small = sweep_of(128)
    assert small.verdict is None and "256 elements, and the shader as given on 8,192" in repr(small)
    assert sweep_of(4100).verdict is not None


def test_an_overrun_that_a_sweep_allows_is_contained():
    shader = kernel(XY, "y[i] = x[i] * min(x[i + AHEAD] + 1, 1);", defines={"AHEAD": 0})
    args = {"x": np.ones(64, "f4"), "y": np.zeros(64, "f4")}
    result = wb.sweep(shader, {"AHEAD": [64]}, args, 64, robust=["x"], sanitize=True)
    assert result.best.checked
    assert result.options["vulkan.robust_access"]
