"""What a physical device offers: features, limits and queues."""

from typing import Any

from workbench.model.jobs import DeviceInfo
from workbench.runtime import vk
from workbench.runtime.instance import API_VERSION, Instance
from workbench.runtime.vk import NULL, c, ffi, lib

# Each feature struct, its extension, and the Vulkan 1.x that made it core.
_NEVER = 99
_FEATURES = (
    ("16BitStorageFeatures", "VK_KHR_16bit_storage", 1),
    ("VariablePointersFeatures", "VK_KHR_variable_pointers", 1),
    ("8BitStorageFeatures", "VK_KHR_8bit_storage", 2),
    ("ShaderFloat16Int8Features", "VK_KHR_shader_float16_int8", 2),
    ("ShaderAtomicInt64Features", "VK_KHR_shader_atomic_int64", 2),
    ("DescriptorIndexingFeatures", "VK_EXT_descriptor_indexing", 2),
    ("ScalarBlockLayoutFeatures", "VK_EXT_scalar_block_layout", 2),
    ("UniformBufferStandardLayoutFeatures", "VK_KHR_uniform_buffer_standard_layout", 2),
    ("ShaderSubgroupExtendedTypesFeatures", "VK_KHR_shader_subgroup_extended_types", 2),
    ("VulkanMemoryModelFeatures", "VK_KHR_vulkan_memory_model", 2),
    ("BufferDeviceAddressFeatures", "VK_KHR_buffer_device_address", 2),
    ("SubgroupSizeControlFeatures", "VK_EXT_subgroup_size_control", 3),
    ("ShaderIntegerDotProductFeatures", "VK_KHR_shader_integer_dot_product", 3),
    ("ZeroInitializeWorkgroupMemoryFeatures", "VK_KHR_zero_initialize_workgroup_memory", 3),
    ("Maintenance4Features", "VK_KHR_maintenance4", 3),
    ("CooperativeMatrixFeaturesKHR", "VK_KHR_cooperative_matrix", _NEVER),
    ("CooperativeMatrixFeaturesNV", "VK_NV_cooperative_matrix", _NEVER),
    ("ShaderAtomicFloatFeaturesEXT", "VK_EXT_shader_atomic_float", _NEVER),
    ("ShaderAtomicFloat2FeaturesEXT", "VK_EXT_shader_atomic_float2", _NEVER),
    ("ShaderImageAtomicInt64FeaturesEXT", "VK_EXT_shader_image_atomic_int64", _NEVER),
    ("ShaderClockFeaturesKHR", "VK_KHR_shader_clock", _NEVER),
    ("ShaderSMBuiltinsFeaturesNV", "VK_NV_shader_sm_builtins", _NEVER),
    ("WorkgroupMemoryExplicitLayoutFeaturesKHR", "VK_KHR_workgroup_memory_explicit_layout", _NEVER),
    (
        "ShaderSubgroupUniformControlFlowFeaturesKHR",
        "VK_KHR_shader_subgroup_uniform_control_flow",
        _NEVER,
    ),
    ("PipelineExecutablePropertiesFeaturesKHR", "VK_KHR_pipeline_executable_properties", _NEVER),
)
# Newer than the binding's declarations: the extension, its struct's sType, and its members.
_LATER_FEATURES = (
    (
        "VK_KHR_shader_subgroup_rotate",
        1000416000,
        "shaderSubgroupRotate shaderSubgroupRotateClustered",
    ),
    ("VK_KHR_shader_expect_assume", 1000544000, "shaderExpectAssume"),
    ("VK_KHR_shader_float_controls2", 1000528000, "shaderFloatControls2"),
    ("VK_KHR_shader_maximal_reconvergence", 1000434000, "shaderMaximalReconvergence"),
    ("VK_EXT_shader_replicated_composites", 1000564000, "shaderReplicatedComposites"),
)
_PLAIN_EXTENSIONS = (
    "VK_EXT_external_memory_host",
    "VK_EXT_shader_subgroup_ballot",
    "VK_EXT_shader_subgroup_vote",
    "VK_KHR_format_feature_flags2",
    "VK_KHR_portability_subset",
    "VK_KHR_shader_float_controls",
    "VK_KHR_shader_non_semantic_info",
    "VK_NV_shader_subgroup_partitioned",
)
# These would only slow a driver down.
_UNWANTED = ("CaptureReplay", "MultiDevice", "RobustBufferAccess", "sparse", "UpdateAfterBind")
_SUBGROUP_OPERATIONS = "Basic Vote Arithmetic Ballot Shuffle ShuffleRelative Clustered Quad"
_KINDS = ("other", "integrated", "discrete", "virtual", "cpu")
_VENDORS = {0x1002: "amd", 0x10DE: "nvidia", 0x8086: "intel", 0x106B: "apple"}
_VENDORS |= {0x5143: "adreno", 0x13B5: "mali", 0x10005: "mesa"}
_COMPONENTS = ("f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")


