"""Sanitizing a sweep's candidates, and ruling out those that are unsound."""

from dataclasses import dataclass
from typing import Any, Literal

from workbench.errors import ArgumentError, UnsoundError, refuse_unused
from workbench.sanitizer.robustness import Robust, robust_names
from workbench.settings.options import Settings
from workbench.tuning.contenders import Contender
from workbench.tuning.rows import Row
from workbench.tuning.stations import Station


@dataclass(frozen=True)
class Vetting:
    """Which candidates are sanitized, and what they may access out of bounds."""

    whom: Literal["none", "finalists", "all"]
    robust: Robust

    def vet(self, station: Station, candidate: Contender, baseline: Row | None) -> None:
        """Give the candidate the status "unsound" if it has a finding of its own.

        One that the shader as given has too is excused, unless all candidates are to be sound.
        """
        self.sanitize(station, candidate)
        row = candidate.row
        excused = baseline.findings if baseline and self.whom == "finalists" else {}
        own = list(dict.fromkeys(said for key, said in row.findings.items() if key not in excused))
        row.is_excused = bool(row.findings) and not own
        if own:
            row.fail(UnsoundError(_in_brief(own)))

    def sanitize(self, station: Station, contender: Contender) -> None:
        """Write the sanitizer's findings into the row, or take them from its stored twin."""
        row, earlier = contender.row, contender.earlier
        if contender.workload is None or row.sanitized_with:
            return
        if earlier and self._stands(earlier):
            row.sound, row.sanitizer_said = earlier.sound, earlier.sanitizer_said
            row.findings = earlier.findings
        else:
            found = station.sanitize(contender.workload, self.robust)
            row.findings = dict(found.findings)
            if found.fault is not None:
                row.sanitizer_said = f"It could not be sanitized. {found.fault}"
            elif found.findings:
                row.sound = False
                row.sanitizer_said = _in_brief(list(dict.fromkeys(found.findings.values())))
            elif found.gaps:
                row.sanitizer_said = " ".join(found.gaps)
            else:
                row.sound = True
        row.sanitized_with = self._allowances()

    def is_due_first(self, candidate: Contender) -> bool:
        """Whether to vet it before it is timed: all are, or an earlier run has the findings."""
        return self.whom == "all" or (self.whom == "finalists" and self._stands(candidate.earlier))

    def _stands(self, earlier: Row | None) -> bool:
        """Whether a stored row's findings can be taken over."""
        if earlier is None:
            return False
        return earlier.is_sanitized and earlier.sanitized_with == self._allowances()

    def _allowances(self) -> str:
        names = None if self.robust is None else robust_names(self.robust)
        return repr(sorted(names) if isinstance(names, frozenset) else names)


def _in_brief(findings: list[str]) -> str:
    first, *others = findings
    return f"{first} .sanitize() has {len(others)} more." if others else first


def vetting_for(sanitize: Any, robust: Robust, settings: Settings) -> Vetting:
    if sanitize not in (None, True, False):
        raise ArgumentError(f"sanitize is True, False or None, not {sanitize!r}.")
    whom = {None: settings["instrument.sanitize"], True: "all", False: "none"}[sanitize]
    if whom == "none":
        refuse_unused("nothing is sanitized.", robust=robust)
    robust_names(robust)
    return Vetting(whom, robust)
