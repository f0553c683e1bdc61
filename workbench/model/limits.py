"""Checking a shader against a device. Drivers do not: some run it anyway, and some die."""

import math
from collections import Counter

from workbench.model import interface as kinds
from workbench.model.errors import UnsupportedError
from workbench.model.formats import FORMATS
from workbench.model.interface import Interface
from workbench.model.jobs import BufferSpec, DeviceInfo, ImageSpec, Program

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
_RANGE_LIMITS = {
    kinds.STORAGE_BUFFER: "maxStorageBufferRange",
    kinds.UNIFORM_BUFFER: "maxUniformBufferRange",
}
_NEWEST_SPIRV = {(1, 0): (1, 0), (1, 1): (1, 3), (1, 2): (1, 5)}


def within(device: DeviceInfo, limit: str, amount: int, what: str) -> None:
    """Raise unless `amount` keeps to the device's `limit`."""
    if amount > device.limits[limit]:
        raise UnsupportedError(
            f"{what} is {amount:,}, but {device.name} allows {device.limits[limit]:,} ({limit})."
        )


def check_program(name: str, shader: Interface, program: Program, device: DeviceInfo) -> None:
    """Raise `UnsupportedError` unless the device can create this pipeline."""
    if shader.version > _NEWEST_SPIRV.get(device.api_version[:2], (1, 6)):
        api = "{}.{}".format(*device.api_version)
        raise UnsupportedError(
            f"{name} is SPIR-V {shader.version[0]}.{shader.version[1]}, too new for {device.name} "
            f"(Vulkan {api}). Compile it with target_env='vulkan{api}'."
        )
    lacking = [
        " or ".join(any_of) for any_of in shader.features if device.features.isdisjoint(any_of)
    ]
    if lacking:
        raise UnsupportedError(f"{name} needs {', '.join(lacking)}, which {device.name} lacks.")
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
    if program.subgroup_size is not None:
        _check_subgroups(name, program.subgroup_size, invocations, device)
    _check_matrices(name, shader, program.subgroup_size or device.subgroup_size, device)


def _check_subgroups(name: str, size: int, invocations: int, device: DeviceInfo) -> None:
    if size not in device.subgroup_sizes:
        offer = ", ".join(map(str, device.subgroup_sizes))
        raise UnsupportedError(
            f"{name} requires subgroup size {size}, but {device.name} "
            + (f"offers {offer} (subgroupSizeControl)." if offer else "lacks subgroupSizeControl.")
        )
    what = f"The number of subgroups in a workgroup of {name}"
    within(device, "maxComputeWorkgroupSubgroups", -(-invocations // size), what)


def _check_matrices(name: str, shader: Interface, subgroup: int, device: DeviceInfo) -> None:
    offered = set()
    for m, n, k, a, b, c, result in device.matrices:
        offered |= {(0, m, k, a), (1, k, n, b), (2, m, n, c), (2, m, n, result)}
    # The multiplication states signedness, so the types need only agree in width.
    offered = {(*shape, dtype.replace("u", "i")) for *shape, dtype in offered}  # type: ignore[misc]
    for each in shader.matrices:
        dtype = each.scalar.dtype[1:].replace("u", "i")
        if (each.use, each.rows, each.columns, dtype) not in offered:
            shapes = sorted({f"{m}x{n}x{k}" for m, n, k, *_ in device.matrices})
            raise UnsupportedError(
                f"{name} uses a {each.rows}x{each.columns} {each.scalar} cooperativeMatrix as "
                f"{'ABC'[each.use % 3]}, which {device.name} lacks. "
                f"Its shapes (MxNxK) are: {', '.join(shapes) or 'none'}."
            )
    if shader.matrices and shader.local_size[0] % subgroup:
        raise UnsupportedError(
            f"{name} uses cooperative matrices, so its local_size_x ({shader.local_size[0]}) "
            f"must be a multiple of the subgroup size, {subgroup} on {device.name}."
        )


def check_groups(groups: tuple[int, int, int], device: DeviceInfo) -> None:
    for axis, count in zip("xyz", groups, strict=True):
        what = f"The number of workgroups along {axis}"
        within(device, f"maxComputeWorkGroupCount.{axis}", count, what)


def check_resource(name: str, kind: str, spec: BufferSpec | ImageSpec, device: DeviceInfo) -> None:
    if isinstance(spec, ImageSpec):
        limit = f"maxImageDimension{spec.dimensions}D"
        within(device, limit, max(spec.extent), f"The longest side of {name}")
        within(device, "maxImageArrayLayers", spec.layers or 1, f"The number of layers of {name}")
    elif spec.texel_format:
        texels = spec.nbytes // FORMATS[spec.texel_format].texel_bytes
        within(device, "maxTexelBufferElements", texels, f"The number of texels of {name}")
    elif kind in _RANGE_LIMITS:
        within(device, _RANGE_LIMITS[kind], spec.nbytes, f"The size of {name}, in bytes,")
