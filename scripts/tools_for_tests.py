"""Get a browser and a C compiler for the tests, where that can be done. Used by `./run test`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from workbench.model.errors import SetupError
from workbench.toolchain import system


def find_browser() -> str | None:
    """The system's Chromium, or the one that Playwright has downloaded."""
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if found := shutil.which(name):
            return found
    with sync_playwright() as playwright:
        own = playwright.chromium.executable_path
    return own if Path(own).exists() else None


def main() -> None:
    missing = ["chromium"] * (not find_browser()) + ["gcc", "libc6-dev"] * (not shutil.which("cc"))
    if missing and system.can_install():
        print(f"Installing {', '.join(missing)} for the tests ...", flush=True)
        try:
            system.apt_install(*missing)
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
    main()
