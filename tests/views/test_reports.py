import csv
import json
import re
import shutil
from dataclasses import replace

import matplotlib.figure
import numpy as np
import pytest
from matplotlib.figure import Figure

import workbench as wb
from tests.support import CHAIN, ROOT, chain, glsl

NASTY = "=<script>alert(1)</script>|$x^$ *[a](b)*"


@pytest.fixture(scope="module")
def results(radv):
    _, args = chain()
    shader = glsl(f"// ``` </pre><img src=x>\n{CHAIN}", name=NASTY).specialize(local_size=64)
    other = shader.configure({"ROUNDS": 3000})
    wb.ceilings()
    return [
        wb.compare({NASTY: shader, "@slow": other}, args, size=4096, flops=1e6, bytes=1e4),
        shader.inspect(radv),
        other.inspect(radv),
        wb.sweep(
            shader, {"ROUNDS": [1, 50, 60], "local_size_x": [8, 16]}, args, size=4096, target=radv
        ),
    ]


def test_html_is_offline_verdict_first_and_escaped(results, tmp_path):
    page = wb.report(results, tmp_path / "r.html").read_text()
    body = page[page.index("<body") :]
    order = [
        body.index(each)
        for each in (
            "as fast as",
            "<h2>Problem",
            "<svg",
            "Cost by line",
            "Differences",
            "<h2>Source",
            "To reproduce",
        )
    ]
    assert order == sorted(order)
    assert body.count("<svg") == 8
    assert "Each ratio is paired" in body and "float32, 4096" in body
    assert list(results[0].frame["verdict"]) == ["baseline", "slower"]
    assert "<script" not in page
    assert "<img" not in page
    assert not re.search(r"""(src|href)=["'](?!#|data:)""", page)
    assert all(results[0]._baseline.provenance[key] in page for key in ("driver", "compiler"))


def test_markdown_keeps_text_as_text(results, tmp_path):
    text = wb.report(results, tmp_path / "r.md").read_text()
    prose = re.sub(r"(`{3,}).*?\n\1\n", "", text, flags=re.DOTALL)
    assert "````glsl" in text
    assert not any(each in prose for each in ("<script", "<img", "@slow"))
    assert r"\|\$x^\$ \*\[a\](b)\*" in prose


def test_csv_has_no_formulas_and_json_is_strict(results, tmp_path):
    with wb.report(results, tmp_path / "r.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows[:2]] == [f"'{NASTY}", "'@slow"]
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "@", "+"))]
    content = json.loads(
        wb.report(results, tmp_path / "r.json").read_text(), parse_constant=pytest.fail
    )
    assert [each["kind"] for each in content["results"]] == [
        "comparison",
        "inspection",
        "inspection",
        "sweep",
    ]


def test_a_failed_report_leaves_the_old_file(results, tmp_path):
    (tmp_path / "r.html").write_text("old")
    with pytest.raises(wb.ArgumentError, match="not a int"):
        wb.report([*results, 3], tmp_path / "r.html")
    with pytest.raises(wb.ArgumentError, match=r"\.html"):
        wb.report(results, tmp_path / "r.pdf")
    with pytest.raises(wb.StoreError, match="Cannot write"):
        wb.report(results[1], tmp_path / "r.html" / "inside.md")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("r.html", "old")]


def test_results_show_themselves_escaped(results):
    for each in (
        *results,
        results[1].shader,
        results[3].best,
        wb.diff(*results[1:3]),
        wb.explain(results[1]),
    ):
        assert NASTY in repr(each)
        assert "<script" not in each._repr_html_()
        assert each.frame is not None


def drawn(plot, *given):
    ax = matplotlib.figure.Figure().add_subplot()
    assert plot(*given, ax=ax) is ax
    return ax


def test_every_plot_draws_the_result_s_own_numbers(results):
    comparison, frame = results[0], results[3].frame.dropna(subset="median_us")
    timed = list(comparison.measurements.values())
    lines = drawn(wb.plot_samples, comparison).lines
    assert [list(each.get_xdata()) for each in lines] == [list(m.samples_us[:600]) for m in timed]
    bars = drawn(wb.plot_comparison, comparison).patches
    assert [each.get_width() for each in bars] == list(comparison.frame["ratio"])
    _, *points = drawn(wb.plot_roofline, comparison).lines
    assert [tuple(each.get_xydata()[0]) for each in points] == [(100, m.gflop_per_s) for m in timed]
    heat = drawn(wb.plot_heatmap, results[3])
    assert (heat.get_xlabel(), heat.get_ylabel()) == ("ROUNDS", "local_size_x")
    table = frame.pivot(index="local_size_x", columns="ROUNDS", values="median_us")
    assert heat.images[0].get_array().tolist() == [[None, *row] for row in table.to_numpy()]
    (dots,) = drawn(wb.plot_registers, results[3]).lines
    assert list(dots.get_xdata()) == list(frame["registers"])
    assert list(dots.get_ydata()) == list(frame["median_us"])
    plane = np.arange(20.0).reshape(4, 5)
    assert drawn(wb.plot_output, plane).images[0].get_array().tolist() == plane.tolist()
    wrong = drawn(wb.plot_mismatches, np.where(plane == 7, -1, plane), plane)
    assert np.argwhere(wrong.images[0].get_array()).tolist() == [[1, 2]]
    assert wrong.get_title("left") == "1 of 20 elements differ"


def test_an_unclear_ratio_is_drawn_across_the_baseline(tmp_path):
    stored = wb.History(shutil.copy(ROOT / "tests/data/history-3.sqlite", tmp_path))[1]
    times = {"old": [100.0] * 9, "new": [25.0] * 5 + [150.0] * 4}
    timed = {label: replace(stored, samples_us=np.array(us)) for label, us in times.items()}
    comparison = wb.Comparison(timed, 0.05)
    assert comparison.frame["verdict"][1] == "unclear"
    (bars,) = wb.plot_comparison(comparison, Figure().subplots()).collections
    assert list(bars.get_segments()[1][:, 0]) == [0.25, 1.5]
