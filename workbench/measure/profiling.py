"""The verbs that measure one workload or several, each on a bench of its own."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from workbench.device.devices import DeviceChoice, choose
from workbench.measure.bench import Bench, measurements
from workbench.measure.comparison import Comparison
from workbench.measure.measurement import Measurement
from workbench.measure.ratios import margin_side_by_side
from workbench.measure.sampling import with_mode
from workbench.settings import options
from workbench.text import printable_name
from workbench.workload.instrumented.observation import Observation
from workbench.workload.replay_devices import noting_in_errors, other_device_note, replay_choice
from workbench.workload.workload import Workload

AnyObservation = TypeVar("AnyObservation", bound=Observation[Any])


def profile(
    workload: Workload,
    mode: str | None = None,
    device: DeviceChoice = None,
    timeout_s: float | None = None,
) -> Measurement:
    """Check the workload, and time it."""
    settings = with_mode(options.current(), mode)
    device = replay_choice(workload.problem.captured_on, device, settings)
    return measurements(Bench(device, settings, timeout_s).measure([workload]))[0]


def compare(
    workloads: Mapping[Any, Workload],
    mode: str | None = None,
    device: DeviceChoice = None,
    timeout_s: float | None = None,
) -> Comparison:
    """Check the workloads, and time them interleaved. Each takes its label as its name."""
    settings = with_mode(options.current(), mode)
    captured = (each.problem.captured_on for each in workloads.values())
    device = replay_choice(next(filter(None, captured), None), device, settings)
    bench = Bench(device, settings, timeout_s)
    named = [replace(each, name=printable_name(str(label))) for label, each in workloads.items()]
    found = measurements(bench.measure(named))
    margin = margin_side_by_side(bench.origin["device_kind"], settings["profiler.tie_margin"])
    return Comparison(dict(zip(workloads, found, strict=True)), margin)


def observe(
    verb: Callable[[Bench, Workload], AnyObservation],
    workload: Workload,
    device: DeviceChoice = None,
    timeout_s: float | None = None,
    mode: str | None = None,
) -> AnyObservation:
    """Apply a verb that instruments the workload, such as `trace`, on the device that suits it."""
    settings = with_mode(options.current(), mode)
    device = replay_choice(workload.captured_on, device, settings)
    note = other_device_note(workload.captured_on, choose(device, settings))
    with noting_in_errors(note):
        result = verb(Bench(device, settings, timeout_s), workload)
    if note:
        result.record.remarks.append(note)
    return result
