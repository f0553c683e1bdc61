"""The explorer, driven from Python. `test_browser.py` drives it in JupyterLab."""

import gc

import numpy as np
import pytest

import workbench as wb
from tests.explorer.viewing import click, html_in, page, type_in
from tests.support import CHAIN, ENDLESS, ENDLESS_GROUPS, chain, device, glsl, kernel, source, until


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


def test_the_newest_change_wins_and_stale_work_is_dropped(undrawn, explorer):
    for rounds in range(300, 320):
        explorer.controls["ROUNDS"].value = rounds
    explorer.controls["local_size_x"].value = 32
    explorer.controls["half_"].value = 0.25
    explorer.controls["profiler.max_samples"].value = 3
    explorer.wait()
    assert (explorer.shader.defines["ROUNDS"], explorer.shader.local_size[0]) == (319, 32)
    assert explorer.frame["samples"][0] == 3
    assert explorer.statistics["registers"][0] > 0
    assert len(explorer.history) < 5


def test_an_error_stands_beside_the_last_good_result_and_attempts_restore(explorer):
    good = explorer.measurement
    explorer.controls["source"].value = source(CHAIN.replace("1.0;", "<b>;"))
    explorer.wait()
    assert isinstance(explorer.error, wb.CompileError)
    assert "&lt;b&gt;" in explorer._messages.value
    assert explorer.measurement is good
    explorer.controls["source"].value = source(
        CHAIN.replace("1.0;", "1.0 + float(gl_GlobalInvocationID.x / 4000);")
    )
    explorer.wait()
    assert "96 of 4,096 elements differ" in page(explorer, "Outputs")
    assert f"attempt {len(explorer.history)}, which failed" in page(explorer, "Outputs")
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
        assert word in page(explorer, explorer._tabs.titles[index])
    explorer.pin()
    assert "worse" not in page(explorer, "Statistics")
    assert "registers" in explorer._repr_mimebundle_()["text/html"]


def test_the_exported_python_reproduces_the_state(undrawn, explorer, tmp_path):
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


def test_an_operator_explores_itself(undrawn):
    op = wb.registry.operator("sum")
    view = wb.explore(op, op.sample(n=5000), choices={"LOADS": [1, 2]})
    view.controls["LOADS"].value = 2
    view.wait()
    assert view.measurement.checked
    assert view.shader.defines["LOADS"] == 2


def test_the_mismatch_map_uses_the_tolerance_of_what_the_shader_stores():
    shader = glsl(
        """layout(binding = 0) writeonly buffer Y { float16_t y[]; };
        void main() { uint i = gl_GlobalInvocationID.x; y[i] = float16_t(i < 4 ? 9.0 : 0.1); }""",
        "EXT_shader_16bit_storage",
    )
    explorer = wb.explore(shader, {"y": np.zeros(64, np.float32)}, size=64, expect={"y": 0.1})
    explorer.wait()
    assert ": 4 of 64 elements differ" in str(explorer.error)
    assert ">4 of 64 elements differ" in page(explorer, "Outputs")


SCALED = """
#ifndef TILE
#define TILE 16
#endif
layout(local_size_x = TILE) in;
layout(constant_id = 1) const float GAIN = 1;
layout(binding = 0) writeonly buffer Y { float y[]; };
layout(push_constant) uniform P { float a; uint n; };
void main() { y[gl_GlobalInvocationID.x] = GAIN * a + float(n) + float(TILE / 32); }
"""


@pytest.fixture
def scaled(undrawn):
    view = wb.explore(glsl(SCALED), {"y": np.zeros(64, "f4"), "a": 1, "n": 0}, 64, targets=())
    view.wait(views=False)
    yield view
    view.close()


def output(view):
    assert view.error is None
    return view._session.log.good.outputs["y"][0]


def is_marked(view, key):
    return any(
        "wb-set" in each.box._dom_classes and each.widget is view.controls[key]
        for each in view._controls._controls.values()
    )


def test_an_attempt_holds_its_whole_state(scaled):
    type_in(scaled, "source", source(SCALED.replace("TILE 16", "TILE 8")))
    assert (scaled.controls["TILE"].value, is_marked(scaled, "TILE")) == (8, False)
    type_in(scaled, "TILE", "16")
    assert "TILE=16 overrides the source&#39;s 8" in scaled._messages.value
    for attempt, tile, by_hand in [(1, 16, False), (3, 16, True), (2, 8, False), (3, 16, True)]:
        scaled.restore(attempt)
        scaled.wait(views=False)
        assert scaled.shader.local_size[0] == scaled.controls["TILE"].value == tile
        assert is_marked(scaled, "TILE") == by_hand
    click(scaled._controls.strip.children[0], "↺")
    scaled.wait(views=False)
    assert scaled.shader.local_size[0] == scaled.controls["TILE"].value == 8


