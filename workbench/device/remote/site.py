"""The `DriverSite` for a driver on another machine."""

import ctypes
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from workbench.device.jobs import DeviceInfo, RemoteRequest, SensorReading
from workbench.device.remote.batches import (
    WORD,
    AgentFunction,
    AgentSlot,
    Batch,
    plain_call,
    terminated,
    text_in,
)
from workbench.device.remote.link import Link
from workbench.device.remote.marshalling import CommandRecorder, Forwarded, TrackingFfi
from workbench.device.remote.starting import start_agent
from workbench.device.remote.uploads import Uploads
from workbench.device.remote.watching import SensorWatch
from workbench.device.vulkan.site import DriverSite, Listener
from workbench.errors import SetupError, WorkbenchError
from workbench.text import printable

_ERROR_BYTES = 512
_THINKING_S, _LONGEST_REPEAT_S = 0.1, 1.0
"""The next request takes a round trip, and the time that the workstation needs to make it."""
_ALWAYS_ALLOWED_BYTES = 1 << 30


class _Functions:
    """Stands in for the binding's `lib`."""

    def __init__(self, function: Callable[[str], Any]) -> None:
        self._function = function

    def __getattr__(self, name: str) -> Any:
        found = self._function(name)
        setattr(self, name, found)
        return found


class RemoteSite(DriverSite):
    """Forwards Vulkan to an agent that it starts. `on_end` hears of what ends the link."""

    is_here = False

    def __init__(self, request: RemoteRequest, on_end: Callable[[WorkbenchError], None]) -> None:
        self.address = str(request.address)
        connection = start_agent(request.address, request.silence_s)
        self._batch = Batch(Link(connection, request.silence_s, on_end))
        self.clock_s = lambda: time.perf_counter() - self._batch.travel_s
        self._uploads = Uploads(self._batch)
        self._extension_slot = cache(self._find_extension)
        self._recorder = CommandRecorder(self._batch)
        self._watch = SensorWatch(self._batch)
        self._is_listening = False
        self._load_vulkan()

    def _load_vulkan(self) -> None:
        call = plain_call(AgentFunction.LOAD, 0, _ERROR_BYTES)
        start = call.point_at_room(call.argument(0), _ERROR_BYTES)
        (image,) = self._batch.ask((call, call.size))
        if not WORD.unpack_from(image)[0]:
            raise SetupError(
                f"{self.address} has no Vulkan loader ({printable(text_in(image[start:]))}). "
                "Install Vulkan there: on Debian, libvulkan1 and the GPU's driver."
            )

    def bind(self, ffi: Any, lib: Any) -> tuple[Any, Any]:
        self._ffi = TrackingFfi(ffi)
        self._lib = _Functions(self._core_function)
        return self._ffi, self._lib

    def _core_function(self, name: str) -> Callable[..., int | None]:
        slot = self._batch.slot_for(plain_call(AgentFunction.FIND, terminated(name)))
        function = Forwarded(name, self._ffi.typeof(f"PFN_{name}"), slot, self._ffi, self._batch)
        if name.startswith("vkCmd"):
            return partial(self._recorder.record, function)
        if name == "vkEndCommandBuffer":
            return partial(self._recorder.end, function)
        if name == "vkCreateBuffer":
            return partial(_create_buffer, function)
        if name == "vkGetQueryPoolResults":
            return partial(self._watch.after, function)
        return function

    def function(self, instance: Any, name: str, signature: str) -> Any:
        slot = self._extension_slot(AgentSlot(self._ffi.cast("uintptr_t", instance)), name)
        return slot and Forwarded(name, self._ffi.typeof(signature), slot, self._ffi, self._batch)

    def _find_extension(self, instance: AgentSlot, name: str) -> AgentSlot | None:
        getter = self._batch.slot_for(
            plain_call(AgentFunction.FIND, terminated("vkGetInstanceProcAddr"))
        )
        call = plain_call(getter, instance, terminated(name))
        call.keep(0, slot := self._batch.new_slot())
        return slot if self._batch.result_of(call) else None

    def wait_later(self, device: Any, fences: Any, timeout_s: float) -> bool:
        self._lib.vkWaitForFences.later(device, 1, fences, True, int(timeout_s * 1e9))
        return True

    @contextmanager
    def environment(self, variables: Mapping[str, str]) -> Iterator[None]:
        for name, value in variables.items():
            self._batch.defer(
                plain_call(AgentFunction.SETENV, terminated(name), terminated(value), 1)
            )
        yield

    def listener(self, hear: Listener) -> Any:
        self._batch.hear, self._is_listening = hear, True
        return self._ffi.cast("PFN_vkDebugUtilsMessengerCallbackEXT", AgentFunction.NOTE)

    def store(self, mapped: int, source: int, nbytes: int) -> None:
        self._uploads.store(mapped, _memory_at(source, nbytes))

    def load(self, target: int, mapped: int, nbytes: int) -> None:
        call = plain_call(AgentFunction.MEMCPY, 0, mapped, nbytes)
        start = call.point_at_room(call.argument(0), nbytes)
        (image,) = self._batch.ask((call, call.size))
        _memory_at(target, nbytes)[:] = image[start:]

    def finish(self) -> None:
        if self._is_listening:
            self._batch.ask()  # So that each message belongs to the work that caused it.
        if fault := self._batch.link.fault:
            raise fault

    def repeat_while_waiting(self, work: Callable[[], None]) -> None:
        calls = self._batch.captured(work)
        longest_s = min(_THINKING_S + 4 * self._batch.round_trip_s, _LONGEST_REPEAT_S)
        self._batch.defer(plain_call(AgentFunction.REPEAT, calls, len(calls), int(longest_s * 1e9)))

    def stop_repeating(self) -> None:
        self._batch.result_of(plain_call(AgentFunction.REPEAT, 0, 0, 0))

    def watch(self, device: DeviceInfo) -> None:
        self._watch.begin(device)

    def reading(self, fresh: bool) -> SensorReading:
        return self._watch.now() if fresh else self._watch.last


def _create_buffer(create: Forwarded, device: Any, info: Any, *rest: Any) -> int | None:
    """Create a buffer later; but a huge one at once, since a driver may refuse it."""
    return (create if info.size > _ALWAYS_ALLOWED_BYTES else create.later)(device, info, *rest)


def _memory_at(address: int, nbytes: int) -> memoryview:
    return memoryview((ctypes.c_char * nbytes).from_address(address)).cast("B")
