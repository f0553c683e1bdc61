"""The `workbench` command. Its status is 1 for a failed check or a missing part, 2 for an error."""

import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

from workbench.analysis.targets import load_targets
from workbench.api import catalogue
from workbench.api.captures import Capture
from workbench.api.history import History
from workbench.api.registry import registry
from workbench.cli import baselines, captures, inspecting, lab, sanitizing, setting_up
from workbench.cli.concluding import (
    AnyCompiler,
    Baseline,
    Settings,
    Store,
    conclude,
    needs_baseline,
)
from workbench.cli.console import Report, complain, say, show, show_frame
from workbench.cli.demo import run_demo
from workbench.cli.glslc import stand_in
from workbench.cli.job_files import JobFile
from workbench.model import options
from workbench.model.errors import WorkbenchError, refuse_unused
from workbench.model.files import working_folder
from workbench.shim.building import build_shim
from workbench.views.reports import report as write_report

app = typer.Typer(
    help="Compile, run, time and inspect Vulkan compute shaders.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

JobPath = Annotated[Path, typer.Argument(help="A TOML job file, or the name of an operator.")]
_assignments: list[str] = []


@app.callback()
def common(
    option: Settings = None,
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


@app.command()
def demo(
    report: Report = None,
) -> None:
    """Compare a naive and a tiled matmul, and write a report, by default workbench-report.html."""
    run_demo(report or Path("workbench-report.html"))


@app.command("lab", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def open_lab(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Option(help="Copy the notebooks here first.")] = None,
) -> None:
    """Open JupyterLab on the notebooks. Further arguments go to JupyterLab."""
    lab.open_lab(lab.notebook_folder(folder), context.args)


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
    job: JobPath, store: Store = None, report: Report = None, option: Settings = None
) -> None:
    """Check and time one shader."""
    loaded = _job(job, option)
    result = loaded.profile()
    show(result)
    conclude(result, baselines.run_of(job, loaded.fingerprint()) if store else None, store, report)


@app.command()
def sanitize(
    job: Annotated[Path, typer.Argument(help="A TOML job file, an operator's name, or a capture.")],
    robust: sanitizing.RobustNames = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if not all was checked.")] = False,
    report: Report = None,
    option: Settings = None,
) -> None:
    """Look for overruns, races and divergent barriers. Exits with 1 if it finds any."""
    if captures.is_capture(job):
        options.set_from_command_line(option or ())
        results = sanitizing.of_capture(Capture(job), sanitizing.allowed(robust))
    else:
        results = _job(job, option).sanitize(sanitizing.allowed(robust))
    status = sanitizing.status_of(results, strict)
    if report is not None:
        say(f"Wrote {write_report(results, report)}.")
    raise typer.Exit(status)


@app.command()
def sweep(
    job: JobPath,
    store: Store = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no stored rows.")] = False,
    sanitize: Annotated[
        bool | None,
        typer.Option(help="Rule unsound candidates out; or do not check the finalists."),
    ] = None,
    robust: sanitizing.RobustNames = None,
    report: Report = None,
    option: Settings = None,
) -> None:
    """Search the job's space. With --store, a sweep that was stopped resumes."""
    result = _job(job, option).sweep(store, fresh, sanitize, sanitizing.allowed(robust))
    show(result)
    if result.best is not None and result.best.shader.source:
        say(result.best.glslc_command())
    status = 130 if result.interrupted else 0 if (result.frame["status"] == "ok").any() else 2
    conclude(result, None, None, report, lambda: 2 if result.why_interrupted else status)


@app.command()
def compare(
    job: JobPath,
    baseline: Baseline = None,
    any_compiler: AnyCompiler = False,
    margin: Annotated[
        float | None, typer.Option(min=0, help="Percent slower that is allowed.")
    ] = None,
    store: Store = None,
    report: Report = None,
    option: Settings = None,
) -> None:
    """Time the job's candidates against each other, or its shader against a baseline."""
    needs_baseline(baseline, any_compiler, margin)
    loaded = _job(job, option)
    alone = loaded.table.compare is None and (baseline is not None or store is not None)
    result = loaded.profile() if alone else loaded.compare()
    show(result)
    allowed = None if margin is None else margin / 100
    run = baselines.run_of(job, loaded.fingerprint()) if baseline or store else None

    def judge() -> int:
        if baseline is None or run is None:
            return 0
        return int(baselines.timing_regressed(result, run, baseline, allowed, any_compiler))

    conclude(result, run, store, report, judge)


app.command("capture", context_settings={"allow_interspersed_args": False})(captures.capture)


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    add_help_option=False,
)
def glslc(context: typer.Context) -> None:
    """Stand in for glslc: compile through the cache, and record the command."""
    # `start.py` gets there sooner. This lists it in the help, and takes it after a common option.
    raise typer.Exit(stand_in(context.args))


app.command("diff")(captures.diff)


@app.command("report")
def report_history(
    history: Annotated[Path, typer.Argument(help="A history file, or a capture.")],
    output: Annotated[
        Path | None, typer.Argument(help="The report; without it, results are listed.")
    ] = None,
    ids: Annotated[
        list[int] | None, typer.Option("--id", help="Only this result; repeat it.")
    ] = None,
) -> None:
    """Write a report from stored results. It needs no Vulkan."""
    if captures.is_capture(history):
        refuse_unused("a capture is one result.", **{"--id": ids or None})
        captures.report_on(Capture(history), output)
        return
    stored = History(history, create=False)
    if output is None:
        show(stored, None)
    else:
        say(f"Wrote {write_report([stored[each] for each in ids] if ids else stored, output)}.")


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
