"""Where the commands start. A build calls `glslc` thousands of times, so that loads little."""

import sys
from io import TextIOWrapper
from typing import cast


def main() -> None:
    if sys.argv[1:2] == ["glslc"]:
        del sys.argv[1]
        glslc()
    from workbench.cli.main import main as run

    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    run()


def glslc() -> None:
    from workbench.cli.glslc import stand_in

    sys.exit(stand_in(sys.argv[1:]))
