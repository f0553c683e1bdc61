"""The verdict on a shader's outputs. It depends on that shader and its problem alone."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from workbench.data.floats import kind_of
from workbench.data.values import AnyArray
from workbench.errors import ArgumentError, OutOfMemoryError
from workbench.measure.check import own_checks, strength, unnamed
from workbench.measure.check.expected import Column, Where, columns_of, expected_of, name_of
from workbench.measure.check.judgements import Judgement, Peer, by_expect, by_peers, by_recording
from workbench.measure.check.judging import WAY_OUT, Readings
from workbench.measure.check.own_checks import OwnChecks
from workbench.measure.check.poisoned_runs import PoisonedRun
from workbench.measure.check.recordings import Spared
from workbench.measure.check.tolerances import differing
from workbench.measure.check.variation import Variation
from workbench.measure.check.verified import Verified
from workbench.settings.options import Settings
from workbench.workload.expectations import Recording, Tolerance
from workbench.workload.outputs import Outputs
from workbench.workload.plans import Plan
from workbench.workload.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Verdict:
    checked: bool = False
    """Whether the outputs met a check that could have failed."""
    why_unchecked: str = ""
    """Why a check that was made does not count."""
    has_no_reference: bool = False
    """Whether that is because no finite value was expected."""
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    unwritten: Mapping[str, int] = field(default_factory=dict)
    """For each output that was poisoned, how many of its elements were never written."""
    dropped: tuple[str, ...] = ()
    """The results that a shader it was held against has, and it lacks."""
    unlike: str = ""
    """How it differs from the shader it was held to, in what the reference leaves out."""
    warnings: tuple[str, ...] = ()
    fault: str | None = None
    outputs: Outputs | None = None
    wrong: Mapping[Any, AnyArray] = field(default_factory=dict)
    """By key, the elements at fault in each output that is one array."""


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
        self._workspace, self._settings, self._timeout_s = workspace, settings, timeout_s
        self._shows, self._remembers = shows, remembers
        self._passed: tuple[Verified, object, Verdict] | None = None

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

    def against_expect(
        self, plan: Plan, expect: Mapping[Any, Any], tolerance: Tolerance
    ) -> Verdict:
        wanted, checks = expected_of(plan, expect)
        judge = partial(by_expect, wanted, tolerance)
        return self._verdict(plan, _columns_for(plan, wanted, checks), judge, checks)

    def against_recording(
        self,
        plan: Plan,
        recording: Recording,
        spared: Spared,
        variation: Variation,
        tolerance: Tolerance,
    ) -> Verdict:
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

    def doubt_of_unnamed(
        self,
        name: str,
        plan: Plan,
        named: Collection[Where],
        tolerance: Tolerance,
        rival: unnamed.Rival,
    ) -> str:
        """How it is unlike the rival in what is not `named`. Empty if it is alike."""
        columns = unnamed.unnamed_columns(plan, named)
        if not columns and not rival.peer.readings:
            return ""
        run = self._run(plan, columns)
        run.find_unwritten()
        return unnamed.changed_input(plan, columns, rival, run) or unnamed.other_output(
            name, rival, tolerance, run
        )

    def _run(self, plan: Plan, columns: Mapping[Where, Column]) -> PoisonedRun:
        return PoisonedRun(self._workspace, plan, columns, self._settings, self._timeout_s)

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
            return _failed(found, run)
        got = run.readings()
        verdict = _passed(found, checks, got, run, excused)
        # Where a right value can look like poison, equal bits do not show that it was written.
        doubtful = run.leftovers or (suspect and _poison_may_be_right(columns, got))
        if verified_now and not doubtful:
            self._passed = verified_now, places, verdict
        return replace(verdict, outputs=run.outputs()) if self._shows else verdict

    def _keep(self, plan: Plan, run: PoisonedRun) -> Verified | None:
        if self._remembers and Verified.suits(run.resources, plan.device):
            with suppress(OutOfMemoryError):
                return Verified(run.resources, plan.device, self._settings["compiler.timeout_s"])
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


def _passed(
    found: Judgement,
    checks: OwnChecks,
    got: Readings,
    run: PoisonedRun,
    excused: Collection[Where],
) -> Verdict:
    unwritten = {name_of(where): got[where].unwritten for where in run.poisoned_outputs()}
    warnings = (*_of_unwritten(got, excused), *found.remarks)
    doubts = [*found.doubts, *own_checks.own_doubts(checks, got, run), *_of_leftovers(run)]
    if doubts:
        weakness: strength.Weakness | None = strength.Weakness(" ".join(dict.fromkeys(doubts)))
    elif not any(each.values.size for each in got.values()):
        weakness = strength.Weakness("There is no output to check, or it is empty.")
    else:
        has_others = own_checks.shows_work(checks, got, run)
        weakness = strength.weakness_of(found.matches, found.is_stated, has_others)
    if weakness is not None:
        return Verdict(
            why_unchecked=weakness.reason,
            has_no_reference=weakness.has_no_reference,
            unwritten=unwritten,
            warnings=(weakness.reason, *warnings),
        )
    absolute, relative = strength.largest_errors(found.matches) if found.matches else (None, None)
    return Verdict(
        checked=True,
        max_abs_error=absolute,
        max_rel_error=relative,
        unwritten=unwritten,
        warnings=tuple(dict.fromkeys([*warnings, *strength.partial_weaknesses(found.matches)])),
    )


def _of_unwritten(got: Readings, excused: Collection[Where]) -> Iterator[str]:
    for where, each in got.items():
        if each.unwritten and where not in excused:
            yield (
                f"{each.unwritten:,} of the {each.values.size:,} elements of {name_of(where)} were "
                "never written. They hold what was passed in."
            )


def _of_leftovers(run: PoisonedRun) -> Iterator[str]:
    for each in run.leftovers:
        yield (
            f"{each.unwritten_bytes:,} of the {each.nbytes:,} bytes of {each.name} were not "
            "written before a later step read it. It was passed in with just what a run leaves in "
            "it, so a step that skips its work would pass too. Pass it in with other values "
            "wherever a step should write."
        )


def _failed(found: Judgement, run: PoisonedRun) -> Verdict:
    wrong = {
        each.where[0]: each.wrong
        for each in reversed(found.faults)
        if len(each.where) == 1 and each.wrong is not None
    }
    fault = " ".join(dict.fromkeys([found.faults[0].message, *found.remarks]))
    return Verdict(checked=True, fault=fault, outputs=run.outputs(), wrong=wrong)
