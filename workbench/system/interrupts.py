"""Holding back the signals that would end this process until a run's results are safe."""

import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


class Interrupts:
    """Notes SIGINT, SIGTERM and SIGHUP, so that the work can stop at a place of its own choice."""

    def __init__(self) -> None:
        self.received: list[int] = []
        self.is_pending = False
        """Whether the present step should stop. Whoever has stopped it may clear this."""
        self._may_raise = False

    def receive(self, number: int, _frame: object = None) -> None:
        # Nobody waits for the end after a hangup, and `timeout` sends its SIGTERM twice.
        is_urgent = number == signal.SIGINT or (
            number == signal.SIGTERM and number not in self.received
        )
        self.received.append(number)
        self.is_pending |= is_urgent
        if is_urgent and self._may_raise:
            self._may_raise = False
            raise KeyboardInterrupt

    def raise_if_pending(self) -> None:
        if self.is_pending:
            raise KeyboardInterrupt

    @contextmanager
    def allowed(self) -> Iterator[None]:
        """Within the block, an interrupt raises `KeyboardInterrupt` at once. It stays pending."""
        try:
            self._may_raise = True
            self.raise_if_pending()
            yield
        except KeyboardInterrupt:
            self.is_pending = True
            raise
        finally:
            self._may_raise = False


@contextmanager
def deferring_interrupts() -> Iterator[Interrupts]:
    """Hold signals back during the block. After it, each has the effect that it would have had.

    If that is to raise `KeyboardInterrupt`, it is left to the caller, who knows what to say.
    """
    interrupts = Interrupts()
    with _handling(interrupts.receive) as former:
        try:
            yield interrupts
        finally:
            for number, handler in former.items():
                if number in interrupts.received and handler is not signal.default_int_handler:
                    signal.signal(number, handler)
                    signal.raise_signal(number)


def endings_as_interrupts() -> AbstractContextManager[object]:
    """Within the block, SIGTERM and SIGHUP raise `KeyboardInterrupt`, as SIGINT does."""
    return _handling(signal.default_int_handler)


def ignoring_endings() -> AbstractContextManager[object]:
    return _handling(signal.SIG_IGN)


@contextmanager
def _handling(handler: Any) -> Iterator[dict[int, Any]]:
    """Give SIGINT, SIGTERM and SIGHUP to `handler`, and yield the handlers that they had.

    A signal that is ignored, as SIGHUP is under nohup, stays so.
    """
    former: dict[int, Any] = {}
    try:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    former[number] = signal.signal(number, handler)
        yield former
    finally:
        for each, own in former.items():
            signal.signal(each, own)
