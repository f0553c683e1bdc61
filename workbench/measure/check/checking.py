"""Running a shader to check it. The verdict depends on that shader and its problem alone."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from workbench.data.floats import kind_of
from workbench.errors import ArgumentError, OutOfMemoryError
from workbench.measure.check import own_checks, unnamed
from workbench.measure.check.expected import Column, Where, columns_of, expected_of, name_of
from workbench.measure.check.judgements import Judgement, Peer, by_expect, by_peers, by_recording
from workbench.measure.check.judging import WAY_OUT, Readings
from workbench.measure.check.own_checks import OwnChecks
from workbench.measure.check.poisoned_runs import PoisonedRun
from workbench.measure.check.ready import Ready
from workbench.measure.check.recordings import Spared
from workbench.measure.check.tolerances import differing
from workbench.measure.check.variation import Variation
from workbench.measure.check.verdicts import Verdict, failed_verdict, passed_verdict
from workbench.measure.check.verified import Verified
from workbench.settings.options import Settings
from workbench.workload.expectations import Recording, Tolerance
from workbench.workload.plans import Plan
from workbench.workload.steps import Step
from workbench.workload.workspace import Workspace


class Checker:
    """Checks plans of one workspace.

    With `shows`, every verdict has its outputs. With `remembers`, a large output that is bit for
    bit the last one that passed is not downloaded; all plans must then have one reference.
    """

    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        timeout_s: float,
        *,
        shows: bool,
        remembers: bool,
    ) -> None:
        self.workspace, self._settings, self._timeout_s = workspace, settings, timeout_s
        self.compile_timeout_s: float = settings["compiler.timeout_s"]
        self._shows, self._remembers = shows, remembers
        self._passed: tuple[Verified, object, Verdict] | None = None

    def bind(self, steps: Sequence[Step]) -> Plan:
        return self.workspace.bind(steps, self.compile_timeout_s)

    def unchecked(self, plan: Plan) -> Verdict:
        """Run once, and so learn that the plan finishes."""
        run = self._run(plan, {})
        return Verdict(outputs=run.outputs() if self._shows else None)

    def readings(self, plan: Plan) -> Readings:
        """Run a plan, and read every output."""
        return self._whole_run(plan).readings()

    def as_peer(self, name: str, plan: Plan) -> Peer:
        """Run a plan, and give its outputs as a reference for others."""
        run = self._whole_run(plan)
        got, written = run.readings(), {}
        for where in _results_of(plan):
            if where in run.poisoned_outputs():
                written[where] = got[where].values.size - got[where].unwritten
            else:
                written[where] = int(differing(got[where].values, run.passed_in(where)).sum())
        return Peer(name, got, written)

    def spared_by(self, plan: Plan) -> Spared:
        got = self.readings(plan)
        columns = columns_of(plan).items() if self._settings["profiler.poison"] else ()
        return {
            where: left.never
            if (left := got[where].left)
            else np.zeros_like(got[where].values, bool)
            for where, column in columns
            if column.resource in plan.unread
        }

    def against_expect(self, bound: Ready, expect: Mapping[Any, Any]) -> Verdict:
        plan, tolerance = bound.plan, bound.workload.problem.tolerance
        wanted, checks = expected_of(plan, expect)
        judge = partial(by_expect, wanted, tolerance)
        return self._verdict(plan, _columns_for(plan, wanted, checks), judge, checks)

    def against_recording(
        self, bound: Ready, recording: Recording, spared: Spared, variation: Variation
    ) -> Verdict:
        plan, tolerance = bound.plan, bound.workload.problem.tolerance
        wanted, checks = expected_of(plan, recording)
        before = expected_of(plan, recording.before).values
        judge = partial(
            by_recording, wanted, before, spared, variation, tolerance, recording.judges_replacement
        )
        return self._verdict(plan, _columns_for(plan, wanted, checks), judge, checks, spared)

    def against_peers(
        self, name: str, plan: Plan, peers: Sequence[Peer], tolerance: Tolerance
    ) -> Verdict:
        columns = columns_of(plan)
        shared = {
            where: each
            for where, each in columns.items()
            if any(where in p.readings for p in peers)
        }
        results = _results_of(plan)
        has_outputs = columns or any(each.readings for each in peers)
        if has_outputs and shared.keys().isdisjoint(results or columns):
            raise ArgumentError(f"{name} and {peers[0].name} have no output in common to check.")
        verdict = self._verdict(plan, shared, partial(by_peers, name, peers, tolerance), {})
        alone = [name_of(where) for where in results if where not in shared]
        if alone:
            said = f"{', '.join(alone)} was not checked, since nothing it is compared with has it."
            verdict = replace(verdict, warnings=(*verdict.warnings, said))
        # A result that only a peer has counts as never written.
        dropped = {
            name_of(where): count
            for peer in peers
            for where, count in peer.written.items()
            if count and where not in columns
        }
        unwritten = {**dict.fromkeys(alone, 0), **verdict.unwritten, **dropped}
        return replace(verdict, unwritten=unwritten, dropped=tuple(dropped))

    def doubt_of_unnamed(self, bound: Ready, named: Collection[Where], rival: unnamed.Rival) -> str:
        """How it is unlike the rival in what is not `named`. Empty if it is alike."""
        plan, workload = bound.plan, bound.workload
        columns = unnamed.unnamed_columns(plan, named)
        if not columns and not rival.peer.readings:
            return ""
        run = self._run(plan, columns)
        run.find_unwritten()
        return unnamed.changed_input(plan, columns, rival, run) or unnamed.other_output(
            workload.name, rival, workload.problem.tolerance, run
        )

    def _run(self, plan: Plan, columns: Mapping[Where, Column]) -> PoisonedRun:
        return PoisonedRun(self.workspace, plan, columns, self._settings, self._timeout_s)

    def _whole_run(self, plan: Plan) -> PoisonedRun:
        run = self._run(plan, columns_of(plan))
        run.find_unwritten()
        return run

    def _verdict(
        self,
        plan: Plan,
        columns: Mapping[Where, Column],
        judge: Callable[[PoisonedRun], Judgement],
        checks: OwnChecks,
        excused: Collection[Where] = (),
    ) -> Verdict:
        """Run a plan and judge it. Unwritten elements of the `excused` outputs get no warning."""
        run = self._run(plan, columns)
        for each in run.leftovers:
            if each.unwritten_bytes == each.nbytes:
                fault = (
                    f"{each.name} was never written before it was read. It was passed in with "
                    f"what a run leaves in it, which hides that. {WAY_OUT}"
                )
                return Verdict(checked=True, fault=fault, outputs=run.outputs())
        places = list(columns), run.poisoned_outputs()
        if self._passed is not None and not run.leftovers:
            verified, places_then, verdict = self._passed
            if places_then == places and verified.matches(run.resources, self._timeout_s):
                return verdict
        verified_now = self._keep(plan, run)
        if suspect := run.looks_poisoned():
            run.find_unwritten()
        found = judge(run)
        if found.faults and run.find_unwritten():
            found = judge(run)
        found.faults += own_checks.own_faults(checks, run)
        if found.faults:
            return failed_verdict(found, run)
        got = run.readings()
        verdict = passed_verdict(found, checks, got, run, excused)
        # Where a right value can look like poison, equal bits do not show that it was written.
        doubtful = run.leftovers or (suspect and _poison_may_be_right(columns, got))
        if verified_now and not doubtful:
            self._passed = verified_now, places, verdict
        return replace(verdict, outputs=run.outputs()) if self._shows else verdict

    def _keep(self, plan: Plan, run: PoisonedRun) -> Verified | None:
        if self._remembers and Verified.suits(run.resources, plan.device):
            with suppress(OutOfMemoryError):
                return Verified(run.resources, plan.device, self.compile_timeout_s)
        return None


def _results_of(plan: Plan) -> list[Where]:
    return [where for where, each in columns_of(plan).items() if each.resource in plan.results]


def named_by(plan: Plan, expect: Mapping[Any, Any]) -> Collection[Where]:
    """The outputs that `expect` has values or a function for."""
    return _columns_for(plan, *expected_of(plan, expect))


def _columns_for(plan: Plan, wanted: Collection[Where], checks: OwnChecks) -> dict[Where, Column]:
    return {
        where: column
        for where, column in columns_of(plan).items()
        if where in wanted or own_checks.is_covered(where, checks)
    }


def _poison_may_be_right(columns: Mapping[Where, Column], got: Readings) -> bool:
    return any(
        kind_of(c.field.stored) != "f"
        or c.field.stored.itemsize == 1
        or np.isnan(got[w].values).any()
        for w, c in columns.items()
    )
