"""Each marked region's share of a workload's time, by the shader clock."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import msgspec
import numpy as np

from workbench.device.jobs import CPU_NOTE
from workbench.errors import ArgumentError, UnsupportedError
from workbench.measure.bench import Bench, measurements
from workbench.results.result import DataFrame, duration, make_frame
from workbench.shader.instrumenting import files_of, instrumented
from workbench.shader.kernel import Kernel
from workbench.spirv.module import reading
from workbench.spirv.source_map import SourceMap
from workbench.tracer.naming import shader_names
from workbench.tracer.passes.clocking import BINS, Clocking, regions_in
from workbench.workload.instrumented.observation import Observation, ObservationRecord, attributed
from workbench.workload.instrumented.runners import Runner, runners_of
from workbench.workload.workload import Workload

OUTSIDE = "(outside)"
_ROUNDS = 9
_LONG_ENOUGH_S = 1.0
_DISTORTING_PERCENT = 20
_DISTORTS = "That distorts the shares: mark larger regions, outside the inner loops."
_NO_MARKS = f"No marked code was found, so all its time is {OUTSIDE}."
_NO_TICKS = f"The shader clock did not advance in a dispatch, whose time counts as {OUTSIDE}."


class RegionsRecord(ObservationRecord, kw_only=True):
    shares: dict[str, float]
    """In percent, by region."""
    median_us: float
    overhead_percent: float
    by_shader: dict[str, dict[str, float]] = msgspec.field(default_factory=dict)
    """With several dispatches, each shader's part of the shares."""


@dataclass(frozen=True, repr=False, eq=False)
class Regions(Observation[RegionsRecord]):
    """Where subgroups spend their time, waiting included."""

    @property
    def median_us(self) -> float:
        """The time of the workload as it is, without the probes."""
        return self.record.median_us

    @property
    def overhead_percent(self) -> float:
        """How much longer it takes with the probes."""
        return self.record.overhead_percent

    @property
    def frame(self) -> DataFrame:
        """A row for each region. With several dispatches, for each region of each shader."""
        if self.record.by_shader:
            return make_frame(
                {"shader": shader, "region": name, "share_percent": share}
                for shader, own in self.record.by_shader.items()
                for name, share in own.items()
            )
        shares = self.record.shares.items()
        return make_frame({"region": name, "share_percent": share} for name, share in shares)

    def _headline(self) -> str:
        return f"Regions of {self.name}: {duration(self.median_us)} on {self.provenance['device']}"

    def _notes(self) -> list[str]:
        overhead = f"The probes' own overhead is {self.overhead_percent:+.1f}% of the time."
        if self.overhead_percent > _DISTORTING_PERCENT:
            overhead += f" {_DISTORTS}"
        notes = [overhead, *self.record.remarks]
        if self.provenance["device_kind"] == "cpu":
            notes.append(CPU_NOTE)
        return notes


