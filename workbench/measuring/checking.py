"""The verdict on a shader's outputs. It depends on that shader and its problem alone."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from workbench.execution.outputs import Outputs
from workbench.execution.plans import Plan
from workbench.execution.workspace import Workspace
from workbench.measuring.expected import Column, Where, columns_of, expected_of, fitted, name_of
from workbench.measuring.judging import WAY_OUT, Fault, Readings, faults
from workbench.measuring.recordings import Recording, Spared, recorded_faults
from workbench.measuring.tolerances import Tolerance
from workbench.measuring.trying import Attempted
from workbench.measuring.verified import Verified
from workbench.model.errors import ArgumentError, OutOfMemoryError
from workbench.model.floats import kind_of
from workbench.model.options import Settings
from workbench.model.values import AnyArray

_UNCHANGED = (
    "The outputs are just as they were passed in, so a shader that does nothing would pass too."
)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    checked: bool = False
    """Whether the outputs met a check that could have failed."""
    why_unchecked: str = ""
    """Why a check that was made does not count."""
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    unwritten: Mapping[str, int] = field(default_factory=dict)
    """For each output that was poisoned, how many of its elements were never written."""
    warnings: tuple[str, ...] = ()
    fault: str | None = None
    outputs: Outputs | None = None
    wrong: Mapping[Any, AnyArray] = field(default_factory=dict)
    """By key, the elements at fault in each output that is one array."""


class Peer(NamedTuple):
    """A shader's run that others must agree with, where there is no `expect`."""

    name: str
    readings: Readings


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
        self._passed: tuple[Verified, list[Where], Verdict] | None = None

    def unchecked(self, plan: Plan) -> Verdict:
        """Run once, and so learn that the plan finishes."""
        attempt = self._attempt(plan, {})
        return Verdict(outputs=attempt.outputs() if self._shows else None)

    def against_expect(
        self, plan: Plan, expect: Mapping[Any, Any], tolerance: Tolerance
    ) -> Verdict:
        wanted, columns = expected_of(plan, expect), columns_of(plan)
        return self._verdict(
            plan,
            {where: columns[where] for where in wanted},
            lambda got: faults(got, wanted, tolerance),
            lambda _: any(each.size for each in wanted.values()),
        )

    def spared_by(self, plan: Plan) -> Spared:
        attempt = self._attempt(plan, columns_of(plan))
        attempt.find_unwritten()
        got = attempt.readings()
        return {
            where: left.never
            if (left := got[where].left)
            else np.zeros_like(got[where].values, bool)
            for where in attempt.poisoned_outputs()
        }

    def against_recording(
        self, plan: Plan, recording: Recording, spared: Spared, tolerance: Tolerance
    ) -> Verdict:
        wanted, before = (expected_of(plan, each) for each in (recording, recording.before))
        columns = columns_of(plan)
        return self._verdict(
            plan,
            {where: columns[where] for where in wanted},
            lambda got: recorded_faults(got, wanted, before, spared, tolerance),
            lambda _: any(each.size for each in wanted.values()),
            spared,
        )

    def peer(self, name: str, plan: Plan) -> Peer:
        attempt = self._attempt(plan, columns_of(plan))
        attempt.find_unwritten()
        return Peer(name, attempt.readings())

    def against_peers(
        self, name: str, plan: Plan, peers: Sequence[Peer], tolerance: Tolerance
    ) -> Verdict:
        """Agreement goes both ways, so it does not matter which shader came first."""
        columns = columns_of(plan)
        shared = {
            where: each
            for where, each in columns.items()
            if any(where in p.readings for p in peers)
        }
        results = {where for where, each in columns.items() if each.resource in plan.results}
        has_outputs = columns or any(each.readings for each in peers)
        if has_outputs and shared.keys().isdisjoint(results or columns):
            raise ArgumentError(f"{name} and {peers[0].name} have no output in common to check.")

        def disagreements(got: Readings) -> Iterator[Fault]:
            for peer in peers:
                for fault, whose in _both_ways(name, got, peer, tolerance):
                    theirs = f"In {whose}'s, " * (whose != name)
                    said = f"The outputs disagree with {peer.name}'s. {theirs}{fault.message}"
                    yield fault._replace(message=said)

        def compared(got: Readings) -> bool:
            both = ((got[w], p.readings[w]) for p in peers for w in got if w in p.readings)
            return any(each.values.size > each.unwritten for pair in both for each in pair)

        verdict = self._verdict(plan, shared, disagreements, compared)
        if alone := ", ".join(name_of(w) for w in columns if w in results and w not in shared):
            warning = f"{alone} was not checked, since nothing that it is compared with has it."
            return replace(verdict, warnings=(*verdict.warnings, warning))
        return verdict

    def _attempt(self, plan: Plan, columns: Mapping[Where, Column]) -> Attempted:
        return Attempted(self._workspace, plan, columns, self._settings, self._timeout_s)

    def _verdict(
        self,
        plan: Plan,
        columns: Mapping[Where, Column],
        judge: Callable[[Readings], Iterator[Fault]],
        compared: Callable[[Readings], bool],
        excused: Collection[Where] = (),
    ) -> Verdict:
        """Elements of the `excused` outputs that are never written get no warning."""
        attempt = self._attempt(plan, columns)
        for each in attempt.leftovers:
            if each.unwritten_bytes == each.nbytes:
                fault = (
                    f"{each.name} was never written before it was read. It was passed in with "
                    f"what a run leaves in it, which hides that. {WAY_OUT}"
                )
                return Verdict(checked=True, fault=fault, outputs=attempt.outputs())
        if self._passed is not None and not attempt.leftovers:
            verified, places, verdict = self._passed
            if places == list(columns) and verified.matches(attempt.resources, self._timeout_s):
                return verdict
        verified_now = self._keep(plan, attempt)
        suspect = attempt.looks_poisoned()
        found = [] if suspect else list(judge(attempt.readings()))
        if (suspect or found) and (attempt.find_unwritten() or suspect):
            found = list(judge(attempt.readings()))
        if found:
            return _failed(found, attempt)
        got = attempt.readings()
        verdict = _passed(got, compared(got), attempt, excused)
        # Where a right value can look like poison, equal bits do not show that it was written.
        doubtful = attempt.leftovers or (suspect and _poison_may_be_right(columns, got))
        if verified_now and not doubtful:
            self._passed = verified_now, list(columns), verdict
        return replace(verdict, outputs=attempt.outputs()) if self._shows else verdict

    def _keep(self, plan: Plan, attempt: Attempted) -> Verified | None:
        if self._remembers and Verified.suits(attempt.resources, plan.device):
            with suppress(OutOfMemoryError):
                return Verified(
                    attempt.resources, plan.device, self._settings["compiler.timeout_s"]
                )
        return None


