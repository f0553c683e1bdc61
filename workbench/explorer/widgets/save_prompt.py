"""What an explorer asks and tells when its shader is saved."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ipywidgets as widgets

from workbench.compiler.languages import SUFFIXES
from workbench.errors import ArgumentError
from workbench.explorer.documents import ChangedOnDiskError
from workbench.explorer.saving import beyond_the_text
from workbench.explorer.session import Session
from workbench.explorer.state import State
from workbench.explorer.widgets.base import Prompt, error_html, guarded
from workbench.explorer.widgets.questions import write_unless_there
from workbench.views import markup


class SavePrompt(Prompt):
    """The prompt of Save and Save as. It shows its own faults, so that a later save clears them."""

    def __init__(self, session: Session, write_shader: Callable[[Path], object]) -> None:
        self._session, self._write_shader = session, write_shader
        self._told_of: State | None = None
        """The state that the prompt tells of. None while it asks something."""
        recipe = session.subject.recipe
        suffix = SUFFIXES[recipe.language] if session.documents.has_source else ".spv"
        self._name = recipe.name + ("-tuned" if recipe.path else "") + suffix
        super().__init__(self._showing_faults)

    def save(self) -> None:
        """Write the edited files. If the shader has no file, ask what to write."""
        if self._session.documents.path is None:
            self.save_as()
        else:
            self._showing_faults(self._save_files)()

    def save_as(self) -> None:
        """Ask for a name, under which the shader on screen is then written."""
        documents, answers = self._session.documents, {}
        name = widgets.Text(self._name, description="File")
        answers["Write"] = lambda: self._write_as(name.value)
        said = ["Write the shader with its values, as a file that loads by itself."]
        if documents.path is None and (edited := documents.unsaved(self._session.state)):
            answers["Overwrite the includes"] = self._save_files
            said.append(f"Or write only your edits of {', '.join(edited)}, in place.")
        self.say(" ".join(said), answers, name, "Cancel")

    def follow(self, state: State) -> None:
        """Dismiss the news of a save once there is something new to save. A question stays."""
        if self._told_of not in (None, state):
            self._told_of = None
            self.dismiss()

    def say(self, said: Any, answers: Any = None, *others: Any, **named: Any) -> None:
        with self._session.lock:
            self._told_of = None if answers else self._session.state
            super().say(said, answers, *others, **named)

    def _write_as(self, name: str) -> None:
        if not name.strip():
            raise ArgumentError("Nothing was written, since the file has no name.")
        self._name = name

        def write(path: Path) -> str:
            self._write_shader(path)
            edited = self._session.documents.unsaved(self._session.state)
            others = ", ".join(each for each in edited if Path(each) != path.resolve())
            return f"The files that you edited were left as they are: {others}." if others else ""

        write_unless_there(self, name, write)

    def _save_files(self, overwrite: bool = False) -> None:
        session = self._session
        try:
            written = session.save(overwrite)
        except ChangedOnDiskError as fault:
            answers = {
                "Overwrite": lambda: self._save_files(overwrite=True),
                "Load the file": lambda: session.reload(session.documents.clashes()),
            }
            self.say(str(fault), answers, refusal="Cancel")
            return
        said = [f"Wrote {path}" for path in written] or ["No file has unsaved changes."]
        if session.documents.path is None:
            said.append("The shader itself has no file, and was not written.")
        elif names := beyond_the_text(session):
            said.append(f"The text does not hold the values of {', '.join(names)}. Save as does.")
        self.say(markup.notes(said))

    def _showing_faults(self, action: Callable[[], Any]) -> Callable[..., None]:
        return guarded(action, lambda fault: self.say(error_html(fault)))
