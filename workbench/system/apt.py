"""Installing the distribution's own packages, and advice on how to.

Only `workbench setup --system-packages` and the tests' set-up install any. sudo is never called.
"""

import os
import shutil
from subprocess import DEVNULL, PIPE

from workbench.errors import SetupError
from workbench.system.host import is_root
from workbench.system.processes import start_group

_RADV = {
    "apt-get": "install mesa-vulkan-drivers",
    "dnf": "install mesa-vulkan-drivers",
    "pacman": "-S --needed vulkan-radeon",
    "zypper": "install libvulkan_radeon",
}


def radv_advice() -> str:
    """The one line that gets Mesa's RADV here."""
    manager = next((name for name in _RADV if shutil.which(name)), None)
    if manager is None:
        return "install Mesa's RADV driver (Linux only)"
    return _as_root(f"{manager} {_RADV[manager]}")


def apt_advice(*packages: str) -> str:
    """The one line that gets these Debian packages."""
    return _as_root(f"apt-get install {' '.join(packages)}")


def _as_root(command: str) -> str:
    return command if is_root() else f"sudo {command}"


def can_install() -> bool:
    return is_root() and shutil.which("apt-get") is not None


def apt_install(*packages: str) -> None:
    """Install Debian packages as root.

    Nothing is removed, and nothing is upgraded unless a new package cannot do with its version.
    """
    install = ["install", "-y", "--no-install-recommends", "--no-upgrade", "--no-remove"]
    apt = ["apt-get", "-q", "-o", "DPkg::Lock::Timeout=300"]
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    for words in (["update"], [*install, *packages]):
        # In a group of its own, so that Ctrl-C does not leave dpkg half-way.
        with start_group(
            [*apt, *words], env=environment, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE
        ) as process:
            complaints = process.communicate()[1].decode(errors="replace")
    # An unreachable third-party source fails `update` but need not fail `install`.
    if process.returncode:
        raise SetupError(f"apt-get could not install {' '.join(packages)}: {complaints[-400:]}")
