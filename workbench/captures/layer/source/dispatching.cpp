// Following what is bound for compute, and recording each dispatch between two timestamps.
#include "descriptors.h"
#include "pipelines.h"
#include "recording.h"

namespace {

bool is_compute(VkPipelineBindPoint point) { return point == VK_PIPELINE_BIND_POINT_COMPUTE; }
bool is_compute(VkShaderStageFlags stages) { return stages & VK_SHADER_STAGE_COMPUTE_BIT; }

BoundSet& bound(Recording& recording, uint32_t index) {
    if (recording.sets.size() <= index) recording.sets.resize(index + 1);
    return recording.sets[index];
}

void bind_sets(VkCommandBuffer commands, uint32_t first, uint32_t count,
               const VkDescriptorSet* handles, const uint32_t* offsets) {
    Recording& recording = recording_of(commands);
    for (uint32_t i = 0; i < count; i++) {
        auto set = recording.device.sets.get(handles[i]);
        uint32_t dynamic = set ? set->layout->dynamic_count : 0;
        bound(recording, first + i) = {set, {offsets, offsets + dynamic}};
        offsets += dynamic;
    }
}

void push_sets(Recording& recording, VkPipelineLayout handle, uint32_t index, uint32_t count,
               const VkWriteDescriptorSet* writes) {
    auto layout = recording.device.layouts.get(handle);
    if (!control()->keeps_data() || !layout) return;
    // A new set each time, since earlier dispatches keep the one that they saw.
    auto set = std::make_shared<Set>(Set{layout->sets[index], {}, {}, true});
    BoundSet& place = bound(recording, index);
    if (place.set && place.set->is_pushed) set->descriptors = place.set->descriptors;
    for (uint32_t i = 0; i < count; i++) apply(recording.device, *set, writes[i]);
    place = {set};
}

void push_template(VkCommandBuffer commands, VkDescriptorUpdateTemplate handle,
                   VkPipelineLayout layout, uint32_t index, const void* data) {
    Recording& recording = recording_of(commands);
    auto pattern = recording.device.templates.get(handle);
    auto made = writes_of(*pattern, data, recording.log);
    const VkWriteDescriptorSet* writes = recording.log.copy(made.data(), made.size());
    uint32_t count = made.size();
    VkPipelineBindPoint point = pattern->bind_point;
    recording.log.add([=](const Table& vk, VkCommandBuffer commands) {
        vk.CmdPushDescriptorSet(commands, point, layout, index, count, writes);
    });
    if (is_compute(point)) push_sets(recording, layout, index, count, writes);
}

void push_constants(VkCommandBuffer commands, uint32_t offset, uint32_t size, const void* values) {
    Bytes& push = recording_of(commands).push;
    if (push.size() < offset + size) push.resize(offset + size);
    std::memcpy(&push[offset], values, size);
}

// Gives the launch the pipeline's substitute, and the groups that it needs; or says why not.
const char* substitute(Launch& launch, const VkPhysicalDeviceLimits& limits) {
    const Pipeline& own = *launch.pipeline;
    for (int axis = 0; axis < 3; axis++) {
        uint64_t up = own.scale_up[axis], down = own.scale_down[axis];
        bool whole = launch.base[axis] * up % down == 0 && launch.groups[axis] * up % down == 0;
        if (up != down && (launch.indirect || (launch.base[axis] && !whole)))
            return "its local size is another, which an indirect or base dispatch cannot follow";
        uint64_t end = uint64_t(launch.base[axis]) + launch.groups[axis];
        if ((end * up + down - 1) / down > limits.maxComputeWorkGroupCount[axis])
            return "it would need more workgroups than maxComputeWorkGroupCount";
    }
    for (int axis = 0; axis < 3; axis++) {
        uint64_t up = own.scale_up[axis], down = own.scale_down[axis];
        launch.base[axis] = launch.base[axis] * up / down;
        launch.groups[axis] = (launch.groups[axis] * up + down - 1) / down;
    }
    launch.replaced = launch.pipeline;
    launch.pipeline = own.substitute;
    return nullptr;
}

void dispatch(VkCommandBuffer commands, Launch launch) {
    Recording& recording = recording_of(commands);
    Device& device = recording.device;
    launch.pipeline = recording.pipeline ? recording.pipeline : device.unknown_pipeline;
    Pipeline& own = *launch.pipeline;
    introduce(device, own);
    std::memcpy(launch.asked_groups, launch.groups, sizeof launch.groups);
    const char* why_not = own.substitute ? substitute(launch, device.limits) : nullptr;
    if (why_not) device.journal.note("unswapped", Json()("id", own.id)("why", why_not));
    bool swapped = own.substitute && !why_not;
    if (recording.push.size() < own.push_bytes) recording.push.resize(own.push_bytes);
    auto pushed = reinterpret_cast<const char*>(recording.push.data());
    launch.push = {recording.log.copy(pushed, own.push_bytes), own.push_bytes};
    launch.sets = recording.sets;
    if (recording.conditional) launch.obstacle = "it is conditional, and may have been skipped";
    if (recording.uses_descriptor_buffers) launch.obstacle = "it uses descriptor buffers or heaps";
    constexpr auto COMPUTE = VK_PIPELINE_BIND_POINT_COMPUTE;
    if (swapped) logged::CmdBindPipeline(commands, COMPUTE, launch.pipeline->handle);
    if (!recording.stamps) {
        recording.stamps = recording.new_stamps();
        recording.events.reserve(Chunk::STAMPS);
        recording.launches.reserve(Chunk::STAMPS);
    }
    launch.follows_dispatch = recording.ends_in_dispatch && !device.has_unknown_command;
    launch.slot = record(recording, launch, *recording.stamps, commands, launch.follows_dispatch);
    recording.ends_in_dispatch = launch.slot.has_value();
    recording.note(Event::dispatch);
    recording.launches.push_back(std::move(launch));
    if (swapped) logged::CmdBindPipeline(commands, COMPUTE, own.handle);
}

}  // namespace

