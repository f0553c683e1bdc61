"""From the experiments that gained to faults: causes stand for their symptoms."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.diagnosis.examining import Examination, Tried
from workbench.diagnosis.experiments.experiment import Suspect
from workbench.diagnosis.faults import ExperimentRow, Fault
from workbench.results.quotes import source_line
from workbench.results.result import duration

_EXPLAINS = 0.7
"""A cause that gains this share of what a symptom gains accounts for it."""
_EXPLAINS_SCATTERED = 0.3
"""Less will do for scattered loads, since serving them from the cache also gathers them."""
_MORE_TOGETHER = 0.1
"""Removing all costs of a kind is the finding if it gains this much more than any one of them."""


def drop_symptoms(tried: Sequence[Tried]) -> None:
    """Take the outcome "finding" from each experiment that another one accounts for."""
    gained = [each for each in tried if each.outcome == "finding"]
    for joint in (each for each in gained if each.suspect.is_joint):
        singles = [each for each in gained if _is_part_of(each.suspect, joint.suspect)]
        if singles and joint.gain < max(each.gain for each in singles) + _MORE_TOGETHER:
            joint.outcome, joint.why = "covered", "it gains little more than one of its parts"
        else:
            for each in singles:
                each.outcome, each.why = "covered", "it is a part of a larger finding"
    gained = [each for each in tried if each.outcome == "finding"]
    for symptom in gained:
        for cause in gained:
            if _accounts_for(cause, symptom):
                symptom.outcome = "covered"
                symptom.why = f"it is a symptom of the finding {cause.suspect.kind}"
                break


def _is_part_of(single: Suspect, joint: Suspect) -> bool:
    return single.kind == joint.kind and single.has_joint


def _accounts_for(cause: Tried, symptom: Tried) -> bool:
    """Waiting for loads shows when there is too little else to run, or accesses are scattered."""
    if symptom.suspect.kind != "latency":
        return False
    kind, share = cause.suspect.kind, cause.gain / symptom.gain
    if kind == "uncoalesced" and not cause.suspect.variables.isdisjoint(symptom.suspect.variables):
        return share >= _EXPLAINS_SCATTERED
    return kind in ("uncoalesced", "occupancy", "launch") and share >= _EXPLAINS


def faults_of(examination: Examination, name: str, share: float) -> Iterator[Fault]:
    """The findings. `share` is that of the dispatch, and those like it, in the whole workload."""
    texts, before_us = examination.evidence.code.lines.texts, examination.evidence.time_us
    for each in examination.tried:
        if each.outcome != "finding" or each.ratio is None:
            continue
        suspect, (ratio, low, high) = each.suspect, each.ratio
        file, line = suspect.place or (None, None)
        times = f"{duration(before_us * ratio)} in place of {duration(before_us)}"
        if each.is_at_floor:
            times += ", which is as fast as its bytes can be moved"
        evidence = f"With {suspect.change}, it takes {times}. {each.moved}".strip()
        yield Fault(
            kind=suspect.kind,
            shader=name,
            file=file,
            line=line,
            source=source_line(texts, file, line),
            gain_percent=100 * share * (1 - ratio),
            gain_low_percent=100 * share * (1 - high),
            gain_high_percent=100 * share * (1 - low),
            finding=f"{suspect.finding} {evidence}",
            advice=suspect.advice,
        )


def rows_of(examination: Examination, name: str) -> Iterator[ExperimentRow]:
    for each in examination.tried:
        file, line = each.suspect.place or (None, None)
        yield ExperimentRow(
            kind=each.suspect.kind,
            shader=name,
            file=file,
            line=line,
            change=each.suspect.change,
            gain_percent=100 * each.gain if each.ratio else None,
            outcome=each.outcome,
            why=each.why,
        )


def merged(by_dispatch: Sequence[Sequence[Fault]]) -> list[Fault]:
    """The faults, largest first. One that several dispatches have gains the sum of their shares."""
    alike: dict[object, list[Fault]] = defaultdict(list)
    for faults in by_dispatch:
        seen: Counter[object] = Counter()
        for each in faults:
            key = each.shader, each.kind, each.file, each.line, each.advice
            alike[key, seen[key]].append(each)
            seen[key] += 1
    found = (
        replace(
            max(own, key=lambda each: each.gain_percent),
            gain_percent=sum(each.gain_percent for each in own),
            gain_low_percent=sum(each.gain_low_percent for each in own),
            gain_high_percent=sum(each.gain_high_percent for each in own),
        )
        for own in alike.values()
    )
    return sorted(found, key=lambda each: -each.gain_percent)
