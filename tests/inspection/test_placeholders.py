"""Constants left at defaults that empty a kernel."""

import pytest

import workbench as wb
from tests.support import glsl, source, write

DOT = """
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int K = 0;
layout(constant_id = 2) const float SCALE = 1.0;
layout(binding = 0) readonly buffer X { float x[]; }; layout(binding = 1) buffer Y { float y[]; };
void main() {
    float sum = 0.0;
    for (int k = 0; k < K; k++) sum += x[gl_GlobalInvocationID.x * K + k];
    y[gl_GlobalInvocationID.x] = SCALE * sum;
}
"""


def test_each_warning_ends_when_its_constant_is_set(radv):
    shader = glsl(DOT)
    size, emptied = shader.inspect(radv).warnings
    assert "local size is left at its default of 1" in size
    assert "the default K = 0, the compiler removes 1 of 1 loops and 1 of 1 loads" in emptied
    assert shader.specialize(local_size=64).inspect(radv).warnings == (emptied,)
    assert shader.specialize({"K": 8}).inspect(radv).warnings == (size,)
    assert shader.specialize({"K": 0}, local_size=1).inspect(radv).warnings == ()


def test_defaults_that_do_real_work_are_not_warned_of(radv):
    assert (
        glsl(DOT.replace("K = 0", "K = 8")).specialize(local_size=64).inspect(radv).warnings == ()
    )


def test_the_warning_shows_wherever_the_figures_do(radv, tmp_path):
    found, history = glsl(DOT).inspect(radv), wb.History(tmp_path / "h.sqlite")
    swept = wb.sweep(glsl(DOT), {"local_size_x": [64]}, target=radv)
    for result in (
        found,
        history[history.add(found)],
        wb.explain(found),
        wb.annotate(found),
        wb.inspect(glsl(DOT), radv),
        swept,
        wb.diff(glsl(DOT), glsl(DOT), radv),
    ):
        assert "K = 0" in repr(result)
        assert "K = 0" in result._repr_html_()
    for name in ("r.html", "r.md", "r.csv", "r.json"):
        for result in (found, swept):
            assert "the default K = 0" in wb.report(result, tmp_path / name).read_text()


def test_loops_that_a_default_of_one_leaves_to_run_once(radv):
    shader = glsl(DOT.replace("K = 0", "K = 1")).specialize(local_size=64)
    (warning,) = shader.inspect(radv).warnings
    assert "the loops hang on the default K = 1." in warning
    assert shader.specialize({"K": 1}).inspect(radv).warnings == ()


def test_a_library_s_survey_takes_constants(radv, saxpy, tmp_path, cli):
    write(tmp_path, {"lib/dot.comp": source(DOT), "lib/saxpy.comp": saxpy.source})
    library = wb.Registry().load_library(tmp_path / "lib")
    empty, real = (
        wb.inspect(library, radv, local_size=64, constants=given).frame.set_index("shader")
        for given in (None, {"K": 64})
    )
    assert list(empty["warning"] != "") == [True, False]
    assert list(real["warning"]) == ["", ""]
    assert real["instructions"]["dot"] > empty["instructions"]["dot"]
    with pytest.raises(wb.ArgumentError, match="Did you mean 'SCALE'"):
        wb.inspect(library, radv, constants={"SCLAE": 2.0})
    status, said = cli("inspect", "lib", "-t", radv, "--local-size", 64, "--constant", "K=64")
    assert (status, "Warning" in said) == (0, False)
