"""What both gates share: finding the runs that were saved for the same job or folder."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from workbench.errors import StoreError
from workbench.inspection.vendors import without_caveat
from workbench.results.history import Run
from workbench.shader.provenance import Provenance
from workbench.system.files import working_folder

Saved = TypeVar("Saved")

HOW_TO_SAVE = "To make a baseline, run with --save and without --baseline."


def run_of(source: Path, problem: str) -> Run:
    """The note of a run on `source`: a file or folder, or the name of something registered."""
    if not source.exists():
        return Run(source=str(source), absolute=str(source), problem=problem)
    absolute = source.resolve()
    relative = os.path.relpath(absolute, working_folder() or "/")
    return Run(source=relative, absolute=str(absolute), problem=problem)


def same_source(
    saved: Sequence[tuple[Saved, Run | None]], run: Run
) -> tuple[Sequence[tuple[Saved, Run | None]], str]:
    """What this job or folder saved; or else its one namesake; or else what names no source.

    The last two come with a note that says so.
    """
    passed = [(each, made) for each, made in saved if made and not made.failed]
    if same := [(each, made) for each, made in passed if made.absolute == run.absolute]:
        return same, ""
    if same := [(each, made) for each, made in passed if made.source == run.source]:
        return same, ""
    name = Path(run.absolute).name
    named = [(each, made) for each, made in passed if Path(made.absolute).name == name]
    if len({made.source for _, made in named}) == 1:
        note = f"{run.source} has no baseline of its own, so that of {named[-1][1].source} is used."
        return named, note
    note = "This baseline does not say where it came from, so it is matched by name."
    return [(each, None) for each, made in saved if made is None], note


def check_compilers(
    pairs: Iterable[tuple[Provenance, Provenance]], path: Path, allowed: bool
) -> str:
    """Refuse a baseline from another compiler or driver. If that is allowed, give a note."""
    changes = {
        f"{old.get(key)} is now {new.get(key)}"
        for old, new in pairs
        for key in ("compiler", "driver")
        if without_caveat(str(old.get(key))) != without_caveat(str(new.get(key)))
    }
    said = f"{path} was made with another compiler or driver: {'; '.join(sorted(changes))}."
    if changes and not allowed:
        raise StoreError(f"{said} {HOW_TO_SAVE} To judge against it anyway, pass --any-compiler.")
    return said if changes else ""
