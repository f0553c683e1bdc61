"""Which accesses may be parts of one that the front end split.

A store to `v.xyz`, a copy of a struct and HLSL's `Load4` become an access for each part, which a
driver joins again. Whether the parts do lie side by side, only their addresses tell.
"""

from collections.abc import Collection, Hashable

from workbench.instrument.blocks import Routine
from workbench.instrument.pointers import Chain
from workbench.instrument.sites import ATOMIC, Site
from workbench.khronos.spirv import Op
from workbench.spirv.module import Module, Words

_DIVISIONS = (Op.UDiv, Op.SDiv, Op.ShiftRightLogical, Op.ShiftRightArithmetic)
_STEPS = (Op.IAdd, Op.Bitcast)


class Splits:
    """Numbers the wholes. The parts of one are on one line, and run without a break."""

    def __init__(self, module: Module, routines: Collection[Routine]) -> None:
        self._constants = module.constants
        self._makers: dict[int, tuple[int, Words]] = {
            words[1]: (op, words[2:])
            for routine in routines
            for block in routine.blocks.values()
            for op, words, _ in block.body
            if op in (*_DIVISIONS, *_STEPS)
        }
        self._wholes: dict[Hashable, int] = {}
        self._breaks = 0

    def interrupt(self) -> None:
        """What follows is no part of an earlier access."""
        self._breaks += 1

    def whole_of(self, site: Site, chain: Chain) -> int | None:
        """The same for accesses that differ only in their last constant indices, or by bytes."""
        if site.act in ATOMIC:
            return None
        indices = [index for _, own in chain.links for index in own]
        while indices and indices[-1] in self._constants:
            indices.pop()
        base: Hashable = chain.root, *indices
        if indices and not site.shared and self._comes_from_bytes(indices[-1]):
            base = site.variable  # Such a buffer has a variable for each type.
        key = self._breaks, site.place, site.act, base
        return self._wholes.setdefault(key, len(self._wholes))

    def _comes_from_bytes(self, index: int) -> bool:
        """Whether it is a quotient plus constants, as the index into a ByteAddressBuffer is."""
        while index in self._makers:
            op, (index, *others) = self._makers[index]
            if not all(each in self._constants for each in others):
                return False
            if op in _DIVISIONS:
                return True
        return False
