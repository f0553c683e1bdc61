"""The IPython shell that runs this code, found without importing IPython."""

import signal
import sys
from collections.abc import Callable
from typing import Any


def running_shell() -> Any:
    """The shell, or None in a plain Python program."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def in_kernel() -> bool:
    """Whether this code runs in a notebook's kernel."""
    return hasattr(running_shell(), "kernel")


def on_idle_interrupt(shell: Any, handle: Callable[[], None]) -> None:
    """Call `handle` when a notebook's kernel is interrupted while no cell runs."""
    # ipykernel puts this handler in place whenever it is idle, and by default it does nothing.
    if getattr(getattr(shell, "kernel", None), "saved_sigint_handler", None) == signal.SIG_IGN:
        shell.kernel.saved_sigint_handler = lambda *_: handle()
