"""Each marked region's share of a dispatch's time, by the shader clock."""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from workbench.device.handles import JobHandle
from workbench.device.jobs import CPU_NOTE
from workbench.errors import ArgumentError, UnsupportedError
from workbench.measure.bench import Bench, measurements
from workbench.results.result import duration, make_frame
from workbench.shader.instrumenting import instrumented
from workbench.tracer.passes.clocking import BINS, Clocking
from workbench.workload.instrumented.observation import Observation, ObservationRecord
from workbench.workload.instrumented.rigs import Rig, rigs_of
from workbench.workload.workload import Workload

if TYPE_CHECKING:
    from pandas import DataFrame

OUTSIDE = "(outside)"
_ROUNDS = 9
_LONG_ENOUGH_S = 1.0
_DISTORTING_PERCENT = 20


class RegionsRecord(ObservationRecord, kw_only=True):
    shares: dict[str, float]
    """In percent."""
    median_us: float
    overhead_percent: float


@dataclass(frozen=True, repr=False, eq=False)
class Regions(Observation[RegionsRecord]):
    """Where subgroups spend their time, waiting included."""

    @property
    def median_us(self) -> float:
        """Of the shader as it is, without the probes."""
        return self.record.median_us

    @property
    def overhead_percent(self) -> float:
        """How much longer the dispatch takes with the probes."""
        return self.record.overhead_percent

    @property
    def frame(self) -> DataFrame:
        shares = self.record.shares.items()
        return make_frame({"region": name, "share_percent": share} for name, share in shares)

    def _headline(self) -> str:
        return f"Regions of {self.name}: {duration(self.median_us)} on {self.provenance['device']}"

    def _notes(self) -> list[str]:
        overhead = f"The probes' own overhead is {self.overhead_percent:+.1f}% of the time."
        if self.overhead_percent > _DISTORTING_PERCENT:
            overhead += " That distorts the shares: mark larger regions, outside the inner loops."
        cpu = [CPU_NOTE] * (self.provenance["device_kind"] == "cpu")
        return [overhead, *self.record.remarks, *cpu]


def time_regions(bench: Bench, workload: Workload) -> Regions:
    with bench.holding(workload) as held:
        (rig,) = rigs_of(held.plan, held.steps, bench.settings, bench.timeout_s)
        kernel, made = instrumented(rig.shader, Clocking, rig.occasion)
        if not any(made.lines.texts.values()):
            raise ArgumentError(
                f"The SPIR-V of {workload.name} does not hold its source, where the marks would "
                "be. Load the source, or compile it with -g."
            )
        if not made.entered:
            raise ArgumentError(
                f"{workload.name} has no code in a region. In its source, put the comments "
                "// wb:region NAME and // wb:end on lines before and after the code."
            )
        table = rig.table(np.zeros(BINS * 2 * (len(made.names) + 1), np.uint32))
        probed, plain = rig.prepare(kernel, [table]), rig.prepare(None)
        # This also wakes the device, for the runs that follow.
        (measured,) = measurements(bench.measure([workload]))
        bench.restore(held.plan)
        rig.run(probed)
        rig.device.fill([table], 0)
        slowdown = _slowdown(rig, probed, plain)
        outside, *inside = rig.words_in(table).view(np.uint64).reshape(BINS, -1).sum(0).tolist()
    if not (total := outside + sum(inside)):
        raise UnsupportedError(
            f"The shader clock did not advance in {workload.name}. Give it more work."
        )
    ticks = dict(zip(made.names, inside, strict=True)) | {OUTSIDE: outside}
    record = RegionsRecord(
        name=workload.name,
        provenance=bench.provenance_of(held),
        shares={name: 100 * each / total for name, each in ticks.items()},
        median_us=measured.median_us,
        overhead_percent=100 * (slowdown - 1),
        remarks=[f"The region {n} holds no code." for n in made.names if n not in made.entered],
    )
    return Regions(record)


def _slowdown(rig: Rig, probed: JobHandle, plain: JobHandle) -> float:
    ratios: list[float] = []
    while len(ratios) < _ROUNDS and (len(ratios) < 3 or rig.device_s < _LONG_ENOUGH_S):
        ratios.append(rig.run(probed) / max(rig.run(plain), 1e-9))
    return statistics.median(ratios)
