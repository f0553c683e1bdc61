"""Where Linux and Android show a device's temperature and clock."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from workbench.device.jobs import DeviceInfo, SensorReading

_ZONE_TYPES = "/sys/class/thermal/thermal_zone*/type"
_GPU_ZONE = re.compile("gpu|g3d|mali", re.IGNORECASE)
_CHIP_ZONE = re.compile("cpu|soc|pkg", re.IGNORECASE)
_THRESHOLD = re.compile("trip|lvl|limit", re.IGNORECASE)
"""Some zones report a fixed threshold, and no temperature."""
_AMD_TEMPERATURE = "/sys/class/drm/card?/device/hwmon/hwmon*/temp1_input"
_DEGREES_C, _CLOCKS_MHZ = (1, 150), (10, 10_000)
"""A value outside these is in some other unit, or comes from a part that is switched off."""


class _Clock(NamedTuple):
    pattern: str
    per_mhz: int


_CPU_CLOCK = _Clock("/sys/devices/system/cpu/cpufreq/policy*/scaling_cur_freq", 1000)
_CARD_CLOCKS = {
    "amd": _Clock("/sys/class/drm/card?/device/hwmon/hwmon*/freq1_input", 1_000_000),
    "intel": _Clock("/sys/class/drm/card?/gt_act_freq_mhz", 1),
}
_CHIP_CLOCKS = [
    _Clock("/sys/class/kgsl/kgsl-3d0/gpuclk", 1_000_000),
    _Clock("/sys/class/misc/mali0/device/cur_freq", 1000),
    *(
        _Clock(f"/sys/class/devfreq/*.{name}/cur_freq", 1_000_000)
        for name in ("gpu", "mali", "g3d", "sgpu", "gv11b", "ga10b")
    ),
]
PATTERNS = (
    _ZONE_TYPES,
    _AMD_TEMPERATURE,
    *(each.pattern for each in (_CPU_CLOCK, *_CARD_CLOCKS.values(), *_CHIP_CLOCKS)),
)
"""The files that `Sensors` chooses among."""


class Sensors:
    """The files that speak of one device. `found` has the first line of each file of `PATTERNS`."""

    def __init__(self, device: DeviceInfo, found: Mapping[str, str]) -> None:
        self._temperatures = _temperature_files(device, found)
        self._clocks, self._per_mhz = _clock_files(device, found)
        self.files = [*self._temperatures, *self._clocks]

    def reading(self, found: Mapping[str, str]) -> SensorReading:
        return SensorReading(
            _highest((found.get(each, "") for each in self._temperatures), 1000, _DEGREES_C),
            _highest((found.get(each, "") for each in self._clocks), self._per_mhz, _CLOCKS_MHZ),
        )


def _matching(pattern: str, found: Mapping[str, str]) -> list[str]:
    expression = re.escape(pattern).replace(r"\*", r"[\w.,:-]*").replace(r"\?", r"\d")
    return [path for path in found if re.fullmatch(expression, path)]


def _temperature_files(device: DeviceInfo, found: Mapping[str, str]) -> list[str]:
    """The GPU's own zones, or else those of the chip that it is part of."""
    if device.vendor == "amd" and len(cards := _matching(_AMD_TEMPERATURE, found)) == 1:
        return cards
    if device.kind == "discrete":
        return []
    zones = [each for each in _matching(_ZONE_TYPES, found) if not _THRESHOLD.search(found[each])]
    for kind in (_CHIP_ZONE,) if device.is_cpu else (_GPU_ZONE, _CHIP_ZONE):
        if own := [each for each in zones if kind.search(found[each])]:
            return [each.removesuffix("type") + "temp" for each in own]
    return []


def _clock_files(device: DeviceInfo, found: Mapping[str, str]) -> tuple[list[str], int]:
    if device.is_cpu:
        return _matching(_CPU_CLOCK.pattern, found), _CPU_CLOCK.per_mhz
    clocks = [each for vendor, each in _CARD_CLOCKS.items() if vendor == device.vendor]
    for clock in clocks if device.kind == "discrete" else clocks + _CHIP_CLOCKS:
        # With two cards of one vendor, nothing says which is which.
        if len(files := _matching(clock.pattern, found)) == 1:
            return files, clock.per_mhz
    return [], 1


def _highest(texts: Iterable[str], scale: int, limits: tuple[int, int]) -> float | None:
    values = (int(each) / scale for each in texts if re.fullmatch(r"[0-9]{1,15}", each))
    return max((each for each in values if limits[0] <= each <= limits[1]), default=None)
