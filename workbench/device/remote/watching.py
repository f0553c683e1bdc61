"""Reading a device's sensors through the agent."""

from collections.abc import Sequence
from typing import Any

from workbench.device.jobs import DeviceInfo, SensorReading
from workbench.device.remote.batches import (
    AgentCall,
    AgentFunction,
    Batch,
    plain_call,
    terminated,
    text_in,
)
from workbench.device.remote.marshalling import Forwarded
from workbench.device.remote.sensors import PATTERNS, Sensors

_LISTING_BYTES = 1 << 15
_BYTES_PER_FILE = 256


class SensorWatch:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.last = SensorReading()
        """From the last call of `after`."""

    def begin(self, device: DeviceInfo) -> None:
        """Find the files that speak of this device."""
        self._sensors = Sensors(device, self._read(PATTERNS, _LISTING_BYTES))
        self._room = _BYTES_PER_FILE * (len(self._sensors.files) + 1)

    def now(self) -> SensorReading:
        return self._sensors.reading(self._read(self._sensors.files, self._room))

    def after(self, function: Forwarded, *arguments: Any) -> int | None:
        """Call it, and read the sensors on the same trip: a moment later the clock has fallen."""
        call = _reading_of(self._sensors.files, self._room)
        result, (image,) = function.now(*arguments, then=[call])
        self.last = self._sensors.reading(_files_in(image[-self._room :]))
        return result

    def _read(self, patterns: Sequence[str], room: int) -> dict[str, str]:
        call = _reading_of(patterns, room)
        (image,) = self._batch.ask((call, call.size))
        return _files_in(image[-room:])


def _reading_of(patterns: Sequence[str], room: int) -> AgentCall:
    """A call whose image ends in `room` bytes for the files' text."""
    call = plain_call(AgentFunction.READ_FILES, b"".join(map(terminated, [*patterns, ""])), 0, room)
    call.point_at_room(call.argument(1), room)
    return call


def _files_in(memory: memoryview) -> dict[str, str]:
    lines = (line.partition("\t") for line in text_in(memory).splitlines())
    return {path: content.strip() for path, _, content in lines}
