"""Finding barriers that only some of a workgroup's invocations reach."""

from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument.sites import Act
from workbench.workload.instrumented.logs import NEVER, Log


class BarrierArrivals(NamedTuple):
    short: AnyArray
    """For each execution of a barrier that some did not reach, the event of the first that did."""
    trusted: AnyArray
    """Whether each event precedes the point where its workgroup waits at different barriers."""


def arrivals_in(log: Log, group_size: int) -> BarrierArrivals:
    events = np.flatnonzero(log.does([Act.BARRIER]))
    turn = np.unique(_turns(log, events), return_inverse=True)[1]
    meeting = log.slot[events] << 32 | turn
    _, first, arrived = np.unique(meeting, return_index=True, return_counts=True)
    if not (is_short := arrived < group_size).any():
        return BarrierArrivals(events[:0], np.ones(len(log), bool))
    phase = log.phase[events]
    _, leader, inverse = np.unique(phase, return_index=True, return_inverse=True)
    astray = events[turn != turn[leader][inverse]]
    last_epoch = np.full(log.slot[-1] + 1, NEVER)
    np.minimum.at(last_epoch, log.slot[astray], log.epoch[astray])
    short = events[first[is_short]]
    if not log.is_whole:  # The others may have come after the log was full.
        short = short[log.epoch[short] == last_epoch[log.slot[short]]]
    return BarrierArrivals(short, log.epoch <= last_epoch[log.slot])


def present_at(log: Log, event: int) -> AnyArray:
    """The invocations that reach the same execution of a barrier as this event."""
    events = np.flatnonzero((log.slot == log.slot[event]) & (log.site == log.site[event]))
    return np.asarray(log.invocation[events[log.value[events] == log.value[event]]])


def _turns(log: Log, events: AnyArray) -> AnyArray:
    return np.asarray(log.site[events].astype(np.int64) << 32 | log.value[events])
