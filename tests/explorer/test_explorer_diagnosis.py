"""Diagnosing in the explorer."""

import threading

import numpy as np
import pytest

import workbench as wb
from tests.explorer.viewing import click, html_in, page, type_in
from tests.support import XY, chain, kernel_text

LOCAL_SIZE_LINE = 3
"""Counted times go by the workgroups, so larger ones always gain: a fault at this line."""
COPY = kernel_text(XY, "y[i] = x[i];")


def gains(view):
    return {e["line"]: e["gain"] for e in view._editor.marks[""]["lines"] if "gain" in e}


def test_gains_are_in_the_gutter_until_the_source_changes(opened, tmp_path):
    x = np.ones(1 << 16, "f4")
    view = opened(wb.compile(COPY), {"x": x, "y": x * 0}, x.size)
    assert "Press Diagnose" in page(view, "Diagnosis") and view.diagnosis is None
    click(view, "Diagnose")
    view.wait()
    found = view.diagnosis
    assert gains(view) == {LOCAL_SIZE_LINE: found.frame["gain_percent"][0]}
    assert f"Bound: {found.bound}" in page(view, "Diagnosis")
    assert "out of date" not in page(view, "Diagnosis")
    assert "### Diagnosis" in view.report(tmp_path / "r.md").read_text()

    type_in(view, "source", COPY + "// changed\n")
    assert "of attempt 1, and is out of date" in page(view, "Diagnosis")
    assert view.diagnosis is None and gains(view) == {}


@pytest.mark.parametrize("cancel", [lambda view: view.stop(), lambda view: view.reset()])
def test_stop_and_a_change_cancel_it(opened, cancel):
    view, cancelled = opened(*chain(), 4096), threading.Event()

    def cancel_at_the_first_stage(change):
        if "Diagnosing: " in change.new and not cancelled.is_set():
            cancelled.set()
            cancel(view)

    view._heading.observe(cancel_at_the_first_stage, "value")
    view.diagnose()
    assert cancelled.wait(120)
    assert "Press Diagnose" in page(view, "Diagnosis") and view.diagnosis is None
    assert "Up to date" in html_in(view._heading) and not view._diagnose.disabled


def test_it_waits_for_the_newest_change_and_refuses_a_wrong_answer(opened):
    shader, args = chain()
    view = opened(shader, args, 4096, expect={"result": 2})
    view.controls["source"].set_state({"value": shader.source.replace("+ 1.0", "+ 3.0")})
    view.diagnose()
    assert "Attempt 2 was not diagnosed" in page(view, "Diagnosis") and view.diagnosis is None


def test_without_arguments_there_is_nothing_to_diagnose(opened):
    view = opened(chain()[0])
    assert view._diagnose.disabled
    with pytest.raises(wb.ArgumentError, match="Pass args"):
        view.diagnose()


def test_a_captured_dispatch_has_its_share_of_the_run(opened, everything):
    view = opened(everything["plain"])
    view.diagnose()
    view.wait()
    share = everything.shaders.set_index("shader")["share_percent"]["plain"]
    assert view.diagnosis.run_share_percent == pytest.approx(share)


def test_another_shader_s_faults_stay_out_of_the_gutter(opened):
    x = np.ones(1 << 16, "f4")
    other = COPY.replace("\n", "\n\n", 1).replace("= x[i]", "= -x[i]")
    shaders = [wb.compile(text) for text in (COPY, other)]
    steps = [wb.Step(each, {"x": x, "y": x * 0}, size=x.size) for each in shaders]
    view = opened(wb.Sequence(steps))
    view.diagnose()
    view.wait()
    assert set(view.diagnosis.frame["line"]) == {LOCAL_SIZE_LINE, LOCAL_SIZE_LINE + 1}
    assert set(gains(view)) == {LOCAL_SIZE_LINE}
