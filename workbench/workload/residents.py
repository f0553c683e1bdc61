"""Buffers and textures: data that stays on the device between calls."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.data.values import AnyArray, as_array, convert, is_plain
from workbench.device.devices import DeviceChoice, HeldDevice
from workbench.device.handles import Resource
from workbench.device.jobs import DeviceInfo, Sampler
from workbench.errors import ArgumentError, UnsupportedError, suggest
from workbench.settings import options
from workbench.spirv.formats import FORMATS
from workbench.workload.packing.mipmaps import Mipmaps
from workbench.workload.storage import BYTES, Storage


class Resident:
    """Data that stays on the device between calls: a buffer or a texture.

    `run` gives it the layout of the shader that it is bound to. Measuring leaves it as it is.
    """

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.shape, self.dtype, self.format = storage.shape, storage.dtype, storage.format

    def numpy(self) -> AnyArray:
        """A copy of the content, in the shape and dtype that it was created with."""
        return self.storage.content()

    def write(self, array: Any) -> None:
        """Replace the content with as many values. This also revives data that was lost."""
        if self.storage.untyped and isinstance(array, BYTES):
            array = np.frombuffer(bytes(array), np.uint8)
        values = convert(array, self.dtype, "The new content")
        if values.size != self.size or (values.ndim > 1 and values.shape != self.shape):
            raise ArgumentError(f"The new content has shape {values.shape}, not {self.shape}.")
        self.storage.write(values.reshape(self.shape))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> AnyArray:
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        where = self.storage.whereabouts
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype}, {where})"


class Address(int):
    """A device address that keeps its buffer alive."""

    buffer: "Buffer"


class Buffer(Resident):
    """An array on the device. Shaders that write to it change it in place."""

    def __init__(self, array: Any, device: DeviceChoice = None, *, raw: bool = False) -> None:
        if raw and is_plain(array):
            raise ArgumentError("raw=True takes an array, whose dtype says what its bytes are.")
        is_bytes = isinstance(array, BYTES)
        values = (
            np.frombuffer(bytes(array), np.uint8) if is_bytes else as_array(array, "The buffer")
        )
        if is_plain(array) and values.dtype.kind == "f":
            values = convert(array, np.float32, "The buffer")
        native = values.astype(values.dtype.newbyteorder("="), copy=False)
        super().__init__(Storage(native, None, is_bytes or raw))
        self._device = device
        with HeldDevice(device, options.current()) as opened:
            self.storage.settle(opened, None, "The buffer")

    @property
    def address(self) -> int:
        """The device address, valid until the device reopens or the content is converted."""
        storage = self.storage
        with HeldDevice(self._device, options.current()) as device:
            address = Address(
                address_of(storage.settle(device, storage.kind, "The buffer"), device.info)
            )
            storage.expose()
        address.buffer = self
        return address


def address_of(resource: Resource, device: DeviceInfo) -> int:
    if not resource.address:
        raise UnsupportedError(f"Addresses need bufferDeviceAddress, which {device.name} lacks.")
    return resource.address


class Texture(Resident):
    """An image with sampler settings. It goes to the device when a shader first uses it.

    `format` is a GLSL name such as "rgba16f". By default the shader's own declaration decides, or
    else the dtype. See `Sampler` for `filter` and `address`. `mipmaps=True` makes the smaller
    levels by averaging. A list of arrays that shrink, as `array` or as `mipmaps`, gives them.
    """

    def __init__(
        self,
        array: Any,
        *,
        format: str | None = None,
        filter: str = "nearest",
        address: str = "repeat",
        mipmaps: bool | Sequence[Any] = False,
    ) -> None:
        if format is not None and format not in FORMATS:
            raise ArgumentError(f"No image format is called {format!r}.{suggest(format, FORMATS)}")
        first, smaller = _levels(array, mipmaps)
        super().__init__(Storage(first, format, False, mipmaps=smaller))
        self.sampler = Sampler(filter=filter, address=address)


def _levels(array: Any, mipmaps: Any) -> tuple[AnyArray, Mipmaps]:
    """Copies of the first level and of any others that were given."""

    def copied(level: Any) -> AnyArray:
        values = as_array(level, "The texture")
        return values.astype(values.dtype.newbyteorder("="), order="C")

    if isinstance(mipmaps, list | tuple):
        first, smaller = copied(array), [copied(each) for each in mipmaps]
        # A whole chain starts with the first level again.
        if smaller and smaller[0].shape == first.shape and np.array_equal(smaller[0], first):
            del smaller[0]
    elif not isinstance(mipmaps, bool | np.bool_):
        raise ArgumentError(f"mipmaps is True or a list of arrays, not {type(mipmaps).__name__}.")
    elif isinstance(array, list | tuple) and len({getattr(a, "shape", 0) for a in array[:2]}) > 1:
        first, *smaller = map(copied, array)
    else:
        return copied(array), bool(mipmaps)
    name = "A level of the texture"
    return first, tuple(convert(each, first.dtype, name) for each in smaller)


def buffer(array: Any, device: DeviceChoice = None, *, raw: bool = False) -> Buffer:
    """Copy an array, or bytes, to the device, where it stays between calls.

    With `raw`, every shader sees the array's very bytes, whatever type it declares.
    """
    return Buffer(array, device, raw=raw)
