"""A diagnosis in a terminal, a notebook, reports and a history."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import workbench as wb
from tests.support import XY, kernel
from workbench.counters.counters import CountersRecord, CounterValue
from workbench.counters.names import COMMON
from workbench.diagnosis.faults import ExperimentRow, Fault

HOSTILE = "<img src=x>$a$\x1b[2J"
BODY = f"float v = x[i * 8]; // {HOSTILE}\n" + "\n" * 12 + "    y[i] = pow(v, 1.5);"
LOAD, POWER = 6, 19


@pytest.fixture(scope="module")
def diagnosis():
    """A real measurement, with faults whose figures are known."""
    shader = kernel(XY, BODY, name="powers")
    timed = shader.profile({"x": np.ones(512, "f4"), "y": np.zeros(64, "f4")}, 64)

    def fault(kind, line, gain):
        return Fault(
            kind=kind,
            shader="powers",
            file="powers.comp",
            line=line,
            source=shader.source.split("\n")[line - 1].strip(),
            gain_percent=gain,
            gain_low_percent=gain - 3,
            gain_high_percent=gain + 2,
            finding=f"Evidence of {kind} in {HOSTILE}.",
            advice=f"Mend the {kind}.",
        )

    place = {"shader": "powers", "file": None, "line": None, "gain_percent": None}
    return wb.Diagnosis(
        name="powers",
        bound="latency",
        reason="No unit is near its peak.",
        units={HOSTILE: 10.0, "memory": 50.0},
        faults=(
            fault("uncoalesced", LOAD, 40.0),
            fault("arithmetic", POWER, 21.0),
            fault("latency", LOAD, 13.0),
        ),
        tried=(ExperimentRow(kind="launch", change="more groups", outcome="not run", **place),),
        measurement=timed,
        counters=None,
        texts={"powers.comp": shader.source},
        run_share_percent=25.0,
    )


def test_the_terminal_has_the_bound_the_units_and_the_ranked_faults(diagnosis):
    text = repr(diagnosis)
    said = ["Bound: latency", "No unit is near", "memory 50%", "40% (37 to 42), 10.0% of the run"]
    said += ["Mend the uncoalesced", f"powers.comp:{LOAD} | float v", "21% (18 to 23)"]
    assert sorted(said, key=text.index) == said
    assert "\x1b" not in text


def test_a_page_has_the_bars_and_each_line_s_largest_gain(diagnosis, tmp_path):
    for page in (diagnosis._repr_html_(), wb.report(diagnosis, tmp_path / "r.html").read_text()):
        assert "<svg" in page and "Mend the arithmetic." in page and "more groups" in page
        rows = [row for row in page.split("<tr") if "--wb-share: " in row]
        assert len(rows) == 2
        assert all(each in rows[0] for each in (">40%<", "uncoalesced, latency", f">{LOAD}<"))
        assert all(each in rows[1] for each in (">21%<", f">{POWER}<", "pow"))
        assert "&lt;img src=x&gt;" in page and "<img" not in page and "\x1b" not in page


def test_the_bars_are_the_units_shares(diagnosis):
    ax = wb.plot_units(diagnosis, Figure().add_subplot())
    assert [each.get_width() for each in ax.containers[-1]] == [50, 10]
    assert ax.get_yticklabels()[0].get_text() == "memory"
    for refused in (replace(diagnosis, units={}), diagnosis.measurement):
        with pytest.raises(wb.ArgumentError):
            wb.plot_units(refused)


def test_markdown_has_the_bars_and_the_source_as_text(diagnosis, tmp_path):
    text = wb.report({"mine": diagnosis}, tmp_path / "r.md").read_text()
    assert "### Diagnosis: mine" in text
    assert f"{'█' * 10}{'░' * 10}  50% of its peak" in text
    assert f" 21%    {POWER} |     y[i] = pow(v, 1.5);" in text and "⋮" in text


def test_programs_get_the_bound_even_without_a_fault(diagnosis, tmp_path):
    sound = replace(diagnosis, name="sound", faults=(), texts={}, run_share_percent=None)
    assert "No experiment showed" in repr(sound)
    table = pd.read_csv(wb.report([diagnosis, sound], tmp_path / "r.csv"))
    assert list(table.query("result == 'bound'")["name"]) == ["powers", "sound"]
    assert list(table.query("result == 'diagnosis'")["run_gain_percent"]) == [10, 5.25, 3.25]
    assert set(table.query("result == 'unit'")["percent_of_peak"]) == {10, 50}
    entry, other = json.loads(wb.report([diagnosis, sound], tmp_path / "r.json").read_text())[
        "results"
    ]
    assert [each["line"] for each in entry["rows"]] == [LOAD, POWER, LOAD]
    assert (other["rows"], other["bound"], other["units"]["memory"]) == ([], "latency", 50)


@pytest.fixture
def counters(diagnosis):
    name = next(name for name, each in COMMON.items() if each.hardware)
    values = [CounterValue(name, 5.0, "bytes", 37.0), CounterValue("other", None, "%")]
    origin = diagnosis.provenance
    return wb.Counters(CountersRecord(name="powers", provenance=origin, values=values, time_us=1.0))


def test_counters_have_the_same_bars(counters, tmp_path):
    for page in (counters._repr_html_(), wb.report(counters, tmp_path / "r.html").read_text()):
        assert ">37%</text>" in page and ">other<" in page


def test_a_history_keeps_all_of_it(diagnosis, counters, tmp_path):
    diagnosis = replace(diagnosis, counters=counters)
    history = wb.History(tmp_path / "h")
    stored = history[history.add(diagnosis)]
    assert (stored.faults, stored.tried) == (diagnosis.faults, diagnosis.tried)
    assert stored.counters.units == counters.units
    assert history.frame["median_us"][0] == diagnosis.measurement.median_us
    texts = [wb.report(each, tmp_path / "r.md").read_text() for each in (diagnosis, history)]
    assert texts[0] == texts[1]
