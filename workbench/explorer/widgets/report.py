"""An explorer's report: its verdict, and then its results."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.explorer import attempts
from workbench.explorer.attempts import Attempt
from workbench.explorer.follow_ups import find_costs
from workbench.explorer.session import Session
from workbench.explorer.standing import caveats, obstacle, standing
from workbench.results.result import duration
from workbench.views.document import Contents
from workbench.views.reports import write_report


def write_explorer_report(session: Session, current: Attempt, path: Path) -> Path:
    """The current attempt, after the baseline if that is another."""
    results: list[Any] = []
    for attempt in dict.fromkeys([session.baseline or current, current]):
        with attempts.options_of(attempt.state):
            find_costs(attempt)
        named = [each for each in (attempt.measurement, *attempt.inspections) if each is not None]
        results += [replace(each, name=f"{each.name} ({_title(attempt)})") for each in named]
    results += [each for each in (current.soundness, current.trace) if each is not None]
    title = f"Exploring {session.subject.title}"
    said = [*_verdicts(session, current), why_not_the_newest(session, current)]
    return write_report(Contents(results, title, list(filter(None, said))), path)


def why_not_the_newest(session: Session, current: Attempt) -> str:
    latest = session.latest
    if latest is None or (latest is current and not session.is_pending):
        return ""
    why = "has no result yet" if session.is_pending else f"has the status {latest.status}"
    return f"The report is of attempt {current.number}, since the newest attempt {why}."


def _title(attempt: Attempt) -> str:
    return f"attempt {attempt.number}: {attempt.changes}"


def _verdicts(session: Session, current: Attempt) -> list[str]:
    timed = current.measurement
    if timed is None:
        return [f"Attempt {current.number} ({current.changes}) was compiled, but not timed."]
    checked = "checked" if timed.checked else "not checked"
    said = [
        f"Attempt {current.number} ({current.changes}) takes {duration(timed.median_us)} on "
        f"{timed.device}. Its output was {checked}."
    ]
    good = [each for each in session.attempts.values() if each.measurement]
    rivals = {good[0]: "the start"} | (
        {session.baseline: "the baseline"} if session.baseline else {}
    )
    for rival, called in rivals.items():
        said += filter(
            None, [standing(current, rival, f"{called} (attempt {rival.number})").sentences]
        )
    times = {
        each: other.median_us
        for each in good
        if (other := each.measurement)
        and each.sitting == current.sitting
        and not (obstacle(other, timed) or caveats(other, timed) or each.is_unsound)
        and each.differs_from is None
    }
    fastest = min(times, key=times.__getitem__, default=current)
    if standing(fastest, current).verdict == "faster":
        said.append(f"The fastest was {_title(fastest)}, with {duration(times[fastest])}.")
    return said
