"""Copies of arguments that nothing else can change, and that no crash can lose."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from workbench.execution.residents import Resident, storage_of
from workbench.model.values import AnyArray, raw_bytes


class Snapshots:
    """An array that is given again, unchanged, is not copied again."""

    def __init__(self) -> None:
        self._arrays: dict[int, AnyArray] = {}

    def take(self, value: Any, as_arrays: bool = False) -> Any:
        """What was one object stays one. With `as_arrays`, buffers and textures become arrays."""
        made: dict[int, Any] = {}

        def taken(part: Any) -> Any:
            if type(part) in (int, float):
                return part
            if id(part) not in made:
                made[id(part)] = copied(part)
            return made[id(part)]

        def copied(part: Any) -> Any:
            if isinstance(part, Mapping):
                return {key: taken(each) for key, each in part.items()}
            if isinstance(part, list):
                return [taken(each) for each in part]
            if isinstance(part, tuple):
                return tuple(map(taken, part))
            if isinstance(part, memoryview):
                return bytes(part)
            if isinstance(part, Resident):
                storage_of(part).back_up()
            if isinstance(part, Resident) and as_arrays:
                return part.numpy()
            if type(part) is np.ndarray and not part.dtype.hasobject:
                return self._array(part)
            return copy.deepcopy(part, made)

        return taken(value)

    def _array(self, array: AnyArray) -> AnyArray:
        old = self._arrays.get(id(array))
        alike = old is not None and (old.shape, old.dtype) == (array.shape, array.dtype)
        if old is None or not (alike and np.array_equal(raw_bytes(old), raw_bytes(array))):
            old = self._arrays[id(array)] = array.copy()
        return old
