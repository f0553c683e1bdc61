"""The views in a browser that is slow, is reloaded, or loses its kernel."""

import re

import pytest
from playwright.sync_api import expect

from tests.explorer.lab import BUSY_CELL, EXPLORE, PATIENCE_S, SOURCE, START, jupyter_lab
from tests.support import ROOT, slow, until, write

CAPTURE = f"wb.browse(wb.Capture({str(ROOT / 'tests/data/capture-1.wbc')!r}))"
SWEEP = 'wb.explore_sweep(wb.load("{}"), {{"ROUNDS": [50, 60]}}, args, 4096)'
COMPLAINT = re.compile("Error displaying widget|Loading widget|model not found")


@pytest.fixture(scope="module")
def lab(tmp_path_factory, radv):
    with jupyter_lab(tmp_path_factory.mktemp("lab")) as opened:
        yield opened


def explorer(lab, name, *cells, **how):
    write(lab.folder, {name: SOURCE})
    page = lab.open(EXPLORE.format(name), *cells, **how)
    lab.settled(1)
    return page


def expect_every_pane(lab):
    """The editor's and the tabs' contents all arrive after their widgets were made."""
    expect(lab.live(".wb-listing-pane")).to_contain_text("s_endpgm")
    expect(lab.live(".wb-executions").get_by_text("4.1K").first).to_be_visible()
    expect(lab.live()).to_contain_text("Sanitized")
    lab.tab("Statistics")
    expect(lab.live(".wb-tabs")).to_contain_text("As the driver reports them")


def expect_an_answer(lab, name):
    lab.replace("main() {", f"main() {{ {name};")
    expect(lab.live(".wb-error")).to_contain_text(f"'{name}' : undeclared identifier")
    expect(lab.live(".cm-line.wb-wrong")).to_contain_text(name)


@slow
def test_an_explorer_fills_in_a_page_that_stalls_and_again_after_a_reload(lab):
    page = explorer(lab, "stalled.comp", hinder=lab.stall)
    expect_every_pane(lab)
    assert page.evaluate("window.stalls") > 0
    lab.save()
    for reopen in (lab.reopen_tab, lab.reload):
        reopen()
        expect_every_pane(lab)
    expect_an_answer(lab, "oops")
    expect(lab.live()).to_have_count(1)
    assert page.evaluate("window.stalls") > 0


@slow
@pytest.mark.parametrize("times", [6, 20])
def test_an_explorer_fills_on_a_slow_processor(lab, times):
    explorer(lab, f"slow-{times}.comp", hinder=lambda: lab.throttle(times))
    expect_every_pane(lab)
    lab.throttle(1)
    expect_an_answer(lab, "oops")


@slow
def test_the_other_views_fill_in_a_page_that_stalls(lab):
    write(lab.folder, {"late.comp": SOURCE})
    cells = START + SWEEP.format("late.comp"), CAPTURE, "wb.browse()"
    page = lab.open(*cells, height=3000, hinder=lab.stall)
    swept, captured, listed = (lab.live().nth(at) for at in range(3))
    expect(swept).to_contain_text("Best: ROUNDS=")
    expect(swept.locator("svg [data-pick]")).to_have_count(2)
    shaders = page.get_by_label("Shader", exact=True)
    shaders.select_option(label=shaders.locator("option", has_text="plain").text_content())
    expect(captured).to_contain_text("Dispatch 0 of plain")
    page.get_by_label("Sort by").last.select_option("registers")
    lab.scripted(3)
    listed.locator("tbody[data-pick]").filter(has_text="saxpy_vec4").click()
    expect(listed).to_contain_text("saxpy_vec4 on amd-navi21")
    assert page.evaluate("window.stalls") > 0


@slow
def test_a_second_view_of_an_explorer_shows_what_is_typed_in_the_first(lab):
    page = explorer(lab, "twice.comp", BUSY_CELL, hinder=lab.stall)
    page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 0")
    lab.do("notebook:create-output-view")
    sources = lab.live(".wb-source-pane")
    expect(sources).to_have_count(2)
    lab.do("docmanager:open", path=lab.notebook.name)
    page.locator(".jp-Notebook .wb-source-pane").click()
    with lab.busy(1):
        sources.first.get_by_role("textbox").focus()
        page.keyboard.press("Control+End")
        page.keyboard.type("oops")
        expect(sources).to_contain_text(["oops", "oops"])
    expect(lab.live(".wb-status")).to_contain_text(["✗", "✗"])


@slow
def test_a_result_that_comes_while_the_page_reloads_is_shown(lab):
    """The kernel changes the view just after it has told the new page every widget's state."""
    change_once = """
from ipywidgets import Widget
tell = Widget._handle_control_comm_msg
def tell_and_change(message):
    tell(message)
    view._messages.show("The newest")
Widget._handle_control_comm_msg = tell_and_change
"""
    write(lab.folder, {"missed.comp": SOURCE})
    lab.open(
        EXPLORE.replace("wb.explore", "view = wb.explore").format("missed.comp")
        + change_once
        + "view"
    )
    lab.settled(1)
    lab.save()
    lab.reload()
    expect(lab.live()).to_contain_text("The newest")


@slow
def test_a_pane_stays_where_it_was_scrolled_when_its_text_changes(lab):
    fill = """
from workbench.views.markup import code
fills = globals().get("fills", 0) + 1
view._detail.show(code(f"fill {fills} " * 200))
"""
    lab.open(f"{START}view = {CAPTURE}\nview", fill)
    box = lab.live("pre.wb-code")
    expect(box).to_contain_text("fill 1")
    lab.scripted()
    box.evaluate("(box) => new Promise((done) => { box.onscroll = done; box.scrollTo(300, 0) })")
    lab.run_cell(1)
    expect(box).to_contain_text("fill 2")
    expect(box).to_have_js_property("scrollLeft", 300)


