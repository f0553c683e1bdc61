"""The explorer's gutter."""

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
