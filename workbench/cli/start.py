"""Where the commands start. A build calls `glslc` thousands of times, so that loads little."""

import gc
import os
import sys
from io import TextIOWrapper
from typing import cast


def main() -> None:
    _open_closed_streams()
    if sys.argv[1:2] == ["glslc"]:
        del sys.argv[1]
        glslc()
    # Modules stay to the end. Looking for garbage among them would only slow the start.
    gc.disable()
    from workbench.cli.main import main as run

    gc.freeze()
    gc.enable()
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    run()


def _open_closed_streams() -> None:
    """Put /dev/null in the place of each closed stream, or a file of results would take it."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            stream = open(os.devnull, mode)  # noqa: SIM115 - it stays open
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)


def glslc() -> None:
    from workbench.cli.glslc import stand_in

    sys.exit(stand_in(sys.argv[1:]))
