"""Sanitizing captures: the command, and modules that other compilers made."""

import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from tests.captures.capturing import X, Y, edited, kept, unvalidated, with_offsets_twice
from tests.captures.forging import entries_of, written
from tests.programs import HERE
from tests.support import slow
from workbench.khronos.spirv import Op
from workbench.shader.building import rebuilt
from workbench.spirv.module import instructions
from workbench.spirv.patching import assembled


def with_damaged(capture, path, *indices):
    """A copy of the capture in which the records of these dispatches cannot be read."""
    spoilt = {f"dispatches/{index}.json": b"{}" for index in indices}
    return written(path, entries_of(capture.path) | spoilt)


def test_a_dispatch_that_cannot_be_sanitized_is_listed_and_the_rest_go_on(cli, record, tmp_path):
    path = with_damaged(record("plain variants"), tmp_path / "damaged.wbc", 0)
    status, said = cli("sanitize", path, "--report", "r.json")
    assert status == 0 and said.count("no findings") == 2 and "but not all was checked" in said
    (note,) = json.loads((tmp_path / "r.json").read_text())["conclusion"]["notes"]
    assert note.startswith("Dispatch 0 of plain is unchecked.") and "damaged" in note
    assert note in said
    assert cli("sanitize", path, "--strict")[0] == 1


def test_a_capture_of_which_nothing_could_be_sanitized_does_not_pass(cli, record, tmp_path):
    path = with_damaged(record("plain"), tmp_path / "damaged.wbc", 0)
    for report in ("r.md", "r.csv", "r.html"):
        status, said = cli("sanitize", path, "--report", report)
        assert status == 2 and "Passed" not in said and "no dispatch could be sanitized" in said
        assert "Dispatch 0 of plain is unchecked" in (tmp_path / report).read_text()


def wgpu_kernels(folder, *words):
    command = [sys.executable, HERE / "wgpu_kernels.py", *words]
    capture = wb.capture(command, folder / "wgpu.wbc", env=unvalidated(), timeout_s=300)
    assert capture.warnings == [], capture.stderr
    return capture


@pytest.fixture(scope="module")
def wgpu(tmp_path_factory):
    return wgpu_kernels(tmp_path_factory.mktemp("wgpu"))


@pytest.mark.parametrize(
    "name",
    [
        "argmax",
        "compact",
        *(
            pytest.param(e, marks=slow)
            for e in ("matmul", "histogram", "median", "scan", "box_filter")
        ),
    ],
)
def test_a_sound_wgpu_shader_is_replayed_sanitized_and_traced(wgpu, name):
    dispatch = wgpu[name]
    assert dispatch.profile().checked
    result = dispatch.sanitize()
    assert result.sound and not result.unchecked
    if name != "compact":  # Its order is free.
        for key, wanted in dispatch.expect.items():
            np.testing.assert_allclose(result.outputs[key], wanted, rtol=1e-5)
    assert len(dispatch.trace().frame)


def test_a_wgpu_shader_with_a_local_array_can_have_another_local_size(wgpu):
    swept = wb.sweep(wgpu["median"], {"local_size_x": [32]}, progress=False)
    assert list(swept.frame["status"]) == ["ok"]


@slow
def test_the_faults_of_wgpu_shaders_are_found_at_their_lines(tmp_path):
    found = {
        dispatch.shader.name: set(
            dispatch.sanitize(robust=False)
            .frame[["kind", "variable", "line"]]
            .itertuples(False, None)
        )
        for dispatch in kept(wgpu_kernels(tmp_path, "faulty", "debug"))
    }
    assert found["matmul"] == {("race", "tile_a", 24), ("race", "tile_b", 25)}
    assert found["histogram"] == {("uninitialized", "counts", 16), ("uninitialized", "counts", 19)}
    assert found["argmax"] == {("race", "bests", 17), ("race", "bests", 22)}
    assert found["median"] == {("out_of_bounds", "y", 24)}
    assert found["scan"] == {("race", "rows", 10)}
    assert found["box_filter"] == {("race", "tile", 11)}
    assert ("race", "start", 16) in found["compact"]


def test_a_module_that_a_user_loads_is_still_refused(wgpu, tmp_path):
    (tmp_path / "argmax.spv").write_bytes(wgpu["argmax"].shader.spirv)
    with pytest.raises(wb.SpirvError, match="10684"):
        wb.load(tmp_path / "argmax.spv")


def without_interface(module):
    """It breaks a rule that the validator checks after that of explicit layouts."""
    return assembled(
        module, ((op, w[:-1] if op == Op.EntryPoint else w) for op, w in instructions(module))
    )


def with_a_mistyped_sum(module):
    return assembled(
        module, ((Op.FAdd if op == Op.IAdd else op, w) for op, w in instructions(module))
    )


@pytest.mark.parametrize(
    ("fault", "said"), [(without_interface, "interface"), (with_a_mistyped_sum, "FAdd")]
)
def test_a_fault_that_a_pass_adds_to_an_invalid_module_is_caught(wgpu, fault, said):
    shader = wgpu["argmax"].shader
    recipe = shader.recipe
    with pytest.raises(wb.SpirvError, match=said):
        rebuilt(shader, replace(recipe, passes=(wb.spirv_pass(fault), *recipe.passes)))


def test_any_rule_that_the_captured_module_breaks_is_excused(subject, tmp_path):
    talking = edited(
        "axpy",
        *("450", "450\n#extension GL_EXT_debug_printf : require"),
        *("if (i < n)", 'if (i == 3) debugPrintfEXT("x is %.0f", x[i]);\n    if (i < n)'),
    )
    invalid = with_offsets_twice(talking.spirv)
    with pytest.raises(wb.SpirvError, match="Offset multiple times"):
        wb.compile(invalid)
    shaders = shutil.copytree(subject[1], tmp_path / "shaders")
    (shaders / "axpy.spv").write_bytes(invalid)
    dispatch = wb.capture([subject[0], shaders, "plain"], tmp_path / "a.wbc", env=unvalidated())[0]
    outputs = dispatch.run()
    assert "x is 4" in str(outputs.printed)
    assert dispatch.sanitize().sound and len(dispatch.trace().frame)
    for size in range(2, 14):  # The validation layer counts its messages, and is told not to.
        resized = dispatch.with_shader(dispatch.shader.specialize(local_size=size))
        assert resized.profile().checked
    np.testing.assert_array_equal(outputs[0, 1], 2 * Y + X)


@pytest.mark.parametrize(
    ("initializer", "clearing"),
    [(" = {}", ""), ("", "if (i == 0) counts = uint[4](0, 0, 0, 0); barrier();")],
    ids=["by an initializer", "by one invocation"],
)
def test_both_of_nagas_ways_to_clear_shared_memory_raise_no_alarm(initializer, clearing):
    shader = wb.compile(f"""#version 450
        #extension GL_EXT_null_initializer : require
        layout(local_size_x = 8) in;
        layout(binding = 0) buffer Y {{ uint y[]; }};
        shared uint counts[4]{initializer};
        void main() {{
            uint i = gl_LocalInvocationIndex;
            {clearing}
            atomicAdd(counts[min(i, 3)], 1);
            barrier();
            y[i] = counts[min(i, 3)];
        }}""")
    result = shader.sanitize({"y": np.zeros(8, np.uint32)}, size=8)
    assert result.sound and list(result.outputs["y"]) == [1, 1, 1, 5, 5, 5, 5, 5]
