// What a replay understands of the create-infos of the program's objects.
//
// Each function gives the name of a flag, a struct or a value that is set and not understood, or
// an empty string. So whatever a later Vulkan adds is refused until it is listed here.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "table.h"

// These say how a pipeline is to be created, and change nothing of what it does.
constexpr VkPipelineCreateFlags2 FLAGS_OF_CREATION =
    VK_PIPELINE_CREATE_ALLOW_DERIVATIVES_BIT | VK_PIPELINE_CREATE_DERIVATIVE_BIT |
    VK_PIPELINE_CREATE_FAIL_ON_PIPELINE_COMPILE_REQUIRED_BIT |
    VK_PIPELINE_CREATE_EARLY_RETURN_ON_FAILURE_BIT | VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR |
    VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR |
    VK_PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR;

std::string unknown_in(const VkImageCreateInfo& info);
std::string unknown_in(const VkImageViewCreateInfo& info);
std::string unknown_in(const VkBufferViewCreateInfo& info);
std::string unknown_in(const VkSamplerCreateInfo& info);
std::string unknown_in(const VkShaderCreateInfoEXT& info);

// A pipeline's flags can be passed on to a substitute, and its structs cannot.
std::string unknown_struct_in(const VkComputePipelineCreateInfo& info);
std::string unknown_flag_in(VkPipelineCreateFlags2 flags, VkPipelineShaderStageCreateFlags stage);

// These are generated. The flags' names are by the prefix that they share, and then by their bit.
extern const std::map<VkStructureType, const char*> struct_names;
extern const std::map<std::string, std::map<uint64_t, const char*>> flag_names;
// Adds the names of the features that a struct switches on, if it is a struct of features.
void list_features(VkStructureType type, const void* given, std::vector<std::string>& names);
