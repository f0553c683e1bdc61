"""Fetch the programs that the tests of other machines need."""

from tests.elsewhere import parts
from workbench.system import apt
from workbench.toolchain import search

for each in (parts.SSH, parts.ADB, parts.EMULATOR, parts.ARM64):
    parts.fetch(each)
if not search.c_compiler_for("aarch64") and apt.can_install():
    apt.apt_install("gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross")
