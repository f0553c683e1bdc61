"""Copying large blocks of memory on several cores: one core cannot keep up with a PCIe link."""

from __future__ import annotations

import ctypes
from functools import cache
from typing import TYPE_CHECKING

from workbench.system.host import after_fork, cores

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_PIECE_BYTES = 2 << 20
_MOST_THREADS = 8


@cache
def _threads() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor  # Slow to import, and seldom needed.

    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="workbench-copy")


after_fork(_threads.cache_clear)


def copy_memory(target: int, source: int, nbytes: int) -> None:
    """Copy `nbytes` between two addresses."""
    count = min(cores(), _MOST_THREADS, nbytes // _PIECE_BYTES)
    if count < 2:
        ctypes.memmove(target, source, nbytes)
        return
    step = -(-nbytes // count // 4096) * 4096 + 4096
    pieces = []
    try:
        for start in range(step, nbytes, step):
            size = min(step, nbytes - start)
            pieces.append(_threads().submit(ctypes.memmove, target + start, source + start, size))
        ctypes.memmove(target, source, step)
        for piece in pieces:
            piece.result()
    finally:
        # After Ctrl-C the caller may free the memory, so no thread may still be copying.
        for piece in pieces:
            piece.exception()
