"""An open device, in a worker or in this process: the only way to a driver."""

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

import numpy as np

from workbench.data.values import AnyArray
from workbench.device.handles import JobHandle, Resource
from workbench.device.jobs import (
    WINDOW_BYTES,
    BufferSpec,
    DeviceRequest,
    ImageSpec,
    Inspected,
    Job,
    OfferedCounter,
    Program,
    SensorReading,
    Trial,
)
from workbench.errors import CrashError, DeviceLostError, OutOfMemoryError, WorkbenchError
from workbench.system.cancelling import IsCancelled, cancellation, heed_cancellation
from workbench.system.copying import copy_memory
from workbench.system.host import cores
from workbench.system.libraries import python_with
from workbench.system.shared_memory import SharedMemory, new_shared_memory
from workbench.system.worker import FATAL, START_TIMEOUT_S, Worker
from workbench.toolchain.driver import Driver

if TYPE_CHECKING:
    from workbench.device.vulkan.executor import VulkanExecutor

WORKER_MAIN = "workbench.device.worker_main"
_SPIN_S = 0.02
_CALL_S = 120.0
_BACKSTOP_S = 5.0
"""The executor keeps a dispatch's deadline itself; the parent waits this much longer."""
_CANCELLABLE = ("build_ahead", "prepare", "run", "time", "read_counters", "inspect")
"""Transfers are not, since cleaning up after a cancellation needs them."""
_DISPATCH_HINT = (
    " An index past a shared array or a buffer, or a bad address, is the usual cause. "
    ".sanitize() finds those."
)

Given = TypeVar("Given")


class DeviceData(Protocol):
    """A user's buffer or image, whose content must outlive the device that holds it."""

    def evacuate(self) -> None: ...

    def back_up(self) -> None: ...

    @property
    def is_backed_up(self) -> bool: ...

    @property
    def exposed(self) -> bool: ...


def start_worker(driver: Driver, share: tuple[int, ...] = ()) -> Worker:
    """Start a worker in which this driver can be loaded. It inherits the descriptors in `share`."""
    python, environment = python_with(driver.libraries, driver.preload, driver.loader)
    environment = dict(driver.environment) | environment
    return Worker("The Vulkan driver", WORKER_MAIN, environment, share, python)


