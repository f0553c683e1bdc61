"""Ctrl-C for work in the background, which no signal reaches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

IsCancelled = Callable[[], bool]
"""Tells running work that nobody waits for it any more."""

_is_cancelled: ContextVar[IsCancelled | None] = ContextVar("workbench_unwanted", default=None)


@contextmanager
def cancelled_when(is_cancelled: IsCancelled) -> Iterator[None]:
    """Once `is_cancelled()`, compiling and dispatching in this block raise KeyboardInterrupt."""
    token = _is_cancelled.set(is_cancelled)
    try:
        yield
    finally:
        _is_cancelled.reset(token)


def cancellation() -> IsCancelled | None:
    """What says whether this thread's work is still wanted; None if it cannot be cancelled."""
    return _is_cancelled.get()


def heed_cancellation() -> None:
    if (is_cancelled := cancellation()) is not None and is_cancelled():
        raise KeyboardInterrupt
