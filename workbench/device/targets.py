"""Opening compile-only targets."""

import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager

from workbench.device.device import Device
from workbench.device.jobs import DeviceRequest, Target
from workbench.errors import SetupError, WorkbenchError
from workbench.settings.options import Settings
from workbench.system.host import after_fork

_MOST_IDLE = 8


_lock = threading.Lock()
_idle: OrderedDict[tuple[Target, bool], Device] = OrderedDict()
after_fork(_idle.clear)


@contextmanager
def target_device(target: Target, settings: Settings) -> Iterator[Device]:
    """Lend the target's device to this thread alone. A few are kept open for later."""
    key = (target, settings["vulkan.validation"])
    with _lock:
        device = _idle.pop(key, None)
    if device is None or not device.usable():
        device = open_target(*key)
    try:
        yield device
    finally:
        with _lock:
            _idle[key] = device
            while len(_idle) > _MOST_IDLE:
                _idle.popitem(last=False)[1].close("It was idle")


def open_target(target: Target, validation: bool) -> Device:
    why = ""
    for driver, word in target.ways:
        for path in (driver.manifest or "", *driver.preload):
            if not os.path.isfile(path):
                raise SetupError(f"The target {target.name} needs {path}, which does not exist.")
        try:
            device = Device(DeviceRequest(driver=driver, validation=validation))
        except WorkbenchError as fault:
            why = str(fault)
            continue
        # A driver that ignores the variable would offer the machine's own GPU instead.
        if word in device.info.name.lower() and device.info.inspects:
            return device
        lacks = "is another GPU" if device.info.inspects else "reports no compiler statistics"
        why = f"{device.info.name} {lacks}."
        device.close("It is not the target")
    raise SetupError(f"The installed driver does not accept the target {target.name}: {why}")
