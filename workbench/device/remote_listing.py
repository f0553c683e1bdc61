"""Listing the devices of other machines."""

from collections.abc import Iterator
from typing import NamedTuple

from workbench.device.addresses import FORMS, RemoteAddress, address_in
from workbench.device.devices import HeldDevice
from workbench.device.jobs import DeviceInfo
from workbench.device.remote.shells import phones
from workbench.device.remote_device import RemoteDevice
from workbench.errors import ArgumentError, WorkbenchError
from workbench.settings.options import Settings


class ListedDevice(NamedTuple):
    address: str
    info: DeviceInfo | None
    problem: str = ""


def devices_at(at: str, settings: Settings) -> Iterator[ListedDevice]:
    """List a machine's devices, or each phone's. Only a machine that was named can raise."""
    if (address := address_in(str(at))) is None:
        raise ArgumentError(f"{at!r} is not the address of a machine. Write {FORMS}.")
    if address.host:
        yield from _devices_of(address.of_device(0), settings)
        return
    for serial, problem in phones().items():
        phone = address._replace(host=serial, which="")
        if problem:
            yield ListedDevice(str(phone), None, problem)
            continue
        try:
            yield from _devices_of(phone, settings)
        except WorkbenchError as fault:
            yield ListedDevice(str(phone), None, str(fault))


def _devices_of(machine: RemoteAddress, settings: Settings) -> list[ListedDevice]:
    with HeldDevice(str(machine), settings) as device:
        assert isinstance(device, RemoteDevice)
        return [
            ListedDevice(str(machine.of_device(index)), each)
            for index, each in enumerate(device.neighbours())
        ]