def _both_ways(
    name: str, got: Readings, peer: Peer, tolerance: Tolerance
) -> Iterator[tuple[Fault, str]]:
    common = [where for where in got if where in peer.readings]
    for whose, ours, theirs in ((name, got, peer.readings), (peer.name, peer.readings, got)):
        wanted = {w: fitted(theirs[w].values, ours[w].values.shape, name_of(w)) for w in common}
        for fault in faults(ours, wanted, tolerance, theirs):
            yield fault, whose


def _poison_may_be_right(columns: Mapping[Where, Column], got: Readings) -> bool:
    return any(
        kind_of(c.field.stored) != "f"
        or c.field.stored.itemsize == 1
        or np.isnan(got[w].values).any()
        for w, c in columns.items()
    )


def _passed(
    got: Readings, checked: bool, attempt: Attempted, excused: Collection[Where]
) -> Verdict:
    unwritten = {name_of(where): got[where].unwritten for where in attempt.poisoned_outputs()}
    warnings = [
        f"{each.unwritten:,} of the {each.values.size:,} elements of {name_of(where)} were never "
        "written. They hold what was passed in, which is what was expected."
        for where, each in got.items()
        if each.unwritten and where not in excused
    ]
    warnings += [
        f"{each.unwritten_bytes:,} of the {each.nbytes:,} bytes of {each.name} were not written "
        "before a later step read it. They hold what was passed in."
        for each in attempt.leftovers
    ]
    if checked and attempt.changed_nothing():
        warnings.append(_UNCHANGED)
    return Verdict(checked=checked, unwritten=unwritten, warnings=tuple(warnings))


def _failed(found: Sequence[Fault], attempt: Attempted) -> Verdict:
    wrong = {each.where[0]: each.wrong for each in reversed(found) if len(each.where) == 1}
    return Verdict(checked=True, fault=found[0].message, outputs=attempt.outputs(), wrong=wrong)
