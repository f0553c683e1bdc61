"""The result of tracing."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from textwrap import shorten
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import asdict

from workbench.device.devices import DeviceChoice
from workbench.errors import ArgumentError
from workbench.inspection.inspection import Inspection
from workbench.measure import profiling
from workbench.measure.measurement import Measurement
from workbench.results.result import make_frame
from workbench.spirv.source_map import SourcePlace
from workbench.tracer.executed import Profile
from workbench.tracer.hints import FOR_ADVICE, AccessRow, LineRow, hints_from
from workbench.workload.instrumented.observation import Observation, ObservationRecord
from workbench.workload.workload import Workload

if TYPE_CHECKING:
    from pandas import DataFrame

    from workbench.inspection.findings import Finding

_MOST_SHOWN, _SOURCE_WIDTH = 30, 60


class TraceRecord(ObservationRecord, kw_only=True):
    subgroup_size: int
    lines: list[LineRow]
    accesses: list[AccessRow]
    bytes: int | None
    flops: float | None
    uncounted: str = ""
    """Why `bytes` or `flops` is missing."""

    def __post_init__(self) -> None:
        # An older file holds the bytes that were seen, and tells of the others in a remark.
        if unseen := [e for e in self.remarks if e.endswith("whose bytes are not counted.")]:
            self.bytes, self.uncounted = None, " ".join(unseen)
            self.remarks = [each for each in self.remarks if each not in unseen]


class Rerun(NamedTuple):
    """What a trace has only in the process that made it."""

    workload: Workload
    device: DeviceChoice
    profile: Profile


@dataclass(frozen=True, repr=False, eq=False)
class Trace(Observation[TraceRecord]):
    """How often each line ran, and how a GPU would serve its accesses."""

    _rerun: Rerun | None = None

    @property
    def subgroup_size(self) -> int:
        return self.record.subgroup_size

    @property
    def bytes(self) -> int | None:
        """The bytes of buffers and images that are read, plus those written. Each counts once.

        None if some could not be counted.
        """
        return self.record.bytes

    @property
    def flops(self) -> float | None:
        """The source's floating-point operations; None if some could not be counted."""
        return self.record.flops

    @property
    def frame(self) -> DataFrame:
        """A row for each source line that has code."""
        return _frame_of(self.record.lines, LineRow)

    @property
    def accesses(self) -> DataFrame:
        """A row for each variable that a line reads or writes."""
        return _frame_of(self.record.accesses, AccessRow)

    @cached_property
    def measurement(self) -> Measurement:
        """The time of the shader as it is, with the trace's `bytes` and `flops` as its work."""
        workload, device, _ = self._live()
        problem = replace(workload.problem, bytes=self.bytes, flops=self.flops)
        timed = profiling.profile(replace(workload, problem=problem), None, device)
        if not (why := self.record.uncounted):
            return timed
        origin = timed.provenance.copy()
        origin["uncounted"] = why
        return replace(timed, provenance=origin, warnings=(*timed.warnings, why))

    def instructions(self, inspection: Inspection) -> DataFrame:
        """`inspection.lines`, with an estimate of the instructions that subgroups execute."""
        profile = self._live().profile
        if not isinstance(inspection, Inspection):
            raise ArgumentError(
                "instructions takes an inspection, as from .inspect('amd-gfx1201')."
            )
        same = ("spirv_sha256", "constants", "local_size")
        if any(inspection.provenance.get(key) != self.provenance.get(key) for key in same):
            raise ArgumentError(
                "The inspection is of another shader or configuration than the trace."
            )
        frame = inspection.lines[["file", "line", "source", "instructions"]]
        if (size := inspection.report.executables[0].subgroup_size) != self.subgroup_size:
            raise ArgumentError(
                f"On {inspection.target} a subgroup has {size} lanes, and in the trace "
                f"{self.subgroup_size}. Trace it with subgroup_size={size}."
            )
        runs = profile.runs_by_line(inspection.costs.get())
        rows = frame[frame["line"].notna() & (frame["instructions"] > 0)].reset_index(drop=True)
        counted = {
            (e.file, e.line)
            for e in self.record.lines
            if e.executions is not None or e.active_lanes_percent is not None
        }
        each = [
            runs.get(SourcePlace(file, line), 0) if (file, line) in counted else math.nan
            for file, line in zip(rows["file"], rows["line"], strict=True)
        ]
        executed = (rows["instructions"] * each).round()
        shares = 100 * executed / max(executed.sum(), 1)
        return rows.assign(executed=executed.astype("Int64"), share_percent=shares)

    def _live(self) -> Rerun:
        if self._rerun is None:
            raise ArgumentError("This trace was read from a file. Trace the shader again.")
        return self._rerun

    def _headline(self) -> str:
        nbytes = "bytes not counted" if self.bytes is None else f"{self.bytes:,} bytes"
        flops = "FLOPs not counted" if self.flops is None else f"{self.flops:,.0f} FLOPs"
        return f"Trace of {self.name}: {nbytes}, {flops}"

    @property
    def table(self) -> DataFrame:
        """The lines that ran most, in their order."""
        frame = self.frame
        frame = frame.loc[sorted(frame["executions"].fillna(0).nlargest(_MOST_SHOWN).index)]
        several = frame["file"].nunique() > 1
        frame["file"] = frame["file"].str.rpartition("/")[2] if several else None
        frame["source"] = [
            shorten(each, _SOURCE_WIDTH, placeholder=" …") for each in frame["source"]
        ]
        return frame.drop(columns="subgroup_executions").dropna(axis="columns", how="all")

    def _notes(self) -> list[str]:
        hidden = len(self.record.lines) - _MOST_SHOWN
        return [
            *[f"{hidden:,} lines that ran less often are in .frame."] * (hidden > 0),
            *(each.note("• ") for each in hints_of(self)),
            *filter(None, [self.record.uncounted]),
            basis_of(self),
        ]


def _frame_of(rows: list[LineRow] | list[AccessRow], kind: type[msgspec.Struct]) -> DataFrame:
    columns = [name for name in kind.__struct_fields__ if name not in FOR_ADVICE]
    frame = make_frame(map(asdict, rows), columns)
    ratios = ("active_lanes_percent", "sectors_per_request", "ideal_sectors", "bank_conflict_ways")
    return frame.astype({"line": "Int64"} | {n: "float64" for n in ratios if n in frame})


def hints_of(trace: Trace) -> list[Finding]:
    record, (x, y, z) = trace.record, trace.provenance["local_size"]
    return hints_from(record.lines, record.accesses, x * y * z, record.subgroup_size)


def basis_of(trace: Trace) -> str:
    model = (
        "Active lanes, sectors and bank conflicts are a model, for subgroups of "
        f"{trace.subgroup_size}, sectors of 32 bytes and 32 banks of 4 bytes."
    )
    return " ".join([model, *trace.record.remarks])
