"""The logical device, its queue, and waiting with a deadline."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from workbench.device import quirks
from workbench.device.vulkan import vk
from workbench.device.vulkan.physical import Physical
from workbench.device.vulkan.vk import NULL, Handle, c, ffi, lib
from workbench.errors import TimedOutError

_POLL_S = 0.005
_SLICE_NS = 50_000_000 if vk.site.is_here else 2_000_000_000
_TRANSFER_TIMEOUT_S = 60.0

COMPUTE = c.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
_WORK = COMPUTE | c.VK_PIPELINE_STAGE_TRANSFER_BIT
_SHADER_READ = c.VK_ACCESS_SHADER_READ_BIT | c.VK_ACCESS_UNIFORM_READ_BIT
_WRITES = c.VK_ACCESS_SHADER_WRITE_BIT | c.VK_ACCESS_TRANSFER_WRITE_BIT
_BETWEEN_DISPATCHES = [
    vk.struct(
        "VkMemoryBarrier",
        srcAccessMask=c.VK_ACCESS_SHADER_WRITE_BIT,
        dstAccessMask=reads | c.VK_ACCESS_SHADER_WRITE_BIT,
    )
    for reads in (c.VK_ACCESS_SHADER_READ_BIT, _SHADER_READ)
]
_EVERYTHING = vk.struct(
    "VkMemoryBarrier",
    srcAccessMask=_WRITES,
    dstAccessMask=_WRITES | _SHADER_READ | c.VK_ACCESS_TRANSFER_READ_BIT,
)
_TO_HOST = vk.struct(
    "VkMemoryBarrier", srcAccessMask=_WRITES, dstAccessMask=c.VK_ACCESS_HOST_READ_BIT
)
_TO_INDIRECT = vk.struct(
    "VkMemoryBarrier", srcAccessMask=_WRITES, dstAccessMask=c.VK_ACCESS_INDIRECT_COMMAND_READ_BIT
)
_BEGIN = [
    vk.struct("VkCommandBufferBeginInfo", flags=flags)
    for flags in (0, c.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT)
]
_NOTHING = vk.struct("VkSubmitInfo")
_SPARES = 16
_MOST_UNFENCED = 256
"""Layers keep a record of each submission until a fence has passed it."""


def dispatch_barrier(commands: Handle, uniforms: bool) -> None:
    """Let the next dispatch see what the last one wrote. Uniforms have a cache of their own."""
    barrier = _BETWEEN_DISPATCHES[uniforms]
    lib.vkCmdPipelineBarrier(commands, COMPUTE, COMPUTE, 0, 1, barrier, 0, NULL, 0, NULL)


def indirect_barrier(commands: Handle) -> None:
    """Let the next dispatch take its group counts from what was written or copied before."""
    stage = c.VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT
    lib.vkCmdPipelineBarrier(commands, _WORK, stage, 0, 1, _TO_INDIRECT, 0, NULL, 0, NULL)


def full_barrier(commands: Handle) -> None:
    """Order all earlier dispatches and copies, in any submission, before all later ones."""
    lib.vkCmdPipelineBarrier(commands, _WORK, _WORK, 0, 1, _EVERYTHING, 0, NULL, 0, NULL)


def host_barrier(commands: Handle) -> None:
    host = c.VK_PIPELINE_STAGE_HOST_BIT
    lib.vkCmdPipelineBarrier(commands, _WORK, host, 0, 1, _TO_HOST, 0, NULL, 0, NULL)


class Commands:
    """A command buffer, and the description that submits it.

    With `recycled` it may be a spare one, and becomes one again when `cleanup` closes.
    """

    def __init__(self, device: "LogicalDevice", cleanup: ExitStack, recycled: bool = True) -> None:
        has_spare = recycled and device.spare_commands
        handles = device.spare_commands.pop() if has_spare else ffi.new("VkCommandBuffer[1]")
        if not handles[0]:
            info = vk.struct(
                "VkCommandBufferAllocateInfo", commandPool=device.pool, commandBufferCount=1
            )
            vk.check(
                lib.vkAllocateCommandBuffers(device.handle, info, handles), "allocating commands"
            )

        @cleanup.callback
        def give_back() -> None:
            if recycled and len(device.spare_commands) < _SPARES:
                device.spare_commands.append(handles)  # Freed with the pool in the end.
            else:
                lib.vkFreeCommandBuffers(device.handle, device.pool, 1, handles)

        self.handle = handles[0]
        self.submission = vk.struct("VkSubmitInfo", commandBufferCount=1, pCommandBuffers=handles)

    @contextmanager
    def recording(self, repeated: bool = False) -> Iterator[Handle]:
        vk.check(lib.vkBeginCommandBuffer(self.handle, _BEGIN[repeated]), "recording commands")
        try:
            full_barrier(self.handle)
            yield self.handle
        finally:
            result = lib.vkEndCommandBuffer(self.handle)
        vk.check(result, "recording commands")


class LogicalDevice:
    """An open device. It and all that it creates for itself live until `cleanup` closes."""

    def __init__(self, physical: Physical, robust_access: bool, cleanup: ExitStack) -> None:
        self.physical, self.info, self.cleanup = physical, physical.info, cleanup
        # Creating either takes a driver longer than a small job does, so a few are reused.
        self.spare_commands: list[Any] = []
        self._spare_pools: list[tuple[Any, Handle, ExitStack]] = []
        self._polls = vk.site.is_here and not self.info.is_cpu
        self.prefers_events = self._polls and quirks.has_slow_fences(self.info)
        self._unfenced = 0
        self.busy = False
        """True after a wait was given up. Destroying the device would then hang."""
        features, extensions = physical.enabled.for_creating(robust_access)
        queue = {
            "queueFamilyIndex": physical.family,
            "queueCount": 1,
            "pQueuePriorities": ffi.new("float[]", [1.0]),
        }
        info = vk.struct(
            "VkDeviceCreateInfo",
            pNext=features,
            queueCreateInfoCount=1,
            pQueueCreateInfos=vk.structs("VkDeviceQueueCreateInfo", [queue]),
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=vk.strings(extensions),
        )
        handle = ffi.new("VkDevice *")
        vk.check(lib.vkCreateDevice(physical.handle, info, NULL, handle), "opening the device")
        self.handle = handle[0]
        cleanup.callback(lib.vkDestroyDevice, self.handle, NULL)
        cleanup.callback(self._trim_pools, 0)

    def descriptor_pool(
        self, sets: int, sizes: tuple[tuple[int, int], ...], cleanup: ExitStack
    ) -> Handle:
        """An empty pool, lent until `cleanup` closes. `sizes` has each type and its number."""
        spare = next((each for each in self._spare_pools if each[0] == (sets, sizes)), None)
        if spare is None:
            own = ExitStack()
            array = ffi.new("VkDescriptorPoolSize[]", sizes)
            fields = {"maxSets": sets, "poolSizeCount": len(sizes), "pPoolSizes": array}
            spare = ((sets, sizes), vk.create(self.handle, "DescriptorPool", own, **fields), own)
        else:
            self._spare_pools.remove(spare)
            lib.vkResetDescriptorPool(self.handle, spare[1], 0)
        cleanup.callback(self._trim_pools, _SPARES)
        cleanup.callback(self._spare_pools.append, spare)
        return spare[1]

    def _trim_pools(self, count: int) -> None:
        while len(self._spare_pools) > count:
            self._spare_pools.pop(0)[2].close()

    def function(self, name: str) -> Any:
        return vk.function(self.physical.instance.handle, name)

    # Compile-only drivers cannot create what follows, so it waits until it is needed.

    @cached_property
    def pool(self) -> Handle:
        return vk.create(
            self.handle,
            "CommandPool",
            self.cleanup,
            flags=c.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
            queueFamilyIndex=self.physical.family,
        )

    @cached_property
    def scratch(self) -> Commands:
        """The command buffer for work that is recorded anew each time."""
        return Commands(self, self.cleanup)

    @cached_property
    def _queue(self) -> tuple[Handle, Handle, Any]:
        queue = ffi.new("VkQueue *")
        lib.vkGetDeviceQueue(self.handle, self.physical.family, 0, queue)
        fence = vk.create(self.handle, "Fence", self.cleanup)
        return queue[0], fence, ffi.new("VkFence[]", [fence])

    @cached_property
    def _event(self) -> Handle:
        return vk.create(self.handle, "Event", self.cleanup)

    @contextmanager
    def immediately(
        self, timeout_s: float = _TRANSFER_TIMEOUT_S, lazily: bool = True
    ) -> Iterator[Handle]:
        """Record commands, then run them and wait, as `submit` does."""
        with self.scratch.recording() as commands:
            yield commands
            host_barrier(commands)
        self.submit(self.scratch, timeout_s, lazily)

    def enqueue(self, commands: Commands) -> None:
        """Start recorded commands. The `submit` that must follow waits for them too."""
        vk.check(lib.vkQueueSubmit(self._queue[0], 1, commands.submission, NULL), "submitting work")
        self.busy = True

    def submit(self, commands: Commands, timeout_s: float, lazily: bool = False) -> None:
        """Run recorded commands and wait for them.

        With `lazily`, another machine does the waiting, and a later call raises if that fails.
        """
        self._submit_fenced(commands.submission, timeout_s, lazily)

    def record_event(self, commands: Handle) -> None:
        """End commands that are meant for `submit_by_event`."""
        lib.vkCmdSetEvent(commands, self._event, c.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT)

    def submit_by_event(self, commands: Commands, timeout_s: float) -> None:
        """As `submit`, but short work needs no fence.

        Vulkan then counts the commands as pending. So they must be recorded as `repeated`, and
        `settle` must come before anything but another submission.
        """
        handle, event = self.handle, self._event
        status, now = lib.vkGetEventStatus, time.perf_counter
        self.enqueue(commands)
        self._unfenced += 1
        until = now() + _POLL_S
        while (result := status(handle, event)) == c.VK_EVENT_RESET and now() < until:
            pass
        if result != c.VK_EVENT_SET or self._unfenced >= _MOST_UNFENCED:
            self._submit_fenced(_NOTHING, timeout_s, False)
        self.busy = False
        vk.check(lib.vkResetEvent(handle, event), "running a dispatch")

    def settle(self) -> None:
        """Have a fence confirm what only an event has shown to be finished."""
        if self._unfenced:
            self._submit_fenced(_NOTHING, _TRANSFER_TIMEOUT_S, False)

    def _submit_fenced(self, submission: Any, timeout_s: float, lazily: bool) -> None:
        handle, (queue, fence, fences) = self.handle, self._queue
        if result := lib.vkQueueSubmit(queue, 1, submission, fence):
            vk.check(result, "submitting work")
        if not (lazily and vk.site.wait_later(handle, fences, timeout_s)):
            self._wait(fence, fences, timeout_s)
        self.busy, self._unfenced = False, 0
        lib.vkResetFences(handle, 1, fences)

    def _wait(self, fence: Handle, fences: Any, timeout_s: float) -> None:
        self.busy = True
        handle = self.handle
        now = vk.site.clock_s
        status = lib.vkGetFenceStatus
        result = c.VK_NOT_READY
        started = now()
        if self._polls:
            # Polling answers some 50 µs sooner than blocking, but a CPU driver needs the core.
            until = started + _POLL_S
            while (result := status(handle, fence)) > 0 and now() < until:
                pass
        while result > 0:
            left_ns = int((started + timeout_s - now()) * 1e9)
            # In slices, so that Ctrl-C is heard where this runs in the user's own process.
            result = lib.vkWaitForFences(handle, 1, fences, True, min(max(left_ns, 0), _SLICE_NS))
            if result > 0 and left_ns <= 0:
                raise TimedOutError(
                    f"The dispatch was still running after {timeout_s:g} s and was stopped. Look "
                    "for an endless loop, or raise timeout_s (the option vulkan.timeout_s)."
                )
        if result:
            vk.check(result, "running a dispatch")
