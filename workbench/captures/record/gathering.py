"""Merging the journals of a program's devices into the tables of one capture."""

import errno
import os
from collections.abc import Hashable, Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np

from workbench.captures.file import reader
from workbench.captures.file.reader import Columns, PipelineRecord, QueueRecord
from workbench.captures.file.replacements import first_of_each_launch
from workbench.captures.pipelines import kernel_from
from workbench.captures.record import program
from workbench.captures.record.journals import DataNote, DeviceJournal, PipelineNote, spirv_in
from workbench.captures.record.keeping import RecordedData
from workbench.captures.record.memory import Copies
from workbench.captures.record.pipelines import Namer, code_record, pipeline_record
from workbench.captures.record.spool import Selection, Spool
from workbench.data.values import AnyArray
from workbench.shader.kernel import Kernel
from workbench.system.processes import is_running
from workbench.workload.replay_devices import DeviceRecord

Item = TypeVar("Item", bound=Hashable)


def _numbered(items: Iterable[Item], numbers: dict[Item, int]) -> AnyArray:
    """Each item's number. One that `numbers` lacks is added to it, with the next number."""
    return np.array([numbers.setdefault(each, len(numbers)) for each in items], np.uint32)


class _SpooledDispatch(NamedTuple):
    """A dispatch whose data the layer wrote. `pipeline` is the program's own."""

    pipeline: PipelineNote
    push: bytes
    data: DataNote


