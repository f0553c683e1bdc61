"""Buffers, images and samplers by number, and the commands that copy and fill them."""

import itertools
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from workbench.device.jobs import BufferSpec, Descriptor, ExactSampler, ImageSpec, Sampler
from workbench.device.vulkan import vk
from workbench.device.vulkan.device import LogicalDevice
from workbench.device.vulkan.images import image_members, with_chosen_tiling
from workbench.device.vulkan.memory import Allocator, Block
from workbench.device.vulkan.physical import WITHOUT_FORMAT
from workbench.device.vulkan.vk import NULL, Handle, c, ffi, lib
from workbench.errors import UnsupportedError
from workbench.spirv import interface as kinds
from workbench.spirv.formats import FORMATS
from workbench.spirv.types import round_up

# Allocating takes a driver far longer than a small dispatch, so small blocks are reused.
_POOLED_BYTES = 1 << 20
_POOLED_EACH = 8
_GENERAL = c.VK_IMAGE_LAYOUT_GENERAL
_COLOR = c.VK_IMAGE_ASPECT_COLOR_BIT
_FORMAT_NEEDS = {
    kinds.STORAGE_IMAGE: c.VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT,
    kinds.SAMPLED_IMAGE: c.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT,
    kinds.COMBINED_SAMPLER: c.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT,
    kinds.STORAGE_TEXELS: c.VK_FORMAT_FEATURE_STORAGE_TEXEL_BUFFER_BIT,
    kinds.UNIFORM_TEXELS: c.VK_FORMAT_FEATURE_UNIFORM_TEXEL_BUFFER_BIT,
}


@dataclass(frozen=True)
class BufferResource:
    spec: BufferSpec
    block: Block


@dataclass(frozen=True)
class ImageResource:
    spec: ImageSpec
    handle: Handle
    view: Handle
    cleanup: ExitStack

    def layers(self, level: int) -> dict[str, int]:
        return {"aspectMask": _COLOR, "mipLevel": level, "layerCount": self.spec.layers or 1}


