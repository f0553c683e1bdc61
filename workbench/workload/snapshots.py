"""Copies of arguments that nothing else can change, and that no crash can lose."""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from workbench.data.foreign_tensors import Tensors
from workbench.data.values import AnyArray, owner_of, raw_bytes
from workbench.workload.excerpts import memory_of
from workbench.workload.residents import Resident
from workbench.workload.tensors import TensorAttribute


class Snapshots:
    """Makes copies of arguments. An array that is given again, unchanged, is copied once."""

    def __init__(self) -> None:
        self._arrays: dict[int, AnyArray] = {}

    def take(self, value: Any, as_arrays: bool = False) -> Any:
        """A deep copy, in which what was one object stays one, and views of one array stay so.

        With `as_arrays`, buffers and textures become arrays.
        """
        made: dict[int, Any] = {}
        value = Tensors().arguments(value) if isinstance(value, Mapping) else value
        arrays = {id(each): each for each in _arrays_in(value)}
        views = Counter(id(owner_of(each)) for each in arrays.values())

        def taken(part: Any) -> Any:
            if type(part) in (int, float):
                return part
            if id(part) not in made:
                made[id(part)] = copied(part)
            return made[id(part)]

        def copied(part: Any) -> Any:
            if memory_of(part) is not None or isinstance(part, TensorAttribute):
                return part  # It is read-only.
            if callable(part):
                return part  # A check of the user's own.
            if isinstance(part, Mapping):
                return {key: taken(each) for key, each in part.items()}
            if isinstance(part, list):
                return [taken(each) for each in part]
            if isinstance(part, tuple):
                return tuple(map(taken, part))
            if isinstance(part, memoryview):
                return bytes(part)
            if isinstance(part, Resident):
                part.storage.back_up()
            if isinstance(part, Resident) and as_arrays:
                return part.numpy()
            owner = owner_of(part)
            if owner is not None and owner is not part and views[id(owner)] > 1:
                offset = part.ctypes.data - owner.ctypes.data
                return np.ndarray(part.shape, part.dtype, taken(owner), offset, part.strides)
            if type(part) is np.ndarray and not part.dtype.hasobject:
                return self._array(part)
            return copy.deepcopy(part, made)

        return taken(value)

    def _array(self, array: AnyArray) -> AnyArray:
        old = self._arrays.get(id(array))
        alike = old is not None and _form(old) == _form(array)
        if old is None or not (alike and np.array_equal(raw_bytes(old), raw_bytes(array))):
            old = self._arrays[id(array)] = array.copy("A")
        return old


def _form(array: AnyArray) -> tuple[object, ...]:
    return array.shape, array.dtype, array.flags.f_contiguous


def _arrays_in(value: Any) -> Iterator[AnyArray]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            if type(part) not in (int, float):
                yield from _arrays_in(part)
