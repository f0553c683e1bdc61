"""Dispatches that hang, crash or work. Hangs and crashes are for lavapipe only."""

import threading

import pytest

from tests.support import ENDLESS, ENDLESS_GROUPS, OVERRUN, STRAY, glsl
from workbench.device.device import Device


def hang(**how):
    glsl(ENDLESS).run({"v": [0]}, groups=ENDLESS_GROUPS, **how)


def hang_until(action):
    """Call `action` on a thread, once the endless dispatch is on its way to the device."""
    run = Device.run

    def running(*given):
        threading.Timer(0.3, action).start()
        run(*given)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Device, "run", running)
        hang()


def crash():
    glsl(STRAY, "EXT_buffer_reference").run({"target": 8}, groups=1)


def works():
    return list(glsl(OVERRUN).run({"v": [0, 0]}, groups=1)["v"]) == [9, 0]
