"""Laying arrays out as images."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.data.floats import kind_of, widened
from workbench.data.values import AnyArray, as_array, convert, is_plain, raw_bytes
from workbench.device.jobs import BufferSpec, ImageSpec
from workbench.errors import ArgumentError, UnsupportedError
from workbench.spirv.formats import FORMATS, Format
from workbench.spirv.types import Image
from workbench.workload.packing.blocks import Packed
from workbench.workload.packing.forms import Field
from workbench.workload.packing.mipmaps import Mipmaps, smaller_levels
from workbench.workload.packing.packed_texels import PackedField, words_for

_AXES = ("depth", "height", "width")
_FACES = 6


def pack_image(
    image: Image, value: Any, name: str, asked: str | None, mipmaps: Mipmaps = False
) -> Packed:
    """The texels of `value` for the variable `image`, in the format `asked` if it has none."""
    if image.unsupported:
        raise UnsupportedError(f"{name}: {image.unsupported} are not supported.")
    given = as_array(value, name)
    array = _with_channels(image, given, name)
    form = _format(image, array, name, asked)
    # Three channels stand for four, since hardly any device has a three-channel format.
    if array.shape[-1] != form.channels and (array.shape[-1], form.channels) != (3, 4):
        raise ArgumentError(
            f"{name} has {array.shape[-1]} channels (shape {given.shape}), "
            f"but {form.name} has {form.channels}."
        )
    is_scaled = form.normalised and kind_of(array.dtype) == "f"
    dtype = array.dtype
    if is_plain(value) and not is_scaled:
        array = convert(value, "f4" if form.dtype[0] == "f" and form.bits else form.dtype, name)
        array, dtype = _with_channels(image, array, name), array.dtype
    texels = _texels(form, array, name)
    field = _field(form, texels, name, array.shape, given.shape, dtype)
    if not image.dimensions:
        if mipmaps:
            raise ArgumentError(f"{name} is a texel buffer, which cannot have mipmaps.")
        return Packed(raw_bytes(texels), field, BufferSpec(texels.nbytes, form.name))
    has_layers = image.layered or image.cube
    levels = smaller_levels(array, range(has_layers, array.ndim - 1), mipmaps, name)
    width, height, depth = (*array.shape[has_layers:-1][::-1], 1, 1)[:3]
    spec = ImageSpec(
        form.name,
        image.dimensions,
        (width, height, depth),
        array.shape[0] if has_layers else None,
        image.view,
        1 + len(levels),
    )
    if not levels:
        return Packed(raw_bytes(texels), field, spec)
    data = np.zeros(spec.nbytes, np.uint8)
    for index, level in enumerate([texels, *(_texels(form, each, name) for each in levels)]):
        data[spec.offset_of(index) :][: level.nbytes] = raw_bytes(level)
    return Packed(data, field, spec)


def with_preferred_format(
    image: Image, shape: tuple[int, ...], dtype: np.dtype[Any], name: str
) -> Image:
    """The image with 32 bits to a channel, unless integers stand for normalised floats."""
    if image.kind == "f" and kind_of(dtype) != "f" and dtype.itemsize < 4:
        return image
    wide = _with_channels(image, np.broadcast_to(np.float32(0), shape), name)
    return replace(image, format=_format(image, wide, name, None).name)


def _with_channels(image: Image, given: AnyArray, name: str) -> AnyArray:
    """The array with its channels as the last axis, if its shape suits the image."""
    axes: tuple[str, ...] = _AXES[3 - max(image.dimensions, 1) :]
    if image.cube or image.layered:
        axes = ("faces" if image.cube else "layers", *axes)
    array = given[..., np.newaxis] if given.ndim == len(axes) else given
    takes = f"{name} has shape {given.shape}, but an {image} takes ({', '.join(axes)}, channels)"
    if array.ndim != len(axes) + 1 or not 1 <= array.shape[-1] <= 4 or array.size == 0:
        raise ArgumentError(f"{takes}, with 1 to 4 channels and no empty axis.")
    if image.cube:
        faces, height, width, _ = array.shape
        if height != width or (faces % _FACES if image.layered else faces != _FACES):
            raise ArgumentError(f"{takes}, with {_FACES} square faces for each cube.")
    return array


def _texels(form: Format, array: AnyArray, name: str) -> AnyArray:
    """The texels in the dtype and with the channels that the format stores."""
    if form.bits:
        return np.ascontiguousarray(words_for(form, widened(array), name))
    stored = np.dtype(form.dtype)
    scale = np.iinfo(stored).max if form.normalised else 1
    if form.normalised and kind_of(array.dtype) == "f":
        lowest = -1 if stored.kind == "i" else 0
        if not ((array >= lowest) & (array <= 1)).all():
            raise ArgumentError(
                f"{name} has values outside {lowest} to 1, the range of {form.name}."
            )
        texels = np.rint(array.astype(np.float32) * scale).astype(stored)
    else:
        texels = convert(array, stored, name)
    if array.shape[-1] != form.channels:
        alpha = np.full((*array.shape[:-1], 1), scale, stored)
        texels = np.concatenate([texels, alpha], axis=-1)
    return np.ascontiguousarray(texels)


def _field(
    form: Format,
    texels: AnyArray,
    name: str,
    extent: tuple[int, ...],
    shape: tuple[int, ...],
    given: np.dtype[Any],
) -> Field:
    place: dict[str, Any] = {"name": name, "offset": 0, "extent": extent, "shape": shape}
    place |= {"stored": texels.dtype, "given": given}
    if form.bits:
        scale = ((1 << form.bits[0]) - 1) * form.normalised
        return PackedField(**place, strides=(*texels.strides, 0), scale=scale, form=form)
    scale = np.iinfo(texels.dtype).max if form.normalised else 0
    return Field(**place, strides=texels.strides, scale=scale)


def _format(image: Image, array: AnyArray, name: str, asked: str | None) -> Format:
    """The format that the shader declares, else the one asked for, else the dtype's own."""
    if image.format and asked and asked != image.format:
        raise ArgumentError(
            f"{name} is an {asked} texture, but the shader declares {image.format}."
        )
    chosen = image.format or asked
    if chosen is None:
        layout = {1: "r", 2: "rg"}.get(array.shape[-1], "rgba")
        # A half has too few exponents for a bfloat16.
        bits, kind = min(widened(array[:0]).itemsize * 8, 32), kind_of(array.dtype)
        if image.kind != "f":
            chosen = f"{layout}{bits}{'i' if image.kind == 'i' else 'ui'}"
        elif kind in "iu" and bits <= 16:
            chosen = f"{layout}{bits}{'_snorm' if kind == 'i' else ''}"
        else:
            chosen = f"{layout}{max(bits, 16)}f"
    if chosen not in FORMATS:
        raise UnsupportedError(f"{name}: the image format {chosen} is not supported.")
    if FORMATS[chosen].kind != image.kind:
        raise ArgumentError(f"{name} is an {chosen} texture, which an {image} cannot read.")
    return FORMATS[chosen]
