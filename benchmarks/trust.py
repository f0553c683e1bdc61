"""Whether the numbers repeat, and whether verdicts are right."""

import random
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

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
    shader, args, size = kernel_lasting(105)
    command = ["-m", __name__, str(args["rounds"])]
    medians = np.array([in_fresh_process(*command) for _ in range(10)])
    for name, column in zip(("arithmetic", "saxpy"), medians.T, strict=True):
        spread = 100 * float(np.ptp(column) / np.median(column))
        note = f"at {np.median(column):.0f} µs"
        yield Figure(f"range of ten processes' medians, {name}", spread, "%", at_most=1, note=note)

    def trials(rounds: int) -> Any:
        other = wb.Step(shader, args | {"rounds": rounds}, size=size)
        rows = (
            wb.compare({"a": shader, "b": other}, args, size=size).frame.iloc[1]
            for _ in range(_TRIALS)
        )
        return [(row["verdict"], row["ratio"]) for row in rows]

    false = sum(verdict in ("faster", "slower") for verdict, _ in trials(args["rounds"]))
    yield Figure(f"false winners against itself, of {_TRIALS}", false, at_most=5)
    # A little over 3%, for the fixed cost of a dispatch.
    found = trials(round(args["rounds"] * 1.031))
    note = f"median ratio {np.median([ratio for _, ratio in found]):.4f}"
    slower = sum(verdict == "slower" for verdict, _ in found)
    yield Figure(f"3% differences found, of {_TRIALS}", slower, at_least=95, note=note)


if __name__ == "__main__":
    chain, given, count = _kernel(int(sys.argv[1]))
    saxpy = wb.registry.operators["saxpy"].profile()
    print([chain.profile(given, size=count, expect={"result": 2.0}).median_us, saxpy.median_us])
