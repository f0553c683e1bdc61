"""Instrumented code is unrolled for a GPU. Here it is for lavapipe too, and must do the same."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support import glsl
from workbench.khronos.spirv import Op
from workbench.spirv.module import instructions
from workbench.workload.instrumented.runners import Runner

pytestmark = pytest.mark.usefixtures("lavapipe")

HEAD = """layout(local_size_x = 4) in; layout(binding = 0) buffer Y { uint y[]; };
layout(constant_id = 0) const int N = 3;
void main() { uint l = gl_LocalInvocationID.x; precise uint sum = l, s[3] = uint[](1, 2, 3);"""
GROWN = "y[4 + l] = s[sum % 3];"
"""Where a loop has a $, it gets code that is checked, and indexes a local array."""
LOOPS = {
    "nested": ("U (uint a = 0; a < 3; a++) U (int b = 4; b >= 0; b -= 2) { $ sum = sum * 3 + a + b; }", 0),
    "constant": ("U (int a = -1; a <= N; a++) { $ sum = sum * 3 + a; }", 0),
    "continue": ("U (uint a = 0; a < 5; a++) { $ if (a == l) continue; sum = sum * 3 + a; }", 0),
    "return": ("U (uint a = 0; a < 3; a++) { $ y[l] = ++sum; if (a == l) return; }", 0),
    "switch": ("U (uint a = 0; a < 4; a++) switch (a + l) { case 1: sum *= 7; case 3: $ sum++; }", 0),
    "after": ("uint a; U (a = 0; a < 5; a += 2) { $ sum += a; } sum *= a;", 0),
    "overrun": ("U (uint a = 0; a < 4; a++) sum += s[a];", 0),
    "around a rolled one": ("U (uint a = 0; a < 3; a++) for (uint b = 0; b < l; b++) { $ sum += a; }", 3),
    "no turn": ("U (uint a = 5; a < 5; a++) { $ sum = 99; }", 1),
    "has not grown": ("U (uint a = 0; a < 3; a++) sum += s[a];", 1),
    "no local array": ("U (uint a = 0; a < 3; a++) y[4 + l] += a;", 1),
    "break": ("U (uint a = 0; a < 5; a++) { $ if (a == l) break; sum = sum * 3 + a; }", 1),
    "changed inside": ("U (uint a = 0; a < 9; a++) { $ sum = sum * 3 + a; a += l; }", 1),
    "from a variable": ("U (uint a = l; a < 5; a++) { $ sum = sum * 3 + a; }", 1),
    "wraps": ("U (uint a = 2; a < 3; a--) { $ sum = sum * 3 + a; }", 1),
}  # fmt: skip


def back_edges(spirv):
    """The branches that always go back to a loop's start."""
    labels, count = set(), 0
    for op, words in instructions(spirv):
        labels |= {words[0]} if op == Op.Label else set()
        count += op == Op.Branch and words[0] in labels
    return count


@pytest.mark.parametrize("name", LOOPS)
def test_an_unrolled_loop_does_what_the_rolled_one_does(name, monkeypatch):
    loop, stay_rolled = LOOPS[name]
    text = HEAD + loop.replace("U (", "[[unroll]] for (").replace("$", GROWN) + "y[l] = sum; }"
    made = glsl(text, "EXT_control_flow_attributes").specialize({"N": 5})
    args, kernels, prepare, launch = {"y": np.zeros(8, "u4")}, [], Runner.prepare, Runner._launch
    rolled = made.sanitize(args, size=4)
    monkeypatch.setattr(Runner, "_launch", lambda runner: replace(launch(runner), on_cpu=False))
    monkeypatch.setattr(
        Runner, "prepare", lambda runner, k, t: kernels.append(k) or prepare(runner, k, t)
    )

    found = made.sanitize(args, size=4)

    assert back_edges(kernels[-1].spirv) == stay_rolled
    assert found.frame.equals(rolled.frame) and found.sound == (name != "overrun")
    assert list(found.outputs["y"]) == list(rolled.outputs["y"])
