// Following command buffers from their allocation to their end, and the labels in them.
#include "recording.h"

namespace {

auto& recordings = *new Objects<Recording>;

void clear(Recording& recording) {
    recording.log.clear();
    recording.events.clear();
    recording.launches.clear();
    recording.stamps = nullptr;
    recording.pipeline = nullptr;
    recording.push.clear();
    recording.sets.clear();
    recording.conditional = recording.uses_descriptor_buffers = recording.ends_in_dispatch = false;
}

// A driver may rewrite a whole image to change its layout.
template <class Barrier>
void note_transitions(VkCommandBuffer commands, const Barrier* barriers, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (barriers[i].oldLayout != barriers[i].newLayout)
            recording_of(commands).ends_in_dispatch = false;
}

// No command may come between a suspended render pass and its resumption, which may be in the
// next command buffer. So the timestamps so far are copied before it begins.
void before_rendering(VkCommandBuffer commands, const VkRenderingInfo& info) {
    Recording& recording = recording_of(commands);
    if (!(info.flags & VK_RENDERING_SUSPENDING_BIT) || info.flags & VK_RENDERING_RESUMING_BIT)
        return;
    recording.note(Event::suspend);
    if (recording.stamps) recording.stamps->publish(commands);
}

}  // namespace

Recording& recording_of(VkCommandBuffer commands) { return *recordings.get(commands); }

HOOK(always, VkResult, CreateCommandPool, VkDevice handle, const VkCommandPoolCreateInfo* info,
     Allocator allocator, VkCommandPool* made) {
    Device& device = device_of(handle);
    VkResult result = device.vk.CreateCommandPool(handle, info, allocator, made);
    Pool pool{info->queueFamilyIndex, bool(info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT)};
    if (result == VK_SUCCESS) device.command_pools.put(*made, std::make_shared<Pool>(pool));
    return result;
}

HOOK(always, VkResult, ResetCommandPool, VkDevice handle, VkCommandPool pool,
     VkCommandPoolResetFlags flags) {
    Device& device = device_of(handle);
    for (VkCommandBuffer each : device.command_pools.get(pool)->buffers) clear(recording_of(each));
    return device.vk.ResetCommandPool(handle, pool, flags);
}

HOOK(always, void, DestroyCommandPool, VkDevice handle, VkCommandPool object, Allocator allocator) {
    Device& device = device_of(handle);
    if (auto pool = device.command_pools.take(object))
        for (VkCommandBuffer each : pool->buffers) recordings.take(each);
    device.vk.DestroyCommandPool(handle, object, allocator);
}

HOOK(always, VkResult, AllocateCommandBuffers, VkDevice handle,
     const VkCommandBufferAllocateInfo* info, VkCommandBuffer* made) {
    Device& device = device_of(handle);
    VkResult result = device.vk.AllocateCommandBuffers(handle, info, made);
    auto pool = device.command_pools.get(info->commandPool);
    bool secondary = info->level == VK_COMMAND_BUFFER_LEVEL_SECONDARY;
    for (uint32_t i = 0; result == VK_SUCCESS && i < info->commandBufferCount; i++) {
        pool->buffers.insert(made[i]);
        shared_ptr<Recording> recording(new Recording{device, device.vk, made[i], pool, secondary});
        recordings.put(made[i], recording);
    }
    return result;
}

HOOK(always, void, FreeCommandBuffers, VkDevice handle, VkCommandPool pool, uint32_t count,
     const VkCommandBuffer* buffers) {
    for (uint32_t i = 0; i < count; i++)
        if (auto recording = recordings.take(buffers[i]))
            recording->pool->buffers.erase(buffers[i]);
    device_of(handle).vk.FreeCommandBuffers(handle, pool, count, buffers);
}

