"""Finding the devices, choosing one, and keeping it open."""

import threading
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace

from workbench.device.addresses import RemoteAddress, address_in
from workbench.device.choosing import index_of, rank
from workbench.device.device import Device, start_worker
from workbench.device.jobs import DeviceInfo, DeviceRequest, RemoteRequest
from workbench.device.remote.shells import with_serial
from workbench.device.remote_device import RemoteDevice
from workbench.errors import OutOfMemoryError, SetupError, WorkbenchError
from workbench.settings.options import Settings
from workbench.system.cancelling import cancellation
from workbench.system.host import after_fork
from workbench.system.threads import attempt_all
from workbench.system.worker import START_TIMEOUT_S
from workbench.toolchain.driver import Driver
from workbench.toolchain.search import private_lavapipe

DeviceChoice = str | int | None


@dataclass(frozen=True)
class LocalDevice:
    driver: Driver
    index: int
    info: DeviceInfo


_machine_lock = threading.RLock()
"""This machine's devices share it: work on one disturbs a timing on another, and buffers move."""

_lock = threading.RLock()
_found: list[LocalDevice] = []
_open: dict[LocalDevice | RemoteAddress, Device] = {}
_recent: dict[DeviceChoice, tuple[Settings, Device]] = {}


def probe(driver: Driver) -> list[LocalDevice]:
    """The devices that `driver` offers, asked in a process of its own."""
    worker = start_worker(driver)
    try:
        infos = worker.call("list_devices", (driver,), START_TIMEOUT_S)
    finally:
        worker.stop()
    return [LocalDevice(driver, index, info) for index, info in enumerate(infos)]


def found_devices(refresh: bool = False) -> list[LocalDevice]:
    """Every device, best first.

    The system's drivers and the embedded lavapipe are asked separately, so neither hides the other.
    """
    with _lock:
        if refresh or not _found:
            lavapipe = private_lavapipe()
            drivers = [*([Driver(manifest=str(lavapipe))] if lavapipe else []), Driver()]
            found: list[LocalDevice] = []
            answers = attempt_all(probe, drivers, len(drivers))
            for driver, answer in zip(drivers, answers, strict=True):
                if not isinstance(answer, WorkbenchError):
                    found += answer
                elif not isinstance(answer, SetupError):
                    which = driver.manifest or "the system's Vulkan drivers"
                    warnings.warn(f"Could not list the devices of {which}: {answer}", stacklevel=1)
            # A conda environment's loader finds that environment's lavapipe by itself.
            cpus = {each.info: each for each in reversed(found) if each.info.is_cpu}
            found = [each for each in found if cpus.get(each.info, each) is each]
            _found[:] = sorted(found, key=lambda each: rank(each.info))
            _recent.clear()
        return list(_found)


def choose(choice: DeviceChoice, settings: Settings) -> DeviceInfo:
    """The device that `choice` means. One on another machine is connected to, if it is not yet."""
    address = address_in(_wanted(choice, settings))
    if address is None:
        return _local(choice, settings).info
    if (device := _open.get(address)) is not None and device.usable():
        return device.info
    with _machine_lock:
        return _opened(choice, settings).info


def known_devices() -> list[DeviceInfo]:
    """This machine's, and those elsewhere that this process has used."""
    remote = dict.fromkeys(each.info for each in list(_open.values()) if each.info.address)
    return [*(each.info for each in found_devices()), *remote]


def _wanted(choice: DeviceChoice, settings: Settings) -> str:
    return str(settings["vulkan.device"] if choice is None else choice)


def _local(choice: DeviceChoice, settings: Settings) -> LocalDevice:
    devices = found_devices()
    if not devices:
        raise SetupError("No Vulkan device was found. Run `workbench setup`, which provides one.")
    return devices[index_of(_wanted(choice, settings), [each.info for each in devices])]


class HeldDevice:
    """For a `with` block: the chosen device, open under these options, for this thread alone."""

    def __init__(self, choice: DeviceChoice, settings: Settings) -> None:
        self._choice, self._settings = choice, settings

    def __enter__(self) -> Device:
        _machine_lock.acquire()
        try:
            recent = _recent.get(self._choice)
            if recent is None or recent[0] is not self._settings or not recent[1].usable():
                recent = (self._settings, _opened(self._choice, self._settings))
                _recent[self._choice] = recent
            if cancellation() is not None:
                _back_up(recent[1])
            return recent[1]
        except BaseException:
            _machine_lock.release()
            raise

    def __exit__(self, *_: object) -> None:
        _machine_lock.release()


def _back_up(device: Device) -> None:
    """Copy the user's data to the host, if it has room, so that work can be cancelled."""
    with suppress(OutOfMemoryError):
        for data in list(device.user_data):
            data.back_up()


def _opened(choice: DeviceChoice, settings: Settings) -> Device:
    request = DeviceRequest(
        driver=Driver(),
        validation=settings["vulkan.validation"],
        robust_access=settings["vulkan.robust_access"],
        always_stage=settings["vulkan.staging"] == "always",
    )
    if address := address_in(_wanted(choice, settings)):
        return _connected(address, request, settings["vulkan.link_timeout_s"])
    found = _local(choice, settings)
    request = replace(request, driver=found.driver, index=found.index)
    isolated = settings["vulkan.isolation"] == "process"
    if (device := _reusable(found, request, isolated)) is None:
        spin = not found.info.is_cpu
        device = _open[found] = Device(request, isolated=isolated, spin=spin, lock=_machine_lock)
    return device


def _connected(given: RemoteAddress, request: DeviceRequest, silence_s: float) -> Device:
    """Open a remote device. `adb://` and `ssh://board/mali` keep theirs while it is connected."""

    def asking_for(address: RemoteAddress) -> DeviceRequest:
        return replace(request, remote=RemoteRequest(address, silence_s))

    held = _open.get(given)
    address = (
        held.address if isinstance(held, RemoteDevice) and held.usable() else with_serial(given)
    )
    for each in _open.values():
        if isinstance(each, RemoteDevice) and each.address.of_device(0) == address.of_device(0):
            each.report_lost_addresses()
    if (device := _reusable(address, asking_for(address), True)) is None:
        device = new = RemoteDevice(asking_for(address), lock=_machine_lock)
        address = new.address
        if known := _reusable(address, new.request, True):
            new.close("It was open already")
            device = known
    _open[given] = _open[address] = device
    return device


def _reusable(
    key: LocalDevice | RemoteAddress, request: DeviceRequest, isolated: bool
) -> Device | None:
    """The open device, unless it has other options. Then it is closed, and its data saved."""
    device = _open.get(key)
    if device is None or not device.usable():
        return None
    if (device.request, bool(device.worker)) == (request, isolated):
        return device
    for data in list(device.user_data):
        data.evacuate()
    device.close("It was reopened with other options")
    return None


def _forget() -> None:
    """Drop the open devices, since a fork must not speak to its parent's workers."""
    for device in _open.values():
        device.lost = "It belongs to the parent process"
    _open.clear()
    _recent.clear()


after_fork(_forget, _lock, _machine_lock)
