"""An explorer's report: its verdict, and then its results."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.explorer import attempts
from workbench.explorer.attempts import Attempt
from workbench.explorer.follow_ups import find_costs
from workbench.explorer.relative_times import caveats, relative_time, why_incomparable
from workbench.explorer.session import Session
from workbench.explorer.widgets.base import Prompt
from workbench.explorer.widgets.questions import write_unless_there
from workbench.results.result import duration
from workbench.views.document import Contents
from workbench.views.reports import write_report, writer_for


def export(prompt: Prompt, session: Session, name: str) -> None:
    """Write the report of the last good attempt, and ask first if the file exists."""

    def write(path: Path) -> str:
        attempt = session.log.last_good()
        write_explorer_report(session, attempt, path)
        return _why_not_the_newest(session, attempt)

    writer_for(Path(name.strip()))
    write_unless_there(prompt, name, write)


def write_explorer_report(session: Session, current: Attempt, path: Path) -> Path:
    """Write a report of the current attempt, after the baseline's results if that is another."""
    results: list[Any] = []
    for attempt in dict.fromkeys([session.log.baseline or current, current]):
        with attempts.options_of(attempt.state):
            find_costs(attempt)
        named = [each for each in (attempt.measurement, *attempt.inspections) if each is not None]
        results += [replace(each, name=f"{each.name} ({_title(attempt)})") for each in named]
    follow_ups = (current.diagnosis, current.soundness, current.trace)
    results += [each for each in follow_ups if each is not None]
    title = f"Exploring {session.subject.title}"
    said = [*_verdicts(session, current), _why_not_the_newest(session, current)]
    return write_report(Contents(results, title, list(filter(None, said))), path)


def _why_not_the_newest(session: Session, current: Attempt) -> str:
    latest = session.log.latest
    if latest is None or (latest is current and not session.runner.is_pending):
        return ""
    why = "has no result yet" if session.runner.is_pending else f"has the status {latest.status}"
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
    good = [each for each in session.log.attempts.values() if each.measurement]
    rivals = {good[0]: "the start"}
    if session.log.baseline:
        rivals[session.log.baseline] = "the baseline"
    for rival, called in rivals.items():
        said.append(relative_time(current, rival, f"{called} (attempt {rival.number})").sentences)
    times = {
        each: other.median_us
        for each in good
        if (other := each.measurement)
        and each.session_id == current.session_id
        and not (why_incomparable(other, timed) or caveats(other, timed) or each.is_unsound)
        and each.differs_from is None
    }
    fastest = min(times, key=times.__getitem__, default=current)
    if relative_time(fastest, current).verdict == "faster":
        said.append(f"The fastest was {_title(fastest)}, with {duration(times[fastest])}.")
    return said
