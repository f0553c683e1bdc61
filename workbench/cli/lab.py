"""Opening JupyterLab on the notebooks."""

import sys
from pathlib import Path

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


def open_lab(folder: Path, arguments: list[str]) -> None:
    """Become JupyterLab, so that it gets the terminal's signals."""
    command = [sys.executable, "-m", "jupyterlab", f"--notebook-dir={folder}"]
    if is_root():
        command.append("--allow-root")
    become([*command, *arguments])
