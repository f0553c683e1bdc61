"""There is one rule for "slower"."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from tests.captures.forging import timed
from tests.support import ROOT
from workbench.cli.baselines import run_of
from workbench.cli.timing_gate import judge_timings

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("kind", "margin", "after_us", "verdict"),
    [
        ("discrete", None, 104, "tie"),
        ("discrete", None, 106, "slower"),
        ("discrete", None, 96, "tie"),
        ("discrete", None, 94, "faster"),
        ("discrete", 0.03, 104, "slower"),
        ("discrete", 0.0, 100, "tie"),
        ("cpu", None, 124, "tie"),
        ("cpu", None, 126, "slower"),
        ("cpu", None, 79, "faster"),
    ],
)
def test_captures_and_baselines_judge_the_same_times_alike(
    tmp_path, kind, margin, after_us, verdict
):
    times = {"before": [100.0] * 20, "after": [float(after_us)] * 20}
    captures = (
        timed(tmp_path / f"{name}.wbc", [0] * 20, us, is_cpu=kind == "cpu")
        for name, us in times.items()
    )
    change = wb.diff(*captures, margin=margin)

    stored = wb.History(shutil.copy(ROOT / "tests/data/history-3.sqlite", tmp_path))
    model = next(each for each in stored if isinstance(each, wb.Measurement))
    origin = model.provenance | {"device_kind": kind}
    old, new = (replace(model, samples_us=np.array(us), provenance=origin) for us in times.values())
    run, baseline = run_of(tmp_path / "job.toml", ""), wb.History(tmp_path / "baseline")
    baseline.add(old, run)
    gate = judge_timings(new, run, baseline.path, margin, any_compiler=False)

    (row,) = (gate.causes if gate.exit_status else gate.others).itertuples()
    assert [row.verdict, *change.frame["verdict"]] == [verdict, verdict]
    assert row.margin_percent == pytest.approx(100 * change.margin)
    assert gate.exit_status == change.regressed == (verdict == "slower")
