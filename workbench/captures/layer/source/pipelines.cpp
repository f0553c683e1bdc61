// Following shader modules, compute pipelines and shader objects, and the names of objects.
#include "pipelines.h"

#include "create_infos.h"

namespace {

shared_ptr<Module> module_of(const void* code, size_t nbytes) {
    auto module = std::make_shared<Module>();
    module->code.resize(nbytes / 4);
    __builtin_memcpy(module->code.data(), code, nbytes / 4 * 4);
    return module;
}

uint32_t push_bytes_of(uint32_t count, const VkPushConstantRange* ranges) {
    uint32_t end = 0;
    for (uint32_t i = 0; i < count; i++)
        if (ranges[i].stageFlags & VK_SHADER_STAGE_COMPUTE_BIT)
            end = std::max(end, ranges[i].offset + ranges[i].size);
    return end;
}

shared_ptr<Pipeline> pipeline_of(const char* entry, const VkSpecializationInfo* given,
                                 const void* chain) {
    auto pipeline = std::make_shared<Pipeline>();
    pipeline->entry = entry ? entry : "";
    for (uint32_t i = 0; given && i < given->mapEntryCount; i++) {
        const VkSpecializationMapEntry& each = given->pMapEntries[i];
        auto start = static_cast<const uint8_t*>(given->pData) + each.offset;
        pipeline->constants[each.constantID] = Bytes(start, start + each.size);
    }
    if (auto required = in_chain<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(
            chain, VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO))
        pipeline->subgroup_size = required->requiredSubgroupSize;
    return pipeline;
}

shared_ptr<Pipeline> pipeline_of(Device& device, const VkComputePipelineCreateInfo& info) {
    const VkPipelineShaderStageCreateInfo& stage = info.stage;
    auto pipeline = pipeline_of(stage.pName, stage.pSpecializationInfo, stage.pNext);
    auto inlined = in_chain<VkShaderModuleCreateInfo>(stage.pNext,
                                                      VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
    pipeline->module = device.modules.get(stage.module);
    if (!pipeline->module && inlined)
        pipeline->module = module_of(inlined->pCode, inlined->codeSize);
    if (!pipeline->module) pipeline->ordinal = ++device.pipelines_without_code;
    pipeline->layout = info.layout;
    if (auto layout = device.layouts.get(info.layout)) pipeline->push_bytes = layout->push_bytes;
    pipeline->stage_flags = stage.flags;
    auto wider = in_chain<VkPipelineCreateFlags2CreateInfo>(
        info.pNext, VK_STRUCTURE_TYPE_PIPELINE_CREATE_FLAGS_2_CREATE_INFO);
    pipeline->flags = wider ? wider->flags : info.flags;
    pipeline->has_wide_flags = wider;
    for (const void* chain : {info.pNext, stage.pNext})
        if (auto own = in_chain<VkPipelineRobustnessCreateInfo>(
                chain, VK_STRUCTURE_TYPE_PIPELINE_ROBUSTNESS_CREATE_INFO))
            pipeline->asked_robustness = *own;
    pipeline->robustness = device.robustness;
    if (pipeline->asked_robustness) pipeline->robustness.override_by(*pipeline->asked_robustness);
    pipeline->unknown_struct = unknown_struct_in(info);
    pipeline->unknown_flag = unknown_flag_in(pipeline->flags, stage.flags);
    return pipeline;
}

// Writes the pipeline to the journal, and gives what was written.
Json noted(Device& device, Pipeline& pipeline) {
    std::lock_guard lock(device.mutex);
    std::vector<Json> constants;
    for (auto& [id, value] : pipeline.constants)
        constants.push_back(Json()("id", id)("bytes", value));
    Json note;
    note("id", pipeline.id)("name", pipeline.name)("entry", pipeline.entry)("constants", constants);
    note("subgroup_size", pipeline.subgroup_size)("robust_access", pipeline.robustness.note());
    note("is_unoptimized", pipeline.is_unoptimized())("unknown", pipeline.unknown());
    note("push_bytes", pipeline.push_bytes)("stage_flags", pipeline.stage_flags);
    note("replaces", pipeline.replaces)("ordinal", pipeline.ordinal);
    note("journal", device.journal.number)("is_shader_object", !pipeline.handle);
    if (Module* module = pipeline.module.get()) {
        size_t nbytes = 4 * module->code.size();
        if (!module->written_at)
            module->written_at = device.journal.code(module->code.data(), nbytes);
        if (module->written_at) note("code_at", *module->written_at)("code_bytes", nbytes);
        note("module_name", module->name);
    }
    device.journal.note("pipeline", note);
    pipeline.is_introduced = true;
    return note;
}

void name(Device& device, VkObjectType type, uint64_t handle, const char* text) {
    std::lock_guard lock(device.mutex);
    shared_ptr<Pipeline> pipeline;
    if (type == VK_OBJECT_TYPE_PIPELINE) pipeline = device.pipelines.get(handle);
    if (type == VK_OBJECT_TYPE_SHADER_EXT) pipeline = device.shaders.get(handle);
    shared_ptr<Object> object = pipeline;
    if (type == VK_OBJECT_TYPE_SHADER_MODULE) object = device.modules.get(handle);
    if (type == VK_OBJECT_TYPE_BUFFER) object = device.buffers.get(handle);
    if (type == VK_OBJECT_TYPE_IMAGE) object = device.images.get(handle);
    if (object) object->name = text ? text : "";
    if (pipeline && pipeline->is_introduced) noted(device, *pipeline);
}

}  // namespace

void introduce(Device& device, Pipeline& pipeline) {
    std::call_once(pipeline.introduced, [&] {
        Json description = noted(device, pipeline);
        if (control()->swaps) swap(device, pipeline, description);
        if (pipeline.substitute) noted(device, *pipeline.substitute);
    });
}

HOOK(always, VkResult, CreateShaderModule, VkDevice handle, const VkShaderModuleCreateInfo* info,
     Allocator allocator, VkShaderModule* made) {
    Device& device = device_of(handle);
    VkResult result = device.vk.CreateShaderModule(handle, info, allocator, made);
    if (result == VK_SUCCESS) device.modules.put(*made, module_of(info->pCode, info->codeSize));
    return result;
}

FORGET(always, ShaderModule, modules)

HOOK(always, VkResult, CreatePipelineLayout, VkDevice handle,
     const VkPipelineLayoutCreateInfo* info, Allocator, VkPipelineLayout* made) {
    Device& device = device_of(handle);
    // It outlives the program's use of it, and so maybe the program's allocator.
    VkResult result = device.vk.CreatePipelineLayout(handle, info, nullptr, made);
    if (result != VK_SUCCESS) return result;
    auto layout = std::make_shared<Layout>();
    for (uint32_t i = 0; i < info->setLayoutCount; i++)
        layout->sets.push_back(device.set_layouts.get(info->pSetLayouts[i]));
    layout->push_bytes = push_bytes_of(info->pushConstantRangeCount, info->pPushConstantRanges);
    device.layouts.put(*made, layout);
    return result;
}

// A program may destroy a layout that a command buffer's log still needs.
HOOK(always, void, DestroyPipelineLayout, VkDevice handle, VkPipelineLayout layout, Allocator) {
    Device& device = device_of(handle);
    std::lock_guard lock(device.mutex);
    if (device.layouts.take(layout)) device.retired_layouts.push_back(layout);
}

HOOK(always, VkResult, CreateComputePipelines, VkDevice handle, VkPipelineCache cache,
     uint32_t count, const VkComputePipelineCreateInfo* infos, Allocator allocator,
     VkPipeline* made) {
    Device& device = device_of(handle);
    VkResult result =
        device.vk.CreateComputePipelines(handle, cache, count, infos, allocator, made);
    for (uint32_t i = 0; i < count; i++) {
        if (!made[i]) continue;
        auto pipeline = pipeline_of(device, infos[i]);
        pipeline->handle = made[i];
        device.pipelines.put(made[i], pipeline);
    }
    return result;
}

HOOK(always, void, DestroyPipeline, VkDevice handle, VkPipeline object, Allocator allocator) {
    Device& device = device_of(handle);
    auto pipeline = device.pipelines.take(object);
    if (pipeline && pipeline->substitute)
        device.vk.DestroyPipeline(handle, pipeline->substitute->handle, nullptr);
    device.vk.DestroyPipeline(handle, object, allocator);
}

HOOK(always, VkResult, CreateShadersEXT, VkDevice handle, uint32_t count,
     const VkShaderCreateInfoEXT* infos, Allocator allocator, VkShaderEXT* made) {
    Device& device = device_of(handle);
    VkResult result = device.vk.CreateShadersEXT(handle, count, infos, allocator, made);
    for (uint32_t i = 0; i < count; i++) {
        const VkShaderCreateInfoEXT& info = infos[i];
        if (!made[i] || info.stage != VK_SHADER_STAGE_COMPUTE_BIT) continue;
        auto shader = pipeline_of(info.pName, info.pSpecializationInfo, info.pNext);
        if (info.codeType == VK_SHADER_CODE_TYPE_SPIRV_EXT)
            shader->module = module_of(info.pCode, info.codeSize);
        else
            shader->ordinal = ++device.pipelines_without_code;
        if (info.flags & VK_SHADER_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT)
            shader->stage_flags |= VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
        if (info.flags & VK_SHADER_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT_EXT)
            shader->stage_flags |= VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT;
        shader->robustness = device.robustness;
        shader->unknown_flag = unknown_in(info);
        shader->push_bytes = push_bytes_of(info.pushConstantRangeCount, info.pPushConstantRanges);
        device.shaders.put(made[i], shader);
    }
    return result;
}

FORGET(always, ShaderEXT, shaders)

HOOK(always, VkResult, SetDebugUtilsObjectNameEXT, VkDevice handle,
     const VkDebugUtilsObjectNameInfoEXT* info) {
    Device& device = device_of(handle);
    name(device, info->objectType, info->objectHandle, info->pObjectName);
    return device.vk.SetDebugUtilsObjectNameEXT(handle, info);
}

// The older extension numbers these kinds of object alike.
HOOK(always, VkResult, DebugMarkerSetObjectNameEXT, VkDevice handle,
     const VkDebugMarkerObjectNameInfoEXT* info) {
    Device& device = device_of(handle);
    name(device, VkObjectType(info->objectType), info->object, info->pObjectName);
    return device.vk.DebugMarkerSetObjectNameEXT(handle, info);
}
