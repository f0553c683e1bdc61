"""What is in an explorer's editor and controls now, and how files and older work replace it."""

from pathlib import Path

from msgspec.structs import replace

from workbench.explorer.attempts import Attempt
from workbench.explorer.documents import Documents, Texts
from workbench.explorer.kept_records import WorkRecord
from workbench.explorer.state import State


class WorkingCopy:
    """The user's current state, together with the files that its texts were read from."""

    def __init__(self, state: State, documents: Documents) -> None:
        self.state = state
        self.documents = documents
        self.revision = 0
        """How often something else than the user has replaced the state."""
        self.restored: Attempt | None = None
        """The attempt that the state has come from, until the state changes."""
        self.is_behind = False
        """Whether the main file has changed on disk since the editor read it."""

    def restore(self, attempt: Attempt) -> None:
        """Go back to an attempt's settings, its source and the includes that it read."""
        texts = attempt.state.edits | attempt.includes
        self.documents.look_again(texts, texts.keys() - attempt.state.edits.keys())
        self._replace(replace(attempt.state, edits=texts))
        self.restored = attempt

    def reload(self, changed: Texts) -> None:
        """Take the texts of files that have changed on disk, in place of any edits of them."""
        self.documents.accept(changed)
        edits = {path: text for path, text in self.state.edits.items() if path not in changed}
        is_main = self.documents.path in changed and not self.documents.is_gone
        source = self.documents.source if is_main else self.state.source
        self._replace(replace(self.state, source=source, edits=edits))

    def resume(self, work: WorkRecord) -> None:
        """Take kept work's state, with the texts that it edited, so that Save sees a clash."""
        self.documents.accept(work.includes)
        if work.state.source != work.source:
            self.documents.source = work.source
            self._replace(work.state)
        else:
            self._replace(replace(work.state, source=self.documents.source))

    def save(self, overwrite: bool) -> list[Path]:
        try:
            return self.documents.save(self.state, overwrite)
        finally:  # Some files may have been written before one failed.
            self.state = self.without_saved(self.state)
            self.check_main_file()

    def check_main_file(self) -> None:
        self.is_behind = self.documents.path in self.documents.changes()

    def without_saved(self, state: State) -> State:
        """`state` without the edits that equal their files, so that it follows those again."""
        known = self.documents.includes
        return replace(state, edits={p: t for p, t in state.edits.items() if t != known.get(p)})

    def _replace(self, state: State) -> None:
        self.state = self.without_saved(state)
        self.revision += 1
