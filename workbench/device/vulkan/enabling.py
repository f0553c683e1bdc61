"""Which of a device's extensions and features to switch on: all that a compute shader can use."""

import re
from collections.abc import Collection
from typing import Any

from workbench.device.robust_access import device_robustness
from workbench.device.vulkan import robust_features, vk
from workbench.device.vulkan.flat import FlatStructs
from workbench.device.vulkan.vk import lib
from workbench.khronos import vulkan

# Extensions for other stages, or for resources and ways of binding that the workbench lacks.
_OUT_OF_SCOPE = re.compile(
    r"_(ray|acceleration|micromap|mesh|geometry|vertex|fragment|shading|viewport|multiview|"
    r"transform|draw|tile|stencil|depth|sample|conservative|demote|terminate|enqueue|abort|heap|"
    r"bank|tensors|graph|group|footprint|processing|cluster)|EXT_buffer_device_address"
)
# These features would only slow a driver down. Robust access for cooperative matrices is not among
# them: it acts only in a pipeline whose buffers are robust, and no pipeline can ask for it.
_UNWANTED = re.compile("CaptureReplay|MultiDevice|^robustBufferAccess|sparse|UpdateAfterBind", re.I)
# Every device has what these instance extensions brought, since the instance has Vulkan 1.1.
_OF_THE_INSTANCE = {"VK_KHR_get_physical_device_properties2"}
_PERFORMANCE = "VK_KHR_performance_query"
_PERFORMANCE_FEATURES = "VkPhysicalDevicePerformanceQueryFeaturesKHR"


class Enabled:
    """What a device is created with.

    `names` has each feature, extension and version that shaders can use; `withheld` the others.
    """

    def __init__(self, handle: Any, minor: int, offered: Collection[str]) -> None:
        versions = {f"VK_VERSION_1_{each}" for each in range(minor + 1)}
        known = [name for name in vulkan.DEVICE_EXTENSIONS if name in offered]
        self._extensions = _usable(
            [name for name in known if not _OUT_OF_SCOPE.search(name)], versions, offered
        )
        self.names = {*self._extensions, *versions}
        self.withheld = set(known) - self.names
        structs = {
            name: FlatStructs(name)
            for name, providers in vulkan.FEATURE_STRUCTS.items()
            if not (self.names | self.withheld).isdisjoint(providers)
        }
        self._features = vk.struct("VkPhysicalDeviceFeatures2")
        self._features.pNext = vk.chain([each.pointer for each in structs.values()])
        lib.vkGetPhysicalDeviceFeatures2(handle, self._features)

        for name, value in vk.fields(self._features.features).items():
            if _UNWANTED.search(name):
                setattr(self._features.features, name, 0)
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
        self.names |= robust_features.supported(handle, minor, offered)
        self._minor = minor
        self.performance_queries = _PERFORMANCE in offered and _has_query_pools(handle)
        """Whether hardware counters can be read. It is no feature of shaders, so not in `names`."""

    def for_creating(self, robust_access: bool) -> tuple[Any, list[str]]:
        """The chain of features and the extensions with which to create the device."""
        robustness = device_robustness(self.names, robust_access)
        self._others, extensions = robust_features.switched_on(robustness, self.names, self._minor)
        if self.performance_queries:
            self._others.append(vk.struct(_PERFORMANCE_FEATURES, performanceCounterQueryPools=1))
            extensions.append(_PERFORMANCE)
        chained = [each.pointer for each in self._chained]
        chained += [vk.ffi.cast("VkBaseOutStructure *", each) for each in self._others]
        self._features.features.robustBufferAccess = robustness.storage_buffers > 0
        self._features.pNext = vk.chain(chained)
        return self._features, [*self._extensions, *extensions]


def _has_query_pools(handle: Any) -> bool:
    features = vk.struct(_PERFORMANCE_FEATURES)
    lib.vkGetPhysicalDeviceFeatures2(handle, vk.struct("VkPhysicalDeviceFeatures2", pNext=features))
    return bool(features.performanceCounterQueryPools)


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
