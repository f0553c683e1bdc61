"""A view's life in a notebook: it ends with its cell, and obeys the kernel's interrupt."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from IPython import get_ipython

from workbench.explorer.widgets.base import View
from workbench.system.ipython import current_cell, on_idle_interrupt, request_metadata

AnyView = TypeVar("AnyView", bound=View)

_cells: dict[View, tuple[Any, int]] = {}


def in_cell(make: Callable[[], AnyView]) -> AnyView:
    """Make a view that belongs to the running cell, after closing those of its earlier runs."""
    if (cell := current_cell()) is None:
        return make()
    _listen(get_ipython())
    _close(lambda other: other[0] == cell[0] and other != cell)
    view = make()
    _cells[view] = cell
    return view


@cache
def _listen(shell: Any) -> None:
    def starting(info: Any) -> None:
        over = [info.cell_id, *request_metadata().get("deletedCells", ())]
        _close(lambda cell: cell[0] in over)

    def ended(result: Any) -> None:
        if result is not None and isinstance(result.error_in_exec, KeyboardInterrupt):
            _stop_all()

    shell.events.register("pre_run_cell", starting)
    shell.events.register("post_run_cell", ended)
    on_idle_interrupt(shell, lambda: threading.Thread(target=_stop_all).start())


def _close(is_over: Callable[[tuple[Any, int]], bool]) -> None:
    for view, cell in list(_cells.items()):
        if is_over(cell) or view.comm is None:
            del _cells[view]
            view.close()


def _stop_all() -> None:
    for view in list(_cells):
        view.stop()
