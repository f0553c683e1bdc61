"""What a captured buffer's bytes are shown and compared as: the types that its shader declares."""

from typing import Any

import numpy as np

from workbench.data.floats import dtype_named
from workbench.spirv.interface import Binding
from workbench.spirv.types import Array, Matrix, Pointer, Scalar, Struct, Type, Vector

Dtype = np.dtype[Any]

_ADDRESS = Scalar("u", 8)
_MOST_RECORD_BYTES = 2**31 - 1
"""NumPy's limit."""


def scalars_in(kind: Type) -> set[Scalar]:
    if isinstance(kind, Struct):
        return {each for member in kind.members for each in scalars_in(member.type)}
    if isinstance(kind, Array):
        return scalars_in(kind.element)
    if isinstance(kind, Vector | Matrix):
        return {kind.scalar}
    return {_ADDRESS if isinstance(kind, Pointer) else kind}


def flat(scalars: set[Scalar] | frozenset[Scalar], nbytes: int) -> Dtype:
    """The one kind of number; or else words, which are compared exactly."""
    if len(scalars) == 1 and nbytes % (only := next(iter(scalars))).nbytes == 0:
        return dtype_named(only.dtype)
    return np.dtype(np.uint8 if nbytes % 4 else np.uint32)


def view_of(binding: Binding, nbytes: int) -> tuple[tuple[int, ...], Dtype]:
    """A shape and a dtype. Of several declarations, those that are written count."""
    variables = [each for each in binding.variables if each.writes]
    variables = variables or [each for each in binding.variables if each.used][:1]
    blocks = [each.type for each in variables if isinstance(each.type, Struct)]
    scalars = {scalar for each in blocks for scalar in scalars_in(each)}
    if len(scalars) > 1 and len(blocks) == 1 and nbytes <= _MOST_RECORD_BYTES:
        members = blocks[0].members
        alone = len(members) == 1 and members[0].offset == 0
        record = _dtype(members[0].type if alone else blocks[0], nbytes)
        if 0 < record.itemsize <= nbytes:
            return record.shape, record.base
    dtype = flat(scalars, nbytes)
    return (nbytes // dtype.itemsize,), dtype


def _dtype(kind: Type, room: int) -> Dtype:
    """`room` is what a runtime array has."""
    if isinstance(kind, Struct):
        formats = [_dtype(each.type, room - each.offset) for each in kind.members]
        fields = {
            "names": [each.name for each in kind.members],
            "formats": formats,
            "offsets": [each.offset for each in kind.members],
        }
        return np.dtype(fields)  # type: ignore[call-overload, no-any-return]
    if isinstance(kind, Array):
        length = max(room, 0) // kind.stride if kind.length is None else kind.length
        return np.dtype((_padded(_dtype(kind.element, 0), kind.stride), (length,)))
    (scalar,) = scalars_in(kind)
    number = dtype_named(scalar.dtype)
    is_one = isinstance(kind, Scalar | Pointer)
    return number if is_one else np.dtype((number, (kind.nbytes // scalar.nbytes,)))


def _padded(element: Dtype, stride: int) -> Dtype:
    if element.itemsize >= stride:
        return element
    members = element.fields or {"value": (element, 0)}
    fields = {
        "names": list(members),
        "formats": [each[0] for each in members.values()],
        "offsets": [each[1] for each in members.values()],
        "itemsize": stride,
    }
    return np.dtype(fields)  # type: ignore[call-overload, no-any-return]
