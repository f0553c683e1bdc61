"""Checking a shader against a device. Drivers do not: some run it anyway, and some die."""

import math
from collections import Counter

from workbench.device.cooperative import check_matrices, check_vectors
from workbench.device.jobs import BufferSpec, DeviceInfo, ImageSpec, Program
from workbench.device.quirks import overstates_subgroups
from workbench.errors import UnsupportedError
from workbench.khronos import vulkan
from workbench.settings.backends import NEWEST_SPIRV
from workbench.spirv import interface as kinds
from workbench.spirv.formats import FORMATS
from workbench.spirv.interface import Interface

_DESCRIPTOR_LIMITS = {
    "maxPerStageDescriptorStorageBuffers": (kinds.STORAGE_BUFFER,),
    "maxPerStageDescriptorUniformBuffers": (kinds.UNIFORM_BUFFER,),
    "maxPerStageDescriptorStorageImages": (kinds.STORAGE_IMAGE, kinds.STORAGE_TEXELS),
    "maxPerStageDescriptorSamplers": (kinds.SAMPLER, kinds.COMBINED_SAMPLER),
    "maxPerStageDescriptorSampledImages": (
        kinds.SAMPLED_IMAGE,
        kinds.COMBINED_SAMPLER,
        kinds.UNIFORM_TEXELS,
    ),
}
SUBGROUP_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)
"""Those that Vulkan allows."""
_RANGE_LIMITS = {
    kinds.STORAGE_BUFFER: "maxStorageBufferRange",
    kinds.UNIFORM_BUFFER: "maxUniformBufferRange",
}


def within(device: DeviceInfo, limit: str, amount: int, what: str) -> None:
    """Raise unless `amount` keeps to the device's `limit`."""
    if amount > device.limits[limit]:
        raise UnsupportedError(
            f"{what} is {amount:,}, but {device.name} allows {device.limits[limit]:,} ({limit})."
        )


def check_program(name: str, shader: Interface, program: Program, device: DeviceInfo) -> None:
    """Raise `UnsupportedError` unless the device can create this pipeline."""
    api = "{}.{}".format(*device.api_version)
    if shader.version > NEWEST_SPIRV.get(f"vulkan{api}", max(NEWEST_SPIRV.values())):
        raise UnsupportedError(
            f"{name} is SPIR-V {shader.version[0]}.{shader.version[1]}, too new for {device.name} "
            f"(Vulkan {api}). Compile it with target_env='vulkan{api}'."
        )
    _check_features(name, shader, device)
    for axis, length in zip("xyz", shader.local_size, strict=True):
        within(device, f"maxComputeWorkGroupSize.{axis}", length, f"local_size_{axis} of {name}")
    invocations = math.prod(shader.local_size)
    what = f"The number of invocations in a {shader.local_size} workgroup of {name}"
    within(device, "maxComputeWorkGroupInvocations", invocations, what)
    what = f"The shared memory of {name}, in bytes,"
    within(device, "maxComputeSharedMemorySize", shader.shared_bytes, what)
    within(device, "maxPushConstantsSize", program.push_bytes, f"The push-constant size of {name}")
    sets = max((slot.set + 1 for slot in program.slots), default=0)
    within(device, "maxBoundDescriptorSets", sets, f"The number of descriptor sets of {name}")
    counts: Counter[str] = Counter()
    for slot in program.slots:
        counts[slot.kind] += slot.descriptors
    for limit, counted in _DESCRIPTOR_LIMITS.items():
        what = f"The number of {counted[0]} descriptors of {name}"
        within(device, limit, sum(counts[kind] for kind in counted), what)
    resources = counts.total() - counts[kinds.SAMPLER]
    within(device, "maxPerStageResources", resources, f"The number of resources of {name}")
    if (advice := overstates_subgroups(device)) and _needs_subgroups(shader):
        raise UnsupportedError(f"{name} uses subgroups. {advice}")
    if program.subgroup_size is not None:
        _check_subgroups(name, program.subgroup_size, invocations, device)
    _check_cooperation(name, shader, program.subgroup_size or device.subgroup_size, device)


def _needs_subgroups(shader: Interface) -> bool:
    needed = (each for any_of in shader.features for each in any_of)
    return any("subgroup" in each.lower() or each == "cooperativeMatrix" for each in needed)


