"""Timing shaders against each other."""

from __future__ import annotations

from collections import abc
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from workbench.api.sequence import Sequence
from workbench.api.shader import Shader
from workbench.execution.plans import Plan
from workbench.execution.running import dispatch_timeout
from workbench.execution.workspace import Step, Workspace
from workbench.measuring import verdicts
from workbench.measuring.checks import Tolerance
from workbench.measuring.measurement import CPU_NOTE, Measurement
from workbench.measuring.profiling import Task, leaves_elements, measured, restoring, run_checked
from workbench.measuring.sampling import Sampler, rule_from, with_mode
from workbench.model import options
from workbench.model.errors import ArgumentError, WrongAnswerError
from workbench.model.options import Settings
from workbench.model.results import Result, duration, make_frame
from workbench.workers.devices import DEVICE_LOCK, DeviceChoice, device_session

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """Measurements taken side by side. Ratios are of time, against the first."""

    measurements: abc.Mapping[Any, Measurement]
    margin: float
    """Differences below this fraction are a tie."""

    @property
    def name(self) -> str:
        return " vs ".join(map(str, self.measurements))

    @property
    def options(self) -> abc.Mapping[str, Any]:
        return self._baseline.options

    @property
    def frame(self) -> DataFrame:
        return make_frame(self._rows())

    @property
    def _baseline(self) -> Measurement:
        return next(iter(self.measurements.values()))

    def _rows(self) -> list[dict[str, Any]]:
        rows = []
        for index, (label, each) in enumerate(self.measurements.items()):
            ratio = verdicts.Ratio(1.0, 1.0, 1.0)
            if index:
                ratio = verdicts.paired_ratio(each.samples_us, self._baseline.samples_us)
            row = {
                "label": label,
                "median_us": each.median_us,
                "ratio": ratio.value,
                "ratio_low": ratio.low,
                "ratio_high": ratio.high,
                "verdict": verdicts.verdict(ratio, self.margin),
            }
            rows.append(row | {key: value for key, value in each._row().items() if key != "shader"})
        return rows

    def _headline(self) -> str:
        first, *others = self._rows()
        best = min(others, key=lambda row: row["ratio"])
        if best["verdict"] == "faster":
            said = f"{best['label']} is {1 / best['ratio']:.3g}× as fast as {first['label']}"
        elif best["verdict"] == "slower":
            said = f"{first['label']} is {best['ratio']:.3g}× as fast as {best['label']}"
            best, first = first, best
        elif best["verdict"] == "tie":
            said = f"{best['label']} ties with {first['label']}, within {self.margin:.0%}"
        else:
            said = f"It is unclear whether {best['label']} or {first['label']} is faster"
        times = f"{duration(best['median_us'])} against {duration(first['median_us'])}"
        return f"{said} ({times}) on {self._baseline.device}"

    def _table(self) -> DataFrame:
        hidden = ["low_us", "high_us", "stopped_by", "mode", "device"]
        return self.frame.drop(columns=hidden).dropna(axis="columns", how="all")

    def _notes(self) -> list[str]:
        said = [f"{label}: {text}" for label, m in self.measurements.items() for text in m.warnings]
        return said + [CPU_NOTE] * (self._baseline.provenance["device_kind"] == "cpu")

    def _record(self) -> dict[str, Any]:
        records = [(str(label), each._record()) for label, each in self.measurements.items()]
        return {"measurements": records, "margin": self.margin}

    @classmethod
    def _from_record(cls, record: abc.Mapping[str, Any]) -> Comparison:
        pairs = record["measurements"]
        return cls(
            {label: Measurement._from_record(each) for label, each in pairs}, record["margin"]
        )


