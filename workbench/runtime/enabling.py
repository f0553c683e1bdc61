"""Which of a device's extensions and features to switch on: all that a compute shader can use."""

import re
from collections.abc import Collection
from typing import Any

from workbench.khronos import vulkan
from workbench.runtime import vk
from workbench.runtime.flat import FlatStructs
from workbench.runtime.vk import lib

# Extensions for other stages, or for resources and ways of binding that the workbench lacks.
_OUT_OF_SCOPE = re.compile(
    r"_(ray|acceleration|micromap|mesh|geometry|vertex|fragment|shading|viewport|multiview|"
    r"transform|draw|tile|stencil|depth|sample|conservative|demote|terminate|enqueue|abort|heap|"
    r"bank|tensors|graph|group|footprint|processing|cluster)|EXT_buffer_device_address"
)
# These features would only slow a driver down.
_UNWANTED = re.compile("CaptureReplay|MultiDevice|RobustBufferAccess|sparse|UpdateAfterBind", re.I)
# Every device has what these instance extensions brought, since the instance has Vulkan 1.1.
_OF_THE_INSTANCE = {"VK_KHR_get_physical_device_properties2"}
_PIPELINE_ROBUSTNESS = "VK_EXT_pipeline_robustness"


class Enabled:
    """`features` and `extensions` are for creating the device.

    `names` has each feature, extension and version that shaders can use; `withheld` the others.
    """

    def __init__(self, handle: Any, minor: int, offered: Collection[str]) -> None:
        versions = {f"VK_VERSION_1_{each}" for each in range(minor + 1)}
        known = [name for name in vulkan.DEVICE_EXTENSIONS if name in offered]
        self.extensions = _usable(
            [name for name in known if not _OUT_OF_SCOPE.search(name)], versions, offered
        )
        self.names = {*self.extensions, *versions}
        self.withheld = set(known) - self.names
        structs = {
            name: FlatStructs(name)
            for name, providers in vulkan.FEATURE_STRUCTS.items()
            if not (self.names | self.withheld).isdisjoint(providers)
        }
        self.features = vk.struct("VkPhysicalDeviceFeatures2")
        self.features.pNext = vk.chain([each.pointer for each in structs.values()])
        lib.vkGetPhysicalDeviceFeatures2(handle, self.features)

        for name, value in vk.fields(self.features.features).items():
            if _UNWANTED.search(name):
                setattr(self.features.features, name, 0)
            elif value:
                self.names.add(name)
        self._chained = []
        for name, struct in structs.items():
            has = {feature for feature, value in struct.read().items() if value}
            if self.names.isdisjoint(vulkan.FEATURE_STRUCTS[name]):
                self.withheld |= has
                continue
            for feature in filter(_UNWANTED.search, tuple(has)):
                struct.clear(feature)
                has.remove(feature)
            self.names |= has
            self._chained.append(struct)
        chained = [each.pointer for each in self._chained]
        if _PIPELINE_ROBUSTNESS in offered:
            chained.append(self._robust_pipelines(handle, offered))
        self.features.pNext = vk.chain(chained)

    def _robust_pipelines(self, handle: Any, offered: Collection[str]) -> Any:
        """Lets one pipeline be robust, as a captured one was, and costs the others nothing."""
        self._robust = vk.struct("VkPhysicalDevicePipelineRobustnessFeaturesEXT")
        second = vk.struct("VkPhysicalDeviceRobustness2FeaturesEXT")
        asked = [self._robust, *[second] * ("VK_EXT_robustness2" in offered)]
        lib.vkGetPhysicalDeviceFeatures2(
            handle, vk.struct("VkPhysicalDeviceFeatures2", pNext=vk.chain(asked))
        )
        self.extensions.append(_PIPELINE_ROBUSTNESS)
        self.names |= {"pipelineRobustness"} if self._robust.pipelineRobustness else set()
        self.names |= {"robustBufferAccess2"} if second.robustBufferAccess2 else set()
        return vk.ffi.cast("VkBaseOutStructure *", self._robust)


def _usable(wanted: list[str], versions: set[str], offered: Collection[str]) -> list[str]:
    """The wanted extensions whose dependencies are offered, and those dependencies."""
    given = versions | _OF_THE_INSTANCE
    found: dict[str, None] = {}
    for name in wanted:
        ways = [
            [each for each in way if each not in given] for way in vulkan.DEVICE_EXTENSIONS[name]
        ]
        possible = [way for way in ways if all(each in offered for each in way)]
        if possible:
            found |= dict.fromkeys([*min(possible, key=len), name])
    return list(found)
