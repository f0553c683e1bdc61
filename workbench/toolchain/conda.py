"""Fetching native parts from conda-forge into the user's cache."""

import asyncio
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from workbench.errors import SetupError
from workbench.system.libraries import CONDA_PLATFORM
from workbench.system.paths import cache_dir
from workbench.toolchain.installing import new_version
from workbench.toolchain.search import managed_prefix

_REQUESTED = "requested.txt"
CXX = f"gxx_impl_{CONDA_PLATFORM}"
ARM64_CC = "gcc_impl_linux-aarch64"
VERSIONS = {
    "shaderc": ">=2026.3,<2027",
    "spirv-tools": ">=2026.3,<2027",
    "libvulkan-loader": ">=1.4.341,<1.5",
    "mesa-lavapipe": ">=26.2,<26.3",
    "vulkan-validation-layers": ">=1.4.341,<1.4.358",
    "libvulkan-headers": ">=1.4.341,<1.5",
    CXX: ">=13,<16",
    ARM64_CC: ">=13,<16",
}
"""Around the releases that the tests pass with. Run them before moving a bound."""


def fetch(packages: Iterable[str]) -> None:
    """Make the managed prefix hold `packages`, beside those it holds already."""
    listed = managed_prefix() / _REQUESTED
    wanted = sorted({*packages, *(listed.read_text().split() if listed.is_file() else ())})
    with new_version(managed_prefix()) as prefix:
        # In a child, because rattler needs an event loop of its own and ignores Ctrl-C.
        command = [sys.executable, "-m", __name__, str(prefix), *wanted]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if not (prefix / _REQUESTED).is_file():
            reason = done.stdout.strip() or f"exit status {done.returncode}"
            raise SetupError(f"Could not fetch {', '.join(wanted)} from conda-forge: {reason}")


async def _install(prefix: Path, packages: list[str]) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [f"{name} {VERSIONS[name]}" for name in packages],
        gateway=rattler.Gateway(cache_dir=cache_dir() / "conda" / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"  {len(records)} packages, {megabytes:.0f} MB", file=sys.stderr)
    await rattler.install(
        records,
        prefix,
        cache_dir=cache_dir() / "conda" / "packages",
        show_progress=sys.stderr.isatty(),
    )
    (prefix / _REQUESTED).write_text("\n".join(packages))


if __name__ == "__main__":
    try:
        asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as fault:
        print(fault)
        sys.exit(1)
