"""A capture as a Perfetto trace: a track for each queue, and a slice for each dispatch."""

from collections.abc import Iterator

import numpy as np

from workbench.captures.file.reader import CaptureFile
from workbench.captures.file.replacements import GROUPS
from workbench.captures.pipelines import distinct_names
from workbench.captures.tables import device_label

_PIECE_DISPATCHES = 2000
_SHOWN = ("index", "pipeline", "label", "queue", "start_us", "time_us", *GROUPS)


def perfetto_trace(file: CaptureFile) -> Iterator[bytes]:
    """The trace in pieces. Each is a list of packets, so joined they are one trace."""
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    header, columns = file.header, file.columns
    timed = np.flatnonzero(~np.isnan(columns["time_us"]))
    timed = timed[np.argsort(columns["start_us"][timed], kind="stable")]
    trace = Trace()
    for queue in np.unique(columns["queue"][timed]).tolist():
        track = trace.packet.add().track_descriptor
        track.uuid, track.name = queue + 1, f"{device_label(header.queues[queue])}, queue {queue}"
    yield trace.SerializeToString()
    names = distinct_names(header.pipelines)
    ends: dict[int, int] = {}
    for first in range(0, len(timed), _PIECE_DISPATCHES):
        trace, piece = Trace(), timed[first : first + _PIECE_DISPATCHES]
        rows = zip(*(columns[name][piece].tolist() for name in _SHOWN), strict=True)
        for index, pipeline, label, queue, start_us, time_us, x, y, z in rows:
            # Slices of a track must not cross, as rounding could make two that touch.
            start = max(round(1000 * start_us), ends.get(queue, 0))
            ends[queue] = max(round(1000 * (start_us + time_us)), start)
            begin, end = (
                trace.packet.add(timestamp=each, trusted_packet_sequence_id=1).track_event
                for each in (start, ends[queue])
            )
            begin.type, end.type = TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_SLICE_END
            begin.track_uuid = end.track_uuid = queue + 1
            begin.name = names[pipeline]
            begin.debug_annotations.add(name="index", int_value=index)
            begin.debug_annotations.add(name="groups", string_value=f"{x} × {y} × {z}")
            if header.labels[label]:
                begin.debug_annotations.add(name="label", string_value=header.labels[label])
        yield trace.SerializeToString()