HOOK(always, VkResult, BeginCommandBuffer, VkCommandBuffer commands,
     const VkCommandBufferBeginInfo* given) {
    Recording& recording = recording_of(commands);
    clear(recording);
    VkCommandBufferBeginInfo info = *given;
    recording.continues_render_pass =
        recording.is_secondary && info.flags & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT;
    if (recording.is_secondary) {
        auto inherited = in_chain<VkCommandBufferInheritanceConditionalRenderingInfoEXT>(
            info.pInheritanceInfo->pNext,
            VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_CONDITIONAL_RENDERING_INFO_EXT);
        recording.conditional = inherited && inherited->conditionalRenderingEnable;
    }
    // A twin of its primary executes it too, which would otherwise make the primary invalid.
    if (recording.continues_render_pass) info.flags |= VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
    return recording.vk.BeginCommandBuffer(commands, &info);
}

HOOK(always, VkResult, EndCommandBuffer, VkCommandBuffer commands) {
    Recording& recording = recording_of(commands);
    if (recording.stamps) recording.stamps->publish(commands);
    return recording.vk.EndCommandBuffer(commands);
}

HOOK(always, void, CmdExecuteCommands, VkCommandBuffer commands, uint32_t count,
     const VkCommandBuffer* secondaries) {
    Recording& recording = recording_of(commands);
    if (count == 0 || recording_of(secondaries[0]).continues_render_pass)
        return logged::CmdExecuteCommands(commands, count, secondaries);
    for (uint32_t i = 0; i < count; i++) {
        recording.note(Event::secondary);
        recording.events.back().executed = recordings.get(secondaries[i]);
    }
    recording.ends_in_dispatch = false;
    recording.vk.CmdExecuteCommands(commands, count, secondaries);
}

HOOK(always, void, CmdPipelineBarrier, VkCommandBuffer commands, VkPipelineStageFlags after,
     VkPipelineStageFlags before, VkDependencyFlags flags, uint32_t memory_count,
     const VkMemoryBarrier* memories, uint32_t buffer_count, const VkBufferMemoryBarrier* buffers,
     uint32_t image_count, const VkImageMemoryBarrier* images) {
    note_transitions(commands, images, image_count);
    logged::CmdPipelineBarrier(commands, after, before, flags, memory_count, memories, buffer_count,
                               buffers, image_count, images);
}

HOOK(always, void, CmdPipelineBarrier2, VkCommandBuffer commands, const VkDependencyInfo* info) {
    note_transitions(commands, info->pImageMemoryBarriers, info->imageMemoryBarrierCount);
    logged::CmdPipelineBarrier2(commands, info);
}

HOOK(always, void, CmdBeginRendering, VkCommandBuffer commands, const VkRenderingInfo* info) {
    before_rendering(commands, *info);
    logged::CmdBeginRendering(commands, info);
}

HOOK(always, void, CmdBeginDebugUtilsLabelEXT, VkCommandBuffer commands,
     const VkDebugUtilsLabelEXT* label) {
    recording_of(commands).note(Event::begin_label, label->pLabelName);
    logged::CmdBeginDebugUtilsLabelEXT(commands, label);
}

HOOK(always, void, CmdInsertDebugUtilsLabelEXT, VkCommandBuffer commands,
     const VkDebugUtilsLabelEXT* label) {
    recording_of(commands).note(Event::mark, label->pLabelName);
    logged::CmdInsertDebugUtilsLabelEXT(commands, label);
}

HOOK(always, void, CmdEndDebugUtilsLabelEXT, VkCommandBuffer commands) {
    recording_of(commands).note(Event::end_label);
    logged::CmdEndDebugUtilsLabelEXT(commands);
}

HOOK(always, void, CmdDebugMarkerBeginEXT, VkCommandBuffer commands,
     const VkDebugMarkerMarkerInfoEXT* marker) {
    recording_of(commands).note(Event::begin_label, marker->pMarkerName);
    logged::CmdDebugMarkerBeginEXT(commands, marker);
}

HOOK(always, void, CmdDebugMarkerEndEXT, VkCommandBuffer commands) {
    recording_of(commands).note(Event::end_label);
    logged::CmdDebugMarkerEndEXT(commands);
}
