"""The shaders that have CUDA twins in twins.cu, and what Nsight Compute counts for the twins."""

import io
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import workbench as wb


def can_count() -> bool:
    return bool(shutil.which("ncu") and shutil.which("nvcc"))


def shaders(n: int) -> dict[str, wb.Sequence]:
    """Each shader on square matrices of this side, in the order of the twins."""
    x = np.zeros((n, n), np.float32)
    turning = {"x": x, "y": x.copy(), "rows": n, "columns": n}
    multiplying = {"a": x, "b": x.copy(), "c": x.copy(), "m": n, "n": n, "k": n}
    tiled, tiles = wb.registry["workbench/transpose_tiled"], (-(-n // 32),) * 2
    unpadded = wb.compile(tiled.source.replace("[TILE + 1]", "[TILE]"))
    matmul = wb.registry["workbench/matmul_tiled"].configure({"TILE": 16})
    steps = {
        "transpose_naive": wb.Step(wb.registry["workbench/transpose_naive"], turning, size=(n, n)),
        "transpose_tiled": wb.Step(tiled, turning, groups=tiles),
        "transpose_tiled, unpadded": wb.Step(unpadded, turning, groups=tiles),
        "matmul_tiled": wb.Step(matmul, multiplying, size=(n, n)),
    }
    return {name: wb.Sequence([step]) for name, step in steps.items()}


def build(target: Path, *flags: str) -> Path:
    source = Path(__file__).with_name("twins.cu")
    subprocess.run(["nvcc", "-arch=native", *flags, source, "-o", target], check=True)
    return target


def counted(program: Path, n: int, metrics: Iterable[str]) -> list[dict[str, Any]]:
    """For each twin, the metrics. Nsight Compute empties the caches first, and sets no clock."""
    command = ["ncu", "--clock-control=none", "--csv", "--page=raw", "--print-units=base"]
    command += [f"--metrics={','.join(metrics)}", str(program), str(n)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    table = done.stdout[done.stdout.index('"ID"') :]
    return list(pd.read_csv(io.StringIO(table), skiprows=[1], thousands=",").to_dict("records"))
