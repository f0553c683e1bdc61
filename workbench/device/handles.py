"""What a parent holds of things in a device's executor."""

from collections import deque

from workbench.device.jobs import BufferSpec, ImageSpec


class _Owned:
    """Something in the executor that is released with this object."""

    def __init__(self, number: int, dropped: deque[int]) -> None:
        self.number, self._dropped = number, dropped

    def __del__(self) -> None:
        # This runs at any moment, so it only queues; the device's next call does the releasing.
        self._dropped.append(self.number)


class JobHandle(_Owned):
    """A job that is ready to run."""


class Resource(_Owned):
    """A buffer or an image. `address` is 0 where the device has none to give."""

    def __init__(
        self, number: int, dropped: deque[int], spec: BufferSpec | ImageSpec, address: int
    ) -> None:
        super().__init__(number, dropped)
        self.spec, self.address = spec, address
