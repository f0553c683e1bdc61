"""Which accesses may be parts of one that the front end split.

A store to `v.xyz`, a copy of a struct and HLSL's `Load4` become an access for each part, which a
driver joins again. Whether the parts do lie side by side, only their addresses tell.
"""

from collections.abc import Hashable

from workbench.instrument.blocks import makers_in
from workbench.instrument.pointers import Chain
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.sites import ATOMIC, Site
from workbench.khronos.spirv import Op

_DIVISIONS = (Op.UDiv, Op.SDiv, Op.ShiftRightLogical, Op.ShiftRightArithmetic)
_STEPS = (Op.IAdd, Op.Bitcast)


class Splits:
    """Numbers the source's accesses. The parts of one are on one line, and run without a break."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._constants = rewriter.module.constants
        self._makers = makers_in(rewriter.routines)
        self._wholes: dict[Hashable, int] = {}
        self._breaks = 0

    def interrupt(self) -> None:
        """Note that what follows is no part of an earlier access."""
        self._breaks += 1

    def whole_of(self, site: Site, chain: Chain) -> int | None:
        """A number shared by accesses that differ only in last constant indices, or by bytes."""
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
        while index in self._makers and self._makers[index][0] in (*_DIVISIONS, *_STEPS):
            op, (index, *others) = self._makers[index]
            if not all(each in self._constants for each in others):
                return False
            if op in _DIVISIONS:
                return True
        return False
