"""Which device replays a captured dispatch, and what to say when it is not the capture's own."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from workbench.device.devices import DeviceChoice, found_devices
from workbench.device.jobs import DeviceInfo
from workbench.errors import ArgumentError, WorkbenchError
from workbench.settings.options import Settings


class DeviceRecord(msgspec.Struct, frozen=True, kw_only=True):
    """A device that a captured process opened, with the ids of its Vulkan properties."""

    number: int
    process: int
    name: str
    is_cpu: bool
    vendor_id: int
    device_id: int
    driver_version: int


def replay_choice(
    captured_on: DeviceRecord | None, choice: DeviceChoice, settings: Settings
) -> DeviceChoice:
    """The device that the user chose, by argument or option; or else the capture's, if it is here.

    The same model under another version of its driver is the next best.
    """
    if captured_on is None or choice is not None or settings["vulkan.device"]:
        return choice
    devices = [each.info for each in found_devices()]
    namesakes = [index for index, each in enumerate(devices) if each.name == captured_on.name]
    if len(namesakes) == 1:
        return captured_on.name
    exact = [index for index in namesakes if _is_same(captured_on, devices[index])]
    return next(iter(exact or namesakes), None)


def other_device_note(captured_on: DeviceRecord | None, device: DeviceInfo) -> str:
    """Says which device stands in for the capture's. Empty if it is the capture's own."""
    if captured_on is None or _is_same(captured_on, device):
        return ""
    if captured_on.name == device.name:
        return (
            f"It was captured on {captured_on.name} with another driver. "
            f"{device.title} with {device.driver_label} stands in for it."
        )
    is_here = any(each.info.name == captured_on.name for each in found_devices())
    which = "which was not chosen" if is_here else "which is not present here"
    return f"It was captured on {captured_on.name}, {which}. {device.title} stands in for it."


def add_note(fault: WorkbenchError, note: str) -> None:
    """Append the note to an error that the device may be to blame for."""
    if note and note not in str(fault) and not isinstance(fault, ArgumentError):
        fault.args = (f"{fault} {note}",)


@contextmanager
def noting_in_errors(note: str) -> Iterator[None]:
    try:
        yield
    except WorkbenchError as fault:
        add_note(fault, note)
        raise


def _is_same(captured_on: DeviceRecord, device: DeviceInfo) -> bool:
    return (captured_on.name, captured_on.driver_version) == (device.name, device.driver_number)
