"""Trying longer rows for a shared array in the model of banks, on the requests that were traced."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from workbench.instrument.sites import Site
from workbench.tracer.lockstep import Traffic, rounds_of
from workbench.tracer.passes.rows import SharedArray

_MOST_ELEMENTS = 8
_WORTH_IT = 0.9
"""Padding helps if it leaves at most this share of the rounds."""
_AS_GOOD = 1.02


@dataclass(frozen=True)
class Padding:
    """Some elements added to each row of an array, and what its accesses then cost."""

    row_length: int
    elements: int
    nbytes: int
    """What it adds to the array."""
    rounds: Mapping[int, float]
    """By site, with the padding."""

    @property
    def total(self) -> float:
        return sum(self.rounds.values())


@dataclass(frozen=True)
class PaddingTrial:
    """What the model says of longer rows for one array."""

    array: SharedArray
    rounds: Mapping[int, float]
    """By site, as the array is."""
    best: Padding
    room_bytes: int
    """The shared memory that the device has to spare."""

    def advice_for(self, sites: Sequence[int]) -> tuple[str, bool]:
        """A sentence, and whether the padding helps both these sites and the array as a whole."""
        array, best, total = self.array, self.best, sum(self.rounds.values())
        before, after = (sum(each[site] for site in sites) for each in (self.rounds, best.rounds))
        if after > _WORTH_IT * before or best.total > _WORTH_IT * total:
            return f"In the model, longer rows of {array.name} are no cure.", False
        if best.nbytes > self.room_bytes:
            return f"Longer rows of {array.name} would not fit the device's shared memory.", False
        longer = best.row_length + best.elements
        if len(array.sides) > 1:
            how = "to " + array.name + "".join(f"[{n}]" for n in (*array.sides[:-1], longer))
        else:
            how = f"from a stride of {best.row_length} to {longer}"
        unit = "element" if best.elements == 1 else "elements"
        return (
            f"Pad the rows of {array.name} by {best.elements} {unit}, {how}. In the model, all "
            f"accesses to it then take {1 - best.total / total:.0%} less time, for "
            f"{best.nbytes:,} more bytes."
        ), True


def try_padding(
    traced: Sequence[tuple[Site, Traffic]],
    array_at: Mapping[int, SharedArray | None],
    unmodelled: Collection[str],
    room_bytes: int,
) -> dict[int, PaddingTrial]:
    """By site, the trial of its array, for the arrays that have rows and bank conflicts.

    A site's number is its index in `traced`. An `unmodelled` array, which is also reached in a way
    that the model leaves out, has no trial.
    """
    by_variable: dict[str, list[int]] = defaultdict(list)
    for site in array_at:
        by_variable[traced[site][0].variable].append(site)
    totals = [total for _, total in traced]
    trials: dict[int, PaddingTrial] = {}
    for name, sites in by_variable.items():
        arrays = {site: array for site in sites if (array := array_at[site])}
        conflicts = [site for site in sites if totals[site].rounds > totals[site].fewest_rounds]
        is_one_array = len({(each.sides, each.item_bytes) for each in arrays.values()}) == 1
        if name in unmodelled or len(arrays) < len(sites) or not is_one_array:
            continue
        array, own = arrays[sites[0]], {site: totals[site] for site in sites}
        tried = [
            _padded(array, length, elements, own)
            for length in sorted({n for site in conflicts for n in arrays[site].row_lengths})
            for elements in range(1, _MOST_ELEMENTS + 1)
        ]
        if tried:
            fitting = [each for each in tried if each.nbytes <= room_bytes] or tried
            least = min(each.total for each in fitting)
            good = (each for each in fitting if each.total <= _AS_GOOD * least)
            rounds = {site: each.rounds for site, each in own.items()}
            best = min(good, key=lambda each: each.nbytes)
            trials |= dict.fromkeys(sites, PaddingTrial(array, rounds, best, room_bytes))
    return trials


def _padded(
    array: SharedArray, row_length: int, elements: int, totals: Mapping[int, Traffic]
) -> Padding:
    row_bytes, gap_bytes = row_length * array.item_bytes, elements * array.item_bytes
    rounds = dict.fromkeys(totals, 0.0)
    for site, total in totals.items():
        for each in total.shared_requests:
            moved = each.address + each.address // row_bytes * gap_bytes
            rounds[site] += rounds_of(each._replace(address=moved))[0]
    rows = -(-math.prod(array.sides) // row_length)
    return Padding(row_length, elements, rows * gap_bytes, rounds)
