"""A sweep's view and its plots, driven from Python."""

import gc
import re

import matplotlib.figure
import numpy as np
import pytest

import workbench as wb
from tests.explorer.viewing import html_in, page, type_in
from tests.support import (
    CHAIN,
    ENDLESS,
    ENDLESS_GROUPS,
    IN_PLACE,
    chain,
    glsl,
    kernel,
    source,
    until,
)
from workbench.results.result import duration


def test_the_sweep_view(radv):
    shader, args = chain()
    view = wb.explore_sweep(
        shader, {"ROUNDS": [1, 50, 500], "local_size_x": [8, 16]}, args, size=4096, target=radv
    )
    assert len(view.wait()) == view._bar.value == 6
    for index, word in enumerate(["Best time", "Registers per invocation", "wrong_answer"]):
        assert word in page(view, view._tabs.titles[index])
    opened = view.open_row(5)
    opened.wait()
    assert (opened.shader.defines["ROUNDS"], opened.measurement.checked) == (500, True)


def test_an_opened_row_is_checked_as_the_sweep_checked_it():
    shader, args = chain()
    padded = {"result": np.r_[np.full(2048, 2.0), np.zeros(2048)]}
    swept = wb.sweep(shader, {"ROUNDS": [50]}, args, size=2048, expect=padded)
    opened = wb.explore_sweep(swept).open_row(0)
    opened.wait()
    assert opened.error is None
    assert opened.measurement.checked

    # Where the sweep could use poison, a shader that writes nothing still fails on right inputs.
    already_right = args | {"result": np.full(4096, 2.0)}
    swept = wb.sweep(shader, {"ROUNDS": [50]}, already_right, size=4096, expect={"result": 2})
    opened = wb.explore_sweep(swept).open_row(0)
    opened.controls["source"].value = source(
        CHAIN.replace("void main() {", "void main() { return;")
    )
    opened.wait()
    assert "is nan" in str(opened.error)


@pytest.fixture(scope="module")
def swept(radv):
    """ROUNDS=20 is the fastest, but wrong at one size. "oops" does not compile."""
    shader = glsl(
        CHAIN.replace("= x;", "= ROUNDS == 20 && gl_GlobalInvocationID.x > 99 ? 0 : 2 + x * 1e-20;")
    )
    return wb.sweep(
        shader.specialize(local_size=64),
        {"ROUNDS": [20, 200, 6000, "oops"], "n": [64, 8192]},
        lambda n: {"result": np.zeros(n, "f4"), "half_": 0.5},
        size="n",
        expect={"result": 2},
        target="adreno-750" if "adreno-750" in set(wb.targets()["name"]) else radv,
        mode="cold",
    )


def row_of(swept, rounds, n):
    frame = swept.frame
    return int(frame.index[(frame["ROUNDS"] == rounds) & (frame["n"] == n)][0])


def test_the_star_and_the_preset_row_follow_the_best(swept):
    assert swept.best["ROUNDS"] == 200
    ax = wb.plot_heatmap(swept, ax=matplotlib.figure.Figure().add_subplot())
    texts = {each.get_position(): each.get_text() for each in ax.texts}
    assert {place for place, text in texts.items() if "★" in text} == {(1, 0), (1, 1)}
    assert [texts[0, 0], texts[0, 1], texts[3, 0]] == ["ruled out", "wrong", "no compile"]
    view = wb.explore_sweep(swept)
    view.wait()
    assert view._row.value == row_of(swept, 200, swept.best["n"])
    assert f"n={swept.best['n']}" in page(view, "Time and registers")


def test_a_configuration_that_is_ruled_out_says_so_and_is_no_yardstick(swept, tmp_path):
    text = wb.report(swept, tmp_path / "r.md").read_text()
    assert text.count("Ruled out: it is wrong") == 1
    assert "the best is the shader as given" in text


