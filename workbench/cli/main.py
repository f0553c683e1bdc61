"""The `workbench` command. Its status is 1 for a failed check or a missing part, 2 for an error."""

import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

from workbench.api import catalogue
from workbench.captures.capture import Capture
from workbench.cli import (
    baselines,
    captures,
    concluding,
    demo,
    diagnosing,
    diffing,
    inspecting,
    lab,
    reporting,
    sanitizing,
    setting_up,
)
from workbench.cli.console import complain, say, show, show_frame
from workbench.cli.failure_reports import ReportingGroup
from workbench.cli.glslc import stand_in
from workbench.cli.job_files import JobFile
from workbench.cli.sweeping import judge_sweep, show_sweep
from workbench.cli.timing_gate import TooNoisy, judge_timings
from workbench.errors import WorkbenchError, refuse_unused
from workbench.inspection.targets import load_targets
from workbench.measure.comparison import Comparison
from workbench.measure.measurement import Measurement
from workbench.registries.registry import registry
from workbench.settings import options
from workbench.shim.building import build_shim
from workbench.system.files import working_folder
from workbench.views.outcomes import Conclusion

_LONGER = 4
"""How many times as long a gate samples again, if its first timing was too noisy to judge."""


app = typer.Typer(
    cls=ReportingGroup,
    help="Compile, run, time and inspect Vulkan compute shaders.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

JobPath = Annotated[Path, typer.Argument(help="A TOML job file, or the name of an operator.")]
JobOrCapture = Annotated[
    Path, typer.Argument(help="A TOML job file, an operator's name, or a capture.")
]
_PASSING_ON = {"allow_extra_args": True, "ignore_unknown_options": True}
_assignments: list[str] = []


@app.callback()
def common(
    option: concluding.Settings = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of options.")] = None,
    targets: Annotated[Path | None, typer.Option(help="A TOML file of further targets.")] = None,
) -> None:
    if config is not None:
        options.load_options(config)
    if targets is not None:
        load_targets(targets)
    _assignments[:] = option or []
    options.set_from_command_line(_assignments)
    if options.unclaimed_tables():
        len(registry)  # An installed library may bring the backend.
        options.refuse_unclaimed_tables()


def _job(path: Path, own: list[str] | None) -> JobFile:
    """The job, with its options set and then the command line's over them."""
    job = JobFile(path)
    options.set_options(job.table.options)
    options.set_from_command_line([*_assignments, *(own or ())])
    return job


app.command()(setting_up.setup)
app.command()(setting_up.doctor)
app.command()(demo.demo)
app.command(context_settings=_PASSING_ON)(lab.lab)


@app.command()
def devices(
    at: Annotated[
        str | None, typer.Argument(help="adb:// for the phones that adb sees, or ssh://HOST.")
    ] = None,
) -> None:
    """List the devices that run shaders, and the targets that only compile."""
    if at is not None:
        show_frame(catalogue.devices(at))
        return
    say("Devices", "bold")
    show_frame(catalogue.devices().reset_index(names="index"))
    say("\nCompile-only targets", "bold")
    show_frame(catalogue.targets())


@app.command("options")
def list_options() -> None:
    """List every option with its value."""
    show_frame(catalogue.options())


app.command()(inspecting.inspect)


@app.command()
def profile(
    job: JobPath,
    store: concluding.Store = None,
    report: concluding.Report = None,
    option: concluding.Settings = None,
) -> None:
    """Check and time one shader."""
    loaded = _job(job, option)
    result = loaded.profile()
    run = baselines.run_of(job, loaded.fingerprint()) if store else None
    concluding.conclude([result], None, report, lambda: show(result), store=store, run=run)


@app.command()
def sanitize(
    job: JobOrCapture,
    robust: sanitizing.RobustNames = None,
    subgroup_size: Annotated[
        list[str] | None,
        typer.Option(metavar="N|all", help="Check at this subgroup size. Several are compared."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if not all was checked.")] = False,
    report: concluding.Report = None,
    option: concluding.Settings = None,
) -> None:
    """Look for overruns, races, divergent barriers and bad values. Exits with 1 if it finds any."""
    allowed, sizes = sanitizing.allowed(robust), sanitizing.subgroup_sizes(subgroup_size)
    if captures.is_capture(job):
        options.set_from_command_line(option or ())
        results, left_out = sanitizing.of_capture(Capture(job), allowed, sizes)
    else:
        loaded, left_out = _job(job, option), []
        results = [
            loaded.sanitize(shader=label, robust=allowed, subgroup_size=sizes)
            for label in loaded.candidates or [None]
        ]

    def display() -> None:
        for each in results:
            show(each, None)

    concluding.conclude(
        results, sanitizing.judge_soundness(results, left_out, strict), report, display
    )


@app.command()
def diagnose(
    job: JobOrCapture,
    top: diagnosing.Top = None,
    shader: diagnosing.ShaderNames = None,
    library: Annotated[
        Path | None, typer.Option(help="The folder of a capture's sources, to get lines.")
    ] = None,
    commands: Annotated[
        Path | None, typer.Option(help="A build's command lines, which make the folder's variants.")
    ] = None,
    store: concluding.Store = None,
    report: concluding.Report = None,
    option: concluding.Settings = None,
) -> None:
    """Say why a shader is slow, at which line, and what mending it would gain."""
    if captures.is_capture(job):
        options.set_from_command_line(option or ())
        capture, shaders = Capture(job), diagnosing.chosen_shaders(top, shader)
        found = capture.diagnose(shaders, library=diagnosing.library_in(library, commands))
        diagnosing.conclude([found], diagnosing.judge_diagnoses(found), job, store, report)
    else:
        refuse_unused(f"{job} is no capture.", **{"--library": library, "--commands": commands})
        loaded = _job(job, option)
        labels = diagnosing.chosen_candidates(loaded, top, shader)
        results = [loaded.diagnose(shader=label) for label in labels]
        diagnosing.conclude(results, None, loaded, store, report)


@app.command()
def counters(
    job: JobOrCapture,
    top: diagnosing.Top = None,
    shader: diagnosing.ShaderNames = None,
    store: concluding.Store = None,
    report: concluding.Report = None,
    option: concluding.Settings = None,
) -> None:
    """Read the GPU's hardware counters, each against its peak."""
    if captures.is_capture(job):
        options.set_from_command_line(option or ())
        capture, shaders = Capture(job), diagnosing.chosen_shaders(top, shader)
        diagnosing.conclude(*diagnosing.count_capture(capture, shaders), job, store, report)
    else:
        loaded = _job(job, option)
        labels = diagnosing.chosen_candidates(loaded, top, shader)
        results = [loaded.counters(shader=label) for label in labels]
        diagnosing.conclude(results, None, loaded, store, report)


@app.command()
def sweep(
    job: JobPath,
    store: concluding.Store = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no stored rows.")] = False,
    sanitize: Annotated[
        bool | None,
        typer.Option(help="Sanitize every candidate and excuse no finding; or sanitize none."),
    ] = None,
    robust: sanitizing.RobustNames = None,
    report: concluding.Report = None,
    option: concluding.Settings = None,
) -> None:
    """Search the job's space. With --store, a sweep that was stopped resumes."""
    result = _job(job, option).sweep(store, fresh, sanitize, sanitizing.allowed(robust))
    concluding.conclude([result], judge_sweep(result), report, lambda: show_sweep(result))


@app.command()
def compare(
    job: JobPath,
    baseline: concluding.Baseline = None,
    any_compiler: concluding.AnyCompiler = False,
    margin: concluding.Margin = None,
    store: concluding.Store = None,
    report: concluding.Report = None,
    option: concluding.Settings = None,
) -> None:
    """Time the job's candidates against each other, or its shader against a baseline."""
    concluding.needs_baseline(baseline, any_compiler, margin)
    loaded = _job(job, option)
    alone = loaded.table.compare is None and (baseline is not None or store is not None)
    allowed = None if margin is None else margin / 100
    run = baselines.run_of(job, loaded.fingerprint()) if baseline or store else None

    def measure() -> tuple[Measurement | Comparison, Conclusion | None]:
        result = loaded.profile() if alone else loaded.compare()
        if baseline is None or run is None:
            return result, None
        return result, concluding.judged(
            lambda: judge_timings(result, run, baseline, allowed, any_compiler)
        )

    result, conclusion = measure()
    if isinstance(conclusion, TooNoisy):
        say("The timing is too noisy to judge, so it is taken again for longer.")
        longer_s = _LONGER * options.current()["profiler.max_time_s"]
        with options.option_context("profiler", "max_time_s", longer_s):
            result, conclusion = measure()

    def display() -> None:
        show(result)
        if conclusion is not None and conclusion.error is None:
            say(f"\nAgainst {baseline}", "bold")
            for frame in (conclusion.causes, conclusion.others):
                if frame is not None and len(frame):
                    show_frame(frame)
            for note in conclusion.notes:
                say(note)

    concluding.conclude([result], conclusion, report, display, store=store, run=run)


app.command("capture", context_settings={"allow_interspersed_args": False})(captures.capture)


@app.command(context_settings=_PASSING_ON, add_help_option=False)
def glslc(context: typer.Context) -> None:
    """Stand in for glslc: compile through the cache, and record the command."""
    # `start.py` gets there sooner. This lists it in the help, and takes it after a common option.
    raise typer.Exit(stand_in(context.args))


app.command("diff")(diffing.diff)
app.command("report")(reporting.report_history)


@app.command()
def shim(
    folder: Annotated[Path, typer.Argument(help="Where to put them.")] = Path("workbench-shim"),
) -> None:
    """Build a shared library and a header through which C programs use the workbench."""
    for path in build_shim(folder):
        say(f"Wrote {path}.")


def main() -> None:
    try:
        app(prog_name="workbench")
    except WorkbenchError as fault:
        complain(f"Error: {fault}")
    except (OSError, MemoryError) as fault:
        complain(
            f"Error: {fault}{'' if working_folder() else ' The working folder has been deleted.'}"
        )
    except Exception:  # A fault of the workbench's own, which must not read as a regression.
        traceback.print_exc()
    sys.exit(2)
