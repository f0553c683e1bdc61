"""A function's blocks and loops."""

import pytest

from tests.support import glsl
from workbench.instrument.blocks import parsed
from workbench.khronos.spirv import Op
from workbench.spirv.source_map import SourceMap


@pytest.mark.parametrize("first", [0, 100])
def test_the_value_of_a_case_is_not_taken_for_a_label(first):
    cases = "".join(f"case {first + n}: " for n in range(100))
    made = glsl(
        f"""layout(binding = 0) buffer Y {{ int y[]; }};
        void main() {{ for (int k = 0; k < y[0]; k++) switch (y[k]) {{ {cases} y[k] = 1; }} }}"""
    )
    (routine,) = parsed(SourceMap(made.build.compiled, ()))[1].values()
    (switch,) = (each for each in routine.blocks.values() if each.exit.op == Op.Switch)
    assert len(set(routine.successors(switch))) == 2
    assert routine.entry not in routine.loops[0].inside
