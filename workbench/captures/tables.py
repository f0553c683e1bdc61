"""A capture's dispatches as frames, and its rankings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.captures.file.reader import CaptureFile, QueueRecord
from workbench.captures.file.replacements import GROUPS
from workbench.captures.pipelines import distinct_names
from workbench.data.values import AnyArray
from workbench.device.jobs import CPU_LABEL
from workbench.results.result import DataFrame


def device_label(queue: QueueRecord) -> str:
    device = queue.device
    return f"{device.name} {CPU_LABEL}" if device.is_cpu else device.name


def refusal_text(why: str) -> str:
    return f"It cannot be replayed: {why}."


def dispatch_frame(file: CaptureFile) -> DataFrame:
    import pandas

    header, columns = file.header, file.columns
    index = columns["index"]

    def texts(table: Sequence[str], numbers: AnyArray) -> Any:
        return pandas.Series(table, dtype=str).array.take(numbers)

    reasons = np.zeros(len(index), np.intp)
    reasons[np.searchsorted(index, list(header.refusals))] = 1 + np.arange(len(header.refusals))
    frame = {
        "index": index,
        "shader": texts(distinct_names(header.pipelines), columns["pipeline"]),
        **{name: columns[name].astype(np.int64) for name in GROUPS},
        "time_us": columns["time_us"],
        "label": texts(header.labels, columns["label"]),
        "has_data": np.isin(index, header.kept),
        "start_us": columns["start_us"],
        "queue": columns["queue"].astype(np.int64),
        "device": texts([device_label(each) for each in header.queues], columns["queue"]),
        "message": texts(["", *map(refusal_text, header.refusals.values())], reasons),
    }
    return pandas.DataFrame(frame, index=index.copy())


def ranking(file: CaptureFile, column: str, title: str, names: Sequence[str]) -> DataFrame:
    """The totals by pipeline or by label, costliest first."""
    import pandas

    times = pandas.Series(file.columns["time_us"]).groupby(file.columns[column])
    totals = times.sum(min_count=1)
    frame = pandas.DataFrame(
        {
            title: pandas.Series([names[each] for each in totals.index], totals.index, dtype=str),
            "dispatches": times.size(),
            "total_us": totals,
            "median_us": times.median(),
            "share_percent": 100 * totals / totals.sum(),
        }
    )
    return frame.sort_values("total_us", ascending=False, kind="stable", ignore_index=True)
