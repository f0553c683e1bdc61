"""Debian's programs, unpacked into the cache. Installing them would start servers."""

import re
from typing import NamedTuple

from workbench.system import debian
from workbench.system.paths import cache_dir
from workbench.toolchain.installing import new_version, setup_lock


class Part(NamedTuple):
    name: str
    architecture: str
    suite: str
    packages: tuple[str, ...]

    @property
    def root(self):
        return cache_dir() / "test-programs" / self.name / "current"

    def program(self, name):
        """The start of its command. It runs on its own release's libraries, glibc included."""
        inside = (
            "lib/x86_64-linux-gnu",
            "usr/lib/x86_64-linux-gnu",
            "usr/lib/x86_64-linux-gnu/android",
        )
        libraries = ":".join(str(self.root / each) for each in inside)
        loader, path = (
            next(p for p in self.root.rglob(each) if p.is_file())
            for each in ("x86_64-linux-gnu/ld-linux-x86-64.so.2", f"*bin/{name}")
        )
        return [str(loader), "--library-path", libraries, str(path)]


# The server of OpenSSH 9.2 is one program, and so runs from any folder.
SSH = Part("ssh", "amd64", "bookworm", ("openssh-server",))
ADB = Part("adb", "amd64", "trixie", ("adb", "adbd"))
EMULATOR = Part("qemu", "amd64", "bookworm", ("qemu-user-static",))
ARM64 = Part("arm64", "arm64", "bookworm", ("mesa-vulkan-drivers",))
_WANTED = re.compile(r".*/(openssh|adb|android-lib|qemu|mesa|lib|zlib)[^/]*")
_UNUSED = re.compile(r"\./usr/share/(doc|man|locale)/|.*/qemu-(?!aarch64-static)|.*/gconv/")


def fetch(part):
    with setup_lock(f"test-{part.name}", print):
        if part.root.exists():
            return
        mirrors = debian.mirrors(None)
        files = debian.current_files(part.packages, [part.suite], mirrors[0], part.architecture)
        files = [f for f in files if _WANTED.fullmatch(f.path)]
        with new_version(part.root) as root:
            for package in debian.download(files, mirrors):
                with debian.contents(package) as contents:
                    contents.extractall(root, filter=_relative)


def _relative(member, _root):
    """Links to absolute paths would lead out of the folder."""
    is_absolute = member.issym() and member.linkname.startswith("/")
    if is_absolute or ".." in member.name.split("/") or _UNUSED.match(member.name):
        return None
    return member.replace(mode=member.mode & 0o755, uid=None, gid=None, uname=None, gname=None)
