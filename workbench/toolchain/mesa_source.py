"""Getting Mesa's source tarball, and refusing any but the one whose checksum is known."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pooch

from workbench.model.errors import SetupError
from workbench.toolchain.installing import Say
from workbench.toolchain.paths import cache_dir

VERSION = "25.0.7"
_SHA256 = "592272df3cf01e85e7db300c449df5061092574d099da275d19e97ef0510f8a6"
_FILE = f"mesa-{VERSION}.tar.xz"
_RELEASE = f"https://archive.mesa3d.org/{_FILE}"
_DEBIAN_SUITES = ("bookworm-backports", "trixie")
_DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"


def tarball(given: Path | None, say: Say) -> Path:
    """The file given; else Mesa's own release; else the same file from Debian's source package."""
    if given is not None:
        return _verified(given)
    pooch.get_logger().setLevel("WARNING")  # It would name the release's address for both.
    downloaders = {
        "Mesa's release": pooch.HTTPDownloader(progressbar=True, timeout=20),
        "Debian's source package": _from_debian,
    }
    folder, faults = cache_dir() / "downloads", []
    for name, downloader in downloaders.items():
        say(f"Fetching Mesa {VERSION} from {name} ...")
        try:
            return Path(pooch.retrieve(_RELEASE, _SHA256, _FILE, folder, downloader=downloader))
        except (OSError, ValueError, SetupError, subprocess.SubprocessError) as fault:
            faults.append(f"\n  {name}: {fault}")
    raise SetupError(
        f"Could not get Mesa's source. Download {_RELEASE} and pass it with --mesa-source."
        + "".join(faults)
    )


def _verified(path: Path) -> Path:
    if not path.is_file():
        raise SetupError(f"There is no file {path}.")
    if (digest := pooch.file_hash(path)) != _SHA256:
        raise SetupError(f"{path} is not Mesa {VERSION}: its SHA-256 is {digest}, not {_SHA256}.")
    return path


def _from_debian(_url: str, output: str, _pooch: object) -> None:
    """A downloader, as pooch calls it."""
    with tempfile.TemporaryDirectory(dir=Path(output).parent) as folder:
        _apt_source(Path(folder)).replace(output)


def _apt_source(folder: Path) -> Path:
    """Uses the machine's own mirrors and proxies, with private lists, so it needs no root."""
    if not shutil.which("apt-get"):
        raise SetupError("apt-get is not installed")
    listed = _output(["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"])
    mirrors = [each for each in dict.fromkeys(listed.split()) if re.search(r"/debian/?$", each)]
    if not mirrors:
        raise SetupError("apt has no Debian mirror")
    (folder / "lists" / "partial").mkdir(parents=True)
    apt = ["apt-get", "-q", f"-oDir::Etc::SourceList={folder}/sources.list"]
    apt += ["-oDir::Etc::SourceParts=-", f"-oDir::State::Lists={folder}/lists"]
    apt += [f"-oDir::Cache={folder}"]
    said = ""
    for suite in _DEBIAN_SUITES:
        line = f"deb-src [signed-by={_DEBIAN_KEYS}] {mirrors[0]} {suite} main\n"
        (folder / "sources.list").write_text(line)
        _output([*apt, "update"])
        # Only the upstream tarball matters, so a failure on Debian's own files is none of ours.
        said = _output([*apt, "source", "--download-only", "mesa"], folder)
        if (found := folder / f"mesa_{VERSION}.orig.tar.xz").is_file():
            return found
    raise SetupError(said.strip()[-300:])


def _output(command: list[str], folder: Path | None = None) -> str:
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=900, check=False
    )
    return done.stdout + done.stderr * bool(done.returncode)