@slow
def test_a_notebook_reopened_on_its_kernel_saves_what_is_on_screen(lab):
    explorer(lab, "again.comp")
    lab.save()
    for reopen, name in [(lab.reopen_tab, "first"), (lab.reload, "second")]:
        reopen()
        expect_an_answer(lab, name)
        said = f"{name}&#39; : undeclared identifier"
        until(lambda said=said: said in lab.save(), PATIENCE_S)
    page = lab.reopen()
    expect(page.locator(".wb-copy")).to_contain_text("'second' : undeclared identifier")


@slow
def test_text_that_never_reached_the_kernel_is_offered_after_a_restart_and_a_reload(lab):
    main = SOURCE.replace("void main", '#include "lost.h"\nvoid main')
    write(lab.folder, {"lost.comp": main, "lost.h": "// old\n"})
    page = lab.open(EXPLORE.format("lost.comp"), BUSY_CELL)
    lab.settled(1)
    with lab.busy(1):
        lab.replace("] = x;", "] = x + 5.0;")
        lab.click("lost.h")
        lab.replace("old", "typed")
        lab.restart()
    assert "5.0" not in lab.kept_work("lost")
    lab.save()
    lab.reload()
    lab.idle()
    lab.run_cell(0)
    lab.settled(1)
    expect(lab.live(".wb-draft")).to_contain_text("What you typed in lost.comp and lost.h")
    expect(lab.live(".wb-draft")).not_to_contain_text("later changes")
    expect(lab.live(".wb-source-pane")).to_contain_text("] = x;")
    lab.click("Restore the text")
    expect(lab.live(".wb-headline")).to_contain_text("Wrong answer")
    expect(lab.live(".wb-draft")).to_be_hidden()
    lab.click("Save")
    expect(lab.live(".wb-file")).to_have_text(["lost.comp", "lost.h"])
    assert (lab.folder / "lost.comp").read_text() == main.replace("] = x;", "] = x + 5.0;")
    assert (lab.folder / "lost.h").read_text() == "// typed\n"
    assert "5.0" not in page.evaluate("JSON.stringify(localStorage)")


@slow
def test_such_text_goes_to_no_other_shader_or_notebook_and_over_no_newer_text(lab):
    write(lab.folder, {"elsewhere/mine.comp": SOURCE})
    page = explorer(lab, "mine.comp", BUSY_CELL, EXPLORE.format("elsewhere/mine.comp") + ";")
    first = lab.notebook
    with lab.busy(1):
        lab.replace("] = x;", "] = x; // typed")
        lab.restart()
    lab.save()

    explorer(lab, "mine.comp")
    expect_every_pane(lab)
    expect(lab.live(".wb-draft")).to_be_hidden()

    write(lab.folder, {"mine.comp": SOURCE + "// newer"})
    lab.notebook = first
    page = lab.reopen(height=2400)
    page.evaluate(
        "(text) => jupyterapp.shell.currentWidget.model.cells.get(2).sharedModel.setSource(text)",
        EXPLORE.format("elsewhere/mine.comp"),
    )
    lab.do("notebook:run-all-cells")
    expect(lab.live(".wb-source-pane")).to_contain_text(["// newer", "void main"])
    expect(lab.live(".wb-draft").last).to_be_hidden()
    expect(lab.live(".wb-draft").first).to_contain_text("replaces later changes to mine.comp")
    lab.click("Restore the text")
    source = lab.live(".wb-source-pane").first
    expect(source).to_contain_text("// typed")
    source.get_by_role("textbox").press("Control+z")
    expect(source).to_contain_text("// newer")


@slow
def test_a_view_says_when_its_kernel_has_been_shut_down(lab):
    page = explorer(lab, "ended.comp")
    lab.scripted()
    lab.do("kernelmenu:shutdown")
    expect(page.get_by_text("This view has lost its kernel")).to_be_visible()
    expect(lab.live(".wb-status")).to_be_hidden()


@slow
def test_a_reopened_notebook_shows_results_and_no_widget_error(lab):
    write(lab.folder, {"shut.comp": SOURCE})
    bar = """
from workbench.system.threads import progress_bar
with progress_bar(4, "Counting", True) as bar:
    bar.update(3); bar.refresh()
""" + "".join(f"    {line}\n" for line in BUSY_CELL.splitlines())
    sweep = SWEEP.format("shut.comp")
    views = EXPLORE.format("shut.comp"), sweep, CAPTURE, "wb.browse()"
    page = lab.open(*views, sweep.replace("explore_sweep", "sweep"), bar, height=5000)
    with lab.busy(5):
        expect(page.locator(".jp-OutputArea").last).to_contain_text(re.compile("Counting.*75%"))
    expect(page.locator(".jp-OutputArea").last).not_to_contain_text("Counting")
    results = ["output checked", "Best: ROUNDS=", "plain", "attention"]
    expect(lab.live()).to_contain_text(results)
    until(lambda: all(each in lab.save() for each in results), PATIENCE_S)

    page = lab.reopen(height=5000)
    expect(page.get_by_text("model not found").nth(len(views) - 1)).to_be_attached()
    expect(page.locator(".wb-copy:visible")).to_contain_text(results)
    expect(page.locator(".jp-OutputArea").nth(4)).to_contain_text("Best: ROUNDS=")
    expect(page.get_by_text(COMPLAINT).locator("visible=true")).to_have_count(0)
