"""One line that says how far a capture is, in a terminal or a notebook."""

import sys
import time
from contextlib import suppress
from typing import Any

from workbench.system.threads import progress_bar

_FIRST_S = 1.0
"""A capture that is over sooner shows nothing."""
_PERIOD_S = 0.25


class ProgressLine:
    """A line of progress that keeps out of log files, and of the program's output."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._text = ""
        self._due = time.monotonic() + _FIRST_S
        self._is_mid_line = False

    def show(self, text: str, at_once: bool = False) -> None:
        """Show `text` if it is time for news; or `at_once`, before a long step that gives none."""
        is_due = at_once or time.monotonic() >= self._due
        if not is_due or text == self._text or self._is_mid_line or sys.stderr is None:
            return
        self._text, self._due = text, time.monotonic() + _PERIOD_S
        with suppress(OSError, ValueError):  # The terminal may have been closed.
            if self._bar is None:
                self._bar = progress_bar(None, text, True, layout="{desc}")
            self._bar.set_description_str(text)

    def make_way(self, output: bytes) -> None:
        """Clear the line for `output`. It returns once that has ended a line and paused."""
        self.close()
        self._is_mid_line = not output.endswith(b"\n")
        self._due = max(self._due, time.monotonic() + _PERIOD_S)

    def close(self) -> None:
        bar, self._bar, self._text = self._bar, None, ""
        if bar is not None:
            with suppress(OSError, ValueError):
                bar.close()
