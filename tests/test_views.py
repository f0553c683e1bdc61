"""The widgets, driven from Python. `test_browser.py` drives them in JupyterLab."""

import time

import numpy as np
import pytest

import workbench as wb
from tests.support import CHAIN, chain, glsl, python, source


def page(view, index):
    view._tabs.selected_index = index
    view.wait()
    shown = view._tabs.children[index]
    return getattr(shown, "children", [shown])[-1].value


@pytest.fixture
def explorer(radv):
    shader, args = chain()
    expect = lambda half_: {"result": 1 / (1 - half_)}  # noqa: E731
    view = wb.explore(
        shader, args, size=4096, expect=expect, flops="2 * ROUNDS * 4096", bytes=16384, targets=radv
    )
    assert view.wait(60)
    yield view
    view.close()


def test_the_newest_change_wins_and_stale_work_is_dropped(explorer):
    for rounds in range(300, 320):
        explorer.controls["ROUNDS"].value = rounds
    explorer.controls["local_size_x"].value = 32
    explorer.controls["half_"].value = 0.25
    explorer.controls["profiler.max_samples"].value = 5
    explorer.wait()
    assert (explorer.shader.defines["ROUNDS"], explorer.shader.local_size[0]) == (319, 32)
    assert explorer.frame["samples"][0] == 5
    assert explorer.statistics["registers"][0] > 0
    assert len(explorer.history) < 5


def test_an_error_stands_beside_the_last_good_result_and_attempts_restore(explorer):
    good = explorer.measurement
    explorer.controls["source"].value = source(CHAIN.replace("1.0;", "<b>;"))
    explorer.wait()
    assert isinstance(explorer.error, wb.CompileError)
    assert "&lt;b&gt;" in explorer._status.value
    assert explorer.measurement is good
    explorer.controls["source"].value = source(
        CHAIN.replace("1.0;", "1.0 + float(gl_GlobalInvocationID.x / 4000);")
    )
    explorer.wait()
    assert "96 of 4,096 elements differ" in page(explorer, 5)
    assert f"attempt {len(explorer.history)}, which failed" in page(explorer, 5)
    explorer.restore(1)
    explorer.wait()
    assert list(explorer.history["status"]) == ["ok", "compile_error", "wrong_answer", "ok"]


def test_every_view_and_the_baseline(explorer):
    explorer.controls["ROUNDS"].value = 30
    explorer.controls["passes"].value += " oops-no"
    explorer.wait()
    assert isinstance(explorer.error, wb.PassOrderError)
    explorer.controls["passes"].value = "loop-unroll"
    explorer.wait()
    words = [
        "baseline (1)",
        "▼ worse",
        "Diff from the baseline",
        "loop-unroll",
        "of the limit",
        "float32",
        "live registers",
        "ROUNDS=30",
    ]
    for index, word in enumerate(words):
        assert word in page(explorer, index)
    explorer.pin()
    assert "worse" not in page(explorer, 1)
    assert "registers" in explorer._repr_mimebundle_()["text/html"]


def test_the_exported_python_reproduces_the_state(explorer, tmp_path):
    for key, value in {
        "ROUNDS": 77,
        "local_size_x": 16,
        "optimize": "size",
        "half_": 0.25,
        "profiler.max_samples": 4,
    }.items():
        explorer.controls[key].value = value
    explorer.wait()
    scope = {"args": chain()[1], "expect": {"result": 4 / 3}}
    exec(explorer.python(), scope)
    assert (scope["shader"].spirv, scope["shader"].local_size) == (
        explorer.shader.spirv,
        (16, 1, 1),
    )
    assert len(scope["measurement"].samples_us) == 4
    assert "ROUNDS=77" in explorer.report(tmp_path / "r.md").read_text()


def test_a_watched_file_and_its_includes(tmp_path):
    (tmp_path / "size.h").write_text("#define SIZE 2")
    (tmp_path / "a.comp").write_text(
        source('#include "size.h"\nlayout(local_size_x = SIZE) in; void main() {}')
    )
    view = wb.explore(tmp_path / "a.comp", watch=True)
    view.wait()
    for name, text, size in [
        ("size.h", "#define SIZE 16", 16),
        ("a.comp", source("layout(local_size_x = 5) in; void main() {}"), 5),
    ]:
        (tmp_path / name).write_text(text)
        deadline = time.monotonic() + 20
        while view.controls["local_size_x"].value != size and time.monotonic() < deadline:
            time.sleep(0.05)
        view.wait()
        assert view.shader.local_size[0] == size
    view.close()


def test_an_operator_explores_itself():
    op = wb.registry.operator("sum")
    view = wb.explore(op, op.sample(n=5000), choices={"LOADS": [1, 2]})
    view.controls["LOADS"].value = 2
    view.wait()
    assert view.measurement.checked
    assert view.shader.defines["LOADS"] == 2


def test_the_sweep_view(radv):
    shader, args = chain()
    view = wb.explore_sweep(
        shader, {"ROUNDS": [1, 50, 500], "local_size_x": [8, 16]}, args, size=4096, target=radv
    )
    assert len(view.wait()) == view._bar.value == 6
    for index, word in enumerate(["Best time", "Registers per invocation", "wrong_answer"]):
        assert word in page(view, index)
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


def test_the_mismatch_map_uses_the_tolerance_of_what_the_shader_stores():
    shader = glsl(
        """layout(binding = 0) writeonly buffer Y { float16_t y[]; };
        void main() { uint i = gl_GlobalInvocationID.x; y[i] = float16_t(i < 4 ? 9.0 : 0.1); }""",
        "EXT_shader_16bit_storage",
    )
    explorer = wb.explore(shader, {"y": np.zeros(64, np.float32)}, size=64, expect={"y": 0.1})
    explorer.wait()
    assert ": 4 of 64 elements differ" in str(explorer.error)
    assert ">4 of 64 elements differ" in page(explorer, 5)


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
    wb.explore(*chain(), size=4096, targets=()).wait(views=False)
    """
    assert python(code) == "[]"
