"""Keeping an explorer's work on disk after every change, and taking up work that was kept."""

from datetime import UTC, datetime
from pathlib import Path

from workbench.errors import StoreError
from workbench.explorer import kept_work
from workbench.explorer.attempt_log import AttemptLog
from workbench.explorer.kept_records import WorkRecord
from workbench.explorer.kept_work import KeptWork, WorkStore
from workbench.explorer.working_copy import WorkingCopy


class Autosave:
    """Writes a working copy and its attempts to `store`, if there is one."""

    def __init__(self, store: WorkStore | None, working: WorkingCopy, log: AttemptLog) -> None:
        self._store = store
        self._working = working
        self._log = log
        self._has_work = False
        self.offers, self.warnings = store.offers() if store else ([], [])
        self.failure = ""
        """Why the last write failed, if it did."""

    @property
    def has_unkept_work(self) -> bool:
        """Whether the user has changed something that is nowhere on disk."""
        return self._has_work and (self._store is None or bool(self.failure))

    def write(self) -> None:
        """Write what has changed. An explorer that was only looked at leaves nothing behind."""
        log, state, documents = self._log, self._working.state, self._working.documents
        self._has_work |= state != log.start or log.count > 1
        if self._store is None:
            log.unwritten = []
        if self._store is None or not self._has_work:
            return
        work = WorkRecord(
            marks=self._store.identity,
            updated=datetime.now(UTC).isoformat(timespec="milliseconds"),
            state=state,
            source=documents.source,
            includes={path: documents.seen(path) for path in state.edits},
            attempts=log.count,
            baseline=log.baseline.number if log.baseline else None,
            is_pinned=log.is_pinned,
        )
        unwritten = log.unwritten if self._store.is_on_disk else log.attempts.values()
        try:
            self._store.write(work, list(dict.fromkeys(unwritten)))
        except StoreError as fault:
            self.failure = f"{fault} It will be lost with this explorer, unless you save it."
        else:
            log.unwritten = []
            self.failure = ""

    def resume(self, kept: KeptWork) -> Path:
        """Go on with kept work, in its folder. Gives the folder that this explorer has left."""
        assert self._store is not None
        log, own_folder = self._log, self._store.folder
        work, earlier, faults = self._store.take(kept)
        log.put_after(earlier, work.attempts)
        if work.baseline in log.attempts:
            log.baseline, log.is_pinned = log.attempts[work.baseline], work.is_pinned
        self._working.resume(work)
        self._has_work = True
        self.offers = []
        self.warnings = [*self.warnings, *faults]
        return own_folder

    def discard(self, kept: KeptWork) -> None:
        kept_work.discard(kept.folder)
        self.offers = [each for each in self.offers if each is not kept]

    def close(self) -> None:
        """Try a failed write once more, and leave the folder for another explorer to take."""
        if self.failure:
            self.write()
        if self._store is not None:
            self._store.close()
        self._store = None
