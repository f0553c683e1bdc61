"""From times to a diagnosis. Here a program's time follows from the instructions that it has."""

import numpy as np
import pytest

import workbench as wb
from tests import counting
from tests.support import glsl
from workbench.device import quirks
from workbench.khronos.spirv import Op
from workbench.spirv.module import instructions

PRICES = {Op.FDiv: 600, Op.ControlBarrier: 200}
N = 16384
TEXT = """
layout(local_size_x = 256) in;
layout(binding = 0) buffer Y { float y[]; };
void main() {
    float value = y[gl_GlobalInvocationID.x];
    barrier();
    value = 4.0 / value;
    value = sqrt(value);
    y[gl_GlobalInvocationID.x] = value;
}"""
BARRIER, DIVISION, ROOT = 7, 8, 9


@pytest.fixture(autouse=True)
def _priced(monkeypatch, lavapipe):
    def turns_of(program):
        return 199 + sum(PRICES.get(op, 0) for op, _ in instructions(program.spirv))

    monkeypatch.setattr(counting, "turns_of", turns_of)


def ones():
    return {"y": np.ones(N, np.float32)}


def gains(found):
    return [(each.kind, each.line, round(each.gain_percent)) for each in found.faults]


def test_faults_are_ranked_by_gain_and_a_suspect_that_gains_nothing_is_none():
    stages, y = [], wb.buffer(ones()["y"])
    found = glsl(TEXT).diagnose({"y": y}, N, expect={"y": 2 * ones()["y"]}, progress=stages.append)
    assert gains(found) == [("arithmetic", DIVISION, 60), ("barriers", BARRIER, 20)]
    frame = found.frame
    assert (frame["gain_low_percent"] <= frame["gain_percent"]).all()
    assert (frame["gain_percent"] <= frame["gain_high_percent"]).all()
    assert frame["source"][0] == "value = 4.0 / value;"
    assert found.experiments.query(f"line == {ROOT}")["outcome"].tolist() == ["no gain"]
    assert (found.bound, found.counters, found.measurement.checked) == ("issue slots", None, True)
    assert {"Tracing", "Timing the experiments"} <= set(stages)
    assert (y.numpy() == 1).all()


def test_a_wrong_shader_is_not_diagnosed():
    with pytest.raises(wb.WrongAnswerError):
        glsl(TEXT).diagnose(ones(), N, expect={"y": ones()["y"]}, progress=False)


def test_in_a_sequence_a_gain_is_a_share_of_the_whole():
    y = wb.buffer(ones()["y"])
    plain = glsl(TEXT.replace("4.0 / value", "value").replace("barrier();", ""), name="plain")
    steps = [plain, *[glsl(TEXT, name="dividing")] * 2, plain, plain, plain, plain]
    sequence = wb.Sequence()
    for each in steps:
        sequence.add(each, {"y": y}, size=N)
    found = sequence.diagnose(progress=False)
    assert gains(found) == [("arithmetic", DIVISION, 40), ("barriers", BARRIER, 13)]
    assert set(found.frame["shader"]) == {"dividing"}
    assert found.remarks[0].startswith("The bound is that of dividing,")


def test_a_later_dispatch_is_examined_on_what_the_earlier_ones_left():
    """Only the numbers that the first step writes lead the second to its division."""
    y = wb.buffer(np.zeros(N, np.float32))
    head = "layout(local_size_x = 256) in; layout(binding = 0) buffer Y { float y[]; };"
    fill = glsl(head + "void main() { y[gl_GlobalInvocationID.x] += 1.0; }", name="fill")
    body = "uint i = gl_GlobalInvocationID.x; if (y[i] == 1.0) y[i] = 4.0 / y[i];"
    sequence = wb.Sequence().add(fill, {"y": y}, size=N)
    sequence.add(glsl(f"{head} void main() {{ {body} }}", name="divide"), {"y": y}, size=N)
    tried = sequence.diagnose(progress=False).experiments
    assert "a cheap operation for each division" in set(tried.query("shader == 'divide'")["change"])


def test_a_shader_as_quick_as_its_bytes_is_bound_by_memory(monkeypatch):
    def turns_of(program):
        is_probe = any(op == Op.Any for op, _ in instructions(program.spirv))
        return 799 if is_probe else 99  # It has an eighth of the workgroups.

    monkeypatch.setattr(counting, "turns_of", turns_of)
    found = glsl(TEXT).diagnose(ones(), N, progress=False)
    assert (found.bound, found.faults) == ("memory", ())
    assert f"the same {8 * N:,} bytes" in found.reason
    assert "latency" not in set(found.experiments["kind"])


def test_a_shader_as_quick_as_an_empty_launch_is_bound_by_that(monkeypatch):
    monkeypatch.setattr(counting, "turns_of", lambda _: 0)
    found = glsl(TEXT).diagnose(ones(), N, progress=False)
    assert (found.bound, found.faults) == ("launch", ())


def test_a_probe_that_is_slower_than_the_shader_is_no_ceiling(monkeypatch):
    def turns_of(program):
        return 9999 if any(op == Op.Any for op, _ in instructions(program.spirv)) else 99

    monkeypatch.setattr(counting, "turns_of", turns_of)
    assert "memory" not in glsl(TEXT).diagnose(ones(), N, progress=False).units


def test_one_cost_on_many_lines_is_one_finding():
    text = TEXT.replace("    barrier();\n", "    value = 3.0 / (value + 1.0);\n" * 7)
    (fault,) = glsl(text).diagnose(ones(), N, progress=False).faults
    assert (fault.kind, fault.line) == ("arithmetic", 7)
    assert fault.gain_percent == pytest.approx(100 * 8 * 600 / (8 * 600 + 200), abs=2)


def test_two_faults_on_one_line_are_not_added_up(monkeypatch):
    def turns_of(program):
        chains = (words for op, words in instructions(program.spirv) if op == Op.AtomicIAdd)
        return 99 + 450 * sum(words[2] in own_words(program) for words in chains)

    def own_words(program):
        """The pointers to a member of a block, which the experiment's array does not have."""
        return {
            w[1] for op, w in instructions(program.spirv) if op == Op.AccessChain and len(w) == 4
        }

    monkeypatch.setattr(counting, "turns_of", turns_of)
    shader = glsl("""
        layout(local_size_x = 256) in; layout(binding = 0) buffer Y { uint a; uint b; };
        void main() { atomicAdd(a, 1u); atomicAdd(b, 2u); }""")
    found = shader.diagnose({"a": 0, "b": 0}, N, progress=False)
    assert gains(found) == [("atomics", 4, 45)] * 2


def test_an_empty_launch_is_refused():
    with pytest.raises(wb.ArgumentError, match="starts no workgroups"):
        glsl(TEXT).diagnose(ones(), 0, progress=False)


def test_inputs_that_a_shader_restores_between_samples_give_the_same_diagnosis(monkeypatch):
    monkeypatch.setattr(quirks, "has_disturbing_copies", lambda _: True)
    found = glsl(TEXT).diagnose(ones(), N, progress=False)
    assert gains(found) == [("arithmetic", DIVISION, 60), ("barriers", BARRIER, 20)]
