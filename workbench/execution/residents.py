"""Buffers and textures: data that stays on the device between calls."""

import math
from typing import Any

import numpy as np

from workbench.execution.storage import BYTES, Storage
from workbench.model import options
from workbench.model.errors import ArgumentError, UnsupportedError, suggest
from workbench.model.formats import FORMATS
from workbench.model.jobs import DeviceInfo, Sampler
from workbench.model.values import AnyArray, as_array, convert, is_plain
from workbench.workers.device import Resource
from workbench.workers.devices import DeviceChoice, HeldDevice


class Resident:
    """`run` gives it the layout of the shader that it is bound to. Measuring leaves it as it is."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.shape, self.dtype, self.format = storage.shape, storage.dtype, storage.format

    def numpy(self) -> AnyArray:
        """A copy of the content, in the shape and dtype that it was created with."""
        return self._storage.content()

    def write(self, array: Any) -> None:
        """Replace the content with as many values. This also revives data that was lost."""
        if self._storage.untyped and isinstance(array, BYTES):
            array = np.frombuffer(bytes(array), np.uint8)
        values = convert(array, self.dtype, "The new content")
        if values.size != self.size or (values.ndim > 1 and values.shape != self.shape):
            raise ArgumentError(f"The new content has shape {values.shape}, not {self.shape}.")
        self._storage.write(values.reshape(self.shape))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> AnyArray:
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        where = self._storage.whereabouts
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype}, {where})"


def storage_of(resident: Resident) -> Storage:
    return resident._storage


class Address(int):
    """A device address that keeps its buffer alive."""

    buffer: "Buffer"


class Buffer(Resident):
    """An array on the device. Shaders that write to it change it in place."""

    def __init__(self, array: Any, device: DeviceChoice = None) -> None:
        untyped = isinstance(array, BYTES)
        values = np.frombuffer(bytes(array), np.uint8) if untyped else as_array(array, "The buffer")
        if is_plain(array) and values.dtype.kind == "f":
            values = convert(array, np.float32, "The buffer")
        native = values.astype(values.dtype.newbyteorder("="), copy=False)
        super().__init__(Storage(native, None, untyped))
        self._device = device
        with HeldDevice(device, options.current()) as opened:
            self._storage.settle(opened, None, "The buffer")

    @property
    def address(self) -> int:
        """The device address, valid until the device reopens or the content is converted."""
        storage = self._storage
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
    else the dtype. See `Sampler` for `filter` and `address`.
    """

    def __init__(
        self,
        array: Any,
        *,
        format: str | None = None,
        filter: str = "nearest",
        address: str = "repeat",
    ) -> None:
        if format is not None and format not in FORMATS:
            raise ArgumentError(f"No image format is called {format!r}.{suggest(format, FORMATS)}")
        values = as_array(array, "The texture")
        super().__init__(
            Storage(values.astype(values.dtype.newbyteorder("="), order="C"), format, False)
        )
        self.sampler = Sampler(filter=filter, address=address)


def buffer(array: Any, device: DeviceChoice = None) -> Buffer:
    """Copy an array, or bytes, to the device, where it stays between calls."""
    return Buffer(array, device)
