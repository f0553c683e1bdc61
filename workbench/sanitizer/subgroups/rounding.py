"""Telling rounding from a fault, between two runs that add the same terms in different orders."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.measure.check.judging import Reading
from workbench.measure.check.tolerances import mismatches
from workbench.sanitizer.subgroups.influences import Influences
from workbench.workload.expectations import Tolerance

_SURE_ROUNDINGS = 2
_SUM_ROUNDINGS = 16
"""A sum of n terms may be off by so many roundings of a term, times the root of n."""
_FEWEST_TERMS = 64
_SURE_SHARE, _LARGEST_SHARE = 1 / 1000, 1 / 8
"""Of one term: what is too little for a lost one, and the most that is put down to rounding."""
_LOST_BITS = 8


class Deviations(NamedTuple):
    """Masks of the elements that differ by more than rounding surely explains, and possibly."""

    unexplained: AnyArray
    wrong: AnyArray


def deviations(got: AnyArray, wanted: Reading, influences: Influences) -> Deviations:
    """Find what rounding does not explain, by the narrowest float and the size of the terms."""
    unexplained = wrong = mismatches(got, wanted.values, Tolerance(), wanted.precision)
    if wanted.precision is None or not wrong.any():
        return Deviations(unexplained, wrong)
    narrowest = max(influences.rounded_to, key=lambda each: each.epsilon, default=wanted.precision)
    if narrowest.epsilon > wanted.precision.epsilon:
        strict = replace(narrowest, rtol=min(narrowest.rtol, _SURE_ROUNDINGS * narrowest.epsilon))
        unexplained = unexplained & mismatches(got, wanted.values, Tolerance(), strict)
        wrong = unexplained & mismatches(got, wanted.values, Tolerance(), narrowest)
    if influences.computed_in and influences.inputs:
        surely, possibly = _cancelled(got, wanted.values, influences)
        unexplained, wrong = unexplained & ~surely, wrong & ~possibly
    return Deviations(unexplained, wrong)


def _cancelled(
    got: AnyArray, wanted: AnyArray, influences: Influences
) -> tuple[AnyArray, AnyArray]:
    """Which differences are surely, and which possibly, the rounding of terms that cancel.

    A small output need not come from cancelling, since the shader may have scaled it down. One that
    does has lost its low bits.
    """
    epsilon = max(each.epsilon for each in influences.computed_in)
    terms = max(_FEWEST_TERMS, *(each.elements / wanted.size for each in influences.inputs))
    share = _SUM_ROUNDINGS * math.sqrt(terms) * epsilon
    sizes = [each.typical for each in influences.inputs]
    with np.errstate(invalid="ignore", over="ignore"):
        both = np.array([got, wanted], np.float64)
        error = np.abs(both[0] - both[1])
        has_lost_bits = (np.frexp(both)[0] / (epsilon * 2**_LOST_BITS) % 1 == 0).all(axis=0)
        surely = has_lost_bits & (error <= min(share, _SURE_SHARE) * min(sizes))
        return surely, error <= min(share, _LARGEST_SHARE) * max(sizes)
