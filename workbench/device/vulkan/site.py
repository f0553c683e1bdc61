"""Where this process's driver is. All else in this package is the same here and elsewhere."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from workbench.device.jobs import DeviceInfo, SensorReading
from workbench.system.copying import copy_memory

Listener = Callable[[str, str], None]
"""Takes the id and the text of a validation message."""


class DriverSite:
    """A driver in this very process. `remote.RemoteSite` overrides the methods."""

    is_here = True
    address = ""
    clock_s: Callable[[], float] = time.perf_counter
    """A clock that leaves out calls' travel to the driver. Here it is bare, as it times polling."""

    def bind(self, ffi: Any, lib: Any) -> tuple[Any, Any]:
        """The `ffi` and `lib` to use, given the binding's own."""
        self._ffi, self._lib = ffi, lib
        return ffi, lib

    def function(self, instance: Any, name: str, signature: str) -> Any:
        """An extension's function, or None."""
        pointer = self._lib.vkGetInstanceProcAddr(instance, name.encode())
        return self._ffi.cast(signature, pointer) if pointer else None

    @contextmanager
    def environment(self, variables: Mapping[str, str]) -> Iterator[None]:
        """Steer the loader, then put the variables back: with no isolation they are the user's."""
        before = {name: os.environ.get(name) for name in variables}
        os.environ.update(variables)
        try:
            yield
        finally:
            for name, value in before.items():
                if value is None:
                    del os.environ[name]
                else:
                    os.environ[name] = value

    def listener(self, hear: Listener) -> Any:
        """A callback for the validation layer. The caller keeps it alive."""
        ffi = self._ffi

        def text(characters: Any) -> str:
            return str(ffi.string(characters).decode(errors="replace")) if characters else ""

        def callback(_severity: int, _kind: int, data: Any, _user: Any) -> int:
            hear(text(data.pMessageIdName), text(data.pMessage))
            return 0

        return ffi.callback("PFN_vkDebugUtilsMessengerCallbackEXT", callback)

    def store(self, mapped: int, source: int, nbytes: int) -> None:
        """Copy from this process's memory to memory that the driver has mapped."""
        copy_memory(mapped, source, nbytes)

    def load(self, target: int, mapped: int, nbytes: int) -> None:
        copy_memory(target, mapped, nbytes)

    def wait_later(self, device: Any, fences: Any, timeout_s: float) -> bool:
        """Have later calls wait for one fence, where that saves a round trip. False elsewhere."""
        return False

    def finish(self) -> None:
        """Called at the end of each of the executor's calls."""

    def repeat_while_waiting(self, work: Callable[[], None]) -> None:
        """On another machine, repeat `work` between the next answer and the request after it."""

    def stop_repeating(self) -> None:
        """Leave the device idle at once."""

    def watch(self, device: DeviceInfo) -> None:
        """From now on, read this device's sensors whenever timestamps are read."""

    def reading(self, fresh: bool) -> SensorReading:
        """Read the sensors; or, unless `fresh`, give what came with the last timestamps."""
        return SensorReading()


_chosen: list[DriverSite] = []


def choose_site(site: DriverSite) -> None:
    """Set where the driver is. Call it before anything else of this package is imported."""
    assert not _chosen, "This process has its driver already."
    _chosen.append(site)


def chosen_site() -> DriverSite:
    if not _chosen:
        choose_site(DriverSite())
    return _chosen[0]
