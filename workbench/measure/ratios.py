"""Deciding whether one shader is faster than another."""

import math
from typing import NamedTuple

import numpy as np

from workbench.device.hardware import DeviceKind
from workbench.measure.samples import Rule, Samples, median_interval

CONFIDENCE = 0.99
FEWEST_PAIRS = 8
"""With fewer, even samples that all agree do not reach that confidence."""
CPU_MARGIN = 0.05
"""A CPU driver shares its cores with everything else, so smaller differences mean nothing."""


class Ratio(NamedTuple):
    """A candidate's time over the baseline's."""

    value: float
    low: float
    high: float


def paired_ratio(candidate: Samples, baseline: Samples) -> Ratio:
    """From samples taken side by side, so that whatever slows both cancels."""
    ratios = np.maximum(candidate, 1e-9) / np.maximum(baseline, 1e-9)
    if len(ratios) < FEWEST_PAIRS:
        return Ratio(float(np.median(ratios)), 0.0, math.inf)
    return Ratio(float(np.median(ratios)), *median_interval(ratios, CONFIDENCE))


def unpaired_ratio(candidate: Samples, baseline: Samples) -> Ratio:
    """From separate runs: the extremes that the two intervals allow."""
    value = float(np.median(candidate) / max(float(np.median(baseline)), 1e-9))
    low_a, high_a = median_interval(candidate, CONFIDENCE)
    low_b, high_b = median_interval(baseline, CONFIDENCE)
    return Ratio(value, low_a / max(high_b, 1e-9), high_a / max(low_b, 1e-9))


def verdict(ratio: Ratio, margin: float) -> str:
    """A winner is named only if the whole interval lies beyond the margin."""
    if ratio.low > 1 + margin:
        return "slower"
    if ratio.high < 1 / (1 + margin):
        return "faster"
    return "tie" if ratio.high <= 1 + margin and ratio.low >= 1 / (1 + margin) else "unclear"


def comparison_stop(
    series: list[list[float]], elapsed_s: float, rule: Rule, margin: float
) -> str | None:
    """Stops on the width of the intervals, never on the verdict, which would favour flukes.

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
    return max(tie_margin, CPU_MARGIN) if device_kind == "cpu" else tie_margin


def margin_between_runs(device_kind: DeviceKind | None) -> float:
    """Separate runs differ by more than their own intervals say, since nothing cancels."""
    return 0.25 if device_kind == "cpu" else 0.03
