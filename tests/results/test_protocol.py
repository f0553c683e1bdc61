"""A result that is defined in one file shows everywhere, and goes into a history."""

import json
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.support import ROOT, XY, kernel, python
from workbench.cli.console import show
from workbench.results.records import NOT_STORED
from workbench.results.result import Result, make_frame
from workbench.results.sections import Part, Plot, Section


@dataclass(frozen=True)
class Stall:
    reason: str
    cycles: int


@dataclass(frozen=True, repr=False, eq=False)
class StallCounts(Result):
    """It has only what a result must have, and a headline."""

    name: str
    stalls: tuple[Stall, ...]
    samples_us: np.ndarray
    roof: wb.Ceilings | None = None
    probe: object = field(default=None, metadata=NOT_STORED)

    @property
    def frame(self):
        return make_frame(map(vars, self.stalls))

    def _headline(self):
        return f"{self.name} stalls {len(self.stalls)} ways"


class PlottedStalls(StallCounts):
    def sections(self, details):
        def bars(counts, ax):
            ax.bar(counts.frame["reason"], counts.frame["cycles"])
            ax.set_ylabel("cycles lost")

        yield Section("Own plot", [Part(plot=Plot(bars, self))])
        yield Section("Public plot", [Part(plot=Plot("plot_output", self.samples_us))])
        yield Section("Nothing to say", [])
        yield Section("Together", [Part(notes=[f"From {self.name}."])], is_shared=True)


STALLS = (Stall("barrier", 70), Stall("<b>memory</b>", 30))
COUNTS = StallCounts("scan", STALLS, np.array([1.5, 2.5]), probe=object())


def test_the_terminal_and_a_notebook_show_it(capsys):
    show(COUNTS)
    for text in (capsys.readouterr().out, repr(COUNTS), COUNTS._repr_html_()):
        assert "scan stalls 2 ways" in text and "barrier" in text and "70" in text
    assert "&lt;b&gt;memory" in COUNTS._repr_html_()


@pytest.mark.parametrize("suffix", ["html", "md"])
def test_a_report_for_people_has_it(tmp_path, suffix):
    text = wb.report(COUNTS, tmp_path / f"r.{suffix}").read_text()
    for said in ("scan stalls 2 ways", "StallCounts: scan", "barrier", "&lt;b&gt;memory"):
        assert said in text
    assert "<b>memory" not in text


def test_a_report_for_programs_has_it(tmp_path):
    rows = [vars(each) for each in STALLS]
    table = pd.read_csv(wb.report(COUNTS, tmp_path / "r.csv"))
    assert table.to_dict("records") == [row | {"result": "stall_counts"} for row in rows]
    (entry,) = json.loads(wb.report(COUNTS, tmp_path / "r.json").read_text())["results"]
    assert (entry["kind"], entry["name"], entry["rows"]) == ("stall_counts", "scan", rows)
    assert entry["verdict"] == "scan stalls 2 ways"


def test_it_may_have_sections_of_its_own(tmp_path):
    results = [PlottedStalls(name, STALLS, np.arange(4.0)) for name in ("scan", "sum")]
    text = wb.report(results, tmp_path / "r.html").read_text()
    assert text.count("<svg") == 4 and "cycles lost" in text
    assert text.count("<h2>Together") == 1 and "From scan." in text and "From sum." in text
    assert "Nothing to say" not in text


def test_a_history_keeps_it(tmp_path):
    roof = wb.Ceilings(
        device="GPU",
        memory_gb_per_s=1.0,
        shared_gb_per_s=2.0,
        fp32_gflop_per_s=3.0,
        fp16_gflop_per_s=None,
        dispatch_floor_us=4.0,
    )
    for each in (COUNTS, StallCounts("sum", (), np.ones(1), roof)):
        wb.History(tmp_path / "h").add(each)
    history = wb.History(tmp_path / "h")
    first, second = history
    assert (type(first), repr(first), first.stalls) == (StallCounts, repr(COUNTS), STALLS)
    assert first.samples_us.tolist() == [1.5, 2.5] and first.probe is None
    assert (first.roof, second.roof) == (None, roof)
    assert list(history.frame["kind"]) == ["stall_counts"] * 2
    assert "scan stalls 2 ways" in wb.report(history, tmp_path / "r.md").read_text()


@pytest.mark.parametrize(
    ("kind", "record", "said"),
    [
        ("stall_counts", {"name": "scan"}, "no `stalls`"),
        ("stall_counts", COUNTS.to_record() | {"samples_us": ["a"]}, "Expected `float`"),
        ("stall_counts", COUNTS.to_record() | {"roof": 3}, "Expected `object"),
        ("shader", {}, "no kind 'shader'"),
    ],
)
def test_a_record_that_is_not_of_its_kind_is_damaged(tmp_path, kind, record, said):
    history = wb.History(tmp_path / "h")
    history.database.add(kind, "scan", record, {})
    with pytest.raises(wb.StoreError, match=f"damaged .*{said}"):
        history[1]


def test_a_public_kind_opens_in_a_process_that_has_not_imported_it(tmp_path):
    capture = wb.Capture(ROOT / "tests/data/capture-2.wbc")
    change, history = wb.diff(capture, capture), wb.History(tmp_path / "h")
    history.add(change)
    code = f"""
        import workbench as wb
        assert repr(wb.History({str(history.path)!r})[1]) == {repr(change)!r}
    """
    python(code)
    with pytest.raises(wb.ArgumentError, match="Capture cannot be stored"):
        history.add(capture)


def test_findings_diffs_and_annotations_are_stored_and_reported(tmp_path, radv):
    old, new = (kernel(XY, f"y[i] = x[i] * {k};").specialize(local_size=8) for k in (2, 3))
    results = [wb.explain(old, radv), wb.diff(old, new, radv), wb.annotate(old, radv)]
    assert len(results[0].frame)
    history = wb.History(tmp_path / "h")
    for each in results:
        stored = history[history.add(each)]
        assert repr(stored) == repr(each)
        pd.testing.assert_frame_equal(stored.frame, each.frame)
    texts = [wb.report(each, tmp_path / "r.md").read_text() for each in (results, history)]
    assert texts[0] == texts[1] and "### Findings: " in texts[0]
