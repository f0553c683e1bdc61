"""Files from Debian's archive, each checked against its SHA-256. Nothing here needs root."""

import io
import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from workbench.errors import SetupError
from workbench.system.paths import cache_dir
from workbench.system.processes import run_captured

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_SNAPSHOTS = "https://snapshot.debian.org/archive/debian"
_PATIENCE_S = 15
_AR_MAGIC_BYTES, _AR_HEADER_BYTES = 8, 60


class PoolFile(NamedTuple):
    path: str
    """From the archive's root."""
    sha256: str


def mirrors(given: str | None) -> list[str]:
    """The mirror that was given, and else those of Debian in apt's configuration."""
    if given:
        if urlsplit(given).scheme not in ("http", "https"):
            raise SetupError(f"A mirror's address starts with http:// or https://: {given!r}.")
        return [given.rstrip("/")]
    found = []
    for each in _apt("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"):
        # Debian's cloud images keep their mirrors in a list of their own.
        listed = Path(each.removeprefix("mirror+file:"))
        found += listed.read_text().split() if listed.is_file() else [each]
    debian = (each.rstrip("/") for each in found if re.fullmatch(r"https?://.*/debian/?", each))
    return list(dict.fromkeys(debian))


def snapshot(day: str) -> str:
    """The archive as it was at the end of that day, as 20261227. Debian keeps these for good."""
    return f"{_SNAPSHOTS}/{day}T235959Z"


def download(files: Sequence[PoolFile], archives: Sequence[str]) -> list[Path]:
    """Each file from the cache, or else from the first archive that has it."""
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    unreachable: dict[str, str] = {}
    downloader = pooch.HTTPDownloader(timeout=_PATIENCE_S, proxies=_proxies())

    def one(file: PoolFile) -> Path:
        name = file.path.rpartition("/")[2]
        faults = dict(unreachable)
        for archive in (each for each in archives if each not in unreachable):
            url, folder = f"{archive}/{quote(file.path)}", cache_dir() / "downloads"
            try:
                return Path(pooch.retrieve(url, file.sha256, name, folder, downloader=downloader))
            except requests.HTTPError as fault:
                faults[archive] = f"it answers {fault.response.status_code}"
            except requests.RequestException:
                faults[archive] = unreachable[archive] = "it cannot be reached"
            except ValueError:
                faults[archive] = "its file has another SHA-256"
        reasons = "".join(f"\n  {urlsplit(at).hostname}: {why}" for at, why in faults.items())
        raise SetupError(f"Could not download {name}.{reasons}")

    return [one(each) for each in files]


def current_files(
    packages: Sequence[str], suites: Sequence[str], mirror: str, architecture: str = "amd64"
) -> list[PoolFile]:
    """The packages and all that they need, as the mirror's signed index has them today.

    apt checks the signature, and works on lists of its own.
    """
    if not (shutil.which("apt-get") and os.path.isfile(KEYRING)):
        raise SetupError(f"Checking Debian's index takes apt-get and {KEYRING}.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "lists" / "partial").mkdir(parents=True)
        (folder / "empty").mkdir()
        (folder / "status").touch()
        sources = (f"deb [signed-by={KEYRING}] {mirror} {each} main\n" for each in suites)
        (folder / "sources.list").write_text("".join(sources))
        # The system's hooks would refresh its own caches, and empty its archive of packages.
        (folder / "apt.conf").write_text("#clear APT::Update;\n")
        settings = {
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": folder / "empty",
            "Dir::Etc::Preferences": folder / "status",
            "Dir::Etc::PreferencesParts": folder / "empty",
            "Dir::State::Lists": folder / "lists",
            "Dir::State::status": folder / "status",
            "Dir::Cache": folder,
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Default-Release": "",
            "APT::Install-Recommends": "false",
            "APT::Update::Error-Mode": "any",
            "Acquire::Languages": "none",
            "Acquire::Retries": 0,
            "Acquire::http::Timeout": _PATIENCE_S,
            "Acquire::ForceHash": "SHA256",
        }
        apt = ["apt-get", "-qq", "-c", str(folder / "apt.conf")]
        apt += [f"-o{key}={value}" for key, value in settings.items()]
        _apt(*apt, "update", must=True)
        listed = _apt(*apt, "install", "--print-uris", *packages, must=True)
    found = (re.search(r"/(pool/\S+)' \S+ \d+ SHA256:(\w+)", line) for line in listed)
    return sorted(PoolFile(unquote(each[1]), each[2]) for each in found if each)


def contents(package: Path) -> tarfile.TarFile:
    """The files that a .deb installs."""
    archive, at = package.read_bytes(), _AR_MAGIC_BYTES
    while True:
        header, start = archive[at : at + _AR_HEADER_BYTES], at + _AR_HEADER_BYTES
        end = start + int(header[48:58])
        if header.startswith(b"data.tar"):
            return tarfile.open(fileobj=io.BytesIO(archive[start:end]), mode="r|*")
        at = end + end % 2


def _proxies() -> dict[str, str]:
    lines = _apt("apt-config", "dump", "--format", "%f %v%n", "Acquire")
    found = (re.fullmatch(r"Acquire::(https?)::Proxy (http\S+)", each, re.I) for each in lines)
    return {each[1].lower(): each[2] for each in found if each}


def _apt(*command: str, must: bool = False) -> list[str]:
    """The lines that one of apt's programs prints; no lines on a machine without it."""
    if not shutil.which(command[0]):
        return []
    done = run_captured(command)
    if must and done.returncode:
        raise SetupError(f"apt could not read Debian's index: {done.stderr.strip()[-300:]}")
    return done.stdout.splitlines()
