"""One measurement, or one comparison, on a bench of its own."""

from collections.abc import Mapping
from typing import Any

from workbench.device.devices import DeviceChoice
from workbench.measure.bench import Bench, measurements
from workbench.measure.comparison import Comparison
from workbench.measure.measurement import Measurement
from workbench.measure.ratios import margin_side_by_side
from workbench.measure.sampling import with_mode
from workbench.settings import options
from workbench.shader.kernel import Kernel
from workbench.shader.specializing import settings_of
from workbench.text import printable_name
from workbench.workload.replay_devices import replay_choice
from workbench.workload.workload import Problem, Workload


def workload_for(shader: Kernel, problem: Problem, name: object = None) -> Workload:
    """A shader in the configuration that it has."""
    label = shader.name if name is None else printable_name(str(name))
    return Workload(label, shader, settings_of(shader), problem)


def profile(
    workload: Workload,
    mode: str | None = None,
    device: DeviceChoice = None,
    timeout_s: float | None = None,
) -> Measurement:
    settings = with_mode(options.current(), mode)
    bench = Bench(
        replay_choice(workload.problem.captured_on, device, settings), settings, timeout_s
    )
    return measurements(bench.measure([workload]))[0]


def compare(
    workloads: Mapping[Any, Workload],
    mode: str | None = None,
    device: DeviceChoice = None,
    timeout_s: float | None = None,
) -> Comparison:
    settings = with_mode(options.current(), mode)
    captured = (each.problem.captured_on for each in workloads.values())
    device = replay_choice(next(filter(None, captured), None), device, settings)
    bench = Bench(device, settings, timeout_s)
    found = measurements(bench.measure(list(workloads.values())))
    margin = margin_side_by_side(bench.origin["device_kind"], settings["profiler.tie_margin"])
    return Comparison(dict(zip(workloads, found, strict=True)), margin)


def own_bench(device: DeviceChoice, timeout_s: float | None) -> Bench:
    return Bench(device, options.current(), timeout_s)
