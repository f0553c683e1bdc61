"""A sweep's best is held against the shader as it was given."""

import math

import numpy as np
import pytest

import workbench as wb
from tests.support import chain, statuses
from workbench.model.results import headline_of
from workbench.tuning.batches import Batches
from workbench.tuning.sweep_result import ledger_of


def swept(given, rounds, size=4096, **how):
    shader, args = chain()
    shader = shader.configure({"ROUNDS": given})
    return wb.sweep(shader, {"ROUNDS": rounds}, args, size, progress=False, **how)


@pytest.mark.parametrize(
    ("given", "rounds", "verdict"),
    [(50, [5000, 9000], "slower"), (9000, [50, 60], "faster"), (50, [50, 9000], "tie")],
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
        assert "No verdict" in headline_of(result) and why in repr(result)


def test_without_a_winner_there_is_a_baseline_but_no_verdict():
    result = swept(50, [1], expect={"result": 2.0})
    assert (statuses(result), result.best, result.verdict) == (["wrong_answer"], None, None)
    assert result.baseline["ROUNDS"] == 50


def test_each_problem_size_has_its_own_baseline():
    shader, args = chain()
    result = wb.sweep(
        shader,
        {"n": [1024, 8192], "ROUNDS": [8000, 20_000]},
        lambda n: args | {"result": np.zeros(n, "f4")},
        size="n",
    )
    assert result.verdict == "slower" and "At n=1024: slower" in repr(result)
    assert [dict(result.best_for(n=n).baseline) for n in (1024, 8192)] == [
        {"n": n, "ROUNDS": 200} for n in (1024, 8192)
    ]


def test_a_resumed_sweep_keeps_its_baseline(tmp_path):
    first, again = (swept(9000, [50, 60], store=tmp_path / "h") for _ in range(2))
    for each in (again, wb.History(tmp_path / "h")[-1]):
        assert (each.baseline.median_us, each.verdict) == (first.baseline.median_us, "faster")


def test_noise_is_in_the_headline():
    result = swept(9000, [50])
    for spread, is_said in ((1.0, False), (12.0, True)):
        for row in (*ledger_of(result).rows, *ledger_of(result).baselines):
            row.noise_percent = spread
        assert ("noisy: they spread by 12%" in headline_of(result)) == is_said


@pytest.mark.parametrize(("at_once", "least"), [(1, 7), (16, 15)])
def test_slow_builds_leave_a_budget_to_measure_in(at_once, least, monkeypatch):
    """A driver takes 6 s for each pipeline, and builds `at_once` of them side by side."""
    clock = [0.0]
    monkeypatch.setattr("workbench.tuning.batches.monotonic", lambda: clock[0])
    batches, measured = Batches(45, cores=16, most=64), 0
    while batches.overrun_s < 0:
        took_s = 6 * math.ceil(batches.size / at_once) + 0.1 * batches.size
        clock[0], measured = clock[0] + took_s, measured + batches.size
        batches.note(batches.size, took_s)
    assert measured >= least and batches.overrun_s < 7
