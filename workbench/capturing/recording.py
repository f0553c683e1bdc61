"""Running a program under the layer, and writing its capture."""

import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from workbench.capturing import program, spool
from workbench.capturing.gathering import JournalMerger
from workbench.capturing.pipelines import Namer
from workbench.capturing.swapping import Replacement, Swapper
from workbench.model.errors import ArgumentError, StoreError, UnsupportedError, WrongAnswerError
from workbench.store.capture_writer import refuse_overwriting, writing_capture
from workbench.store.captures import CaptureFile
from workbench.store.replacements import CheckRecord, first_of_each_launch

_SAID_BYTES = 1000

Check = Callable[[Path], dict[int, CheckRecord]]


def record(
    invocation: program.Invocation,
    path: Path,
    wishes: spool.Wishes,
    replacements: Mapping[str, Replacement],
    namer: Namer,
    check: Check,
) -> None:
    """`path` is absolute. Where a replacement fails, this raises once the capture is written.

    `check` judges the replacements in a capture that has the data of their dispatches.
    """
    if sys.platform != "linux":
        raise UnsupportedError("Programs are captured on Linux. A capture opens anywhere.")
    refuse_overwriting(path)
    with ExitStack() as cleanup:
        folder = _new_spool(path, cleanup)
        spool.prepare(folder, wishes, bool(replacements))
        environment = spool.with_layer(program.environment_for(invocation), folder)
        swapper = Swapper(replacements, folder, namer, cleanup) if replacements else None
        if swapper is not None:
            environment["WORKBENCH_CAPTURE_SOCKET"] = swapper.address
        serve = swapper.serve if swapper else lambda: None
        ended = program.run_program(invocation, environment, folder, serve)
        if not spool.counts_in(folder).instances:
            raise _unseen(invocation, ended, environment, folder)
        checks: dict[int, CheckRecord] = {}
        stored = set(wishes.chosen)
        if swapper is not None:
            # A file of its own, since the user's may hold no data but what was asked for.
            evidence = folder / "replaced.wbc"
            merger = JournalMerger(folder, namer, lambda _, is_replaced: is_replaced)
            with writing_capture(evidence) as writer:
                writer.add_warnings(merger.write(writer, invocation.command, ended, wishes, {}))
            checks = check(evidence)
            if wishes.keeps_first:
                stored = _without_repeats(CaptureFile(evidence))
            evidence.unlink()
        merger = JournalMerger(
            folder, namer, lambda index, is_replaced: not is_replaced or index in stored
        )
        with writing_capture(path) as writer:
            warnings = merger.write(writer, invocation.command, ended, wishes, checks)
            faults = swapper.faults(merger.journals) if swapper else []
            doubts = [each.message for each in checks.values() if each.verdict != "right"]
            writer.add_warnings([*warnings, *faults, *doubts])
    if wrong := [each.message for each in checks.values() if each.verdict == "wrong"]:
        raise WrongAnswerError("\n".join([*wrong, *faults, f"That run's capture is in {path}."]))
    if faults:
        where = f"The program ran its own shader there, and that run's capture is in {path}."
        raise ArgumentError("\n".join([*faults, where]))


def _without_repeats(file: CaptureFile) -> set[int]:
    """Of the dispatches that were chosen, the first of each launch."""
    chosen = np.isin(file.columns["index"], [*file.header.kept, *file.header.refusals])
    return set(first_of_each_launch(file.columns, chosen))


def _new_spool(path: Path, cleanup: ExitStack) -> Path:
    """Beside the capture, since the folder for temporary files may be small, or be memory."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        made = tempfile.TemporaryDirectory(".spool", ".", path.parent, ignore_cleanup_errors=True)
    except OSError as fault:
        raise StoreError(f"Cannot write {path}: {fault.strerror}.") from None
    return Path(cleanup.enter_context(made))


def _unseen(
    invocation: program.Invocation,
    ended: program.Ended,
    environment: Mapping[str, str],
    folder: Path,
) -> UnsupportedError:
    lines = [
        f"{invocation.command[0]} made no Vulkan call, or went round the Vulkan loader, so there "
        f"is nothing to capture. It {program.how_it_ended(ended.returncode, ended.by)}."
    ]
    for name in sorted({"VK_DRIVER_FILES", "VK_ICD_FILENAMES"} & environment.keys()):
        lines.append(f"With {name} set, ncnn loads the driver by itself. Use VK_ADD_DRIVER_FILES.")
    said = program.output_in(folder, "stderr")[-_SAID_BYTES:].decode(errors="replace").strip()
    if said and not invocation.in_terminal:
        lines.append(f"It said:\n{said}")
    return UnsupportedError("\n".join(lines))
