"""Making one capture file out of the journals of a program's devices."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
import numpy as np

from workbench.capturing import program
from workbench.capturing.journals import DeviceJournal, PipelineNote
from workbench.capturing.keeping import Keeper
from workbench.capturing.memory import Copies
from workbench.capturing.pipelines import Namer, code_record, kernel_from, pipeline_record
from workbench.capturing.spool import Wishes, counts_in
from workbench.kernel.kernel import Kernel
from workbench.model.errors import WorkbenchError
from workbench.model.values import AnyArray
from workbench.store import captures
from workbench.store.capture_writer import CaptureWriter
from workbench.store.captures import (
    Columns,
    DeviceRecord,
    PipelineRecord,
    QueueRecord,
)
from workbench.store.replacements import CheckRecord

Item = TypeVar("Item", bound=Hashable)
Selection = Callable[[int, bool], bool]
"""Takes a dispatch's index, and whether a replacement ran in it."""


class _Numbered(Generic[Item]):
    """Distinct items, in the order in which they were first met."""

    def __init__(self) -> None:
        self.numbers: dict[Item, int] = {}

    def column(self, items: Iterable[Item]) -> AnyArray:
        numbers = self.numbers
        return np.array([numbers.setdefault(each, len(numbers)) for each in items], np.uint32)


