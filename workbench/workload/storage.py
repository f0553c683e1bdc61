"""The content of a buffer or texture: on a device in some shader's layout, or on the host."""

import itertools
import threading
import weakref
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from workbench.data.values import AnyArray, raw_bytes
from workbench.device.device import Device
from workbench.device.handles import Resource
from workbench.errors import DataLostError
from workbench.spirv.types import Image, Type
from workbench.workload.packing.blocks import Packed, pack
from workbench.workload.packing.forms import Field, Form, form_of
from workbench.workload.packing.mipmaps import Mipmaps
from workbench.workload.packing.texels import pack_image
from workbench.workload.tensors import LaidOutTensor

BYTES = bytes | bytearray | memoryview
Kind = Type | Image | None
"""What a shader declares some data to be. None is the array's own layout."""

_exposed: "weakref.WeakSet[Storage]" = weakref.WeakSet()
_tokens = itertools.count()


class Layout(NamedTuple):
    """How some content is stored for one declared type."""

    key: Hashable
    """Equal where the bytes are."""
    form: Form


def pack_for(
    kind: Kind, value: Any, name: str, image_format: str | None = None, mipmaps: Mipmaps = False
) -> Packed:
    """Lay a value out as the shader declares it, whatever kind of value it is."""
    if isinstance(value, LaidOutTensor):
        return value.pack(kind, name)
    if isinstance(kind, Image):
        return pack_image(kind, value, name, image_format, mipmaps)
    if isinstance(value, BYTES):
        data = np.frombuffer(bytes(value), np.uint8)
        form = form_of(data, name)
        assert isinstance(form, Field)
        return Packed(data, replace(form, as_bytes=True), "bytes")
    if kind is None:
        array = np.asarray(value, order="C")
        return Packed(raw_bytes(array), form_of(array, name), str(array.dtype))
    return pack(kind, value, name)


def exposed_storages() -> list["Storage"]:
    """The storages on working devices that a shader can reach without being given them."""
    return [each for each in list(_exposed) if each.device and each.device.lost is None]


class Storage:
    """The content of one buffer or texture, wherever it is now.

    `untyped` content is bytes, which no shader's layout changes.
    """

    def __init__(
        self,
        content: AnyArray,
        image_format: str | None,
        untyped: bool,
        kind: Kind = None,
        mipmaps: Mipmaps = False,
    ) -> None:
        self.shape, self.dtype = content.shape, content.dtype
        self.format, self.untyped, self.kind = image_format, untyped, kind
        self.mipmaps = mipmaps
        self.device: Device | None = None
        self.resource: Resource | None = None
        self.token = next(_tokens)
        """Changes whenever a recorded job must be bound anew."""
        self._exact: AnyArray | None = content
        """The content, while no layout holds it yet, or the one that does has rounded it."""
        self._layout: Layout | None = None
        self._parked: AnyArray | None = None
        """The bytes in that layout: between one device and the next, or kept against a crash."""
        self._layouts: dict[Kind, Layout] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or a pickle, holds the content on the host, and is tied to no device."""
        return Storage, (self.content(), self.format, self.untyped, self.kind, self.mipmaps)

    @property
    def exposed(self) -> bool:
        """Whether its address is known, so that any shader may read it or write to it."""
        return self in _exposed

    def expose(self) -> None:
        _exposed.add(self)
        self.note_written()

    def content(self) -> AnyArray:
        """A new copy, in the shape and dtype that it was created with."""
        with self._lock:
            if self._exact is not None:
                return self._exact.copy()
            assert self._layout is not None
            return np.asarray(self._layout.form.read(self._bytes()))

    def write(self, content: AnyArray) -> None:
        with self._lock:
            if self.device is None or self.resource is None or not self.device.usable():
                self._leave()
                self._exact, self._layout, self._parked = content.copy(), None, None
                return
            packed = self._packed(content, self.kind, "The new content")
            self.device.write(self.resource, packed.data)
            self.note_written()
            if self._keeps_exact(packed):
                self._exact, self.token = content.copy(), next(_tokens)

    def packed(self, kind: Kind, name: str) -> Packed:
        """The content in a layout. The storage itself stays as it is."""
        return self._packed(self.content(), kind, name)

    def layout(self, kind: Kind, name: str) -> Layout:
        if kind not in self._layouts:
            # Untouched zeros cost no memory, and show the layout without a download.
            packed = self._packed(np.zeros(self.shape, self.dtype), kind, name)
            self._layouts[kind] = Layout(packed.layout, packed.form)
        return self._layouts[kind]

    def found_on(self, device: Device, layout: Layout) -> Resource | None:
        """The resource, if it is on this device and in this layout."""
        alike = self._layout is not None and self._layout.key == layout.key
        return self.resource if alike and self.device is device else None

    def settle(self, device: Device, kind: Kind, name: str) -> Resource:
        """Move to this device and take on this layout. Hold the device's lock."""
        changes = self._layout is None or self._layout.key != self.layout(kind, name).key
        if changes or (self.device is not device and self._exact is not None):
            content = self.content() if self._exact is None else self._exact
            packed = self._packed(content, kind, name)
            self._enter(device, device.upload(packed.spec, packed.data))
            self.kind, self._layout, self._spec = (
                kind,
                Layout(packed.layout, packed.form),
                packed.spec,
            )
            self._exact = content if self._keeps_exact(packed) else None
        elif self.device is not device:
            self._enter(device, device.upload(self._spec, self._bytes()))
        assert self.resource is not None
        return self.resource

    def note_written(self) -> None:
        """Drop the copies on the host, since a shader may write to the resource."""
        self._exact = self._parked = None

    def back_up(self) -> None:
        """Keep the bytes on the host too, until the next write, so that a crash loses nothing."""
        with self._lock:
            if self.resource is not None and not self.exposed and self._parked is None:
                self._parked, self.token = self._bytes(), next(_tokens)

    @property
    def is_backed_up(self) -> bool:
        """Whether it would survive a crash. Content whose address is known never does."""
        return self._parked is not None and not self.exposed

    @property
    def whereabouts(self) -> str:
        if self.device is not None and self.device.lost is None:
            return f"on {self.device.info.title}"
        return "lost" if self._exact is None and self._parked is None else "not yet on a device"

    def evacuate(self) -> None:
        """Bring the bytes to the host, and give the resource up."""
        self._parked = self._bytes()
        self._leave()

    def _packed(self, content: AnyArray, kind: Kind, name: str) -> Packed:
        as_it_is = self.untyped and not isinstance(kind, Image)
        return pack_for(None if as_it_is else kind, content, name, self.format, self.mipmaps)

    def _keeps_exact(self, packed: Packed) -> bool:
        """Whether a shader with wider floats could otherwise read what a narrower one rounded."""
        chosen = self.exposed or self.format is not None
        return not chosen and any(each.rounds for each in packed.form.fields())

    def _bytes(self) -> AnyArray:
        if self._parked is not None:
            return self._parked.copy()
        assert self.device is not None and self.resource is not None
        if not self.device.usable():
            raise DataLostError(
                f"This data was only on {self.device.info.title}, which was lost "
                f"({self.device.lost}). Give it new content with .write(array)."
            )
        return self.device.read(self.resource)

    def _enter(self, device: Device, resource: Resource) -> None:
        self._leave()
        self.device, self.resource, self._lock, self._parked = device, resource, device.lock, None
        device.user_data.add(self)

    def _leave(self) -> None:
        if self.device is not None:
            self.device.user_data.discard(self)
        self.device = self.resource = None
        self.token = next(_tokens)
        _exposed.discard(self)