std::optional<uint32_t> record(const Recording& owner, const Launch& launch, Stamps& stamps,
                               VkCommandBuffer commands, bool follows_dispatch) {
    const Table& vk = owner.vk;
    // lavapipe compiles inside a pipeline's first dispatch, which is no part of a shader's time.
    bool primes = owner.device.is_cpu && !launch.pipeline->has_finished;
    if (primes) vk.CmdDispatch(commands, 0, 0, 0);
    // A stamp costs a GPU a microsecond or two, so one serves two dispatches where it can.
    auto slot = follows_dispatch && !primes && !launch.indirect ? stamps.last() : std::nullopt;
    if (!slot && !owner.pool->is_protected && stamps.make_room(commands)) {
        if (launch.indirect) stamps.copy_groups(commands, launch.indirect, launch.indirect_offset);
        slot = stamps.stamp(commands);
    }
    auto [x, y, z] = launch.groups;
    auto [base_x, base_y, base_z] = launch.base;
    if (launch.indirect)
        vk.CmdDispatchIndirect(commands, launch.indirect, launch.indirect_offset);
    else if (base_x || base_y || base_z)
        vk.CmdDispatchBase(commands, base_x, base_y, base_z, x, y, z);
    else
        vk.CmdDispatch(commands, x, y, z);
    if (slot) stamps.stamp(commands);
    return slot;
}

HOOK(always, void, CmdDispatch, VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    dispatch(commands, {nullptr, {0, 0, 0}, {x, y, z}});
}

HOOK(always, void, CmdDispatchBase, VkCommandBuffer commands, uint32_t base_x, uint32_t base_y,
     uint32_t base_z, uint32_t x, uint32_t y, uint32_t z) {
    dispatch(commands, {nullptr, {base_x, base_y, base_z}, {x, y, z}});
}

HOOK(always, void, CmdDispatchIndirect, VkCommandBuffer commands, VkBuffer counts,
     VkDeviceSize offset) {
    dispatch(commands, {nullptr, {}, {}, counts, offset});
}

HOOK(always, void, CmdExecuteGeneratedCommandsEXT, VkCommandBuffer commands, VkBool32 preprocessed,
     const VkGeneratedCommandsInfoEXT* info) {
    if (is_compute(info->shaderStages))
        device_of(commands).warn("The work of vkCmdExecuteGeneratedCommandsEXT is missing.");
    logged::CmdExecuteGeneratedCommandsEXT(commands, preprocessed, info);
}

HOOK(always, void, CmdBindPipeline, VkCommandBuffer commands, VkPipelineBindPoint point,
     VkPipeline pipeline) {
    Recording& recording = recording_of(commands);
    if (is_compute(point)) recording.pipeline = recording.device.pipelines.get(pipeline);
    logged::CmdBindPipeline(commands, point, pipeline);
}

