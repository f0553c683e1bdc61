"""Hardware counters through VK_KHR_performance_query."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from workbench.device.jobs import OfferedCounter
from workbench.device.vulkan import vk
from workbench.device.vulkan.device import Commands, LogicalDevice, full_barrier
from workbench.device.vulkan.prepared import Prepared
from workbench.device.vulkan.vk import NULL, Handle, c, ffi, lib
from workbench.errors import UnsupportedError

_LOCK_TIMEOUT_NS = 2_000_000_000
_MOST_COUNTERS = 1 << 16
_UNITS = ("", "%", "ns", "bytes", "bytes/s", "K", "W", "V", "A", "Hz", "cycles")
"""In the order of VkPerformanceCounterUnitKHR."""
_MEMBERS = ("int32", "int64", "uint32", "uint64", "float32", "float64")
"""Of a result, in the order of VkPerformanceCounterStorageKHR."""


class PerformanceQueries:
    """Lists the counters of a device's queue, and reads them around a job."""

    def __init__(self, device: LogicalDevice) -> None:
        self._device, self._physical = device, device.physical
        self.offered: list[OfferedCounter] = []
        self._members: list[str] = []
        if self._physical.enabled.performance_queries:
            self._enumerate()

    def _enumerate(self) -> None:
        function = self._device.function(
            "vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR"
        )
        queue, count = (self._physical.handle, self._physical.family), ffi.new("uint32_t *")
        vk.check(function(*queue, count, NULL, NULL), "listing counters")
        room = vk.bounded(count[0], "counters", _MOST_COUNTERS)
        counters = vk.structs("VkPerformanceCounterKHR", room)
        texts = vk.structs("VkPerformanceCounterDescriptionKHR", room)
        vk.check(function(*queue, count, counters, texts), "listing counters")
        for index in range(vk.bounded(count[0], "counters", room)):
            counter, text = counters[index], texts[index]
            fits_compute = counter.scope != c.VK_PERFORMANCE_COUNTER_SCOPE_RENDER_PASS_KHR
            self._members.append(_MEMBERS[counter.storage % len(_MEMBERS)])
            if fits_compute:
                unit = _UNITS[counter.unit] if counter.unit < len(_UNITS) else ""
                self.offered.append(OfferedCounter(index, vk.text(text.name), unit))

    def read(
        self, job: Prepared, numbers: Sequence[int], set_up: Callable[[], object], timeout_s: float
    ) -> list[float]:
        """The counters with these numbers, for one run of the job.

        The job runs once for each pass that the driver needs, each time after `set_up`.
        """
        device = self._device
        wanted = vk.struct(
            "VkQueryPoolPerformanceCreateInfoKHR",
            queueFamilyIndex=self._physical.family,
            counterIndexCount=len(numbers),
            pCounterIndices=ffi.new("uint32_t[]", list(numbers)),
        )
        passes = ffi.new("uint32_t *")
        ask = device.function("vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR")
        ask(self._physical.handle, wanted, passes)
        with ExitStack() as cleanup:
            kind = c.VK_QUERY_TYPE_PERFORMANCE_QUERY_KHR
            pool = vk.create(
                device.handle, "QueryPool", cleanup, pNext=wanted, queryType=kind, queryCount=1
            )
            cleanup.enter_context(self._locked())
            # A command buffer may not reset the query that it begins.
            with device.immediately() as handle:
                lib.vkCmdResetQueryPool(handle, pool, 0, 1)
            commands = self._recorded(job, pool, cleanup)
            for index in range(vk.bounded(passes[0], "passes")):
                set_up()
                info = vk.struct("VkPerformanceQuerySubmitInfoKHR", counterPassIndex=index)
                commands.submission.pNext = info
                try:
                    device.submit(commands, timeout_s)
                except BaseException:
                    if device.busy:  # Handles that are in use can only be abandoned.
                        cleanup.pop_all()
                    raise
            return self._results(pool, numbers)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the lock without which no command buffer may have such a query."""
        device = self._device
        info = vk.struct("VkAcquireProfilingLockInfoKHR", timeout=_LOCK_TIMEOUT_NS)
        if device.function("vkAcquireProfilingLockKHR")(device.handle, info) != c.VK_SUCCESS:
            raise UnsupportedError(
                f"The driver of {device.info.name} does not give its counters. Another profiler "
                "may hold them, or this user may lack the privilege: see docs/counters.md."
            )
        try:
            yield
        finally:
            device.function("vkReleaseProfilingLockKHR")(device.handle)

    def _recorded(self, job: Prepared, pool: Handle, cleanup: ExitStack) -> Commands:
        """The job inside the query, which some counters need to span the whole command buffer."""
        # It must begin and end its life while the lock is held.
        commands = Commands(self._device, cleanup, recycled=False)
        handle = commands.handle
        begin = vk.struct("VkCommandBufferBeginInfo")
        vk.check(lib.vkBeginCommandBuffer(handle, begin), "recording commands")
        lib.vkCmdBeginQuery(handle, pool, 0, 0)
        full_barrier(handle)
        job.record_start(handle)
        job.record(handle, job.job.order)
        full_barrier(handle)
        lib.vkCmdEndQuery(handle, pool, 0)
        vk.check(lib.vkEndCommandBuffer(handle), "recording commands")
        return commands

    def _results(self, pool: Handle, numbers: Sequence[int]) -> list[float]:
        results: Any = ffi.new("VkPerformanceCounterResultKHR[]", len(numbers))
        size = ffi.sizeof(results)
        # All passes have ended. Told to wait, a driver whose hardware wrote nothing would hang.
        status = lib.vkGetQueryPoolResults(self._device.handle, pool, 0, 1, size, results, size, 0)
        vk.check(status, "reading counters")
        if status == c.VK_NOT_READY:
            raise UnsupportedError(f"{self._device.info.name} ran the work, but gave no counts.")
        return [float(getattr(results[at], self._members[n])) for at, n in enumerate(numbers)]
