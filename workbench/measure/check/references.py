"""Choosing what each workload is checked against, and running the shaders that provide that."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from workbench.device.same_device import SameDevice
from workbench.errors import NoReferenceError, UnsupportedError, WorkbenchError
from workbench.instrument.reordering import has_atomics, reordered
from workbench.measure.check.checking import Checker, named_by
from workbench.measure.check.expected import Where, expected_of
from workbench.measure.check.judgements import Peer
from workbench.measure.check.orders import Values
from workbench.measure.check.ready import Ready
from workbench.measure.check.recordings import Spared
from workbench.measure.check.unnamed import Rival, inputs_of, rival_of, unnamed_columns
from workbench.measure.check.variation import Variation, shared_by, variation_in
from workbench.measure.check.verdicts import Verdict
from workbench.workload.expectations import Recording, Tolerance
from workbench.workload.plans import Plan
from workbench.workload.problems import Problem
from workbench.workload.replay_devices import noting_in_errors
from workbench.workload.steps import Step
from workbench.workload.workload import Work, Workload

_RUNS = 3
"""How often a shader runs as it is, and again in another order, which a busy device may undo."""
_REORDERED = (
    "This was a run with the workgroups and invocations in another order, to learn what varies. "
    "A shader that depends on their order needs expect=."
)
_GIVEN = "the given shader"


class GivenFailedError(Exception):
    """The given shader could not run, and may have taken the device with it. Try again."""


class References:
    """Gives the verdicts on one problem. What it has learnt outlasts a crash of the device."""

    def __init__(self, device: SameDevice) -> None:
        self._device = device
        self._given: Peer | None = None
        self._given_as_rival: Rival | None = None
        self._has_tried_given = False
        self._spared: dict[Step, Spared] = {}
        self._variations: dict[object, Variation] = {}

    def verdicts(self, checker: Checker, bound: Sequence[Ready]) -> list[Verdict]:
        """Check each against its `expect`, or else the problem's stand-in, or else the others."""
        without = [each for each in bound if each.workload.problem.expect is None]
        problem = bound[0].workload.problem
        if not without:
            found = []
        elif problem.stand_in is not None:
            found = [self._against_given(checker, problem, each) for each in without]
        elif len(bound) == 1:
            found = [checker.unchecked(bound[0].plan)]
        else:
            found = self._against_each_other(checker, without, bound, problem.tolerance)
        known = dict(zip(map(id, without), found, strict=True))
        verdicts = [known.get(id(each)) or self._against_expect(checker, each) for each in bound]
        # Different steps, as an operator may make for each shader, need not leave the same behind.
        is_shared = problem.has_fixed_steps and all(e.workload.problem is problem for e in bound)
        is_alike = is_shared or all(len(each.steps) == 1 for each in bound)
        if any(each.fault for each in verdicts) or not is_alike:
            return verdicts
        if problem.stand_in is not None:
            rival = self._rival_from_given(checker, problem)
        elif len(bound) > 1 and not without:
            rival = self._as_rival(checker, bound[0])
        else:
            rival = None
        if rival is None:
            return verdicts
        unlike = [self._unlike(rival, checker, each) for each in bound]
        if rival.workload is bound[0].workload and any(unlike):  # Either side may be the wrong one.
            unlike[0] = "It differs from another candidate in an output that expect does not name."
        return [
            replace(verdict, unlike=said, warnings=(said, *verdict.warnings)) if said else verdict
            for verdict, said in zip(verdicts, unlike, strict=True)
        ]

    def _unlike(self, rival: Rival, checker: Checker, bound: Ready) -> str:
        """How it differs from the rival in what the reference leaves out. Empty if it does not."""
        doubt = partial(checker.doubt_of_unnamed, bound, self._named(bound))
        if bound.workload is rival.workload or not (found := doubt(rival)):
            return ""
        if not rival.peer.readings:
            return found
        if variation := self._learnt(checker, rival.workload, key=rival.workload):
            return doubt(rival._replace(peer=rival.peer._replace(variation=variation)))
        return found

    def _named(self, bound: Ready) -> Collection[Where]:
        """The outputs that its reference covers."""
        if (expect := bound.workload.problem.expect) is not None:
            return named_by(bound.plan, expect)
        assert self._given is not None
        return self._given.readings

    def _rival_from_given(self, checker: Checker, problem: Problem) -> Rival | None:
        """The shader as given, as the rival in unnamed outputs. None if it fails, or is wrong."""
        assert problem.stand_in is not None
        if self._has_tried_given:
            return self._given_as_rival
        self._has_tried_given, given = True, Workload(_GIVEN, *problem.stand_in, problem)
        try:
            steps = given.steps()
        except Exception:  # The user's functions may know only the values in the space.
            return None
        try:
            plan = checker.bind(steps)
            bound = Ready(given, steps, Work(None, None), plan)
            has_unnamed = unnamed_columns(plan, self._named(bound))
            if has_unnamed and self._against_expect(checker, bound).fault:
                return None
            rival = self._as_rival(checker, bound)
        except WorkbenchError as fault:
            raise GivenFailedError from fault
        self._given_as_rival = rival._replace(inputs=inputs_of(plan), is_required=True)
        return self._given_as_rival

    def _as_rival(self, checker: Checker, bound: Ready) -> Rival:
        workload, plan = bound.workload, bound.plan
        columns = unnamed_columns(plan, self._named(bound))
        if not columns:
            return Rival(workload, Peer(workload.name, {}, {}))
        return rival_of(workload, plan, columns, checker.as_peer(workload.name, plan))

    def _against_expect(self, checker: Checker, bound: Ready) -> Verdict:
        expect, tolerance = bound.workload.problem.expect, bound.workload.problem.tolerance
        assert expect is not None
        if not isinstance(expect, Recording):
            return checker.against_expect(bound, expect)

        def plan_of(step: Step) -> Plan | None:
            try:
                return checker.bind([step])
            except UnsupportedError:  # This device can run the candidate, but not the original.
                return None

        witness = expect.witness
        if bound.plan.unread and witness not in self._spared:
            plan = plan_of(witness)
            self._spared[witness] = checker.spared_by(plan) if plan else {}
        spared = self._spared[witness] if bound.plan.unread else {}

        # Without atomics only a race can make an output vary, so that is sought after a failure.
        is_atomic = has_atomics(witness.shader.spirv)
        if not is_atomic:
            verdict = checker.against_recording(bound, expect, spared, Variation())
            if verdict.fault is None:
                return verdict
        if witness not in self._variations and (plan := plan_of(witness)):
            recorded = None
            if is_atomic and not expect.was_replaced:
                recorded = expected_of(bound.plan, expect).values
            self._learn(checker, witness, [witness], plan, tolerance, recorded)
        variation = self._variations.get(witness, Variation())
        if variation or is_atomic:
            verdict = checker.against_recording(bound, expect, spared, variation)
        return verdict

    def _against_given(self, checker: Checker, problem: Problem, bound: Ready) -> Verdict:
        assert problem.stand_in is not None
        given, tolerance = Workload(_GIVEN, *problem.stand_in, problem), problem.tolerance
        if self._given is None:
            self._given = self._run_given(checker, given)
        verdict = checker.against_peers(bound.workload.name, bound.plan, [self._given], tolerance)
        if verdict.dropped:
            fault = f"It does not write {', '.join(verdict.dropped)}, as the given shader does."
            return Verdict(checked=True, fault=fault)
        if verdict.fault is None:
            return verdict
        if not (variation := self._learnt(checker, given, key=problem)):
            return verdict
        peer = self._given._replace(variation=variation)
        return checker.against_peers(bound.workload.name, bound.plan, [peer], tolerance)

    def _run_given(self, checker: Checker, given: Workload) -> Peer:
        try:
            return checker.as_peer(given.name, checker.bind(given.steps()))
        except WorkbenchError as fault:
            if self._device.may_be_chance(fault):
                raise
            raise NoReferenceError(
                "Without expect=, candidates are checked against the shader as it was given, "
                f"but that failed: {fault}"
            ) from None

    def _against_each_other(
        self, checker: Checker, judged: list[Ready], bound: Sequence[Ready], tolerance: Tolerance
    ) -> list[Verdict]:
        runs = {id(each): checker.as_peer(each.workload.name, each.plan) for each in bound}

        def against_others(each: Ready, varying: dict[int, Variation]) -> Verdict:
            others = [
                peer._replace(variation=shared_by(varying[id(each)], varying[key]))
                for key, peer in runs.items()
                if key != id(each)
            ]
            return checker.against_peers(each.workload.name, each.plan, others, tolerance)

        found = [against_others(each, dict.fromkeys(runs, Variation())) for each in judged]
        if any(each.fault for each in found):
            varying = {
                id(each): self._learn(checker, each.workload, each.steps, each.plan, tolerance)
                for each in bound
            }
            if any(varying.values()):
                return [against_others(each, varying) for each in judged]
        return found

    def _learnt(self, checker: Checker, workload: Workload, key: object) -> Variation:
        """What varies between the workload's runs. It is found out once for each `key`."""
        if key not in self._variations:
            steps = workload.steps()
            plan = checker.bind(steps)
            self._learn(checker, key, steps, plan, workload.problem.tolerance)
        return self._variations[key]

    def _learn(
        self,
        checker: Checker,
        key: object,
        steps: Sequence[Step],
        plan: Plan,
        tolerance: Tolerance,
        recorded: Values | None = None,
    ) -> Variation:
        """Find out what varies. One device may always keep to one order, so another is forced."""
        self._variations[key] = Variation()  # If these runs fail, they are not made again.
        runs = [checker.readings(plan) for _ in range(_RUNS)]
        dispatches = list(plan.job.dispatches)
        for index, step in dict(zip(plan.job.order, steps, strict=True)).items():
            own = dispatches[index]
            groups = own.groups if own.indirect is None else None
            spirv = reordered(own.program.spirv, step.shader.local_size, groups, own.base)
            dispatches[index] = own._replace(program=own.program._replace(spirv=spirv))
        job = plan.job._replace(dispatches=tuple(dispatches))
        with noting_in_errors(_REORDERED):
            handle = plan.device.prepare(job, checker.compile_timeout_s)
            runs += [checker.readings(replace(plan, job=job, handle=handle)) for _ in range(_RUNS)]
        self._variations[key] = variation_in(runs, tolerance, recorded)
        return self._variations[key]
