"""A tensor's values and layout, and the attributes that describe it to a shader."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

from workbench.data.floats import kind_of
from workbench.data.values import AnyArray, as_array
from workbench.errors import ArgumentError
from workbench.executorch.layouts import BUFFER, DEFAULT_AXIS_MAP, PACKINGS, STORAGES, TensorLayout
from workbench.executorch.storing import StoredTensor
from workbench.shader.templated import BY_DIM, packing_named
from workbench.spirv.types import Type, Vector
from workbench.workload.tensors import RuntimeTensor, TensorAttribute, own_values

ATTRIBUTES: dict[str, Callable[[TensorLayout], Any]] = {
    "meta": lambda layout: layout.meta,
    "sizes": lambda layout: layout.sizes[:4],
    "limits": lambda layout: layout.launch,
    "strides": lambda layout: layout.strides(math.prod(layout.shape))[:4],
    "numel": lambda layout: math.prod(layout.shape),
    "layout": lambda layout: layout.hashed,
    "packed_dim": lambda layout: layout.packing.dim,
}


def attribute_of(layout: TensorLayout, attribute: str, declared: Type | None = None) -> Any:
    """A layout's attribute, shaped for the `declared` member that takes it, if one does."""
    if attribute in ("sizes", "strides") and len(layout.shape) > 4:
        raise ArgumentError(
            f"A tensor of the shape {layout.shape} has no four {attribute}. Its .meta has eight."
        )
    if attribute == "limits" and isinstance(declared, Vector):
        return (*layout.limits, 0)[: declared.count]
    return ATTRIBUTES[attribute](layout)


class Metadata(TensorAttribute):
    """A tensor's attribute. Where a shader takes that tensor in another layout, this follows."""

    tensor: "TensorValues"
    attribute: str


AnyMetadata = TypeVar("AnyMetadata", bound=Metadata)


class _MetadataNumber(Metadata, int):
    pass


class _MetadataVector(Metadata, tuple[int, ...]):
    pass


class _MetadataBlock(Metadata, dict[str, Any]):
    pass


class TensorValues(RuntimeTensor):
    """The part of a `Tensor` that knows nothing of shaders."""

    can_be_repacked = True

    def __init__(
        self,
        array: Any,
        storage: str = "texture3d",
        packed: str = "width",
        *,
        dim_order: Sequence[int] | None = None,
        axis_map: Sequence[int] = DEFAULT_AXIS_MAP,
    ) -> None:
        values = as_array(own_values(array), "The tensor")
        if values.dtype.names is not None:
            raise ArgumentError("A tensor holds numbers, not structs.")
        if str(storage).lower() not in STORAGES:
            raise ArgumentError(f"storage is one of {', '.join(STORAGES)}, not {storage!r}.")
        packed, order = packing_named(packed), None
        if dim_order is not None:
            order, packed = _ordered(dim_order, values.ndim, packed)
        if PACKINGS[packed].is_int8 and kind_of(values.dtype) == "f":
            raise ArgumentError(f"The packing {packed} holds 8-bit integers, not {values.dtype}.")
        self._layout = TensorLayout(values.shape, storage.lower(), packed, order, _axes(axis_map))
        self._layout.check("The tensor")
        self._array = values.astype(values.dtype.newbyteorder("="), order="C")
        self._array.flags.writeable = False
        self._laid: dict[TensorLayout, StoredTensor] = {}
        """So that shaders which take it alike get the same data."""

    @property
    def array(self) -> AnyArray:
        """Its values, which never change."""
        return self._array

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def storage(self) -> str:
        return self._layout.storage

    @property
    def packed(self) -> str:
        return self._layout.packed

    @property
    def meta(self) -> dict[str, Any]:
        """Its `BufferMetadata` or `TextureMetadata`."""
        return self._metadata(_MetadataBlock, "meta")

    @property
    def sizes(self) -> tuple[int, ...]:
        """Width, height, channels and batch."""
        return self._metadata(_MetadataVector, "sizes")

    @property
    def limits(self) -> tuple[int, ...]:
        """One invocation for each texel; or in a buffer, for each element, along x."""
        return self._metadata(_MetadataVector, "limits")

    @property
    def strides(self) -> tuple[int, ...]:
        """Of the width, height, channels and batch, in a buffer."""
        return self._metadata(_MetadataVector, "strides")

    @property
    def layout(self) -> int:
        """The hashed layout."""
        return self._metadata(_MetadataNumber, "layout")

    @property
    def made_in(self) -> TensorLayout:
        return self._layout

    def laid_as(self, storage: str, packed: str, name: str) -> StoredTensor:
        """The same values in another storage or packing. `name` is for errors."""
        layout = replace(self._layout, storage=storage, packed=packed)
        if packed != self.packed:
            layout = replace(layout, dim_order=None)
        if storage == BUFFER:
            layout = replace(layout, axis_map=DEFAULT_AXIS_MAP)
        layout.check(name)
        return self._laid.setdefault(layout, StoredTensor(self.array, layout))

    def _metadata(self, kind: Callable[[Any], AnyMetadata], attribute: str) -> AnyMetadata:
        value = kind(attribute_of(self._layout, attribute))
        value.tensor, value.attribute = self, attribute
        return value

    def __deepcopy__(self, _memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        return f"Tensor({self.shape}, {self.array.dtype}, {self.storage}, packed={self.packed})"


def _ordered(given: Sequence[int], count: int, packed: str) -> tuple[tuple[int, ...], str]:
    """The order, and the packing that its last dimension stands for."""
    order = _integers(given, "dim_order")
    if sorted(order) != list(range(count)) or not order:
        raise ArgumentError(f"dim_order has each of the {count} dimensions once, not {given!r}.")
    fastest = count - 1 - order[-1]
    if fastest >= len(BY_DIM) or packed not in ("width", BY_DIM[fastest]):
        raise ArgumentError(
            f"dim_order must end with the packed dimension, which is the width, the height or the "
            f"channels. {order} does not."
        )
    return order, BY_DIM[fastest]


def _axes(given: Sequence[int]) -> tuple[int, ...]:
    axes = _integers(given, "axis_map")
    if len(axes) != 4 or sorted(axes[:3]) != [0, 1, 2] or axes[3] not in (0, 1, 2):
        raise ArgumentError(
            "axis_map has the image's axis for the width, the height and the channels, and then "
            f"the dimension along which the batches lie, as in (0, 1, 2, 2); not {given!r}."
        )
    return axes


def _integers(given: Any, name: str) -> tuple[int, ...]:
    values = as_array(given, name)
    if values.ndim != 1 or (values.size and kind_of(values.dtype) not in "iu"):
        raise ArgumentError(f"{name} is a list of integers, not {given!r}.")
    return tuple(values.tolist())
