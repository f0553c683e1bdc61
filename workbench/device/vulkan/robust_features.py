"""Asking a device for its features of robust access, and switching them on."""

from collections.abc import Collection
from typing import Any

from workbench.device.robust_access import PER_PIPELINE, Robustness
from workbench.device.vulkan import vk
from workbench.device.vulkan.vk import lib

_PER_PIPELINE = "VK_EXT_pipeline_robustness"
_IMAGES = "VK_EXT_image_robustness"
_SECOND = "VK_EXT_robustness2"
_FEATURES = {
    _PER_PIPELINE: ("VkPhysicalDevicePipelineRobustnessFeaturesEXT", [PER_PIPELINE]),
    _IMAGES: ("VkPhysicalDeviceImageRobustnessFeatures", ["robustImageAccess"]),
    _SECOND: (
        "VkPhysicalDeviceRobustness2FeaturesEXT",
        ["robustBufferAccess2", "robustImageAccess2"],
    ),
}
"""By extension, its struct and the members that matter."""
_IMAGES_ARE_CORE_FROM = 3


def supported(handle: Any, minor: int, offered: Collection[str]) -> set[str]:
    """The features of robust access that a physical device has, beside the one that all have."""
    structs = {
        extension: vk.struct(name)
        for extension, (name, _) in _FEATURES.items()
        if extension in offered or (extension == _IMAGES and minor >= _IMAGES_ARE_CORE_FROM)
    }
    asked = vk.struct("VkPhysicalDeviceFeatures2", pNext=vk.chain(list(structs.values())))
    lib.vkGetPhysicalDeviceFeatures2(handle, asked)
    return {
        member
        for extension, struct in structs.items()
        for member in _FEATURES[extension][1]
        if getattr(struct, member)
    }


def switched_on(
    robustness: Robustness, features: Collection[str], minor: int
) -> tuple[list[Any], list[str]]:
    """The feature structs and the extensions that open a device with this robustness.

    They also let one pipeline be more robust, as a captured one was, at no cost to the others.
    """
    wanted = {
        PER_PIPELINE: True,
        "robustImageAccess": robustness.images >= 1,
        "robustImageAccess2": robustness.images == 2,
        "robustBufferAccess2": robustness.storage_buffers == 2,
    }
    structs, extensions = [], []
    for extension, (name, members) in _FEATURES.items():
        if on := {each: 1 for each in members if wanted[each] and each in features}:
            structs.append(vk.struct(name, **on))
            if extension != _IMAGES or minor < _IMAGES_ARE_CORE_FROM:
                extensions.append(extension)
    return structs, extensions
