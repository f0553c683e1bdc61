"""A capture as a Perfetto trace: a track for each queue, and a slice for each dispatch."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame


def perfetto_trace(frame: DataFrame) -> bytes:
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    trace, timed = Trace(), frame.dropna(subset="time_us").sort_values("start_us", kind="stable")
    for queue, device in timed.groupby("queue")["device"].first().items():
        track = trace.packet.add().track_descriptor
        track.uuid, track.name = queue + 1, f"{device}, queue {queue}"
    ends: dict[int, int] = {}
    for row in timed.itertuples():
        # Slices of a track must not cross, as rounding could make two that touch.
        start = max(round(1000 * row.start_us), ends.get(row.queue, 0))
        ends[row.queue] = max(round(1000 * (row.start_us + row.time_us)), start)
        begin, end = (
            trace.packet.add(timestamp=each, trusted_packet_sequence_id=1).track_event
            for each in (start, ends[row.queue])
        )
        begin.type, end.type = TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_SLICE_END
        begin.track_uuid = end.track_uuid = row.queue + 1
        begin.name = row.shader
        begin.debug_annotations.add(name="index", int_value=row.Index)
        groups = f"{row.groups_x} × {row.groups_y} × {row.groups_z}"
        begin.debug_annotations.add(name="groups", string_value=groups)
        if row.label:
            begin.debug_annotations.add(name="label", string_value=row.label)
    return bytes(trace.SerializeToString())
