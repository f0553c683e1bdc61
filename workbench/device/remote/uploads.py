"""Sending bytes to the device. The agent keeps large ones, so that they travel only once."""

import hashlib
from collections import OrderedDict
from functools import cached_property
from typing import NamedTuple

from workbench.device.remote.batches import AgentFunction, AgentSlot, Batch, plain_call

_SMALL_BYTES = 16 << 10
_MOST_WAITING_BYTES = 256 << 10
"""More would eat into the deadline of whatever call sends them."""
_MOST_KEPT_BYTES = 1 << 30
_SHARE_OF_MEMORY = 8


class _Upload(NamedTuple):
    slot: AgentSlot
    """It holds the copy's address."""
    nbytes: int


class Uploads:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._kept = OrderedDict[bytes, _Upload]()
        """By digest, the least recently used first."""

    def store(self, address: int, data: memoryview) -> None:
        """Copy `data` to an address in the agent."""
        source = self._kept_copy(data) if _SMALL_BYTES < len(data) <= self._budget else data
        self._batch.defer(plain_call(AgentFunction.MEMCPY, address, source, len(data)))
        if self._batch.waiting_bytes > _MOST_WAITING_BYTES:
            self._batch.ask()

    def _kept_copy(self, data: memoryview) -> AgentSlot:
        """The agent's copy of `data`, which is sent first if it has none."""
        batch, kept = self._batch, self._kept
        digest = hashlib.sha256(data).digest()
        if digest not in kept:
            while sum(each.nbytes for each in kept.values()) + len(data) > self._budget:
                batch.defer(plain_call(AgentFunction.FREE, kept.popitem(last=False)[1].slot))
            slot = batch.slot_for(plain_call(AgentFunction.RESERVE, len(data)))
            batch.defer(plain_call(AgentFunction.MEMCPY, slot, data, len(data)))
            kept[digest] = _Upload(slot, len(data))
        kept.move_to_end(digest)
        return kept[digest].slot

    @cached_property
    def _budget(self) -> int:
        memory = self._batch.result_of(plain_call(AgentFunction.MEMORY_BYTES))
        return min(memory // _SHARE_OF_MEMORY, _MOST_KEPT_BYTES)
