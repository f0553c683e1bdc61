"""Where a value's numbers lie in a resource's bytes, and the form in which the user gave them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from workbench.data.floats import kind_of, widened
from workbench.data.values import AnyArray, holds_all, narrowed


@dataclass(frozen=True, kw_only=True)
class Field:
    """The numbers of one member, which all have one type."""

    name: str
    offset: int
    extent: tuple[int, ...]
    strides: tuple[int, ...]
    stored: np.dtype[Any]
    shape: tuple[int, ...]
    given: np.dtype[Any]
    """These two are the user's; the four before them are the shader's."""
    scale: int = 0
    """For a normalised format, the stored number that stands for 1."""
    as_bytes: bool = False

    @property
    def rounds(self) -> bool:
        """Whether storing may change what was given."""
        return kind_of(self.given) == "f" and not holds_all(self.stored, self.given)

    @property
    def relative_step(self) -> float:
        """The largest relative gap between two values, where the dtypes do not tell it."""
        return 0.0

    def fields(self) -> Iterator["Field"]:
        yield self

    def bits(self, raw: AnyArray) -> AnyArray:
        """Each element's bits, as an unsigned integer."""
        return self._view(raw, np.dtype(f"u{self.stored.itemsize}"))

    def values(self, raw: AnyArray) -> AnyArray:
        """What the elements mean, at the width that they are stored in if NumPy has that."""
        stored = widened(self._view(raw, self.stored))
        if self.scale and kind_of(self.given) == "f":
            return np.asarray(np.maximum(stored / self.scale, -1.0))
        return stored.astype(bool) if self.given.kind == "b" else stored

    def read(self, raw: AnyArray) -> Any:
        """The value in the form that it was given in."""
        if self.as_bytes:
            return raw.tobytes()
        result = narrowed(self.values(raw), self.given, f"The result {self.name}")
        return np.asarray(result, order="C")

    def _view(self, raw: AnyArray, dtype: np.dtype[Any]) -> AnyArray:
        if 0 in self.extent:
            return np.empty(self.shape, dtype)
        return np.ndarray(self.extent, dtype, raw, self.offset, self.strides).reshape(self.shape)


@dataclass(frozen=True)
class Group:
    """A struct, or with `many` an array of them, whose members are then columns."""

    members: Mapping[str, "Field | Group"]
    many: bool
    rebuild: Callable[[dict[str, Any]], Any]

    def fields(self) -> Iterator[Field]:
        for member in self.members.values():
            yield from member.fields()

    def read(self, raw: AnyArray) -> Any:
        return self.rebuild({name: member.read(raw) for name, member in self.members.items()})


Form = Field | Group


def structured(shape: tuple[int, ...], dtype: np.dtype[Any], columns: dict[str, Any]) -> AnyArray:
    result = np.zeros(shape, dtype)
    for key, column in columns.items():
        result[key] = column
    return result


def form_of(array: AnyArray, name: str, offset: int = 0) -> Form:
    """The form of a contiguous array whose bytes are stored as they are."""
    if (members := array.dtype.fields) is None:
        shape, dtype = array.shape, array.dtype
        return Field(
            name=name,
            offset=offset,
            extent=shape,
            strides=array.strides,
            stored=dtype,
            shape=shape,
            given=dtype,
        )
    forms = {
        key: form_of(array[key], f"{name}.{key}", offset + at)
        for key, (_, at, *_) in members.items()
    }
    return Group(forms, array.ndim > 0, partial(structured, array.shape, array.dtype))
