import numpy as np
import pytest

import workbench as wb
from tests.support import chain, glsl

LOOP = """
layout(binding = 0) buffer V { uint v[]; };
void main() { [[unroll]] for (uint i = 0; i < 4; i++) v[0] += STEP; }
"""


@wb.source_pass(provides="stepped")
def step(text):
    return text.replace("STEP", "2u")


def build(*passes):
    return glsl(LOOP, "EXT_control_flow_attributes", passes=passes, optimize="none")


def test_the_trace_gives_time_count_and_diff_and_a_pass_may_repeat():
    shader = build(
        step, "ssa-rewrite", "loop-unroll", "eliminate-dead-code-aggressive", "ssa-rewrite"
    )
    assert shader.run({"v": [0]}, groups=1)["v"][0] == 8
    trace = shader.pass_trace
    assert list(trace["pass"][:5]) == ["expand", "step", "compile", "optimize", "ssa-rewrite"]
    assert list(trace["pass"][-2:]) == ["ssa-rewrite", "validate"]
    assert (trace["time_ms"] > 0).all()
    assert (
        "+void main() { [[unroll]] for (uint i = 0; i < 4; i++) v[0] += 2u; }" in trace["diff"][1]
    )
    assert trace["instructions"][5] > trace["instructions"][4]
    assert any(line[0] == "-" and "OpLoopMerge" in line for line in trace["diff"][5].splitlines())


NAMED = wb.spirv_pass("strip-reflect", requires="names")
AFTER_STEP = wb.source_pass(str.strip, requires="stepped")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("passes", "said"),
    [
        ([AFTER_STEP, step], "'strip' requires 'stepped'.* Put 'step' first"),
        ([step, NAMED], "'strip-reflect' requires 'names', but 'optimize' has invalidated it"),
        (["loop-unroll", step], r"'step' \(stage source\) cannot follow 'loop-unroll'"),
        (["expand", step, "compile", "optimize"], "without 'valid'"),
        (["compile", "validate"], "'compile' requires 'text'"),
        (["optimise"], "Did you mean 'optimize'"),
    ],
)
def test_a_bad_order_is_refused_before_anything_runs(passes, said):
    ran = []
    with pytest.raises(wb.PassOrderError, match=said):
        build(*[ran.append] * (passes[0] not in ("expand", "compile")), *passes)
    assert not ran


@pytest.mark.quick
def test_a_failing_pass_is_named():
    with pytest.raises(wb.CompileError, match=r"Pass 'no-such-pass' failed.*Unknown flag"):
        build(step, "no-such-pass")
    with pytest.raises(wb.CompileError, match="Pass 'len' must return text"):
        build(len)


def test_two_pipelines_compare_like_two_shaders():
    shader, args = chain()

    def with_rounds(count):
        def shorten(text):
            return text.replace("i < ROUNDS", f"i < {count}")

        return shader.configure({"passes": ["expand", shorten, "compile", "validate"]})

    slow = shader.configure({"ROUNDS": 2000})
    result = wb.compare({"default": slow, "short": with_rounds(50)}, args, size=4096)
    assert result.frame["verdict"][1] == "faster"
    assert result.measurements["short"].provenance["passes"] == [
        "expand",
        "shorten",
        "compile",
        "validate",
    ]
    with pytest.raises(wb.WrongAnswerError):
        wb.compare({"default": slow, "too short": with_rounds(2)}, args, size=4096)


def test_a_spirv_pass_may_be_a_function_and_add_a_binding(tmp_path):
    first = "layout(binding = 0) buffer A { uint a[]; };"
    other = glsl(first + "layout(binding = 1) buffer B { uint b[]; }; void main() { b[0] = a[0]; }")
    seen = []

    def swap(module):
        seen.append(module)
        return other.spirv

    shader = glsl(first + "void main() {}", passes=[wb.spirv_pass(swap)])
    assert list(shader.pass_trace["pass"]) == ["expand", "compile", "optimize", "swap", "validate"]
    assert seen == [glsl(first + "void main() {}").spirv]
    assert shader.run({"a": np.array([5], np.uint32), 1: np.zeros(1, np.uint32)}, size=1)[1] == 5
    with pytest.raises(wb.ArgumentError, match=r"as a \.spv file"):
        shader.save(tmp_path / "shader.comp")
    with pytest.raises(wb.SpirvError):
        glsl("void main() {}", passes=[wb.spirv_pass(lambda module: module[:-8])])