HOOK(always, void, CmdBindShadersEXT, VkCommandBuffer commands, uint32_t count,
     const VkShaderStageFlagBits* stages, const VkShaderEXT* shaders) {
    Recording& recording = recording_of(commands);
    for (uint32_t i = 0; i < count; i++)
        if (stages[i] == VK_SHADER_STAGE_COMPUTE_BIT)
            recording.pipeline = shaders ? recording.device.shaders.get(shaders[i]) : nullptr;
    logged::CmdBindShadersEXT(commands, count, stages, shaders);
}

HOOK(keeping_data, void, CmdBindDescriptorSets, VkCommandBuffer commands, VkPipelineBindPoint point,
     VkPipelineLayout layout, uint32_t first, uint32_t count, const VkDescriptorSet* sets,
     uint32_t offset_count, const uint32_t* offsets) {
    if (is_compute(point)) bind_sets(commands, first, count, sets, offsets);
    logged::CmdBindDescriptorSets(commands, point, layout, first, count, sets, offset_count,
                                  offsets);
}

HOOK(keeping_data, void, CmdBindDescriptorSets2, VkCommandBuffer commands,
     const VkBindDescriptorSetsInfo* info) {
    if (is_compute(info->stageFlags))
        bind_sets(commands, info->firstSet, info->descriptorSetCount, info->pDescriptorSets,
                  info->pDynamicOffsets);
    logged::CmdBindDescriptorSets2(commands, info);
}

HOOK(keeping_data, void, CmdPushDescriptorSet, VkCommandBuffer commands, VkPipelineBindPoint point,
     VkPipelineLayout layout, uint32_t index, uint32_t count, const VkWriteDescriptorSet* writes) {
    if (is_compute(point)) push_sets(recording_of(commands), layout, index, count, writes);
    logged::CmdPushDescriptorSet(commands, point, layout, index, count, writes);
}

HOOK(keeping_data, void, CmdPushDescriptorSet2, VkCommandBuffer commands,
     const VkPushDescriptorSetInfo* info) {
    if (is_compute(info->stageFlags))
        push_sets(recording_of(commands), info->layout, info->set, info->descriptorWriteCount,
                  info->pDescriptorWrites);
    logged::CmdPushDescriptorSet2(commands, info);
}

HOOK(always, void, CmdPushDescriptorSetWithTemplate, VkCommandBuffer commands,
     VkDescriptorUpdateTemplate pattern, VkPipelineLayout layout, uint32_t index,
     const void* data) {
    push_template(commands, pattern, layout, index, data);
    device_of(commands).vk.CmdPushDescriptorSetWithTemplate(commands, pattern, layout, index, data);
}

HOOK(always, void, CmdPushDescriptorSetWithTemplate2, VkCommandBuffer commands,
     const VkPushDescriptorSetWithTemplateInfo* info) {
    push_template(commands, info->descriptorUpdateTemplate, info->layout, info->set, info->pData);
    if (!info->layout) recording_of(commands).log.refuse("a pushed template without a layout");
    device_of(commands).vk.CmdPushDescriptorSetWithTemplate2(commands, info);
}

HOOK(always, void, CmdPushConstants, VkCommandBuffer commands, VkPipelineLayout layout,
     VkShaderStageFlags stages, uint32_t offset, uint32_t size, const void* values) {
    if (is_compute(stages)) push_constants(commands, offset, size, values);
    logged::CmdPushConstants(commands, layout, stages, offset, size, values);
}

HOOK(always, void, CmdPushConstants2, VkCommandBuffer commands, const VkPushConstantsInfo* info) {
    if (is_compute(info->stageFlags))
        push_constants(commands, info->offset, info->size, info->pValues);
    logged::CmdPushConstants2(commands, info);
}

HOOK(keeping_data, void, CmdBeginConditionalRenderingEXT, VkCommandBuffer commands,
     const VkConditionalRenderingBeginInfoEXT* info) {
    recording_of(commands).conditional = true;
    logged::CmdBeginConditionalRenderingEXT(commands, info);
}

HOOK(keeping_data, void, CmdEndConditionalRenderingEXT, VkCommandBuffer commands) {
    recording_of(commands).conditional = false;
    logged::CmdEndConditionalRenderingEXT(commands);
}
