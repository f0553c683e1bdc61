"""The main job, end to end: compile, register, run, check, time, inspect and report."""

from pathlib import Path

from workbench.api.inspecting import inspect
from workbench.cli.concluding import Report
from workbench.cli.console import say, show, show_frame
from workbench.cli.parts import target_parts
from workbench.device.devices import DeviceChoice
from workbench.inspection.inspecting import available_inspector
from workbench.inspection.inspection import Inspection
from workbench.inspection.targets import OFFERED
from workbench.measure.comparison import Comparison
from workbench.registries.registry import Registry, registry
from workbench.results.result import make_frame
from workbench.runnables.compiling import load
from workbench.system.paths import bundled
from workbench.views import reports

_NAMES = ("matmul_naive", "matmul_tiled")


def demo(report: Report = Path("workbench-report.html")) -> None:
    """Compare a naive and a tiled matmul, and write a report."""
    assert report is not None
    say("Compiling a naive and a tiled matmul ...")
    own = Registry()
    for name in _NAMES:
        own.register(load(bundled("shaders") / f"{name}.comp"))
    shaders = {name: own[name] for name in _NAMES}
    matmul = registry.operators["matmul"]
    inputs = matmul.sample()
    say(f"Checking both against NumPy on matrices of side {len(inputs['a'])}, then timing ...")
    comparison = matmul.compare(shaders=shaders, **inputs)
    inspector = available_inspector()
    inspections = [each.inspect(inspector) for each in shaders.values() if inspector]
    parts = target_parts()
    targets = [OFFERED[vendor].example for vendor, part in parts.items() if part.works]
    vendors = [inspect(list(shaders.values()), targets, code=False)] if len(targets) > 1 else []
    results = [comparison, *vendors, *inspections]
    try:
        written = reports.report(results, report, title="Naive and tiled matmul")
    finally:
        _show_comparison(comparison, inspections, inspector)
        for each in vendors:
            say("")
            show(each)
        if missing := [vendor for vendor, part in parts.items() if not part.works]:
            say(f"For more vendors: workbench setup --targets {','.join(missing)}")
    say(f"Report: {written.absolute()}")


def _show_comparison(
    comparison: Comparison, inspections: list[Inspection], inspector: DeviceChoice
) -> None:
    say(f"\n{comparison.headline}\n", "bold")
    rows = comparison.frame.to_dict("records")
    for row, inspection in zip(rows, inspections, strict=False):
        row |= inspection.figures
    columns = ["label", "median_us", "gflop_per_s", "ratio", "verdict", "registers", "shared_bytes"]
    show_frame(make_frame(rows, columns).dropna(axis="columns").rename(columns={"label": "shader"}))
    say("")
    for note in comparison.notes:
        say(note)
    if inspections:
        say(f"Registers and shared memory are for {inspector}, {inspections[0].compiler}.")
    else:
        say("No driver here reports register counts. To get some: workbench setup")
