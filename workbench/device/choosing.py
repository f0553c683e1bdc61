"""Which of one machine's devices a user means."""

from collections.abc import Sequence

from workbench.device import quirks
from workbench.device.jobs import DeviceInfo
from workbench.errors import ArgumentError

_PREFERENCE = ("discrete", "integrated", "virtual", "other", "cpu")


def rank(device: DeviceInfo) -> int:
    """A device's place in the order of preference. Lower is better."""
    return _PREFERENCE.index(device.kind)


def index_of(wanted: str, devices: Sequence[DeviceInfo], where: str = "") -> int:
    """Find the device with this index, with this in its name, or of this kind or vendor."""
    wanted = wanted.lower()
    if wanted.isdigit() and int(wanted) < len(devices):
        return int(wanted)
    for index, info in enumerate(devices):
        if wanted in (info.name.lower(), info.label.lower()):  # It may be part of another's name.
            return index
    for index, info in enumerate(devices):
        words = (info.kind, info.vendor, "" if info.is_cpu else "gpu")
        named = quirks.as_reported(wanted) in info.label.lower()
        if wanted in words or (named and not (wanted.isdigit() and len(wanted) < 3)):
            return index
    listing = "; ".join(f"{index}: {each.name}" for index, each in enumerate(devices))
    raise ArgumentError(
        f"No device matches {wanted!r}. The devices{where} are {listing}. "
        "Compile-only targets can be inspected, but run nothing."
    )
