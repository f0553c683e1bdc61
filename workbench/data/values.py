"""Turning what users pass into arrays of a shader's types, without changing a value's meaning."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from workbench.data.floats import dtype_named, is_narrow, kind_of, widened
from workbench.data.foreign_tensors import UNREADABLE, Tensors
from workbench.errors import ArgumentError
from workbench.system.host import memory_bytes

AnyArray = NDArray[Any]

_KINDS = {"f": "floating-point", "i": "integer", "u": "integer", "b": "bool"}


def is_plain(value: object) -> bool:
    """Whether `value` has no dtype of its own: a Python number, or lists of them."""
    return isinstance(value, int | float | list | tuple | range) and not hasattr(value, "dtype")


def as_array(value: Any, name: str) -> AnyArray:
    """`value` as a numeric or structured array, without copying where that is possible."""
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ArgumentError(f"{name} has masked elements. Pass it with .filled(value).")
    try:
        array = np.asarray(Tensors().replaced(value))
        if array.dtype.kind == "f" and is_plain(value) and array.size and array.max() >= 2**63:
            # NumPy makes floats of a list whose integers straddle 2**63.
            objects = np.asarray(value, dtype=object)
            if all(isinstance(each, int) and 0 <= each < 2**64 for each in objects.flat):
                array = objects.astype(np.uint64)
    except UNREADABLE as fault:
        raise ArgumentError(f"{name} cannot be read as an array: {fault}") from None
    if kind_of(array.dtype) not in _KINDS and array.dtype.names is None:
        what = repr(value)[:60] if array.ndim == 0 else f"{array.dtype} values"
        raise ArgumentError(f"{name} must hold real numbers of at most 64 bits, not {what}.")
    return array


def convert(value: Any, dtype: DTypeLike, name: str) -> AnyArray:
    """`value` as `dtype`. A change of kind or an overflow raises `ArgumentError`.

    Python's own integers and single numbers may become floats, since `2` is how people write 2.0.
    """
    array, target = as_array(value, name), dtype_named(dtype)
    if array.dtype == target:
        return array
    kind = kind_of(array.dtype)
    if array.dtype.names is not None:
        raise ArgumentError(f"{name} is a structured array, but the shader takes {target.name}.")
    if array.size == 0:
        return array.astype(target)
    loose = kind in "iu" and (is_plain(value) or array.ndim == 0)
    if (kind == "f") != (kind_of(target) == "f") and not loose:
        module = "ml_dtypes" if is_narrow(target) else "np"
        is_bits = target.kind == "u" and target.itemsize == array.itemsize
        bits = f" If the shader decodes the bits, pass .view(np.{target.name})." if is_bits else ""
        raise ArgumentError(
            f"{name} holds {_KINDS[kind]} values ({array.dtype.name}), but the shader takes "
            f"{target.name}. If that is meant, convert it yourself: "
            f".astype({module}.{target.name}).{bits}"
        )
    return narrowed(array, target, name)


def narrowed(array: AnyArray, target: np.dtype[Any], name: str) -> AnyArray:
    """`array.astype(target)`, unless a value does not fit."""
    if array.dtype == target:
        return array
    array = widened(array)
    with np.errstate(over="ignore", invalid="ignore"):
        result = array.astype(target, order="C")
    if target.kind == "b" or array.size == 0 or holds_all(target, array.dtype):
        return result
    if kind_of(target) == "f":
        lost = ~np.isfinite(widened(result))  # Some 8-bit floats have NaN in place of infinity.
        if not lost.any():
            return result
        lost = lost & np.isfinite(array) | np.isinf(array) & np.isnan(widened(result))
    else:
        bounds = np.iinfo(target)
        if bounds.min <= int(array.min()) and int(array.max()) <= bounds.max:
            return result
        lost = (result != array) | ((result < 0) != (array < 0))
    if lost.any():
        index = np.unravel_index(int(np.argmax(lost)), array.shape)
        where = f"[{', '.join(str(int(i)) for i in index)}]" if index else ""
        raise ArgumentError(f"{name}{where} is {array[index]}, which overflows {target.name}.")
    return result


def holds_all(target: np.dtype[Any], source: np.dtype[Any]) -> bool:
    """Whether every value of `source` is one of `target`."""
    if is_narrow(target) or is_narrow(source):
        return source == target or (target.kind == "f" and target.itemsize >= 4)
    return bool(np.can_cast(source, target))


def raw_bytes(array: AnyArray) -> AnyArray:
    """The array's bytes in C order; its own memory where that is so already."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def owner_of(value: Any) -> AnyArray | None:
    """The contiguous array of numbers that this one is, or is a view of; else None."""
    if type(value) is not np.ndarray or not value.size:
        return None
    owner = value.base if type(value.base) is np.ndarray else value
    is_contiguous = owner.flags.c_contiguous or owner.flags.f_contiguous
    return owner if is_contiguous and not owner.dtype.hasobject else None


def whole(value: Any) -> Any:
    """A float that is a whole number, such as 1e4, as an int; anything else as it is."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_whole else value


def check_array_size(shape: Sequence[int], itemsize: int, name: str) -> None:
    """Refuse to make an array so large that filling it could take the machine down."""
    most = memory_bytes() // 4
    if min(shape, default=0) < 0:
        raise ArgumentError(f"{name} cannot have the shape {tuple(shape)}: a size is negative.")
    if math.prod(shape) * itemsize > most:
        raise ArgumentError(
            f"{name} would have the shape {tuple(shape)}, and so take over {most / 1e9:.1f} GB, "
            "a quarter of this machine's memory."
        )


def check_amount(name: str, amount: object) -> None:
    if amount is not None and not (isinstance(amount, Real) and 0 <= float(amount) <= math.inf):
        raise ArgumentError(f"{name} must be a number of 0 or more, not {amount!r}.")


def words_at(data: AnyArray, offsets: AnyArray) -> AnyArray:
    """The 64-bit number at each offset."""
    return np.ndarray((max(data.size - 7, 0),), "<u8", data, 0, (1,))[offsets]
