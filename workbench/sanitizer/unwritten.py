"""Finding reads of shared memory that nothing has written."""

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument.sites import ATOMIC, OVERWRITING, READING
from workbench.sanitizer.races.ordering import Precedence
from workbench.workload.instrumented.logs import Log
from workbench.workload.instrumented.memories import Cells, Memory, looked_up


def unwritten_reads(memory: Memory, order: Precedence) -> AnyArray:
    """The events that read a cell of shared memory before anything has written it.

    If another invocation's first write merely may not precede the read, that is a race instead.
    Atomics do not race, so among those such a read counts here.
    """
    log, events = memory.log, memory.events
    writes = events[log.does(OVERWRITING)[events]]
    reads = events[log.does(READING)[events]]
    if not len(writes):
        return reads
    written = memory.cells(writes[np.lexsort((order.spans(writes).since, log.epoch[writes]))])
    keys, earliest = np.unique(log.slot[written.event] << 32 | written.cell, return_index=True)
    found, is_atomic = [reads[:0]], log.does(ATOMIC)
    for event, cell in memory.in_chunks(reads):
        at, is_written = looked_up(keys, log.slot[event] << 32 | cell)
        write = written.event[earliest[at]]
        found.append(event[~is_written | (log.epoch[write] > log.epoch[event])])
        close = is_written & (log.epoch[write] == log.epoch[event])
        write, read, cell = write[close], event[close], cell[close]
        (write_since, write_until), (read_since, read_until) = order.spans(write), order.spans(read)
        together = log.subgroup[write] == log.subgroup[read]
        is_own_later = (log.who[write] == log.who[read]) & (write > read)
        found.append(read[is_own_later | (together & (write_since >= read_until))])
        loose = is_atomic[write] & is_atomic[read] & ~(together & (read_since >= write_until))
        if loose.any():
            found.append(_before_own_write(log, written, Cells(read[loose], cell[loose])))
    return np.concatenate(found)


def _before_own_write(log: Log, written: Cells, reads: Cells) -> AnyArray:
    order = np.argsort(written.event, kind="stable")
    event, cell = written.event[order], written.cell[order]
    keys, earliest = np.unique(log.first[event] << 32 | cell, return_index=True)
    at, has_own = looked_up(keys, log.first[reads.event] << 32 | reads.cell)
    return np.asarray(reads.event[~has_own | (event[earliest[at]] >= reads.event)])
