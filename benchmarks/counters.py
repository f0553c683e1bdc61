"""Hardware counters against known work and against Nsight Compute's, and how long they take."""

import ctypes
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import workbench as wb
from benchmarks import twins
from benchmarks.figures import Figure, seconds
from workbench.counters.nvidia.collecting import CuptiCounting
from workbench.device.devices import HeldDevice
from workbench.settings import options

_SIDE = 4096
_METRICS = {
    "dram_read_bytes": "dram__bytes_read.sum",
    "dram_write_bytes": "dram__bytes_write.sum",
    "l2_bytes": "lts__t_bytes.sum",
    "instructions": "sm__inst_executed.sum",
    "bank_conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
}
_HEAD = """#version 450
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
"""
_SAXPY = "void main() { uint i = gl_GlobalInvocationID.x; y[i] += 2.0 * x[i]; }"
_CONFLICTS = """shared float tile[8192];
void main() {
    uint lane = gl_LocalInvocationID.x;
    for (uint k = lane; k < 8192; k += 256) tile[k] = x[k];
    barrier();
    float sum = 0;
    for (uint k = 0; k < 64; k++) sum += tile[(lane * 32 + k * 33) % 8192];
    y[gl_GlobalInvocationID.x] += sum;
}
"""


def measure(_: Namespace) -> Iterator[Figure]:
    try:
        yield from against_known_work()
    except wb.UnsupportedError as fault:
        yield Figure("Hardware counters", None, note=str(fault))
        return
    yield from against_nsight()


def _gap(name: str, ours: float, theirs: float) -> Figure:
    note = f"{ours:,.0f} against {theirs:,.0f}"
    return Figure(name, 100 * abs(ours - theirs) / max(theirs, 1), "%", at_most=2, note=note)


def _step(body: str, size: int) -> wb.Sequence:
    args = {key: wb.buffer(np.zeros(max(size, 8192), np.float32)) for key in "xy"}
    return wb.Sequence().add(wb.compile(_HEAD + body), args, size=size)


def against_known_work() -> Iterator[Figure]:
    """Both shaders work in place, so their inputs are restored between runs."""
    size = 1 << 26
    saxpy = _step(_SAXPY, size)
    saxpy.profile()
    yield Figure("the common set, at first", seconds(saxpy.counters), "s", at_most=3)
    yield Figure("the common set, again", seconds(saxpy.counters), "s", at_most=3)
    counted = saxpy.counters()
    yield _gap("saxpy: bytes read", counted["dram_read_bytes"], 8 * size)
    yield _gap("saxpy: bytes written", counted["dram_write_bytes"], 4 * size)
    small = _step(_SAXPY, size >> 6).counters(mode="cold")
    at = f"saxpy of {small.time_us:.0f} µs, cold"
    yield _gap(f"{at}: bytes read", small["dram_read_bytes"], 8 * (size >> 6))
    yield _gap(f"{at}: instructions", small["instructions"], counted["instructions"] / 64)
    for size in (1 << 22, 1 << 13):
        counted = _step(_CONFLICTS, size).counters(names="bank_conflicts")
        # Each of a subgroup's 64 loads takes 32 rounds, where one would do.
        name = f"32-way conflicts in {counted.time_us:.0f} µs"
        yield _gap(name, counted["bank_conflicts"], size // 32 * 64 * 31)


class _TwinRuns:
    """A CUDA twin in the place of a workload's `Runs`, so that both tools count the same code."""

    can_repeat = False
    dispatches = 1

    def __init__(self, library: Any, which: int) -> None:
        self._library, self._which = library, which
        self.set_up()
        self.expected_us = min(self.run(2))

    def wake(self) -> None:
        self.run(3)

    def set_up(self) -> None:
        assert self._library.evict() == 0

    def run(self, count: int) -> list[float]:
        return [1e6 * seconds(self._run_once) for _ in range(count)]

    def _run_once(self) -> None:
        assert self._library.run_twin(self._which, _SIDE) == 0


def _gaps(name: str, ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> Iterator[Figure]:
    for counter, metric in _METRICS.items():
        yield _gap(f"{name}: {counter}", ours[counter], theirs[metric])


def against_nsight() -> Iterator[Figure]:
    """Two comparisons. A twin's own code tests the counting; a shader's adds another compiler."""
    if not twins.can_count():
        yield Figure("Counters against Nsight Compute", None, note="needs ncu and nvcc")
        return
    with tempfile.TemporaryDirectory() as folder:
        nsight = twins.counted(twins.build(Path(folder, "twins")), _SIDE, _METRICS.values())
        library = ctypes.CDLL(twins.build(Path(folder, "twins.so"), "-shared", "-Xcompiler=-fPIC"))
    shaders = twins.shaders(_SIDE)
    for (name, shader), theirs in zip(shaders.items(), nsight, strict=True):
        yield from _gaps(name, dict(shader.counters(names=_METRICS, mode="cold")), theirs)
    with HeldDevice(None, options.current()) as device:
        for which, (name, theirs) in enumerate(zip(shaders, nsight, strict=True)):
            runs: Any = _TwinRuns(library, which)
            values = device.kept(CuptiCounting).count(runs, tuple(_METRICS)).values
            yield from _gaps(f"twin of {name}", {each.name: each.value for each in values}, theirs)
