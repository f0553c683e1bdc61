"""The one rule for "slower": a ratio of times, its interval, and the margin of a tie.

Comparisons, sweeps, the explorer, baselines and captures all get their verdicts here. They differ
in how they come by the interval. A capture has no samples of one dispatch, so `captures/changes.py`
also turns a verdict that rests on too few dispatches into "unclear".
"""

import math
from typing import NamedTuple, Self

import numpy as np

from workbench.device.hardware import DeviceKind
from workbench.measure.samples import Rule, Samples, median_interval

CONFIDENCE = 0.99
FEWEST_PAIRS = 8
"""With fewer, even samples that all agree do not reach that confidence."""
_SIDE_BY_SIDE_ON_CPU = 0.05
"""A CPU driver shares its cores with everything else, so smaller differences mean nothing."""
_BETWEEN_RUNS, _BETWEEN_RUNS_ON_CPU = 0.05, 0.25
_LEAST_US = 1e-9
"""Stands for a time of zero, which a short dispatch can read."""


class Ratio(NamedTuple):
    """A candidate's time over the baseline's, with the interval that noise leaves."""

    value: float
    low: float
    high: float

    @classmethod
    def exactly(cls, value: float) -> Self:
        return cls(value, value, value)


def quotient(candidate_us: float, baseline_us: float) -> float:
    """One time over another. Two times of zero are equal."""
    return max(candidate_us, _LEAST_US) / max(baseline_us, _LEAST_US)


def paired_ratio(candidate: Samples, baseline: Samples) -> Ratio:
    """The ratio of samples taken side by side, so that whatever slows both cancels."""
    ratios = np.maximum(candidate, _LEAST_US) / np.maximum(baseline, _LEAST_US)
    if len(ratios) < FEWEST_PAIRS:
        return Ratio(float(np.median(ratios)), 0.0, math.inf)
    return Ratio(float(np.median(ratios)), *median_interval(ratios, CONFIDENCE))


def unpaired_ratio(candidate: Samples, baseline: Samples) -> Ratio:
    """The ratio of two separate runs' medians, and the extremes that their intervals allow."""
    low_a, high_a = median_interval(candidate, CONFIDENCE)
    low_b, high_b = median_interval(baseline, CONFIDENCE)
    value = quotient(float(np.median(candidate)), float(np.median(baseline)))
    return Ratio(value, quotient(low_a, high_b), quotient(high_a, low_b))


def verdict(ratio: Ratio, margin: float) -> str:
    """Whether the candidate is "slower" or "faster", a "tie", or it is "unclear".

    A winner is named only if the whole interval lies beyond the margin.
    """
    if ratio.low > 1 + margin:
        return "slower"
    if ratio.high < 1 / (1 + margin):
        return "faster"
    return "tie" if ratio.high <= 1 + margin and ratio.low >= 1 / (1 + margin) else "unclear"


def comparison_stop(
    series: list[list[float]], elapsed_s: float, rule: Rule, margin: float
) -> str | None:
    """Why a comparison should stop sampling; None if it should go on.

    It stops on the width of the intervals, never on the verdict, which would favour flukes.
    They must be no wider than the margin, so that a difference of twice that is found.
    """
    count, target = len(series[0]), min(rule.noise_target, margin / 2 or math.inf)
    if count >= max(rule.min_samples, FEWEST_PAIRS):
        ratios = [paired_ratio(each, series[0]) for each in series[1:]]
        if all((r.high - r.low) / (r.high + r.low) <= target for r in ratios):
            return "noise"
    if count >= rule.max_samples:
        return "max_samples"
    out_of_time = elapsed_s >= rule.max_time_s * len(series)
    return "time_limit" if out_of_time and count >= FEWEST_PAIRS else None


def margin_side_by_side(device_kind: DeviceKind | None, tie_margin: float) -> float:
    """The margin for shaders that were timed in turn, in one run."""
    return max(tie_margin, _SIDE_BY_SIDE_ON_CPU) if device_kind == "cpu" else tie_margin


def margin_between_runs(device_kind: DeviceKind | None, asked: float | None = None) -> float:
    """The margin for separate runs, such as two captures or a baseline, unless one was `asked`.

    They differ by more than their own intervals say, since nothing cancels.
    """
    if asked is not None:
        return asked
    return _BETWEEN_RUNS_ON_CPU if device_kind == "cpu" else _BETWEEN_RUNS
