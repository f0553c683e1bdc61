"""Outputs whose order is free: which elements move together, and how far they may move."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.measure.check.expected import Where
from workbench.measure.check.tolerances import differing

Values = Mapping[Where, AnyArray]
_WIDTHS = (16, 8, 6, 5, 4, 3, 2, 1)


class Items(NamedTuple):
    """An output, read as items of `width` elements from `start` on."""

    where: Where
    start: int
    width: int

    def rows(self, values: Values, count: int) -> AnyArray:
        """Raises `ValueError` if the output has fewer items."""
        flat = values[self.where].reshape(-1)
        return flat[self.start : self.start + count * self.width].reshape(count, self.width)


@dataclass(frozen=True)
class FreeOrder:
    """Outputs whose items move together, such as keys and their values."""

    parts: tuple[Items, ...]
    segments: AnyArray
    """For each item, the number of the stretch that it stays in, such as a bucket of a sort."""

    def arranged(self, got: Values, reference: Values) -> dict[Where, AnyArray]:
        """The outputs of `got`, with the items of each stretch in the reference's order."""
        count, ours, theirs = len(self.segments), self._ranking(got), self._ranking(reference)
        found = {part.where: np.array(got[part.where], order="C") for part in self.parts}
        for part in self.parts:
            part.rows(found, count)[theirs] = part.rows(got, count)[ours]
        return found

    def _ranking(self, values: Values) -> AnyArray:
        """Sort items by stretch, then by integers, which no rounding moves, then by floats."""
        keys = [key for part in self.parts for key in part.rows(values, len(self.segments)).T]
        keys.sort(key=lambda key: key.dtype.kind != "f")
        return np.lexsort([*keys, self.segments])


class Indexing(NamedTuple):
    """An output that holds positions in another, whose items have `width` elements."""

    positions: Where
    target: Where
    width: int
    moved: AnyArray
    """The flat indices of the positions that vary."""

    def followed(self, values: Values) -> AnyArray:
        """What the positions lead to. Raises `IndexError` if one is past the end."""
        positions = values[self.positions].reshape(-1)[self.moved].astype(np.int64)
        return np.asarray(values[self.target].reshape(-1)[positions * self.width])


def indexings_among(varying: Sequence[Where], runs: Sequence[Values]) -> Iterator[Indexing]:
    """The integer outputs that lead to the same values of another output in every run."""
    for positions, target in itertools.permutations(varying, 2):
        if runs[0][positions].dtype.kind not in "iu":
            continue
        moved = _moved(positions, runs)
        for width in reversed(_WIDTHS):
            indexing = Indexing(positions, target, width, moved)
            with suppress(IndexError):
                first, *others = map(indexing.followed, runs)
                if not any(differing(first, each).any() for each in others):
                    yield indexing
                    break


def free_order(where: Where, runs: Sequence[Values]) -> FreeOrder | None:
    """The order, if every run has the same values in this output. Its items are the widest."""
    moved = _moved(where, runs)
    for width in _WIDTHS:
        # A counter may come before the items.
        for start in dict.fromkeys((0, int(moved[0]) % width)):
            count = (int(moved[-1]) - start) // width + 1
            if order := _order_of((Items(where, start, width),), count, runs):
                return order
    return None


def joined(orders: Sequence[FreeOrder], runs: Sequence[Values]) -> list[FreeOrder]:
    """The same outputs, with those that move together in one order."""
    found: list[FreeOrder] = []
    for order in orders:
        for index, other in enumerate(found):
            count = max(len(order.segments), len(other.segments))
            if both := _order_of((*other.parts, *order.parts), count, runs):
                found[index] = both
                break
        else:
            found.append(order)
    return found


def in_any_order(got: AnyArray, reference: AnyArray) -> AnyArray:
    """`got`, with the elements that differ from the reference's put in the order of those."""
    places = np.flatnonzero(differing(got, reference))
    flat = got.flatten()
    flat[places[np.argsort(reference.reshape(-1)[places])]] = np.sort(flat[places])
    return flat.reshape(got.shape)


def _moved(where: Where, runs: Sequence[Values]) -> AnyArray:
    """The flat indices of the elements that are not the same in every run."""
    return np.flatnonzero(np.any([differing(runs[0][where], e[where]) for e in runs[1:]], axis=0))


def _order_of(parts: tuple[Items, ...], count: int, runs: Sequence[Values]) -> FreeOrder | None:
    """The free order, if all runs have these items. A stretch ends where they agree so far."""
    with suppress(ValueError):
        first, *others = (np.cumsum(_hashes(parts, count, each)) for each in runs)
        ends = np.all([first == each for each in others], axis=0)
        if ends[-1]:
            return FreeOrder(parts, np.cumsum(ends) - ends)
    return None


def _hashes(parts: Sequence[Items], count: int, values: Values) -> AnyArray:
    hashes = np.zeros(count, np.uint64)
    for part in parts:
        for column in part.rows(values, count).T:
            hashes += column.view(f"u{column.itemsize}")
            for _ in range(2):
                hashes *= np.uint64(0x9E3779B97F4A7C15)
                hashes ^= hashes >> np.uint64(29)
    return hashes
