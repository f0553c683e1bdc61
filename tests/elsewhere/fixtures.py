"""Starting a machine for a test, with the workstation set up to reach it."""

import os
import platform
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import pytest

from tests.elsewhere import machines, parts
from tests.support import need
from workbench.device import devices

_FETCH = "(python -m tests.elsewhere)"


@cache
def _can_enclose():
    return platform.machine() == "x86_64" and machines.can_enclose()


def need_parts(*wanted):
    if not os.environ.get("CI"):
        pytest.skip("It needs sshd or adbd. It runs if CI is set.")
    for each in wanted:
        need(each.root.exists(), f"Debian's {each.name} {_FETCH}")
    need(_can_enclose(), "user namespaces on x86-64")


@contextmanager
def reachable(make, **how):
    need_parts(parts.ADB if make is machines.phone else parts.SSH)
    # Not pytest's folder, whose path is too long for a socket.
    with (
        tempfile.TemporaryDirectory() as folder,
        make(Path(folder), **how) as machine,
        pytest.MonkeyPatch.context() as patch,
    ):
        for key, value in machine.environment.items():
            patch.setitem(os.environ, key, value)
        patch.delenv("ANDROID_SERIAL", raising=False)
        try:
            yield machine
        finally:
            _forget_remote_devices()


def _forget_remote_devices():
    for key, device in list(devices._open.items()):
        if device.info.address:
            devices._open.pop(key).close("Its test has ended")


@pytest.fixture
def start():
    """Takes `machines.board` or `machines.phone`, and its arguments."""
    with ExitStack() as cleanup:
        yield lambda make=machines.board, **how: cleanup.enter_context(reachable(make, **how))


@pytest.fixture
def board(start):
    return start()


@pytest.fixture(params=[machines.board, machines.phone], ids=["ssh", "adb"])
def machine(request, start):
    return start(request.param)
