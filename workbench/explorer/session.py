"""An explorer without its widgets: what the user can do, each under one lock."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from workbench.errors import ArgumentError, StoppedError
from workbench.explorer import kept_work
from workbench.explorer.attempt_log import AttemptLog
from workbench.explorer.attempts import Attempt
from workbench.explorer.autosave import Autosave
from workbench.explorer.background import LatestTaskQueue
from workbench.explorer.documents import Documents, Texts
from workbench.explorer.kept_work import KeptWork, WorkStore
from workbench.explorer.runner import STOPPED, AttemptRunner
from workbench.explorer.state import State
from workbench.explorer.subjects import Subject
from workbench.explorer.working_copy import WorkingCopy

_CLOSED = "This explorer is closed, and tries no change. Running its cell again closes it too."
_POLL_S = 0.1


class Session:
    """`runner` tries the `working` copy, its attempts go to `log`, and `autosave` keeps both.

    `changed` is called on any thread, whenever there is something new to show.
    """

    def __init__(
        self,
        subject: Subject,
        state: State,
        store: WorkStore | None,
        changed: Callable[[], None],
        failed: Callable[[Exception], None],
        saved: Callable[[], None] | None,
    ) -> None:
        self.subject = subject
        self.lock = threading.RLock()
        self.documents = Documents(subject.recipe)
        self.working = WorkingCopy(state, self.documents)
        self.log = AttemptLog(state)
        self.autosave = Autosave(store, self.working, self.log)
        self.runner = AttemptRunner(
            subject, self.working, self.log, self.lock, self.autosave.write, changed, failed
        )
        self._changed, self._saved = changed, saved
        self._is_closed = self._has_refused = False

    @property
    def state(self) -> State:
        return self.working.state

    def change(self, edit: Callable[[State], State], delay_s: float = 0.0) -> None:
        """Edit the state, and try it unless another change comes within `delay_s`."""
        with self._changing(delay_s):
            self.working.state = edit(self.state)

    def write(self, texts: Mapping[str, Any], delay_s: float) -> None:
        """Take the editor's `source` or `edits`, unless the state has them already."""
        with self.lock:
            if (typed := replace(self.state, **texts)) != self.state:
                self.change(lambda _: self.working.without_saved(typed), delay_s)

    def restore(self, attempt: Attempt) -> None:
        with self._changing():
            self._log_untried_edits()
            self.working.restore(attempt)

    def reload(self, changed: Texts) -> None:
        with self._changing():
            self._log_untried_edits()
            self.working.reload(changed)

    def watch(self, polls: LatestTaskQueue, before: Texts | None = None) -> None:
        """Reload the files that change on disk, until `polls` is closed."""
        with self.lock:
            now = self.documents.changes()
            # A file that is being saved may be half written, or gone, for a moment.
            if now and now == before:
                self.reload(now)
        polls.submit(lambda _: self.watch(polls, now), _POLL_S)

    def resume(self, kept: KeptWork) -> None:
        with self._changing():
            self._log_untried_edits()
            left = self.autosave.resume(kept)
        if not self.autosave.failure:
            kept_work.discard(left)

    def save(self, overwrite: bool) -> list[Path]:
        with self.lock:
            was_gone = self.documents.is_gone
            try:
                written = self.working.save(overwrite)
            finally:
                self.autosave.write()
                self._changed()
            if was_gone:
                self.change(lambda state: state)
        if self._saved:
            self._saved()
        return written

    def pin(self, attempt: Attempt | None) -> None:
        """Make an attempt the baseline, and compare the latest one with it."""
        if attempt is not None and attempt.error is not None:
            raise ArgumentError(f"Attempt {attempt.number} failed, so it cannot be the baseline.")
        with self.lock:
            self.log.baseline, self.log.is_pinned = attempt, attempt is not None
            latest = self.log.latest
            if latest is not None and latest is not attempt and not self.runner.is_pending:
                self.runner.follow_up_again(latest)
            self.autosave.write()
        self._changed()

    def diagnose(self) -> None:
        """Diagnose the newest state, once it has its result."""
        with self.lock:
            if self._is_closed:
                raise ArgumentError(_CLOSED)
            if self.subject.enter is None:
                raise ArgumentError("A diagnosis runs the shader. Pass args to explore.")
            self.runner.diagnose()
        self._changed()

    def stop(self) -> None:
        with self.lock:
            self.runner.stop()
        self._changed()

    def wait(self, timeout_s: float | None, with_follow_ups: bool) -> bool:
        if self._has_refused:  # A widget's callback has nobody to raise to.
            raise ArgumentError(_CLOSED)
        return self.runner.wait(timeout_s, with_follow_ups)

    def close(self) -> None:
        with self.lock:
            self._is_closed = True
            self.runner.close()
            self.autosave.close()

    @contextmanager
    def _changing(self, delay_s: float = 0.0) -> Iterator[None]:
        """The block changes the working copy, which is then tried, kept and shown."""
        with self.lock:
            if self._is_closed:
                self._has_refused = True
                raise ArgumentError(_CLOSED)
            self.working.restored = None
            yield
            self.runner.submit(delay_s)
            self.autosave.write()
        self._changed()

    def _log_untried_edits(self) -> None:
        """Save edits that no attempt holds from being replaced, as a stopped attempt."""
        state = self.state
        is_edited = state.is_edited(self.documents.source)
        if is_edited and not any(each.holds(state) for each in self.log.attempts.values()):
            session_id = self.runner.session_id
            attempt = Attempt(state=state, session_id=session_id, sought=dict(state.edits))
            attempt.fail(StoppedError(STOPPED))
            self.log.add(attempt)
