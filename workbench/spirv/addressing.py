"""What a module's code does with device addresses."""

from typing import NamedTuple

from workbench.khronos.spirv import Op, StorageClass
from workbench.spirv.constants import scalar_type
from workbench.spirv.module import POINTER_TYPES, Instruction, Module, reading
from workbench.spirv.types import Scalar

_WRAPPERS = (Op.TypeVector, Op.TypeMatrix, Op.TypeArray, Op.TypeRuntimeArray)


class Addressing(NamedTuple):
    casts: bool
    """Whether it makes pointers out of integers."""
    joins: bool
    """Whether it may put such an integer together from two halves."""
    chains: bool
    """Whether what a pointer leads to may hold further addresses."""
    stored: frozenset[Scalar]
    """The kinds of number that it stores through pointers."""


def addressing_of(spirv: bytes, entry: str) -> Addressing:
    with reading():
        module = Module(spirv)
        code = list(module.reachable(module.entry(entry)[0]))
        pointers = {
            key: words[1:]
            for key, (op, words) in module.types.items()
            if op in POINTER_TYPES and words[0] == StorageClass.PhysicalStorageBuffer
        }

        def points(value: int) -> bool:
            return module.type_of.get(value) in pointers

        casts = any(
            op in (Op.ConvertUToPtr, Op.Bitcast) and words[0] in pointers and not points(words[2])
            for op, words in code
        )
        loaded = {words[0] for op, words in code if op == Op.Load and points(words[2])}
        stored = {
            module.type_of[words[1]] for op, words in code if op == Op.Store and points(words[0])
        }
        chains = any(_may_be_address(module, each, casts) for each in loaded)
        numbers = {leaf for each in stored for leaf in _leaves(module, each)} - pointers.keys()
        return Addressing(
            casts,
            _joins(module, code),
            chains,
            frozenset(scalar_type(module, each) for each in numbers),
        )


def _joins(module: Module, code: list[Instruction]) -> bool:
    built = {words[0] for op, words in code if op == Op.CompositeConstruct and len(words) == 4}
    cast = {module.type_of.get(words[2]) for op, words in code if op == Op.Bitcast}
    shifts = (module.constants.get(words[3]) for op, words in code if op == Op.ShiftLeftLogical)
    return bool(built & cast) or any(each[1][2:3] == [32] for each in shifts if each)


def _leaves(module: Module, key: int) -> set[int]:
    """The scalar and pointer types that a type is made of."""
    op, words = module.types[key]
    inner = words if op == Op.TypeStruct else words[:1] if op in _WRAPPERS else None
    return {key} if inner is None else {leaf for each in inner for leaf in _leaves(module, each)}


def _may_be_address(module: Module, key: int, casts: bool) -> bool:
    op, words = module.types[key]
    if op in POINTER_TYPES:
        return True
    if op == Op.TypeInt:
        return casts and words[0] == 64
    if op == Op.TypeVector and module.types[words[0]][0] == Op.TypeInt:
        return casts and module.types[words[0]][1][0] >= 32
    inner = words if op == Op.TypeStruct else words[:1] if op in _WRAPPERS else ()
    return any(_may_be_address(module, each, casts) for each in inner)
