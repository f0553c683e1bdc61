"""Whether the numbers repeat, and whether verdicts are right."""

import random
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.figures import Figure, in_fresh_process

_TRIALS = 100
_SIZE = 1 << 19
# The chain converges to 2 whatever its length, so longer ones give the same output.
_SOURCE = """#version 450
#ifndef SALT
#define SALT 0
#endif
layout(local_size_x = 256) in;
layout(binding = 0) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Work { uint rounds; float factor; };
void main() {
    float x = float((gl_GlobalInvocationID.x ^ SALT) & 1023u);
    for (uint i = 0; i < rounds; i++) x = x * factor + 1.0;
    result[gl_GlobalInvocationID.x] = x;
}
"""


def fresh_salt() -> int:
    return random.randrange(1 << 30)


def _kernel(rounds: int) -> tuple[wb.Shader, dict[str, Any], int]:
    args = {"result": wb.buffer(np.zeros(_SIZE, np.float32)), "rounds": rounds, "factor": 0.5}
    return wb.compile(_SOURCE, name="chain"), args, _SIZE


def kernel_lasting(microseconds: float) -> tuple[wb.Shader, dict[str, Any], int]:
    """A shader, its arguments and its size, tuned to take about this long."""
    shader, args, size = _kernel(1000)
    for _ in range(4):
        scale = microseconds / shader.profile(args, size=size).median_us
        args["rounds"] = max(round(args["rounds"] * scale), 64)
    return shader, args, size


def measure(_: Namespace) -> Iterator[Figure]:
    shader, args, _size = kernel_lasting(105)
    command = ["-m", __name__, str(args["rounds"])]
    medians = np.array([in_fresh_process(*command) for _ in range(10)])
    for name, column in zip(("arithmetic", "saxpy"), medians.T, strict=True):
        spread = 100 * float(np.ptp(column) / np.median(column))
        note = f"at {np.median(column):.0f} µs"
        yield Figure(f"range of ten processes' medians, {name}", spread, "%", at_most=1, note=note)

    false = _winners(_trials(shader, args, args["rounds"]))
    yield Figure(f"false winners against itself, of {_TRIALS}", false, at_most=5)
    # A little over 3%, for the fixed cost of a dispatch.
    found = _trials(shader, args, round(args["rounds"] * 1.031))
    note = f"median ratio {found['ratio'].median():.4f}"
    slower = int((found["verdict"] == "slower").sum())
    yield Figure(f"3% differences found, of {_TRIALS}", slower, at_least=95, note=note)


def small_differences(_: Namespace) -> Iterator[Figure]:
    for microseconds in (20, 100, 500):
        shader, args, _size = kernel_lasting(microseconds)
        rounds, ratio = _one_percent_longer(shader, args)
        with wb.option_context(profiler={"tie_margin": 0.005}):
            found, same = (_trials(shader, args, each) for each in (rounds, args["rounds"]))
        at = f"at {same['median_us'].median():.0f} µs, of {_TRIALS}"
        slower, note = int((found["verdict"] == "slower").sum()), f"true ratio {ratio:.4f}"
        yield Figure(f"1% differences found {at}", slower, at_least=90, note=note)
        yield Figure(f"false winners {at}", _winners(same), at_most=1)


def _compared(shader: wb.Shader, args: dict[str, Any], rounds: int) -> Any:
    """The row of the chain with these rounds, against the one with those of `args`."""
    other = wb.Step(shader, args | {"rounds": rounds}, size=_SIZE)
    return wb.compare({"a": shader, "b": other}, args, size=_SIZE).frame.iloc[1]


def _trials(shader: wb.Shader, args: dict[str, Any], rounds: int) -> Any:
    return pd.DataFrame([_compared(shader, args, rounds) for _ in range(_TRIALS)])


def _winners(trials: Any) -> int:
    return int(trials["verdict"].isin(["faster", "slower"]).sum())


def _one_percent_longer(shader: wb.Shader, args: dict[str, Any]) -> tuple[int, float]:
    """The rounds that come nearest to that over many samples, and their ratio."""
    tried = {round(args["rounds"] * (1 + extra)) for extra in np.linspace(0.008, 0.014, 7)}
    with wb.option_context(profiler={"min_samples": 2000, "max_time_s": 0.1}):
        ratios = {rounds: float(_compared(shader, args, rounds)["ratio"]) for rounds in tried}
    return min(ratios.items(), key=lambda pair: abs(pair[1] - 1.01))


if __name__ == "__main__":
    chain, given, count = _kernel(int(sys.argv[1]))
    saxpy = wb.registry.operators["saxpy"].profile()
    print([chain.profile(given, size=count, expect={"result": 2.0}).median_us, saxpy.median_us])
