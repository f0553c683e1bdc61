"""The runtime's `Site` for a driver on another machine."""

import ctypes
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from workbench.model.errors import SetupError, WorkbenchError
from workbench.model.jobs import DeviceInfo, LinkState, RemoteRequest, SensorReading
from workbench.model.texts import printable
from workbench.remote import sensors
from workbench.remote.batches import WORD, AgentCall, Batch, Own, own_call
from workbench.remote.link import Link
from workbench.remote.marshalling import Forwarded, TrackingFfi
from workbench.remote.starting import start_agent
from workbench.remote.uploads import Uploads
from workbench.runtime.site import Listener, Site

_ERROR_BYTES = 512
_LISTING_BYTES = 1 << 15
_BYTES_PER_FILE = 256


class _Library:
    """Stands in for the binding's `lib`."""

    def __init__(self, function: Callable[[str], Any]) -> None:
        self._function = function

    def __getattr__(self, name: str) -> Any:
        found = self._function(name)
        setattr(self, name, found)
        return found


class RemoteSite(Site):
    """Connects at once. `on_end` hears of the fault that ends the link."""

    is_here = False

    def __init__(self, request: RemoteRequest, on_end: Callable[[WorkbenchError], None]) -> None:
        self.address = str(request.address)
        connection = start_agent(request.address, request.silence_s)
        self._batch = Batch(Link(connection, request.silence_s, on_end))
        self._uploads = Uploads(self._batch)
        self._extension_slot = cache(self._find_extension)
        self._sensors: sensors.Sensors | None = None
        self._is_sensing = self._is_listening = False
        self._last_reading = SensorReading()
        self._load_vulkan()

    def _load_vulkan(self) -> None:
        call = own_call(Own.LOAD, 0, _ERROR_BYTES)
        start = call.point_at_room(call.argument(0), _ERROR_BYTES)
        (image,) = self._batch.ask((call, call.size))
        if not WORD.unpack_from(image)[0]:
            raise SetupError(
                f"{self.address} has no Vulkan loader ({printable(_text_in(image[start:]))}). "
                "Install Vulkan there: on Debian, libvulkan1 and the GPU's driver."
            )

    def bind(self, ffi: Any, lib: Any) -> tuple[Any, Any]:
        self._ffi = TrackingFfi(ffi)
        return self._ffi, _Library(self._core_function)

    def _core_function(self, name: str) -> Callable[..., int | None]:
        slot = self._batch.new_slot()
        call = own_call(Own.FIND, _terminated(name))
        call.keep(0, slot)
        self._batch.defer(call)
        function = Forwarded(name, self._ffi.typeof(f"PFN_{name}"), slot, self._ffi, self._batch)
        if name == "vkWaitForFences":
            return lambda *arguments: self._wait(function, arguments)
        return function

    def function(self, instance: Any, name: str, signature: str) -> Any:
        if not (slot := self._extension_slot(int(self._ffi.cast("uintptr_t", instance)), name)):
            return None
        return Forwarded(name, self._ffi.typeof(signature), slot, self._ffi, self._batch)

    def _find_extension(self, instance: int, name: str) -> int:
        """The slot of a function that only an instance gives, or 0."""
        getter, slot = self._batch.new_slot(), self._batch.new_slot()
        find = own_call(Own.FIND, _terminated("vkGetInstanceProcAddr"))
        find.keep(0, getter)
        self._batch.defer(find)
        call = AgentCall("vkGetInstanceProcAddr", getter, 2)
        call.handle(call.argument(0), instance)
        call.point(call.argument(1), _terminated(name))
        call.keep(0, slot)
        return slot if self._batch.result_of(call) else 0

    @contextmanager
    def environment(self, variables: Mapping[str, str]) -> Iterator[None]:
        for name, value in variables.items():
            self._batch.defer(own_call(Own.SETENV, _terminated(name), _terminated(value), 1))
        yield

    def listener(self, hear: Listener) -> Any:
        self._batch.hear, self._is_listening = hear, True
        return self._ffi.cast("PFN_vkDebugUtilsMessengerCallbackEXT", Own.NOTE)

    def store(self, mapped: int, source: int, nbytes: int) -> None:
        self._uploads.store(mapped, _memory_at(source, nbytes))

    def load(self, target: int, mapped: int, nbytes: int) -> None:
        call = own_call(Own.MEMCPY, 0, mapped, nbytes)
        start = call.point_at_room(call.argument(0), nbytes)
        (image,) = self._batch.ask((call, call.size))
        _memory_at(target, nbytes)[:] = image[start:]

    def finish(self) -> None:
        if self._is_listening:
            self._batch.ask()  # So that each message belongs to the work that caused it.
        if fault := self._batch.link.fault:
            raise fault

    def clock_s(self) -> float:
        return time.perf_counter() - self._batch.travel_s

    def link_state(self) -> LinkState:
        return LinkState(self._batch.travel_s, self._batch.round_trip_s)

    @contextmanager
    def sensing(self, device: DeviceInfo) -> Iterator[None]:
        self._is_sensing = bool(self._sensors_of(device).files)
        try:
            yield
        finally:
            self._is_sensing = False

    def reading(self, device: DeviceInfo, fresh: bool) -> SensorReading:
        own = self._sensors_of(device)
        return own.reading(self._read(own.files)) if fresh and own.files else self._last_reading

    def _wait(self, wait: Forwarded, arguments: tuple[Any, ...]) -> int | None:
        """The sensors are read straight after the work, before its clock has time to fall."""
        if not self._is_sensing or self._sensors is None:
            return wait(*arguments)
        files = self._sensors.files
        reading, start = _reading_of(files, _BYTES_PER_FILE * (len(files) + 1))
        waited, image = self._batch.ask(
            (wait.call_for(arguments)[0], WORD.size), (reading, reading.size)
        )
        self._last_reading = self._sensors.reading(_files_in(image[start:]))
        return wait.result_in(waited)

    def _sensors_of(self, device: DeviceInfo) -> sensors.Sensors:
        if self._sensors is None:
            self._sensors = sensors.Sensors(device, self._read(sensors.PATTERNS))
        return self._sensors

    def _read(self, patterns: Sequence[str]) -> dict[str, str]:
        call, start = _reading_of(patterns, _LISTING_BYTES)
        return _files_in(self._batch.ask((call, call.size))[0][start:])


def _reading_of(patterns: Sequence[str], room: int) -> tuple[AgentCall, int]:
    """A call that reads these files, and where its image will have their text."""
    call = own_call(Own.READ_FILES, b"".join(map(_terminated, [*patterns, ""])), 0, room)
    return call, call.point_at_room(call.argument(1), room)


def _files_in(memory: memoryview) -> dict[str, str]:
    lines = (line.partition("\t") for line in _text_in(memory).splitlines())
    return {path: content.strip() for path, _, content in lines}


def _terminated(text: str) -> bytes:
    return text.encode() + b"\0"


def _text_in(memory: memoryview) -> str:
    return bytes(memory).partition(b"\0")[0].decode(errors="replace")


def _memory_at(address: int, nbytes: int) -> memoryview:
    return memoryview((ctypes.c_char * nbytes).from_address(address)).cast("B")
