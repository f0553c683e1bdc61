"""The explorer's gutter."""

import numpy as np

import workbench as wb
from tests.support import XY, kernel


def test_costs_are_those_of_the_target_whose_assembly_is_shown(radv, adreno):
    shader, costs = kernel(XY, "y[i] = x[i] / x[i + 1];"), {}
    view = wb.explore(shader, targets=[radv, "amd-gfx1201", adreno])
    try:
        for shown in (radv, "amd-gfx1201", adreno, "SPIR-V"):
            view.wait()
            view._editor.shown = shown
            view.wait()
            marks = view._editor.marks[""]["lines"]
            costs[shown] = sum(each.get("instructions", 0) for each in marks)
    finally:
        view.close()
    for name in (radv, "amd-gfx1201"):
        assert costs[name] == shader.inspect(name).lines.dropna(subset="line")["instructions"].sum()
    assert costs[adreno] == costs["SPIR-V"] == 0


def test_findings_between_workgroups_and_in_values_are_marked(lavapipe):
    shader = kernel(XY, "float p = pow(x[i] - 9, 3.0);\ny[i % 64] = p + i;")
    view = wb.explore(
        shader, {"x": np.arange(128, dtype="f4"), "y": np.zeros(64, "f4")}, 128, targets=[]
    )
    try:
        view.wait()
        marks = {e["line"]: e.get("findings", []) for e in view._editor.marks[""]["lines"]}
    finally:
        view.close()
    kinds = [{each.partition(":")[0] for each in marks[line]} for line in (6, 7)]
    assert kinds == [{"undefined"}, {"race", "undefined"}]
