"""Checking one dispatch's accesses and barriers."""

import numpy as np
from msgspec.structs import replace

from workbench.data.values import AnyArray
from workbench.instrument import abi
from workbench.instrument.sites import ORDERS_BUFFERS, ORDERS_IMAGES, Reach
from workbench.sanitizer.flaws import Flaw
from workbench.sanitizer.log_analysis import LogAnalysis, Occurrences
from workbench.sanitizer.passes.sanitizing import Sanitizing
from workbench.sanitizer.races.owner_table import OwnerTable
from workbench.sanitizer.robustness import Robust, overruns
from workbench.sanitizer.soundness import SoundnessRecord
from workbench.shader.instrumenting import instrumented
from workbench.workload.instrumented.runners import Runner
from workbench.workload.instrumented.watching import Logged, WatchedRuns


class AccessCheck:
    """Finds a dispatch's flaws of access, and adds its gaps and remarks to the record."""

    def __init__(self, runner: Runner, record: SoundnessRecord, robust: Robust) -> None:
        self._runner, self._record, self._robust = runner, record, robust
        kernel, self._made = instrumented(runner.shader, Sanitizing, runner.launch)
        self._owners = self._made.owners and OwnerTable(runner, self._made.owners)
        self._watch = WatchedRuns(
            runner, kernel, self._made, [self._owners.table] if self._owners else []
        )
        self._watch.keeps_time = self._made.has_flags
        self._equal_stores: list[Flaw] = []
        self.may_be_robust = {name for each in self._made.checks for name in each.robust_as}

    def flaws(self) -> list[Flaw]:
        between = self._between_workgroups(self._owners) if self._owners else []
        if self._owners and not (self._owners.is_contested or self._made.model.has_atomics):
            self._watch.are_apart = not (self._made.unseen or self._made.unplaced)
        # Of two races on one line, the one that no barrier can mend is the better example.
        found = between + self._within_workgroups()
        races = {each.identity for each in found}
        self._record.remarks += [e.message for e in self._equal_stores if e.identity not in races]
        outside, allowed = overruns(
            self._made.checks, self._watch.faults, self._runner, self._robust
        )
        found += outside
        self._record.remarks += allowed
        for flaw in found:
            flaw.quote_from(self._made.lines.texts)
        record = self._record
        record.workgroups += self._runner.launch.group_count
        record.device_us += self._runner.device_s * 1e6
        record.gaps += [
            f"{name} is reached by {instruction}, which is not checked."
            for name, instruction in self._made.unseen.items()
        ]
        record.gaps += [
            f"{name} is written, and also used at texels that cannot be told, as through a "
            "sampler. Races with those uses were not looked for."
            for name in sorted(self._made.unplaced)
        ]
        return found

    def _between_workgroups(self, owners: OwnerTable) -> list[Flaw]:
        """Examine all accesses to the cells that the owner map shows to be contested."""
        topics = abi.CONTESTED
        if self._made.model.may_have_flags(ORDERS_BUFFERS | ORDERS_IMAGES):
            topics |= abi.SYNCHRONIZING
        found = []
        for logged in owners.logs(self._watch, topics):
            analysis = self._examined(logged, Reach.DEVICE)
            found += _counted(analysis.occurrences, np.ones(len(logged.groups)))
        self._record.gaps += owners.gaps
        return found

    def _within_workgroups(self) -> list[Flaw]:
        found, skipped = self._by_patterns()
        if not self._watch.is_steady and (sample := self._watch.one_sample()):
            analysis = self._examined(sample)
            weights = np.zeros(len(self._watch.pattern_of))
            weights[sample.groups], skipped = sample.weights(analysis.depend_on_values)
            later = _counted(analysis.occurrences, weights)
            known = {each.identity for each in later}
            found = later + [each for each in found if each.identity not in known]
        elif not self._watch.is_steady:
            skipped = len(self._watch.pattern_of) - 1
        if skipped:
            self._record.gaps.append(
                f"In {skipped:,} of {len(self._watch.pattern_of):,} workgroups only bounds were "
                "checked: they differ too much for one to stand for the others. Try a smaller "
                "problem, or raise the option instrument.max_events."
            )
        return found

    def _by_patterns(self) -> tuple[list[Flaw], int]:
        """Examine one workgroup of each pattern, and more where its verdict may be its own.

        Gives the flaws, and the number of workgroups that none stands for.
        """
        watch = self._watch
        weights = np.zeros(len(watch.pattern_of), np.int64)
        # The workgroups at the ends are the likeliest to differ in a way that matters.
        leaders = np.sort(watch.leaders)
        leaders = np.concatenate([leaders[:1], leaders[1:][-1:], watch.spread(leaders[1:-1])])
        chosen = leaders[: max(len(watch.affordable(leaders)), 1)]
        examined = [self._examined(each) for each in watch.log(chosen)]
        doubted = np.array([group for each in examined for group in each.depend_on_values], int)
        weights[chosen] = watch.sizes[watch.pattern_of[chosen]]
        weights[doubted] = 1
        is_peer = np.isin(watch.pattern_of, watch.pattern_of[doubted]) & (weights == 0)
        if watch.is_steady:
            peers = watch.affordable(watch.spread(np.flatnonzero(is_peer)))
            examined += [self._examined(each) for each in watch.log(peers)]
            weights[peers] = 1
        occurrences = [own for each in examined for own in each.occurrences]
        return _counted(occurrences, weights), len(weights) - int(weights.sum())

    def _examined(self, logged: Logged, scope: Reach = Reach.WORKGROUP) -> LogAnalysis:
        analysis = LogAnalysis(logged, self._made, scope)
        if not logged.log.is_whole and scope == Reach.WORKGROUP:
            self._record.gaps.append(
                f"A workgroup makes more accesses than the {len(logged.log):,} that were "
                "examined. In the rest only bounds were checked. Try a smaller problem."
            )
        self._record.gaps += analysis.gaps
        self._record.remarks += analysis.remarks
        self._equal_stores += analysis.equal_stores
        return analysis


def _counted(occurrences: list[Occurrences], weights: AnyArray) -> list[Flaw]:
    """The flaws with their counts. Those of the earliest workgroups come first, as the examples."""
    ordered = sorted(occurrences, key=lambda each: each.groups.min())
    return [replace(flaw, count=round(weights[groups].sum())) for flaw, groups in ordered]
