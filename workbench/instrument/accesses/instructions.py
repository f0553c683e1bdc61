"""Which instructions access memory, and which of its bytes."""

from typing import NamedTuple

from workbench.instrument.blocks import Routine
from workbench.instrument.sites import Act, Tile
from workbench.khronos.spirv import CLASSES, Op, Scope
from workbench.spirv.constants import Constants, scalar_type
from workbench.spirv.module import Module, Words
from workbench.spirv.usage import READS, WRITES

_TILES = (Op.CooperativeMatrixLoadKHR, Op.CooperativeMatrixStoreKHR)
_COLUMN_MAJOR = 1
_WRITE_A_PART = (35, 51)
"""Modf and Frexp of GLSL.std.450."""
_OPERANDS: dict[int, slice] = {Op.AtomicExchange: slice(2, None), Op.ExtInst: slice(4, None)}
"""Where not every word may be taken for a value that is used."""


class Use(NamedTuple):
    """An instruction's use of one pointer."""

    pointer: int
    act: Act
    value: int | None = None
    """What is loaded or stored, where that is one value."""


class TileUse(NamedTuple):
    tile: Tile
    line_bytes: int
    stride: int | None
    """The id of the number of items from one line to the next."""


def uses_in(op: int, words: Words) -> list[Use]:
    if op in (Op.Load, Op.CooperativeMatrixLoadKHR):
        return [Use(words[2], Act.READ, words[1])]
    if op in (Op.Store, Op.CooperativeMatrixStoreKHR):
        return [Use(words[0], Act.WRITE, words[1])]
    if op == Op.CopyMemory:
        return [Use(words[1], Act.READ), Use(words[0], Act.WRITE)]
    if op == Op.ExtInst and words[3] in _WRITE_A_PART and len(words) == 6:
        return [Use(words[5], Act.WRITE)]
    if op == Op.AtomicStore:
        return [Use(words[0], Act.ATOMIC_WRITE, words[3])]
    if op in CLASSES["Atomic"]:
        acts = {Op.AtomicLoad: Act.ATOMIC_READ, Op.AtomicExchange: Act.ATOMIC_SWAP}
        return [Use(words[2], acts.get(op, Act.ATOMIC_UPDATE), words[1])]
    return []


def unknown_uses_in(op: int, words: Words) -> list[int]:
    """The operands of an instruction that reaches memory in a way that is not modelled."""
    if op in READS:
        return [words[each] for each in READS[op]]
    if op == Op.CopyMemorySized:
        return list(words[:2])
    return [words[0]] if op in WRITES else []


def tile_use(module: Module, constants: Constants, op: int, words: Words) -> TileUse | None:
    if op not in _TILES:
        return None
    is_load = op == Op.CooperativeMatrixLoadKHR
    layout, *stride = words[3:5] if is_load else words[2:4]
    component, *sides = module.types[module.type_of[words[1]]][1]
    scope, rows, columns, _ = map(constants.integer, sides)
    by_columns = constants.integer(layout) == _COLUMN_MAJOR
    lines, length = (columns, rows) if by_columns else (rows, columns)
    return TileUse(
        Tile(lines, scope == Scope.Workgroup),
        length * scalar_type(module, component).nbytes,
        stride[0] if stride else None,
    )


def unused_swaps(routine: Routine) -> set[int]:
    """The atomic exchanges whose result nothing takes. They only write."""
    code = list(routine.statements())
    unused = {words[1] for op, words, _ in code if op == Op.AtomicExchange}
    for op, words, _ in code:
        unused.difference_update(words[_OPERANDS.get(op, slice(None))])
    return unused
