"""The registry's browser, and what all views share."""

import workbench as wb
from tests.support import chain, hungry, python, source, write


def test_the_browser_shows_one_page_of_a_large_library(tmp_path):
    for number in range(1200):
        (tmp_path / f"kernel_{number:04}.comp").write_text(source("void main() {}"))
    view = wb.browse(wb.Registry().load_library(tmp_path))
    assert view._table.value.count("<tr") == 16
    view.search.value = "KERNEL 119"
    view._descending.value = True
    assert list(view.frame["name"][:2]) == ["kernel_1199", "kernel_1198"]
    assert view._count.value == "1–12 of 12"


def test_python_ends_cleanly_while_a_view_is_being_drawn():
    code = """
    import atexit, threading, time
    @atexit.register
    def last():
        time.sleep(0.05)
        print([each for each in threading.enumerate() if each.name == "workbench-view"])
    import workbench as wb
    from tests.support import chain
    import workbench.explorer.background
    workbench.explorer.background._EXIT_WAIT_S = 120  # On a busy machine, drawing takes long.
    wb.explore(*chain(), size=4096, targets=()).wait(views=False)
    """
    assert python(code) == "[]"


def test_the_browser_sorts_by_registers_and_opens_a_shader(tmp_path, radv):
    files = {f"hungry_{n}.comp": source(hungry(n)) for n in (2, 30, 10)}
    library = wb.Registry().load_library(write(tmp_path, files | {"bad.comp": source("oops")}))
    view = wb.browse(library, target=radv)
    view.controls["sort"].value, view.controls["descending"].value = "registers", True
    view.wait()
    assert list(view.frame["name"]) == ["hungry_30", "hungry_10", "hungry_2", "bad"]
    assert (
        view.frame["registers"].iloc[0]
        == library["hungry_30"].inspect(radv).summary["registers"][0]
    )
    assert "syntax error" in view._table.value
    opened = view.open_explorer("hungry_10")
    assert opened.wait() and opened.statistics["registers"][0] == view.frame["registers"].iloc[1]
    opened = view.open_explorer("bad")
    opened.controls["source"].value = source(hungry(60))
    opened.save()
    assert view.wait() and view.frame["name"].iloc[0] == "bad"
    assert view.open_explorer("bad").controls["source"].value == source(hungry(60))
    view.close()
    timed = wb.browse().open_explorer("saxpy_vec4")
    assert timed.wait(views=False) and timed.measurement.checked
    assert timed.shader.name == "saxpy_vec4"
    timed.close()


def test_a_closed_view_leaves_no_widget_behind():
    from ipywidgets.widgets.widget import _instances

    before = set(_instances)
    view = wb.explore(*chain(), 4096, targets=())
    view.wait()
    view.close()
    assert set(_instances) <= before
