"""Accesses that a driver makes piece by piece: by tensor layouts, and of cooperative vectors."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from workbench.instrument.accesses.callbacks import decoders_of
from workbench.instrument.accesses.decoders import Decoders
from workbench.instrument.accesses.locating import Locator
from workbench.instrument.accesses.tensor_accesses import TensorReach, Visit, tensor_use
from workbench.instrument.accesses.tensor_layouts import State
from workbench.instrument.accesses.vector_accesses import VectorUse, vector_uses
from workbench.instrument.blocks import Statement
from workbench.instrument.numbers import as_index
from workbench.instrument.operands import TENSOR_ACCESSES
from workbench.instrument.pointers import Bound, MemoryRef, Pointers
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.saturating import plus, times
from workbench.instrument.sites import Act, Tile
from workbench.instrument.writer import Word
from workbench.khronos.spirv import Op, StorageClass


class Scatter(NamedTuple):
    """What one instruction reaches through one pointer."""

    pointer: int
    ref: MemoryRef
    act: Act
    home: Word | int
    bounds: list[Bound]
    walk: Callable[[Visit], None] | None
    """Writes the code that visits its pieces. None if it has none that are known."""
    tile: Tile | None = None
    is_whole: bool = True
    """False if it may reach more than that."""


class Scatters:
    def __init__(
        self, rewriter: Rewriter, pointers: Pointers, locator: Locator, states: Mapping[int, State]
    ) -> None:
        self._rewriter, self._pointers, self._locator = rewriter, pointers, locator
        self._states = states
        self.decoders = Decoders(rewriter, pointers.shapes)

    def of(self, statement: Statement) -> Iterator[Scatter]:
        """What an instruction reaches piece by piece. Writes the code that computes the bounds."""
        op, words, _ = statement
        if op in TENSOR_ACCESSES:
            yield self._of_tensor(statement)
        for use in vector_uses(self._rewriter.module, self._rewriter.constants, op, words):
            yield self._of_vector(use)

    def _of_tensor(self, statement: Statement) -> Scatter:
        rewriter, (op, words, _) = self._rewriter, statement
        use = tensor_use(rewriter.writer, rewriter.constants, self._states, op, words)
        if decoders := decoders_of(statement):
            use = use._replace(item_bytes=self.decoders.block_bytes(decoders))
        ref = self._pointers.resolve(use.pointer)
        base = self._locator.base_of(use.pointer, ref)
        reach = TensorReach(rewriter, use, base)
        # Shared memory goes element by element, so that a finding names the very one.
        walk = functools.partial(reach.walk, in_runs=ref.storage != StorageClass.Workgroup)
        return Scatter(
            use.pointer,
            ref,
            Act.READ if op == Op.CooperativeMatrixLoadTensorNV else Act.WRITE,
            base.home,
            reach.bounds(),
            walk if use.item_bytes else None,
            Tile(1, use.by_workgroup, is_shared_out=True),
            is_whole=not self.decoders.may_stray(decoders),
        )

    def _of_vector(self, use: VectorUse) -> Scatter:
        writer, ref = self._rewriter.writer, self._pointers.resolve(use.pointer)
        base = self._locator.base_of(use.pointer, ref)
        if not use.line_bytes:
            return Scatter(use.pointer, ref, use.act, base.home, [], None, is_whole=False)
        offset = as_index(writer, use.offset)
        stride = as_index(writer, use.stride) if use.stride else writer.word(0)
        span = plus(plus(offset, times(stride, use.lines - 1)), use.line_bytes)
        # Robust access never guards these instructions.
        bounds = [replace(each, is_end=False) for each in base.bounds_on(span)]

        def walk(visit: Visit) -> None:
            with writer.counting(0, use.lines) as line:
                visit(base.address + offset + line * stride, use.line_bytes)

        return Scatter(use.pointer, ref, use.act, base.home, bounds, walk)
