"""Packing a block that holds the addresses of other data."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from workbench.execution.residents import Address, Resident
from workbench.execution.storage import BYTES, pack_for
from workbench.model.errors import ArgumentError
from workbench.model.packing import Packed, pack
from workbench.model.types import Array, Pointer, Scalar, Struct, Type, Vector

_ADDRESS_TYPES = (Scalar("u", 8), Scalar("i", 8), Vector(Scalar("u", 4), 2))

AddressOf = Callable[[Any, Pointer | None, str], int]
"""From a target, the pointer to it unless that is a bare number, and its name."""


def pack_with_addresses(block: Type, value: Any, name: str, address_of: AddressOf) -> Packed:
    """Each buffer, and each array behind a typed pointer, is packed as its address."""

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


def target_kind(pointer: Pointer | None, value: Any) -> Type | None:
    """What the data behind a pointer is: several targets if the shader indexes it, or else one."""
    if pointer is None or pointer.target is None:
        return None
    is_one_struct = isinstance(pointer.target, Struct) and isinstance(value, tuple)
    if pointer.stride is None or is_one_struct:
        return pointer.target
    return Array(pointer.target, None, pointer.stride)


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
