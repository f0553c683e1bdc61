"""The result of tracing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from textwrap import shorten
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict

from workbench.device.devices import DeviceChoice
from workbench.errors import ArgumentError
from workbench.inspection.inspection import Inspection
from workbench.measure import profiling
from workbench.measure.measurement import Measurement
from workbench.results.result import DataFrame, make_frame
from workbench.shader.kernel import Kernel
from workbench.shader.provenance import of_shader
from workbench.spirv.source_map import SourcePlace
from workbench.tracer.executed import runs_by_line
from workbench.tracer.hints import FOR_ADVICE, AccessRow, Hint, LineRow, ShaderRow, hints_from
from workbench.tracer.totals import ShaderTotals
from workbench.workload.instrumented.observation import Observation, ObservationRecord
from workbench.workload.workload import Workload

_MOST_SHOWN = 30
_SOURCE_WIDTH = 60
_RATIOS = ("active_lanes_percent", "sectors_per_request", "ideal_sectors", "bank_conflict_ways")


class TraceRecord(ObservationRecord, kw_only=True):
    subgroup_size: int
    """That of the first shader."""
    lines: list[LineRow]
    accesses: list[AccessRow]
    bytes: int | None
    flops: float | None
    uncounted: str = ""
    """Why `bytes` or `flops` is missing."""
    shaders: list[ShaderRow] = msgspec.field(default_factory=list)
    """Empty in the trace of a single dispatch."""

    def __post_init__(self) -> None:
        # An older file holds the bytes that were seen, and tells of the others in a remark.
        if unseen := [e for e in self.remarks if e.endswith("whose bytes are not counted.")]:
            self.bytes, self.uncounted = None, " ".join(unseen)
            self.remarks = [each for each in self.remarks if each not in unseen]


class Rerun(NamedTuple):
    """What a trace has only in the process that made it."""

    workload: Workload
    device: DeviceChoice
    shaders: Sequence[ShaderTotals]


@dataclass(frozen=True, repr=False, eq=False)
class Trace(Observation[TraceRecord]):
    """How often each line ran, and how a GPU would serve its accesses."""

    _rerun: Rerun | None = None

    @property
    def subgroup_size(self) -> int | None:
        """The lanes of a subgroup in the model. None if the shaders differ: see `shaders`."""
        size, *others = {each.subgroup_size for each in self._shader_rows()}
        return None if others else size

    @property
    def bytes(self) -> int | None:
        """The bytes of buffers and images that are read, plus those written.

        Each counts once in a dispatch. None if some could not be counted.
        """
        return self.record.bytes

    @property
    def flops(self) -> float | None:
        """The source's floating-point operations; None if some could not be counted."""
        return self.record.flops

    @property
    def frame(self) -> DataFrame:
        """A row for each source line that has code. With several dispatches, for each shader."""
        return self._frame_of(self.record.lines, LineRow)

    @property
    def accesses(self) -> DataFrame:
        """A row for each variable that a line reads or writes."""
        return self._frame_of(self.record.accesses, AccessRow)

    @property
    def shaders(self) -> DataFrame:
        """A row for each shader, with its dispatches, its subgroup size and its work."""
        frame = make_frame(map(asdict, self._shader_rows())).drop(columns="group_size")
        return frame.astype({"bytes": "Int64", "flops": "float64"})

    @property
    def hints(self) -> list[Hint]:
        """The findings. With several dispatches, each comes with its shader's name."""
        return hints_from(self.record.lines, self.record.accesses, self._shader_rows())

    @property
    def basis(self) -> str:
        """What the figures rest on, in a few sentences."""
        sizes = self.subgroup_size or ", ".join(
            f"{each.subgroup_size} in {each.shader}" for each in self.record.shaders
        )
        model = (
            "Active lanes, sectors and bank conflicts are a model, for subgroups of "
            f"{sizes}, sectors of 32 bytes and 32 banks of 4 bytes."
        )
        return " ".join([model, *self.record.remarks])

    @cached_property
    def measurement(self) -> Measurement:
        """The time of the workload as it is, with the trace's `bytes` and `flops` as its work."""
        workload, device, _ = self._live()
        problem = replace(workload.problem, bytes=self.bytes, flops=self.flops)
        timed = profiling.profile(replace(workload, posed=problem), None, device)
        if not (why := self.record.uncounted):
            return timed
        origin = timed.provenance.copy()
        origin["uncounted"] = why
        return replace(timed, provenance=origin, warnings=(*timed.warnings, why))

    def instructions(self, inspection: Inspection) -> DataFrame:
        """`inspection.lines`, with an estimate of the instructions that subgroups execute."""
        shaders = self._live().shaders
        if not isinstance(inspection, Inspection):
            raise ArgumentError(
                "instructions takes an inspection, as from .inspect('amd-gfx1201')."
            )
        traced = _inspected(shaders, inspection)
        frame = inspection.lines[["file", "line", "source", "instructions"]]
        if (size := inspection.report.executables[0].subgroup_size) != traced.subgroup_size:
            raise ArgumentError(
                f"On {inspection.target} a subgroup has {size} lanes, and in the trace "
                f"{traced.subgroup_size}. Trace it with subgroup_size={size}."
            )
        runs = runs_by_line(traced, inspection.costs.get())
        rows = frame[frame["line"].notna() & (frame["instructions"] > 0)].reset_index(drop=True)
        counted = {
            (e.file, e.line)
            for e in traced.lines()
            if e.executions is not None or e.active_lanes_percent is not None
        }
        each = [
            runs.get(SourcePlace(file, line), 0) if (file, line) in counted else math.nan
            for file, line in zip(rows["file"], rows["line"], strict=True)
        ]
        executed = (rows["instructions"] * each).round()
        shares = 100 * executed / max(executed.sum(), 1)
        return rows.assign(executed=executed.astype("Int64"), share_percent=shares)

    def executions_in(self, shader: Kernel) -> dict[SourcePlace, int | None]:
        """How often each line ran, in all the traced shaders that have this one's source."""
        own = shader.name, shader.recipe.path, shader.source
        found: dict[SourcePlace, int | None] = {}
        for each in self._live().shaders:
            is_own = (each.shader.name, each.shader.recipe.path, each.shader.source) == own
            for row in each.lines() if is_own else ():
                place = SourcePlace(row.file or "", row.line or 0)
                before, count = found.get(place, 0), row.executions
                found[place] = None if before is None or count is None else before + count
        return found

    def _shader_rows(self) -> list[ShaderRow]:
        return self.record.shaders or [
            ShaderRow(
                shader=self.provenance["shader"],
                dispatches=1,
                group_size=math.prod(self.provenance["local_size"]),
                subgroup_size=self.record.subgroup_size,
                bytes=self.bytes,
                flops=self.flops,
            )
        ]

    def _frame_of(self, rows: Sequence[msgspec.Struct], kind: type[msgspec.Struct]) -> DataFrame:
        columns = [name for name in kind.__struct_fields__ if name not in FOR_ADVICE]
        if not self.record.shaders:
            columns.remove("shader")
        frame = make_frame(map(asdict, rows), columns)
        return frame.astype({"line": "Int64"} | {n: "float64" for n in _RATIOS if n in frame})

    def _live(self) -> Rerun:
        if self._rerun is None:
            raise ArgumentError("This trace was read from a file. Trace the shader again.")
        return self._rerun

    def _headline(self) -> str:
        nbytes = "bytes not counted" if self.bytes is None else f"{self.bytes:,} bytes"
        flops = "FLOPs not counted" if self.flops is None else f"{self.flops:,.0f} FLOPs"
        dispatches = sum(each.dispatches for each in self.record.shaders)
        extent = f" in {dispatches:,} dispatches" if dispatches else ""
        return f"Trace of {self.name}: {nbytes}, {flops}{extent}"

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
        notes = []
        if (hidden := len(self.record.lines) - _MOST_SHOWN) > 0:
            notes.append(f"{hidden:,} lines that ran less often are in .frame.")
        notes += [each.note(f"• {shader}: " if shader else "• ") for shader, each in self.hints]
        if self.record.uncounted:
            notes.append(self.record.uncounted)
        return [*notes, self.basis]


def _inspected(shaders: Sequence[ShaderTotals], inspection: Inspection) -> ShaderTotals:
    """The traced shader that was inspected. Of two with one module, the one with its source."""
    theirs = inspection.provenance

    def shared(traced: ShaderTotals, *keys: str) -> int:
        ours = of_shader(traced.shader)
        return sum(ours.get(key) == theirs.get(key) for key in keys)

    alike = [e for e in shaders if shared(e, "spirv_sha256", "constants", "local_size") == 3]
    if not alike:
        raise ArgumentError("The inspection is of another shader or configuration than the trace.")
    return max(alike, key=lambda each: shared(each, "shader", "path", "source", "subgroup_size"))
