"""Which items of an array a load or a store by a tensor layout reaches.

An item is a component of the matrix, or a block if there is a decode function. The rules are those
of SPV_NV_cooperative_matrix2.
"""

import functools
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from workbench.instrument.accesses.tensor_layouts import dense_strides
from workbench.instrument.saturating import greatest, least, minus, plus, times
from workbench.instrument.writer import Bool, Word, all_of
from workbench.khronos.spirv import Op

_SIGN = 1 << 31


class ClampMode(IntEnum):
    UNDEFINED = 0
    CONSTANT = 1
    TO_EDGE = 2
    REPEAT = 3
    REPEAT_MIRRORED = 4


class TensorAxis(NamedTuple):
    """One dimension of a layout. Its offset is signed, and its stride counts items."""

    block: Word
    dimension: Word
    stride: Word
    offset: Word
    span: Word

    @property
    def limit(self) -> Word:
        """What a coordinate inside the layout is less than, and a negative one is not."""
        return least(self.dimension, _SIGN)


class TensorView(NamedTuple):
    permutation: list[int]
    dimensions: list[Word] | None
    """None if it takes the layout's spans, and then its strides do not count."""
    strides: list[Word]
    clip: list[Word]
    """The first row, the number of rows, the first column and the number of columns."""


class TensorAddressing(NamedTuple):
    rows: int
    columns: int
    clamp: ClampMode
    axes: list[TensorAxis]
    view: TensorView | None


class TensorElement(NamedTuple):
    is_accessed: Bool
    """False if it is clipped, or if a constant takes its place."""
    coordinates: list[Word]
    item: Word


class SliceBox(NamedTuple):
    """A box of the tensor that holds every element which is accessed."""

    is_accessed: Bool
    firsts: list[Word]
    lasts: list[Word]
    """Its corners. Under the clamp mode Undefined, a negative first coordinate is the last too."""
    is_filled: Bool
    """Whether all of it is accessed. Where this is false, it still may be."""


def element_at(addressing: TensorAddressing, number: Word) -> TensorElement:
    """The matrix's element with this number, counted row by row."""
    axes, view = addressing.axes, addressing.view
    conditions = [number < addressing.rows * addressing.columns]
    if view:
        row, column = number // addressing.columns, _remainder(number, addressing.columns)
        top, height, left, width = view.clip
        conditions += [top <= row, row < top + height, left <= column, column < left + width]
        number = (row - top) * least(width, addressing.columns) + (column - left)
        sides = view.dimensions or [each.span for each in axes]
        strides = view.strides if view.dimensions else dense_strides(sides)
        indices = unfolded(number, [sides[each] for each in view.permutation])
        terms = [index * strides[at] for index, at in zip(indices, view.permutation, strict=True)]
        number = sum(terms[1:], terms[0])
    coordinates = []
    for axis, index in zip(axes, unfolded(number, [each.span for each in axes]), strict=True):
        coordinates.append(_clamped(addressing.clamp, axis, index + axis.offset))
        if addressing.clamp == ClampMode.CONSTANT:
            conditions.append(coordinates[-1] < axis.limit)
    return TensorElement(all_of(conditions), coordinates, item_at(axes, coordinates))


def box_of(addressing: TensorAddressing) -> SliceBox:
    """The layout's slice, after clamping."""
    axes, clamp, view = addressing.axes, addressing.clamp, addressing.view
    elements = functools.reduce(times, (each.span for each in axes))
    filled = [elements.equals(addressing.rows * addressing.columns)]
    if view:
        top, height, left, width = view.clip
        filled += [top.equals(0), left.equals(0)]
        filled += [~(height < addressing.rows), ~(width < addressing.columns)]
        if view.dimensions:
            filled.append(functools.reduce(times, view.dimensions).equals(elements))
            dense = dense_strides(view.dimensions)
            filled += [a.equals(b) for a, b in zip(view.strides, dense, strict=True)]
    firsts, lasts, accessed = [], [], [elements.writer.word(0) < 1]
    for axis in axes:
        is_before, limit = _is_negative(axis.offset), axis.limit
        first = is_before.pick(0, axis.offset)
        end = plus(first, minus(greatest(axis.span, 1), first - axis.offset))
        last, edge = minus(end, 1), minus(limit, 1)
        if clamp == ClampMode.UNDEFINED:
            last = is_before.pick(axis.offset, last)
        elif clamp == ClampMode.CONSTANT:
            accessed.append(first < least(end, limit))
            last = least(last, edge)
        elif clamp == ClampMode.TO_EDGE:
            first, last = least(first, edge), least(last, edge)
        else:
            filled.append(is_inside := ~is_before & (end <= limit))
            first, last = is_inside.pick(first, 0), is_inside.pick(last, edge)
        firsts.append(first)
        lasts.append(last)
    return SliceBox(all_of(accessed), firsts, lasts, all_of(filled))


def item_at(axes: Sequence[TensorAxis], coordinates: Sequence[Word]) -> Word:
    """The index of the item that holds these coordinates; all ones if it has over 32 bits."""
    blocks = blocks_at(axes, coordinates)
    return functools.reduce(plus, (times(b, a.stride) for a, b in zip(axes, blocks, strict=True)))


def blocks_at(axes: Sequence[TensorAxis], coordinates: Sequence[Word]) -> list[Word]:
    return [c // greatest(a.block, 1) for a, c in zip(axes, coordinates, strict=True)]


def unfolded(number: Word, sides: Sequence[Word]) -> list[Word]:
    """The indices of an element of an array with these sides, whose last index runs fastest."""
    indices: list[Word] = []
    for side in (greatest(each, 1) for each in reversed(sides)):
        indices.insert(0, _remainder(number, side))
        number //= side
    return indices


def _clamped(clamp: ClampMode, axis: TensorAxis, coordinate: Word) -> Word:
    if clamp in (ClampMode.UNDEFINED, ClampMode.CONSTANT):
        return coordinate
    edge = minus(axis.limit, 1)
    if clamp == ClampMode.TO_EDGE:
        return _is_negative(coordinate).pick(0, least(coordinate, edge))
    if clamp == ClampMode.REPEAT:
        return _wrapped(coordinate, edge + 1)
    period = greatest(edge * 2, 1)
    wrapped = _wrapped(coordinate, period)
    return (wrapped > edge).pick(period - wrapped, wrapped)


def _wrapped(signed: Word, period: Word) -> Word:
    """The remainder that is not negative. Vulkan leaves OpSMod of a negative number undefined."""
    from_the_end = period - 1 - _remainder(signed ^ -1, period)
    return _is_negative(signed).pick(from_the_end, _remainder(signed, period))


def _remainder(word: Word, divisor: Word | int) -> Word:
    return word.writer.compute(Op.UMod, word.id, word.writer.id_of(divisor))


def _is_negative(word: Word) -> Bool:
    return word > _SIGN - 1
