"""What a check that passed has shown: whether it could have failed, and how close it was."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.measure.check.expected import Where, name_of
from workbench.measure.check.judging import Reading
from workbench.measure.check.poisoned_runs import PoisonedRun
from workbench.measure.check.tolerances import differing, mismatches
from workbench.workload.expectations import Tolerance

_CHUNK = 1 << 16
_COMPONENTS = range(2, 17)
"""How many may be interleaved."""
_IDLE_PASSES = "so a shader that does nothing would pass too"


@dataclass(frozen=True)
class Match:
    """An output that agrees with its reference."""

    where: Where
    reading: Reading
    expected: AnyArray
    tolerance: Tolerance
    run: PoisonedRun
    required: AnyArray | None = None
    """The elements that had to be written, if the reference says which."""

    @cached_property
    def passed(self) -> AnyArray:
        return self.run.passed_in(self.where)

    @property
    def is_poisoned(self) -> bool:
        return self.where in self.run.poisoned_outputs()

    @cached_property
    def written(self) -> AnyArray | None:
        """The elements that are results, and not padding. None stands for all."""
        if self.required is not None:
            return self.required
        if not self.is_poisoned:
            return differing(self.passed, self.expected)
        return None if self.reading.left is None else ~self.reading.left.never

    def of_results(self, array: AnyArray) -> AnyArray:
        written = self.written
        return array.reshape(-1) if written is None else np.asarray(array)[written]

    @cached_property
    def results(self) -> AnyArray:
        return self.of_results(self.expected)

    @cached_property
    def finite(self) -> AnyArray:
        is_finite = np.isfinite(self.results)
        return self.results if is_finite.all() else self.results[is_finite]


class Weakness(NamedTuple):
    """Why a check could not have failed."""

    reason: str
    has_no_reference: bool = False
    """Whether nothing but NaN and infinity was expected, which any overflow gives too."""


def weakness_of(matches: Sequence[Match], is_stated: bool, has_others: bool) -> Weakness | None:
    """Why a check that passed could not have failed. None if it could.

    `is_stated` is whether the user gave the values. `has_others` is whether the user's functions
    have passed outputs that a shader which does nothing would not give.
    """
    live = [each for each in matches if each.results.size]
    floats = [each for each in live if each.reading.precision] or live
    if floats and all(map(_is_swamped, floats)):
        return Weakness(f"{_swamped(floats)}, so this is no check. Pass a smaller rtol or atol.")
    if void := [each for each in live if not each.finite.size]:
        return Weakness(
            f"The reference for {_names(void)} has no finite value. It is all NaN or infinite, as "
            "wrong shaders' outputs would be too, so this is no check. Use inputs that give "
            "finite results, or pass a function in expect.",
            has_no_reference=len(void) == len(live) and not has_others,
        )
    if ids := [each for each in live if _lost_subnormals(each)]:
        return Weakness(
            f"A component of {_names(ids)} differs where only subnormal floats are expected, as "
            "when integers are cast by their bits. No tolerance tells those from zero, so check "
            "them with a function in expect."
        )
    if slight := [each for each in live if _is_slight_update(each)]:
        return Weakness(
            f"The change to {_names(slight)} is within the tolerance, so a shader that leaves it "
            "out would pass too. Pass a smaller rtol and atol, or inputs that change it more."
        )
    if has_others:
        return None
    if not live:
        return Weakness(f"The outputs are just as they were passed in, {_IDLE_PASSES}.")
    if not any(map(_needs_work, live)):
        return Weakness(f"The outputs were passed in right within the tolerance, {_IDLE_PASSES}.")
    if not is_stated and not any(e.results.any() or e.of_results(e.passed).any() for e in live):
        return Weakness(
            "The reference is all zeros, as the outputs were before, so this is no check. Use "
            "inputs that give other results."
        )
    return None


def partial_weaknesses(matches: Sequence[Match]) -> Iterator[str]:
    """Of a check that could have failed, the parts that could not."""
    for each in matches:
        if each.results.size and _is_swamped(each):
            yield f"{_swamped([each])}."
        nans = int(np.isnan(each.results).sum()) if each.finite.size < each.results.size else 0
        if 2 * nans > each.results.size:
            yield (
                f"{nans:,} of the {each.results.size:,} values expected of {name_of(each.where)} "
                "are NaN, so the check rests on the others."
            )


def largest_errors(matches: Sequence[Match]) -> tuple[float, float]:
    """The largest absolute error, and the largest relative one, that are finite."""
    absolute = relative = 0.0
    for each in matches:
        for got, expected in _chunks(each.reading.values, each.expected):
            if not np.array_equal(got, expected):
                with np.errstate(all="ignore"):
                    errors = np.abs(np.subtract(got, expected, dtype=np.float64))
                    ratios = np.abs(errors / expected)
                absolute = errors.max(initial=absolute, where=np.isfinite(errors))
                relative = ratios.max(initial=relative, where=np.isfinite(ratios))
    return float(absolute), float(relative)


def _is_swamped(match: Match) -> bool:
    """Whether the tolerance is infinite, or lets zero pass for the largest result."""
    tolerance, precision = match.tolerance, match.reading.precision
    if tolerance.atol == math.inf or (precision and tolerance.rtol == math.inf):
        return True
    extremes = np.array([match.finite.min(initial=0), match.finite.max(initial=0)])
    if not extremes.any():
        return False
    zeros = np.zeros(2, match.reading.values.dtype)
    return not mismatches(zeros, extremes, tolerance, precision).any()


def _needs_work(match: Match) -> bool:
    """Whether a shader that left the output alone would be found out."""
    return match.is_poisoned or any(
        mismatches(passed, expected, match.tolerance, match.reading.precision).any()
        for passed, expected in _chunks(match.of_results(match.passed), match.results)
    )


def _is_slight_update(match: Match) -> bool:
    """Whether the output is to change by more than rounding, and yet would pass unchanged."""
    precision = match.reading.precision
    if precision is None or _needs_work(match):
        return False
    rounding = Tolerance(4 * precision.epsilon, 0)
    return bool(
        mismatches(match.of_results(match.passed), match.results, rounding, precision).any()
    )


def _lost_subnormals(match: Match) -> bool:
    """Whether it differs in an interleaved component that has no normal value."""
    precision = match.reading.precision
    if precision is None or precision.step > np.finfo(np.float32).tiny:
        return False
    got, expected = match.reading.values.reshape(-1), match.expected.reshape(-1)
    is_tiny = np.abs(expected) < precision.step
    places = np.flatnonzero(is_tiny)
    lost = places[(expected[places] != 0) & (got[places] != expected[places])]
    return lost.size > 1 and any(is_tiny[lost[0] % n :: n].all() for n in _COMPONENTS)


def _swamped(matches: Sequence[Match]) -> str:
    return f"The tolerance is so wide that zeros would pass for all of {_names(matches)}"


def _names(matches: Sequence[Match]) -> str:
    return " and ".join(dict.fromkeys(name_of(each.where) for each in matches))


def _chunks(one: AnyArray, other: AnyArray) -> Iterator[tuple[AnyArray, AnyArray]]:
    one, other = one.reshape(-1), other.reshape(-1)
    for start in range(0, one.size, _CHUNK):
        yield one[start : start + _CHUNK], other[start : start + _CHUNK]
