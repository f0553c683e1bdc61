"""Sanitizing an entrant: each of its dispatches in turn."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from workbench.execution.rigs import Rig, rigs_of
from workbench.instrument import journal
from workbench.instrument.sanitizing import Sanitizing
from workbench.kernel.instrumenting import instrumented
from workbench.measuring.bench import Bench
from workbench.measuring.problems import Entrant
from workbench.model.errors import ArgumentError, suggest
from workbench.model.quotes import source_line
from workbench.model.values import AnyArray
from workbench.observing.flaws import Examination, Flaw, Sighting, out_of_bounds, where
from workbench.observing.soundness import Soundness, SoundnessRecord
from workbench.observing.watching import Logged, Watch

Robust = bool | str | int | Collection[str | int | tuple[int, int]] | None
"""The buffers and images that may be accessed out of bounds: all, none, or these."""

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
                if flaw.identity in found:
                    found[flaw.identity].count += flaw.count
                    found[flaw.identity].writes_outside |= flaw.writes_outside
                else:
                    found[flaw.identity] = flaw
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
    if any(each.line is None for each in record.flaws):
        record.remarks.append(NO_LINES)
    record.gaps, record.remarks = (list(dict.fromkeys(e)) for e in (record.gaps, record.remarks))
    return Soundness(record, outputs)


def robust_names(robust: Any) -> bool | frozenset[str]:
    if robust is None or isinstance(robust, bool):
        return bool(robust)
    keys = robust if isinstance(robust, Collection) and not isinstance(robust, str) else [robust]
    if isinstance(robust, tuple) and [type(each) for each in robust] == [int, int]:
        keys = [robust]  # A set and a binding, as in `args`.
    if not all(isinstance(each, str | int | tuple) for each in keys):
        raise ArgumentError(
            f"robust is True, False, or keys of buffers and images, not {robust!r}."
        )
    return frozenset(str((0, each) if isinstance(each, int) else each) for each in keys)


class _DispatchCheck:
    """Adds to the record all but the flaws."""

    def __init__(self, rig: Rig, record: SoundnessRecord, robust: bool | frozenset[str]) -> None:
        self._rig, self._record, self._robust = rig, record, robust
        kernel, self._made = instrumented(rig.shader, Sanitizing, rig.occasion)
        self._watch = Watch(rig, kernel, self._made)
        self.may_be_robust = {name for each in self._made.checks for name in each.robust_as}

    def flaws(self) -> list[Flaw]:
        found = [*self._in_logs(), *self._out_of_bounds()]
        texts = self._made.lines.texts
        for flaw in found:
            flaw.source = source_line(texts, flaw.file, flaw.line)
            flaw.other_source = source_line(texts, flaw.other_file, flaw.other_line)
        record = self._record
        record.workgroups += self._rig.occasion.group_count
        record.device_us += self._rig.device_s * 1e6
        record.gaps += [
            f"{name} is reached by {instruction}, which is not checked."
            for name, instruction in self._made.unseen.items()
        ]
        return found

    def _in_logs(self) -> list[Flaw]:
        found, skipped = self._by_patterns()
        if not self._watch.is_steady and (sample := self._watch.one_sample()):
            examination = self._examined(sample)
            weights = np.zeros(len(self._watch.pattern_of))
            weights[sample.groups], skipped = sample.weights(examination.depend_on_values)
            later = _counted(examination.sightings, weights)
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
        """One workgroup stands for its pattern, unless its verdict may be its own.

        Gives also the number of those that none stands for.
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
        sightings = [sighting for each in examined for sighting in each.sightings]
        return _counted(sightings, weights), len(weights) - int(weights.sum())

    def _examined(self, logged: Logged) -> Examination:
        examination = Examination(logged, self._made)
        if not logged.log.is_whole:
            self._record.gaps.append(
                f"A workgroup makes more accesses than the {len(logged.log):,} that were "
                "examined. In the rest only bounds were checked. Try a smaller problem."
            )
        self._record.remarks += [
            f"Invocations pass data through {name} across a barrier that does not order "
            "buffers. Declare it coherent, and add memoryBarrierBuffer()."
            for name in sorted(examination.handed_over)
        ]
        if examination.stopped_early:
            self._record.gaps.append("Races after the divergent barrier were not looked for.")
        return examination

    def _out_of_bounds(self) -> Iterator[Flaw]:
        failed = [
            (c, r)
            for c, r in zip(self._made.checks, self._watch.faults, strict=True)
            if r[journal.COUNT]
        ]
        for check, row in sorted(failed, key=lambda pair: pair[1][journal.WHO]):
            names = check.robust_as
            if names and (self._robust is True or names & (self._robust or set())):
                self._record.remarks.append(
                    f"Allowed as robust: {row[journal.COUNT]:,} {check.verb}s outside "
                    f"{check.variable}{where(check.place)}."
                )
            else:
                flaw = out_of_bounds(check, row, self._rig.occasion)
                flaw.count = int(row[journal.COUNT])
                yield flaw


def _counted(sightings: list[Sighting], weights: AnyArray) -> list[Flaw]:
    """Those of the earliest workgroups first, as they are to be the examples."""
    ordered = sorted(sightings, key=lambda each: each.groups.min())
    return [replace(flaw, count=round(weights[groups].sum())) for flaw, groups in ordered]
