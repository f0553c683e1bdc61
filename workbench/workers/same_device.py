"""One device for a series of calls, however often it must be opened again on the way."""

from collections.abc import Iterator
from contextlib import contextmanager

from workbench.model.errors import UnreachableError
from workbench.model.options import Settings
from workbench.workers.device import Device
from workbench.workers.devices import DeviceChoice, HeldDevice, choose


class SameDevice:
    """On another machine an address can come to mean another device, or none."""

    def __init__(self, choice: DeviceChoice, settings: Settings) -> None:
        self.info = choose(choice, settings)
        self.choice = self.info.address or choice
        self._holder = HeldDevice(self.choice, settings)

    @contextmanager
    def held(self) -> Iterator[Device]:
        with self._holder as device:
            now, before = device.info, self.info
            if (now.label, now.driver_label) != (before.label, before.driver_label) and now.address:
                raise UnreachableError(
                    f"{now.address} was {before.name} with {before.driver_label}, and is now "
                    f"{now.name} with {now.driver_label}. Their times cannot be compared."
                )
            yield device
