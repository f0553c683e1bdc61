"""Finding the devices, choosing one, and keeping its session open."""

import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from workbench.model.errors import ArgumentError, SetupError, WorkbenchError
from workbench.model.jobs import DeviceInfo, DeviceRequest, Driver
from workbench.model.options import Settings
from workbench.toolchain.search import private_lavapipe
from workbench.workers.process import START_TIMEOUT_S
from workbench.workers.session import Session, start_worker

_PREFERENCE = ("discrete", "integrated", "virtual", "other", "cpu")

DeviceChoice = str | int | None


@dataclass(frozen=True)
class Found:
    driver: Driver
    index: int
    info: DeviceInfo


DEVICE_LOCK = threading.RLock()
"""Held for the whole of any operation on a device, so that threads cannot disturb a timing."""

_lock = threading.RLock()
_found: list[Found] = []
_sessions: dict[Found, Session] = {}
_recent: dict[DeviceChoice, tuple[Settings, Session]] = {}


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


def device_session(choice: DeviceChoice, settings: Settings) -> Session:
    """The open session for a device under the load-time options in force. Hold `DEVICE_LOCK`."""
    recent = _recent.get(choice)
    if recent is not None and recent[0] is settings and recent[1].usable():
        return recent[1]
    device = choose(choice, settings)
    request = DeviceRequest(
        driver=device.driver,
        index=device.index,
        validation=settings["vulkan.validation"],
        robust_access=settings["vulkan.robust_access"],
        always_stage=settings["vulkan.staging"] == "always",
    )
    isolated = settings["vulkan.isolation"] == "process"
    session = _sessions.get(device)
    if (
        session
        and session.usable()
        and (session.request, bool(session.worker)) != (request, isolated)
    ):
        for resident in list(session.residents):
            resident.evacuate()
        session.close("It was reopened with other options")
    if session is None or session.lost is not None:
        session = _sessions[device] = Session(request, isolated, spin=not device.info.is_cpu)
    _recent[choice] = (settings, session)
    return session


def _forget() -> None:
    """A fork must not speak to its parent's workers."""
    for lock in (_lock, DEVICE_LOCK):
        lock._at_fork_reinit()  # type: ignore[attr-defined]
    for session in _sessions.values():
        session.lost = "It belongs to the parent process"
    _sessions.clear()
    _recent.clear()


os.register_at_fork(after_in_child=_forget)
