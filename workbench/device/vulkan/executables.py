"""VK_KHR_pipeline_executable_properties: what the driver says about the code it generated."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from workbench.device import quirks
from workbench.device.jobs import PIPELINE_CACHE, Executable, Program, Statistic
from workbench.device.vulkan import vk
from workbench.device.vulkan.device import LogicalDevice
from workbench.device.vulkan.pipelines import create_pipeline
from workbench.device.vulkan.vk import NULL, Handle, c, ffi, lib
from workbench.system.libraries import flush_c_streams
from workbench.text import printable_lines

# Without its flag RADV silently reports fewer statistics.
_STATISTICS = c.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR
_CODE = c.VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR
_MOST_LISTINGS, _MOST_CODE_BYTES = 64, 256 << 20
"""Far beyond any driver's. They bound what another machine can have this one allocate."""
_VALUE_FORMATS = (("b32", bool), ("i64", int), ("u64", int), ("f64", float))


def inspect(device: LogicalDevice, program: Program, with_code: bool) -> tuple[Executable, ...]:
    """Compile `program` with capture on. That pipeline is never the one that is timed."""
    with ExitStack() as cleanup:
        by_cache = with_code and quirks.has_code_only_in_cache(device.info)
        cache = vk.create(device.handle, "PipelineCache", cleanup) if by_cache else NULL
        flags = _STATISTICS | _CODE if with_code else _STATISTICS
        pipeline = create_pipeline(device, program, flags, cache)
        cleanup.push(pipeline.cleanup)
        cached = [(PIPELINE_CACHE, _cache_data(device, cache))] if by_cache else []
        listed = vk.listed(
            device.function("vkGetPipelineExecutablePropertiesKHR"),
            "VkPipelineExecutablePropertiesKHR",
            device.handle,
            vk.struct("VkPipelineInfoKHR", pipeline=pipeline.handle),
        )
        executables = []
        for index, each in enumerate(listed):
            which = vk.struct(
                "VkPipelineExecutableInfoKHR", pipeline=pipeline.handle, executableIndex=index
            )
            executables.append(
                Executable(
                    vk.text(each.name),
                    vk.text(each.description),
                    each.subgroupSize,
                    tuple(_statistics(device, which)),
                    (*_representations(device, which), *cached) if with_code else (),
                )
            )
        flush_c_streams()  # Some drivers print their code.
        return tuple(executables)


def _cache_data(device: LogicalDevice, cache: Handle) -> bytes:
    size = ffi.new("size_t *")
    doing = "reading the pipeline cache"
    vk.check(lib.vkGetPipelineCacheData(device.handle, cache, size, NULL), doing)
    data = _room_for(size[0])
    vk.check(lib.vkGetPipelineCacheData(device.handle, cache, size, data), doing)
    return bytes(ffi.buffer(data)[: size[0]])


def _room_for(nbytes: int) -> Any:
    return ffi.new("char[]", vk.bounded(nbytes, "bytes of code", _MOST_CODE_BYTES) + 1)


def _statistics(device: LogicalDevice, which: Any) -> Iterator[Statistic]:
    function = device.function("vkGetPipelineExecutableStatisticsKHR")
    for each in vk.listed(function, "VkPipelineExecutableStatisticKHR", device.handle, which):
        member, kind = _VALUE_FORMATS[each.format]
        value = kind(getattr(each.value, member))
        yield Statistic(vk.text(each.name), value, vk.text(each.description))


def _representations(device: LogicalDevice, which: Any) -> Iterator[tuple[str, str | bytes]]:
    """The executable's listings. It takes three calls: for the number, the sizes and the data."""
    function = device.function("vkGetPipelineExecutableInternalRepresentationsKHR")
    count = ffi.new("uint32_t *")
    doing = "reading internal representations"
    vk.check(function(device.handle, which, count, NULL), doing)
    if not count[0]:
        return
    items = vk.structs(
        "VkPipelineExecutableInternalRepresentationKHR",
        vk.bounded(count[0], "listings", _MOST_LISTINGS),
    )
    vk.check(function(device.handle, which, count, items), doing)
    vk.bounded(sum(item.dataSize for item in items), "bytes of code", _MOST_CODE_BYTES)
    buffers = [_room_for(item.dataSize) for item in items]
    for item, buffer in zip(items, buffers, strict=True):
        item.pData = buffer
    vk.check(function(device.handle, which, count, items), doing)
    for item, buffer in zip(items, buffers, strict=True):
        if item.isText:
            yield vk.text(item.name), printable_lines(ffi.string(buffer).decode(errors="replace"))
        else:
            yield vk.text(item.name), bytes(ffi.buffer(buffer)[: item.dataSize])
