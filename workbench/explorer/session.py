"""An explorer without its widgets: it tries each state, and holds what came of them."""

import os
import threading
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from workbench.errors import ArgumentError, CompileError, StoppedError, StoreError
from workbench.explorer import attempts, keeping
from workbench.explorer.attempts import Attempt
from workbench.explorer.background import Latest, wait_for_all
from workbench.explorer.differences import changes_in
from workbench.explorer.documents import Documents, Texts
from workbench.explorer.follow_ups import FollowUp, follow_ups
from workbench.explorer.keeping import Kept, Shelf
from workbench.explorer.kept_records import Desk
from workbench.explorer.state import State
from workbench.explorer.subjects import Subject
from workbench.system.cancelling import Unwanted, cancelled_when

_STOPPED = "It was stopped before it had a result."
_CLOSED = "This explorer is closed, and tries no change. Running its cell again closes it too."


class Session:
    """`moved` is called on any thread, whenever there is something new to show.

    `state` is what the user has now. `revision` counts the times that something else than the user
    has replaced it, and `news` the times that an attempt has gained something.
    """

    def __init__(
        self,
        subject: Subject,
        state: State,
        shelf: Shelf | None,
        moved: Callable[[], None],
        failed: Callable[[Exception], None],
    ) -> None:
        self.subject, self.state, self._start = subject, state, state
        self.documents, self.revision, self.news = Documents(subject.recipe), 0, 0
        self.attempts: dict[int, Attempt] = {}
        self.latest: Attempt | None = None
        self.good: Attempt | None = None
        self.baseline: Attempt | None = None
        self._is_pinned = False
        self.compiled: Attempt | None = None
        """The newest attempt that has a shader. It may still be running."""
        self.restored: Attempt | None = None
        """The attempt that `state` has come from, until that changes."""
        self.activity = ""
        """What is being done for the newest state. Empty when all is done."""
        self.is_pending = False
        """Whether the newest state still awaits its attempt."""
        self.offers, self.warnings = shelf.offers() if shelf else ([], [])
        self.unkept = ""
        self.is_behind = False
        """Whether the main file has changed on disk since the editor read it."""
        self.saved: Callable[[], None] = lambda: None
        self.lock = threading.RLock()
        self._shelf, self._moved = shelf, moved
        self._trying, self._observing = Latest(failed), Latest(failed)
        self.sitting = os.urandom(8).hex()
        self._stopping = self._is_kept = self._is_closed = self._has_refused = False
        self._first_includes: dict[str, str] = {}
        self._count = 0
        self._unwritten: list[Attempt] = []

    def change(self, edit: Callable[[State], State], delay_s: float = 0.0) -> None:
        with self.lock:
            if self._is_closed:
                self._has_refused = True
                raise ArgumentError(_CLOSED)
            self.state, self.restored = edit(self.state), None
            self.activity, self.is_pending, self._stopping = "Working", True, False
            self._observing.cancel()
            self._trying.submit(partial(self._try, self.state), delay_s)
            self._keep()
        self._moved()

    def write(self, texts: Mapping[str, Any], delay_s: float) -> None:
        """Take the editor's `source` or `edits`, unless the state has them already."""
        with self.lock:
            if replace(self.state, **texts) != self.state:
                self.change(lambda state: self._without_saved(replace(state, **texts)), delay_s)

    def stop(self) -> None:
        """What is running ends as an attempt with the status "stopped"."""
        with self.lock:
            self._stopping = True
            self._observing.cancel()
            self.activity = "Stopping" if self.is_pending else ""
        self._moved()

    def close(self) -> None:
        with self.lock:
            self._trying.close()
            self._observing.close()
            self.activity, self._is_closed = "", True
            if self.unkept:
                self._keep()
            if self._shelf is not None:
                self._shelf.close()
            self._shelf = None

    @property
    def has_unkept_work(self) -> bool:
        """Whether the user has changed something that is nowhere on disk."""
        return self._is_kept and (self._shelf is None or bool(self.unkept))

    def wait(self, timeout_s: float | None, observed: bool) -> bool:
        if self._has_refused:  # A widget's callback has nobody to raise to.
            raise ArgumentError(_CLOSED)
        lanes = [self._trying, self._observing] if observed else [self._trying]
        return wait_for_all([each.wait for each in lanes], timeout_s)

    def attempt(self, number: int) -> Attempt:
        if number not in self.attempts:
            raise ArgumentError(f"The attempts are 1 to {self._count}, not {number!r}.")
        return self.attempts[number]

    def pin(self, attempt: Attempt | None) -> None:
        if attempt is not None and attempt.error is not None:
            raise ArgumentError(f"Attempt {attempt.number} failed, so it cannot be the baseline.")
        with self.lock:
            self.baseline, latest = attempt, self.latest
            self._is_pinned = attempt is not None
            if latest is not None and latest is not attempt and not self.is_pending:
                self._stopping, latest.gaps = False, []
                self._follow_up(latest, follow_ups(self.subject, latest, attempt))
            self._keep()
        self._moved()

    def restore(self, attempt: Attempt) -> None:
        with self.lock:
            self._set_aside()
            texts = attempt.state.edits | attempt.includes
            self.documents.look_again(texts, texts.keys() - attempt.state.edits.keys())
            self._replace(replace(attempt.state, edits=texts))
            self.restored = attempt

    def reload(self, changed: Texts) -> None:
        """A file that has changed on disk wins over what the editor has of it."""
        with self.lock:
            self._set_aside()
            self.documents.accept(changed)
            edits = {path: text for path, text in self.state.edits.items() if path not in changed}
            is_main = self.documents.path in changed and not self.documents.is_gone
            source = self.documents.source if is_main else self.state.source
            self._replace(replace(self.state, source=source, edits=edits))

    def save(self, overwrite: bool) -> list[Path]:
        with self.lock:
            was_gone = self.documents.is_gone
            try:
                written = self.documents.save(self.state, overwrite)
            finally:  # Some files may have been written before one failed.
                self.state = self._without_saved(self.state)
                self.is_behind = self.documents.path in self.documents.changes()
                self._keep()
                self._moved()
            if was_gone:
                self.change(lambda state: state)
        self.saved()
        return written

    def resume(self, kept: Kept) -> None:
        """Its attempts come first, and those of this explorer after them."""
        assert self._shelf is not None
        with self.lock:
            self._set_aside()
            own_folder, own = self._shelf.folder, list(self.attempts.values())
            desk, earlier, faults = self._shelf.take(kept)
            self.attempts, self._count = earlier, desk.attempts
            self._unwritten, self._is_kept = [], True
            for each in own:
                self._add(each)
            if desk.baseline in self.attempts:
                self.baseline, self._is_pinned = self.attempts[desk.baseline], desk.is_pinned
            self.offers, self.warnings = [], [*self.warnings, *faults]
            # Edits come back with the texts that they were made on, so that Save sees a clash.
            self.documents.accept(desk.includes)
            source = self.documents.source
            if desk.state.source != desk.source:
                source, self.documents.source = desk.state.source, desk.source
            self._replace(replace(desk.state, source=source))
            if not self.unkept:
                keeping.discard(own_folder)

    def discard(self, kept: Kept) -> None:
        keeping.discard(kept.folder)
        self.offers = [each for each in self.offers if each is not kept]
        self._moved()

    def _set_aside(self) -> None:
        """Before the texts are replaced: edits that no attempt holds become a stopped one."""
        state = self.state
        is_edited = state.is_edited(self.documents.source)
        if is_edited and not any(each.holds(state) for each in self.attempts.values()):
            attempt = Attempt(state=state, sitting=self.sitting, sought=dict(state.edits))
            attempt.fail(StoppedError(_STOPPED))
            attempt.changes = changes_in(attempt, self._start, self._first_includes)
            self._add(attempt)

    def _replace(self, state: State) -> None:
        self.revision += 1
        self.change(lambda _: self._without_saved(state))

    def _without_saved(self, state: State) -> State:
        """An include that is as it was saved goes back to following its file."""
        known = self.documents.includes
        return replace(state, edits={p: t for p, t in state.edits.items() if t != known.get(p)})

    def _try(self, state: State, superseded: Unwanted) -> None:
        attempt = Attempt(state=state, sitting=self.sitting)
        try:
            with attempts.options_of(state), cancelled_when(lambda: self._stopping or superseded()):
                self._carry_out(attempt, superseded)
        except KeyboardInterrupt:
            attempt.fail(StoppedError(_STOPPED))
        except (Exception, SystemExit) as fault:  # The user's own functions run here too.
            attempt.fail(fault)
        with self.lock:
            if superseded():
                return
            self._conclude(attempt)
            steps = [] if self._stopping else follow_ups(self.subject, attempt, self.baseline)
            self._follow_up(attempt, steps)
            self._keep()
            self._moved()

    def _carry_out(self, attempt: Attempt, superseded: Unwanted) -> None:
        def show() -> None:
            if not superseded():
                self.compiled, self.news = attempt, self.news + 1
                self._moved()

        if self.documents.is_gone:
            raise CompileError(f"{self.documents.path} is gone, or cannot be read. Save writes it.")
        attempts.build(self.subject, attempt)
        if self.subject.enter is not None:
            with self.lock:
                self.documents.note(attempt.sought, self.state.edits)
            show()
            attempts.measure(self.subject, attempt, show)

    def _conclude(self, attempt: Attempt) -> None:
        if attempt.shader is not None or attempt.sought:
            self.documents.note(attempt.sought, self.state.edits)
        self.is_behind = self.documents.path in self.documents.changes()
        if not self.attempts:
            self._first_includes = attempt.includes
        attempt.changes = changes_in(attempt, self._start, self._first_includes)
        on_screen = {self.good, self.latest, self.compiled}
        self._add(attempt)
        self.latest, self.is_pending, self.news = attempt, False, self.news + 1
        if attempt.shader is not None:
            self.compiled = attempt
        elif self.compiled is not None and not self.compiled.number:  # That one was superseded.
            self.compiled = next((a for a in reversed(self.attempts.values()) if a.shader), None)
        if attempt.error is None:
            self.good, self.baseline = attempt, self.baseline or attempt
        for each in on_screen - {self.good, self.latest, self.compiled}:
            if each is not None:
                each.shed()

    def _add(self, attempt: Attempt) -> None:
        attempt.number = self._count = self._count + 1
        self.attempts = self.attempts | {attempt.number: attempt}
        self._unwritten.append(attempt)

    def _follow_up(self, attempt: Attempt, steps: list[FollowUp]) -> None:
        """Start the first of `steps`, which starts the next. Hold the lock."""

        def task(superseded: Unwanted) -> None:
            rest: list[FollowUp] = []
            try:
                with attempts.options_of(attempt.state), cancelled_when(superseded):
                    steps[0].do()
                rest = steps[1:]
            finally:
                with self.lock:
                    self.news += 1
                    self._unwritten.append(attempt)
                    self._replace_unsound_baseline(attempt)
                    self._keep()
                    if not superseded():
                        self._follow_up(attempt, rest)
                self._moved()

        self.activity = steps[0].activity if steps else ""
        if steps:
            self._observing.submit(task, steps[0].delay_s)

    def _replace_unsound_baseline(self, attempt: Attempt) -> None:
        """An unsound baseline gives way to the first sound attempt, unless the user pinned it."""
        old = self.baseline
        if (
            old
            and old.is_unsound
            and not self._is_pinned
            and attempt.is_sound
            and not attempt.error
        ):
            self.baseline, attempt.gaps = attempt, []
            self._unwritten.append(old)

    def _keep(self) -> None:
        """An explorer that was only looked at leaves nothing behind."""
        self._is_kept |= self.state != self._start or self._count > 1
        if self._shelf is None:
            self._unwritten = []
        if self._shelf is None or not self._is_kept:
            return
        desk = Desk(
            marks=self._shelf.marks,
            updated=datetime.now(UTC).isoformat(timespec="milliseconds"),
            state=self.state,
            source=self.documents.source,
            includes={path: self.documents.seen(path) for path in self.state.edits},
            attempts=self._count,
            baseline=self.baseline.number if self.baseline else None,
            is_pinned=self._is_pinned,
        )
        unwritten = self._unwritten if self._shelf.is_on_disk else self.attempts.values()
        try:
            self._shelf.write(desk, list(dict.fromkeys(unwritten)))
            self._unwritten, self.unkept = [], ""
        except StoreError as fault:
            self.unkept = f"{fault} It will be lost with this explorer, unless you save it."
