"""Device memory, and buffers in it."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from workbench.device.vulkan import vk
from workbench.device.vulkan.device import LogicalDevice
from workbench.device.vulkan.vk import NULL, Handle, c, ffi, lib
from workbench.errors import OutOfMemoryError
from workbench.khronos import vulkan

_LOCAL = c.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
_VISIBLE = c.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | c.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED = _VISIBLE | c.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
_COPIES = c.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | c.VK_BUFFER_USAGE_TRANSFER_DST_BIT
_SHADERS = (
    c.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | c.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | c.VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT
    | c.VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT
    | c.VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT
)
_HOST_POINTER = c.VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT


@dataclass(frozen=True)
class Block:
    """A buffer with memory of its own."""

    handle: Handle
    capacity: int
    mapped: int
    """Its address in this process, or 0 if transfers must be staged."""
    address: int
    """Its address on the device, or 0."""
    cleanup: ExitStack


class Allocator:
    """Allocates for one device, and keeps count so that a heap is never overcommitted."""

    def __init__(self, device: LogicalDevice, always_stage: bool) -> None:
        self._device = device
        memory = device.physical.memory
        self._types = list(memory.memoryTypes[0 : memory.memoryTypeCount])
        self._free = [heap.size for heap in memory.memoryHeaps[0 : memory.memoryHeapCount]]
        self._maps = device.info.kind in ("cpu", "integrated") and not always_stage
        self.allocations = 0

    def device_block(self, capacity: int) -> Block:
        """A buffer for shaders, in device-local memory."""
        device = self._device
        addressed = "bufferDeviceAddress" in device.info.features
        usage = _COPIES | _SHADERS
        if addressed:
            usage |= vulkan.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
        flags = vk.struct(
            "VkMemoryAllocateFlagsInfo", flags=vulkan.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT
        )
        preferred = (_LOCAL | _CACHED, _LOCAL, 0) if self._maps else (_LOCAL, 0)
        with ExitStack() as cleanup:
            handle, needs = self._buffer(capacity, usage, cleanup)
            memory, has = self.allocate(needs, preferred, cleanup, flags if addressed else NULL)
            mapped = self._bind(handle, memory, self._maps and has & _CACHED == _CACHED)
            address = 0
            if addressed:
                name = "vkGetBufferDeviceAddress" + ("KHR" if device.physical.minor < 2 else "")
                info = vk.struct("VkBufferDeviceAddressInfo", buffer=handle)
                address = device.function(name)(device.handle, info)
            return Block(handle, capacity, mapped, address, cleanup.pop_all())

    def staging_block(self, capacity: int) -> Block:
        with ExitStack() as cleanup:
            handle, needs = self._buffer(capacity, _COPIES, cleanup)
            memory, _ = self.allocate(needs, (_CACHED, _VISIBLE), cleanup)
            return Block(handle, capacity, self._bind(handle, memory, True), 0, cleanup.pop_all())

    def imported_block(self, host_address: int, capacity: int) -> Block:
        """A buffer over this process's own memory, which the device then reads directly."""
        device, pointer = self._device, ffi.cast("void *", host_address)
        offer = vk.struct("VkMemoryHostPointerPropertiesEXT")
        query = device.function("vkGetMemoryHostPointerPropertiesEXT")
        vk.check(query(device.handle, _HOST_POINTER, pointer, offer), "importing host memory")
        external = vk.struct("VkExternalMemoryBufferCreateInfo", handleTypes=_HOST_POINTER)
        source = vk.struct(
            "VkImportMemoryHostPointerInfoEXT", handleType=_HOST_POINTER, pHostPointer=pointer
        )
        with ExitStack() as cleanup:
            handle, needs = self._buffer(capacity, _COPIES, cleanup, external)
            needs.memoryTypeBits &= offer.memoryTypeBits
            memory, _ = self.allocate(needs, (_CACHED, _VISIBLE), cleanup, source)
            self._bind(handle, memory, False)
            return Block(handle, capacity, host_address, 0, cleanup.pop_all())

    def image_memory(self, needs: Any, cleanup: ExitStack) -> Handle:
        return self.allocate(needs, (_LOCAL, 0), cleanup)[0]

    def allocate(
        self, needs: Any, preferred: tuple[int, ...], cleanup: ExitStack, extra: Any = NULL
    ) -> tuple[Handle, int]:
        """Memory of the first type with the earliest of the `preferred` flags; and its own."""
        device, size = self._device, needs.size
        fitting = (
            index
            for flags in preferred
            for index, each in enumerate(self._types)
            if needs.memoryTypeBits >> index & 1 and each.propertyFlags & flags == flags
        )
        index = next(fitting, None)
        if index is None:
            raise OutOfMemoryError(f"{device.info.name} has no memory of a suitable type.")
        heap = self._types[index].heapIndex
        self._check_size(size, self._free[heap])
        info = vk.struct(
            "VkMemoryAllocateInfo", pNext=extra, allocationSize=size, memoryTypeIndex=index
        )
        memory = ffi.new("VkDeviceMemory *")
        result = lib.vkAllocateMemory(device.handle, info, NULL, memory)
        vk.check(result, f"allocating {size:,} bytes")
        self._count(heap, size, 1)
        cleanup.callback(self._count, heap, -size, -1)
        cleanup.callback(lib.vkFreeMemory, device.handle, memory[0], NULL)
        return memory[0], self._types[index].propertyFlags

    def _check_size(self, size: int, free: int) -> None:
        info = self._device.info
        largest = info.limits["maxMemoryAllocationSize"]
        if size > min(free, largest):
            why = f"has {free:,} left" if size > free else f"allocates at most {largest:,} at once"
            raise OutOfMemoryError(f"Out of memory: {size:,} bytes were asked; {info.name} {why}.")
        if self.allocations >= info.limits["maxMemoryAllocationCount"]:
            raise OutOfMemoryError(
                f"{info.name} holds {self.allocations} buffers and images, its "
                "maxMemoryAllocationCount. Delete some."
            )

    def _count(self, heap: int, size: int, allocations: int) -> None:
        self._free[heap] -= size
        self.allocations += allocations

    def _buffer(
        self, size: int, usage: int, cleanup: ExitStack, extra: Any = NULL
    ) -> tuple[Handle, Any]:
        self._check_size(size, max(self._free))
        device, needs = self._device.handle, vk.struct("VkMemoryRequirements")
        handle = vk.create(device, "Buffer", cleanup, pNext=extra, size=size, usage=usage)
        lib.vkGetBufferMemoryRequirements(device, handle, needs)
        return handle, needs

    def _bind(self, handle: Handle, memory: Handle, mapping: bool) -> int:
        device, pointer = self._device.handle, ffi.new("void **")
        vk.check(lib.vkBindBufferMemory(device, handle, memory, 0), "binding memory")
        if not mapping:
            return 0
        vk.check(lib.vkMapMemory(device, memory, 0, 2**64 - 1, 0, pointer), "mapping memory")
        if int(ffi.cast("intptr_t", pointer[0])) in (0, -1):
            # lavapipe reports success when the system has refused it the memory.
            vk.check(c.VK_ERROR_OUT_OF_HOST_MEMORY, "mapping memory")
        return int(ffi.cast("uintptr_t", pointer[0]))
