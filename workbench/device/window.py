"""The memory that a parent shares with a device worker.

It has no name, only descriptors, so nothing is left behind however either process ends.
"""

import ctypes
import mmap
import os
import tempfile

from workbench.device.jobs import WINDOW_BYTES


def new_descriptor() -> int:
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("workbench-window")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, WINDOW_BYTES)
    return descriptor


class Window:
    """A mapping of the shared memory, valid for as long as this object lives."""

    def __init__(self, descriptor: int) -> None:
        self._map = mmap.mmap(descriptor, WINDOW_BYTES)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._map))
