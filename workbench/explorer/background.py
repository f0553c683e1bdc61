"""Work off the notebook's thread, where only the newest request counts."""

import atexit
import contextvars
import threading
import time
import weakref
from collections.abc import Callable

from workbench.system.cancelling import IsCancelled

Task = Callable[[IsCancelled], None]

Wait = Callable[[float | None], bool]
_EXIT_WAIT_S = 5.0
_all: "weakref.WeakSet[LatestTaskQueue]" = weakref.WeakSet()


@atexit.register
def _finish_all() -> None:
    """End every queue's task. Python aborts if it exits while a thread is in matplotlib's C++."""
    for each in list(_all):
        each.close()
    for each in list(_all):
        each.wait(_EXIT_WAIT_S)


class LatestTaskQueue:
    """Runs one task at a time. A task that is still waiting when another arrives is dropped.

    Tasks run under the options that were in force when this was made. `failed` is given what they
    raise.
    """

    def __init__(self, failed: Callable[[Exception], None]) -> None:
        self._failed, self._context = failed, contextvars.copy_context()
        self._changed = threading.Condition()
        self._waiting: tuple[float, Task] | None = None
        self._running = self._superseded = self._closed = False
        _all.add(self)

    def submit(self, task: Task, delay_s: float = 0.0) -> None:
        """Run `task` once `delay_s` has passed with no newer one."""
        with self._changed:
            if self._closed:
                return
            self.cancel()
            self._waiting = (time.monotonic() + delay_s, task)
            if not self._running:
                self._running = True
                threading.Thread(target=self._work, name="workbench-view", daemon=True).start()

    def cancel(self) -> None:
        with self._changed:
            self._waiting, self._superseded = None, True
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self.cancel()

    def wait(self, timeout_s: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._running, timeout_s)

    def _work(self) -> None:
        while (task := self._next()) is not None:
            try:
                self._context.copy().run(self._run, task)
            except Exception as fault:  # Even `failed` has failed. Later tasks still run.
                arguments = [type(fault), fault, fault.__traceback__, threading.current_thread()]
                threading.excepthook(threading.ExceptHookArgs(arguments))

    def _next(self) -> Task | None:
        with self._changed:
            while self._waiting and (left := self._waiting[0] - time.monotonic()) > 0:
                self._changed.wait(left)
            if self._waiting is None:
                self._running = False
                self._changed.notify_all()
                return None
            (_, task), self._waiting, self._superseded = self._waiting, None, False
            return task

    def _run(self, task: Task) -> None:
        try:
            task(lambda: self._superseded)
        except KeyboardInterrupt:
            pass  # No signal reaches this thread, so the task was cancelled.
        except Exception as fault:
            self._failed(fault)


def wait_for_all(waits: list[Wait], timeout_s: float | None) -> bool:
    """Call each wait in turn, within one time limit. False if that ran out."""
    if timeout_s is None:
        return all(wait(None) for wait in waits)
    deadline = time.monotonic() + timeout_s
    return all(wait(max(deadline - time.monotonic(), 0)) for wait in waits)
