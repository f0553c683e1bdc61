"""What a physical device offers: features, limits and queues."""

from collections.abc import Callable
from typing import Any

from workbench.device.hardware import DeviceKind, VendorName
from workbench.device.jobs import DeviceInfo, MatrixOffer
from workbench.device.vulkan import flat, vk
from workbench.device.vulkan.enabling import Enabled
from workbench.device.vulkan.instance import API_VERSION, Instance
from workbench.device.vulkan.vk import NULL, c, ffi, lib
from workbench.khronos import vulkan
from workbench.spirv.interface import VectorProduct

WITHOUT_FORMAT = {
    "read": vulkan.VK_FORMAT_FEATURE_2_STORAGE_READ_WITHOUT_FORMAT_BIT,
    "write": vulkan.VK_FORMAT_FEATURE_2_STORAGE_WRITE_WITHOUT_FORMAT_BIT,
}
_NEVER = 99
_PROPERTIES = {
    "SubgroupProperties": ("", 1),
    "Maintenance3Properties": ("", 1),
    "SubgroupSizeControlProperties": ("VK_EXT_subgroup_size_control", 3),
    "DriverProperties": ("VK_KHR_driver_properties", 2),
    "FloatControlsProperties": ("VK_KHR_shader_float_controls", 2),
    "ShaderCorePropertiesAMD": ("VK_AMD_shader_core_properties", _NEVER),
    "ShaderSMBuiltinsPropertiesNV": ("VK_NV_shader_sm_builtins", _NEVER),
    "ExternalMemoryHostPropertiesEXT": ("VK_EXT_external_memory_host", _NEVER),
    "CooperativeMatrix2PropertiesNV": ("VK_NV_cooperative_matrix2", _NEVER),
    "CooperativeVectorPropertiesNV": ("VK_NV_cooperative_vector", _NEVER),
}
"""The structs that are read, each with its extension and the Vulkan 1.x that always has it."""
_KINDS: dict[int, DeviceKind] = {1: "integrated", 2: "discrete", 3: "virtual", 4: "cpu"}
_VENDORS: dict[int, VendorName] = {
    0x1002: "amd",
    0x10DE: "nvidia",
    0x8086: "intel",
    0x106B: "apple",
    0x5143: "adreno",
    0x13B5: "mali",
    0x1010: "powervr",
    0x14E4: "videocore",
    0x10005: "mesa",
}


