"""Laying values out as a shader declares them, and reading them back in the form they came in.

Every type but a struct is a strided view of the bytes, so one NumPy assignment moves it. A struct
passes the dimensions of the arrays around it on to its members.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from workbench.data.floats import kind_of
from workbench.data.values import AnyArray, as_array, convert, is_plain, raw_bytes
from workbench.device.jobs import BufferSpec, ImageSpec
from workbench.errors import ArgumentError, suggest
from workbench.spirv.types import Array, Matrix, Pointer, Scalar, Struct, Type, Vector
from workbench.workload.packing.forms import Field, Form, Group, structured

Addresser = Callable[[Any, Type, str], Any]
"""Replaces the buffers in a value with their device addresses."""

_ADDRESS = Scalar("u", 8)


@dataclass(frozen=True)
class Packed:
    """A value in a shader's layout: its bytes, and how to read them back."""

    data: AnyArray
    """The bytes. They are the caller's own memory when that is already laid out right."""
    form: Form
    layout: Hashable
    """Equal for two packings of one value that give the same bytes."""

    @property
    def spec(self) -> BufferSpec | ImageSpec:
        """The resource that holds these bytes. For texels it is the layout."""
        is_spec = isinstance(self.layout, BufferSpec | ImageSpec)
        return self.layout if is_spec else BufferSpec(self.data.nbytes)  # type: ignore[return-value]


@dataclass
class _Packer:
    """Plans the writes that lay one value out."""

    addresser: Addresser | None
    writes: list[tuple[int, tuple[int, ...], AnyArray]] = field(default_factory=list)
    end: int = 0

    def place(
        self,
        kind: Type,
        value: Any,
        name: str,
        offset: int,
        outer: tuple[int, ...] = (),
        outer_strides: tuple[int, ...] = (),
    ) -> Form:
        """Plan the writes of one value. `outer` is the shape of the enclosing arrays of structs."""
        core, lengths, strides = _flatten(kind)
        if isinstance(core, Struct):
            fields, shape, rebuild = _fields(core, value, name, bool(outer or lengths))
        else:
            if self.addresser is not None:
                # Inside an array of structs, the value is a column with an item for each.
                is_column = bool(outer) and isinstance(value, list | np.ndarray)
                value = self.addresser(value, Array(kind, None, 0) if is_column else kind, name)
            if core is _ADDRESS and isinstance(value, np.ndarray) and kind_of(value.dtype) == "f":
                raise ArgumentError(f"{name} holds pointers. Pass a list, with an array for each.")
            array = convert(value, _stored_dtype(core, value), name)
            shape, given = array.shape, _given_dtype(value, array.dtype, name)
        full = _fit(kind, shape, outer, lengths, name)
        if lengths and lengths[0] is None:
            self.end = max(self.end, offset + full[len(outer)] * strides[0])
        strides = outer_strides + strides
        if isinstance(core, Struct):
            members = {}
            for member in core.members:
                inner = f"{name}.{member.name}" if name else member.name
                members[member.name] = self.place(
                    member.type, fields[member.name], inner, offset + member.offset, full, strides
                )
            return Group(members, bool(outer or lengths), rebuild)
        self.writes.append((offset, strides, array.reshape(full)))
        return Field(
            name=name,
            offset=offset,
            extent=full,
            strides=strides,
            stored=array.dtype,
            shape=shape,
            given=given,
        )


def _stored_dtype(scalar: Scalar, value: Any) -> str:
    """A float that NumPy lacks may be given as its bits, in an unsigned array of its width."""
    bits = f"<u{scalar.nbytes}"
    return bits if scalar.encoding and getattr(value, "dtype", None) == bits else scalar.dtype


def _given_dtype(value: Any, stored: np.dtype[Any], name: str) -> np.dtype[Any]:
    """The dtype that the value comes back in: its own, if it has one that can hold a result."""
    own = as_array(value, name).dtype
    if own.kind == "b":
        return own
    return stored if is_plain(value) or (kind_of(own) == "f") != (kind_of(stored) == "f") else own