def test_a_field_follows_the_shader_s_type_and_a_define_takes_any_text(scaled):
    type_in(scaled, "a", "0.")
    assert scaled.controls["a"].get_state("value") == {"value": "0."}
    type_in(scaled, "a", "0.5")
    type_in(scaled, "GAIN", "2.5e-1")
    type_in(scaled, "n", "0x10")
    assert output(scaled) == 16.125
    for text in ("0.5", "-1", "1,5", "ten", "", "010"):
        type_in(scaled, "n", text)
        assert isinstance(scaled.error, wb.ArgumentError), text
    scaled.reset()
    type_in(scaled, "TILE", "(4 * 8)")
    assert (scaled.shader.local_size[0], output(scaled)) == (32, 2)
    type_in(scaled, "TILE", "8")
    type_in(scaled, "TILE", "8.0")
    assert isinstance(scaled.error, wb.CompileError)


def test_a_setting_that_the_source_has_lost_is_refused_and_can_be_reset(scaled):
    type_in(scaled, "GAIN", "3")
    type_in(scaled, "source", source(SCALED.replace("layout(constant_id = 1) ", "")))
    assert "'GAIN' is no define" in str(scaled.error)
    assert is_marked(scaled, "GAIN")
    scaled.reset()
    scaled.wait(views=False)
    assert output(scaled) == 1 and "GAIN" not in scaled.controls


def test_options_of_the_call_hold_for_later_edits(undrawn):
    with wb.option_context("profiler", "max_samples", 3):
        view = wb.explore(*chain(), 4096, targets=())
    type_in(view, "ROUNDS", "50")
    assert "'profiler.max_samples': 3" in view.python()
    assert len(view.measurement.samples_us) == view.controls["profiler.max_samples"].value == 3
    view.close()


def test_the_gutter_adds_up_the_edited_shader_s_dispatches_and_no_other_s():
    declared = "layout(binding = 0) buffer Y { float y[]; };"
    edited, other = kernel(declared, "y[i] += 1;"), kernel(declared, "y[i] *= 2;")
    args = {"y": np.zeros(128, "f4")}
    sequence = wb.Sequence([wb.Step(each, args, size=128) for each in (edited, other, edited)])
    view = wb.explore(sequence, targets=[])
    view.wait()
    assert {each["executions"] for each in view._editor.marks[""]["lines"]} == {256}
    view.close()


def test_the_gutter_has_costs_executions_and_findings_even_of_a_wrong_answer(radv):
    shader = kernel(
        "shared float s[64]; layout(binding = 0) writeonly buffer Y { float y[]; };",
        "s[i % 64] = float(i);\ny[i] = s[63 - i % 64];",
    )
    view = wb.explore(shader, {"y": np.zeros(128, "f4")}, 128, expect={"y": -1}, targets=radv)
    view.wait()
    assert isinstance(view.error, wb.WrongAnswerError)
    assert view.statistics["registers"][0] == view.history["registers"][0] > 0
    assert "ds_write" in page(view, "Assembly") and "registers" in page(view, "Statistics")
    lines = {each["line"]: each for each in view._editor.marks[""]["lines"]}
    costs = shader.inspect(radv).lines.set_index("line")
    for line in (6, 7):
        assert lines[line]["instructions"] == costs["instructions"][line] > 0
        assert lines[line]["live"] == costs["live_registers"][line]
        assert lines[line]["executions"] == 128
        assert any("race" in each for each in lines[line]["findings"])
    for shown, store in [(radv, "ds_write"), ("SPIR-V", "OpConvertUToF")]:
        view._editor.shown = shown
        view.wait()
        listing = view._editor.listing
        rows = zip(listing["text"].split("\n"), listing["places"], strict=True)
        assert [place for text, place in rows if store in text] == [("", 6)]
    view.close()


def test_errors_are_marked_on_their_lines_unless_a_pass_has_moved_those():
    text = source("void main() {\nint a = 1;\nint b = 2;\n}")
    for passes, marked in [([], [3]), ([lambda s: s.replace("void", "\nvoid")], [])]:
        view = wb.explore(wb.compile(text, passes=passes), targets=())
        type_in(view, "source", text.replace("1", "oops"))
        view.wait()
        assert [e["line"] for e in view._editor.marks[""]["lines"] if e["errors"]] == marked
        view.close()


def test_stop_and_a_newer_edit_end_an_endless_attempt_and_lose_no_buffer(lavapipe):
    gc.collect()  # A buffer of another test's, whose address was taken, would keep it running.
    other = wb.buffer(np.zeros(64, "f4"))
    kernel("layout(binding = 0) buffer Y { float y[]; };", "y[i] = 7;").run({"y": other}, 64)
    view = wb.explore(glsl(ENDLESS), {"v": np.zeros(1, "u4")}, groups=ENDLESS_GROUPS, targets=())
    assert not view.wait(1.5)
    with pytest.raises(wb.ArgumentError, match="no result yet"):
        view.pin()
    assert "Working" in view._heading.value
    view.stop()
    assert view.wait(120) and list(view.history["status"]) == ["stopped"]
    view.restore(1)
    assert not view.wait(1.5)
    type_in(view, "source", source(ENDLESS.replace("atomicAdd(v[0], 1u)", "v[0] = oops")))
    assert isinstance(view.error, wb.CompileError)
    assert "timed_out" not in list(view.history["status"])
    assert list(other.numpy()) == [7] * 64
    view.close()