def _fields(struct: Any) -> dict[str, Any]:
    kind = ffi.typeof(struct)
    members = (kind.item if kind.kind == "pointer" else kind).fields
    return {name: getattr(struct, name) for name, _ in members if name not in ("sType", "pNext")}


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
        self.extensions = [name for name in _PLAIN_EXTENSIONS if name in self._offered]
        self.memory = vk.struct("VkPhysicalDeviceMemoryProperties")
        lib.vkGetPhysicalDeviceMemoryProperties(handle, self.memory)
        function = lib.vkGetPhysicalDeviceQueueFamilyProperties
        families = vk.listed(function, "VkQueueFamilyProperties", handle)
        compute = [i for i, f in enumerate(families) if f.queueFlags & c.VK_QUEUE_COMPUTE_BIT]
        self.family = max(compute, key=lambda i: families[i].timestampValidBits > 0, default=0)
        self._timestamp_bits = families[self.family].timestampValidBits if compute else 0
        self._features = self._query_features()
        self.info = self._describe()

    def _query_features(self) -> set[str]:
        self.features = vk.struct("VkPhysicalDeviceFeatures2")
        known, later = [], []
        for name, extension, core in _FEATURES:
            if extension in self._offered or self.minor >= core:
                known.append(vk.struct(f"VkPhysicalDevice{name}"))
                self.extensions += [extension] * (extension in self._offered)
        for extension, kind, members in _LATER_FEATURES:
            if extension in self._offered:
                # Every feature struct is the same header followed by booleans.
                later.append((vk.struct("VkPhysicalDeviceFeatures2", sType=kind), members.split()))
                self.extensions.append(extension)
        self._chained = known + [struct for struct, _ in later]
        self.features.pNext = vk.chain(self._chained)
        lib.vkGetPhysicalDeviceFeatures2(self.handle, self.features)
        found = set(self.extensions)
        for struct in (self.features.features, *known):
            for name, value in _fields(struct).items():
                if any(word.lower() in name.lower() for word in _UNWANTED):
                    setattr(struct, name, 0)
                elif value:
                    found.add(name)
        for struct, names in later:
            values = _fields(struct.features).values()
            found |= {name for name, value in zip(names, values, strict=False) if value}
        if "VK_KHR_cooperative_matrix" not in found:
            found.discard("cooperativeMatrix")
        return found

    def _properties(self, name: str, extension: str = "", core: int = _NEVER) -> dict[str, Any]:
        """A properties struct's numbers and texts; nothing if the device does not know it."""
        if extension not in self._offered and self.minor < core:
            return {}
        struct = vk.struct(f"VkPhysicalDevice{name}")
        outer = vk.struct("VkPhysicalDeviceProperties2", pNext=struct)
        lib.vkGetPhysicalDeviceProperties2(self.handle, outer)
        return {
            key: vk.text(value) if key in ("driverName", "driverInfo") else value
            for key, value in _fields(struct).items()
        }

    def _describe(self) -> DeviceInfo:
        properties, version = self.properties, self.properties.apiVersion
        subgroups = self._properties("SubgroupProperties", core=1)
        control = self._properties(
            "SubgroupSizeControlProperties", "VK_EXT_subgroup_size_control", 3
        )
        driver = self._properties("DriverProperties", "VK_KHR_driver_properties", 2)
        cores = self._properties("ShaderCorePropertiesAMD", "VK_AMD_shader_core_properties")
        cores |= self._properties("ShaderSMBuiltinsPropertiesNV", "VK_NV_shader_sm_builtins")
        limits = control | self._properties("Maintenance3Properties", core=1)
        limits |= self._properties("ExternalMemoryHostPropertiesEXT", "VK_EXT_external_memory_host")
        for name, value in _fields(properties.limits).items():
            if name in ("maxComputeWorkGroupSize", "maxComputeWorkGroupCount"):
                limits |= {f"{name}.{axis}": value[i] for i, axis in enumerate("xyz")}
            elif isinstance(value, int):
                limits[name] = value
        for bit, name in enumerate(_SUBGROUP_OPERATIONS.split()):
            if subgroups.get("supportedOperations", 0) >> bit & 1:
                self._features.add(f"subgroup{name}")
        sizes: tuple[int, ...] = ()
        if control.get("requiredSubgroupSizeStages", 0) & c.VK_SHADER_STAGE_COMPUTE_BIT:
            span = range(control["minSubgroupSize"], control["maxSubgroupSize"] + 1)
            sizes = tuple(size for size in span if size.bit_count() == 1)
        heaps = self.memory.memoryHeaps[0 : self.memory.memoryHeapCount]
        local = (heap.size for heap in heaps if heap.flags & c.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
        return DeviceInfo(
            name=vk.text(properties.deviceName),
            kind=_KINDS[properties.deviceType],
            vendor=_VENDORS.get(properties.vendorID, f"{properties.vendorID:#x}"),
            driver=driver.get("driverName", ""),
            driver_version=driver.get("driverInfo") or str(properties.driverVersion),
            api_version=(version >> 22 & 0x7F, version >> 12 & 0x3FF, version & 0xFFF),
            memory_bytes=max(local, default=0),
            subgroup_size=subgroups.get("subgroupSize", 1),
            subgroup_sizes=sizes,
            features=frozenset(self._features),
            limits=limits,
            cores=cores,
            matrices=self._matrices(),
            timestamp_bits=self._timestamp_bits,
            timestamp_period_ns=properties.limits.timestampPeriod,
        )

    def _matrices(self) -> tuple[tuple[int, int, int, str, str, str, str], ...]:
        if "cooperativeMatrix" not in self._features:
            return ()
        name = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"
        function = vk.function(self.instance.handle, name)
        shapes = []
        for each in vk.listed(function, "VkCooperativeMatrixPropertiesKHR", self.handle):
            types = (each.AType, each.BType, each.CType, each.ResultType)
            if max(types) < len(_COMPONENTS):
                a, b, accumulator, result = (_COMPONENTS[kind] for kind in types)
                shapes.append((each.MSize, each.NSize, each.KSize, a, b, accumulator, result))
        return tuple(shapes)

    def format_features(self, name: str) -> Any:
        properties = vk.struct("VkFormatProperties")
        lib.vkGetPhysicalDeviceFormatProperties(self.handle, getattr(c, name), properties)
        return properties
