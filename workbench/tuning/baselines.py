"""Checking, sanitizing and timing the shader as it was given, once for each problem size."""

from dataclasses import dataclass, field

from workbench.data.configs import in_words
from workbench.errors import ArgumentError, NoReferenceError, UnreachableError, UnsoundError
from workbench.tuning.contenders import Contender
from workbench.tuning.journal import Journal
from workbench.tuning.ledger import Ledger
from workbench.tuning.posing import Problems
from workbench.tuning.rows import SETTLED, Row
from workbench.tuning.stations import Station
from workbench.tuning.vetting import Vetting
from workbench.workload.workload import Workload


@dataclass
class Baselines:
    """The shader as given on one station. Its rows are in the ledger's `baselines`."""

    ledger: Ledger
    problems: Problems
    station: Station
    vetting: Vetting
    journal: Journal | None
    _by_size: dict[str, Contender] = field(default_factory=dict)
    _measured: set[Contender] = field(default_factory=set)

    def beside(self, row: Row) -> Contender:
        """The shader as given at this row's problem size. It may not have been measured yet."""
        size = self.ledger.part(row, True)
        if size not in self._by_size:
            self._by_size[size] = self._begin(row)
        return self._by_size[size]

    def to_build(self, rows: list[Row]) -> list[Workload]:
        """What `measure` would have the driver compile for these rows."""
        given = dict.fromkeys(map(self.beside, rows))
        waiting = (each for each in given if each not in self._measured and not each.reused)
        return [each.workload for each in waiting if each.workload]

    def measure(self, row: Row) -> Contender:
        """The shader as given at this row's problem size, measured and sanitized once."""
        given = self.beside(row)
        if given in self._measured:
            return given
        if self.vetting.whom == "all":
            self.vetting.sanitize(self.station, given)
            if given.row.sound is False:
                given.row.fail(UnsoundError(given.row.sanitizer_said))
        if given.workload and given.row.status == "ok" and not given.reused:
            (outcome,) = self.station.measure([given.workload])
            if isinstance(outcome.fault, UnreachableError):  # The link is to blame, and reconnects.
                (outcome,) = self.station.measure([given.workload])
            given.record(outcome)
        if self.vetting.whom == "finalists" and given.row.status in SETTLED:
            self.vetting.sanitize(self.station, given)
        if given.workload and (keys := self.problems.guessed_keys(given.workload)):
            # A launch that was guessed can give the right outputs, but not the right time.
            names = ", ".join(map(str, keys))
            given.row.fail(ArgumentError(f"It has no value for {names}, which its launch needs."))
        self._measured.add(given)
        self.ledger.baselines.append(given.row)
        return given

    def vet(self, candidate: Contender) -> None:
        """Sanitize a candidate, and rule it out for a finding that the shader as given lacks."""
        self.vetting.vet(self.station, candidate, self.measure(candidate.row).row)

    def vet_if_unlike(self, candidate: Contender) -> None:
        """Vet a candidate that differs from the shader as given: it may mend a finding of that."""
        if candidate.row.unlike and self.measure(candidate.row).row.findings:
            self.vet(candidate)

    def refuse_racy_reference(self, candidate: Contender) -> None:
        """Raise if a candidate differs only from the output of a shader whose race it mends.

        It is wrong then, or unchecked if the race was seen to vary that output.
        """
        row, workload = candidate.row, candidate.workload
        if workload is None or workload.problem.expect is not None or row.checked:
            return
        given = self.measure(row).row
        if row.status != "wrong_answer" and not (row.status == "ok" and given.checked):
            return
        findings = given.findings
        races = {key: said for key, said in findings.items() if not key.startswith("out_of_bounds")}
        if races:
            self.vetting.sanitize(self.station, candidate)
            if row.is_sanitized and races.keys().isdisjoint(row.findings):
                raise NoReferenceError(
                    "Without expect=, candidates are checked against the shader as given, but that "
                    f"is unsound. {in_words(workload.config)} lacks its finding and gives other "
                    "results, so nothing says which is right. Pass expect=. "
                    f"{next(iter(races.values()))}"
                )

    def _begin(self, row: Row) -> Contender:
        config = self.ledger.config(row)
        values = self.ledger.as_given(row)
        given = Contender(Row(values=values, problem="", device=row.device, driver=row.driver))
        try:
            workload = self.problems.as_given(config)
            workload.steps()
            workload.work()
        except Exception as fault:  # The user's functions may know only the values in the space.
            given.row.fail(ArgumentError(f"{type(fault).__name__}: {fault}"))
            return given
        posed = self.problems.of(workload.config)
        given.workload = workload
        given.row.problem, given.row.elements = posed.label, posed.elements
        if self.journal is not None:
            given.earlier = self.journal.enter_baseline(given.row, workload)
        if given.earlier is not None and given.earlier.status in SETTLED:
            given.row.repeat(given.earlier)
            given.reused = True
        return given