class GatheredRun:
    """The times and tables of a finished run, in memory. Its data is still in the spool."""

    def __init__(
        self,
        spool: Spool,
        namer: Namer,
        command: list[str],
        ended: program.Ended,
        selection: Selection,
    ) -> None:
        self._spool, self._namer, self._counts = spool, namer, spool.counts()
        spool.take_full_pages()
        journals = (DeviceJournal(spool, each) for each in range(self._counts.devices))
        self.journals = [each for each in journals if each.device is not None]
        self._pipelines: dict[PipelineRecord, int] = {}
        self._labels: dict[str, int] = {}
        self._queues: dict[QueueRecord, int] = {}
        self._pushes: dict[bytes, int] = {}
        self.modules: list[bytes] = []
        self.copied: dict[int, _SpooledDispatch] = {}
        self.refusals: dict[int, str] = {}
        """By index, why a chosen dispatch cannot have data."""
        self.losses: dict[int, str] = {}
        """By index, what became of the data that a chosen dispatch should have."""
        self.replaced: set[int] = set()
        """The chosen dispatches in which a replacement ran."""
        self.has_unnamed_pipelines = False
        """Whether the program left any without a name, so that `namer` was asked."""
        self.columns = self._merged_columns()
        self.pushes = list(self._pushes)
        self.header = self._header(command, ended)
        chosen = {*self.copied, *self.refusals, *self.losses}
        self.wanted = (chosen - self.replaced) | self._wanted_of_replaced(selection)
        """The chosen dispatches whose data the user asked for. The rest are for checks only."""
        self.lacks_dispatches = bool(self._counts.write_error)
        self.warnings = list(self._warnings(set(selection.chosen) - chosen))

    def __len__(self) -> int:
        return len(self.columns["index"])

    def data_of(self, index: int) -> RecordedData:
        """Read the data of a dispatch in `copied`."""
        note, push, data = self.copied[index]
        spirv, file = spirv_in(self._spool, note), self._spool.data_file(index)
        kernel = kernel_from(Kernel, "its shader", "", code_record(note, spirv), spirv)
        copies = Copies(data.pieces, lambda at, size: np.fromfile(file, np.uint8, size, offset=at))
        return RecordedData(kernel, push, data, copies)

    def _wanted_of_replaced(self, selection: Selection) -> set[int]:
        if not selection.keeps_first or not self.replaced:
            return self.replaced.intersection(selection.chosen)
        among = np.isin(self.columns["index"], list(self.replaced))
        return set(first_of_each_launch(self.columns, among))

    def _merged_columns(self) -> Columns:
        parts = [self._columns_of(each) for each in self.journals]
        columns = {
            name: np.concatenate([np.empty(0, dtype), *(each[name] for each in parts)])
            for name, dtype in reader.COLUMNS.items()
        }
        order = np.argsort(columns["index"])
        columns = {name: each[order] for name, each in columns.items()}
        columns["start_us"] -= np.fmin.reduce(columns["start_us"], initial=np.inf)
        return columns

    def _header(self, command: list[str], ended: program.Ended) -> reader.HeaderRecord:
        return reader.HeaderRecord(
            capture_format=reader.FORMAT_VERSION,
            command=[os.fsencode(each).decode(errors="replace") for each in command],
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            returncode=ended.returncode,
            ended_by=ended.by,
            wall_s=ended.wall_s,
            pipelines=list(self._pipelines),
            labels=list(self._labels),
            queues=list(self._queues),
            kept=[],
            refusals={},
        )

    def _columns_of(self, journal: DeviceJournal) -> Columns:
        rows, device, pushes = journal.rows, _device_of(journal), journal.pushes()
        ids = {
            name: np.unique(rows[name], return_inverse=True)
            for name in ("pipeline", "label", "queue")
        }
        pipelines, labels, queues = (distinct.tolist() for distinct, _ in ids.values())
        records = (self._pipeline(journal, journal.pipelines[each]) for each in pipelines)
        numbers = {
            "pipeline": _numbered(records, self._pipelines),
            "label": _numbered((journal.labels.get(each, "") for each in labels), self._labels),
            "queue": _numbered((QueueRecord(device, each) for each in queues), self._queues),
        }
        chosen = np.array([*journal.data, *journal.refusals, *journal.unwritten], np.uint64)
        for at in np.flatnonzero(np.isin(rows["index"], chosen)):
            self._sort_out(journal, rows[at], pushes[at])
        start_us, time_us = journal.times_us()
        return {
            "index": rows["index"].astype(np.int64),
            **{name: numbers[name][ids[name][1]] for name in ids},
            "push": _numbered(pushes, self._pushes),
            **{
                f"{n}_{axis}": rows[n][:, i]
                for n in ("groups", "base")
                for i, axis in enumerate("xyz")
            },
            "arrangement": rows["arrangement"],
            "start_us": start_us,
            "time_us": time_us,
        }

    def _pipeline(self, journal: DeviceJournal, note: PipelineNote) -> PipelineRecord:
        spirv = spirv_in(self._spool, note)
        self.modules.append(spirv)
        if note.replaces not in journal.pipelines:
            self.has_unnamed_pipelines |= not (note.name or note.module_name)
            return pipeline_record(note, spirv, self._namer)
        own = self._pipeline(journal, journal.pipelines[note.replaces])
        return msgspec.structs.replace(own, code=code_record(note, spirv), replaced=own.code)

    def _sort_out(self, journal: DeviceJournal, row: AnyArray, push: bytes) -> None:
        """Enter a chosen dispatch among the copied, the refusals or the losses."""
        index, note = int(row["index"]), journal.pipelines[int(row["pipeline"])]
        if note.replaces in journal.pipelines:
            self.replaced.add(index)
            # A replacement uses no binding that the program's shader does not, but may use fewer.
            note = journal.pipelines[note.replaces]
        if not row["groups"].all():
            self.refusals[index] = "it has no workgroups, so it does nothing"
        elif index in journal.refusals:
            self.refusals[index] = journal.refusals[index]
        elif index in journal.unwritten:
            self.losses[index] = unwritten_because(journal.unwritten[index])
        elif len(push) < row["push_bytes"]:
            self.losses[index] = unwritten_because(self._counts.write_error)
        else:
            if row["indirect"]:
                # Its counts were unknown when it was recorded, and no replacement changes them.
                journal.data[index].asked_groups = tuple(row["groups"].tolist())
            self.copied[index] = _SpooledDispatch(note, push, journal.data[index])

    def _warnings(self, never_ran: set[int]) -> Iterator[str]:
        columns = self.columns
        if error := self._counts.write_error:
            yield (
                f"Writing to the disk failed while the program ran ({os.strerror(error)}), so "
                "dispatches, their shaders or their push constants may be missing."
            )
        if (unfinished := self._counts.dispatches - len(self)) > 0:
            yield f"Dispatches that were not seen to finish are missing: {unfinished:,}."
        if untimed := int(np.isnan(columns["time_us"]).sum()):
            yield f"Dispatches that could not be timed are in no total: {untimed:,}."
        if absent := sorted(never_ran):
            listed = ", ".join(map(str, absent[:10])) + (" and more" if len(absent) > 10 else "")
            yield f"Data was asked for of dispatches that did not run: {listed}."
        for journal in self.journals:
            yield from journal.warnings
            if journal.device and not journal.is_closed and is_running(journal.device.process):
                yield "A process outlived the program. Its later dispatches are missing."


def unwritten_because(error: int | None) -> str:
    """Why a dispatch has no data, from the errno of the write that failed."""
    cause = os.strerror(error or errno.EIO)
    if error in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"the disk had no room for its data ({cause})"
    return f"its data could not be written ({cause})"


def _device_of(journal: DeviceJournal) -> DeviceRecord:
    assert journal.device is not None
    members = {"number": journal.number, **msgspec.structs.asdict(journal.device)}
    return msgspec.convert(members, DeviceRecord)