class Resources:
    """Owns every buffer, image and sampler of one device."""

    def __init__(self, device: LogicalDevice, allocator: Allocator) -> None:
        self._device, self._allocator = device, allocator
        self._numbers = itertools.count(1)
        self._pool: dict[int, list[Block]] = defaultdict(list)
        self._samplers: dict[Sampler, Handle] = {}
        self.items: dict[int, BufferResource | ImageResource] = {}

    def create(self, spec: BufferSpec | ImageSpec) -> tuple[int, int]:
        """The new resource's number and, for a buffer, its device address."""
        number = next(self._numbers)
        if isinstance(spec, ImageSpec):
            self.items[number] = self._image(spec)
            return number, 0
        small = spec.nbytes <= _POOLED_BYTES
        capacity = max(1 << spec.nbytes.bit_length(), 256) if small else round_up(spec.nbytes, 256)
        spare = self._pool.get(capacity)
        block = spare.pop() if spare else self._allocator.device_block(capacity)
        self.items[number] = BufferResource(spec, block)
        return number, block.address

    def release(self, number: int) -> None:
        item = self.items.pop(number)
        if isinstance(item, ImageResource):
            item.cleanup.close()
        elif (
            item.spec.nbytes <= _POOLED_BYTES
            and len(self._pool[item.block.capacity]) < _POOLED_EACH
        ):
            self._pool[item.block.capacity].append(item.block)
        else:
            item.block.cleanup.close()

    def close(self) -> None:
        for number in list(self.items):
            self.release(number)
        for block in itertools.chain(*self._pool.values()):
            block.cleanup.close()

    def count_linear_images(self) -> int:
        images = [each for each in self.items.values() if isinstance(each, ImageResource)]
        return sum(each.spec.tiling == "linear" for each in images)

    def block(self, number: int) -> Block:
        item = self.items[number]
        assert isinstance(item, BufferResource)
        return item.block

    def _image(self, spec: ImageSpec) -> ImageResource:
        device, form = self._device, FORMATS[spec.format].vulkan
        spec = with_chosen_tiling(device.physical, spec)
        whole = {"aspectMask": _COLOR, "levelCount": spec.levels, "layerCount": spec.layers or 1}
        with ExitStack() as cleanup:
            members = image_members(device.physical, spec)
            handle = vk.create(device.handle, "Image", cleanup, **members)
            needs = vk.struct("VkMemoryRequirements")
            lib.vkGetImageMemoryRequirements(device.handle, handle, needs)
            memory = self._allocator.image_memory(needs, cleanup)
            vk.check(lib.vkBindImageMemory(device.handle, handle, memory, 0), "binding memory")
            view = vk.create(
                device.handle,
                "ImageView",
                cleanup,
                image=handle,
                viewType=getattr(c, f"VK_IMAGE_VIEW_TYPE_{spec.view}"),
                format=getattr(c, form),
                subresourceRange=whole,
            )
            barrier = vk.struct(
                "VkImageMemoryBarrier",
                dstAccessMask=c.VK_ACCESS_MEMORY_READ_BIT | c.VK_ACCESS_MEMORY_WRITE_BIT,
                newLayout=_GENERAL,
                srcQueueFamilyIndex=2**32 - 1,
                dstQueueFamilyIndex=2**32 - 1,
                image=handle,
                subresourceRange=whole,
            )
            stage = c.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
            with device.immediately() as commands:
                lib.vkCmdPipelineBarrier(commands, stage, stage, 0, 0, NULL, 0, NULL, 1, barrier)
            return ImageResource(spec, handle, view, cleanup.pop_all())

    def describe(self, descriptor: Descriptor, cleanup: ExitStack) -> dict[str, Any]:
        """The part of a `VkWriteDescriptorSet` that names the resource."""
        sampler = self._sampler(descriptor.sampler) if descriptor.sampler else NULL
        if descriptor.resource is None:
            return {"pImageInfo": vk.struct("VkDescriptorImageInfo", sampler=sampler)}
        item = self.items[descriptor.resource]
        if isinstance(item, ImageResource):
            self._check_format(item.spec.format, descriptor, f"{item.spec.tiling}TilingFeatures")
            info = vk.struct(
                "VkDescriptorImageInfo", sampler=sampler, imageView=item.view, imageLayout=_GENERAL
            )
            return {"pImageInfo": info}
        window = {"buffer": item.block.handle, "offset": descriptor.offset}
        rest = item.spec.nbytes - descriptor.offset
        nbytes = rest if descriptor.nbytes is None else descriptor.nbytes
        texel_format = descriptor.texel_format or item.spec.texel_format
        if texel_format and descriptor.kind in _FORMAT_NEEDS:
            self._check_format(texel_format, descriptor, "bufferFeatures")
            form = getattr(c, FORMATS[texel_format].vulkan)
            view = vk.create(
                self._device.handle, "BufferView", cleanup, **window, format=form, range=nbytes
            )
            return {"pTexelBufferView": ffi.new("VkBufferView[]", [view])}
        # The exact size, since it decides a runtime array's length(). Vulkan forbids zero.
        size = round_up(nbytes, 16) if descriptor.kind == kinds.UNIFORM_BUFFER else nbytes
        return {"pBufferInfo": vk.struct("VkDescriptorBufferInfo", **window, range=size or 1)}

    def _check_format(self, name: str, descriptor: Descriptor, where: str) -> None:
        has = self._device.physical.format_features(FORMATS[name].vulkan, where)
        linear = descriptor.sampler is not None and _filters_linearly(descriptor.sampler)
        device = self._device.info.name
        if not has & _FORMAT_NEEDS[descriptor.kind]:
            raise UnsupportedError(f"{device} cannot use the format {name} as a {descriptor.kind}.")
        if linear and not has & c.VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT:
            raise UnsupportedError(f"{device} cannot filter the format {name} linearly.")
        for access in descriptor.formatless:
            if not has & WITHOUT_FORMAT[access]:
                raise UnsupportedError(
                    f"{device} cannot {access} the format {name} unless the shader declares it."
                )

    def _sampler(self, settings: Sampler) -> Handle:
        if settings not in self._samplers:
            device, members = self._device, _sampler_members(settings)
            if members.get("anisotropyEnable") and "samplerAnisotropy" not in device.info.features:
                raise UnsupportedError(f"{device.info.name} lacks samplerAnisotropy.")
            self._samplers[settings] = vk.create(
                device.handle, "Sampler", device.cleanup, **members
            )
        return self._samplers[settings]

    def record_copy(self, commands: Handle, source: int, target: int) -> None:
        """Copy a whole resource to one of the same size. Either may be an image."""
        a, b = self.items[source], self.items[target]
        if isinstance(a, BufferResource) and isinstance(b, BufferResource):
            if a.spec.nbytes:
                region = ffi.new("VkBufferCopy *", [0, 0, a.spec.nbytes])
                lib.vkCmdCopyBuffer(commands, a.block.handle, b.block.handle, 1, region)
        elif isinstance(a, ImageResource) and isinstance(b, ImageResource):
            rows = [
                {"srcSubresource": level, "dstSubresource": level, "extent": a.spec.extent_of(n)}
                for n, level in enumerate(map(a.layers, range(a.spec.levels)))
            ]
            regions = vk.structs("VkImageCopy", rows)
            lib.vkCmdCopyImage(commands, a.handle, _GENERAL, b.handle, _GENERAL, len(rows), regions)
        elif isinstance(a, ImageResource):
            buffer = self.block(target).handle
            lib.vkCmdCopyImageToBuffer(commands, a.handle, _GENERAL, buffer, *_regions(a))
        elif isinstance(b, ImageResource):
            lib.vkCmdCopyBufferToImage(commands, a.block.handle, b.handle, _GENERAL, *_regions(b))

    def record_fill(self, commands: Handle, number: int, word: int) -> None:
        block = self.block(number)
        lib.vkCmdFillBuffer(commands, block.handle, 0, block.capacity, word)


def _sampler_members(settings: Sampler) -> dict[str, Any]:
    if isinstance(settings, ExactSampler):
        return dict(settings.members)
    mode = getattr(c, f"VK_SAMPLER_ADDRESS_MODE_{settings.address.upper()}")
    filtering = getattr(c, f"VK_FILTER_{settings.filter.upper()}")
    return {
        "magFilter": filtering,
        "minFilter": filtering,
        "mipmapMode": getattr(c, f"VK_SAMPLER_MIPMAP_MODE_{settings.filter.upper()}"),
        "maxLod": c.VK_LOD_CLAMP_NONE,
        "addressModeU": mode,
        "addressModeV": mode,
        "addressModeW": mode,
    }


def _filters_linearly(settings: Sampler) -> bool:
    members = _sampler_members(settings)
    return c.VK_FILTER_LINEAR in (members["magFilter"], members["minFilter"])


def _regions(image: ImageResource) -> tuple[int, Any]:
    """Where each level lies in the image's bytes."""
    rows = [
        {
            "bufferOffset": image.spec.offset_of(level),
            "imageSubresource": image.layers(level),
            "imageExtent": image.spec.extent_of(level),
        }
        for level in range(image.spec.levels)
    ]
    return len(rows), vk.structs("VkBufferImageCopy", rows)
