"""Sanitizing an entrant: each of its dispatches in turn."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from workbench.execution.rigs import Rig, rigs_of
from workbench.instrument import journal
from workbench.instrument.guarding import BUFFER, IMAGE
from workbench.instrument.sanitizing import Sanitizing
from workbench.instrument.sites import Check
from workbench.kernel.instrumenting import instrumented
from workbench.measuring.bench import Bench
from workbench.measuring.problems import Entrant
from workbench.model.errors import ArgumentError, suggest
from workbench.model.values import AnyArray
from workbench.observing.flaws import Examination, Flaw, Sighting, out_of_bounds, where
from workbench.observing.soundness import Soundness, SoundnessRecord
from workbench.observing.watching import Watch

Robust = bool | str | Collection[str] | None
"""The buffers and images that may be accessed out of bounds: all, none, or those named."""

NO_LINES = "The SPIR-V has no line information. Load its source, or compile it with -g."
_KINDS = ("out_of_bounds", "divergent_barrier", "race", "uninitialized")


def sanitize(bench: Bench, entrant: Entrant, robust: Robust, *, shows: bool = True) -> Soundness:
    """With `shows`, the result has the outputs."""
    names = robust_names(robust)
    found: dict[object, Flaw] = {}
    known: set[str] = set()
    with bench.holding(entrant) as held:
        record = SoundnessRecord(name=entrant.name, provenance=bench.provenance_of(held))
        for rig in rigs_of(held.plan, held.steps, bench.settings, bench.timeout_s):
            is_robust = rig.dispatch.program.robustness or rig.device.request.robust_access
            own = _DispatchCheck(rig, record, bool(is_robust) if robust is None else names)
            for flaw in own.flaws():
                first = found.setdefault(flaw.identity, flaw)
                first.count += flaw.count if first is not flaw else 0
            known |= own.may_be_robust
        outputs = held.plan.outputs(bench.settings, held.plan.read) if shows else None
    for name in set() if isinstance(names, bool) else names - known:
        record.remarks.append(
            f"robust names {name!r}, but no buffer or image of that name is indexed."
            + suggest(name, known)
        )
    record.flaws = sorted(
        found.values(), key=lambda f: (_KINDS.index(f.kind), f.file or "", f.line or 0)
    )
    record.remarks += [NO_LINES] * any(each.line is None for each in record.flaws)
    record.gaps, record.remarks = (list(dict.fromkeys(e)) for e in (record.gaps, record.remarks))
    return Soundness(record, outputs)


def robust_names(robust: Any) -> bool | frozenset[str]:
    if robust is None or isinstance(robust, bool):
        return bool(robust)
    names = [robust] if isinstance(robust, str) else robust
    if not isinstance(names, Collection) or not all(isinstance(each, str) for each in names):
        raise ArgumentError(
            f"robust is True, False, or names of buffers and images, not {robust!r}."
        )
    return frozenset(names)


class _DispatchCheck:
    """Adds to the record all but the flaws."""

    def __init__(self, rig: Rig, record: SoundnessRecord, robust: bool | frozenset[str]) -> None:
        self._rig, self._record, self._robust = rig, record, robust
        make = partial(Sanitizing, occasion=rig.occasion)
        kernel, self._made = instrumented(rig.shader, "sanitize", make, optimized=False)
        self._watch = Watch(rig, kernel, self._made)
        self.may_be_robust = {name for each in self._made.checks for name in _names_of(each)}

    def flaws(self) -> list[Flaw]:
        found = [*self._in_logs(), *self._out_of_bounds()]
        record = self._record
        record.workgroups += self._rig.occasion.group_count
        record.device_us += self._rig.device_s * 1e6
        record.gaps += [
            f"{name} is reached by {instruction}, which is not checked."
            for name, instruction in self._made.unseen.items()
        ]
        return found

    def _in_logs(self) -> Iterator[Flaw]:
        """One workgroup stands for its pattern, unless its verdict may be its own."""
        watch = self._watch
        weights = np.zeros(len(watch.pattern_of), np.int64)
        # The workgroups at the end are the likeliest to differ in a way that matters.
        leaders = np.sort(watch.leaders)
        leaders = np.concatenate([leaders[:1], leaders[1:][-1:], watch.spread(leaders[1:-1])])
        chosen = leaders[: max(len(watch.affordable(leaders)), 1)]
        sightings, doubted = self._examined(chosen)
        weights[chosen] = watch.sizes[watch.pattern_of[chosen]]
        weights[doubted] = 1
        peers = np.flatnonzero(
            np.isin(watch.pattern_of, watch.pattern_of[doubted]) & (weights == 0)
        )
        peers = watch.affordable(watch.spread(peers))
        sightings += self._examined(peers)[0]
        weights[peers] = 1
        if skipped := len(weights) - int(weights.sum()):
            self._record.gaps.append(
                f"In {skipped:,} of {len(weights):,} workgroups only bounds were checked: they "
                "differ too much for one to stand for the others. To examine more, raise the "
                "option instrument.max_events."
            )
        for flaw, groups in sorted(sightings, key=lambda each: each.groups.min()):
            flaw.count = int(weights[groups].sum())
            yield flaw

    def _examined(self, groups: AnyArray) -> tuple[list[Sighting], AnyArray]:
        """What was found, and those of the workgroups that cannot stand for others."""
        sightings, doubted = list[Sighting](), set[int]()
        for logged in self._watch.log(groups):
            examination = Examination(logged, self._made)
            sightings += examination.sightings
            before, now = (e.patterns[logged.groups] for e in (self._watch.first, logged.state))
            doubted |= examination.depend_on_values | set(logged.groups[before != now].tolist())
            if not logged.log.is_whole:
                self._record.gaps.append(
                    f"A workgroup makes more accesses than the {len(logged.log):,} that were "
                    "examined. In the rest only bounds were checked. Try a smaller problem."
                )
            self._record.remarks += [
                f"Invocations pass data through {name} across barrier(), which Vulkan promises "
                "only for shared memory. Declare it coherent, and add memoryBarrierBuffer()."
                for name in sorted(examination.handed_over)
            ]
            if examination.stopped_early:
                self._record.gaps.append("Races after the divergent barrier were not looked for.")
        return sightings, np.array(sorted(doubted), np.int64)

    def _out_of_bounds(self) -> Iterator[Flaw]:
        failed = [
            (c, r)
            for c, r in zip(self._made.checks, self._watch.faults, strict=True)
            if r[journal.COUNT]
        ]
        for check, row in sorted(failed, key=lambda pair: pair[1][journal.WHO]):
            names = _names_of(check)
            if names and (self._robust is True or names & (self._robust or set())):
                self._record.remarks.append(
                    f"Allowed as robust: {row[journal.COUNT]:,} {check.verb}s outside "
                    f"{check.variable}{where(check.place)}."
                )
            else:
                flaw = out_of_bounds(check, row, self._rig.occasion)
                flaw.count = int(row[journal.COUNT])
                yield flaw


def _names_of(check: Check) -> frozenset[str]:
    """Those that allow it. Only buffers and images that are bound can be robust."""
    can_be = check.memory in (BUFFER, IMAGE) and check.bounds[-1][0] != "address"
    return frozenset([check.variable, *check.variable.split(".")] if can_be else ())
