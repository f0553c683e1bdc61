"""Ctrl-C for work in the background, which no signal reaches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Unwanted = Callable[[], bool]
"""Tells running work that nobody waits for it any more."""

_unwanted: ContextVar[Unwanted | None] = ContextVar("workbench_unwanted", default=None)


@contextmanager
def cancelled_when(unwanted: Unwanted) -> Iterator[None]:
    """Once `unwanted` says so, compiling and dispatching in this block raise KeyboardInterrupt."""
    token = _unwanted.set(unwanted)
    try:
        yield
    finally:
        _unwanted.reset(token)


def cancellation() -> Unwanted | None:
    """What says whether this thread's work is still wanted; None if it cannot be cancelled."""
    return _unwanted.get()


def heed_cancellation() -> None:
    if (unwanted := cancellation()) is not None and unwanted():
        raise KeyboardInterrupt
