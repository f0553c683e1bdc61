"""Sending bytes to the device. The agent keeps large ones, so that they travel only once."""

import hashlib
from collections import OrderedDict
from functools import cached_property
from typing import NamedTuple

from workbench.remote.batches import Batch, Own, own_call

_SMALL_BYTES = 16 << 10
_MOST_KEPT_BYTES = 1 << 30
_SHARE_OF_MEMORY = 8


class _Kept(NamedTuple):
    address: int
    nbytes: int


class Uploads:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._kept = OrderedDict[bytes, _Kept]()
        """By digest, the least recently used first."""

    def store(self, address: int, data: memoryview) -> None:
        """Copy `data` to an address in the agent."""
        batch = self._batch
        if len(data) <= _SMALL_BYTES:
            batch.defer(own_call(Own.MEMCPY, address, data, len(data)))
            return
        digest = hashlib.sha256(data).digest()
        if kept := self._kept.get(digest):
            self._kept.move_to_end(digest)
            batch.defer(own_call(Own.MEMCPY, address, kept.address, len(data)))
            return
        copy = self._room_for(len(data))
        batch.defer(own_call(Own.MEMCPY, copy or address, data, len(data)))
        if copy:
            self._kept[digest] = _Kept(copy, len(data))
            batch.defer(own_call(Own.MEMCPY, address, copy, len(data)))
        batch.ask()

    def _room_for(self, nbytes: int) -> int:
        """An address in the agent, or 0."""
        if nbytes > self._budget:
            return 0
        while sum(each.nbytes for each in self._kept.values()) + nbytes > self._budget:
            self._batch.defer(own_call(Own.FREE, self._kept.popitem(last=False)[1].address))
        return self._batch.result_of(own_call(Own.MALLOC, nbytes))

    @cached_property
    def _budget(self) -> int:
        memory = self._batch.result_of(own_call(Own.MEMORY_BYTES))
        return min(memory // _SHARE_OF_MEMORY, _MOST_KEPT_BYTES)
