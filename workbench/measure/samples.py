"""The statistics of timing samples, and when to stop taking them. Plain functions throughout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Samples = Sequence[float] | NDArray[np.float64]

FEWEST_SAMPLES = 3
_MAD_TO_SIGMA = 1.4826
NOISY = 0.05
"""Samples that spread by more than this fraction are noisy."""
_DRIFTING = 0.02
_NEAR_FLOOR = 5.0


@dataclass(frozen=True, kw_only=True)
class Rule:
    """The profiler's options that decide when sampling stops."""

    min_samples: int
    max_samples: int
    max_time_s: float
    noise_target: float


def median_interval(samples: Samples, confidence: float = 0.95) -> tuple[float, float]:
    """Order statistics that enclose the true median, whatever the distribution.

    With too few samples for that confidence, the whole range is given.
    """
    ordered, count = np.sort(samples), len(samples)
    spread = NormalDist().inv_cdf(0.5 + confidence / 2) * math.sqrt(count) / 2
    rank = max(math.floor(count / 2 - spread + 0.5) - 1, 0)
    return float(ordered[rank]), float(ordered[count - 1 - rank])


def uncertainty(samples: Samples) -> float:
    """Half the median's interval, as a fraction of the median."""
    low, high = median_interval(samples)
    return (high - low) / (high + low) if high > 0 else 0.0


def noise(samples: Samples) -> float:
    """The spread as a fraction of the median, from the median absolute deviation."""
    middle = float(np.median(samples))
    deviation = float(np.median(np.abs(np.asarray(samples) - middle)))
    return _MAD_TO_SIGMA * deviation / middle if middle > 0 else 0.0


def drift(samples: Samples) -> float:
    """How the last third differs from the first, as a fraction; 0 where chance explains it."""
    third = len(samples) // 3
    if third < 8:
        return 0.0
    first, last = samples[:third], samples[-third:]
    (low_a, high_a), (low_b, high_b) = median_interval(first, 0.99), median_interval(last, 0.99)
    if (low_b <= high_a and low_a <= high_b) or low_a <= 0:
        return 0.0
    return float(np.median(last) / np.median(first)) - 1


def stop_reason(samples: Samples, elapsed_s: float, rule: Rule) -> str | None:
    """Why to stop sampling: "noise", "max_samples" or "time_limit". None to go on."""
    count = len(samples)
    settled = count >= rule.min_samples and uncertainty(samples) <= rule.noise_target
    if settled and abs(drift(samples)) <= _DRIFTING:
        return "noise"
    if count >= rule.max_samples:
        return "max_samples"
    return "time_limit" if elapsed_s >= rule.max_time_s and count >= FEWEST_SAMPLES else None


def is_hopeless(samples: Samples, best: float, factor: float) -> bool:
    """Whether even the quickest of a few samples is `factor` times slower than the best so far."""
    return len(samples) >= FEWEST_SAMPLES and min(samples) > best * factor


def cautions(samples_us: Samples, floor_us: float, batch: int, in_place: bool = False) -> list[str]:
    """What a reader should know before trusting these samples."""
    said = []
    if float(np.median(samples_us)) * batch < _NEAR_FLOOR * floor_us:
        # In a batch, each dispatch would get what the one before it left in place.
        cure = "Use more work" if in_place else "Use more work, or mode='batched'"
        said.append(f"Close to the timer's floor of {floor_us:.3g} µs. {cure}.")
    if (spread := noise(samples_us)) > NOISY:
        said.append(f"Noisy: samples spread by {spread:.0%}. Is something else using the device?")
    if abs(change := drift(samples_us)) > _DRIFTING:
        said.append(
            f"Drifting: the time moved by {change:+.1%} while sampling. Warm up for longer."
        )
    return said
