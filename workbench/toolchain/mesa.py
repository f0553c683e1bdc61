"""Fetching one Mesa for all vendors: Debian's build, with every library that it needs."""

import hashlib
import json
import re
import shutil
from pathlib import Path

from workbench.errors import SetupError
from workbench.system import debian
from workbench.system.debian import PoolFile
from workbench.system.host import IS_LINUX, PROCESSOR, glibc_version
from workbench.system.paths import cache_dir
from workbench.system.writing import make_link
from workbench.toolchain.driver import Driver
from workbench.toolchain.installing import Say, new_version

PINS = Path(__file__).with_name("mesa_packages.json")
"""The packages that the tests pass with. scripts/pin_mesa.py writes it."""
_SUITES = ("trixie", "trixie-backports")
_WANTED = ("mesa-vulkan-drivers/trixie-backports", "mesa-drm-shim/trixie-backports")
_WITHOUT_USE = re.compile(r"/(gcc-\d+-base|libdrm-common|libvulkan1|libx11-data)_")
_LIBRARY = re.compile(r"\./usr/lib/x86_64-linux-gnu/([^/]+\.so[.\d]*)")
_UNUSED_LIBRARY = re.compile(r"libVkLayer|libvulkan_(lvp|virtio|gfxstream|intel_hasvk)")
_LOADER = "ld-linux-x86-64.so.2"
_GLIBC_VERSION, _CONTENTS = "version.txt", "contents.txt"


def can_run() -> bool:
    return PROCESSOR == "x86_64" and IS_LINUX and bool(glibc_version())


def folder() -> Path:
    return cache_dir() / "mesa" / "current"


def fetched(stem: str) -> Driver | None:
    """The driver libvulkan_`stem`, once it is in the cache."""
    root = folder().resolve()
    manifest = root / f"{stem}_icd.json"
    if not manifest.is_file():
        return None
    # The newer glibc must be the one in use: it runs all that was built for the older.
    is_older = _numbers(glibc_version()) < _numbers((root / "glibc" / _GLIBC_VERSION).read_text())
    return Driver(
        manifest=str(manifest),
        libraries=str(root / "lib"),
        loader=str(root / "glibc" / _LOADER) if is_older else None,
    )


def is_fetched() -> bool:
    """Whether the cache has all the files of the pins that this release has."""
    try:
        pins, *files = (folder() / _CONTENTS).read_text().splitlines()
    except OSError:
        return False
    return pins == _pins_digest() and all((folder() / each).exists() for each in files)


def _pins_digest() -> str:
    return hashlib.sha256(PINS.read_bytes()).hexdigest()


def current_packages(mirror: str) -> list[PoolFile]:
    files = debian.current_files(_WANTED, _SUITES, mirror)
    return [each for each in files if not _WITHOUT_USE.search(each.path)]


def fetch(mirror: str | None, say: Say) -> None:
    """Unpack Mesa into the cache. Hold its `setup_lock`."""
    if not can_run():
        raise SetupError("The Mesa that set-up fetches is for x86-64 Linux with glibc.")
    packages = _download(debian.mirrors(mirror), say)
    with new_version(folder()) as root:
        for package in packages:
            name, version, _ = package.name.split("_")
            into = root / ("glibc" if name == "libc6" else "lib")
            into.mkdir(exist_ok=True)
            _unpack_libraries(package, into)
            if name == "libc6":
                (into / _GLIBC_VERSION).write_text(version)
        for library in root.glob("lib/libvulkan_*.so"):
            write_manifest(library, root)
        files = (str(each.relative_to(root)) for each in root.rglob("*") if each.is_file())
        (root / _CONTENTS).write_text("\n".join([_pins_digest(), *files]))


def write_manifest(library: Path, root: Path) -> None:
    """Write the file by which Vulkan's loader finds a driver below `root`."""
    driver = {"api_version": "1.4.0", "library_path": f"./{library.relative_to(root)}"}
    manifest = root / f"{library.stem.removeprefix('libvulkan_')}_icd.json"
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))


def _download(mirrors: list[str], say: Say) -> list[Path]:
    """Fetch the pinned packages; or, if no archive has them, those that have replaced them."""
    pins = json.loads(PINS.read_bytes())
    pinned = [PoolFile(*each) for each in pins["files"].items()]
    say(f"Fetching Mesa's compilers from Debian ({len(pinned)} packages) ...")
    try:
        return debian.download(pinned, [*mirrors, debian.snapshot(pins["day"])])
    except SetupError as fault:
        faults = [str(fault)]
    for mirror in mirrors[:1]:
        try:
            packages = debian.download(current_packages(mirror), mirrors)
        except SetupError as fault:
            faults.append(str(fault))
        else:
            say("Debian has replaced some of the tested packages. Taking their successors.")
            return packages
    raise SetupError(
        "\n".join([*faults, "Name a Debian mirror with: workbench setup --mirror URL"])
    )


def _unpack_libraries(package: Path, into: Path) -> None:
    with debian.contents(package) as files:
        for member in files:
            named = _LIBRARY.fullmatch(member.name)
            if named is None or _UNUSED_LIBRARY.match(named[1]):
                continue
            path = into / named[1]
            if member.issym():
                make_link(path, Path(member.linkname).name)
            elif content := files.extractfile(member):
                path.touch(0o755)  # The dynamic loader is run as a program.
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)


def _numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", version)[:2]]