class JournalMerger:
    """It writes one file, with the data of those copied dispatches that `is_stored` accepts."""

    def __init__(self, spool: Path, namer: Namer, is_stored: Selection) -> None:
        self._spool, self._namer, self._is_stored = spool, namer, is_stored
        self._counts = counts_in(spool)
        journals = (DeviceJournal(spool, each) for each in range(self._counts.devices))
        self.journals = [each for each in journals if each.device is not None]
        self._pipelines = _Numbered[PipelineRecord]()
        self._labels = _Numbered[str]()
        self._queues = _Numbered[QueueRecord]()
        self._pushes = _Numbered[bytes]()
        self._kept: list[int] = []
        self._refusals: dict[int, str] = {}
        self._stopped = "the disk had no room for its data" if self._counts.failed_writes else ""
        """Why no more data is stored."""

    def write(
        self,
        writer: CaptureWriter,
        command: list[str],
        ended: program.Ended,
        wishes: Wishes,
        checks: dict[int, CheckRecord],
    ) -> list[str]:
        """All but the warnings, which it returns."""
        parts = [self._columns_of(each, writer) for each in self.journals]
        columns = {
            name: np.concatenate([np.empty(0, dtype), *(each[name] for each in parts)])
            for name, dtype in captures.COLUMNS.items()
        }
        order = np.argsort(columns["index"])
        columns = {name: each[order] for name, each in columns.items()}
        columns["start_us"] -= np.fmin.reduce(columns["start_us"], initial=np.inf)
        header = captures.HeaderRecord(
            capture_format=captures.FORMAT_VERSION,
            command=[os.fsencode(each).decode(errors="replace") for each in command],
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            returncode=ended.returncode,
            ended_by=ended.by,
            wall_s=ended.wall_s,
            pipelines=list(self._pipelines.numbers),
            labels=list(self._labels.numbers),
            queues=list(self._queues.numbers),
            kept=sorted(self._kept),
            refusals=self._refusals,
            checks=checks,
        )
        writer.add_tables(header, columns, list(self._pushes.numbers))
        for stream in program.STREAMS:
            writer.add_output(stream, program.output_in(self._spool, stream))
        return list(dict.fromkeys(self._warnings(columns, wishes)))

    def _columns_of(self, journal: DeviceJournal, writer: CaptureWriter) -> Columns:
        rows, device, pushes = journal.rows, _device_of(journal), journal.pushes()
        ids = {
            name: np.unique(rows[name], return_inverse=True)
            for name in ("pipeline", "label", "queue")
        }
        records = {
            each: self._pipeline(journal, journal.pipelines[each], writer)
            for each in ids["pipeline"][0].tolist()
        }
        numbers = {
            "pipeline": self._pipelines.column(records.values()),
            "label": self._labels.column(
                journal.labels.get(n, "") for n in ids["label"][0].tolist()
            ),
            "queue": self._queues.column(
                QueueRecord(device, each) for each in ids["queue"][0].tolist()
            ),
        }
        chosen = np.isin(rows["index"], np.array([*journal.data, *journal.refusals], np.uint64))
        for at in np.flatnonzero(chosen):
            index, pipeline = int(rows[at]["index"]), int(rows[at]["pipeline"])
            if not self._is_stored(index, records[pipeline].replaced is not None):
                continue
            if rows[at]["indirect"] and index in journal.data:
                # Its counts were unknown when it was recorded, and no replacement changes them.
                journal.data[index].asked_groups = tuple(rows[at]["groups"].tolist())
            if rows[at]["groups"].all():
                self._keep(journal, index, pipeline, pushes[at], writer)
            else:
                self._refusals[index] = "it has no workgroups, so it does nothing"
        start_us, time_us = journal.times_us()
        return {
            "index": rows["index"].astype(np.int64),
            **{name: numbers[name][ids[name][1]] for name in ids},
            "push": self._pushes.column(pushes),
            **{
                f"{n}_{axis}": rows[n][:, i]
                for n in ("groups", "base")
                for i, axis in enumerate("xyz")
            },
            "arrangement": rows["arrangement"],
            "start_us": start_us,
            "time_us": time_us,
        }

    def _pipeline(
        self, journal: DeviceJournal, note: PipelineNote, writer: CaptureWriter
    ) -> PipelineRecord:
        spirv = _spirv_of(journal, note)
        writer.add_blob(spirv)
        if note.replaces not in journal.pipelines:
            return pipeline_record(note, spirv, self._namer)
        own = self._pipeline(journal, journal.pipelines[note.replaces], writer)
        return msgspec.structs.replace(own, code=code_record(note, spirv), replaced=own.code)

    def _keep(
        self, journal: DeviceJournal, index: int, pipeline: int, push: bytes, writer: CaptureWriter
    ) -> None:
        if index in journal.refusals or self._stopped:
            self._refusals[index] = journal.refusals.get(index, self._stopped)
            return
        note, data = journal.pipelines[pipeline], journal.data[index]
        # A replacement uses no binding that the program's own shader does not, but may use fewer.
        note = journal.pipelines.get(note.replaces, note)
        spirv = _spirv_of(journal, note)
        try:
            kernel = kernel_from(Kernel, "its shader", "", code_record(note, spirv), spirv)
            keeper = Keeper(kernel, push, data, Copies(data.pieces, journal.blob))
            writer.add_kept(index, keeper.record(writer))
            self._kept.append(index)
        except WorkbenchError as fault:
            self._refusals[index] = str(fault).removesuffix(".")
        except MemoryError:
            self._refusals[index] = "there was no memory to store its data"
        except KeyboardInterrupt:
            self._refusals[index] = self._stopped = "storing the data was interrupted"

    def _warnings(self, columns: Columns, wishes: Wishes) -> Iterator[str]:
        if self._counts.failed_writes:
            yield "The disk was full while the program ran, so dispatches may be missing."
        if (unfinished := self._counts.dispatches - len(columns["index"])) > 0:
            yield f"Dispatches that were not seen to finish are missing: {unfinished:,}."
        if untimed := int(np.isnan(columns["time_us"]).sum()):
            yield f"Dispatches that could not be timed are in no total: {untimed:,}."
        if absent := sorted(set(wishes.chosen) - {*self._kept, *self._refusals}):
            listed = ", ".join(map(str, absent[:10])) + " and more" * (len(absent) > 10)
            yield f"Data was asked for of dispatches that did not run: {listed}."
        for journal in self.journals:
            yield from journal.warnings
            if journal.device and not journal.is_closed and _is_running(journal.device.process):
                yield "A process outlived the program. Its later dispatches are missing."


def _device_of(journal: DeviceJournal) -> DeviceRecord:
    note = journal.device
    assert note is not None
    return DeviceRecord(
        number=journal.number,
        process=note.process,
        name=note.name,
        is_cpu=note.is_cpu,
        vendor_id=note.vendor_id,
        device_id=note.device_id,
        driver_version=note.driver_version,
    )


def _spirv_of(journal: DeviceJournal, note: PipelineNote) -> bytes:
    return journal.blob(note.code_at, note.code_bytes).tobytes()


def _is_running(process: int) -> bool:
    """One that has ended, and only waits to be reaped, has no executable."""
    return os.path.exists(f"/proc/{process}/exe")
