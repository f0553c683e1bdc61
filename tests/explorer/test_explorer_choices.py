"""What is shown, and what a button acts on, belongs to what the user has chosen."""

import re
import shutil

import pytest

import workbench as wb
from tests.explorer.exploring import MAIN
from tests.explorer.viewing import click, html_in, type_in
from tests.support import CHAIN, chain, source, write


def headline(view):
    return re.search(r"wb-headline[^>]*>([^<]*)", view._heading.value)[1]


def test_a_failed_attempt_has_its_own_headline_and_is_not_pinned(opened):
    view = opened(*chain(), 4096)
    type_in(view, "ROUNDS", "3")
    type_in(view, "source", source(CHAIN + "oops"))
    assert headline(view) == "Does not compile" and "attempt 3" in view._heading.value
    click(view, "Pin as baseline")
    assert "Attempt 3 failed" in html_in(view) and view._session.log.baseline.number == 1
    type_in(view, "source", source(CHAIN + "oops again"))
    assert "cannot be the baseline" not in html_in(view)
    click(view, "Show Python")
    assert "not the one on screen" in html_in(view._script)
    with view._session.lock:  # No attempt ends meanwhile.
        view.controls["source"].value = source(CHAIN)
        assert headline(view) == "Does not compile"
        with pytest.raises(wb.ArgumentError, match="no result yet"):
            view.pin()
    view.wait(views=False)
    view.pin()
    assert view._session.log.baseline.number == 5


def test_a_report_s_remark_is_of_the_time_when_it_is_written(opened, tmp_path):
    view = opened(*chain(), 4096)
    view._path.value = str(write(tmp_path, {"r.md": "mine"}) / "r.md")
    click(view, "Export report")
    type_in(view, "ROUNDS", "oops")
    click(view._prompt, "Overwrite")
    assert "The report is of attempt 1" in html_in(view._prompt)


def test_an_explorer_names_its_shader(opened, files, tmp_path):
    view = opened(files[0])
    assert "a (a.comp)" in view._heading.value and "a (a.comp)" in view._copy()["text/html"]
    assert "Exploring a" in view.report(tmp_path / "r.md").read_text()


def test_a_dispatch_s_explorer_goes_with_it_and_comes_back_with_its_changes(everything):
    view = wb.browse(everything)
    view.controls["shader"].value = "based"
    view.open_explorer()
    first, title = view.explorer, f"based (dispatch {view.dispatch.index})"
    type_in(first, "local_size_x", "32")
    assert title in html_in(view) and title in view._copy()["text/html"]
    view.controls["shader"].value = "plain"
    assert view.explorer is None and title not in html_in(view) + view._copy()["text/html"]
    view.open_explorer()
    only_looked_at = view.explorer
    view.controls["shader"].value = "based"
    view.open_explorer()
    assert view.explorer.controls["local_size_x"].value == 32 and only_looked_at.comm is None
    view.controls["shader"].value = "plain"
    view.close()
    assert first.comm is None


@pytest.mark.parametrize("keeps", ["nothing", "all", "in vain"])
def test_no_text_is_lost_when_another_shader_is_chosen(files, tmp_path, monkeypatch, keeps):
    monkeypatch.chdir(write(tmp_path, {"b.comp": MAIN}))
    monkeypatch.setattr("workbench.explorer.opening.in_kernel", lambda: keeps != "nothing")
    if keeps == "in vain":
        write(tmp_path, {".workbench": "A file is in the way."})
    view = wb.browse(tmp_path)
    view._choose(0)
    click(view, "Open in the explorer")
    view.explorer.controls["source"].value = MAIN + "// mine"
    view._choose(0)
    assert view.explorer is not None
    view._choose(1)
    assert view.wait() and view.explorer is None and "a (a.comp)" not in html_in(view)
    again = view.open_explorer("a")
    assert again.resume() == (keeps == "all")
    assert again.controls["source"].value == MAIN + "// mine"
    assert view.wait() and html_in(view._detail) == html_in(type(view._detail)())
    view.close()


def test_a_row_s_explorer_goes_when_another_row_is_named(files, radv):
    swept = wb.sweep(wb.load(files[0]), {"optimize": ["size", "none"]}, target=radv)
    view = wb.explore_sweep(swept)
    view.open_row(1).controls["source"].value = MAIN + "// mine"
    assert "a (row 1 of the sweep)" in html_in(view)
    view._row.value = 0
    assert view.explorer is None and "row 1 of the sweep" not in html_in(view)
    assert view.open_row(0).controls["source"].value == MAIN
    assert view.open_row(1).controls["source"].value == MAIN + "// mine"
    view.close()


def test_browse_takes_the_path_of_a_capture(everything, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    shutil.copy(everything.path, "run.wbc")
    for path in ("run.wbc", "~/run.wbc", tmp_path / "run.wbc"):
        view = wb.browse(path)
        assert view.dispatch.shader.name == everything.shaders["shader"][0]
        view.close()


def test_browse_names_what_it_cannot_take(files, tmp_path):
    write(tmp_path, {"notes.txt": "No capture.", "empty/notes.txt": ""})
    for given, said in [
        (tmp_path / "notes.txt", "notes.txt is .*not a capture"),
        (tmp_path / "gone.wbc", "gone.wbc"),
        (tmp_path / "empty", "holds no"),
        (files[0], "wb.explore"),
        (wb.load(files[0]), "not a Shader"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=said):
            wb.browse(given)
    with pytest.raises(wb.ArgumentError, match="names a capture"):
        wb.explore("run.wbc")
