"""Printing results in a terminal. Text from shaders and drivers is never read as markup."""

import errno
import os
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from workbench.errors import StoreError
from workbench.results.result import Displayable, as_text
from workbench.text import printable_lines

_PIPE_COLUMNS = 200


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Discard further output. Rich would exit with 1, which reads as a regression."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def _print(shown: RenderableType, stderr: bool = False, **how: Any) -> None:
    """Print, unless nobody listens any more. Output that is lost in another way is an error."""
    console = _Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPE_COLUMNS
    try:
        console.print(shown, **how)
    except OSError as fault:
        console.on_broken_pipe()
        is_closed_terminal = fault.errno == errno.EIO
        if not (stderr or is_closed_terminal):
            raise StoreError(f"Cannot write the output: {fault.strerror}.") from None


def say(text: str, style: str = "") -> None:
    _print(printable_lines(text), style=style, soft_wrap=True)


def complain(text: str) -> None:
    _print(printable_lines(text), stderr=True, style="red", soft_wrap=True)


def show_frame(frame: Any) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in frame.columns:
        numeric = frame[name].dtype.kind in "iuf"
        title = Text(printable_lines(str(name)))
        table.add_column(title, justify="right" if numeric else "left", overflow="fold")
    for row in as_text(frame).to_numpy():
        table.add_row(*map(Text, row))
    _print(table)


def show(result: Displayable, most_rows: int | None = 30) -> None:
    table = result.table
    say(result.headline, "bold")
    if len(table.columns):
        show_frame(table if most_rows is None else table.head(most_rows))
    if most_rows is not None and len(table) > most_rows:
        say(f"{len(table) - most_rows:,} more rows: a report in a .csv file has them all.")
    for note in result.notes:
        say(note)
