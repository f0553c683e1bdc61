"""The bundled shaders against PyTorch, against the wall clock, and against their own spaces."""

import statistics
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import workbench as wb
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
}
_GOALS = {
    "saxpy": 0.98,
    "sum": 1,
    "transpose": 2.5,
    "softmax": 1.2,
    "matmul": 0.7,
    "matmul_half": 0.35,
}
_BATCH = 2000
"""Submitting a batch and waking after it take up to 1 ms, which must not count for much."""


def _pytorch_us(name: str, inputs: dict[str, Any], expected: Any) -> float:
    """The median between two events, with the queue kept full so that launching is not timed."""
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    t = {
        k: torch.from_numpy(v).cuda() if isinstance(v, np.ndarray) else v for k, v in inputs.items()
    }
    calls: dict[str, Callable[[], Any]] = {
        "saxpy": lambda: t["y"].add_(t["x"], alpha=t["a"]),
        "sum": lambda: t["x"].sum(),
        "transpose": lambda: t["x"].T.contiguous(),
        "softmax": lambda: torch.softmax(t["x"], dim=1),
    }
    call = calls.get(name, lambda: t["a"] @ t["b"])
    got = call().double().cpu().numpy().reshape(expected.shape)
    assert np.linalg.norm(got - expected) <= 1e-3 * np.linalg.norm(expected), f"PyTorch's {name}"
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(80)]
    for start, end in events:
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return float(statistics.median(a.elapsed_time(b) for a, b in events[30:]) * 1000)


def _has_pytorch() -> bool:
    try:
        import torch
    except ImportError:
        return False
    return bool(torch.cuda.is_available())


def against_pytorch(_: Namespace) -> Iterator[Figure]:
    roof = wb.ceilings(refresh=True)
    for key, value in roof.frame.iloc[0].drop("device").dropna().items():
        yield Figure(f"ceiling: {key}", value)
    for name, sizes in SIZES.items():
        op = wb.registry.operators[name]
        inputs = op.sample(**sizes)
        for label, each in op.compare(**inputs).measurements.items():
            rate = (
                f"{each.gflop_per_s:,.0f} GFLOP/s"
                if "matmul" in name
                else f"{each.gb_per_s:,.0f} GB/s"
            )
            yield Figure(label, each.median_us, "µs", note=rate)
        ours = op.profile(**inputs)
        if name not in _GOALS:
            share = 100 * (ours.gb_per_s or 0) / roof.memory_gb_per_s
            yield Figure(f"{name}, share of the measured bandwidth", share, "%")
        elif _has_pytorch():
            theirs = _pytorch_us(name, inputs, op.reference(**inputs))
            note = f"{ours.median_us:.1f} against {theirs:.1f} µs"
            yield Figure(
                f"{name}, speed over PyTorch's",
                theirs / ours.median_us,
                "x",
                _GOALS[name],
                note=note,
            )
        else:
            yield Figure(f"{name}, speed over PyTorch's", None, note="no PyTorch with CUDA")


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


def tune(_: Namespace) -> Iterator[Figure]:
    """Sweep each operator's own space. The bundled defaults were chosen from these winners."""
    for name, sizes in SIZES.items():
        op = wb.registry.operators[name]
        result = op.sweep(inputs=op.sample(**sizes), progress=False)
        frame = result.frame.sort_values("median_us")
        assert not (frame["status"] == "wrong_answer").any(), result
        keys = list(frame.columns[: frame.columns.get_loc("status")])
        for _, row in frame.head(4).iterrows():
            config = ", ".join(f"{key}={row[key]}" for key in keys)
            yield Figure(name, row["median_us"], "µs", note=config)
