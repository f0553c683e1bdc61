"""Getting Mesa's source tarball, and refusing any but the one whose checksum is known."""

from pathlib import Path

import pooch

from workbench.errors import SetupError
from workbench.system import debian
from workbench.system.paths import cache_dir
from workbench.toolchain.installing import Say

VERSION = "25.0.7"
_SHA256 = "592272df3cf01e85e7db300c449df5061092574d099da275d19e97ef0510f8a6"
_FILE = f"mesa-{VERSION}.tar.xz"
_RELEASE = f"https://archive.mesa3d.org/{_FILE}"
_IN_DEBIAN = debian.PoolFile(f"pool/main/m/mesa/mesa_{VERSION}.orig.tar.xz", _SHA256)
_DAY_IN_DEBIAN = "20261227"


def tarball(given: Path | None, mirror: str | None, say: Say) -> Path:
    """The file given; else Debian's copy; else Mesa's own release."""
    if given is not None:
        return _verified(given)
    say(f"Fetching the source of Mesa {VERSION} ...")
    archives = [*debian.mirrors(mirror), debian.snapshot(_DAY_IN_DEBIAN)]
    try:
        return debian.download([_IN_DEBIAN], archives)[0]
    except SetupError as fault:
        from_debian = fault
    folder = cache_dir() / "downloads"
    downloader = pooch.HTTPDownloader(timeout=20)
    try:
        return Path(pooch.retrieve(_RELEASE, _SHA256, _FILE, folder, downloader=downloader))
    except (OSError, ValueError):
        raise SetupError(
            f"{from_debian}\nMesa's own release could not be had either. "
            f"Download {_RELEASE} and pass it with --mesa-source."
        ) from None


def _verified(path: Path) -> Path:
    if not path.is_file():
        raise SetupError(f"There is no file {path}.")
    if (digest := pooch.file_hash(path)) != _SHA256:
        raise SetupError(f"{path} is not Mesa {VERSION}: its SHA-256 is {digest}, not {_SHA256}.")
    return path