def pack(block: Type, value: Any, name: str, addresser: Addresser | None = None) -> Packed:
    """Lay `value` out as `block`. A block of one member also takes that member's value."""
    if isinstance(block, Array):
        block = _simplified(block, value)
    packer = _Packer(addresser, end=block.nbytes)
    if isinstance(block, Struct) and len(block.members) == 1 and not _names_fields(block, value):
        only = block.members[0]
        form = packer.place(only.type, value, name, only.offset)
    else:
        form = packer.place(block, value, name, 0)
    if len(packer.writes) == 1:
        offset, strides, array = packer.writes[0]
        if offset == 0 and array.nbytes == packer.end and _dense(array.shape, strides, array):
            return Packed(raw_bytes(array), form, array.dtype.name)
    data = np.zeros(packer.end, np.uint8)
    for offset, strides, array in packer.writes:
        if array.size:
            np.ndarray(array.shape, array.dtype, data, offset, strides)[...] = array
    layout = tuple((offset, strides, a.shape, a.dtype) for offset, strides, a in packer.writes)
    return Packed(data, form, layout)


def _simplified(targets: Array, value: Any) -> Array:
    """An indexed pointer's targets, as their one member if the value is given as that."""
    block = targets.element
    if not isinstance(block, Struct) or len(block.members) != 1 or block.members[0].offset:
        return targets
    first = value[0] if isinstance(value, list) and value else value
    if _names_fields(block, first):
        return targets
    return Array(block.members[0].type, targets.length, targets.stride)


def _dense(shape: tuple[int, ...], strides: tuple[int, ...], array: AnyArray) -> bool:
    step = array.itemsize
    for length, stride in zip(reversed(shape), reversed(strides), strict=True):
        if length > 1 and stride != step:
            return False
        step *= length
    return True


def _names_fields(block: Struct, value: Any) -> bool:
    """Whether `value` stands for a one-member block, and not for that member."""
    names = value if isinstance(value, Mapping) else getattr(value, "dtype", np.dtype(int)).names
    if names is None:
        return False
    return list(names) == [block.members[0].name] or not isinstance(
        _flatten(block.members[0].type)[0], Struct
    )


def _flatten(kind: Type) -> tuple[Scalar | Struct, tuple[int | None, ...], tuple[int, ...]]:
    """The innermost type, and the lengths and strides of the dimensions around it."""
    if isinstance(kind, Array):
        core, lengths, strides = _flatten(kind.element)
        return core, (kind.length, *lengths), (kind.stride, *strides)
    if isinstance(kind, Vector):
        return kind.scalar, (kind.count,), (kind.scalar.nbytes,)
    if isinstance(kind, Matrix):
        steps = (kind.stride, kind.scalar.nbytes)
        return kind.scalar, (kind.rows, kind.columns), steps if kind.row_major else steps[::-1]
    return (_ADDRESS if isinstance(kind, Pointer) else kind), (), ()


