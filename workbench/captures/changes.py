"""How the time of each shader differs between two captures."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from workbench.captures.file.reader import CaptureFile, PipelineRecord
from workbench.captures.file.replacements import GROUPS
from workbench.captures.pipelines import distinct_names
from workbench.measure import ratios
from workbench.measure.ratios import Ratio
from workbench.results.result import DataFrame, Result, duration, make_frame
from workbench.results.sections import Details, Part, Section
from workbench.system.files import distinct_endings

_LEAST_SHARE = 0.01
"""A shader with less of the time than this in both captures is no regression by itself."""
_FEW, _MARGINS_FOR_FEW = 5, 3
"""Fewer dispatches than the first show little of the noise, and need the second's margins."""
_MARGINS_FOR_ONE = 10
"""How far a dispatch may be off if there is no other like it to tell by."""
_GPU_STALL_US, _CPU_STALL_US = 10.0, 10_000.0
"""What one stall may add to such a dispatch, however short. On a CPU it is a time slice."""


class CapturedRun(NamedTuple):
    """One side of a diff."""

    file: CaptureFile
    warnings: Sequence[str]

    @property
    def doubts(self) -> list[str]:
        """Why its times may not be those of a whole run with right results."""
        checks = self.file.header.checks.values()
        said = [each.message for each in checks if each.verdict != "right"]
        return list(dict.fromkeys([*said, *self.warnings]))


class Cost(NamedTuple):
    """The time that one pipeline took in one capture."""

    pipeline: PipelineRecord
    check: str | None
    """The verdict on its replacement, if it had one."""
    name: str
    dispatches: int
    total_us: float
    steady_us: float
    """The total if each dispatch took the median of those with its groups and push constants."""
    best_us: float
    """The total if each took the least of those."""
    lone_us: float
    """The longest time of a dispatch that has none like it; or 0."""


Pair = tuple[list[Cost], list[Cost]]
"""What one shader cost before and after."""


class Change(NamedTuple):
    """A row of a diff: one shader, or the whole run."""

    shader: str
    before_dispatches: int
    after_dispatches: int
    before_us: float
    after_us: float
    ratio: float
    verdict: str


@dataclass(frozen=True, repr=False, eq=False)
class CaptureDiff(Result):
    """A row for each shader of two captures, the largest change first."""

    name: str
    devices: tuple[str, ...]
    """The names of those that either ran on."""
    margin: float
    _changes: tuple[Change, ...]
    _whole: Change
    cautions: tuple[str, ...]
    """Why the two may not be comparable."""
    _is_wrong: bool
    """Whether a replacement in the second gave wrong results."""

    @property
    def frame(self) -> DataFrame:
        return make_frame((each._asdict() for each in self._changes), Change._fields)

    @property
    def regressed(self) -> bool:
        """Whether the second is wrong, or slower in all or in a shader with 1% of the time."""
        return self._is_wrong or self._whole.verdict == "slower" or bool(self._slower())

    def _slower(self) -> list[str]:
        whole = self._whole
        return [
            each.shader
            for each in self._changes
            if each.verdict == "slower"
            and (
                each.before_us >= _LEAST_SHARE * whole.before_us
                or each.after_us >= _LEAST_SHARE * whole.after_us
            )
        ]

    def _headline(self) -> str:
        whole = self._whole
        times = f"{duration(whole.before_us)} to {duration(whole.after_us)}"
        devices = " and ".join(self.devices) or "no device"
        return f"{self.name}: {times} on {devices} ({whole.verdict})"

    def _notes(self) -> list[str]:
        slower = [f"Slower: {', '.join(self._slower())}."] if self._slower() else []
        return [*slower, f"Changes within {self.margin:.0%} are ties.", *self.cautions]

    def sections(self, details: Details) -> Iterator[Section]:
        yield Section(self.name, [Part(table=self.frame, notes=self.notes)])


def capture_diff(before: CapturedRun, after: CapturedRun, *, margin: float | None) -> CaptureDiff:
    """Pair the shaders of two captures, and judge each pair and the whole run."""
    queues = (*before.file.header.queues, *after.file.header.queues)
    is_cpu = any(each.device.is_cpu for each in queues)
    margin = ratios.margin_between_runs("cpu" if is_cpu else None, margin)

    def judged(pairs: Sequence[Pair]) -> Change:
        olds, news = ([each for pair in pairs for each in pair[side]] for side in (0, 1))
        change = _change(olds, news, margin)
        if _may_be_chance(change, pairs, margin, _CPU_STALL_US if is_cpu else _GPU_STALL_US):
            change = change._replace(verdict="unclear")
        if any(each.check == "wrong" for each in (*olds, *news)):
            return change._replace(verdict="wrong", ratio=math.nan)
        # A run that is in doubt never wins: it may have saved its time by doing less.
        for run, costs, win in ((after, news, "faster"), (before, olds, "slower")):
            if change.verdict == win and run.doubts:
                is_unchecked = any(each.check == "unchecked" for each in costs)
                return change._replace(verdict="unchecked" if is_unchecked else "unclear")
        return change

    olds, news = _costs(before.file), _costs(after.file)
    pairs = list(_paired(olds, news))
    changes = [judged([each]) for each in pairs]
    changes.sort(key=lambda each: -abs(each.after_us - each.before_us))
    old, new = distinct_endings([before.file.path, after.file.path])
    cautions = [
        f"{name}: {said}" for name, run in ((old, before), (new, after)) for said in run.doubts
    ]
    cautions += _other_hardware(before.file, after.file)
    is_wrong = any(each.check == "wrong" for each in news)
    devices = tuple(dict.fromkeys(each.device.name for each in queues))
    return CaptureDiff(
        f"{old} to {new}", devices, margin, tuple(changes), judged(pairs), tuple(cautions), is_wrong
    )


