"""The floats that NumPy lacks, such as bfloat16. ml_dtypes has them, but is slow to import."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_PREFIXES = ("bfloat16", "float8_", "float6_", "float4_")


def dtype_named(name: DTypeLike) -> np.dtype[Any]:
    if isinstance(name, str) and name.startswith(_PREFIXES):
        import ml_dtypes

        name = getattr(ml_dtypes, name)
    return np.dtype(name)


def is_narrow(dtype: np.dtype[Any]) -> bool:
    """Whether it is one of these floats."""
    return dtype.itemsize <= 2 and dtype.type.__name__.startswith(_PREFIXES)


def kind_of(dtype: np.dtype[Any]) -> str:
    """The dtype's kind, with "f" for these floats, most of which NumPy calls "V"."""
    return "f" if is_narrow(dtype) else dtype.kind


def widened(array: NDArray[Any]) -> NDArray[Any]:
    """The same values in a dtype that all of NumPy works with."""
    if not is_narrow(array.dtype):
        return array
    with np.errstate(invalid="ignore"):
        return array.astype(np.float32)


def limits_of(dtype: np.dtype[Any]) -> np.finfo[Any]:
    if not is_narrow(dtype):
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
