"""The rows that a shader divides a shared array into, which padding would make longer."""

from collections import defaultdict
from typing import NamedTuple

from workbench.instrument.blocks import makers_in
from workbench.instrument.pointers import Pointers
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.shapes import Shape
from workbench.khronos.spirv import Op

_CONVERSIONS = (Op.Bitcast, Op.UConvert, Op.SConvert, Op.CopyObject)


class SharedArray(NamedTuple):
    name: str
    sides: tuple[int, ...]
    item_bytes: int
    row_lengths: frozenset[int]
    """In elements. With one side, they are the constants that an access multiplies an index by."""


class RowFinder:
    """Follows an index back through sums, local variables and the results of calls."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._module, self._constants = rewriter.module, rewriter.constants
        self._makers = makers_in(rewriter.routines)
        self._sources: dict[int, list[int]] = defaultdict(list)
        """What a variable or a parameter is given, and what a function returns."""
        for routine in rewriter.routines.values():
            for op, words, _ in routine.statements():
                if op == Op.Store:
                    self._sources[words[0]].append(words[1])
                elif op == Op.ReturnValue:
                    self._sources[routine.id].append(words[0])
                elif op == Op.FunctionCall:
                    for given, parameter in rewriter.routines[words[2]].passed(words):
                        self._sources[parameter].append(given)

    def array_at(self, pointer: int, pointers: Pointers) -> SharedArray | None:
        """The array that an access goes to. None unless it is to one element, or a part of one."""
        root, _, links = pointers.chain(pointer)
        indices = [index for _, own in links for index in own]
        shape, sides, item_bytes = Shape(self._module.held_by(root)), [], 0
        while self._module.types[shape.type][0] == Op.TypeArray:
            sides.append(pointers.shapes.length(shape.type) or 0)
            shape, item_bytes = pointers.shapes.level(shape)
        if not sides or len(indices) < len(sides):
            return None
        lengths = {sides[-1]}
        if len(sides) == 1:
            factors = {each for each in self._factors(indices[0], set()) if 1 < each < sides[0]}
            # Rows nest, so any other factor is a step within a row.
            lengths = {each for each in factors if max(factors) % each == 0}
        return SharedArray(pointers.name_of(root), tuple(sides), item_bytes, frozenset(lengths))

    def _factors(self, value: int, seen: set[int]) -> set[int]:
        """The constants by which the terms of a sum are multiplied."""
        if value in seen:
            return set()
        seen.add(value)
        op, operands = self._makers.get(value, (0, ()))
        if op == Op.IMul:
            return {each for each in map(self._constant, operands) if each is not None}
        if op == Op.ShiftLeftLogical and (bits := self._constant(operands[1])) is not None:
            return {1 << bits % 64}
        terms = self._sources.get(value, [])
        if op in (Op.IAdd, Op.ISub, Op.BitwiseOr, *_CONVERSIONS):
            terms = list(operands)
        elif op in (Op.Load, Op.FunctionCall):
            terms = [operands[0]]
        elif op == Op.Phi:
            terms = list(operands[::2])
        return {factor for term in terms for factor in self._factors(term, seen)}

    def _constant(self, value: int) -> int | None:
        """The value of a constant, or of a variable that is only ever given that one."""
        seen = set()
        while value not in self._module.constants and value not in seen:
            seen.add(value)
            op, operands = self._makers.get(value, (0, ()))
            if op in (Op.Load, Op.FunctionCall, *_CONVERSIONS):
                value = operands[0]
            elif len(self._sources.get(value, ())) == 1:
                value = self._sources[value][0]
        return self._constants.integer(value) if value in self._module.constants else None
