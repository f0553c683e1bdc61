"""An open device as the parent sees it, in a worker or in this process."""

import os
import weakref
from collections import OrderedDict, deque
from typing import Any

from workbench.model.copying import cores
from workbench.model.errors import CrashError, DeviceLostError, WorkbenchError
from workbench.model.jobs import DeviceInfo, DeviceRequest, Driver
from workbench.workers.process import FATAL, START_TIMEOUT_S, Worker
from workbench.workers.window import Window, new_descriptor

_SPIN_S = 0.02
_CALL_TIMEOUT_S = 120.0
_DISPATCH_HINT = " An index past a shared array or a buffer, or a bad address, is the usual cause."


def start_worker(driver: Driver, share: tuple[int, ...] = ()) -> Worker:
    environment = dict(driver.environment)
    if driver.preload:
        environment["LD_PRELOAD"] = ":".join(driver.preload)
    return Worker("The Vulkan driver", environment, share)


class Session:
    """Not for two threads at once: see `devices.DEVICE_LOCK`."""

    def __init__(self, request: DeviceRequest, isolated: bool = True, spin: bool = False) -> None:
        self.request = request
        self.lost: str | None = None
        """Why the session ended, once it has."""
        self.residents: weakref.WeakSet[Any] = weakref.WeakSet()
        self.notes: dict[str, Any] = {}
        """What has been measured about the device, such as the timer's floor."""
        self.replays: OrderedDict[Any, Any] = OrderedDict()
        # Finalizers run at any moment, so they only queue; the next call does the releasing.
        self.dropped: deque[tuple[str, int]] = deque()
        self.worker: Worker | None = None
        descriptor = new_descriptor()
        try:
            self.window = Window(descriptor)
            if isolated:
                self.worker = start_worker(request.driver, (descriptor,))
                spin_s = _SPIN_S if spin and cores() > 2 else 0.0
                self.worker.call("open_device", (request, descriptor, spin_s), START_TIMEOUT_S)
                self.worker.channel.spin_s = spin_s
                self.worker.forget_output()
            else:
                from workbench.runtime.executor import Executor

                self._executor = Executor(request, self.window.address)
        finally:
            os.close(descriptor)
        self.info: DeviceInfo = self.call("info")

    def call(self, method: str, *arguments: Any, timeout_s: float = _CALL_TIMEOUT_S) -> Any:
        """Call the executor. After an error that it cannot survive, the session is lost."""
        if self.lost is not None:
            raise DeviceLostError(f"The device is closed: {self.lost}")
        if self.dropped:
            self._release()
        worker = self.worker
        try:
            if worker is None:
                return self._executor.call(method, arguments)
            return worker.call(method, arguments, timeout_s)
        except WorkbenchError as fault:
            if fault.status in FATAL:
                self.close(str(fault).split(". ")[0])
                if isinstance(fault, CrashError) and method in ("run", "time"):
                    raise CrashError(f"{fault}{_DISPATCH_HINT}") from None
            raise
        except KeyboardInterrupt:
            if worker is not None and worker.alive:
                raise
            self.close("Its work was interrupted")
            raise KeyboardInterrupt("The device was stopped. The next call reopens it.") from None

    def call_on_all(self, method: str, programs: list[Any], *rest: Any, each_s: float) -> Any:
        """Call a method that compiles programs on every core, each within its own time."""
        return self.call(
            method, programs, *rest, timeout_s=each_s * max(-(-len(programs) // cores()), 1)
        )

    def _release(self) -> None:
        items = [self.dropped.popleft() for _ in range(len(self.dropped))]
        resources = [number for kind, number in items if kind == "resource"]
        self.call("release", resources, [number for kind, number in items if kind == "job"])

    def usable(self) -> bool:
        """False once lost, also where the worker was killed while it sat idle."""
        if self.lost is None and self.worker is not None and self.worker.process.poll() is not None:
            self.close("Its worker process was killed")
        return self.lost is None

    def close(self, why: str) -> None:
        if self.lost is None:
            self.lost = why
            self.replays.clear()
            self.notes.clear()
            if self.worker is not None:
                self.worker.stop()
            else:
                self._executor.close()
            del self.window
