"""The least time that a dispatch's bytes take: that of a probe which only moves as many."""

import statistics

import numpy as np

from workbench.device.jobs import Descriptor, JobStep
from workbench.diagnosis.rig import DispatchRig
from workbench.instrument.launches import grid_for
from workbench.measure.probes import probe
from workbench.shader.program import program_for
from workbench.spirv.interface import STORAGE_BUFFER
from workbench.tracer.work import TracedWork

_ITEM_BYTES, _ITEMS_IN_GROUP = 16, 512
_MOST_BYTES = 1 << 30
"""The time for more is scaled up from that for so many."""


def streaming_us(rig: DispatchRig, work: TracedWork) -> float | None:
    """The probe's time. None if the bytes could not be counted.

    It is not timed in turns with the shader, since each would push the other out of the caches.
    """
    if work.bytes is None:
        return None
    reached = max(work.bytes - work.updated_bytes, _ITEM_BYTES)
    scale = max(reached / min(rig.device.info.limits["maxStorageBufferRange"], _MOST_BYTES), 1)
    sizes = reached, work.bytes - work.written_bytes, work.written_bytes
    items, read, written = (int(each / scale) // _ITEM_BYTES for each in sizes)
    use = rig.new_buffer(items * _ITEM_BYTES, 1)
    dispatch = JobStep(
        program_for(probe("stream"), rig.device.info),
        (Descriptor(0, 0, 0, STORAGE_BUFFER, use.resource.number, None),),
        np.array([items, read, items - written], np.uint32).tobytes(),
        grid_for(-(-items // _ITEMS_IN_GROUP)),
    )
    sampled = rig.sample([rig.prepared(dispatch, [use])])
    time_us = statistics.median(sampled.series_us[0])
    return time_us + (scale - 1) * max(time_us - sampled.floor_us, 0)
