"""Trying an explorer's newest state in the background, and then running its follow-ups."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from workbench.errors import CompileError, StoppedError
from workbench.explorer import attempts
from workbench.explorer.attempt_log import AttemptLog
from workbench.explorer.attempts import Attempt
from workbench.explorer.background import LatestTaskQueue, wait_for_all
from workbench.explorer.follow_ups import FollowUp, find_faults, follow_ups
from workbench.explorer.state import State
from workbench.explorer.subjects import Subject
from workbench.explorer.working_copy import WorkingCopy
from workbench.system.cancelling import IsCancelled, cancelled_when, heed_cancellation

STOPPED = "It was stopped before it had a result."


class AttemptRunner:
    """Makes the log's attempts from a working copy. A newer state cancels the work on an older.

    Its methods but `wait` are called with `lock` held. It calls `keep` when the log has changed,
    `changed` when there is something new to show, and `failed` with a fault of its own.
    """

    def __init__(
        self,
        subject: Subject,
        working: WorkingCopy,
        log: AttemptLog,
        lock: AbstractContextManager[Any],
        keep: Callable[[], None],
        changed: Callable[[], None],
        failed: Callable[[Exception], None],
    ) -> None:
        self._subject, self._working, self._log, self._lock = subject, working, log, lock
        self._keep, self._changed = keep, changed
        self._attempts, self._follow_ups = LatestTaskQueue(failed), LatestTaskQueue(failed)
        self._is_stopping = False
        self.session_id = os.urandom(8).hex()
        self.activity = ""
        """What is being done for the newest state. Empty when all is done."""
        self.stage = ""
        """How far a running diagnosis has come."""
        self.is_pending = False
        """Whether the newest state still awaits its attempt."""
        self.wants_diagnosis = False
        """Whether the newest state is being diagnosed, or will be after its other follow-ups."""

    def submit(self, delay_s: float) -> None:
        """Try the working copy's state, unless another comes within `delay_s`."""
        self.activity = "Working"
        self.is_pending = True
        self._is_stopping = False
        self._cancel_follow_ups()
        self._attempts.submit(partial(self._try, self._working.state), delay_s)

    def follow_up_again(self, attempt: Attempt) -> None:
        """Run the follow-ups of an attempt anew, against another baseline."""
        self._is_stopping = False
        attempt.gaps = []
        self._follow_up(attempt, follow_ups(self._subject, attempt, self._log.baseline))

    def diagnose(self) -> None:
        """Diagnose the newest state's attempt, as the last of its follow-ups."""
        self.wants_diagnosis = True
        if not self.activity and self._log.latest is not None:
            self._follow_up(self._log.latest, [])

    def stop(self) -> None:
        """End what is running. An attempt gets the status "stopped"."""
        self._is_stopping = True
        self._cancel_follow_ups()
        self.activity = "Stopping" if self.is_pending else ""

    def close(self) -> None:
        self._attempts.close()
        self._follow_ups.close()
        self._cancel_follow_ups()
        self.activity = ""

    def wait(self, timeout_s: float | None, with_follow_ups: bool) -> bool:
        queues = [self._attempts, self._follow_ups] if with_follow_ups else [self._attempts]
        return wait_for_all([each.wait for each in queues], timeout_s)

    def _cancel_follow_ups(self) -> None:
        self._follow_ups.cancel()
        self.wants_diagnosis = False
        self.stage = ""

    def _try(self, state: State, superseded: IsCancelled) -> None:
        attempt = Attempt(state=state, session_id=self.session_id)
        try:
            with (
                attempts.options_of(state),
                cancelled_when(lambda: self._is_stopping or superseded()),
            ):
                self._build_and_measure(attempt, superseded)
        except KeyboardInterrupt:
            attempt.fail(StoppedError(STOPPED))
        except (Exception, SystemExit) as fault:  # The user's own functions run here too.
            attempt.fail(fault)
        with self._lock:
            if not superseded():
                self._conclude(attempt)

    def _build_and_measure(self, attempt: Attempt, superseded: IsCancelled) -> None:
        def show() -> None:
            if not superseded():
                self._log.compiled = attempt
                self._log.updates += 1
                self._changed()

        documents = self._working.documents
        if documents.is_gone:
            raise CompileError(f"{documents.path} is gone, or cannot be read. Save writes it.")
        attempts.build(self._subject, attempt)
        if self._subject.enter is not None:
            with self._lock:
                documents.note(attempt.sought, self._working.state.edits)
            show()
            attempts.measure(self._subject, attempt, show)

    def _conclude(self, attempt: Attempt) -> None:
        if attempt.shader is not None or attempt.sought:
            self._working.documents.note(attempt.sought, self._working.state.edits)
        self._working.check_main_file()
        self._log.add_latest(attempt)
        self.is_pending = False
        steps = [] if self._is_stopping else follow_ups(self._subject, attempt, self._log.baseline)
        self._follow_up(attempt, steps)
        self._keep()
        self._changed()

    def _follow_up(self, attempt: Attempt, steps: list[FollowUp]) -> None:
        """Start the first of `steps`, which starts the next. A diagnosis follows the last."""
        is_diagnosis = self.wants_diagnosis and not steps
        if is_diagnosis:
            steps = [FollowUp("Diagnosing", partial(find_faults, attempt, self._announce))]

        def task(superseded: IsCancelled) -> None:
            rest: list[FollowUp] = []
            try:
                with attempts.options_of(attempt.state), cancelled_when(superseded):
                    steps[0].do()
                rest = steps[1:]
            finally:
                with self._lock:
                    self._log.note_follow_up(attempt)
                    self._keep()
                    if not superseded():
                        if is_diagnosis:
                            self.wants_diagnosis = False
                        self._follow_up(attempt, rest)
                self._changed()

        self.activity = steps[0].activity if steps else ""
        self.stage = ""
        if steps:
            self._follow_ups.submit(task, steps[0].delay_s)

    def _announce(self, stage: str) -> None:
        """Show how far the diagnosis has come, unless it has been cancelled."""
        with self._lock:
            heed_cancellation()
            self.stage = stage
        self._changed()
