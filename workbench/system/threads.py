"""Running calls side by side under the caller's options."""

import contextvars
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from workbench.errors import WorkbenchError
from workbench.system.ipython import CellLine, in_kernel
from workbench.text import printable_name

Item = TypeVar("Item")
Made = TypeVar("Made")


def attempt_all(
    function: Callable[[Item], Made], items: Iterable[Item], threads: int
) -> Iterator[Made | WorkbenchError]:
    """Each result in order, or the workbench's error in its place."""

    def attempt(item: Item) -> Made | WorkbenchError:
        try:
            return function(item)
        except WorkbenchError as fault:
            return fault

    pool = ThreadPoolExecutor(threads, thread_name_prefix="workbench")
    try:
        futures = [pool.submit(contextvars.copy_context().run, attempt, item) for item in items]
        for future in futures:
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # So that Ctrl-C is answered at once.


def progress_bar(total: float | None, label: str, shown: bool, layout: str | None = None) -> Any:
    """A bar that suits a notebook or a terminal, and keeps out of log files.

    `layout` is tqdm's `bar_format`.
    """
    from tqdm import tqdm

    line: Any = CellLine() if in_kernel() else None
    return tqdm(
        total=total,
        desc=printable_name(label),
        bar_format=layout,
        disable=None if shown else True,
        leave=False,
        unit="shader",
        file=line,
        position=None if line is None else 0,  # It has its own output, whatever bars the user has.
    )
