"""The numbers and arrays that a job file describes."""

import math
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from workbench.cli.job_tables import ArrayTable
from workbench.data.expressions import evaluate
from workbench.data.floats import dtype_named, kind_of
from workbench.data.values import AnyArray, check_array_size, convert, whole
from workbench.errors import ArgumentError, refuse_unused

_FUNCTIONS = {
    name: getattr(np, name) for name in ("sum", "cumsum", "exp", "sqrt", "transpose", "maximum")
}
_PIECE = 1 << 22
_FAULTS = (OSError, EOFError, TypeError, ValueError, SyntaxError, OverflowError, MemoryError)
"""What NumPy raises for a file, a shape or a dtype that it cannot use."""


def number(given: Any, *names: Mapping[Any, Any]) -> Any:
    """A number, a list of them, or arithmetic over `names`, of which the first wins."""
    if isinstance(given, list):
        return [number(each, *names) for each in given]
    known: Any = names
    value = evaluate(given, ChainMap(*known), _FUNCTIONS) if isinstance(given, str) else given
    return whole(value) if isinstance(value, float) and value else value


class Sizes(Mapping[str, Any]):
    """The [sizes] table. A key that a sweep sets has that value, and others follow from it."""

    def __init__(self, table: Mapping[str, Any], config: Mapping[Any, Any]) -> None:
        self._table, self._config = table, config
        self._known: dict[str, Any] = {}
        self._begun: set[str] = set()

    def __getitem__(self, key: str) -> Any:
        given = self._table[key]
        if key in self._config:
            return whole(self._config[key])
        if key not in self._known:
            if key in self._begun:
                raise ArgumentError(f"The size {key} depends on itself.")
            self._begun.add(key)
            self._known[key] = whole(number(given, self))
        return self._known[key]

    def __contains__(self, key: object) -> bool:
        return key in self._table

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)


def array(table: ArrayTable, seed: int, sizes: Sizes, beside: Callable[[str], Path]) -> AnyArray:
    try:
        shape = None if table.shape is None else _shape(number(table.shape, sizes))
        if table.file is not None:
            refuse_unused("the array comes from its file.", fill=table.fill, seed=table.seed)
            return _loaded(beside(table.file), shape, table.dtype)
        if shape is None:
            raise ArgumentError("An array needs a shape or a file.")
        dtype = dtype_named(table.dtype or "float32")
        if kind_of(dtype) not in "biuf":
            raise ArgumentError(f"dtype must be a type of real numbers, not {table.dtype!r}.")
        check_array_size(shape, dtype.itemsize, "The array")
        if table.fill == "random":
            return _random(shape, dtype, seed if table.seed is None else table.seed)
        refuse_unused('it is for fill = "random".', seed=table.seed)
        if table.fill == "range":
            return np.arange(math.prod(shape), dtype=dtype).reshape(shape)
        fill = number(0 if table.fill is None else table.fill, sizes)
        return np.full(shape, convert(_as_number(fill, dtype), dtype, "fill"))
    except _FAULTS as fault:
        raise ArgumentError(str(fault)) from None


def _as_number(fill: Any, dtype: np.dtype[Any]) -> Any:
    """`true` is 1, and 0.0 may fill integers."""
    return int(fill) if isinstance(fill, bool) else fill if kind_of(dtype) == "f" else whole(fill)


def _shape(given: Any) -> tuple[int, ...]:
    shape = tuple(map(whole, given if isinstance(given, list | tuple) else [given]))
    if not all(isinstance(each, int | np.integer) for each in shape):
        raise ArgumentError(f"A shape takes whole numbers, not {given!r}.")
    return tuple(map(int, shape))


def _loaded(path: Path, shape: tuple[int, ...] | None, dtype: str | None) -> AnyArray:
    with path.open("rb") as file:
        if file.peek().startswith(b"PK"):
            raise ArgumentError(f"{path} is an archive. Save the one array with np.save.")
        found: AnyArray = np.load(file, allow_pickle=False)
    if not found.itemsize:  # Such a file may declare any shape.
        raise ArgumentError(f"{path} holds no numbers: its dtype is {found.dtype}.")
    if dtype is not None:
        check_array_size(found.shape, dtype_named(dtype).itemsize, str(path))
    found = found if dtype is None else convert(found, dtype, str(path))
    return found if shape is None else found.reshape(shape)


def _random(shape: tuple[int, ...], dtype: np.dtype[Any], seed: int) -> AnyArray:
    """Drawn in pieces, since the draws are 64 bits wide whatever the dtype is."""
    generator, flat = np.random.default_rng(seed), np.empty(math.prod(shape), dtype)
    for start in range(0, flat.size, _PIECE):
        piece = flat[start : start + _PIECE]
        if kind_of(dtype) == "f":
            piece[:] = generator.random(piece.size)
        else:
            piece[:] = generator.integers(0, 100, piece.size)
    return flat.reshape(shape)
