// The robust access that a program enables for a device or asks for one pipeline.
#pragma once

#include <vulkan/vulkan.h>

#include "json.h"

struct Robustness {
    // Each is 0 for none, 1 for robustBufferAccess or robustImageAccess, and 2 for their sequels.
    uint32_t storage_buffers = 0, uniform_buffers = 0, images = 0;
    // Whether the levels of buffers hold for cooperative matrices too.
    bool matrices = false;

    static Robustness enabled_by(const VkDeviceCreateInfo& info);
    void override_by(const VkPipelineRobustnessCreateInfo& info);
    bool guards_buffers() const { return storage_buffers || uniform_buffers; }
    Json note() const;
};
