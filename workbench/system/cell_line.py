"""A progress bar's place in a notebook."""

from typing import Any

from workbench.system.ipython import in_kernel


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


def cell_line() -> Any:
    """A `CellLine` in a notebook's kernel, and None elsewhere."""
    return CellLine() if in_kernel() else None
