"""What this machine is and has."""

import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

IS_LINUX = sys.platform == "linux"
PROCESSOR = os.uname().machine
"""Such as "x86_64" or "aarch64"."""


@cache
def cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if IS_LINUX else os.cpu_count() or 1


def memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def is_root() -> bool:
    return os.geteuid() == 0


def glibc_version() -> str:
    """Such as "glibc 2.36". Empty on a machine with another C library."""
    known = "CS_GNU_LIBC_VERSION" in os.confstr_names
    return (os.confstr("CS_GNU_LIBC_VERSION") or "") if known else ""


def after_fork(forget: Callable[[], None], *locks: Any) -> None:
    """In each fork of this process, free the `locks`, whose holders are gone, and call `forget`."""
    for call in (*(each._at_fork_reinit for each in locks), forget):
        os.register_at_fork(after_in_child=call)
