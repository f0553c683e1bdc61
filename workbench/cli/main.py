"""The `workbench` command. Its status is 1 for a failed check or a missing part, 2 for an error."""

import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.analysis.targets import load_targets
from workbench.api import catalogue
from workbench.api.captures import Capture
from workbench.api.compiling import load
from workbench.api.history import History, Run, add_run
from workbench.api.inspecting import inspect as inspect_shaders
from workbench.api.registry import Registry, registry
from workbench.api.stored import Stored
from workbench.cli import baselines, captures, lab, sanitizing, setting_up
from workbench.cli.console import Report, complain, say, show, show_frame
from workbench.cli.demo import run_demo
from workbench.cli.job_files import JobFile
from workbench.inspection.inspection import costs_of
from workbench.kernel.macros import parse_assignments, parse_value
from workbench.model import options
from workbench.model.errors import ArgumentError, WorkbenchError, refuse_unused
from workbench.model.files import working_folder
from workbench.model.records import digest
from workbench.model.results import headline_of
from workbench.shim.building import build_shim
from workbench.views.annotated import annotate
from workbench.views.reports import report as write_report

app = typer.Typer(
    help="Compile, run, time and inspect Vulkan compute shaders.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

JobPath = Annotated[Path, typer.Argument(help="A TOML job file, or the name of an operator.")]
Store = Annotated[
    Path | None, typer.Option("--store", "--save", help="Add the result to this history file.")
]
Baseline = Annotated[Path | None, typer.Option(help="Exit with 1 if worse than this history file.")]
AnyCompiler = Annotated[
    bool, typer.Option("--any-compiler", help="Accept a baseline from another compiler or driver.")
]
Settings = Annotated[list[str] | None, typer.Option("--option", "-o", help="backend.key=value")]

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


def _needs_baseline(baseline: Path | None, any_compiler: bool, margin: float | None = None) -> None:
    if baseline is None:
        refuse_unused(
            "there is no --baseline.",
            **{"--any-compiler": any_compiler or None, "--margin": margin},
        )


def _conclude(
    result: Stored,
    run: Run | None,
    store: Path | None,
    report: Path | None,
    judge: Callable[[], int] = lambda: 0,
) -> None:
    """Exit with the status that `judge` gives. A run that fails is kept, but as no baseline."""
    status = 2
    try:
        status = judge()
    finally:
        if store is not None and run is not None:
            run.failed = status != 0
            but = " It failed, so it is no baseline." * run.failed
            say(f"Stored as result {add_run(History(store), result, run)} in {store}.{but}")
        if report is not None:
            say(f"Wrote {write_report(result, report)}.")
    raise typer.Exit(status)


app.command()(setting_up.setup)
app.command()(setting_up.doctor)


@app.command()
def demo(
    report: Annotated[Path, typer.Option(help="Where to write the report.")] = Path(
        "workbench-report.html"
    ),
) -> None:
    """Compare a naive and a tiled matmul, and write a report."""
    run_demo(report)


@app.command("lab", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def open_lab(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Option(help="Copy the notebooks here first.")] = None,
) -> None:
    """Open JupyterLab on the notebooks. Further arguments go to JupyterLab."""
    lab.open_lab(lab.notebook_folder(folder), context.args)


@app.command()
def devices() -> None:
    """List the devices that run shaders, and the targets that only compile."""
    say("Devices", "bold")
    show_frame(catalogue.devices().reset_index(names="index"))
    say("\nCompile-only targets", "bold")
    show_frame(catalogue.targets())


@app.command("options")
def list_options() -> None:
    """List every option with its value."""
    show_frame(catalogue.options())


@app.command()
def inspect(
    path: Annotated[Path, typer.Argument(help="A shader's file or name, a folder, or a capture.")],
    target: Annotated[
        list[str] | None, typer.Option("--target", "-t", help="Repeat it, or say all.")
    ] = None,
    define: Annotated[list[str] | None, typer.Option("--define", "-D", help="NAME=VALUE")] = None,
    local_size: Annotated[
        str | None, typer.Option(help="X,Y,Z for shaders that leave it open.")
    ] = None,
    constant: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE for the shaders with this constant.")
    ] = None,
    entry: Annotated[str | None, typer.Option(help="The entry point, for a file.")] = None,
    assembly: Annotated[bool, typer.Option("--assembly", help="Print the machine code.")] = False,
    lines: Annotated[bool, typer.Option("--lines", help="Print each line's cost.")] = False,
    baseline: Baseline = None,
    any_compiler: AnyCompiler = False,
    store: Store = None,
    report: Report = None,
    option: Settings = None,
) -> None:
    """Print compiler statistics. Templates in a folder are Python, and are run."""
    options.set_from_command_line(option or ())
    _needs_baseline(baseline, any_compiler)
    defines = parse_assignments(define or ())
    given = parse_assignments(constant or ())
    constants = {int(key) if key.isdigit() else key: value for key, value in given.items()}
    subject: Any
    if path.is_dir() and defines:
        raise ArgumentError("--define applies to one shader, not to a folder.")
    if entry and not path.is_file():
        raise ArgumentError(f"--entry applies to a shader's file, and {path} is none.")
    if path.is_dir():
        subject = Registry().load_library(path)
    elif captures.is_capture(path):
        refuse_unused("a capture has no source.", **{"--define": define or None, "--entry": entry})
        subject = Capture(path)
    elif not path.exists() and str(path) in registry:
        subject = registry[str(path)].configure(defines)
    else:
        subject = load(path, defines=defines, entry=entry)
    names = [name for each in target or () for name in each.split(",")]
    size = parse_value(f"[{local_size}]") if local_size else None
    result = inspect_shaders(
        subject,
        "all" if names == ["all"] else names or None,
        local_size=size,
        constants=constants or None,
        code=assembly or None,
        progress=True,
    )
    show(result)
    for each in result.inspections.values():
        if not path.is_dir() and len(result.frame) == 1:
            say("")
            show(each, None)
        if assembly:
            say(f"\n{headline_of(each)}\n{each.assembly or 'This driver gives no assembly.'}")
        if lines and costs_of(each).if_possible():
            show(annotate(each), None)
        elif lines:
            say(f"{each.name} on {each.target} has no costs by line. {costs_of(each).fault}")
    run = baselines.run_of(path, digest([defines, size, *filter(None, [entry, given])]))

    def judge() -> int:
        if not result.inspections:
            return 2
        return int(
            baseline is not None
            and baselines.statistics_regressed(result, run, baseline, any_compiler)
        )

    _conclude(result, run, store, report, judge)


@app.command()
def profile(
    job: JobPath, store: Store = None, report: Report = None, option: Settings = None
) -> None:
    """Check and time one shader."""
    loaded = _job(job, option)
    result = loaded.profile()
    show(result)
    _conclude(result, baselines.run_of(job, loaded.fingerprint()) if store else None, store, report)


@app.command()
def sanitize(
    job: Annotated[Path, typer.Argument(help="A TOML job file, an operator's name, or a capture.")],
    robust: sanitizing.RobustNames = None,
    report: Report = None,
    option: Settings = None,
) -> None:
    """Look for overruns, races and divergent barriers. Exits with 1 if it finds any."""
    if captures.is_capture(job):
        options.set_from_command_line(option or ())
        results = sanitizing.of_capture(Capture(job), sanitizing.allowed(robust))
    else:
        results = _job(job, option).sanitize(sanitizing.allowed(robust))
    status = sanitizing.status_of(results)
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
    _conclude(result, None, None, report, lambda: status)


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
    _needs_baseline(baseline, any_compiler, margin)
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

    _conclude(result, run, store, report, judge)


app.command("capture", context_settings={"allow_interspersed_args": False})(captures.capture)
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
