"""Following files that are edited elsewhere."""

from workbench.explorer.background import Latest
from workbench.explorer.documents import Texts
from workbench.explorer.session import Session
from workbench.system.cancelling import Unwanted

_POLL_S = 0.1


def watch(session: Session, polls: Latest) -> None:
    """Reload what changes on disk, until `polls` is closed."""

    def poll(before: Texts, _superseded: Unwanted) -> None:
        with session.lock:
            now = session.documents.changes()
            # A file that is being saved may be half written, or gone, for a moment.
            if now and now == before:
                session.reload(now)
        polls.submit(lambda superseded: poll(now, superseded), _POLL_S)

    polls.submit(lambda superseded: poll({}, superseded), _POLL_S)
