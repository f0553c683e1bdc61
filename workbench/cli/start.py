"""Where the commands start. A build calls `glslc` thousands of times, so that loads little."""

import sys
from contextlib import suppress


def main() -> None:
    if sys.argv[1:2] == ["glslc"]:
        del sys.argv[1]
        glslc()
    from workbench.cli.report_paths import report_path_in

    # Loading the commands takes a while, and an earlier report must not outlast a failure in it.
    if report := report_path_in(sys.argv[1:]):
        with suppress(OSError):  # The command says why it cannot write there.
            report.unlink()
    from workbench.cli.main import main as run

    run()


def glslc() -> None:
    from workbench.cli.glslc import stand_in

    sys.exit(stand_in(sys.argv[1:]))
