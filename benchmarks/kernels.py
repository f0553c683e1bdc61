"""The bundled shaders against their peers, against the wall clock, and against their own spaces."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

import workbench as wb
from benchmarks import ggml, pytorch
from benchmarks.figures import Figure, median_seconds

SIZES: dict[str, dict[str, int]] = {
    "saxpy": {"n": 1 << 26},
    "sum": {"n": 1 << 26},
    "transpose": {"rows": 8192},
    "softmax": {"rows": 16384, "columns": 4096},
    "matmul": {"m": 4096},
    "matmul_half": {"m": 4096},
    "scan": {"n": 1 << 26},
    "convolve": {"height": 4096},
    "matvec_q4": {"rows": 32768, "columns": 8192},
    "attention": {"heads": 32, "queries": 2048, "dim": 128},
}
_OVER_PEERS: dict[str, dict[str, float]] = {
    "saxpy": {"PyTorch": 0.98},
    "sum": {"PyTorch": 1},
    "transpose": {"PyTorch": 2.5},
    "softmax": {"PyTorch": 1.2},
    "matmul": {"PyTorch": 1},
    "matmul_half": {"PyTorch": 0.35, "ggml": 1.25},
    "scan": {"torch.cumsum": 1.15},
    "matvec_q4": {"ggml": 1},
    "attention": {"ggml": 1},
}
"""The goals for speed, each over the fastest of the peers whose labels start so."""
_OF_BANDWIDTH = {"transpose": 93, "convolve": 85, "matvec_q4": 80}
_BY_ARITHMETIC = ("matmul", "matmul_half", "attention")
_BATCH = 2000
"""Submitting a batch and waking after it take up to 1 ms, which must not count for much."""


def against_peers(arguments: Namespace) -> Iterator[Figure]:
    roof = wb.ceilings(refresh=True)
    for key, value in roof.frame.iloc[0].drop("device").dropna().items():
        yield Figure(f"ceiling: {key}", value)
    for name in arguments.operator or SIZES:
        op = wb.registry.operators[name]
        inputs = op.sample(**SIZES[name])
        for label, each in op.compare(**inputs).measurements.items():
            yield Figure(label, each.median_us, "µs", note=_rate(name, each))
        ours, expected = op.profile(**inputs), op.reference(**inputs)
        share = wb.roofline(ours, roof).iloc[0]
        yield Figure(
            f"{name}, share of the {share['nearest']} ceiling",
            share["percent_of_limit"],
            "%",
            _OF_BANDWIDTH.get(name),
            note=f"{ours.median_us:.1f} µs, {_rate(name, ours)}",
        )
        peers = pytorch.times_us(name, inputs, expected)
        if arguments.ggml:
            peers |= ggml.times_us(arguments.ggml, name, inputs, expected)
        yield from _ratios(name, ours.median_us, peers)


def _rate(name: str, timed: wb.Measurement) -> str:
    if name in _BY_ARITHMETIC:
        return f"{timed.gflop_per_s:,.0f} GFLOP/s"
    return f"{timed.gb_per_s:,.0f} GB/s"


def _ratios(name: str, ours_us: float, peers: dict[str, float]) -> Iterator[Figure]:
    for label, time_us in peers.items():
        yield Figure(f"{name} by {label}", time_us, "µs")
    if peers:
        fastest = min(peers, key=peers.__getitem__)
        ratio = peers[fastest] / ours_us
        yield Figure(f"{name}, speed over the fastest peer's", ratio, "x", note=fastest)
    for peer, goal in _OVER_PEERS.get(name, {}).items():
        times = [time_us for label, time_us in peers.items() if label.startswith(peer)]
        needs = "--ggml CHECKOUT, and an NVIDIA GPU" if peer == "ggml" else "PyTorch with CUDA"
        yield Figure(
            f"{name}, speed over {peer}'s",
            min(times) / ours_us if times else None,
            "x",
            goal,
            note="" if times else f"needs {needs}",
        )


def against_wall_clock(_: Namespace) -> Iterator[Figure]:
    for name in ("saxpy", "sum", "transpose", "softmax", "scan", "convolve"):
        op = wb.registry.operators[name]
        inputs = op.sample(**SIZES[name])
        reported = op.profile(**inputs).median_us
        wall = _wall_us(op.steps(**inputs))
        note = f"{reported:.1f} against {wall:.1f} µs"
        error = 100 * abs(wall / reported - 1)
        yield Figure(f"{name}: GB/s off the wall clock's", error, "%", at_most=2, note=note)


def _wall_us(steps: list[wb.Step]) -> float:
    resident: dict[int, Any] = {}
    for value in (each for step in steps for each in step.args.values()):
        if isinstance(value, np.ndarray) and id(value) not in resident:
            resident[id(value)] = wb.Texture(value) if value.ndim == 3 else wb.buffer(value)
    batch = wb.Sequence()
    for step in steps * _BATCH:
        args = {key: resident.get(id(value), value) for key, value in step.args.items()}
        batch.add(step.shader, args, size=step.size, groups=step.groups)
    batch.run()
    return median_seconds(batch.run, 5) * 1e6 / _BATCH


def tune(arguments: Namespace) -> Iterator[Figure]:
    """Sweep each operator's own space. The bundled defaults were chosen from these winners."""
    for name in arguments.operator or SIZES:
        op = wb.registry.operators[name]
        result = op.sweep(inputs=op.sample(**SIZES[name]), progress=False)
        frame = result.frame.sort_values("median_us")
        assert not (frame["status"] == "wrong_answer").any(), result
        keys = list(frame.columns[: frame.columns.get_loc("status")])
        for _, row in frame.head(4).iterrows():
            config = ", ".join(f"{key}={row[key]}" for key in keys)
            yield Figure(name, row["median_us"], "µs", note=config)
