"""From the experiments that gained to faults: causes stand for their symptoms."""

from collections.abc import Iterator, Sequence

from workbench.diagnosis.examining import GAINS, Examination, Tried
from workbench.diagnosis.faults import ExperimentRow, Fault
from workbench.results.quotes import source_line
from workbench.results.result import duration

_EXPLAINS = 0.7
"""A cause that gains this share of what a symptom gains accounts for it."""
_MORE_TOGETHER = 0.1
"""Removing all costs of a kind is the finding if it gains this much more than any one of them."""


def drop_symptoms(tried: Sequence[Tried]) -> None:
    """Take the outcome "finding" from each experiment that another one accounts for."""
    for kind in dict.fromkeys(each.suspect.kind for each in tried):
        gained = [e for e in tried if e.suspect.kind == kind and e.outcome == GAINS]
        singles = [each for each in gained if not each.suspect.is_joint]
        for joint in (each for each in gained if each.suspect.is_joint):
            if singles and joint.gain < max(each.gain for each in singles) + _MORE_TOGETHER:
                joint.outcome = "no more than its parts"
            else:
                for each in singles:
                    each.outcome = "a part of a larger finding"
    gained = [each for each in tried if each.outcome == GAINS]
    for symptom in gained:
        for cause in gained:
            if _can_cause(cause, symptom) and cause.gain >= _EXPLAINS * symptom.gain:
                symptom.outcome = f"a symptom of the finding {cause.suspect.kind}"
                break


def _can_cause(cause: Tried, symptom: Tried) -> bool:
    """Waiting shows when there is too little else to run, or when accesses are scattered."""
    kind, shown = cause.suspect.kind, symptom.suspect.kind
    if kind == "uncoalesced" and shown == "latency":
        return not cause.suspect.variables.isdisjoint(symptom.suspect.variables)
    return kind in ("occupancy", "launch") and shown == "latency"


def faults_of(examination: Examination, name: str, share: float) -> Iterator[Fault]:
    """The findings. `share` is that of the dispatch, and those like it, in the whole workload."""
    texts, before_us = examination.evidence.code.lines.texts, examination.time_us
    for each in examination.tried:
        if each.outcome != GAINS or each.ratio is None:
            continue
        suspect, (ratio, low, high) = each.suspect, each.ratio
        file, line = suspect.place or (None, None)
        times = f"{duration(before_us * ratio)} in place of {duration(before_us)}"
        yield Fault(
            kind=suspect.kind,
            shader=name,
            file=file,
            line=line,
            source=source_line(texts, file, line),
            gain_percent=100 * share * (1 - ratio),
            gain_low_percent=100 * share * (1 - high),
            gain_high_percent=100 * share * (1 - low),
            finding=" ".join(
                [suspect.finding, f"With {suspect.change}, it takes {times}.", *each.remarks]
            ),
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
        )