class _TimedDispatch:
    """One dispatch, ready to run with and without the code that reads the clock."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._plain = runner, runner.prepare(None)
        self._regions: list[str] = []
        self.remarks: list[str] = []
        self.has_code = False
        if regions_in(_texts_of(runner.shader)):
            kernel, made = instrumented(runner.shader, Clocking, runner.launch)
            self._regions, self.has_code = made.names, bool(made.entered)
            empty = (name for name in made.names if name not in made.entered)
            self.remarks = [f"The region {name} holds no code." for name in empty]
            self._table = runner.table(np.zeros(BINS * 2 * (len(made.names) + 1), np.uint32))
            self._probed = runner.prepare(kernel, [self._table])

    def run(self) -> tuple[dict[str, int], float]:
        """Each region's ticks, and by what factor the probes slow the dispatch.

        The last run is of the shader as it is, so that the next dispatch starts from its results.
        """
        runner = self._runner
        if not self.has_code:
            runner.run(self._plain)
            return dict.fromkeys([*self._regions, OUTSIDE], 0), 1.0
        runner.run(self._probed)
        runner.device.fill([self._table], 0)
        ratios: list[float] = []
        while len(ratios) < _ROUNDS and (len(ratios) < 3 or runner.device_s < _LONG_ENOUGH_S):
            ratios.append(runner.run(self._probed) / max(runner.run(self._plain), 1e-9))
        bins = runner.words_in(self._table).view(np.uint64).reshape(BINS, -1)
        outside, *inside = bins.sum(0).tolist()
        ticks = dict(zip(self._regions, inside, strict=True)) | {OUTSIDE: outside}
        return ticks, statistics.median(ratios)


def time_regions(bench: Bench, workload: Workload) -> Regions:
    """Time the marked regions of each dispatch, and weigh the dispatches by their own times.

    Ticks cannot be added across dispatches: they grow with the subgroups that run side by side.
    """
    by_shader: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    shares: dict[str, float] = defaultdict(float)
    overheads: dict[str, float] = defaultdict(float)
    remarks: dict[str, list[str]] = defaultdict(list)
    has_ticks = False
    with bench.holding(workload) as held:
        names = shader_names(held.steps)
        _require_marks(workload.name, names)
        dispatches = map(
            _TimedDispatch, runners_of(held.plan, held.steps, bench.settings, bench.timeout_s)
        )
        first = next(dispatches)
        # This also wakes the device, for the runs that follow.
        (measured,) = measurements(bench.measure([workload]))
        bench.restore(held.plan)
        times = [time for _, time in measured.steps_us] or [measured.median_us]
        for step, own, time in zip(held.steps, chain([first], dispatches), times, strict=True):
            shader, percent = names[step.shader], 100 * (time / sum(times))
            ticks, slowdown = own.run()
            has_ticks |= any(ticks.values())
            overheads[shader] += percent * (slowdown - 1)
            remarks[shader] += own.remarks
            if not (total := sum(ticks.values())):
                ticks[OUTSIDE] = total = 1
                remarks[shader].append(_NO_TICKS if own.has_code else _NO_MARKS)
            for region, spent in ticks.items():
                by_shader[shader][region] += percent * spent / total
                shares[region] += percent * spent / total
    if all(_NO_MARKS in each for each in remarks.values()):
        raise _unmarked(workload.name)
    if not has_ticks:
        raise UnsupportedError(
            f"The shader clock did not advance in {workload.name}. Give it more work."
        )
    overhead = sum(overheads.values())
    for shader, added in overheads.items():
        # A short dispatch can be distorted without that showing in the whole.
        if overhead <= _DISTORTING_PERCENT < 100 * added / sum(by_shader[shader].values()):
            remarks[shader].append(f"The probes add over {_DISTORTING_PERCENT}% to it. {_DISTORTS}")
    record = RegionsRecord(
        name=workload.name,
        provenance=bench.provenance_of(held),
        shares=dict(shares),
        median_us=measured.median_us,
        overhead_percent=overhead,
        remarks=attributed(remarks),
        by_shader={name: dict(each) for name, each in by_shader.items()} if len(times) > 1 else {},
    )
    return Regions(record)


def _texts_of(shader: Kernel) -> dict[str, str]:
    with reading():
        return SourceMap(shader.build.compiled, files_of(shader)).texts


def _require_marks(name: str, shaders: Iterable[Kernel]) -> None:
    """Refuse a workload without marks, or with marks that do not fit, before anything runs."""
    sources = [_texts_of(each) for each in shaders]
    if not any(text for texts in sources for text in texts.values()):
        raise ArgumentError(
            f"The SPIR-V of {name} does not hold its source, where the marks would be. Load the "
            "source, or compile it with -g."
        )
    if not [mark for texts in sources for mark in regions_in(texts)]:
        raise _unmarked(name)


def _unmarked(name: str) -> ArgumentError:
    return ArgumentError(
        f"{name} has no code in a region. In its source, put the comments "
        "// wb:region NAME and // wb:end on lines before and after the code."
    )
