"""Deciding a sweep: its leaders are sanitized, and timed again beside the shader as given."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from workbench import errors
from workbench.device.addresses import is_remote
from workbench.measure.bench import Outcome
from workbench.measure.ratios import paired_ratio
from workbench.tuning.baselines import Baselines
from workbench.tuning.contenders import Contender
from workbench.tuning.rows import Row, thorough

_FINALISTS = 5
_MOST_UNSOUND = 5
"""Once one finalist is sound, the search for more ends after this many that are not."""
_ROUNDS = 3
_LONGEST_BASELINE_US = 250_000
_FAR_BEHIND = 10.0
"""A baseline that is past both of these would leave the finalists too few samples."""


@dataclass(kw_only=True)
class Finals:
    """The end of a sweep on one station. `publish` is given the rows that have changed."""

    baselines: Baselines
    candidates: list[Contender]
    publish: Callable[[Sequence[Row]], None]

    def run(self) -> None:
        for problem in dict.fromkeys(each.row.problem for each in self.candidates):
            self._decide([each for each in self.candidates if each.row.problem == problem])
        # Over several problem sizes, the best may have been a finalist in none.
        by_row = {id(each.row): each for each in self.candidates}
        if self.baselines.vetting.whom == "finalists":
            rows = [each.row for each in self.candidates]
            self.baselines.ledger.vet_best(rows, lambda row: self._vet(by_row[id(row)]))

    def _decide(self, candidates: list[Contender]) -> None:
        """Time the leaders again, side by side, since the fastest of many is also the luckiest."""
        with suppress(
            errors.NoReferenceError
        ):  # Then no candidate has run, or it would have been raised.
            self.baselines.measure(candidates[0].row)
        finalists = self._stored_finalists(candidates)
        for _ in range(_ROUNDS):
            leaders = self._sound_leaders(candidates)
            if not leaders or leaders[0] in finalists:
                return
            given = self._rival_of(leaders)
            entered = list(dict.fromkeys(filter(None, [*leaders, given])))
            if len(entered) < 2:
                return
            measured = self.baselines.station.measure(
                [each.workload for each in entered if each.workload]
            )
            outcomes = dict(zip(entered, measured, strict=True))
            faults = [each.fault for each in measured if each.fault]
            finalists = [] if faults else leaders
            if other := [each for each in faults if not isinstance(each, errors.WrongAnswerError)]:
                if not self._may_try_again(leaders, other[0]):
                    return
            else:
                self._record(candidates, outcomes, given)

    def _stored_finalists(self, candidates: list[Contender]) -> list[Contender]:
        """The finalists of an earlier run, which stand if nothing was timed anew."""
        timed = [each for each in candidates if each.row.median_us]
        given = self.baselines.beside(candidates[0].row)
        if all(each.reused for each in timed) and (given.reused or given.row.status != "ok"):
            return [each for each in timed if each.row.finalist]
        return []

    def _sound_leaders(self, candidates: list[Contender]) -> list[Contender]:
        """The fastest candidates that the sanitizer does not rule out, in order."""
        timed = {id(each.row): each for each in candidates}
        eligible = self.baselines.ledger.eligible([each.row for each in self.candidates])
        rows = [row for row in eligible if id(row) in timed]
        leaders: list[Contender] = []
        for at, row in enumerate(sorted(thorough(rows), key=lambda row: row.time_us)):
            if len(leaders) == _FINALISTS or (leaders and at - len(leaders) >= _MOST_UNSOUND):
                break
            if self.baselines.vetting.whom == "finalists":
                self._vet(timed[id(row)])
            if not row.is_unsound:
                leaders.append(timed[id(row)])
        return leaders

    def _vet(self, candidate: Contender) -> None:
        if not candidate.row.sanitized_with:
            self.baselines.vet(candidate)
            self.publish([candidate.row])

    def _rival_of(self, leaders: list[Contender]) -> Contender | None:
        """The shader as given, to be timed beside the leaders. It may be one of them."""
        given = self.baselines.measure(leaders[0].row)
        if given.row.median_us is None:
            return None
        for each in leaders:
            if self.baselines.ledger.is_as_given(each.row):
                return each
        limit_us = max(_LONGEST_BASELINE_US, _FAR_BEHIND * leaders[0].row.time_us)
        return given if given.row.median_us <= limit_us else None

    def _may_try_again(self, leaders: list[Contender], fault: errors.WorkbenchError) -> bool:
        """Warn that the leaders were not timed again. True if a new connection may mend that."""
        said = f"It could not be timed again beside the other leaders: {fault}"
        for each in leaders:
            each.row.warnings = tuple(dict.fromkeys([*each.row.warnings, said]))
        self.publish([each.row for each in leaders])
        is_elsewhere = is_remote(leaders[0].row.device or "")
        return is_elsewhere and isinstance(fault, errors.UnreachableError | errors.CrashError)

    def _record(
        self,
        candidates: list[Contender],
        outcomes: dict[Contender, Outcome],
        given: Contender | None,
    ) -> None:
        """Write the finals into the rows. One that was right before and is wrong now fails."""
        changed = [each.row for each in candidates if each.row.finalist or each in outcomes]
        for row in changed:
            row.finalist, row.ratio = False, None
        reference = outcomes[given].measurement if given else None
        for each, outcome in outcomes.items():
            each.record(outcome)
            each.row.finalist = outcome.measurement is not None
            if outcome.measurement and reference:
                each.row.ratio = paired_ratio(outcome.measurement.samples_us, reference.samples_us)
        if given is not None:
            self.baselines.beside(given.row).record(outcomes[given])
        self.publish(changed)
