#include "robustness.h"

#include "device.h"

Robustness Robustness::enabled_by(const VkDeviceCreateInfo& info) {
    auto features = in_chain<VkPhysicalDeviceFeatures2>(
        info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
    const VkPhysicalDeviceFeatures* core = features ? &features->features : info.pEnabledFeatures;
    auto newer = in_chain<VkPhysicalDeviceVulkan13Features>(
        info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
    auto of_images = in_chain<VkPhysicalDeviceImageRobustnessFeatures>(
        info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_IMAGE_ROBUSTNESS_FEATURES);
    auto second = in_chain<VkPhysicalDeviceRobustness2FeaturesEXT>(
        info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT);
    auto of_matrices = in_chain<VkPhysicalDeviceCooperativeMatrixFeaturesKHR>(
        info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR);
    bool guards_images =
        (newer && newer->robustImageAccess) || (of_images && of_images->robustImageAccess);
    Robustness made;
    made.storage_buffers = made.uniform_buffers =
        second && second->robustBufferAccess2 ? 2 : core && core->robustBufferAccess;
    made.images = second && second->robustImageAccess2 ? 2 : guards_images;
    made.matrices = of_matrices && of_matrices->cooperativeMatrixRobustBufferAccess;
    return made;
}

void Robustness::override_by(const VkPipelineRobustnessCreateInfo& info) {
    // Both kinds of behaviour count alike: the device's default, disabled, and then the two levels.
    auto apply = [](uint32_t behavior, uint32_t& level) {
        if (behavior != VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DEVICE_DEFAULT)
            level = std::min(behavior - VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_DISABLED, 2u);
    };
    apply(info.storageBuffers, storage_buffers);
    apply(info.uniformBuffers, uniform_buffers);
    apply(info.images, images);
}

Json Robustness::note() const {
    Json made;
    made("storage_buffers", storage_buffers)("uniform_buffers", uniform_buffers);
    return made("images", images)("matrices", matrices);
}