class Physical:
    """One physical device, with every shader feature that it has switched on."""

    def __init__(self, instance: Instance, handle: Any) -> None:
        self.instance, self.handle = instance, handle
        self.properties = vk.struct("VkPhysicalDeviceProperties")
        lib.vkGetPhysicalDeviceProperties(handle, self.properties)
        self.minor = min(self.properties.apiVersion, API_VERSION) >> 12 & 0x3FF
        function = lib.vkEnumerateDeviceExtensionProperties
        listed = vk.listed(function, "VkExtensionProperties", handle, NULL)
        self._offered = {vk.text(each.extensionName) for each in listed}
        self.memory = vk.struct("VkPhysicalDeviceMemoryProperties")
        lib.vkGetPhysicalDeviceMemoryProperties(handle, self.memory)
        function = lib.vkGetPhysicalDeviceQueueFamilyProperties
        families = vk.listed(function, "VkQueueFamilyProperties", handle)
        compute = [i for i, f in enumerate(families) if f.queueFlags & c.VK_QUEUE_COMPUTE_BIT]
        self.family = max(compute, key=lambda i: families[i].timestampValidBits > 0, default=0)
        self._timestamp_bits = families[self.family].timestampValidBits if compute else 0
        self.enabled = Enabled(handle, self.minor, self._offered)
        self.info = self._describe()

    def _properties(self) -> dict[str, dict[str, Any]]:
        """By struct, its numbers and texts; nothing for one that the device does not know."""
        structs = {
            name: _blank(f"VkPhysicalDevice{name}")
            for name, (extension, core) in _PROPERTIES.items()
            if extension in self._offered or self.minor >= core
        }
        if structs:
            chain = vk.chain([header for header, _ in structs.values()])
            outer = vk.struct("VkPhysicalDeviceProperties2", pNext=chain)
            lib.vkGetPhysicalDeviceProperties2(self.handle, outer)
        return {name: structs[name][1]() if name in structs else {} for name in _PROPERTIES}

    def _describe(self) -> DeviceInfo:
        properties = self.properties
        version = self.properties.apiVersion
        more = self._properties()
        subgroups, control = more["SubgroupProperties"], more["SubgroupSizeControlProperties"]
        driver, floats = more["DriverProperties"], more["FloatControlsProperties"]
        cores = more["ShaderCorePropertiesAMD"] | more["ShaderSMBuiltinsPropertiesNV"]
        limits = control | more["Maintenance3Properties"] | more["ExternalMemoryHostPropertiesEXT"]
        limits |= more["CooperativeMatrix2PropertiesNV"] | more["CooperativeVectorPropertiesNV"]
        for name, value in vk.fields(properties.limits).items():
            if name in ("maxComputeWorkGroupSize", "maxComputeWorkGroupCount"):
                limits |= {f"{name}.{axis}": value[i] for i, axis in enumerate("xyz")}
            elif isinstance(value, int):
                limits[name] = value
        operations = subgroups.get("supportedOperations", 0)
        features = self.enabled.names | {name for name, value in floats.items() if value}
        features |= {name for name, bit in vulkan.SUBGROUP_OPERATIONS.items() if operations & bit}
        size = subgroups.get("subgroupSize", 1)
        span = range(control.get("minSubgroupSize", size), control.get("maxSubgroupSize", size) + 1)
        sizes = tuple(1 << bit for bit in range(32) if 1 << bit in span)
        if not control.get("requiredSubgroupSizeStages", 0) & c.VK_SHADER_STAGE_COMPUTE_BIT:
            features.discard("subgroupSizeControl")
            sizes = sizes if len(sizes) == 1 else ()
        heaps = self.memory.memoryHeaps[0 : self.memory.memoryHeapCount]
        local = (heap.size for heap in heaps if heap.flags & c.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
        return DeviceInfo(
            name=vk.text(properties.deviceName),
            kind=_KINDS.get(properties.deviceType, "other"),
            vendor=_VENDORS.get(properties.vendorID, "other"),
            driver=driver.get("driverName", ""),
            driver_version=driver.get("driverInfo") or str(properties.driverVersion),
            driver_number=properties.driverVersion,
            api_version=(version >> 22 & 0x7F, version >> 12 & 0x3FF, version & 0xFFF),
            memory_bytes=max(local, default=0),
            subgroup_size=size,
            subgroup_sizes=sizes,
            features=frozenset(features),
            withheld=frozenset(self.enabled.withheld - features),
            limits=limits,
            cores=cores,
            matrices=self._matrices(),
            vector_products=self._vector_products(),
            timestamp_bits=self._timestamp_bits,
            timestamp_period_ns=properties.limits.timestampPeriod,
        )

    def _listed(self, feature: str, struct: str) -> list[dict[str, int]]:
        if feature not in self.enabled.names:
            return []
        return flat.listed(self.instance.handle, self.handle, struct)

    def _matrices(self) -> tuple[MatrixOffer, ...]:
        fixed = self._listed("cooperativeMatrix", "VkCooperativeMatrixPropertiesKHR")
        flexible = self._listed(
            "cooperativeMatrixFlexibleDimensions",
            "VkCooperativeMatrixFlexibleDimensionsPropertiesNV",
        )
        return (
            *(_matrix_offer(each, "Size") for each in fixed),
            *(_matrix_offer(each, "Granularity") for each in flexible),
        )

    def _vector_products(self) -> tuple[VectorProduct, ...]:
        return tuple(
            VectorProduct(
                input=_component(each["inputType"]),
                input_as=_component(each["inputInterpretation"]),
                matrix=_component(each["matrixInterpretation"]),
                bias=_component(each["biasInterpretation"]),
                result=_component(each["resultType"]),
                transposes=bool(each["transpose"]),
            )
            for each in self._listed("cooperativeVector", "VkCooperativeVectorPropertiesNV")
        )

    def uuid(self) -> bytes:
        identity = vk.struct("VkPhysicalDeviceIDProperties")
        outer = vk.struct("VkPhysicalDeviceProperties2", pNext=identity)
        lib.vkGetPhysicalDeviceProperties2(self.handle, outer)
        return bytes(identity.deviceUUID)

    def format_features(self, name: str, use: str) -> int:
        """What the device can do with a format. `use` is a member such as "bufferFeatures"."""
        newer = vk.struct("VkFormatProperties3")
        has_newer = self.minor >= 3 or "VK_KHR_format_feature_flags2" in self.enabled.names
        older = vk.struct("VkFormatProperties2", pNext=newer if has_newer else NULL)
        lib.vkGetPhysicalDeviceFormatProperties2(self.handle, getattr(c, name), older)
        if has_newer:
            return int(getattr(newer, use))
        # Such a device takes a shader that declares no format only if every format will do.
        return int(getattr(older.formatProperties, use)) | sum(WITHOUT_FORMAT.values())


def _blank(name: str) -> tuple[Any, Callable[[], dict[str, Any]]]:
    """A new properties struct's header, and a function that reads it and keeps it alive."""
    if name in vulkan.STRUCTS:
        later = flat.FlatStructs(name)
        return later.pointer, later.read
    struct = vk.struct(name)
    return ffi.cast("VkBaseOutStructure *", struct), lambda: {
        key: vk.text(value) if key in ("driverName", "driverInfo") else value
        for key, value in vk.fields(struct).items()
    }


def _component(number: int) -> str:
    return vulkan.COMPONENT_TYPES.get(number, str(number))


def _matrix_offer(struct: dict[str, int], sides: str) -> MatrixOffer:
    m, n, k = (struct[f"{each}{sides}"] for each in "MNK")
    components = tuple(_component(struct[f"{each}Type"]) for each in ("A", "B", "C", "Result"))
    by_workgroup = struct["scope"] == vulkan.VK_SCOPE_WORKGROUP_KHR
    invocations = struct.get("workgroupInvocations", 0) if by_workgroup else 0
    return MatrixOffer(m, n, k, components, by_workgroup, sides == "Granularity", invocations)
