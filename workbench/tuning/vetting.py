"""Sanitizing a sweep's candidates."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from workbench.measuring.problems import Entrant
from workbench.model.errors import ArgumentError, UnsoundError, refuse_unused
from workbench.model.options import Settings
from workbench.observing.sanitizer import Robust, robust_names
from workbench.tuning.rows import Row
from workbench.tuning.stations import Station


@dataclass(frozen=True)
class Vetting:
    whom: str
    """"none", "finalists" or "all"."""
    robust: Robust

    def vet(self, station: Station, entrant: Entrant, row: Row, earlier: Row | None) -> None:
        """`earlier` is a stored row of the very same candidate, whose verdict may still hold."""
        names = None if self.robust is None else robust_names(self.robust)
        row.sanitized_with = repr(sorted(names) if isinstance(names, frozenset) else names)
        if earlier and earlier.sound is not None and earlier.sanitized_with == row.sanitized_with:
            row.sound, row.sanitizer_said = earlier.sound, earlier.sanitizer_said
            return
        outcome = station.vet(entrant, self.robust)
        if outcome.verdict is not None:
            row.sanitizer_said = " ".join(outcome.verdict.warnings)
            row.sound = None if row.sanitizer_said else True
        elif isinstance(outcome.fault, UnsoundError):
            row.sound, row.sanitizer_said = False, str(outcome.fault)
        else:
            row.sanitizer_said = f"It could not be sanitized. {outcome.fault}"


def vetting_for(sanitize: Any, robust: Robust, settings: Settings) -> Vetting:
    if sanitize not in (None, True, False):
        raise ArgumentError(f"sanitize is True, False or None, not {sanitize!r}.")
    whom = {None: settings["instrument.sanitize"], True: "all", False: "none"}[sanitize]
    if whom == "none":
        refuse_unused("nothing is sanitized.", robust=robust)
    robust_names(robust)
    return Vetting(whom, robust)


def unsound_finalists(rows: Sequence[Row]) -> str:
    """A warning, or nothing. The fastest one's finding is the example."""
    unsound = sorted((r for r in rows if r.sound is False and r.median_us), key=lambda r: r.time_us)
    if not unsound:
        return ""
    return (
        f"Warning: the sanitizer finds {len(unsound)} of the finalists unsound. "
        f"{unsound[0].sanitizer_said} Pass sanitize=True to rule such candidates out."
    )


def warn_of_unsound(name: str, rows: Sequence[Row]) -> None:
    """A script may take the best and never show the sweep."""
    if said := unsound_finalists(rows):
        warnings.warn(f"Sweep of {name}: {said.removeprefix('Warning: ')}", stacklevel=2)