class Device:
    """An open device: its resources, its jobs, and running and timing those.

    Every call to the driver holds `lock`. Hold it yourself around calls that belong together.
    After an error that the driver cannot survive, `lost` says why, and every call raises.
    """

    def __init__(
        self,
        request: DeviceRequest,
        *,
        isolated: bool = True,
        spin: bool = False,
        lock: "threading.RLock | None" = None,
    ) -> None:
        self.request, self.lock = request, lock or threading.RLock()
        self.lost: str | None = None
        self.user_data: weakref.WeakSet[DeviceData] = weakref.WeakSet()
        self.worker: Worker | None = None
        self._spin_s = _SPIN_S if spin and cores() > 2 else 0.0
        self._kept: dict[object, Any] = {}
        self._dropped_resources, self._dropped_jobs = deque[int](), deque[int]()
        with new_shared_memory(WINDOW_BYTES) as window:
            self._window = SharedMemory(window.fileno())
            if isolated:
                self.worker = self._start(window.fileno())
                self.worker.take_output()  # What a driver says as it starts explains no crash.
            else:
                from workbench.device.vulkan.executor import VulkanExecutor

                self._executor = VulkanExecutor(request, self._window.address)
        self.info = self._driver().info()

    def _start(self, descriptor: int) -> Worker:
        worker = start_worker(self.request.driver, (descriptor,))
        worker.call("open_device", (self.request, descriptor, self._spin_s), START_TIMEOUT_S)
        worker.channel.spin_s = self._spin_s
        return worker

    def kept(self, make: Callable[["Device"], Given]) -> Given:
        """What `make` gives for this device: made once, and dropped when the device closes."""
        if make not in self._kept:
            self._kept[make] = make(self)
        found: Given = self._kept[make]
        return found

    def create(self, spec: BufferSpec | ImageSpec) -> Resource:
        """Make a buffer or an image, with undefined content."""
        number, address = self._driver().create(spec)
        return Resource(number, self._dropped_resources, spec, address)

    def write(self, resource: Resource, data: AnyArray) -> None:
        """Replace the content with contiguous bytes."""
        with self.lock:
            linear = self.linear(resource)
            for offset, count in _pieces(data.nbytes):
                copy_memory(self._window.address, data.ctypes.data + offset, count)
                self._driver().write(linear.number, offset, count)
            self.copy([(linear, resource)])

    def upload(self, spec: BufferSpec | ImageSpec, data: AnyArray) -> Resource:
        resource = self.create(spec)
        self.write(resource, data)
        return resource

    def read(self, resource: Resource) -> AnyArray:
        """A new copy of the content, as bytes."""
        nbytes = resource.spec.nbytes
        try:
            data = np.empty(nbytes, np.uint8)
        except MemoryError:
            raise OutOfMemoryError(f"The host cannot hold {nbytes:,} more bytes.") from None
        with self.lock:
            linear = self.linear(resource)
            self.copy([(resource, linear)])
            for offset, count in _pieces(nbytes):
                self._driver().read(linear.number, offset, count)
                copy_memory(data.ctypes.data + offset, self._window.address, count)
        return data

    def copy(self, pairs: Iterable[tuple[Resource, Resource]]) -> None:
        """Copy whole resources, from and to. Either of a pair may be an image."""
        if numbers := [(a.number, b.number) for a, b in pairs if a is not b]:
            self._driver().copy(numbers)

    def linear(self, resource: Resource) -> Resource:
        """The resource if it is a buffer, and else a new buffer that can hold its bytes."""
        self._require_open()
        is_buffer = isinstance(resource.spec, BufferSpec)
        return resource if is_buffer else self.create(BufferSpec(resource.spec.nbytes))

    def duplicate(self, resource: Resource) -> Resource:
        copy = self.create(resource.spec)
        self.copy([(resource, copy)])
        return copy

    def fill(self, resources: Sequence[Resource], word: int) -> None:
        """Repeat a 32-bit word over the very bytes of each, whatever an image's format."""
        if linear := [self.linear(each) for each in resources]:
            self._driver().fill([each.number for each in linear], word)
            self.copy(zip(linear, resources, strict=True))

    def build_ahead(self, programs: Sequence[Program], each_s: float) -> None:
        self._driver(each_s * self._rounds(programs)).build_ahead(programs)

    def prepare(self, job: Job, each_s: float) -> JobHandle:
        """Make a job ready to run. `each_s` is how long the driver may compile one program."""
        timeout_s = each_s * len({each.program for each in job.dispatches})
        number = self._driver(timeout_s).prepare(job, timeout_s)
        return JobHandle(number, self._dropped_jobs)

    def run(self, job: JobHandle, timeout_s: float) -> None:
        # Without the proxy, whose time would show in the smallest dispatches.
        self._call(timeout_s + _BACKSTOP_S, "run", (job.number, timeout_s))

    def time(
        self, trials: Sequence[Trial], timeout_s: float, keeps_busy: bool = False
    ) -> list[list[float]]:
        """For each trial, its time in nanoseconds; or that of each dispatch, if it is split.

        With `keeps_busy`, another machine runs the trials again, any number of times, until the
        next call or `end_timing`. So nothing that they write may be wanted.
        """
        return self._driver(timeout_s + _BACKSTOP_S).time(trials, timeout_s, keeps_busy)

    def offered_counters(self) -> list[OfferedCounter]:
        """The hardware counters that the driver lists, if it has VK_KHR_performance_query."""
        return self._driver().offered_counters()

    def read_counters(
        self, job: int, numbers: Sequence[int], before: Sequence[Trial], timeout_s: float
    ) -> list[float]:
        """Some of those for one run of a job. `before` runs ahead of each pass, and is left out."""
        driver = self._driver(_CALL_S + timeout_s * len(numbers))
        return driver.read_counters(job, numbers, before, timeout_s)

    def inspect(
        self, programs: Sequence[Program], with_code: bool, each_s: float
    ) -> list[Inspected]:
        return self._driver(each_s * self._rounds(programs)).inspect(programs, with_code)

    def inspect_aloud(self, program: Program, timeout_s: float) -> tuple[Inspected, str]:
        """One program with its code, and what the driver printed while it compiled that."""
        with self.lock:
            (found,) = self.inspect([program], True, timeout_s)
            return found, self.worker.take_output() if self.worker else ""

    def uuid(self) -> bytes:
        """What identifies the GPU to other APIs too."""
        return self._driver().uuid()

    def census(self) -> dict[str, int]:
        return self._driver().census()

    def clock_s(self) -> float:
        """A clock that leaves out the time spent on the way to another machine and back."""
        return time.perf_counter()

    def end_timing(self) -> None:
        """Say that no more timings follow, for which another machine would keep its GPU busy."""

    def reading(self, fresh: bool = False) -> SensorReading:
        """What another machine's sensors said at the end of the last timing, or say now."""
        return SensorReading()

    @property
    def has_exposed_addresses(self) -> bool:
        """Whether the user holds addresses on it."""
        return any(each.exposed for each in list(self.user_data))

    def usable(self) -> bool:
        """Whether it is still open. This notices a worker that was killed while it sat idle."""
        if self.lost is None and self.worker is not None and self.worker.process.poll() is not None:
            with self.lock:
                self.close(self.lost or self._why_gone(self.worker))
        return self.lost is None

    def _why_gone(self, worker: Worker) -> str:
        return "Its worker process was killed"

    def _rounds(self, programs: Sequence[Program]) -> int:
        """How many programs one core compiles, when all cores share them."""
        return max(-(-len(programs) // cores()), 1)

    def close(self, why: str) -> None:
        with self.lock:
            if self.lost is None:
                self.lost = why
                self._kept.clear()
                if self.worker is not None:
                    self.worker.stop()
                else:
                    self._executor.close()
                del self._window

    def _require_open(self) -> None:
        if self.lost is not None:
            raise DeviceLostError(f"The device is closed: {self.lost}")

    def _cancellation(self) -> IsCancelled | None:
        """The thread's cancellation, if no data would be lost with the worker that it may end."""
        heed_cancellation()
        return cancellation() if all(each.is_backed_up for each in list(self.user_data)) else None

    def _driver(self, deadline_s: float = _CALL_S) -> "VulkanExecutor":
        """The executor, wherever it is. A call of it that overruns the deadline is stopped."""
        return cast("VulkanExecutor", _Proxy(self._call, deadline_s))

    def _call(self, deadline_s: float, name: str, arguments: tuple[Any, ...]) -> Any:
        with self.lock:
            self._require_open()
            if self._dropped_resources or self._dropped_jobs:
                resources, jobs = _drained(self._dropped_resources), _drained(self._dropped_jobs)
                self._driver().release(resources, jobs)
            worker = self.worker
            is_cancelled = self._cancellation() if cancellation() and name in _CANCELLABLE else None
            try:
                if worker is None:
                    return self._executor.call(name, arguments)
                return worker.call(name, arguments, deadline_s, is_cancelled)
            except WorkbenchError as fault:
                if fault.status in FATAL:
                    self.close(str(fault).split(". ")[0])
                    if isinstance(fault, CrashError) and name in ("run", "time"):
                        raise CrashError(f"{fault}{_DISPATCH_HINT}") from None
                raise
            except KeyboardInterrupt:
                if worker is not None and worker.alive:
                    raise
                self.close("Its work was interrupted")
                raise KeyboardInterrupt(
                    "The device was stopped. The next call reopens it."
                ) from None


class _Proxy:
    """Turns each call of a method into one of `call`, with the deadline and the method's name."""

    def __init__(self, call: Callable[[float, str, tuple[Any, ...]], Any], deadline_s: float):
        self._call, self._deadline_s = call, deadline_s

    def __getattr__(self, name: str) -> Callable[..., Any]:
        # It becomes a real method, since coming here takes a microsecond.
        setattr(_Proxy, name, lambda own, *arguments: own._call(own._deadline_s, name, arguments))
        method: Callable[..., Any] = getattr(self, name)
        return method


def _drained(numbers: deque[int]) -> list[int]:
    return [numbers.popleft() for _ in range(len(numbers))]


def _pieces(nbytes: int) -> Iterator[tuple[int, int]]:
    """The offset and size of each part that passes through the window."""
    for offset in range(0, nbytes, WINDOW_BYTES):
        yield offset, min(WINDOW_BYTES, nbytes - offset)
