"""Compute pipelines, kept between calls."""

from collections import OrderedDict
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from workbench.device.jobs import FULL_SUBGROUPS, VARYING_SUBGROUPS, Program
from workbench.device.quirks import MARK_OF_BASE, without_subgroup_waits
from workbench.device.robust_access import PER_PIPELINE, Robustness
from workbench.device.vulkan import vk
from workbench.device.vulkan.device import LogicalDevice
from workbench.device.vulkan.vk import NULL, Handle, c, ffi, lib
from workbench.errors import WorkbenchError
from workbench.system.host import cores

_KEPT = 128
STAGE = c.VK_SHADER_STAGE_COMPUTE_BIT
_BUFFER_BEHAVIOURS = (
    c.VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DEVICE_DEFAULT_EXT,
    c.VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_ROBUST_BUFFER_ACCESS_EXT,
    c.VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_ROBUST_BUFFER_ACCESS_2_EXT,
)
_IMAGE_BEHAVIOURS = (
    c.VK_PIPELINE_ROBUSTNESS_IMAGE_BEHAVIOR_DEVICE_DEFAULT_EXT,
    c.VK_PIPELINE_ROBUSTNESS_IMAGE_BEHAVIOR_ROBUST_IMAGE_ACCESS_EXT,
    c.VK_PIPELINE_ROBUSTNESS_IMAGE_BEHAVIOR_ROBUST_IMAGE_ACCESS_2_EXT,
)


def descriptor_type(kind: str) -> int:
    return int(getattr(c, f"VK_DESCRIPTOR_TYPE_{kind.upper()}"))


@dataclass(eq=False)
class Pipeline:
    handle: Handle
    layout: Handle
    set_layouts: list[Handle]
    cleanup: ExitStack
    users: int = 0
    primed: bool = False
    """Whether a dispatch has used it."""


def create_module(device: LogicalDevice, spirv: bytes, cleanup: ExitStack) -> Handle:
    """A shader module that lives until `cleanup` closes."""
    code = ffi.from_buffer("uint32_t[]", spirv)
    return vk.create(device.handle, "ShaderModule", cleanup, codeSize=len(spirv), pCode=code)


def create_pipeline(
    device: LogicalDevice, program: Program, flags: int = 0, cache: Handle = NULL
) -> Pipeline:
    """A pipeline that lives until its `cleanup` closes."""
    with ExitStack() as cleanup, ExitStack() as briefly:
        # A set that the shader skips still needs a layout, an empty one.
        sets = max((slot.set + 1 for slot in program.slots), default=0)
        set_layouts = [_set_layout(device, program, index, cleanup) for index in range(sets)]
        layout = vk.create(
            device.handle,
            "PipelineLayout",
            cleanup,
            setLayoutCount=sets,
            pSetLayouts=ffi.new("VkDescriptorSetLayout[]", set_layouts or 1),
            pushConstantRangeCount=int(program.push_bytes > 0),
            pPushConstantRanges=ffi.new("VkPushConstantRange *", [STAGE, 0, program.push_bytes]),
        )
        module = create_module(device, without_subgroup_waits(program.spirv, device.info), briefly)
        stage = _stage(program, module, "subgroupSizeControl" in device.info.features)
        if program.based:
            flags |= c.VK_PIPELINE_CREATE_2_DISPATCH_BASE_BIT_KHR
        if program.unoptimized:
            flags |= c.VK_PIPELINE_CREATE_DISABLE_OPTIMIZATION_BIT
        info = vk.struct(
            "VkComputePipelineCreateInfo",
            pNext=_robustness(program.robustness, device.info.features),
            flags=flags,
            stage=stage[0],
            layout=layout,
        )
        handle = ffi.new("VkPipeline *")
        result = lib.vkCreateComputePipelines(device.handle, cache, 1, info, NULL, handle)
        vk.check(result, "compiling the shader")
        cleanup.callback(lib.vkDestroyPipeline, device.handle, handle[0], NULL)
        return Pipeline(handle[0], layout, set_layouts, cleanup.pop_all())


