"""Laying arrays out as images."""

from typing import Any

import numpy as np

from workbench.model.errors import ArgumentError, UnsupportedError
from workbench.model.formats import FORMATS, Format
from workbench.model.forms import Field
from workbench.model.jobs import BufferSpec, ImageSpec
from workbench.model.packing import Packed
from workbench.model.types import Image
from workbench.model.values import AnyArray, as_array, convert, is_plain, raw_bytes

_AXES = ("depth", "height", "width")


def pack_image(image: Image, value: Any, name: str, asked: str | None) -> Packed:
    """The texels of `value` for the variable `image`, in the format `asked` if it has none."""
    if image.unsupported:
        raise UnsupportedError(f"{name}: {image.unsupported} are not supported.")
    array = as_array(value, name)
    shape, rank = array.shape, max(image.dimensions, 1) + image.layered
    if array.ndim == rank:
        array = array[..., np.newaxis]
    if array.ndim != rank + 1 or not 1 <= array.shape[-1] <= 4 or array.size == 0:
        axes = ("layers",) * image.layered + _AXES[3 - max(image.dimensions, 1) :]
        raise ArgumentError(
            f"{name} has shape {shape}, but an {image} takes ({', '.join(axes)}, channels), "
            "with 1 to 4 channels and no empty axis."
        )
    channels, full = array.shape[-1], array.shape[:-1]
    form = _format(image, array, name, asked)
    # Three channels stand for four, since hardly any device has a three-channel format.
    if channels != form.channels and (channels, form.channels) != (3, 4):
        raise ArgumentError(
            f"{name} has {channels} channels (shape {shape}), but {form.name} has {form.channels}."
        )
    stored = np.dtype(form.dtype)
    scale = np.iinfo(stored).max if form.normalised else 1
    scaled = form.normalised and array.dtype.kind == "f"
    if scaled:
        lowest = -1 if stored.kind == "i" else 0
        if not ((array >= lowest) & (array <= 1)).all():
            raise ArgumentError(
                f"{name} has values outside {lowest} to 1, the range of {form.name}."
            )
        texels = np.rint(array.astype(np.float32) * scale).astype(stored)
    else:
        texels = convert(value, stored, name).reshape(array.shape)
    if channels != form.channels:
        texels = np.concatenate([texels, np.full((*full, 1), scale, stored)], axis=-1)
    given = stored if is_plain(value) and not scaled else array.dtype
    texels = np.ascontiguousarray(texels)
    field = Field(
        name=name,
        offset=0,
        extent=(*full, channels),
        strides=texels.strides,
        stored=stored,
        shape=shape,
        given=given,
        scale=scale * form.normalised,
    )
    data = raw_bytes(texels)
    width, height, depth = (*full[image.layered :][::-1], 1, 1)[:3]
    layers = full[0] if image.layered else None
    spec: ImageSpec | BufferSpec = BufferSpec(data.nbytes, form.name)
    if image.dimensions:
        spec = ImageSpec(form.name, image.dimensions, (width, height, depth), layers)
    return Packed(data, field, spec)


def _format(image: Image, array: AnyArray, name: str, asked: str | None) -> Format:
    """The format that the shader declares, else the one asked for, else the dtype's own."""
    if image.format and asked and asked != image.format:
        raise ArgumentError(
            f"{name} is an {asked} texture, but the shader declares {image.format}."
        )
    chosen = image.format or asked
    if chosen is None:
        layout = {1: "r", 2: "rg"}.get(array.shape[-1], "rgba")
        bits, kind = min(array.itemsize * 8, 32), array.dtype.kind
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
