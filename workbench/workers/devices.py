"""Finding the devices, choosing one, and keeping it open."""

import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from workbench.model.cancelling import cancellation
from workbench.model.errors import ArgumentError, OutOfMemoryError, SetupError, WorkbenchError
from workbench.model.jobs import DeviceInfo, DeviceRequest, Driver
from workbench.model.options import Settings
from workbench.toolchain.search import private_lavapipe
from workbench.workers.device import Device, start_worker
from workbench.workers.process import START_TIMEOUT_S

_PREFERENCE = ("discrete", "integrated", "virtual", "other", "cpu")

DeviceChoice = str | int | None


@dataclass(frozen=True)
class Found:
    driver: Driver
    index: int
    info: DeviceInfo


_machine_lock = threading.RLock()
"""This machine's devices share it: work on one disturbs a timing on another, and buffers move."""

_lock = threading.RLock()
_found: list[Found] = []
_open: dict[Found, Device] = {}
_recent: dict[DeviceChoice, tuple[Settings, Device]] = {}


def probe(driver: Driver) -> list[Found]:
    """The devices that `driver` offers, asked in a process of its own."""
    worker = start_worker(driver)
    try:
        infos = worker.call("list_devices", (driver,), START_TIMEOUT_S)
    finally:
        worker.stop()
    return [Found(driver, index, info) for index, info in enumerate(infos)]


def found_devices(refresh: bool = False) -> list[Found]:
    """Every device, best first.

    The system's drivers and the embedded lavapipe are asked separately, so neither hides the other.
    """

    def attempt(driver: Driver) -> list[Found]:
        try:
            return probe(driver)
        except SetupError:
            return []
        except WorkbenchError as fault:
            which = driver.manifest or "the system's Vulkan drivers"
            warnings.warn(f"Could not list the devices of {which}: {fault}", stacklevel=1)
            return []

    with _lock:
        if refresh or not _found:
            lavapipe = private_lavapipe()
            drivers = [*([Driver(manifest=str(lavapipe))] if lavapipe else []), Driver()]
            with ThreadPoolExecutor() as threads:
                found = [each for part in threads.map(attempt, drivers) for each in part]
            # A conda environment's loader finds that environment's lavapipe by itself.
            cpus = {each.info: each for each in reversed(found) if each.info.is_cpu}
            found = [each for each in found if cpus.get(each.info, each) is each]
            _found[:] = sorted(found, key=lambda each: _PREFERENCE.index(each.info.kind))
            _recent.clear()
        return list(_found)


def choose(choice: DeviceChoice, settings: Settings) -> Found:
    """The device with this index, with this in its name, or of this kind or vendor."""
    devices = found_devices()
    if not devices:
        raise SetupError("No Vulkan device was found. Run `workbench setup`, which provides one.")
    wanted = str(settings["vulkan.device"] if choice is None else choice).lower()
    if wanted.isdigit() and int(wanted) < len(devices):
        return devices[int(wanted)]
    for each in devices:
        info = each.info
        words = (info.kind, info.vendor, "" if info.is_cpu else "gpu")
        named = wanted.replace("lavapipe", "llvmpipe") in info.label.lower()
        if wanted in words or (named and not (wanted.isdigit() and len(wanted) < 3)):
            return each
    listing = "; ".join(f"{index}: {each.info.name}" for index, each in enumerate(devices))
    raise ArgumentError(
        f"No device matches {wanted!r}. The devices are {listing}. "
        "Compile-only targets can be inspected, but run nothing."
    )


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
    """So that the work to come can be cancelled. Where the host has no room, it cannot be."""
    with suppress(OutOfMemoryError):
        for tenant in list(device.tenants):
            tenant.back_up()


def _opened(choice: DeviceChoice, settings: Settings) -> Device:
    found = choose(choice, settings)
    request = DeviceRequest(
        driver=found.driver,
        index=found.index,
        validation=settings["vulkan.validation"],
        robust_access=settings["vulkan.robust_access"],
        always_stage=settings["vulkan.staging"] == "always",
    )
    isolated = settings["vulkan.isolation"] == "process"
    device = _open.get(found)
    if device and device.usable() and (device.request, bool(device.worker)) != (request, isolated):
        for tenant in list(device.tenants):
            tenant.evacuate()
        device.close("It was reopened with other options")
    if device is None or device.lost is not None:
        spin = not found.info.is_cpu
        device = _open[found] = Device(request, isolated=isolated, spin=spin, lock=_machine_lock)
    return device


def _forget() -> None:
    """A fork must not speak to its parent's workers."""
    for lock in (_lock, _machine_lock):
        lock._at_fork_reinit()  # type: ignore[attr-defined]
    for device in _open.values():
        device.lost = "It belongs to the parent process"
    _open.clear()
    _recent.clear()


os.register_at_fork(after_in_child=_forget)
