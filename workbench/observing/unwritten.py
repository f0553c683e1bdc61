"""Finding reads of shared memory that nothing has written."""

import numpy as np

from workbench.instrument.sites import READING, Act
from workbench.observing.memories import Cells, Memory, looked_up


def unwritten_reads(memory: Memory) -> Cells:
    """A read that another invocation's first write merely may not precede is a race instead."""
    log, events = memory.log, memory.events
    writes = events[log.does([Act.WRITE, Act.ATOMIC_WRITE])[events]]
    reads = events[log.does(READING)[events]]
    if not len(writes):
        return memory.cells(reads)
    written = memory.cells(writes[np.lexsort((log.stamps(writes)[0], log.epoch[writes]))])
    keys, earliest = np.unique(log.slot[written.event] << 32 | written.cell, return_index=True)
    found = [memory.cells(reads[:0])]
    for event, cell in memory.in_chunks(reads):
        at, is_written = looked_up(keys, log.slot[event] << 32 | cell)
        write = written.event[earliest[at]]
        is_early = ~is_written | (log.epoch[write] > log.epoch[event])
        close = np.flatnonzero(is_written & (log.epoch[write] == log.epoch[event]))
        write, read = write[close], event[close]
        is_own_later = (log.who[write] == log.who[read]) & (write > read)
        is_after_barrier = log.stamps(write)[0] >= log.stamps(read)[1]
        is_early[close] = is_own_later | (
            is_after_barrier & (log.subgroup[write] == log.subgroup[read])
        )
        found.append(Cells(event[is_early], cell[is_early]))
    return Cells(*map(np.concatenate, zip(*found, strict=True)))
