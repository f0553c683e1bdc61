"""The command `inspect`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.api.inspecting import inspect as inspect_shaders
from workbench.captures.capture import Capture
from workbench.cli import baselines, captures, concluding
from workbench.cli.console import say, show, show_frame
from workbench.cli.statistics_gate import judge_statistics, matches
from workbench.errors import ArgumentError, refuse_unused, suggest
from workbench.inspection.summary import COLUMNS
from workbench.inspection.survey import Survey
from workbench.inspection.targets import candidates
from workbench.registries.libraries import Library
from workbench.registries.registry import Registry, registry
from workbench.results.history import Run
from workbench.results.records import digest
from workbench.results.skipping import skipped_in_words
from workbench.runnables.compiling import load
from workbench.settings import options
from workbench.shader.macros import parse_assignments, parse_value
from workbench.views.annotated import annotate
from workbench.views.outcomes import Conclusion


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
    commands: Annotated[
        Path | None, typer.Option(help="A build's command lines, which make a folder's variants.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="Those of a folder's shaders, such as 'matmul_*'.")
    ] = None,
    gate: Annotated[
        list[str] | None, typer.Option(help="The statistics that count, such as registers,spills.")
    ] = None,
    assembly: Annotated[bool, typer.Option("--assembly", help="Print the machine code.")] = False,
    lines: Annotated[bool, typer.Option("--lines", help="Print each line's cost.")] = False,
    baseline: concluding.Baseline = None,
    any_compiler: concluding.AnyCompiler = False,
    store: concluding.Store = None,
    report: concluding.Report = None,
    option: concluding.Settings = None,
) -> None:
    """Print compiler statistics. Templates in a folder are Python, and are run."""
    options.set_from_command_line(option or ())
    concluding.needs_baseline(baseline, any_compiler)
    defines = parse_assignments(define or ())
    given = parse_assignments(constant or ())
    constants = {int(key) if key.isdigit() else key: value for key, value in given.items()}
    subject: Any
    gated, patterns = _statistics(gate, baseline), tuple(only or ["*"])
    if not path.is_dir():
        refuse_unused(f"{path} is no folder.", **{"--commands": commands, "--only": only or None})
    if entry and not path.is_file():
        raise ArgumentError(f"--entry applies to a shader's file, and {path} is none.")
    if path.is_dir():
        subject = _library(path, defines, commands, patterns)
    elif captures.is_capture(path):
        refuse_unused("a capture has no source.", **{"--define": define or None, "--entry": entry})
        subject = Capture(path)
    elif not path.exists() and str(path) in registry:
        subject = registry[str(path)].configure(defines)
    else:
        subject = load(path, defines=defines, entry=entry)
    names = _targets(target or [])
    is_all = names == ["all"]
    size = parse_value(f"[{local_size}]") if local_size else None
    result = inspect_shaders(
        subject,
        "all" if is_all else names or None,
        local_size=size,
        constants=constants or None,
        code=assembly or None,
        progress=True,
    )
    run = baselines.run_of(path, digest([defines, size, *filter(None, [entry, given])]))
    run.only, run.lines, run.assembly = patterns, lines, assembly
    if lines:
        for each in result.inspections.values():
            each.costs.if_possible()  # A survey is stored with the costs that are known.
    conclusion = None
    if not result.inspections:
        causes = result.frame[["shader", "target", "status", "message"]]
        conclusion = Conclusion(2, "Failed: no shader compiled.", causes)
    elif baseline is not None:
        judge = partial(judge_statistics, result, run, baseline, any_compiler, gated, is_all)
        conclusion = concluding.judged(judge)

    def display() -> None:
        _show_survey(result, run, is_folder=path.is_dir())
        if conclusion is not None and baseline is not None:
            _show_changes(conclusion, baseline)

    concluding.conclude([result], conclusion, report, display, store=store, run=run)


def _show_survey(result: Survey, run: Run, is_folder: bool) -> None:
    show(result)
    for each in result.inspections.values():
        if not is_folder and len(result.frame) == 1:
            say("")
            show(each, None)
        if run.assembly:
            say(f"\n{each.headline}\n{each.assembly or 'This driver gives no assembly.'}")
        if run.lines and each.costs.if_possible():
            show(annotate(each), None)
        elif run.lines:
            say(f"{each.name} on {each.target} has no costs by line. {each.costs.fault}")


def _targets(given: list[str]) -> list[str]:
    """Split at commas. One in an address stays, unless another address or a target follows it."""
    names: list[str] = []
    for each in given:
        for at, piece in enumerate(each.split(",")):
            if at and "://" in names[-1] and "://" not in piece and piece not in candidates():
                names[-1] += f",{piece}"
            else:
                names.append(piece)
    return names


def _show_changes(conclusion: Conclusion, baseline: Path) -> None:
    import pandas

    if conclusion.causes is None or conclusion.others is None:
        return
    say(f"\nAgainst {baseline}", "bold")
    changes = conclusion.others
    if "change" in conclusion.causes:
        changes = pandas.concat([conclusion.causes[changes.columns], changes])
    else:
        show_frame(conclusion.causes)
    if changes.empty:
        say("There are no changes.")
    for statistic, changed in changes.groupby("statistic", sort=False):
        tally = ", ".join(
            f"{count} {word}" for word, count in changed["change"].value_counts().items()
        )
        say(f"\n{statistic}: {tally}")
        show_frame(changed.drop(columns="statistic"))
    for note in conclusion.notes:
        say(note)


def _statistics(given: list[str] | None, baseline: Path | None) -> list[str]:
    if baseline is None:
        refuse_unused("there is no --baseline.", **{"--gate": given or None})
    names = [name.strip() for each in given or () for name in each.split(",")]
    if unknown := [name for name in names if name not in COLUMNS]:
        raise ArgumentError(f"--gate takes {', '.join(COLUMNS)}; {unknown[0]!r} is none of them.")
    return names


def _library(
    folder: Path, defines: dict[str, Any], commands: Path | None, patterns: Sequence[str]
) -> Library:
    own = Registry()
    library = own.load_library(folder, defines=defines, commands=commands)
    chosen = set()
    for pattern in patterns:
        if not (matching := [each for each in library.names if matches(each, [pattern])]):
            skipped = {k: v for k, v in library.skipped.items() if Path(k).match(f"{pattern}*")}
            hint = " ".join(["", *skipped_in_words(skipped)]) or suggest(pattern, library)
            raise ArgumentError(f"No shader is called {pattern!r}.{hint}")
        chosen.update(matching)
    for name in set(library.names) - chosen:
        own.unregister(name)
    for note in library.listing.notes:
        say(note)
    return library
