"""What `workbench diagnose` and `workbench counters` do, beside reading their job."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from workbench.captures.capture import COSTLIEST, Capture
from workbench.captures.diagnoses import CaptureDiagnosis
from workbench.cli import baselines, concluding
from workbench.cli.console import say, show
from workbench.cli.job_files import JobFile
from workbench.counters.counters import Counters
from workbench.errors import ArgumentError, StoreError, WorkbenchError, refuse_unused, suggest
from workbench.registries.libraries import Library
from workbench.registries.registry import Registry
from workbench.results.result import Result
from workbench.views.outcomes import Conclusion

Top = Annotated[
    int | None,
    typer.Option(min=1, help=f"How many of a capture's costliest shaders. {COSTLIEST} by default."),
]
ShaderNames = Annotated[
    list[str] | None,
    typer.Option(help="Only this shader of a capture, or this candidate of a job. Repeat it."),
]


def chosen_shaders(top: int | None, names: list[str] | None) -> int | list[str]:
    """Those of a capture's shaders that `--top` or `--shader` ask for."""
    if names:
        refuse_unused("--shader names the shaders.", **{"--top": top})
    return names or top or COSTLIEST


def chosen_candidates(job: JobFile, top: int | None, names: list[str] | None) -> list[str | None]:
    """The labels that `--shader` asks for, or else all. None stands for the job's own shader."""
    refuse_unused(f"{job.path} is no capture.", **{"--top": top})
    if not job.candidates:
        refuse_unused(f"{job.path} has no [compare.LABEL].", **{"--shader": names or None})
        return [None]
    for name in names or ():
        if name not in job.candidates:
            near = suggest(name, job.candidates) or f" It has {', '.join(job.candidates)}."
            raise ArgumentError(f"{job.path} has no [compare.{name}].{near}")
    return list(dict.fromkeys(names or job.candidates))


def library_in(folder: Path | None, commands: Path | None) -> Library | None:
    """The program's sources that `--library` and `--commands` name."""
    if folder is None:
        refuse_unused("there is no --library.", **{"--commands": commands})
        return None
    return Registry().load_library(folder, commands=commands)


def judge_diagnoses(found: CaptureDiagnosis) -> Conclusion | None:
    """Fail if no shader could be diagnosed. A fault is an answer, and no failure."""
    if found.diagnoses:
        return None
    return Conclusion(2, "Failed: no shader could be diagnosed.", notes=found.left_out)


def count_capture(
    capture: Capture, shaders: int | list[str]
) -> tuple[list[Counters], Conclusion | None]:
    """The counters of one dispatch of each shader, and a conclusion if any is left out."""
    results, left_out = [], []
    for name, dispatch in capture.costliest(shaders).items():
        try:
            results.append(dispatch.counters())
        except StoreError:
            raise
        except WorkbenchError as fault:
            left_out.append(f"{name} has no counters. {fault}")
            say(left_out[-1])
    if not results:
        return [], Conclusion(2, "Failed: no shader's counters could be read.", notes=left_out)
    if left_out:
        return results, Conclusion(0, "Passed, but not every shader has counters.", notes=left_out)
    return results, None


def conclude(
    results: Sequence[Result],
    conclusion: Conclusion | None,
    source: Path | JobFile,
    store: Path | None,
    report: Path | None,
) -> None:
    """Store, report and print the results of a job or of a capture, and exit."""

    def display() -> None:
        for at, each in enumerate(results):
            if at:
                say("")
            show(each, None)

    run = None
    if store is not None and isinstance(source, JobFile):
        run = baselines.run_of(source.path, source.fingerprint())
    elif store is not None and isinstance(source, Path):
        run = baselines.run_of(source, "")
    concluding.conclude(results, conclusion, report, display, store=store, run=run)
