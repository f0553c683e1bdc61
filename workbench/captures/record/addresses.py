"""Finding the device addresses in a dispatch's data, and the buffers that they lead to.

Bytes do not say what they are. So an address is a value that lies inside one of the program's
buffers, at a place whose declared type can hold one.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from workbench.captures.record.journals import AddressableNote, WindowNote
from workbench.captures.record.memory import Copies
from workbench.captures.replay.dtypes import scalars_in
from workbench.data.values import AnyArray, words_at
from workbench.errors import UnsupportedError
from workbench.spirv.addressing import Addressing
from workbench.spirv.types import Array, Pointer, Scalar, Struct, Type, Vector


class BoundBlock(NamedTuple):
    """A block that a dispatch is given, which may hold addresses."""

    place: WindowNote | tuple[int, int] | None
    """A window, the set and binding of an inline block, or None for the push constants."""
    type: Struct
    before: AnyArray
    after: AnyArray


class _Candidates(NamedTuple):
    offsets: AnyArray
    target: Type | None


class AddressScan:
    """The addresses in the blocks, and the buffers they reach. Raises if one was not copied."""

    def __init__(
        self,
        blocks: Sequence[BoundBlock],
        buffers: Sequence[AddressableNote],
        addressing: Addressing,
        copies: Copies,
    ) -> None:
        self.reached: dict[AddressableNote, set[Scalar]] = {}
        """With the kinds of number that the pointers to each declare."""
        self.pointers: dict[object, set[int]] = {}
        self.later_pointers: dict[object, set[int]] = {}
        """By place, the offsets of the addresses before the dispatch and after it."""
        self._buffers = sorted(buffers, key=lambda each: (each.address, each.size))
        self._starts = np.array([each.address for each in self._buffers], np.uint64)
        self._ends = self._starts + np.array([each.size for each in self._buffers], np.uint64)
        self._scanned: list[tuple[object, AnyArray, AnyArray]] = []
        self._scan_blocks(blocks, lambda kind: isinstance(kind, Pointer))
        if addressing.casts:
            self._scan_blocks(blocks, _is_wide)
        if addressing.casts and (addressing.joins or not self.reached):
            self._scan_blocks(blocks, _is_word)
        if addressing.casts and not self.reached:
            raise UnsupportedError("it makes pointers out of numbers, and none of those was found")
        if addressing.chains:
            self._follow_chains(copies, 4 if addressing.casts else 8)
        for place, offsets, after in self._scanned:
            found = offsets[self._owners(words_at(after, offsets)) >= 0]
            self.later_pointers.setdefault(place, set()).update(found.tolist())

    def leads_somewhere(self, value: int) -> bool:
        return bool(self._owners(np.array([value], np.uint64))[0] >= 0)

    def _scan_blocks(self, blocks: Sequence[BoundBlock], fits: Callable[[Type], bool]) -> None:
        for each in blocks:
            for candidates in _places(each.type, each.before.size, fits):
                self._scan(each.place, candidates, each.before, each.after)

    def _follow_chains(self, copies: Copies, step: int) -> None:
        done: set[AddressableNote] = set()
        while pending := self.reached.keys() - done:
            done |= pending
            for window in filter(None, (each.window for each in pending)):
                everywhere = _Candidates(np.arange(0, window.size, step), None)
                self._scan(
                    window, everywhere, copies.read(window, False), copies.read(window, True)
                )

    def _scan(self, place: object, where: _Candidates, before: AnyArray, after: AnyArray) -> None:
        offsets = where.offsets[where.offsets + 8 <= before.size]
        owners = self._owners(words_at(before, offsets))
        for buffer in (self._buffers[each] for each in np.unique(owners[owners >= 0])):
            if buffer.window is None:
                raise UnsupportedError(
                    f"an address leads to a buffer of {buffer.size:,} bytes that was not copied; "
                    "a larger max_dispatch_mb or max_total_mb may help"
                )
            kinds = self.reached.setdefault(buffer, set())
            kinds |= scalars_in(where.target) if where.target else set()
        self.pointers.setdefault(place, set()).update(offsets[owners >= 0].tolist())
        self._scanned.append((place, offsets, after))

    def _owners(self, values: AnyArray) -> AnyArray:
        """For each value, the index of the buffer that it lies in or just behind; or -1."""
        if not self._buffers:
            return np.full(values.shape, -1)
        # Where buffers alias, the one that reaches furthest stands for those inside it.
        reach = np.maximum.accumulate(self._ends)
        furthest = np.maximum.accumulate(np.where(self._ends == reach, np.arange(len(reach)), 0))
        last = np.searchsorted(self._starts, values, "right") - 1
        return np.where((last >= 0) & (values <= reach[last]), furthest[last], -1)


def _is_wide(kind: Type) -> bool:
    if isinstance(kind, Vector):
        return kind.scalar.kind in "iu" and kind.scalar.nbytes >= 4 and kind.nbytes % 8 == 0
    return isinstance(kind, Scalar) and kind.kind in "iu" and kind.nbytes == 8


def _is_word(kind: Type) -> bool:
    """Whether it is a 32-bit integer. An address may come as two of these."""
    return isinstance(kind, Scalar) and kind.kind in "iu" and kind.nbytes == 4


def _places(kind: Type, room: int, fits: Callable[[Type], bool]) -> Iterator[_Candidates]:
    if fits(kind):
        yield _Candidates(np.arange(0, kind.nbytes, 8), getattr(kind, "target", None))
    elif isinstance(kind, Struct):
        for member in kind.members:
            for offsets, target in _places(member.type, room - member.offset, fits):
                yield _Candidates(offsets + member.offset, target)
    elif isinstance(kind, Array):
        end = room if kind.length is None else min(kind.length * kind.stride, room)
        for offsets, target in _places(kind.element, kind.stride, fits):
            starts = np.arange(0, max(end, 0), kind.stride)
            yield _Candidates(np.add.outer(starts, offsets).reshape(-1), target)
