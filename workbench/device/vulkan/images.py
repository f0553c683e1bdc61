"""How an image is made on a device: its tiling and its usage."""

from typing import Any

from workbench.device.jobs import ImageSpec
from workbench.device.vulkan import vk
from workbench.device.vulkan.physical import Physical
from workbench.device.vulkan.vk import c, lib
from workbench.errors import UnsupportedError
from workbench.spirv.formats import FORMATS

_COPIES = c.VK_IMAGE_USAGE_TRANSFER_SRC_BIT | c.VK_IMAGE_USAGE_TRANSFER_DST_BIT
_USAGE_BY_FEATURE = {
    c.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT: c.VK_IMAGE_USAGE_SAMPLED_BIT,
    c.VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT: c.VK_IMAGE_USAGE_STORAGE_BIT,
}
_SMALLEST_VOLUME = ImageSpec("rgba32f", 3, (1, 1, 1), None, "3D")
"""The image by which ExecuTorch tells whether a device has linear tiling."""


def with_chosen_tiling(physical: Physical, spec: ImageSpec) -> ImageSpec:
    """The spec with "optimal" or "linear" as its tiling. Raises if the device cannot make it."""
    if spec.tiling == "prefer_linear":
        is_linear = _linear_will_do(physical, _SMALLEST_VOLUME) and _linear_will_do(physical, spec)
        spec = spec._replace(tiling="linear" if is_linear else "optimal")
    elif spec.tiling == "linear" and not _can_make(physical, spec):
        spec = spec._replace(tiling="optimal")
    if not _shader_usage(physical, spec):
        raise UnsupportedError(f"{physical.info.name} lacks the image format {spec.format}.")
    return spec


def image_members(physical: Physical, spec: ImageSpec) -> dict[str, Any]:
    """The members of the `VkImageCreateInfo`, for a spec whose tiling is chosen."""
    return {
        "flags": c.VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT if "CUBE" in spec.view else 0,
        "imageType": getattr(c, f"VK_IMAGE_TYPE_{spec.dimensions}D"),
        "format": getattr(c, FORMATS[spec.format].vulkan),
        "extent": spec.extent,
        "mipLevels": spec.levels,
        "arrayLayers": spec.layers or 1,
        "samples": 1,
        "tiling": getattr(c, f"VK_IMAGE_TILING_{spec.tiling.upper()}"),
        "usage": _shader_usage(physical, spec) | _COPIES,
    }


def _shader_usage(physical: Physical, spec: ImageSpec) -> int:
    """Every way in which a shader may use this format with this tiling."""
    has = physical.format_features(FORMATS[spec.format].vulkan, f"{spec.tiling}TilingFeatures")
    return sum(usage for feature, usage in _USAGE_BY_FEATURE.items() if has & feature)


def _linear_will_do(physical: Physical, spec: ImageSpec) -> bool:
    """Whether the image can be linear, and a shader can then use it in all the same ways."""
    linear, optimal = spec._replace(tiling="linear"), spec._replace(tiling="optimal")
    lost = _shader_usage(physical, optimal) & ~_shader_usage(physical, linear)
    return not lost and _can_make(physical, linear)


def _can_make(physical: Physical, spec: ImageSpec) -> bool:
    members = image_members(physical, spec)
    asked = [members[name] for name in ("format", "imageType", "tiling", "usage", "flags")]
    most = vk.struct("VkImageFormatProperties")
    if lib.vkGetPhysicalDeviceImageFormatProperties(physical.handle, *asked, most) < 0:
        return False
    sides = (most.maxExtent.width, most.maxExtent.height, most.maxExtent.depth)
    return bool(
        all(side <= longest for side, longest in zip(spec.extent, sides, strict=True))
        and spec.levels <= most.maxMipLevels
        and (spec.layers or 1) <= most.maxArrayLayers
    )
