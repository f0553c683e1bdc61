"""Whether what a shader wrote is right. Plain functions of arrays, the same for every caller."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.measuring.expected import Where, name_of
from workbench.measuring.tolerances import Precision, Tolerance, mismatches
from workbench.model.values import AnyArray

WAY_OUT = (
    "Pass it in with other values wherever the shader should write, or set the option "
    "profiler.poison to False."
)


class LeftAlone(NamedTuple):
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
    left: LeftAlone | None = None

    @property
    def unwritten(self) -> int:
        return int(self.left.never.sum()) if self.left else 0


Readings = Mapping[Where, Reading]


class Fault(NamedTuple):
    where: Where
    wrong: AnyArray
    message: str


def faults(
    got: Readings,
    wanted: Mapping[Where, AnyArray],
    tolerance: Tolerance,
    peer: Readings | None = None,
) -> Iterator[Fault]:
    """`peer` is the other shader's run, if that is where `wanted` comes from."""
    precisions = {where: _coarser(got[where], peer[where] if peer else None) for where in wanted}
    # Beside floats, atol is meant for those. Alone, integers are all that it can be meant for.
    for_integers = Tolerance() if any(precisions.values()) else tolerance
    homes: dict[int, list[Where]] = defaultdict(list)
    for where in wanted:
        homes[got[where].home].append(where)

    def differ(values: AnyArray, where: Where) -> AnyArray:
        precision = precisions[where]
        return mismatches(
            values, wanted[where], tolerance if precision else for_integers, precision
        )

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
                yield Fault(where, np.asarray(never), _never_written(name_of(where), never, left))
        if wrong.any():
            yield Fault(where, wrong, difference(name_of(where), reading, expected, wrong))


def _coarser(reading: Reading, other: Reading | None) -> Precision | None:
    both = [each.precision for each in (reading, other) if each and each.precision]
    return max(both, key=lambda each: each.rtol, default=None)


def _index(place: int, shape: tuple[int, ...]) -> str:
    return f"[{', '.join(str(int(i)) for i in np.unravel_index(place, shape))}]"


def _never_written(name: str, never: AnyArray, left: LeftAlone) -> str:
    return (
        f"{name}: {int(left.never.sum()):,} of {never.size:,} elements were never written. After "
        f"poisoning, {_index(int(np.argmax(never)), never.shape)} is {left.poison}. {name} "
        f"was passed in with the right answer in it, so they cannot be told from padding. {WAY_OUT}"
    )


def difference(name: str, reading: Reading, expected: AnyArray, wrong: AnyArray) -> str:
    places = np.flatnonzero(wrong)
    a, b = reading.values.reshape(-1)[places], expected.reshape(-1)[places]
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.abs(a.astype(np.float64) - b.astype(np.float64))
    worst = int(np.argmax(errors))
    off_by = abs(a[worst].item() - b[worst].item())

    def at(which: int) -> str:
        return f"{_index(places[which], wrong.shape)} is {a[which]!s}, expected {b[which]!s}"

    advice = "Pass rtol or atol to allow more." if reading.precision else "Integers must be equal."
    if reading.left and (skipped := int((reading.left.never & wrong).sum())):
        advice = f"{skipped:,} of them were never written."
    advice += " To look for races and overruns, call .sanitize() with the same arguments."
    return (
        f"{name}: {places.size:,} of {wrong.size:,} elements differ. First: {at(0)}. "
        f"Worst: {at(worst)}, off by {off_by:.3g}. {advice}"
    )
