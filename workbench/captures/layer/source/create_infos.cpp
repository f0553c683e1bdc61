#include "create_infos.h"

#include <algorithm>

#include "device.h"

#define TYPE(name) VK_STRUCTURE_TYPE_##name

namespace {

// `known` are the structs that a replay honours, or that change nothing that a shader sees.
std::string unknown_struct(const void* chain, std::initializer_list<VkStructureType> known) {
    for (auto each = static_cast<const VkBaseInStructure*>(chain); each; each = each->pNext) {
        if (std::count(known.begin(), known.end(), each->sType)) continue;
        auto named = struct_names.find(each->sType);
        if (named != struct_names.end()) return named->second;
        return "a struct of the type " + std::to_string(each->sType);
    }
    return "";
}

std::string unknown_flag(const std::string& prefix, uint64_t flags, uint64_t known) {
    uint64_t others = flags & ~known;
    if (!others) return "";
    int lowest = __builtin_ctzll(others);
    auto& names = flag_names.at(prefix);
    auto named = names.find(1ull << lowest);
    if (named != names.end()) return named->second;
    return "bit " + std::to_string(lowest) + " of its flags";
}

std::string first_of(std::initializer_list<std::string> findings) {
    for (const std::string& each : findings)
        if (!each.empty()) return each;
    return "";
}

}  // namespace

std::string unknown_in(const VkImageCreateInfo& info) {
    if (info.tiling != VK_IMAGE_TILING_OPTIMAL && info.tiling != VK_IMAGE_TILING_LINEAR)
        return "a tiling that is neither optimal nor linear";
    // These only say which views may be made. The view itself is judged apart.
    constexpr uint64_t KNOWN =
        VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT | VK_IMAGE_CREATE_EXTENDED_USAGE_BIT |
        VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT | VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT |
        VK_IMAGE_CREATE_2D_VIEW_COMPATIBLE_BIT_EXT;
    return first_of({unknown_flag("VK_IMAGE_CREATE_", info.flags, KNOWN),
                     unknown_struct(info.pNext, {TYPE(IMAGE_FORMAT_LIST_CREATE_INFO),
                                                 TYPE(EXTERNAL_MEMORY_IMAGE_CREATE_INFO)})});
}

std::string unknown_in(const VkImageViewCreateInfo& info) {
    auto sliced = in_chain<VkImageViewSlicedCreateInfoEXT>(info.pNext,
                                                           TYPE(IMAGE_VIEW_SLICED_CREATE_INFO_EXT));
    if (sliced) return "VkImageViewSlicedCreateInfoEXT (a sliced 3D view)";
    return first_of({unknown_flag("VK_IMAGE_VIEW_CREATE_", info.flags, 0),
                     unknown_struct(info.pNext, {TYPE(IMAGE_VIEW_USAGE_CREATE_INFO)})});
}

std::string unknown_in(const VkBufferViewCreateInfo& info) {
    return first_of({unknown_flag("VK_BUFFER_VIEW_CREATE_", info.flags, 0),
                     unknown_struct(info.pNext, {TYPE(BUFFER_USAGE_FLAGS_2_CREATE_INFO)})});
}

std::string unknown_in(const VkSamplerCreateInfo& info) {
    auto reduction = in_chain<VkSamplerReductionModeCreateInfo>(
        info.pNext, TYPE(SAMPLER_REDUCTION_MODE_CREATE_INFO));
    if (reduction && reduction->reductionMode != VK_SAMPLER_REDUCTION_MODE_WEIGHTED_AVERAGE)
        return "a reduction mode";
    if (std::max(info.magFilter, info.minFilter) > VK_FILTER_LINEAR)
        return "a filter that is neither nearest nor linear";
    if (std::max({info.addressModeU, info.addressModeV, info.addressModeW}) >
        VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_BORDER)
        return "an extension's address mode, such as MIRROR_CLAMP_TO_EDGE";
    return first_of({unknown_flag("VK_SAMPLER_CREATE_", info.flags, 0),
                     unknown_struct(info.pNext, {TYPE(SAMPLER_REDUCTION_MODE_CREATE_INFO),
                                                 TYPE(DEBUG_UTILS_OBJECT_NAME_INFO_EXT)})});
}

std::string unknown_in(const VkShaderCreateInfoEXT& info) {
    constexpr uint64_t KNOWN = VK_SHADER_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT_EXT |
                               VK_SHADER_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT |
                               VK_SHADER_CREATE_DISPATCH_BASE_BIT_EXT;
    return first_of(
        {unknown_flag("VK_SHADER_CREATE_", info.flags, KNOWN),
         unknown_struct(info.pNext, {TYPE(PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO),
                                     TYPE(VALIDATION_FEATURES_EXT)})});
}

std::string unknown_struct_in(const VkComputePipelineCreateInfo& info) {
    return first_of(
        {unknown_struct(info.pNext, {TYPE(PIPELINE_CREATE_FLAGS_2_CREATE_INFO),
                                     TYPE(PIPELINE_ROBUSTNESS_CREATE_INFO),
                                     TYPE(PIPELINE_CREATION_FEEDBACK_CREATE_INFO)}),
         unknown_struct(info.stage.pNext,
                        {TYPE(SHADER_MODULE_CREATE_INFO), TYPE(PIPELINE_ROBUSTNESS_CREATE_INFO),
                         TYPE(PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO),
                         TYPE(PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT),
                         TYPE(SHADER_MODULE_VALIDATION_CACHE_CREATE_INFO_EXT),
                         TYPE(VALIDATION_FEATURES_EXT), TYPE(DEBUG_UTILS_OBJECT_NAME_INFO_EXT)})});
}

std::string unknown_flag_in(VkPipelineCreateFlags2 flags, VkPipelineShaderStageCreateFlags stage) {
    // A dispatch with descriptor buffers is refused when it is recorded.
    constexpr uint64_t KNOWN = FLAGS_OF_CREATION | VK_PIPELINE_CREATE_DISABLE_OPTIMIZATION_BIT |
                               VK_PIPELINE_CREATE_DISPATCH_BASE_BIT |
                               VK_PIPELINE_CREATE_NO_PROTECTED_ACCESS_BIT |
                               VK_PIPELINE_CREATE_DESCRIPTOR_BUFFER_BIT_EXT;
    constexpr uint64_t KNOWN_OF_STAGE =
        VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT |
        VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    return first_of({unknown_flag("VK_PIPELINE_CREATE_2_", flags, KNOWN),
                     unknown_flag("VK_PIPELINE_SHADER_STAGE_CREATE_", stage, KNOWN_OF_STAGE)});
}
