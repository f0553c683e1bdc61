"""What keeps the quick tests free of drivers."""

import pytest

import workbench as wb
from tests.quick import without_drivers
from tests.support import glsl, python

EMPTY = "void main() {}"


@pytest.mark.quick
def test_a_quick_test_that_runs_a_shader_fails():
    with pytest.raises(pytest.fail.Exception, match="reached for a driver"):
        glsl(EMPTY).run({}, groups=1)


def test_a_device_that_is_open_already_is_out_of_reach_too(lavapipe, saxpy, args, expect):
    saxpy.run(args, size=1000)
    with without_drivers(), pytest.raises(pytest.fail.Exception, match="reached for a driver"):
        saxpy.run(args, size=1000)
    assert saxpy.run(args, size=1000)["y"] == pytest.approx(expect["y"])


def test_a_program_that_a_quick_test_starts_finds_no_device():
    assert len(wb.devices())
    with without_drivers():
        assert python("import workbench as wb; print(len(wb.devices()))") == "0"
