"""The verdict on a shader's outputs, and what a judged run comes to."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.data.values import AnyArray
from workbench.measure.check import own_checks, strength
from workbench.measure.check.expected import Where, name_of
from workbench.measure.check.judgements import Judgement
from workbench.measure.check.judging import Readings
from workbench.measure.check.own_checks import OwnChecks
from workbench.measure.check.poisoned_runs import PoisonedRun
from workbench.workload.outputs import Outputs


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


def passed_verdict(
    found: Judgement,
    checks: OwnChecks,
    got: Readings,
    run: PoisonedRun,
    excused: Collection[Where],
) -> Verdict:
    """The verdict on a run without faults. It is unchecked if the check could not have failed."""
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


def failed_verdict(found: Judgement, run: PoisonedRun) -> Verdict:
    wrong = {
        each.where[0]: each.wrong
        for each in reversed(found.faults)
        if len(each.where) == 1 and each.wrong is not None
    }
    fault = " ".join(dict.fromkeys([found.faults[0].message, *found.remarks]))
    return Verdict(checked=True, fault=fault, outputs=run.outputs(), wrong=wrong)
