"""Listing the devices of other machines."""

from collections.abc import Iterator
from typing import NamedTuple

from workbench.model.addresses import FORMS, RemoteAddress, address_in
from workbench.model.errors import ArgumentError, WorkbenchError
from workbench.model.jobs import DeviceInfo
from workbench.model.options import Settings
from workbench.remote.shells import phones
from workbench.workers.devices import HeldDevice
from workbench.workers.remote_device import RemoteDevice


class Sighted(NamedTuple):
    address: str
    info: DeviceInfo | None
    problem: str = ""


def devices_at(at: str, settings: Settings) -> Iterator[Sighted]:
    """A phone that cannot be used is listed with the reason. A machine that was named raises."""
    if (address := address_in(str(at))) is None:
        raise ArgumentError(f"{at!r} is not the address of a machine. Write {FORMS}.")
    if address.host:
        yield from _devices_of(address.of_device(0), settings)
        return
    for serial, problem in phones().items():
        phone = address._replace(host=serial, which="")
        try:
            yield from (
                [Sighted(str(phone), None, problem)] if problem else _devices_of(phone, settings)
            )
        except WorkbenchError as fault:
            yield Sighted(str(phone), None, str(fault))


def _devices_of(machine: RemoteAddress, settings: Settings) -> list[Sighted]:
    with HeldDevice(str(machine), settings) as device:
        assert isinstance(device, RemoteDevice)
        return [
            Sighted(str(machine.of_device(index)), each)
            for index, each in enumerate(device.neighbours())
        ]
