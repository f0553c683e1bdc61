"""Opening JupyterLab on the notebooks."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from workbench.errors import SetupError
from workbench.system.host import is_root
from workbench.system.paths import bundled, from_wheel
from workbench.system.processes import become
from workbench.system.writing import write_atomically


def notebook_folder(given: Path | None) -> Path:
    """A checkout's own notebooks; or a writable copy, in which no existing file is replaced."""
    if given is None and not from_wheel():
        return bundled("notebooks")
    folder = given or Path("workbench-notebooks")
    try:
        for notebook in bundled("notebooks").glob("*.ipynb"):
            if not (folder / notebook.name).exists():
                write_atomically(folder / notebook.name, notebook.read_bytes())
    except OSError as fault:
        raise SetupError(
            f"Cannot copy the notebooks to {folder}: {fault.strerror}. Pass --folder."
        ) from None
    return folder


def lab(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Option(help="Copy the notebooks here first.")] = None,
) -> None:
    """Open JupyterLab on the notebooks. Further arguments go to JupyterLab."""
    command = [sys.executable, "-m", "jupyterlab", f"--notebook-dir={notebook_folder(folder)}"]
    if is_root():
        command.append("--allow-root")
    become([*command, *context.args])  # So that JupyterLab gets the terminal's signals.
