"""The views in real JupyterLab, in Chromium."""

import io
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.explorer.lab import BUSY_CELL, EXPLORE, PATIENCE_S, SOURCE, START, jupyter_lab
from tests.explorer.test_explorer_diagnosis import COPY
from tests.support import ROOT, slow, until, write

COUNTED = """
import numpy as np, pytest, workbench as wb
from tests.counting import count_times
wb.ceilings()  # With real times, since they are cached.
count_times(pytest.MonkeyPatch())
x = np.ones(1 << 16, "f4")
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory, radv):
    with jupyter_lab(tmp_path_factory.mktemp("lab")) as opened:
        yield opened


@slow
def test_a_tuning_job_across_a_restart(lab):
    main = SOURCE.replace("void main", '#include "one.h"\nvoid main').replace("1.0;", "ONE;")
    write(lab.folder, {"job.comp": main, "one.h": "#define ONE 1.0\n"})
    page = lab.open(EXPLORE.format("job.comp"))
    lab.settled(1)
    editor, place = lab.live(".wb-editor"), lab.live(".wb-editor").bounding_box()
    expect(lab.live(".wb-executions").get_by_text("4.1K").first).to_be_visible()

    lab.live(".wb-source-pane .cm-line").filter(has_text="result[gl_").click()
    expect(lab.live(".wb-listing-pane .wb-linked").last).to_contain_text("buffer_store")
    lab.live(".wb-listing-pane .cm-line").filter(has_text="v_cvt_f32").first.click()
    expect(lab.live(".wb-source-pane .wb-linked")).to_contain_text("float x =")

    lab.scripted()
    lab.tab("Statistics")
    lab.live().get_by_text("As the driver reports them").click()
    page.get_by_label("ROUNDS", exact=True).fill("20000")
    expect(lab.live(".wb-heading")).to_contain_text(re.compile("· paired"))
    expect(lab.live(".wb-tabs")).to_contain_text("baseline")
    expect(lab.live("details[open]")).to_contain_text("As the driver reports them")

    lab.replace("ONE;", "oops;")
    expect(lab.live(".cm-line.wb-wrong")).to_contain_text("oops;")
    expect(lab.live(".wb-error")).to_contain_text("'oops' : undeclared identifier")
    assert editor.bounding_box() == place
    lab.replace("oops;", "ONE;")
    lab.click("one.h")
    lab.replace("1.0", "(0.5 + 0.5)")
    page.keyboard.press("Tab")
    expect(lab.live(".wb-file").last).to_have_text("one.h ●")
    until(lambda: "    #define ONE (0.5 + 0.5)" in lab.kept_work("job"), PATIENCE_S)

    lab.restart()
    expect(page.get_by_text("This view has lost its kernel")).to_be_visible()
    lab.run_cell(0)
    lab.click("Resume")
    expect(page.get_by_label("ROUNDS", exact=True)).to_have_value("20000")
    expect(lab.live(".wb-heading")).to_contain_text(re.compile("· paired.*Up to date"))
    lab.click("Save")
    expect(lab.live(".wb-file").last).to_have_text("one.h")
    assert (lab.folder / "one.h").read_text() == "    #define ONE (0.5 + 0.5)\n"

    lab.click("Show Python")
    lab.click("Copy")
    assert "'ROUNDS': 20000" in page.evaluate("navigator.clipboard.readText()")
    lab.click("Export report")
    expect(page.get_by_text("job-report.html").last).to_contain_text("Wrote")
    assert "ROUNDS=20000" in (lab.folder / "job-report.html").read_text()

    until(lambda: "paired" in lab.save(), PATIENCE_S)
    page = lab.reopen()
    expect(page.locator(".wb-copy")).to_be_visible()
    expect(page.locator(".wb-copy")).to_contain_text("paired")
    expect(page.get_by_text(re.compile("Error displaying widget|Loading widget"))).to_be_hidden()


@slow
def test_typing_and_saving_while_the_kernel_is_busy(lab):
    write(lab.folder, {"busy.comp": SOURCE})
    page = lab.open(EXPLORE.format("busy.comp"), BUSY_CELL)
    lab.settled(1)
    with lab.busy(1):
        lab.replace("] = x;", "] = x + 5.0;")
        page.keyboard.press("Control+s")
        page.keyboard.type(" // later")
        expect(lab.live(".wb-status")).to_be_hidden()
    expect(lab.live(".wb-headline")).to_contain_text("Wrong answer")
    expect(lab.live(".wb-status")).to_be_visible()
    assert (lab.folder / "busy.comp").read_text() == SOURCE.replace("] = x;", "] = x + 5.0;")
    expect(lab.live(".wb-source-pane")).to_contain_text("] = x + 5.0; // later")


@slow
def test_what_waits_for_a_busy_kernel_arrives_whole_and_in_order(lab):
    main = SOURCE.replace("void main", '#include "two.h"\nvoid main')
    write(lab.folder, {"order.comp": main, "two.h": "// two\n"})
    page = lab.open(EXPLORE.format("order.comp"), BUSY_CELL)
    lab.settled(1)
    with lab.busy(1):
        lab.replace("void main", "/* abc def */ void main")
        lab.click("two.h")
        lab.replace("two", "twox")
        for key in ("Control+s", "Backspace", "Control+s", "y"):
            page.keyboard.press(key)
        lab.run_cell(0)
    lab.click("Resume")
    expect(lab.live(".wb-source-pane")).to_contain_text("/* abc def */ void main")
    lab.click("two.h ●")
    expect(lab.live(".wb-source-pane")).to_contain_text("// twoy")
    assert (lab.folder / "two.h").read_text() == "// two\n"


@slow
def test_typing_a_fraction_and_nothing_cut_off(lab):
    cell = 'wb.explore(wb.registry["saxpy"], dict(x=np.ones(9), y=np.zeros(9), a=1, n=9), 9, flops=1, bytes=1, expect=lambda a: dict(y=0.5))'
    page = lab.open(START + cell)
    expect(lab.live(".wb-headline")).to_contain_text("Wrong answer")
    page.get_by_label("a", exact=True).clear()
    page.keyboard.type("0.5", delay=400)
    expect(lab.live(".wb-heading")).to_contain_text(re.compile("output checked.*Up to date"))
    for title in lab.live().get_by_role("tab").all_inner_texts():
        lab.tab(title)
        expect(lab.live(".wb-tabs > .widget-tab-contents > :not(.lm-mod-hidden)")).not_to_be_empty()
        assert lab.cut_off() == [], title


@slow
def test_a_sweep_s_cells_points_and_rows_open(lab):
    write(lab.folder, {"swept.comp": SOURCE})
    cell = (
        'view = wb.explore_sweep(wb.load("swept.comp"), {"ROUNDS": ["oops", 50, 9000]}, args, 4096)'
    )
    page = lab.open(f"{START}{cell}\nview", "wb.plot_heatmap(view.wait());", height=2400)
    expect(lab.live(".wb-headline")).to_contain_text("Best: ROUNDS=")
    lab.scripted()
    for title, rounds in [("Heat map", "9000"), ("Time and registers", "50"), ("Table", "oops")]:
        lab.tab(title)
        index = {"oops": 0, "50": 1, "9000": 2}[rounds]
        lab.live(f"[data-pick='{index}']").locator("visible=true").click()
        expect(page.get_by_label("ROUNDS", exact=True)).to_have_value(rounds)
        assert lab.cut_off() == []
    expect(lab.live(".cm-line.wb-wrong")).to_contain_text("i < ROUNDS")

    lab.theme("Dark")
    picture = Image.open(io.BytesIO(page.locator(".jp-RenderedSVG img").screenshot())).convert("L")
    margin = picture.crop((0, 0, 30, picture.height))  # It has the label of an axis.
    assert margin.getpixel((1, 1)) < 60 and margin.getextrema()[1] > 150
    lab.theme("Light")


@slow
def test_from_the_registry_to_the_explorer(lab):
    page = lab.open("import workbench as wb\nwb.browse()")
    page.get_by_label("Sort by").select_option("registers")
    lab.scripted()
    lab.live("tbody[data-pick]").filter(has_text="saxpy_vec4").click()
    expect(lab.live()).to_contain_text("saxpy_vec4 on amd-navi21")
    assert lab.cut_off() == []
    lab.click("Open in the explorer")
    expect(lab.live(".wb-heading")).to_contain_text("output checked")


@slow
def test_from_a_capture_s_ranking_to_the_explorer(lab):
    path = str(ROOT / "tests/data/capture-1.wbc")
    page = lab.open(f"import workbench as wb\nwb.browse(wb.Capture({path!r}))")
    shaders = page.get_by_label("Shader", exact=True)
    shaders.select_option(label=shaders.locator("option", has_text="plain").text_content())
    expect(page.get_by_text("Dispatch 0 of plain")).to_be_visible()
    lab.click("Explore")
    expect(lab.live(".wb-headline").last).to_contain_text("registers on")


@slow
def test_annotated_source_reads_from_the_left(lab):
    page = lab.open('import workbench as wb\nwb.annotate(wb.registry["saxpy"])')
    expect(page.locator("td.wb-code").first).to_have_css("text-align", "left")


@slow
def test_a_diagnosis_marks_its_line_until_the_next_edit(lab):
    write(lab.folder, {"copy.comp": COPY})
    lab.open(COUNTED + "wb.explore('copy.comp', dict(x=x, y=x * 0), x.size)")
    lab.settled(1)
    legend = lab.live(".wb-legend").get_by_text("gain")
    expect(legend).to_be_hidden()
    lab.click("Diagnose")
    expect(lab.live(".wb-tabs .wb-source tr:has(.wb-bar)").first).to_contain_text("local_size_x")
    expect(lab.live(".wb-gain[title*='launch']").first).to_have_text(re.compile(r"\d+%"))
    expect(legend).to_be_visible()
    assert lab.cut_off() == []
    lab.replace("= x[i]", "= 0.0 + x[i]")
    expect(lab.live(".wb-tabs")).to_contain_text("out of date")
    expect(legend).to_be_hidden()