def _robustness(asked: Robustness, features: Collection[str]) -> Any:
    """The struct that asks for robust access; or NULL, which leaves the device's own level."""
    if not asked.guards_anything or PER_PIPELINE not in features:
        return NULL
    given = asked.within(features)
    return vk.struct(
        "VkPipelineRobustnessCreateInfoEXT",
        storageBuffers=_BUFFER_BEHAVIOURS[given.storage_buffers],
        uniformBuffers=_BUFFER_BEHAVIOURS[given.uniform_buffers],
        images=_IMAGE_BEHAVIOURS[given.images],
    )


def _set_layout(device: LogicalDevice, program: Program, index: int, cleanup: ExitStack) -> Handle:
    rows = [
        {
            "binding": slot.binding,
            "descriptorType": descriptor_type(slot.kind),
            "descriptorCount": slot.descriptors,
            "stageFlags": STAGE,
        }
        for slot in program.slots
        if slot.set == index
    ]
    bindings = vk.structs("VkDescriptorSetLayoutBinding", rows)
    return vk.create(
        device.handle, "DescriptorSetLayout", cleanup, bindingCount=len(rows), pBindings=bindings
    )


def _stage(program: Program, module: Handle, controls_size: bool) -> Any:
    """The stage's create-info. Without `controls_size` the device has only one subgroup size."""
    entries, data = [], b""
    constants = (*program.constants, MARK_OF_BASE) if program.based else program.constants
    for constant, value in constants:
        entries.append({"constantID": constant, "offset": len(data), "size": len(value)})
        data += value.ljust(8, b"\0")
    specialization = vk.struct(
        "VkSpecializationInfo",
        mapEntryCount=len(entries),
        pMapEntries=vk.structs("VkSpecializationMapEntry", entries),
        dataSize=len(data),
        pData=ffi.new("char[]", data),
    )
    required = vk.struct(
        "VkPipelineShaderStageRequiredSubgroupSizeCreateInfo",
        requiredSubgroupSize=program.subgroup_size or 0,
    )
    full = FULL_SUBGROUPS if program.full_subgroups else 0
    varying = VARYING_SUBGROUPS if program.varying_subgroups else 0
    return vk.struct(
        "VkPipelineShaderStageCreateInfo",
        pNext=required if program.subgroup_size and controls_size else NULL,
        flags=full | varying,
        stage=STAGE,
        module=module,
        pName=ffi.new("char[]", program.entry.encode()),
        pSpecializationInfo=specialization if entries else NULL,
    )


class Pipelines:
    """The most recently used pipelines, and all that a prepared job needs."""

    def __init__(self, device: LogicalDevice) -> None:
        self._device = device
        self.kept: OrderedDict[Program, Pipeline] = OrderedDict()

    def get(self, program: Program) -> Pipeline:
        if program not in self.kept:
            self._make_room(1, ())
            self.kept[program] = create_pipeline(self._device, program)
        self.kept.move_to_end(program)
        return self.kept[program]

    def build_ahead(self, programs: Sequence[Program]) -> None:
        def attempt(program: Program) -> Pipeline | None:
            try:
                return create_pipeline(self._device, program)
            except WorkbenchError:
                return None

        missing = [each for each in dict.fromkeys(programs) if each not in self.kept]
        self._make_room(len(missing), set(programs))
        with ThreadPoolExecutor(cores()) as threads:
            for program, pipeline in zip(missing, threads.map(attempt, missing), strict=True):
                if pipeline is not None:
                    self.kept[program] = pipeline

    def _make_room(self, count: int, spared: Collection[Program]) -> None:
        excess = len(self.kept) + count - _KEPT
        if excess > 0:
            idle = [key for key, each in self.kept.items() if not each.users and key not in spared]
            for program in idle[:excess]:
                self.kept.pop(program).cleanup.close()

    def close(self) -> None:
        while self.kept:
            self.kept.popitem()[1].cleanup.close()