def test_every_cell_point_and_row_names_its_row(swept):
    view = wb.explore_sweep(swept)

    def picks(title):
        return [int(each) for each in re.findall(r'data-pick="(\d+)"', page(view, title))]

    assert sorted(picks("Heat map")) == list(range(8))
    assert set(picks("Time and registers")) == {
        row_of(swept, r, swept.best["n"]) for r in (200, 6000)
    } | ({row_of(swept, 20, 64)} if swept.best["n"] == 64 else set())
    assert list(swept.frame["ROUNDS"][picks("Table")[:4]]) == [200, 200, 6000, 6000]
    view._sort.value, view._descending.value = "ROUNDS", True
    assert list(swept.frame["ROUNDS"][picks("Table")[::2]]) == ["oops", 6000, 200, 20]
    assert "undeclared identifier" in page(view, "Table") and "wb-error" not in html_in(view)


def test_an_opened_row_keeps_the_target_and_the_mode_and_can_be_mended(swept):
    opened = wb.explore_sweep(swept).open_row(row_of(swept, "oops", 8192))
    opened.wait(views=False)
    assert isinstance(opened.error, wb.CompileError) and "ROUNDS" in opened.controls["source"].value
    type_in(opened, "ROUNDS", "300")
    assert (opened.measurement.mode, opened.measurement.groups[0]) == ("cold", 128)
    assert swept.frame["target"].dropna().iloc[0].startswith(opened.inspections[0].target)
    opened.reset()
    assert (opened.controls["ROUNDS"].value, opened.controls["profiler.mode"].value) == (
        "oops",
        "cold",
    )
    opened.close()


def test_a_report_states_the_problem_and_the_gain_over_the_start(radv, tmp_path):
    shader, args = chain()
    shader = shader.configure({"ROUNDS": 900})
    result = wb.sweep(shader, {"ROUNDS": [50, 900]}, args, 4096, target=radv)
    fast, slow = (duration(each) for each in result.frame["median_us"])
    history = wb.History(tmp_path / "h.sqlite")
    for each in (result, history[history.add(result)]):
        text = wb.report(each, tmp_path / "r.md").read_text()
        assert text.split("\n\n")[1].startswith("**The best is faster than the shader as given")
        assert f"({fast} against a baseline of {slow})" in text
        assert "| result | float32, 4096 |" in text and "64 × 1 × 1 workgroups of 64" in text
        assert "Cost by line" in text


def test_stop_ends_an_endless_row_and_loses_no_buffer(lavapipe):
    gc.collect()  # A buffer of another test's, whose address was taken, would keep it running.
    other = wb.buffer(np.zeros(64, "f4"))
    kernel(IN_PLACE, "y[i] = 7;").run({"y": other}, 64)
    view = wb.explore_sweep(
        glsl(ENDLESS), {"local_size_x": [1]}, {"v": np.zeros(1, "u4")}, groups=ENDLESS_GROUPS
    )
    view.wait(2)
    assert view.running
    view.stop()
    until(lambda: not view.running)
    assert view.result.interrupted and view.error is None and not len(view.result)
    assert list(other.numpy()) == [7] * 64


def test_stop_spares_a_driver_that_holds_an_address(lavapipe):
    other = wb.buffer(np.arange(4.0))
    address = other.address
    view = wb.explore_sweep(
        glsl(ENDLESS), {"local_size_x": [1, 2]}, {"v": np.zeros(1, "u4")}, groups=2000
    )
    view.wait(1)
    view.stop()
    assert view.wait().interrupted
    assert list(other.numpy()) == [0, 1, 2, 3] and other.address == address


def test_a_sweep_in_the_background_has_the_arguments_of_its_call():
    (shader, args), expect = chain(), {"result": np.full(4096, 2.0)}
    view = wb.explore_sweep(shader, {"ROUNDS": [50]}, args, 4096, expect=expect)
    args["half_"], expect["result"][:] = 0.25, -1
    assert list(view.wait().frame["status"]) == ["ok"]
