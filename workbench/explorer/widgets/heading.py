"""What an explorer says of its newest attempt, above the editor and below it."""

import re

from markupsafe import Markup

from workbench.explorer.attempts import Attempt
from workbench.explorer.differences import between_calls
from workbench.explorer.knobs import Knob
from workbench.explorer.relative_times import relative_time
from workbench.explorer.session import Session
from workbench.explorer.widgets.base import error_html
from workbench.results.result import duration, number
from workbench.views.markup import join, marked, notes, tag

_OUTCOMES = {
    "compile_error": "Does not compile",
    "wrong_answer": "Wrong answer",
    "timed_out": "Timed out",
    "crashed": "Crashed",
    "stopped": "Stopped",
}


def heading(session: Session) -> Markup:
    """The shader's name over three lines: the figures, the verdict, and what is going on."""
    attempt = session.log.compiled
    if attempt is None or attempt.number or attempt.early_us is None:
        attempt = session.log.latest or attempt  # Until a running attempt has a time to show.
    is_running = attempt is not None and not attempt.number and attempt.state is session.state
    is_old = not is_running and (session.runner.is_pending or attempt is not session.log.latest)
    shown = result(attempt, session.log.baseline, " wb-old" if is_old else "")
    return title(session) + tag("div", shown + _status(session), "wb-heading")


def title(session: Session) -> Markup:
    return tag("h4", session.subject.title)


def result(attempt: Attempt | None, baseline: Attempt | None, css: str = "") -> Markup:
    figures = tag("div", _figures(attempt) if attempt else "No result yet", "wb-headline" + css)
    return figures + tag("div", _verdict(attempt, baseline) if attempt else "", css)


def _figures(attempt: Attempt) -> str:
    timed, said = attempt.measurement, []
    if attempt.error is not None:
        said.append(_OUTCOMES.get(attempt.status, "Failed"))
    elif timed is not None:
        rates = {"GB/s": timed.gb_per_s, "GFLOP/s": timed.gflop_per_s}
        said.append(duration(timed.median_us))
        said += [f"{number(rate)} {unit}" for unit, rate in rates.items() if rate]
    elif attempt.early_us is not None:
        said.append(f"about {duration(attempt.early_us)}")
    for each in attempt.inspections[:1]:
        if (registers := each.figures["registers"]) is not None:
            said.append(f"{registers} registers on {each.target}")
    return " · ".join(said) or "Compiled"


def _verdict(attempt: Attempt, baseline: Attempt | None) -> Markup:
    if not attempt.number:
        return tag("span", "From the first samples" if attempt.early_us else "", "wb-note")
    found = relative_time(attempt, baseline)
    parts = []
    if word := found.brief:
        css = {"faster": "wb-good", "slower": "wb-bad"}.get(word, "")
        parts.append(tag("span", f"{marked(word)}: {found.said}", css))
        parts.append(tag("span", "paired" if found.is_paired else "separate runs", "wb-note"))
    elif found.said:
        parts.append(tag("span", found.said.rstrip(".")))
    parts.append(tag("span", f"attempt {attempt.number}", "wb-note"))
    if (timed := attempt.measurement) is not None:
        checked = "output checked" if timed.checked else "output not checked"
        device = re.sub(r" \(LLVM.*?\)", "", timed.device)
        parts += [tag("span", each, "wb-note") for each in (checked, device)]
    return Markup(" · ").join(parts)


def _status(session: Session) -> Markup:
    latest, runner = session.log.latest, session.runner
    activity = f"{runner.activity}: {runner.stage}" if runner.stage else runner.activity
    doing = f"{activity} …" if activity else ""
    if runner.is_pending or runner.wants_diagnosis or latest is None:
        return tag("div", doing, "wb-note wb-status")
    if latest.error is not None:
        first = str(latest.error).split("\n")[0] or type(latest.error).__name__
        first = first.replace(f"{session.subject.recipe.folder}/", "")
        return tag("div", f"✗ {first}", "wb-bad wb-status")
    if latest.is_unsound:
        return tag("div", "! The sanitizer has findings, marked in the gutter.", "wb-bad wb-status")
    return tag("div", doing or "Up to date.", "wb-note wb-status")


def messages(session: Session, knobs: list[Knob]) -> Markup:
    """The whole of the newest error, and all else that the user should know."""
    latest, parts = session.log.latest, []
    warnings = [*session.autosave.warnings, session.autosave.failure]
    restored = session.working.restored
    if restored and latest and not session.runner.is_pending:
        other = between_calls(restored, latest)
        if used := ", ".join(f"{key}={was}" for key, (was, _) in other.items()):
            warnings.append(f"Attempt {restored.number} came from another call, which had {used}.")
    if session.working.is_behind:
        warnings.append(
            f"{session.documents.path} has changed on disk since it was loaded. This is not its "
            "text. Load it again, or pass watch=True."
        )
    parts += [tag("div", each, "wb-bad") for each in warnings if each]
    if latest is not None and latest.error is not None:
        parts.append(error_html(latest.error))
        if session.log.good is not None:
            parts.append(notes([f"The last attempt that worked is {session.log.good.number}."]))
    if latest is not None:
        parts.append(findings(latest))
    if latest is not None and latest.shader is not None:
        idle = latest.state.edits.keys() - latest.includes.keys()
        parts.append(notes(f"{path} is edited, but is not included." for path in sorted(idle)))
    said = [session.subject.about]
    if session.state.settings:
        said.append(f"Set here: {', '.join(map(str, session.state.settings))}.")
    said += [
        f"{each.key}={each.value} overrides the source's {each.overridden}."
        for each in knobs
        if each.overridden
    ]
    return join(parts) + notes([" ".join(said).strip()])


def findings(attempt: Attempt) -> Markup:
    """The compiler's warnings, and the sanitizer's verdict."""
    said = attempt.shader.warnings.splitlines() if attempt.shader else []
    verdict = Markup("")
    if (found := attempt.soundness) is not None:
        css = "wb-note" if found.sound else "wb-bad"
        verdict = tag("div", f"Sanitized {found.headline}.", css) + notes(found.notes)
    return notes(said) + verdict + notes(attempt.gaps)
