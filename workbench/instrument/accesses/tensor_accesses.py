"""The bounds of a load or a store by a tensor layout, and a walk over what it reaches."""

import functools
import operator
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

from workbench.instrument.accesses import tensor_addressing as addressing
from workbench.instrument.accesses.locating import BaseAddress
from workbench.instrument.accesses.tensor_addressing import (
    ClampMode,
    TensorAddressing,
    TensorAxis,
    TensorView,
)
from workbench.instrument.accesses.tensor_layouts import State
from workbench.instrument.operands import tensor_operands
from workbench.instrument.pointers import Bound
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.saturating import greatest, plus, times
from workbench.instrument.writer import Bool, Word, Writer, all_of
from workbench.khronos.spirv import Capability, Op, Scope
from workbench.spirv.constants import Constants, scalar_type
from workbench.spirv.module import Words

COORDINATE = "its coordinate in dimension"
"""How the name of a bound on a layout's coordinate starts."""
_RUN_BYTES = 16
_EXCLUSIVE_SCAN = 2

Visit = Callable[[Word, int], None]
"""Takes the address and the size of a stretch of bytes."""


class TensorUse(NamedTuple):
    pointer: int
    addressing: TensorAddressing
    by_workgroup: bool
    item_bytes: int
    """The size of a component or of a block. 0 for blocks that the decode function never reads."""


def tensor_use(
    writer: Writer, constants: Constants, states: Mapping[int, State], op: int, words: Words
) -> TensorUse:
    """Read the operands of a load or a store. Items are components, even with a decode function."""
    module, places = writer.module, tensor_operands(op, words)

    def fields(at: int, *names: str) -> list[list[Word]]:
        return [[Word(writer, each) for each in states[words[at]][name]] for name in names]

    def parameters(at: int) -> Words:
        return module.types[module.type_of[words[at]]][1]

    component, *sides = parameters(1)
    scope, rows, columns, _ = map(constants.integer, sides)
    clamp = ClampMode(constants.integer(parameters(places.layout)[1]))
    if op == Op.CooperativeMatrixStoreTensorNV and clamp != ClampMode.UNDEFINED:
        clamp = ClampMode.CONSTANT
    own = fields(places.layout, "blocks", "dimensions", "strides", "offsets", "spans")
    view = None
    if places.view is not None:
        _, has_dimensions, *order = (constants[each] for each in parameters(places.view))
        dimensions, strides, clip = fields(places.view, "dimensions", "strides", "clip")
        view = TensorView(order, dimensions if has_dimensions else None, strides, clip)
    axes = [TensorAxis(*each) for each in zip(*own, strict=True)]
    laid_out = TensorAddressing(rows, columns, clamp, axes, view)
    item_bytes = scalar_type(module, component).nbytes
    return TensorUse(words[places.pointer], laid_out, scope == Scope.Workgroup, item_bytes)


class TensorReach:
    """Writes the code for one instruction, whose operands are the same throughout its scope."""

    def __init__(self, rewriter: Rewriter, use: TensorUse, base: BaseAddress) -> None:
        self._rewriter, self._writer = rewriter, rewriter.writer
        self._use, self._base = use, base
        self._box = addressing.box_of(use.addressing)

    def bounds(self) -> list[Bound]:
        """What must hold for every element. All invocations of the scope come to the same verdict.

        The corners of the slice settle it, unless they fail and the matrix may not reach them.
        """
        writer, box, own = self._writer, self._box, self._use.addressing
        end = plus(addressing.item_at(own.axes, box.lasts), 1)
        extremes = [box.is_accessed.pick(end, 0), *box.lasts]
        if not (rough := self._bounds_on(extremes)):
            return []
        cells = [writer.local_cell() for _ in extremes]
        for cell, extreme in zip(cells, extremes, strict=True):
            cell.set(extreme)
        holds = all_of([each.index < each.limit for each in rough])
        with writer.when(~holds & ~box.is_filled):
            for cell in cells:
                cell.set(0)
            # Each subgroup takes all elements, since a workgroup could agree only at a barrier.
            with self._sharing_out(own.rows * own.columns, by_workgroup=False) as number:
                is_accessed, coordinates, item = addressing.element_at(own, number)
                for cell, value in zip(cells, [plus(item, 1), *coordinates], strict=True):
                    cell.set(greatest(cell.get(), is_accessed.pick(value, 0)))
            for cell in cells:
                cell.set(cell.get().across_subgroup(Op.GroupNonUniformUMax))
        return self._bounds_on([each.get() for each in cells])

    def walk(self, visit: Visit, *, in_runs: bool) -> None:
        """Visit all that is accessed, shared out among the invocations of the matrix's scope.

        With `in_runs`, neighbours are visited as one where that is simple.
        """
        writer, use = self._writer, self._use
        if not in_runs:
            self._walk_elements(visit)
            return
        box, axes = self._box, use.addressing.axes
        run = max(_RUN_BYTES // use.item_bytes, 1)
        firsts, lasts = (addressing.blocks_at(axes, each) for each in (box.firsts, box.lasts))
        counts = [last - first + 1 for first, last in zip(firsts, lasts, strict=True)]
        has_runs: Bool = box.is_filled
        if run > 1:
            has_runs &= axes[-1].stride.equals(1) & (counts[-1] // run * run).equals(counts[-1])
            counts[-1] //= run
        with (
            writer.when(has_runs & box.is_accessed),
            self._sharing_out(functools.reduce(operator.mul, counts), use.by_workgroup) as number,
        ):
            indices = addressing.unfolded(number, counts)
            indices[-1] *= run
            terms = ((f + i) * a.stride for f, i, a in zip(firsts, indices, axes, strict=True))
            visit(self._address_of(functools.reduce(operator.add, terms)), run * use.item_bytes)
        with writer.when(~has_runs):
            self._walk_elements(visit)

    def _walk_elements(self, visit: Visit) -> None:
        use, own = self._use, self._use.addressing
        with self._sharing_out(own.rows * own.columns, use.by_workgroup) as number:
            element = addressing.element_at(own, number)
            with self._writer.when(element.is_accessed):
                visit(self._address_of(element.item), use.item_bytes)

    def _address_of(self, item: Word) -> Word:
        return self._base.address + item * self._use.item_bytes

    def _bounds_on(self, extremes: list[Word]) -> list[Bound]:
        """The bounds on `extremes`: the last item's end, or 0, and the greatest coordinates."""
        (end, *coordinates), own = extremes, self._use.addressing
        bounds = []
        if own.clamp == ClampMode.UNDEFINED:
            for at, (axis, coordinate) in enumerate(zip(own.axes, coordinates, strict=True)):
                bounds.append(Bound(f"{COORDINATE} {at}", coordinate, axis.limit, signed=True))
        if self._use.item_bytes:
            bounds += self._base.bounds_on(times(end, self._use.item_bytes))
        return [each.only_if(end > 0) for each in bounds]

    def _sharing_out(self, count: Word | int, by_workgroup: bool) -> AbstractContextManager[Word]:
        """A loop in which one invocation of the workgroup or subgroup takes each number."""
        writer = self._writer
        if by_workgroup:
            own = self._rewriter.invocation.get()
            step = writer.word(self._rewriter.launch.group_size)
        else:
            writer.require(Capability.GroupNonUniformArithmetic)
            scope, one = writer.id_of(Scope.Subgroup), writer.word(1)
            own = writer.compute(Op.GroupNonUniformIAdd, scope, _EXCLUSIVE_SCAN, one.id)
            step = one.across_subgroup(Op.GroupNonUniformIAdd)
        return writer.sharing_out(count, own, step)
