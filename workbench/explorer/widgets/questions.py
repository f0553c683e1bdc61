"""What an explorer asks before it writes over a file, or takes up earlier work."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as widgets

from workbench.explorer.kept_work import KeptWork
from workbench.explorer.session import Session
from workbench.explorer.widgets.base import Prompt
from workbench.explorer.widgets.history_page import local_time
from workbench.results.result import named
from workbench.system.files import user_path
from workbench.views import markup


def write_unless_there(prompt: Prompt, name: str, write: Callable[[Path], str]) -> None:
    """Ask before a file is replaced. `write` returns any remark on what it wrote."""
    path = user_path(name.strip()).absolute()

    def go_ahead() -> None:
        remark = write(path)
        prompt.say(markup.notes([f"Wrote {path}", remark]))

    if path.is_file():
        prompt.say(f"{path} exists.", {"Overwrite": go_ahead}, refusal="Cancel")
    else:
        go_ahead()


def offer_kept_work(prompt: Prompt, session: Session) -> None:
    if not (offers := session.autosave.offers):
        return
    chosen = widgets.Dropdown(options=[(_about(each), at) for at, each in enumerate(offers)])

    def confirm(question: str, answer: str, action: Callable[[], None]) -> None:
        answers = {answer: action, "Back": lambda: offer_kept_work(prompt, session)}
        prompt.say(question, answers, refusal="Not now")

    def delete(kept: KeptWork) -> None:
        session.autosave.discard(kept)
        offer_kept_work(prompt, session)

    def discard() -> None:
        kept = offers[chosen.value]
        confirm(f"Delete the work of {_about(kept)}?", "Delete", lambda: delete(kept))

    def resume() -> None:
        kept = offers[chosen.value]
        if session.state.is_edited(session.documents.source):
            said = "Resuming replaces the text that you have edited. That stays in History."
            confirm(said, "Resume anyway", lambda: session.resume(kept))
        else:
            session.resume(kept)

    answers = {"Resume": resume, "Discard": discard}
    prompt.say("Earlier work on this shader was kept.", answers, chosen, "Not now")


def _about(kept: KeptWork) -> str:
    work = kept.record
    about = [f"{work.attempts:,} attempt{'' if work.attempts == 1 else 's'}"]
    if work.state.is_edited(work.source):
        about.append("unsaved edits")
    if work.state.settings:  # They tell one row of a sweep from another.
        about.append(named([str(each) for each in work.state.settings]))
    return f"{local_time(work.updated)}: {', '.join(about)}"
