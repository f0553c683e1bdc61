"""What varies between runs of one shader, and judging another's outputs with that in mind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.measure.check.expected import Where, name_of
from workbench.measure.check.judging import Readings
from workbench.measure.check.orders import (
    FreeOrder,
    Indexing,
    Values,
    free_order,
    in_any_order,
    indexings_among,
    joined,
)
from workbench.measure.check.tolerances import differing, mismatches
from workbench.workload.expectations import Tolerance

_UNSEEN = 4
"""A few runs do not show all that can vary, so this many times more elements may differ."""


@dataclass(frozen=True)
class Variation:
    orders: Sequence[FreeOrder] = ()
    unstable: Mapping[Where, AnyArray] = field(default_factory=dict)
    """For each output whose very values vary, the elements that were seen to."""
    one_sided: Sequence[Where] = ()
    """The outputs whose order is free in only one of two shaders that are held to each other."""
    indexings: Sequence[Indexing] = ()

    def __bool__(self) -> bool:
        return bool(self.orders or self.unstable or self.one_sided)

    @property
    def reordered(self) -> list[Where]:
        return [part.where for order in self.orders for part in order.parts]


class Allowed(NamedTuple):
    """Outputs that are ready for an ordinary comparison."""

    readings: Readings
    """In the reference's order, and without those that cannot be compared."""
    doubts: list[str]
    """Why a comparison of these would not show that the shader is right."""
    remarks: list[str]


def variation_in(
    runs: Sequence[Readings], tolerance: Tolerance, recorded: Values | None = None
) -> Variation:
    """What varies between runs of one shader. `recorded` can only show another order."""
    values: list[Values] = [{where: each.values for where, each in run.items()} for run in runs]
    first, orders, unstable = values[0], [], {}
    for where in first:
        seen = [each[where] for each in values[1:] if differing(first[where], each[where]).any()]
        if seen and (order := free_order(where, values)):
            orders.append(order)
        elif seen:
            moved = np.any(
                [_mismatches(e, first[where], runs[0], where, tolerance) for e in seen], 0
            )
            if moved.any():
                unstable[where] = moved
    if recorded is not None and not orders and not unstable:
        values = [first, recorded]
        others = [w for w in first if w in recorded and differing(first[w], recorded[w]).any()]
        orders = [order for where in others if (order := free_order(where, values))]
    indexings = list(indexings_among(Variation(orders).reordered, values))
    return Variation(joined(orders, values), unstable, indexings=indexings)


def shared_by(one: Variation, other: Variation) -> Variation:
    """What two shaders may differ by when neither is the reference. None excuses its own race."""
    both = set(one.reordered) & set(other.reordered)
    orders = [each for each in other.orders if all(part.where in both for part in each.parts)]
    settled = Variation(orders).reordered
    return Variation(
        orders,
        {
            where: seen | other.unstable[where].reshape(seen.shape)
            for where, seen in one.unstable.items()
            if where in other.unstable
        },
        [w for w in dict.fromkeys([*one.reordered, *other.reordered]) if w not in settled],
        other.indexings,
    )


def allowing_for(
    variation: Variation, got: Readings, wanted: Values, tolerance: Tolerance, whose: str
) -> Allowed:
    """Ready `got` for a plain comparison with `wanted`, which is from the shader `whose`."""
    readings = {where: got[where] for where in wanted}
    values = {where: each.values for where, each in readings.items()}
    doubts, remarks = [], []

    def wrong(array: AnyArray, where: Where) -> AnyArray:
        return _mismatches(array, wanted[where], got, where, tolerance)

    def loosely(where: Where, doubt: str) -> None:
        if wrong(values[where], where).any():
            values[where] = in_any_order(values[where], wanted[where])
            doubts.append(f"{name_of(where)} holds the values that {whose} gives, but {doubt}")

    for indexing in variation.indexings:
        has_both = {indexing.positions, indexing.target} <= wanted.keys()
        if has_both and not _holds(indexing, got, wanted, tolerance):
            doubts.append(
                f"{name_of(indexing.positions)} holds positions in {name_of(indexing.target)}, "
                f"but they lead to other values than those of {whose} do. "
                f"{_way(indexing.positions)}"
            )
    for order in variation.orders:
        parts = tuple(part for part in order.parts if part.where in wanted)
        if places := [part.where for part in parts]:
            remarks.append(
                f"The order of {' and '.join(map(name_of, places))} varies between runs of "
                f"{whose}, so it was left out of the comparison."
            )
            arranged = replace(order, parts=parts).arranged(values, wanted)
            if not any(wrong(arranged[where], where).any() for where in places):
                values |= arranged
        for where in places:
            loosely(where, f"they are grouped in a way that its runs never showed. {_way(where)}")
    for where in wanted.keys() & variation.one_sided:
        loosely(where, f"in another order, which varies in only one of the two. {_way(where)}")
    for where in wanted.keys() & variation.unstable.keys():
        seen = variation.unstable[where].reshape(wanted[where].shape)
        if (wrong(values[where], where) & ~seen).sum() <= _UNSEEN * seen.sum():
            del readings[where]
            doubts.append(
                f"{name_of(where)} varies between runs of {whose}, in {int(seen.sum()):,} of "
                f"{seen.size:,} elements, so it was not checked. {_way(where)}"
            )
    arranged_readings = {w: replace(each, values=values[w]) for w, each in readings.items()}
    return Allowed(arranged_readings, doubts, remarks)


def _holds(indexing: Indexing, got: Readings, wanted: Values, tolerance: Tolerance) -> bool:
    try:
        ours = indexing.followed({where: each.values for where, each in got.items()})
        return not _mismatches(
            ours, indexing.followed(wanted), got, indexing.target, tolerance
        ).any()
    except IndexError:
        return False


def _way(where: Where) -> str:
    return f"To check it, pass expect={{{where[0]!r}: function}}."


def _mismatches(
    got: AnyArray, expected: AnyArray, run: Readings, where: Where, tolerance: Tolerance
) -> AnyArray:
    precision = run[where].precision
    own = tolerance.of_output(precision is None, any(each.precision for each in run.values()))
    return mismatches(got, expected, own, precision)
