"""A tensor's bytes for one declaration, and reading a result back in the tensor's own shape."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.data.floats import dtype_named, kind_of
from workbench.data.values import AnyArray, convert, raw_bytes
from workbench.device.jobs import ImageSpec
from workbench.errors import ArgumentError
from workbench.executorch.layouts import BUFFER, TEXTURE_2D, TEXTURE_3D, TensorLayout
from workbench.spirv.formats import FORMATS
from workbench.spirv.types import Array, Image, Scalar, Struct, Type, Vector, round_up
from workbench.workload.packing.blocks import Packed
from workbench.workload.packing.forms import Field
from workbench.workload.packing.texels import pack_image
from workbench.workload.tensors import LaidOutTensor

_BUFFER_STEP_BYTES = 16
"""The runtime rounds a buffer up to this, and shaders rely on that to read whole vectors."""


@dataclass(frozen=True, kw_only=True)
class TensorField(Field):
    """Reads a tensor back without its padding, so that no check ever sees that."""

    layout: TensorLayout

    def _view(self, raw: AnyArray, dtype: np.dtype[Any]) -> AnyArray:
        return self.layout.restored(raw.view(dtype))


@dataclass(frozen=True, eq=False)
class StoredTensor(LaidOutTensor):
    """A tensor's values in one layout."""

    array: AnyArray
    layout: TensorLayout

    def pack(self, declared: Type | Image | None, name: str) -> Packed:
        if isinstance(declared, Image):
            return _as_image(declared, self, name)
        elements = _elements_of(declared)
        assert elements is not None
        scalar, stride = elements
        stored, field = _stored(self, dtype_named(scalar.dtype), name)
        data = np.zeros(round_up(stored.nbytes, max(_BUFFER_STEP_BYTES, stride)), np.uint8)
        data[: stored.nbytes] = raw_bytes(stored)
        return Packed(data, field, (self.layout, field.stored, data.size))

    def describe_layout(self) -> str:
        return f"{self.layout.storage} packed by {self.layout.packed}"


def storage_for(declared: Type | Image | None, name: str) -> str:
    """The storage that a declaration stands for. Raises for one that can hold no tensor."""
    if isinstance(declared, Image):
        if declared.dimensions in (2, 3) and not (declared.layered or declared.cube):
            return TEXTURE_2D if declared.dimensions == 2 else TEXTURE_3D
    elif _elements_of(declared):
        return BUFFER
    raise ArgumentError(
        f"{name} was given a Tensor, which takes a 2D or 3D image, or a buffer that is one array "
        "of scalars or vectors, of no fixed length and without gaps."
    )


def _elements_of(block: Type | None) -> tuple[Scalar, int] | None:
    """The scalar, and the bytes from one element of the array to the next."""
    if not isinstance(block, Struct) or len(block.members) != 1 or block.members[0].offset:
        return None
    array = block.members[0].type
    if not isinstance(array, Array) or array.length or array.stride != array.element.nbytes:
        return None
    scalar = array.element.scalar if isinstance(array.element, Vector) else array.element
    return (scalar, array.stride) if isinstance(scalar, Scalar) else None


def _as_image(image: Image, laid: StoredTensor, name: str) -> Packed:
    chosen = image.format or _own_format(image, laid)
    form = FORMATS.get(chosen)
    if form is None or form.channels != 4 or form.normalised or form.bits:
        raise ArgumentError(f"{name} is {chosen}, but a tensor's texel is four floats or integers.")
    stored, field = _stored(laid, np.dtype(form.dtype), name)
    texels = stored.reshape(*laid.layout.extents[: image.dimensions][::-1], 4)
    packed = pack_image(image, texels, name, chosen)
    assert isinstance(packed.spec, ImageSpec)
    return replace(packed, form=field, layout=packed.spec._replace(tiling="prefer_linear"))


def _own_format(image: Image, laid: StoredTensor) -> str:
    """The format that suits a tensor's dtype, for a sampler, which declares none."""
    dtype = laid.array.dtype
    if image.kind == "f":
        return "rgba16f" if dtype == np.float16 else "rgba32f"
    is_narrow = kind_of(dtype) != "f" and not laid.layout.packing.is_int8
    bits = min(8 * dtype.itemsize, 32) if is_narrow else 32
    return f"rgba{bits}{'i' if image.kind == 'i' else 'ui'}"


def _stored(laid: StoredTensor, declared: np.dtype[Any], name: str) -> tuple[AnyArray, TensorField]:
    """The elements in their places, as the declared type."""
    layout, given, element = laid.layout, laid.array.dtype, declared
    if layout.packing.is_int8:
        fits = (1, 4) if layout.storage == BUFFER else (4,)
        if declared.kind not in "iu" or declared.itemsize not in fits:
            raise ArgumentError(
                f"{name} is packed as {layout.packed}, with four bytes to a 32-bit integer, but "
                f"the shader declares {declared.name}."
            )
        element = np.dtype(np.uint8 if given == np.uint8 else np.int8)
    elif given.kind in "iu" and given.itemsize == 1 and declared in (np.int32, np.uint32):
        raise ArgumentError(
            f"{name} is {given}, and the shader declares {declared.name}. If a word holds four "
            "values, give the tensor a packing such as 4w. If it holds one, convert the array."
        )
    values = _converted(laid.array, element, name)
    is_alike = given.kind == "b" or (kind_of(given) == "f") == (kind_of(element) == "f")
    field = TensorField(
        name=name,
        offset=0,
        extent=(layout.padded_count,),
        strides=(element.itemsize,),
        stored=element,
        shape=layout.shape,
        given=given if is_alike else element,
        layout=layout,
    )
    return np.ascontiguousarray(layout.arranged(values)).view(declared), field


def _converted(array: AnyArray, dtype: np.dtype[Any], name: str) -> AnyArray:
    """Convert to `dtype`. Whole numbers may change kind, so that one tensor serves each DTYPE."""
    if (kind_of(array.dtype) == "f") != (kind_of(dtype) == "f"):
        with np.errstate(invalid="ignore", over="ignore"):
            if np.array_equal(cast := array.astype(dtype), array):
                return cast
    return convert(array, dtype, name)
