"""How well a sweep uses the device, how it scales, and how near the best each strategy gets."""

import resource
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks import trust
from benchmarks.figures import Figure
from workbench.tuning.spaces import Space
from workbench.tuning.strategies import strategy_for

RECORDED = Path(__file__).with_name("matmul-space-h200.csv")
_AXES = {
    "BM": [16, 32, 64, 128, 256],
    "BN": [16, 32, 64, 128, 256],
    "BK": [4, 8, 16, 32],
    "TM": [4, 8, 16],
    "TN": [4, 8, 16],
    "optimize": ["performance", "none"],
}
_SEEDS = 30


def _fits(config: dict[str, int]) -> bool:
    bm, bn, bk, tm, tn = (config[key] for key in ("BM", "BN", "BK", "TM", "TN"))
    threads = bm // tm * (bn // tn)
    even = all(
        side * bk // 4 % threads == 0 and side * bk // 4 // threads <= 16 for side in (bm, bn)
    )
    return even and 4 <= threads <= 1024 and tm * tn <= 128 and 8 * bk * (bm + bn + 4) <= 48 << 10


def utilisation(arguments: Namespace) -> Iterator[Figure]:
    op = wb.registry.operators["matmul"]
    result = op.sweep(
        _AXES, op.sample(m=2048), shader="matmul_blocked", where=_fits, progress=False
    )
    frame, times = result.frame, result.times_s
    note = f"{len(frame)} rows, {times['building']:.0f} s building of {times['total']:.0f} s"
    assert (frame["status"] == "ok").all(), result
    share = 100 * times["measuring"] / (times["total"] - times["building"])
    yield Figure("GPU measuring, once programs are built", share, "%", at_least=70, note=note)
    if arguments.record:
        frame[[*_AXES, "median_us"]].round(2).to_csv(arguments.record, index=False)

    shader, args, size = trust.kernel_lasting(50)
    marks: dict[int, tuple[float, int]] = {}

    def mark(sweep: wb.Sweep, _total: int) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        marks.setdefault(len(sweep), (time.perf_counter(), peak))

    salted = wb.compile(
        shader.source.replace("#ifndef SALT", "layout(constant_id = 0) const uint SALT = 0;\n#if 0")
    )
    start = trust.fresh_salt()
    wb.sweep(salted, {"SALT": range(start, start + 5000)}, args, size=size, progress=mark)
    first, last = (marks[b][0] - marks[b - 448][0] for b in (512, 4992))
    yield Figure("time per row near 5,000 rows over that near 500", last / first, "x", at_most=1.2)
    yield Figure(
        "peak memory added from 500 rows to 5,000", (marks[5000][1] - marks[500][1]) / 1024, "MiB"
    )


def strategies(arguments: Namespace) -> Iterator[Figure]:
    """How near the best each strategy gets, replayed on recorded times without a GPU."""
    frame = pd.read_csv(arguments.record or RECORDED)
    times = {tuple(row[:-1]): row[-1] for row in frame.itertuples(index=False)}
    space = Space(_AXES, lambda config: tuple(config.values()) in times)
    best, budget = min(times.values()), len(times) // 10
    for name in ("grid", "random", "bayesian"):
        gaps = []
        for seed in range(1 if name == "grid" else _SEEDS):
            search, tried = strategy_for(name, space, seed), list[float]()
            while points := search.ask(min(search.batch, budget - len(tried))):
                for point in points:
                    tried.append(times[tuple(space.config(point).values())])
                    search.tell(point, tried[-1])
            gaps.append(100 * (min(tried) / best - 1))
        near = f"{sum(gap <= 5 for gap in gaps)} of {len(gaps)} in 5%, worst {max(gaps):.1f}%"
        label = f"{name}: median gap to the best, {budget} of {len(times)} trials"
        yield Figure(label, float(np.median(gaps)), "%", at_most=5, note=near)
