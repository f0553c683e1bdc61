"""Buffers and textures: data that stays on the device between calls."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.execution.memory import Memory
from workbench.model import options
from workbench.model.errors import ArgumentError, UnsupportedError, suggest
from workbench.model.formats import FORMATS
from workbench.model.jobs import Sampler
from workbench.model.packing import Packed, pack
from workbench.model.texels import pack_image
from workbench.model.types import Image, Type
from workbench.model.values import AnyArray, as_array, convert, is_plain, raw_bytes
from workbench.workers.devices import DEVICE_LOCK, DeviceChoice, device_session
from workbench.workers.session import Session

BYTES = bytes | bytearray | memoryview


def pack_bytes(value: Any) -> Packed:
    return Packed(np.frombuffer(bytes(value), np.uint8), lambda raw: raw.tobytes(), "bytes")


def pack_for(kind: Type | Image, value: Any, name: str, image_format: str | None = None) -> Packed:
    if isinstance(kind, Image):
        return pack_image(kind, value, name, image_format)
    return pack_bytes(value) if isinstance(value, BYTES) else pack(kind, value, name)


class Resident:
    """Takes on the layout of the shader that it is bound to, converting its content if need be."""

    format: str | None = None

    def __init__(self, array: AnyArray, device: DeviceChoice) -> None:
        self.shape, self.dtype = array.shape, array.dtype.newbyteorder("=")
        self._device = device
        self._layouts: dict[Type | Image, Hashable] = {}
        self._pack: Callable[[Any], Packed] = self._pack_raw
        self._memory: Memory
        self._waiting: AnyArray | None = None
        """The content, for as long as no shader has said how to store it."""

    def numpy(self) -> AnyArray:
        """A copy of the content, in the shape and dtype that it was created with."""
        with DEVICE_LOCK:
            if self._waiting is not None:
                return self._waiting.copy()
            return np.asarray(self._read(self._memory.download()))

    def write(self, array: Any) -> None:
        """Replace the content with as many values. This also revives data that was lost."""
        values = convert(array, self.dtype, "The new content")
        if values.size != np.prod(self.shape) or (values.ndim > 1 and values.shape != self.shape):
            raise ArgumentError(f"The new content has shape {values.shape}, not {self.shape}.")
        with DEVICE_LOCK:
            if self._waiting is not None:
                self._waiting = values.reshape(self.shape).copy()
                return
            session = self._memory.session
            if session is None or not session.usable():
                session = device_session(self._device, options.current())
            self._memory.upload(session, self._pack(values.reshape(self.shape)).data)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> AnyArray:
        return self.numpy() if dtype is None else self.numpy().astype(dtype, copy=False)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def __repr__(self) -> str:
        session = None if self._waiting is not None else self._memory.session
        where = "not yet on a device"
        if session is not None:
            where = f"on {session.info.name}" if session.lost is None else "lost"
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype}, {where})"

    @staticmethod
    def _pack_raw(array: AnyArray) -> Packed:
        shape, dtype = array.shape, array.dtype
        return Packed(raw_bytes(array), lambda raw: raw.view(dtype).reshape(shape), dtype.str)

    def _store(self, packed: Packed, session: Session) -> None:
        self._memory = Memory(packed.spec).upload(session, packed.data)
        self._read, self._layout, self._float_bytes = packed.read, packed.layout, packed.float_bytes
        self._waiting = None

    def _bind(self, kind: Type | Image, name: str, session: Session) -> Memory:
        image_format = self.format

        def packer(value: Any) -> Packed:
            return pack_for(kind, value, name, image_format)

        if kind not in self._layouts:
            # Untouched zeros cost no memory, and show the layout without a download.
            self._layouts[kind] = packer(np.zeros(self.shape, self.dtype)).layout
        if self._waiting is not None or self._layouts[kind] != self._layout:
            self._store(packer(self.numpy()), session)
            self._pack = packer
        self._memory.move_to(session)
        return self._memory


class Address(int):
    """A device address that keeps its buffer alive."""

    buffer: "Buffer"


class Buffer(Resident):
    """An array on the device. Shaders that write to it change it in place."""

    def __init__(self, array: Any, device: DeviceChoice = None) -> None:
        self._untyped = isinstance(array, BYTES)
        values = pack_bytes(array).data if self._untyped else as_array(array, "The buffer")
        if is_plain(array) and values.dtype.kind == "f":
            values = convert(array, np.float32, "The buffer")
        super().__init__(values, device)
        with DEVICE_LOCK:
            native = values.astype(self.dtype, copy=False)
            self._store(self._pack(native), device_session(device, options.current()))

    def write(self, array: Any) -> None:
        """Replace the content with as many values. This also revives data that was lost."""
        super().write(
            pack_bytes(array).data if self._untyped and isinstance(array, BYTES) else array
        )

    @property
    def address(self) -> int:
        """The device address, valid until the device reopens or the content is converted."""
        with DEVICE_LOCK:
            session = device_session(self._device, options.current())
            self._memory.move_to(session)
            address = Address(device_address(self._memory, session))
        address.buffer = self
        return address

    def _bind(self, kind: Type | Image, name: str, session: Session) -> Memory:
        if self._untyped and not isinstance(kind, Image):
            self._memory.move_to(session)
            return self._memory
        return super()._bind(kind, name, session)


def device_address(memory: Memory, session: Session) -> int:
    if not memory.address:
        raise UnsupportedError(
            f"Addresses need bufferDeviceAddress, which {session.info.name} lacks."
        )
    return memory.address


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
        super().__init__(values, None)
        self.format, self.sampler = format, Sampler(filter=filter, address=address)
        self._waiting = values.astype(self.dtype, order="C")

    def _bind(self, kind: Type | Image, name: str, session: Session) -> Memory:
        if not isinstance(kind, Image):
            raise ArgumentError(f"{name} is a buffer in the shader, but was given a Texture.")
        # A sampler declares no format, so it reads the texture as it was last stored.
        stored = getattr(getattr(self, "_layout", None), "format", None)
        if kind.format is None and stored and FORMATS[stored].kind == kind.kind:
            kind = replace(kind, format=stored)
        return super()._bind(kind, name, session)


def buffer(array: Any, device: DeviceChoice = None) -> Buffer:
    """Copy an array, or bytes, to the device, where it stays between calls."""
    return Buffer(array, device)
