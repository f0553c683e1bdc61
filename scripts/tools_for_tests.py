"""Get what only the tests need, where that can be done. Used by `./run test`.

With `--quick` that is the compiler alone.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from workbench.cli.parts import compiler_parts
from workbench.errors import SetupError
from workbench.system import apt
from workbench.toolchain import conda, search
from workbench.toolchain.installing import setup_lock


def find_browser() -> str | None:
    """The system's Chromium, or the one that Playwright has downloaded."""
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if found := shutil.which(name):
            return found
    with sync_playwright() as playwright:
        own = playwright.chromium.executable_path
    return own if Path(own).exists() else None


def missing_packages() -> list[str]:
    """The Debian packages that some test needs and this machine lacks."""
    missing = []
    if not find_browser():
        missing.append("chromium")
    if not shutil.which("cc"):
        missing += ["gcc", "libc6-dev"]
    if not search.manifests("radeon"):
        # Tests use the system's own RADV, lavapipe and loader beside those that set-up fetches.
        missing.append("mesa-vulkan-drivers")
    return missing


def get_compiler() -> None:
    """What `workbench setup` does for compiling, without its drivers and layers."""
    with setup_lock("setup", print):
        packages = [each.package for each in compiler_parts() if each.package and not each.works]
        if packages:
            print(f"Fetching {', '.join(packages)} from conda-forge ...", flush=True)
            try:
                conda.fetch(packages)
            except SetupError as fault:
                print(fault)


def main() -> None:
    missing = missing_packages()
    if missing and not apt.can_install():
        print(f"Some tests need more. On Debian and Ubuntu: {apt.apt_advice(*missing)}")
    elif missing:
        print(f"Installing {', '.join(missing)} for the tests ...", flush=True)
        try:
            apt.apt_install(*missing)
        except SetupError as fault:
            print(fault)
    if not find_browser():
        print("Downloading Chromium for the tests ...", flush=True)
        command = [sys.executable, "-m", "playwright", "install", "chromium"]
        if subprocess.run(
            command, capture_output=True, check=False
        ).returncode and not os.environ.get("CI"):
            print("No browser could be had, so the tests that need one will be skipped.")


if __name__ == "__main__":
    if "--quick" in sys.argv:
        get_compiler()
    else:
        main()
