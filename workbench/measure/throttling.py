"""Noticing that a device is hot or slowed, and letting it rest."""

import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple

from workbench.device.device import Device
from workbench.device.jobs import SensorReading
from workbench.system.cancelling import heed_cancellation

_CLOCK_DRIFT = 0.05
_HOT_C, _COOLED_C = 5.0, 2.0
"""Above the temperature after the first candidate: where a rest begins, and where it may end."""
_SHORTEST_REST_S = 2.0
"""An idle clock says nothing of the next busy one, so a rest for the clock's sake is this long."""
_LOOK_S = 0.1


class Conditions(NamedTuple):
    """The highest temperature and the median clock during one measurement."""

    temperature_c: float | None
    clock_mhz: float | None
    warnings: tuple[str, ...]


def _known(readings: Sequence[SensorReading]) -> tuple[list[float], list[float]]:
    """The temperatures, and the clocks."""
    return (
        [each.temperature_c for each in readings if each.temperature_c is not None],
        [each.clock_mhz for each in readings if each.clock_mhz is not None],
    )


def conditions_of(readings: Sequence[SensorReading]) -> Conditions:
    temperatures, clocks = _known(readings)
    warnings = []
    if _have_drifted(clocks):
        warnings.append(
            f"The clock moved between {min(clocks):.0f} and {max(clocks):.0f} MHz while sampling."
        )
    clock_mhz = statistics.median_low(clocks) if clocks else None
    return Conditions(max(temperatures, default=None), clock_mhz, tuple(warnings))


def notes_on(readings: Sequence[SensorReading], rested_s: float) -> list[str]:
    """What a sweep says of its rows' conditions."""
    temperatures, clocks = _known(readings)
    said = []
    if rested_s:
        said.append(f"The device grew hot or slow, and rested for {rested_s:.1f} s in all.")
    if temperatures and max(temperatures) > min(temperatures) + _HOT_C:
        said.append(f"Rows were timed at {min(temperatures):.0f} to {max(temperatures):.0f} °C.")
    if _have_drifted(clocks):
        said.append(
            f"Rows were timed at {min(clocks):.0f} to {max(clocks):.0f} MHz. One that ran at a low "
            "clock may have lost for that alone: see clock_mhz."
        )
    return said


def _have_drifted(clocks: Sequence[float]) -> bool:
    return bool(clocks) and min(clocks) < max(clocks) * (1 - _CLOCK_DRIFT)


class Pacer:
    """Holds a series of measurements to the conditions of its first, as far as resting can.

    Where a rest does not bring those back, the new ones count as usual. So a device that has
    settled at a higher temperature or a lower clock does not rest before every candidate.
    """

    def __init__(self, longest_rest_s: float) -> None:
        self._longest_s = longest_rest_s
        self.rested_s = 0.0
        self._usual_c: float | None = None
        self._usual_mhz: float | None = None
        self._last_c: float | None = None

    def is_hot(self) -> bool:
        """Whether the last measurement has left the device hot."""
        return self._longest_s > 0 and self._is_above(self._last_c, _HOT_C)

    def was_slowed(self, conditions: Conditions) -> bool:
        clock, usual = conditions.clock_mhz, self._usual_mhz
        return bool(self._longest_s and clock and usual and clock < usual * (1 - _CLOCK_DRIFT))

    def rest(self, device: Device, for_the_clock: bool) -> None:
        """Leave the device idle until it has cooled."""
        started = time.monotonic()
        while (idle_s := time.monotonic() - started) < self._longest_s:
            heed_cancellation()
            is_cool = not self._is_above(device.reading(fresh=True).temperature_c, _COOLED_C)
            if is_cool and (idle_s >= _SHORTEST_REST_S or not for_the_clock):
                break
            time.sleep(_LOOK_S)
        else:
            self._usual_c = None
        self.rested_s += time.monotonic() - started

    def note(self, conditions: Conditions) -> None:
        """Learn the usual conditions from a measurement that stands."""
        self._last_c = conditions.temperature_c
        if self._usual_c is None:
            self._usual_c = conditions.temperature_c
        # Not at every small step down, or a slow fall would never be noticed.
        if self.was_slowed(conditions) or (conditions.clock_mhz or 0) > (self._usual_mhz or 0):
            self._usual_mhz = conditions.clock_mhz

    def _is_above(self, temperature_c: float | None, margin_c: float) -> bool:
        usual = self._usual_c
        return temperature_c is not None and usual is not None and temperature_c > usual + margin_c