def test_the_verdict_is_paired_unless_the_problem_differs(undrawn, explorer, tmp_path):
    type_in(explorer, "ROUNDS", "800")
    explorer.wait()
    assert "slower" in explorer._heading.value and ">paired<" in explorer._heading.value
    text = explorer.report(tmp_path / "r.md").read_text()
    for said in ("Slower:", "The ratio is paired", "float32, 4096", "64 × 1 × 1 workgroups"):
        assert said in text
    assert "ROUNDS=800" in text and "Cost by line" in text and "fastest was attempt 1" in text
    type_in(explorer, "half_", "0.25")
    explorer.wait()
    assert "but with another half_" in explorer._heading.value
    assert "separate runs" in explorer._heading.value


def test_any_two_attempts_are_compared(explorer, radv):
    type_in(explorer, "source", source(CHAIN.replace("1.0;", "oops;")))
    type_in(explorer, "ROUNDS", "3")
    type_in(explorer, "source", source(CHAIN))
    assert (
        "+    for (int i = 0; i < ROUNDS; i++) x = x * half_ + oops;" in explorer.diff(1, 2).source
    )
    diff = explorer.diff(1, 4)
    rows = diff.frame.set_index("what")
    assert (diff.source, rows["after"]["ROUNDS"], rows["after"]["status"]) == (
        "",
        3,
        "wrong_answer",
    )
    assert rows["change"][f"instructions on {radv}"] == "better"
    assert diff.targets[radv].assembly


def test_export_asks_first_and_any_fault_shows(explorer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path, explorer._path.value = tmp_path / "~report.html", "~report.html"
    path.write_text("mine")
    click(explorer, "Export report")
    assert "exists" in html_in(explorer._prompt) and path.read_text() == "mine"
    click(explorer._prompt, "Overwrite")
    assert "Wrote" in html_in(explorer._prompt) and "Attempt 1" in path.read_text()
    type_in(explorer, "ROUNDS", "oops")
    assert "the status compile_error" in explorer.report("r.md").read_text()
    explorer._path.value = "a\0.html"
    click(explorer, "Export report")
    assert "wb-error" in html_in(explorer._prompt)


def reproduced(view, **variables):
    view.wait(views=False)
    assert view.error is None
    exec(view.python(), variables)
    measurement = variables["measurement"]
    for key in ("spirv_sha256", "shapes", "values", "launch"):
        assert measurement.provenance[key] == view.measurement.provenance[key]
    assert measurement.checked
    view.close()


@pytest.mark.parametrize(
    "expect",
    [
        lambda half_: {"result": 1 / (1 - half_)},
        lambda config: {"result": 1 / (1 - config.half_)},
        lambda **config: {"result": 1 / (1 - config["half_"])},
    ],
)
def test_the_script_calls_an_expect_that_is_a_function(undrawn, expect):
    def untouched(module):
        return module

    shader, args = glsl(CHAIN, passes=[wb.spirv_pass(untouched)]), chain()[1]
    view = wb.explore(shader, args, 4096, expect=expect, targets=())
    view.controls["half_"].value = 0.25
    reproduced(view, args=args, expect=expect, untouched=untouched)


def test_the_script_of_an_operator_takes_the_user_s_inputs(undrawn):
    op = wb.registry.operator("sum")
    args = op.sample(n=5000)
    reproduced(wb.explore(op, args, targets=()), args=args)
    reproduced(wb.explore(op, args, rtol=0.1, targets=()), args=args)
    swept = op.sweep({"LOADS": [2], "n": [3000]})
    reproduced(wb.explore_sweep(swept).open_row(0))


def test_a_script_goes_when_it_is_stale(scaled):
    click(scaled, "Show Python")
    assert "data-copy" in html_in(scaled._script)
    scaled.controls["a"].value = 2
    until(lambda: "data-copy" not in html_in(scaled._script))
    assert scaled._script.layout.display == "none"


def test_failed_attempts_hold_no_memory(undrawn):
    view = wb.explore(glsl(SCALED), {"y": np.zeros(64, "f4"), "a": 1, "n": 0}, 64, expect={"y": -1})
    counts = []
    for value in range(2, 8):
        type_in(view, "a", str(value))
        view.wait()
        gc.collect()
        counts.append(device().census())
    assert counts[-1] == counts[1]
    assert [each.error.outputs is None for each in view._session.log.attempts.values()][-3:] == [
        True,
        True,
        False,
    ]
    view.close()


def test_a_closed_explorer_refuses_changes(scaled):
    scaled.close()
    scaled.controls["a"].value = 3
    with pytest.raises(wb.ArgumentError, match="closed"):
        scaled.wait()
