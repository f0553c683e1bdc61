"""An explorer's attempts, and which of them are on screen or are the baseline."""

from workbench.errors import ArgumentError
from workbench.explorer.attempts import Attempt
from workbench.explorer.differences import changes_in
from workbench.explorer.state import State


class AttemptLog:
    """The attempts by number. `start` is the state that their `changes` are told against."""

    def __init__(self, start: State) -> None:
        self.start = start
        self.attempts: dict[int, Attempt] = {}
        """Replaced and never changed, so that another thread can go through it."""
        self.count = 0
        """The highest number. Attempts whose kept file was damaged leave gaps below it."""
        self.latest: Attempt | None = None
        self.good: Attempt | None = None
        self.compiled: Attempt | None = None
        """The newest attempt that has a shader. It may still be running."""
        self.baseline: Attempt | None = None
        self.is_pinned = False
        self.updates = 0
        """How often an attempt has gained something to show."""
        self.unwritten: list[Attempt] = []
        """Those that are new or have changed since the work was last kept."""
        self._first_includes: dict[str, str] = {}

    def numbered(self, number: int) -> Attempt:
        if number not in self.attempts:
            raise ArgumentError(f"The attempts are 1 to {self.count}, not {number!r}.")
        return self.attempts[number]

    def last_good(self) -> Attempt:
        if self.good is None:
            why = self.latest.error if self.latest else None
            raise ArgumentError(f"There is no good result yet. {why or ''}")
        return self.good

    def last_diagnosed(self) -> Attempt | None:
        return next((each for each in reversed(self.attempts.values()) if each.diagnosis), None)

    def add(self, attempt: Attempt) -> None:
        """List an attempt, without bringing it on screen."""
        attempt.changes = changes_in(attempt, self.start, self._first_includes)
        self._append(attempt)

    def add_latest(self, attempt: Attempt) -> None:
        """List an attempt that has just ended, and release those that it takes off the screen."""
        if not self.attempts:
            self._first_includes = attempt.includes
        on_screen = {self.good, self.latest, self.compiled}
        self.add(attempt)
        self.latest = attempt
        self.updates += 1
        if attempt.shader is not None:
            self.compiled = attempt
        elif self.compiled is not None and not self.compiled.number:  # That one was superseded.
            self.compiled = next((a for a in reversed(self.attempts.values()) if a.shader), None)
        if attempt.error is None:
            self.good = attempt
            self.baseline = self.baseline or attempt
        for each in on_screen - {self.good, self.latest, self.compiled}:
            if each is not None:
                each.release()

    def note_follow_up(self, attempt: Attempt) -> None:
        """Note that an attempt has learnt more. A sound one replaces an unsound baseline."""
        self.updates += 1
        self.unwritten.append(attempt)
        old = self.baseline
        if old is None or self.is_pinned or attempt.error:
            return
        if old.is_unsound and attempt.is_sound:
            self.baseline = attempt
            attempt.gaps = []
            self.unwritten.append(old)

    def put_after(self, earlier: dict[int, Attempt], count: int) -> None:
        """Take in `count` attempts of kept work, and number this log's own after them."""
        own = list(self.attempts.values())
        self.attempts, self.count = earlier, count
        self.unwritten = []
        for each in own:
            self._append(each)

    def _append(self, attempt: Attempt) -> None:
        attempt.number = self.count = self.count + 1
        self.attempts = self.attempts | {attempt.number: attempt}
        self.unwritten.append(attempt)
