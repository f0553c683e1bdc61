"""One measured figure beside its goal, and ways to measure it."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Figure:
    name: str
    value: float | None
    """None if it could not be measured here; `note` says why."""
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""

    def __str__(self) -> str:
        if self.value is None:
            return f"{self.name:52} not measured: {self.note}"
        goal = ""
        if self.at_least is not None:
            goal = (
                f"goal >= {self.at_least:g}: {'met' if self.value >= self.at_least else 'MISSED'}"
            )
        if self.at_most is not None:
            goal = f"goal <= {self.at_most:g}: {'met' if self.value <= self.at_most else 'MISSED'}"
        return f"{self.name:52} {self.value:9.4g} {self.unit:5} {goal:20} {self.note}".rstrip()


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def median_seconds(action: Callable[[], object], repeats: int) -> float:
    """The median time of an action, after one run that is not counted."""
    action()
    return statistics.median(seconds(action) for _ in range(repeats))


def in_fresh_process(*words: str) -> Any:
    """The JSON on the last line that a new Python prints."""
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout.splitlines()[-1])


def check_near(got: Any, expected: Any, error: float, label: str) -> None:
    """A peer's result is right to this share of the expected one's norm."""
    wanted = expected.astype(np.float64)
    off = np.linalg.norm(got.reshape(wanted.shape) - wanted) / np.linalg.norm(wanted)
    assert off <= error, f"{label} is off by {off:.2g}"
