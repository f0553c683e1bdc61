"""Blocks that hold the addresses of other data: their targets, and packing them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from workbench.errors import ArgumentError
from workbench.shader.arguments import Given
from workbench.spirv.types import Array, Image, Pointer, Scalar, Struct, Type, Vector
from workbench.workload.demands import Demand, Returned
from workbench.workload.packing.blocks import Packed, pack
from workbench.workload.residents import Address, Resident
from workbench.workload.storage import BYTES, pack_for

_ADDRESS_TYPES = (Scalar("u", 8), Scalar("i", 8), Vector(Scalar("u", 4), 2))

AddressOf = Callable[[Any, Pointer | None, str], int]
"""From a target, the pointer to it unless that is a bare number, and its name."""


def targets_of(block: Type, value: Any, name: str) -> tuple[tuple[Demand, ...], Packed]:
    """What a block points to, and the block with 0 for each address."""
    targets: list[Demand] = []

    def note(target: Any, pointer: Pointer | None, name: str) -> int:
        writable = pointer is None or pointer.writable
        kind, own = _target_kind(pointer, target, name), None
        if kind is not None and needs_addresses(kind, target):
            own = targets_of(kind, target, name)[0] or None
        targets.append(
            Demand(
                value=target,
                kind=kind,
                name=name,
                reads=True,
                writes=writable,
                writable=writable,
                targets=own,
            )
        )
        return 0

    packed = _pack_with_addresses(block, value, name, note)
    return tuple(targets), packed


def innermost_first(targets: Sequence[Demand]) -> Iterator[Demand]:
    """Each target after those that it points to in turn, whose addresses it needs."""
    for each in targets:
        yield from innermost_first(each.targets or ())
        yield each


def returns_of(targets: Sequence[Demand], given: Given) -> dict[Any, Returned]:
    """The writable targets as outputs, by pointer name. Those of a table are one list."""
    tables: dict[str, list[Demand]] = {}
    for each in innermost_first(targets):
        if each.writable:
            tables.setdefault(re.sub(r"\[\d+\]", "", each.name), []).append(each)
    keys = {member or given.label: key for member, key in given.keys.items()}
    returns = {}
    for name, found in tables.items():
        # A target that is only a table has the same name as what it points to.
        demands = [each for each in found if not each.targets] or found
        gather = None if demands[0].name == name else list
        returns[keys.get(name, name)] = Returned(demands, None, gather)
    return returns


def packed_with(block: Demand, addresses: Sequence[int]) -> Packed:
    """Pack a block with the addresses of its targets."""
    assert block.kind is not None and not isinstance(block.kind, Image)
    each = iter(addresses)
    return _pack_with_addresses(block.kind, block.value, block.name, lambda *_: next(each))


def _pack_with_addresses(block: Type, value: Any, name: str, address_of: AddressOf) -> Packed:
    """Pack a block, with each buffer and each array behind a typed pointer as its address."""

    def addressed(value: Any, kind: Type, name: str) -> Any:
        if (
            isinstance(kind, Array)
            and isinstance(value, list | tuple)
            and needs_addresses(kind, value)
        ):
            return [addressed(each, kind.element, f"{name}[{i}]") for i, each in enumerate(value)]
        pointer = kind if isinstance(kind, Pointer) else None
        value = value.buffer if isinstance(value, Address) else value
        if isinstance(value, Resident):
            if not (pointer or kind in _ADDRESS_TYPES):
                raise ArgumentError(
                    f"{name} is one member of a block, and a buffer can only stand for a whole "
                    "block. Pass an array here, or one buffer under the block's name."
                )
        elif not (pointer and pointer.target and _is_data(value)):
            return value
        address = address_of(value, pointer, name)
        return [address & 0xFFFFFFFF, address >> 32] if isinstance(kind, Vector) else address

    if isinstance(value, BYTES):
        return pack_for(block, value, name)
    return pack(block, value, name, addressed)


def _target_kind(pointer: Pointer | None, value: Any, name: str) -> Type | None:
    """What the data behind a pointer is: several targets if the shader indexes it, or else one."""
    if pointer is None or pointer.target is None:
        return None
    is_one_struct = isinstance(pointer.target, Struct) and isinstance(value, tuple)
    if pointer.stride is None and _is_many(pointer.target, value):
        raise ArgumentError(
            f"{name} has {value.size} values for one {pointer.target}, and the shader does not "
            "show how far apart several would be. Pass wb.buffer(array, raw=True) for their bytes."
        )
    if pointer.stride is None or is_one_struct:
        return pointer.target
    return Array(pointer.target, None, pointer.stride)


def _is_many(target: Type, value: Any) -> bool:
    """Whether an array has more values than one scalar or vector, alone or in a block."""
    if isinstance(target, Struct) and len(target.members) == 1:
        target = target.members[0].type
    if not isinstance(target, Scalar | Vector) or not isinstance(value, np.ndarray):
        return False
    return value.size > (target.count if isinstance(target, Vector) else 1)


def needs_addresses(kind: Type, value: Any) -> bool:
    """Whether packing `value` as a block involves the address of some other buffer."""
    if isinstance(value, Resident | np.ndarray | bytes):
        return False
    return _has_pointer(kind) or _mentions_buffer(value)


def _is_data(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple | bytes) or np.ndim(value) > 0


def _has_pointer(kind: Type) -> bool:
    if isinstance(kind, Struct):
        return any(_has_pointer(member.type) for member in kind.members)
    return _has_pointer(kind.element) if isinstance(kind, Array) else isinstance(kind, Pointer)


def _mentions_buffer(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_mentions_buffer, value.values()))
    if isinstance(value, list | tuple):
        return bool(value) and _mentions_buffer(value[0])
    return isinstance(value, Resident | Address)
