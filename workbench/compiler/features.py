"""The device features that a module needs, under their Vulkan names."""

from collections.abc import Iterable

from workbench.model.types import Array, Matrix, Pointer, Scalar, Struct, Type, Vector

# By SPIR-V capability. Where several features are named, any one will do.
_FEATURES = {
    9: "shaderFloat16",
    10: "shaderFloat64",
    11: "shaderInt64",
    12: "shaderBufferInt64Atomics shaderSharedInt64Atomics",
    22: "shaderInt16",
    25: "shaderImageGatherExtended",
    28: "shaderUniformBufferArrayDynamicIndexing",
    29: "shaderSampledImageArrayDynamicIndexing",
    30: "shaderStorageBufferArrayDynamicIndexing",
    31: "shaderStorageImageArrayDynamicIndexing",
    39: "shaderInt8",
    42: "shaderResourceMinLod",
    55: "shaderStorageImageReadWithoutFormat VK_KHR_format_feature_flags2",
    56: "shaderStorageImageWriteWithoutFormat VK_KHR_format_feature_flags2",
    61: "subgroupBasic",
    62: "subgroupVote",
    63: "subgroupArithmetic",
    64: "subgroupBallot",
    65: "subgroupShuffle",
    66: "subgroupShuffleRelative",
    67: "subgroupClustered",
    68: "subgroupQuad",
    4212: "shaderFloat8",
    4423: "VK_EXT_shader_subgroup_ballot",
    4428: "workgroupMemoryExplicitLayout",
    4429: "workgroupMemoryExplicitLayout8BitAccess",
    4430: "workgroupMemoryExplicitLayout16BitAccess",
    4431: "VK_EXT_shader_subgroup_vote",
    4433: "storageBuffer16BitAccess",
    4434: "uniformAndStorageBuffer16BitAccess",
    4435: "storagePushConstant16",
    4441: "variablePointersStorageBuffer",
    4442: "variablePointers",
    4448: "storageBuffer8BitAccess",
    4449: "uniformAndStorageBuffer8BitAccess",
    4450: "storagePushConstant8",
    4472: "rayQuery",
    4473: "shaderUntypedPointers",
    5016: "shaderImageInt64Atomics",
    5055: "shaderSubgroupClock shaderDeviceClock",
    5116: "shaderBFloat16Type",
    5297: "VK_NV_shader_subgroup_partitioned",
    5302: "runtimeDescriptorArray",
    5304: "shaderUniformTexelBufferArrayDynamicIndexing",
    5305: "shaderStorageTexelBufferArrayDynamicIndexing",
    5306: "shaderUniformBufferArrayNonUniformIndexing",
    5307: "shaderSampledImageArrayNonUniformIndexing",
    5308: "shaderStorageBufferArrayNonUniformIndexing",
    5309: "shaderStorageImageArrayNonUniformIndexing",
    5345: "vulkanMemoryModel",
    5346: "vulkanMemoryModelDeviceScope",
    5347: "bufferDeviceAddress",
    5357: "VK_NV_cooperative_matrix",
    5373: "shaderSMBuiltins",
    5394: "cooperativeVector",
    5404: "shaderFloat16VectorAtomics",
    5430: "cooperativeMatrixReductions",
    5431: "cooperativeMatrixConversions",
    5432: "cooperativeMatrixPerElementOperations",
    5433: "cooperativeMatrixTensorAddressing",
    5612: "VK_EXT_shader_atomic_float2",
    5613: "VK_EXT_shader_atomic_float2",
    5616: "VK_EXT_shader_atomic_float2",
    5629: "shaderExpectAssume",
    6016: "shaderIntegerDotProduct",
    6017: "shaderIntegerDotProduct",
    6018: "shaderIntegerDotProduct",
    6019: "shaderIntegerDotProduct",
    6022: "cooperativeMatrix",
    6024: "shaderReplicatedComposites",
    6026: "shaderSubgroupRotate",
    6029: "shaderFloatControls2",
    6033: "VK_EXT_shader_atomic_float",
    6034: "VK_EXT_shader_atomic_float",
    6095: "VK_EXT_shader_atomic_float2",
}


def for_capabilities(capabilities: Iterable[int]) -> set[tuple[str, ...]]:
    return {tuple(_FEATURES[each].split()) for each in capabilities if each in _FEATURES}


class Alignments:
    """Judges layouts by the rules that need no feature. No capability announces the others."""

    def __init__(self) -> None:
        # By identity: hashing a type would walk a struct once for each time it is nested.
        self._seen: dict[tuple[int, int], tuple[int, bool]] = {}

    def features(self, block: Struct, uniform: bool) -> set[tuple[str, ...]]:
        if not self._judge(block, 1)[1]:
            return {("scalarBlockLayout",)}
        if uniform and not self._judge(block, 16)[1]:
            return {("uniformBufferStandardLayout", "scalarBlockLayout")}
        return set()

    def _judge(self, kind: Type, least: int) -> tuple[int, bool]:
        """The type's alignment, and whether all inside it is aligned. `least` is 16 for std140."""
        if isinstance(kind, Scalar | Pointer):
            return kind.nbytes, True
        if isinstance(kind, Vector):
            return vector_alignment(kind.scalar, kind.count), True
        if isinstance(kind, Matrix):
            count = kind.columns if kind.row_major else kind.rows
            alignment = max(vector_alignment(kind.scalar, count), least)
            return alignment, kind.stride % alignment == 0
        if isinstance(kind, Array):
            alignment, aligned = self._judge(kind.element, least)
            return max(alignment, least), aligned and kind.stride % max(alignment, least) == 0
        if (id(kind), least) not in self._seen:
            largest, aligned = least, True
            for member in kind.members:
                alignment, inside = self._judge(member.type, least)
                largest = max(largest, alignment)
                if isinstance(member.type, Vector) and member.type.nbytes <= 16:
                    placed = member.offset % 16 + member.type.nbytes <= 16
                else:
                    placed = member.offset % alignment == 0
                aligned = aligned and inside and placed
            self._seen[id(kind), least] = (largest, aligned)
        return self._seen[id(kind), least]


def vector_alignment(scalar: Scalar, count: int) -> int:
    return scalar.nbytes * (2 if count == 2 else 4)