def _fit(
    kind: Type,
    shape: tuple[int, ...],
    outer: tuple[int, ...],
    lengths: tuple[int | None, ...],
    name: str,
) -> tuple[int, ...]:
    """The shape that a value takes in the buffer, or the error that says what was expected."""
    size = math.prod(shape)
    fixed = tuple(length for length in lengths if length is not None)
    each = math.prod(outer + fixed)
    wanted = f"({', '.join(str(n) if n is not None else 'n' for n in outer + lengths)})"
    runtime = len(fixed) < len(lengths)
    if size % each if runtime else size != each:
        amount = f"a multiple of {each}" if runtime else each
        raise ArgumentError(
            f"{name} has {size} values, shape {shape}, but {kind} takes {amount}, shape {wanted}."
        )
    element = kind
    while isinstance(element, Array):
        element = element.element
    if isinstance(element, Matrix):
        ambiguous = shape[-2:] != fixed[-2:]
    elif isinstance(element, Vector) and len(shape) > 1:
        # Rows of another width are more likely a mistake than a tensor to be regrouped.
        ambiguous = shape[-1] % element.count != 0 and 1 < shape[-1] <= 4
    else:
        ambiguous = len(shape) == len(fixed) > 1 and not runtime and not outer and shape != fixed
    if ambiguous:
        raise ArgumentError(f"{name} has shape {shape}, but {kind} takes {wanted}. Reshape it.")
    return (*outer, size // each, *fixed) if runtime else outer + fixed


def _fields(
    struct: Struct, value: Any, name: str, many: bool
) -> tuple[Mapping[str, Any], tuple[int, ...], Callable[[dict[str, Any]], Any]]:
    """A struct value's columns by member, how many structs they hold, and the way back."""
    names = [member.name for member in struct.members]
    if isinstance(value, Mapping):
        _check_names(names, list(value), name, struct)
        return value, (_count(struct, value, name),) if many else (), dict
    if isinstance(value, list | tuple):
        if not many:
            columns = _record(names, value, name, struct)
            return columns, (), lambda read: tuple(read.values())
        rows = _rows(value, names, name, struct)
        columns = {key: [row[key] for row in rows] for key in names}
        return columns, (len(rows),), lambda read: _nested(value, read, itertools.count())
    array = as_array(value, name)
    if array.dtype.names is None:
        raise ArgumentError(
            f"{name} is a {struct} with the members {', '.join(names)}. "
            "Pass a mapping or a structured array. For an array that holds its bytes already, "
            "pass wb.buffer(array, raw=True)."
        )
    _check_names(names, list(array.dtype.names), name, struct)
    rebuild = partial(structured, array.shape, array.dtype)
    return {key: array[key] for key in names}, array.shape, rebuild


def _rows(value: Any, names: list[str], name: str, struct: Struct) -> list[Mapping[str, Any]]:
    """The structs in a list. An inner list is a further dimension; a tuple is one struct."""
    rows = []
    for item in value:
        if isinstance(item, list):
            rows += _rows(item, names, name, struct)
        else:
            rows.append(_record(names, item, name, struct))
    return rows


def _record(names: list[str], item: Any, name: str, struct: Struct) -> Mapping[str, Any]:
    if isinstance(item, Mapping):
        _check_names(names, list(item), name, struct)
        return item
    item = item.item() if isinstance(item, np.void) else item
    if not isinstance(item, list | tuple) or len(item) != len(names):
        raise ArgumentError(
            f"Each {struct} in {name} is a mapping or a tuple of {', '.join(names)}, not {item!r}."
        )
    return dict(zip(names, item, strict=True))


def _nested(like: Any, columns: dict[str, Any], indices: Iterator[int]) -> list[Any]:
    """The rows of `columns`, in the lists and of the types that `_rows` took them from."""
    result: list[Any] = []
    for item in like:
        if isinstance(item, list):
            result.append(_nested(item, columns, indices))
        else:
            row = _row(columns, next(indices))
            result.append(row if isinstance(item, Mapping) else tuple(row.values()))
    return result


def _row(column: Any, index: int) -> Any:
    if isinstance(column, dict):
        return {key: _row(each, index) for key, each in column.items()}
    return column[index]


def _count(struct: Struct, columns: Mapping[str, Any], name: str) -> int:
    """How many structs a mapping of columns holds, judged by its first member."""
    first = struct.members[0]
    core, lengths, _ = _flatten(first.type)
    value, label = columns[first.name], f"{name}.{first.name}"
    shape = (
        _fields(core, value, label, True)[1]
        if isinstance(core, Struct)
        else as_array(value, label).shape
    )
    return math.prod(shape) // math.prod(length or 1 for length in lengths)


def _check_names(names: list[str], given: list[Any], name: str, struct: Struct) -> None:
    label, members = name or str(struct), ", ".join(names)
    for key in given:
        if key not in names:
            raise ArgumentError(
                f"{label} has no member {key!r}.{suggest(key, names)} Its members are: {members}."
            )
    if missing := [key for key in names if key not in given]:
        raise ArgumentError(f"{label} is missing {', '.join(missing)}. Its members are: {members}.")