def compare(
    candidates: abc.Mapping[Any, Shader | Step | Sequence],
    args: abc.Mapping[Any, Any] | None = None,
    size: Any = None,
    *,
    groups: Any = None,
    push: bytes | None = None,
    expect: abc.Mapping[Any, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    flops: float | None = None,
    bytes: float | None = None,
    mode: str | None = None,
    device: DeviceChoice = None,
    timeout_s: float | None = None,
) -> Comparison:
    """Check that the candidates agree, then time them interleaved.

    `size` and `groups` may be a mapping by label, or a function of the shader. A `Step` or a
    `Sequence` brings its own arguments.
    """
    if not isinstance(candidates, abc.Mapping) or len(candidates) < 2:
        raise ArgumentError('compare takes two or more shaders by label: {"old": a, "new": b}.')

    def steps(label: Any, candidate: Any) -> list[Step]:
        if isinstance(candidate, Step | Sequence):
            return [candidate] if isinstance(candidate, Step) else candidate._steps
        if not isinstance(candidate, Shader):
            raise ArgumentError(f"{label!r} is a {type(candidate).__name__}, not a shader.")
        own_size, own_groups = (
            g.get(label) if isinstance(g, abc.Mapping) else g(candidate) if callable(g) else g
            for g in (size, groups)
        )
        return [Step(candidate, args or {}, size=own_size, groups=own_groups, push=push)]

    tasks = {
        label: Task(
            name=str(label),
            steps=steps(label, candidate),
            expect=expect,
            tolerance=Tolerance(rtol, atol),
            flops=flops,
            bytes=bytes,
        )
        for label, candidate in candidates.items()
    }
    return compare_tasks(tasks, mode, device, timeout_s)


def compare_tasks(
    tasks: abc.Mapping[Any, Task], mode: str | None, device: DeviceChoice, timeout_s: float | None
) -> Comparison:
    settings = with_mode(options.current(), mode)
    timeout_s, listed = dispatch_timeout(timeout_s, settings), list(tasks.values())
    with DEVICE_LOCK:
        workspace = Workspace(device_session(device, settings))
        plans = [workspace.bind(task.steps, settings["compiler.timeout_s"]) for task in listed]
        for plan in plans:
            plan.remember()
        with restoring(*plans):
            _check_agreement(plans, listed, settings, timeout_s)
            results = interleave(plans, listed, settings, timeout_s)
    margin = max(
        settings["profiler.tie_margin"], verdicts.CPU_MARGIN * workspace.session.info.is_cpu
    )
    return Comparison(dict(zip(tasks, results, strict=True)), margin)


def _check_agreement(
    plans: list[Plan], tasks: list[Task], settings: Settings, timeout_s: float
) -> None:
    poison, first = settings["profiler.poison"], tasks[0]
    if poison and first.expect is not None:
        poison = not leaves_elements(plans[0], first, first.expect, settings, timeout_s)
    reference = run_checked(plans[0], first, first.expect, settings, timeout_s, poison)
    for plan, task in zip(plans[1:], tasks[1:], strict=True):
        common = {key: value for key, value in reference.items() if key in plan.keys}
        if task.expect is None and reference and not common:
            raise ArgumentError(f"{task.name} and {first.name} have no output in common to check.")
        try:
            run_checked(plan, task, task.expect or common or None, settings, timeout_s, poison)
        except WrongAnswerError as fault:
            if task.expect is not None:
                raise
            raise WrongAnswerError(f"The outputs disagree with {first.name}'s. {fault}") from None


def interleave(
    plans: list[Plan], tasks: list[Task], settings: Settings, timeout_s: float
) -> list[Measurement]:
    """Time checked plans side by side."""
    rule = rule_from(settings)
    sampler = Sampler(plans, settings, timeout_s)
    sampler.warm_up(settings["profiler.warmup_s"])
    sampled = sampler.sample(
        lambda series, elapsed: verdicts.comparison_stop(series, elapsed, rule)
    )
    return [
        measured(task, plan, sampled, index, settings, checked=True)
        for index, (plan, task) in enumerate(zip(plans, tasks, strict=True))
    ]
