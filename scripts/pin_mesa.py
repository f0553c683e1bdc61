"""Pin the Mesa that set-up fetches to the packages that Debian has today. Run the tests after."""

import argparse
import json
import sys
from datetime import UTC, datetime

from workbench.errors import WorkbenchError
from workbench.system import debian
from workbench.toolchain import mesa


def main(mirror: str | None) -> None:
    mirrors = debian.mirrors(mirror)
    if not mirrors:
        sys.exit("apt has no Debian mirror. Name one.")
    files = dict(mesa.current_packages(mirrors[0]))
    pins = {"day": f"{datetime.now(UTC):%Y%m%d}", "files": files}
    mesa.PINS.write_text(json.dumps(pins, indent=1) + "\n")
    print(f"Pinned {len(files)} packages in {mesa.PINS}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", nargs="?", help="a Debian mirror; by default apt's")
    try:
        main(parser.parse_args().mirror)
    except WorkbenchError as fault:
        sys.exit(str(fault))
