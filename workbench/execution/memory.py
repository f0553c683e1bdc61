"""One buffer or image: on a device, or parked on the host between devices."""

import itertools
import math

import numpy as np

from workbench.model.copying import copy_memory
from workbench.model.errors import DataLostError, OutOfMemoryError
from workbench.model.formats import FORMATS
from workbench.model.jobs import WINDOW_BYTES, BufferSpec, ImageSpec
from workbench.model.values import AnyArray
from workbench.workers.session import Session

_tokens = itertools.count()


class Memory:
    """Hold `DEVICE_LOCK` around every method."""

    def __init__(self, spec: BufferSpec | ImageSpec) -> None:
        self.spec = spec
        self.session: Session | None = None
        self.number = self.address = 0
        self.token = next(_tokens)
        """Changes whenever the resource behind this object does."""
        self._parked: AnyArray | None = None

    @property
    def nbytes(self) -> int:
        spec = self.spec
        if isinstance(spec, BufferSpec):
            return spec.nbytes
        return math.prod(spec.extent) * (spec.layers or 1) * FORMATS[spec.format].texel_bytes

    def allocate(self, session: Session) -> "Memory":
        """Give this a resource on `session`, with undefined content."""
        number, address = session.call("create", self.spec)
        self._drop()
        self.session, self.number, self.address = session, number, address
        session.residents.add(self)
        return self

    def upload(self, session: Session, data: AnyArray) -> "Memory":
        """Replace the content with contiguous bytes."""
        if self.session is not session:
            self.allocate(session)
        if isinstance(self.spec, ImageSpec):
            linear = Memory(BufferSpec(self.nbytes)).upload(session, data)
            session.call("copy", [(linear.number, self.number)])
        else:
            for offset in range(0, data.nbytes, WINDOW_BYTES):
                count = min(WINDOW_BYTES, data.nbytes - offset)
                copy_memory(session.window.address, data.ctypes.data + offset, count)
                session.call("write", self.number, offset, count)
        self._parked = None
        return self

    def download(self) -> AnyArray:
        """A new copy of the content."""
        if self._parked is not None:
            return self._parked.copy()
        session = self._live_session()
        if isinstance(self.spec, ImageSpec):
            linear = Memory(BufferSpec(self.nbytes)).allocate(session)
            session.call("copy", [(self.number, linear.number)])
            return linear.download()
        try:
            data = np.empty(self.nbytes, np.uint8)
        except MemoryError:
            raise OutOfMemoryError(f"The host cannot hold {self.nbytes:,} more bytes.") from None
        for offset in range(0, data.nbytes, WINDOW_BYTES):
            count = min(WINDOW_BYTES, data.nbytes - offset)
            session.call("read", self.number, offset, count)
            copy_memory(data.ctypes.data + offset, session.window.address, count)
        return data

    def move_to(self, session: Session) -> None:
        if self.session is not session or self._parked is not None:
            self.evacuate()
            assert self._parked is not None
            self.upload(session, self._parked)

    def evacuate(self) -> None:
        """Bring the content to the host, and give the resource up."""
        if self._parked is None:
            self._parked = self.download()
        self._drop()

    def _live_session(self) -> Session:
        assert self.session is not None
        if not self.session.usable():
            raise DataLostError(
                f"This data was only on {self.session.info.name}, which was lost "
                f"({self.session.lost}). Give it new content with .write(array)."
            )
        return self.session

    def _drop(self) -> None:
        if self.session is not None:
            self.session.dropped.append(("resource", self.number))
            self.session.residents.discard(self)
        self.session, self.token = None, next(_tokens)

    def __del__(self) -> None:
        if self.session is not None:
            self.session.dropped.append(("resource", self.number))
