// Changing descriptor sets, as both updates and push descriptors do.
#pragma once

#include "device.h"
#include "log.h"

void apply(Device& device, Set& set, const VkWriteDescriptorSet& write);

// The writes that a template stands for. They point into `copies`.
std::vector<VkWriteDescriptorSet> writes_of(const Template& pattern, const void* data, Log& copies);
