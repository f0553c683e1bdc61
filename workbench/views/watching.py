"""Following a file that is edited elsewhere."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from workbench.model.files import decode
from workbench.toolchain.search import fingerprint

_POLL_S = 0.2


def watch(
    path: Path,
    changed: Callable[[str], None],
    includes: Callable[[], list[str]],
    stop: threading.Event,
) -> None:
    """Call `changed` with the file's text when it or an include is saved, until `stop` is set."""

    def poll(seen: str) -> None:
        while not stop.wait(_POLL_S):
            # Many editors save by replacing the file, so it may be gone for a moment.
            with suppress(OSError):
                if (now := fingerprint(path, *includes())) != seen:
                    changed(decode(path.read_bytes()))
                    seen = now

    first = fingerprint(path, *includes())
    threading.Thread(target=poll, args=(first,), name="workbench-watch", daemon=True).start()
