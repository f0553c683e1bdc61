"""Whether what a shader wrote is right. Plain functions of arrays, the same for every caller."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.measure.check.expected import Where, name_of
from workbench.measure.check.tolerances import Precision, differing, mismatches
from workbench.workload.expectations import Tolerance

WAY_OUT = (
    "Pass it in with other values wherever the shader should write, or set the option "
    "profiler.poison to False."
)


class Unwritten(NamedTuple):
    """What poison showed about an output that was not written all over."""

    never: AnyArray
    """The elements that were never written."""
    passed: AnyArray
    poison: object


@dataclass(frozen=True)
class Reading:
    """One member after a run. Where it was never written, it holds what was passed."""

    values: AnyArray
    precision: Precision | None
    home: int
    """Equal for the members of one buffer."""
    left: Unwritten | None = None

    @property
    def unwritten(self) -> int:
        return int(self.left.never.sum()) if self.left else 0


Readings = Mapping[Where, Reading]


class Discrepancy(NamedTuple):
    where: Where
    wrong: AnyArray | None
    """A mask, unless a function said no to the whole."""
    message: str


def faults(
    got: Readings,
    wanted: Mapping[Where, AnyArray],
    tolerance: Tolerance,
    peer: Readings | None = None,
) -> Iterator[Discrepancy]:
    """What is wrong in each output. `peer` is the run that `wanted` comes from, if any."""
    precisions = {where: _coarser(got[where], peer[where] if peer else None) for where in wanted}
    has_floats = any(precisions.values())
    homes: dict[int, list[Where]] = defaultdict(list)
    for where in wanted:
        homes[got[where].home].append(where)

    def differ(values: AnyArray, where: Where) -> AnyArray:
        precision = precisions[where]
        own = tolerance.of_output(precision is None, has_floats)
        return mismatches(values, wanted[where], own, precision)

    def was_right_already(home: int) -> bool:
        return not any(
            (left := got[each].left) and differ(left.passed, each).any() for each in homes[home]
        )

    for where, expected in wanted.items():
        reading, wrong = got[where], differ(got[where].values, where)
        if (left := reading.left) is not None:
            other = peer[where].left if peer else None
            never = np.asarray(
                left.never & ~other.never.reshape(wrong.shape) if other else left.never
            )
            # An element may be left alone only if it was passed in with the very value expected.
            wrong[never] = mismatches(
                reading.values[never], expected[never], Tolerance(atol=0), precisions[where]
            )
            # That proves nothing if the whole answer was passed in. Zeros still pass for padding.
            if any(each.any() for each in wanted.values()):
                never = never & (expected != 0)
            if not wrong.any() and never.any() and was_right_already(reading.home):
                yield Discrepancy(
                    where, np.asarray(never), _never_written(name_of(where), never, left)
                )
        if wrong.any():
            yield Discrepancy(where, wrong, difference(name_of(where), reading, expected, wrong))


def _coarser(reading: Reading, other: Reading | None) -> Precision | None:
    both = [each.precision for each in (reading, other) if each and each.precision]
    return max(both, key=lambda each: each.rtol, default=None)


def _index(place: int, shape: tuple[int, ...]) -> str:
    return f"[{', '.join(str(int(i)) for i in np.unravel_index(place, shape))}]"


def _never_written(name: str, never: AnyArray, left: Unwritten) -> str:
    return (
        f"{name}: {int(left.never.sum()):,} of {never.size:,} elements were never written. After "
        f"poisoning, {_index(int(np.argmax(never)), never.shape)} is {left.poison}. {name} "
        f"was passed in with the right answer in it, so they cannot be told from padding. {WAY_OUT}"
    )


def difference(
    name: str,
    reading: Reading,
    expected: AnyArray,
    wrong: AnyArray,
    pair: str = "is {!s}, expected {!s}",
) -> str:
    """Says which elements are wrong. `pair` words one's value beside the expected one."""
    places = np.flatnonzero(wrong)
    a, b = reading.values.reshape(-1)[places], expected.reshape(-1)[places]
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.abs(a.astype(np.float64) - b.astype(np.float64))
    worst = int(np.argmax(errors))
    off_by = abs(a[worst].item() - b[worst].item())

    def at(which: int) -> str:
        return f"{_index(places[which], wrong.shape)} {pair.format(a[which], b[which])}"

    distance = f", off by {off_by:.3g}" if math.isfinite(off_by) else ""
    return (
        f"{name}: {places.size:,} of {wrong.size:,} elements differ. First: {at(0)}. "
        f"Worst: {at(worst)}{distance}. {_advice(reading, expected, wrong)} "
        "To look for races and overruns, call .sanitize() with the same arguments."
    )


def _advice(reading: Reading, expected: AnyArray, wrong: AnyArray) -> str:
    got = reading.values
    if reading.left and (skipped := int((reading.left.never & wrong).sum())):
        return f"{skipped:,} of them were never written."
    if count := int((wrong & ~np.isfinite(got)).sum()):
        return (
            f"{count:,} of them are NaN or infinite. Look for an overflow, a division by zero, or "
            "a function outside its domain."
        )
    if count := int((wrong & ~np.isfinite(expected)).sum()):
        return f"For {count:,} of them NaN or infinity was expected. Look at the reference."
    moved = differing(got, expected)
    if np.array_equal(np.sort(got[moved]), np.sort(expected[moved])):
        return (
            "They are the same values in another order. If the order is free, give expect a "
            "function for this output."
        )
    return "Pass rtol or atol to allow more." if reading.precision else "Integers must be equal."
