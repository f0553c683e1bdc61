"""Work off the notebook's thread, where only the newest request counts."""

import atexit
import contextvars
import threading
import time
import weakref
from collections.abc import Callable

Stale = Callable[[], bool]
"""Tells running work that it has been superseded."""

_EXIT_WAIT_S = 5.0
_all: "weakref.WeakSet[Latest]" = weakref.WeakSet()


@atexit.register
def _finish_all() -> None:
    """Python aborts if it shuts down while a thread is inside matplotlib's C++."""
    for each in list(_all):
        each.finish()


class Latest:
    """Runs one job at a time. A job that is still waiting when another arrives is dropped."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: tuple[float, Callable[[Stale], None], contextvars.Context] | None = None
        self._running = False
        _all.add(self)

    def submit(self, job: Callable[[Stale], None], delay_s: float = 0.0) -> None:
        """Run `job` once `delay_s` has passed with no newer one, under the caller's options."""
        with self._changed:
            self._waiting = (time.monotonic() + delay_s, job, contextvars.copy_context())
            self._changed.notify_all()
            if not self._running:
                self._running = True
                threading.Thread(target=self._work, name="workbench-view", daemon=True).start()

    def wait(self, timeout_s: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._running, timeout_s)

    def finish(self) -> None:
        """Supersede whatever runs or waits, and give it a moment to end."""
        with self._changed:
            if self._running:
                self.submit(lambda _stale: None)
        self.wait(_EXIT_WAIT_S)

    def _work(self) -> None:
        while True:
            with self._changed:
                while self._waiting and (left := self._waiting[0] - time.monotonic()) > 0:
                    self._changed.wait(left)
                if self._waiting is None:
                    self._running = False
                    self._changed.notify_all()
                    return
                (_, job, context), self._waiting = self._waiting, None
            try:
                context.run(job, lambda: self._waiting is not None)
            except Exception as fault:  # Reported as any thread's failure is; later jobs still run.
                arguments = [type(fault), fault, fault.__traceback__, threading.current_thread()]
                threading.excepthook(threading.ExceptHookArgs(arguments))