def _check_features(name: str, shader: Interface, device: DeviceInfo) -> None:
    if shader.unknown:
        raise UnsupportedError(
            f"{name} declares {' and '.join(shader.unknown)}, which the workbench does not know. "
            f"It knows what Vulkan {'.'.join(map(str, vulkan.VERSION))} allows."
        )
    unmet = [any_of for any_of in shader.features if device.features.isdisjoint(any_of)]
    if lacking := [any_of for any_of in unmet if device.withheld.isdisjoint(any_of)]:
        raise UnsupportedError(f"{name} needs {_listed(lacking)}, which {device.name} lacks.")
    if unmet:
        raise UnsupportedError(
            f"{name} needs {_listed(unmet)}. {device.name} has that, but the workbench does not "
            "support it."
        )


def _listed(needs: list[tuple[str, ...]]) -> str:
    """Name what is needed. An extension is named only where no feature is missing."""
    features = [any_of for any_of in needs if not any_of[0].startswith("VK_")]
    return ", ".join(" or ".join(any_of) for any_of in features or needs)


def offers_subgroups(device: DeviceInfo, size: int, local_size: tuple[int, int, int]) -> bool:
    """Whether a pipeline with this local size can require subgroups of this size."""
    try:
        _check_subgroups("", size, math.prod(local_size), device)
    except UnsupportedError:
        return False
    return True


def _check_subgroups(name: str, size: int, invocations: int, device: DeviceInfo) -> None:
    if size not in device.subgroup_sizes:
        offer = ", ".join(map(str, device.subgroup_sizes))
        raise UnsupportedError(
            f"{name} requires subgroup size {size}, but {device.name} "
            + (f"offers {offer} (subgroupSizeControl)." if offer else "lacks subgroupSizeControl.")
        )
    if "subgroupSizeControl" not in device.features:
        return
    what = f"The number of subgroups in a workgroup of {name}"
    within(device, "maxComputeWorkgroupSubgroups", -(-invocations // size), what)


def _check_cooperation(name: str, shader: Interface, subgroup: int, device: DeviceInfo) -> None:
    used = shader.cooperation
    if any(each.by_workgroup for each in used.matrices):
        limit = "cooperativeMatrixWorkgroupScopeMaxWorkgroupSize"
        within(device, limit, math.prod(shader.local_size), f"The workgroup size of {name}")
        reserved = device.limits["cooperativeMatrixWorkgroupScopeReservedSharedMemory"]
        what = (
            f"The shared memory of {name}, with the {reserved:,} bytes that its matrices reserve,"
        )
        within(device, "maxComputeSharedMemorySize", shader.shared_bytes + reserved, what)
    if "cooperativeMatrixFlexibleDimensions" in device.features:
        longest = max((max(each.rows, each.columns) for each in used.matrices), default=0)
        limit = "cooperativeMatrixFlexibleDimensionsMaxDimension"
        within(device, limit, longest, f"The longest side of a cooperative matrix of {name}")
    if ("cooperativeVector",) in shader.features:
        what = f"The length of a cooperative vector of {name}"
        within(device, "maxCooperativeVectorComponents", used.longest_vector, what)
    check_matrices(name, shader, subgroup, device)
    check_vectors(name, shader, device)


def check_groups(groups: tuple[int, int, int], device: DeviceInfo) -> None:
    for axis, count in zip("xyz", groups, strict=True):
        what = f"The number of workgroups along {axis}"
        within(device, f"maxComputeWorkGroupCount.{axis}", count, what)


def check_resource(name: str, kind: str, spec: BufferSpec | ImageSpec, device: DeviceInfo) -> None:
    if isinstance(spec, ImageSpec):
        limit = "maxImageDimension" + ("Cube" if "CUBE" in spec.view else f"{spec.dimensions}D")
        within(device, limit, max(spec.extent), f"The longest side of {name}")
        within(device, "maxImageArrayLayers", spec.layers or 1, f"The number of layers of {name}")
    elif spec.texel_format:
        texels = spec.nbytes // FORMATS[spec.texel_format].texel_bytes
        within(device, "maxTexelBufferElements", texels, f"The number of texels of {name}")
    elif kind in _RANGE_LIMITS:
        within(device, _RANGE_LIMITS[kind], spec.nbytes, f"The size of {name}, in bytes,")