def _other_hardware(before: CaptureFile, after: CaptureFile) -> Iterator[str]:
    old, new = (
        {queue.device.name: queue.device.driver_version for queue in each.header.queues}
        for each in (before, after)
    )
    if old and new and (others := old.keys() ^ new.keys()):
        yield f"They ran on different devices: {', '.join(sorted(others))}."
    elif old and new and old != new:
        yield "They ran on different versions of the driver."


def _costs(file: CaptureFile) -> list[Cost]:
    import pandas

    alike = ["pipeline", "push", *GROUPS]
    frame = pandas.DataFrame({name: file.columns[name] for name in (*alike, "time_us")})
    times = frame.groupby(alike)["time_us"]
    frame = frame.assign(steady_us=times.transform("median"), best_us=times.transform("min"))
    by_pipeline, pipelines = frame.groupby("pipeline"), file.header.pipelines
    sums = by_pipeline[["time_us", "steady_us", "best_us"]].sum().assign(count=by_pipeline.size())
    lone = frame["time_us"].where(times.transform("count") == 1).fillna(0.0)
    sums["lone_us"] = lone.groupby(frame["pipeline"]).max()
    names = distinct_names(pipelines)
    verdicts = {number: each.verdict for number, each in file.header.checks.items()}
    return [
        Cost(pipelines[at], verdicts.get(at), names[at], count, total, steady, best, alone)
        for at, total, steady, best, count, alone in sums.itertuples()
    ]


def _paired(olds: list[Cost], news: list[Cost]) -> Iterator[Pair]:
    """Match the pipelines of two captures, by ever looser likeness.

    First the same pipelines; then the same code under another name; then with other flags; then
    other code of that name. What is left has an empty side.
    """
    ways: list[Callable[[PipelineRecord], Hashable]] = [
        lambda each: (each.name, each.key),
        lambda each: each.key,
        _without_flags,
        lambda each: each.name,
    ]
    for way in ways:
        groups: dict[Hashable, Pair] = defaultdict(lambda: ([], []))
        for side, costs in enumerate((olds, news)):
            for each in costs:
                groups[way(each.pipeline)][side].append(each)
        yield from (pair for pair in groups.values() if all(pair))
        olds = [each for old, new in groups.values() if not new for each in old]
        news = [each for old, new in groups.values() if not old for each in new]
    yield from (([each], []) for each in olds)
    yield from (([], [each]) for each in news)


def _without_flags(pipeline: PipelineRecord) -> Hashable:
    code = pipeline.replaced or pipeline.code
    return code.spirv or pipeline.key, code.entry, code.constants


def _change(olds: Sequence[Cost], news: Sequence[Cost], margin: float) -> Change:
    """How the time of some pipelines changed, and the verdict on that.

    The interval spans all three kinds of total, so a few disturbed dispatches give no verdict.
    """
    old_us, new_us = (sum(each.total_us for each in side) for side in (olds, news))
    old_steady, new_steady = (sum(each.steady_us for each in side) for side in (olds, news))
    old_best, new_best = (sum(each.best_us for each in side) for side in (olds, news))
    old_count, new_count = (sum(each.dispatches for each in side) for side in (olds, news))
    total = ratios.quotient(new_us, old_us)
    span = total, ratios.quotient(new_steady, old_steady), ratios.quotient(new_best, old_best)
    verdict = ratios.verdict(Ratio(total, min(span), max(span)), margin)
    is_few = min(old_count, new_count) < _FEW
    if is_few and verdict != ratios.verdict(Ratio.exactly(total), _MARGINS_FOR_FEW * margin):
        verdict = "unclear"
    named = news or olds
    return Change(
        shader=(named[0].name if len(named) == 1 else named[0].pipeline.name) if named else "",
        before_dispatches=old_count,
        after_dispatches=new_count,
        before_us=float(old_us),
        after_us=float(new_us),
        ratio=new_us / old_us if old_us and new_us else math.nan,
        verdict="new" if not olds else "gone" if not news else verdict,
    )


def _may_be_chance(change: Change, pairs: Sequence[Pair], margin: float, stall_us: float) -> bool:
    """Whether one disturbed dispatch could account for all that the slower side lost."""
    if change.verdict not in ("slower", "faster"):
        return False
    explained_us = 0.0
    for pair in pairs:
        quick, slow = pair if change.verdict == "slower" else pair[::-1]
        lost_us = sum(each.total_us for each in slow) - sum(each.total_us for each in quick)
        lone_us = max((each.lone_us for each in slow), default=0.0)
        excess_us = max(lone_us - lone_us / (1 + _MARGINS_FOR_ONE * margin), min(stall_us, lone_us))
        explained_us = max(explained_us, min(excess_us, lost_us))
    return abs(change.after_us - change.before_us) <= explained_us
