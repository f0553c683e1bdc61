"""Memory that a parent shares with a worker.

It has no name, only descriptors, so nothing is left behind however either process ends.
"""

import ctypes
import mmap
import os
import tempfile
from typing import IO

from workbench.system.host import IS_LINUX


def new_shared_memory(nbytes: int) -> IO[bytes]:
    """A file whose descriptor both processes give to `SharedMemory`. Close it afterwards."""
    file = open(os.memfd_create("workbench"), "r+b") if IS_LINUX else tempfile.TemporaryFile()  # noqa: SIM115
    file.truncate(nbytes)
    return file


class SharedMemory:
    """A mapping of it at `address`, valid for as long as this object lives."""

    def __init__(self, descriptor: int) -> None:
        self._map = mmap.mmap(descriptor, 0)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._map))
