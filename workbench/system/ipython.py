"""The IPython shell that runs this code, found without importing IPython."""

import signal
import sys
from collections.abc import Callable
from typing import Any


def running_shell() -> Any:
    """The shell, or None in a plain Python program."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def request_metadata() -> dict[str, Any]:
    """What a notebook that is open in a page tells with the running cell."""
    shell = running_shell()
    request = shell.get_parent() if hasattr(shell, "get_parent") else {}
    return dict(request.get("metadata", {}))


def cell_id() -> str | None:
    return request_metadata().get("cellId")


def current_cell() -> tuple[Any, int] | None:
    """The running cell's id or text, and its execution count. None outside IPython."""
    if (shell := running_shell()) is None:
        return None
    return cell_id() or shell.user_ns.get("In", [""])[-1], shell.execution_count


def in_kernel() -> bool:
    """Whether this code runs in a notebook's kernel."""
    return hasattr(running_shell(), "kernel")


def on_idle_interrupt(shell: Any, handle: Callable[[], None]) -> None:
    """Call `handle` when a notebook's kernel is interrupted while no cell runs."""
    # ipykernel puts this handler in place whenever it is idle, and by default it does nothing.
    if getattr(getattr(shell, "kernel", None), "saved_sigint_handler", None) == signal.SIG_IGN:
        shell.kernel.saved_sigint_handler = lambda *_: handle()


class CellLine:
    """A stream whose newest line stands in the running cell's output, and can be erased.

    It is no widget, since a saved notebook would show an error in the place of one.
    """

    encoding = "utf-8"

    def __init__(self) -> None:
        self._output: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        line = text.strip()
        shown = {"text/plain": line} if line else {}
        if self._output is not None:
            self._output.update(shown, raw=True)
        elif line:
            self._output = display(shown, raw=True, display_id=True)

    def flush(self) -> None:
        """Each write is sent at once."""
