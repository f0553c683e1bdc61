"""What the agent costs: this machine's device, directly and through OpenSSH on loopback."""

import argparse
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import workbench as wb
from benchmarks.figures import Figure, in_fresh_process

_ROUND_TRIP_S = 0.02
_PROCESSES = 3
_KERNELS = {"saxpy": {"n": 1 << 22}, "softmax": {}, "transpose": {}, "matmul": {}}
_MEDIANS = """
import json, sys, workbench as wb
device, kernels = sys.argv[1], json.loads(sys.argv[2])
operators = {wb.registry.operator(name): sizes for name, sizes in kernels.items()}
found = [op.profile(**op.sample(**sizes), device=device) for op, sizes in operators.items()]
print(json.dumps([each.median_us for each in found]))
"""
_PROFILES = """
import json, sys, numpy as np, workbench as wb
from benchmarks.figures import median_seconds, seconds
shader, device = wb.registry["workbench/saxpy"], sys.argv[1]
def profile():
    x, y = np.random.rand(2, 1 << 20).astype(np.float32)
    shader.profile(dict(x=x, y=y, a=2.0, n=x.size), x.size, expect=dict(y=2 * x + y), device=device)
print(json.dumps([seconds(profile), median_seconds(profile, 3)]))
"""


def measure(_arguments: argparse.Namespace) -> Iterator[Figure]:
    from tests.elsewhere import machines, parts

    if not parts.SSH.root.exists():
        yield Figure("Through the agent", None, note="run python -m tests.elsewhere")
        return
    variables = machines.own_vulkan()
    if wb.devices()["kind"][0] != "cpu" and "VK_DRIVER_FILES" not in os.environ:
        variables.pop("VK_DRIVER_FILES", None)
    with tempfile.TemporaryDirectory() as folder, machines.board(Path(folder), variables) as board:
        os.environ.update(board.environment)
        board.cable.round_trip_s = _ROUND_TRIP_S
        yield from _waits(board.address)
        yield from _medians(board.address)


def _waits(address: str) -> Iterator[Figure]:
    """How much longer a profile with 8 MiB of new inputs takes through the agent."""
    here, there = (
        np.median([in_fresh_process("-c", _PROFILES, where) for _ in range(_PROCESSES)], axis=0)
        for where in ("", address)
    )
    for name, near, far in zip(("first, with connecting", "later"), here, there, strict=True):
        note = f"{far:.2f} against {near:.2f} s"
        yield Figure(
            f"A profile's extra wait at 20 ms: {name}", far - near, "s", at_most=2, note=note
        )


def _medians(address: str) -> Iterator[Figure]:
    """How far the agent's medians are off. One process at a time has the GPU open."""
    is_cpu = wb.devices()["kind"][0] == "cpu"
    runs = [
        [in_fresh_process("-c", _MEDIANS, where, json.dumps(_KERNELS)) for where in ("", address)]
        for _ in range(_PROCESSES)
    ]
    for name, here, there in zip(_KERNELS, *np.median(runs, axis=0), strict=True):
        yield Figure(
            f"Median through the agent, off by: {name}",
            100 * abs(there / here - 1),
            "%",
            at_most=None if is_cpu else 1,
            note=f"{there:.5g} against {here:.5g} µs",
        )
