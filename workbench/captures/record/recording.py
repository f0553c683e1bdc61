"""Running a program under the layer, and writing its capture."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path

from workbench.captures import runtimes
from workbench.captures.file.reader import CodeRecord
from workbench.captures.file.writer import capture_to_overwrite
from workbench.captures.record import program
from workbench.captures.record.gathering import GatheredRun
from workbench.captures.record.output import ProgramOutput
from workbench.captures.record.pipelines import Namer
from workbench.captures.record.progress import ProgressLine
from workbench.captures.record.spool import Counts, Selection, Spool, with_layer
from workbench.captures.record.storing import Check, RunStorer
from workbench.captures.record.swapping import Replacement, Swapper
from workbench.errors import (
    ArgumentError,
    StoreError,
    UnsupportedError,
    WorkbenchError,
    WrongAnswerError,
)
from workbench.system.host import IS_LINUX
from workbench.system.interrupts import Interrupts, deferring_interrupts
from workbench.system.writing import reporting_failure, staging_folder
from workbench.text import printable_lines

_SAID_BYTES = 2000
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")


class NoDispatchError(UnsupportedError):
    """A run finished no dispatch, so no capture was written."""

    ended: program.Ended
    used_vulkan: bool


def record(
    invocation: program.Invocation,
    path: Path,
    selection: Selection,
    replacements: Mapping[str, Replacement],
    namer: Namer,
    check: Check,
) -> None:
    """Run the program, and store its capture at `path`, which is absolute.

    A replacement that fails, or an interrupt after the program's end, raises once that is done.
    """
    if not IS_LINUX:
        raise UnsupportedError("Programs are captured on Linux. A capture opens anywhere.")
    capture_to_overwrite(path)
    environment = with_layer(program.environment_for(invocation))
    with deferring_interrupts() as interrupts:
        with ExitStack() as cleanup:
            with reporting_failure(path, StoreError):
                spool = Spool(staging_folder(path), selection, bool(replacements), cleanup)
            environment["WORKBENCH_CAPTURE_SPOOL"] = str(spool.folder)
            swapper = Swapper(replacements, spool, namer, cleanup) if replacements else None
            if swapper is not None:
                environment["WORKBENCH_CAPTURE_SOCKET"] = swapper.address
            progress = cleanup.enter_context(closing(ProgressLine()))
            output = ProgramOutput(invocation.outlets, progress, cleanup)

            def serve() -> None:
                spool.tend()
                if count := spool.counts().dispatches:
                    progress.show(f"Capturing: {count:,} dispatches")
                if swapper is not None:
                    with interrupts.allowed():
                        swapper.serve()

            ended = program.run_program(invocation, environment, output, interrupts, serve)
            if not spool.follow(cleanup):
                raise StoreError(f"{spool.folder} was deleted while the run was recorded in it.")
            progress.show("Storing the times")
            run = GatheredRun(spool, lambda *_: None, invocation.command, ended, selection)
            if not len(run) and not _is_worth_storing_empty(ended, spool.counts(), path):
                lines = _why_nothing(invocation, ended, spool.counts(), environment, path)
                said = "\n".join([*lines, *_last_words(invocation, output)])
                if ended.by == "interrupt":
                    raise KeyboardInterrupt(printable_lines(said))
                error = NoDispatchError(said)
                error.ended, error.used_vulkan = ended, bool(spool.counts().instances)
                raise error
            faults = swapper.faults(run.journals) if swapper else []
            if run.has_unnamed_pipelines:  # Naming them may take long, so the times go first.
                RunStorer(run, output, faults, path, spool, interrupts, progress).store_times()
                safe_namer = _at_no_risk(namer, interrupts)
                run = GatheredRun(spool, safe_namer, invocation.command, ended, selection)
            storer = RunStorer(run, output, faults, path, spool, interrupts, progress)
            storer.store(check)
        if storer.was_interrupted or interrupts.is_pending:
            raise KeyboardInterrupt("\n".join([*_what_was_kept(run, storer, path), *faults]))
    if wrong := [each.message for each in storer.checks.values() if each.verdict == "wrong"]:
        raise WrongAnswerError("\n".join([*wrong, *faults, f"That run's capture is in {path}."]))
    if faults:
        where = f"The program ran its own shader there, and that run's capture is in {path}."
        raise ArgumentError("\n".join([*faults, where]))


def _at_no_risk(namer: Namer, interrupts: Interrupts) -> Namer:
    """`namer`, made to give None if it fails or is interrupted. It may compile whole libraries."""

    def name_of(spirv: bytes, code: CodeRecord) -> str | None:
        try:
            with interrupts.allowed():
                return namer(spirv, code)
        except (KeyboardInterrupt, OSError, MemoryError, WorkbenchError):
            return None

    return name_of


def _what_was_kept(run: GatheredRun, storer: RunStorer, path: Path) -> Iterator[str]:
    data = f", and the data of {len(storer.kept):,} of the {len(run.wanted):,} that were chosen"
    yield (
        f"Interrupted after the program had ended. {path} has the times of all {len(run):,} "
        f"dispatches{data if run.wanted else ''}."
    )
    yield from (each.message for each in storer.checks.values())


def _is_worth_storing_empty(ended: program.Ended, counts: Counts, path: Path) -> bool:
    """Whether a run without dispatches is a good one, whose capture costs no other."""
    if ended.returncode or ended.by != "exit" or not counts.instances or counts.write_error:
        return False
    old = capture_to_overwrite(path)
    return old is None or not len(old.columns["index"])


def _why_nothing(
    invocation: program.Invocation,
    ended: program.Ended,
    counts: Counts,
    environment: Mapping[str, str],
    path: Path,
) -> Iterator[str]:
    name, ending = invocation.command[0], program.how_it_ended(ended.returncode, ended.by)
    if not counts.instances:
        yield (
            f"{name} made no Vulkan call, or went round the Vulkan loader, so there is nothing "
            f"to capture. It {ending}."
        )
        yield from runtimes.why_no_loader(environment)
    elif counts.write_error:
        why = os.strerror(counts.write_error)
        yield f"No dispatch of {name} could be recorded beside {path}: {why}. It {ending}."
    else:
        yield f"{name} used Vulkan, but finished no compute dispatch. It {ending}."
        if counts.dispatches:
            yield f"Dispatches that it submitted, and that did not finish: {counts.dispatches:,}."
        elif ended.by == "exit" and not ended.returncode:
            yield runtimes.WHY_NO_DISPATCH
    if path.exists():
        yield f"{path} was left untouched."


def _last_words(invocation: program.Invocation, output: ProgramOutput) -> Iterator[str]:
    """The end of the program's stderr, unless that has just been shown."""
    said = _COLOURS.sub("", output.tail("stderr", _SAID_BYTES).decode(errors="replace")).strip()
    if said and not invocation.outlets:
        yield f"It said:\n{said}"
