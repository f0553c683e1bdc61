// The least that a Vulkan compute program needs. Any failure ends the process.
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define S(name) VK_STRUCTURE_TYPE_##name
#define D(name) VK_DESCRIPTOR_TYPE_##name
#define COMPUTE VK_PIPELINE_BIND_POINT_COMPUTE
#define STAGE VK_SHADER_STAGE_COMPUTE_BIT
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EXT(name) ((PFN_##name)vkGetInstanceProcAddr(instance, #name))
#define OK(call)                                                         \
    do {                                                                 \
        VkResult result = call;                                          \
        if (result) fprintf(stderr, "%s: %d\n", #call, result), exit(9); \
    } while (0)

static VkInstance instance;
static VkPhysicalDevice physical;
static const char* shader_folder;

typedef struct {
    VkDevice device;
    VkQueue queue, second_queue;
    VkCommandPool commands;
    VkDescriptorPool descriptors;
} Gpu;

typedef struct {
    VkBuffer handle;
    VkDeviceMemory memory;
    VkDeviceSize size;
    void* data;
} Buffer;

typedef struct {
    VkImage handle;
    VkImageView view;
} Image;

typedef struct {
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkPipeline pipeline;
} Kernel;

// With MODEST set, the program has only Vulkan 1.2.
static int is_modest(void) { return getenv("MODEST") != NULL; }

static uint32_t setting(const char* name, uint32_t otherwise) {
    return getenv(name) ? atoi(getenv(name)) : otherwise;
}

static void start(void) {
    const char* extension = "VK_EXT_debug_utils";
    VkApplicationInfo application = {
        S(APPLICATION_INFO), .apiVersion = is_modest() ? VK_API_VERSION_1_2 : VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {S(INSTANCE_CREATE_INFO), .pApplicationInfo = &application,
                                 .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension};
    OK(vkCreateInstance(&info, NULL, &instance));
    uint32_t one = 1;
    vkEnumeratePhysicalDevices(instance, &one, &physical);
}

static Gpu with_own_pools(Gpu gpu) {
    VkCommandPoolCreateInfo commands = {S(COMMAND_POOL_CREATE_INFO),
                                        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    OK(vkCreateCommandPool(gpu.device, &commands, NULL, &gpu.commands));
    VkDescriptorPoolSize sizes[11] = {{D(INLINE_UNIFORM_BLOCK), 256}};
    for (int type = 0; type < 10; type++) sizes[type + 1] = (VkDescriptorPoolSize){type, 128};
    VkDescriptorPoolInlineUniformBlockCreateInfo blocks = {
        S(DESCRIPTOR_POOL_INLINE_UNIFORM_BLOCK_CREATE_INFO), NULL, 4};
    VkDescriptorPoolCreateInfo pool = {S(DESCRIPTOR_POOL_CREATE_INFO), &blocks, 0, 64, 11, sizes};
    OK(vkCreateDescriptorPool(gpu.device, &pool, NULL, &gpu.descriptors));
    return gpu;
}

// With two queues where the driver has them. It may have one more extension, with its features.
// ROBUST and ROBUST_IMAGES are its levels of robust access, from 0 to 2.
static Gpu open_gpu_with(const char* extension, void* features) {
    VkQueueFamilyProperties family;
    uint32_t one = 1;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &one, &family);
    float priorities[] = {1, 1};
    VkDeviceQueueCreateInfo queues = {S(DEVICE_QUEUE_CREATE_INFO),
                                      .queueCount = family.queueCount > 1 ? 2 : 1, priorities};
    uint32_t buffers = setting("ROBUST", 0), images = setting("ROBUST_IMAGES", 0);
    int has_second = buffers == 2 || images == 2;
    VkPhysicalDeviceRobustness2FeaturesEXT second = {S(PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT),
                                                     features, buffers == 2, images == 2};
    VkPhysicalDeviceVulkan13Features v13 = {S(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES),
                                            has_second ? &second : features,
                                            .robustImageAccess = images == 1,
                                            .inlineUniformBlock = 1,
                                            .subgroupSizeControl = 1,
                                            .computeFullSubgroups = 1,
                                            .synchronization2 = 1,
                                            .dynamicRendering = 1,
                                            .maintenance4 = 1};
    VkPhysicalDeviceVulkan12Features v12 = {
        S(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), is_modest() ? NULL : &v13,
        .descriptorBindingPartiallyBound = 1, .bufferDeviceAddress = 1};
    VkPhysicalDeviceFeatures core = {.robustBufferAccess = buffers > 0,
                                     .shaderInt64 = 1,
                                     .shaderStorageBufferArrayDynamicIndexing = 1};
    const char* extensions[] = {"VK_KHR_push_descriptor", NULL, NULL};
    uint32_t count = 1;
    if (extension) extensions[count++] = extension;
    if (has_second) extensions[count++] = "VK_EXT_robustness2";
    VkDeviceCreateInfo info = {
        S(DEVICE_CREATE_INFO), &v12, 0, 1, &queues, 0, NULL, count, extensions, &core};
    Gpu gpu;
    OK(vkCreateDevice(physical, &info, NULL, &gpu.device));
    vkGetDeviceQueue(gpu.device, 0, 0, &gpu.queue);
    vkGetDeviceQueue(gpu.device, 0, queues.queueCount - 1, &gpu.second_queue);
    return with_own_pools(gpu);
}

static Gpu open_gpu(void) { return open_gpu_with(NULL, NULL); }

static void name(Gpu* gpu, VkObjectType type, void* handle, const char* text) {
    VkDebugUtilsObjectNameInfoEXT info = {S(DEBUG_UTILS_OBJECT_NAME_INFO_EXT), NULL, type,
                                          (uint64_t)handle, text};
    if (text) OK(EXT(vkSetDebugUtilsObjectNameEXT)(gpu->device, &info));
}

static VkDeviceMemory allocate(Gpu* gpu, VkMemoryRequirements needs, VkMemoryPropertyFlags wish) {
    VkPhysicalDeviceMemoryProperties offer;
    vkGetPhysicalDeviceMemoryProperties(physical, &offer);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) ||
           (offer.memoryTypes[type].propertyFlags & wish) != wish)
        type++;
    VkMemoryAllocateFlagsInfo flags = {S(MEMORY_ALLOCATE_FLAGS_INFO), NULL,
                                       VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo info = {S(MEMORY_ALLOCATE_INFO), &flags, needs.size, type};
    VkDeviceMemory memory;
    OK(vkAllocateMemory(gpu->device, &info, NULL, &memory));
    return memory;
}

// It cannot be copied from, unless the layer allows that.
static Buffer unbound_buffer(Gpu* gpu, VkDeviceSize size) {
    VkBufferCreateInfo info = {
        S(BUFFER_CREATE_INFO), .size = size,
        VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
            VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
            VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
    Buffer made = {.size = size};
    OK(vkCreateBuffer(gpu->device, &info, NULL, &made.handle));
    return made;
}

static Buffer buffer_in(Gpu* gpu, VkDeviceSize size, VkMemoryPropertyFlags wish) {
    Buffer made = unbound_buffer(gpu, size);
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(gpu->device, made.handle, &needs);
    made.memory = allocate(gpu, needs, wish);
    OK(vkBindBufferMemory(gpu->device, made.handle, made.memory, 0));
    return made;
}

// Of the floats first, first + 1, and so on.
static Buffer floats(Gpu* gpu, uint32_t count, float first) {
    Buffer made = buffer_in(
        gpu, 4 * count, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    OK(vkMapMemory(gpu->device, made.memory, 0, VK_WHOLE_SIZE, 0, &made.data));
    for (uint32_t i = 0; i < count; i++) ((float*)made.data)[i] = first + i;
    return made;
}

static void destroy(Gpu* gpu, Buffer buffer) {
    vkDestroyBuffer(gpu->device, buffer.handle, NULL);
    vkFreeMemory(gpu->device, buffer.memory, NULL);
}

static VkDeviceAddress address_of(Gpu* gpu, Buffer buffer) {
    VkBufferDeviceAddressInfo info = {S(BUFFER_DEVICE_ADDRESS_INFO), NULL, buffer.handle};
    return vkGetBufferDeviceAddress(gpu->device, &info);
}

static void print_sum(const char* what, Buffer buffer) {
    double sum = 0;
    for (size_t i = 0; i < buffer.size / 4; i++) sum += ((float*)buffer.data)[i];
    printf("%s %.3f\n", what, sum);
    fflush(stdout);
}

static VkImageView view_of(Gpu* gpu, VkImage image, VkFormat format, uint32_t level,
                           uint32_t levels) {
    VkImageViewCreateInfo info = {
        S(IMAGE_VIEW_CREATE_INFO), NULL,   0,   image,
        VK_IMAGE_VIEW_TYPE_2D,     format, {0}, {VK_IMAGE_ASPECT_COLOR_BIT, level, levels, 0, 1}};
    VkImageView view;
    OK(vkCreateImageView(gpu->device, &info, NULL, &view));
    return view;
}

static VkImage bound_image(Gpu* gpu, const VkImageCreateInfo* info) {
    VkImage made;
    OK(vkCreateImage(gpu->device, info, NULL, &made));
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(gpu->device, made, &needs);
    OK(vkBindImageMemory(gpu->device, made, allocate(gpu, needs, 0), 0));
    return made;
}

static Image image(Gpu* gpu, VkFormat format, uint32_t levels, VkImageUsageFlags usage) {
    VkImageCreateInfo info = {
        S(IMAGE_CREATE_INFO),    NULL, 0, VK_IMAGE_TYPE_2D, format, {16, 8, 1}, levels, 1, 1,
        VK_IMAGE_TILING_OPTIMAL, usage};
    Image made = {bound_image(gpu, &info)};
    made.view = view_of(gpu, made.handle, format, 0, levels);
    return made;
}

static VkShaderModule module(Gpu* gpu, const char* file) {
    static _Thread_local uint32_t code[1 << 14];
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.spv", shader_folder, file);
    FILE* opened = fopen(path, "rb");
    if (!opened) perror(path), exit(9);
    VkShaderModuleCreateInfo info = {S(SHADER_MODULE_CREATE_INFO), NULL, 0,
                                     fread(code, 1, sizeof code, opened), code};
    fclose(opened);
    VkShaderModule made;
    OK(vkCreateShaderModule(gpu->device, &info, NULL, &made));
    return made;
}

typedef struct {
    const char *file, *name, *entry;
    uint32_t bindings;
    VkDescriptorType types[6];
    // Where these are 0, a binding has one descriptor, and the constants are 64 and 1.
    uint32_t counts[6], local_size, times, subgroup_size;
    VkDescriptorBindingFlags binding_flags[6];
    VkDescriptorSetLayoutCreateFlags flags;
    VkPipelineCreateFlags pipeline_flags;
    VkPipelineShaderStageCreateFlags stage_flags;
    const void* pipeline_chain;
} Recipe;

static Kernel kernel(Gpu* gpu, Recipe recipe) {
    Kernel made;
    VkDescriptorSetLayoutBinding bindings[6];
    for (uint32_t i = 0; i < recipe.bindings; i++)
        bindings[i] =
            (VkDescriptorSetLayoutBinding){i, recipe.types[i], recipe.counts[i] ?: 1, STAGE};
    VkDescriptorSetLayoutBindingFlagsCreateInfo flags = {
        S(DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO), NULL, recipe.bindings,
        recipe.binding_flags};
    VkDescriptorSetLayoutCreateInfo set = {S(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), &flags,
                                           recipe.flags, recipe.bindings, bindings};
    OK(vkCreateDescriptorSetLayout(gpu->device, &set, NULL, &made.set_layout));
    VkPushConstantRange range = {STAGE, 0, 32};
    VkPipelineLayoutCreateInfo layout = {
        S(PIPELINE_LAYOUT_CREATE_INFO), NULL, 0, 1, &made.set_layout, 1, &range};
    OK(vkCreatePipelineLayout(gpu->device, &layout, NULL, &made.layout));
    uint32_t values[] = {recipe.local_size ?: 64, recipe.times ?: 1};
    VkSpecializationMapEntry entries[] = {{0, 0, 4}, {1, 4, 4}};
    VkSpecializationInfo constants = {2, entries, sizeof values, values};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required = {
        S(PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO), NULL, recipe.subgroup_size};
    VkComputePipelineCreateInfo info = {
        S(COMPUTE_PIPELINE_CREATE_INFO),
        recipe.pipeline_chain,
        VK_PIPELINE_CREATE_DISPATCH_BASE_BIT | recipe.pipeline_flags,
        {S(PIPELINE_SHADER_STAGE_CREATE_INFO), recipe.subgroup_size ? &required : NULL,
         recipe.stage_flags, STAGE, module(gpu, recipe.file), recipe.entry ?: "main", &constants},
        made.layout};
    OK(vkCreateComputePipelines(gpu->device, NULL, 1, &info, NULL, &made.pipeline));
    vkDestroyShaderModule(gpu->device, info.stage.module, NULL);
    name(gpu, VK_OBJECT_TYPE_PIPELINE, made.pipeline, recipe.name);
    return made;
}

static VkDescriptorSet new_set(Gpu* gpu, Kernel kernel) {
    VkDescriptorSetAllocateInfo info = {S(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, gpu->descriptors, 1,
                                        &kernel.set_layout};
    VkDescriptorSet set;
    OK(vkAllocateDescriptorSets(gpu->device, &info, &set));
    return set;
}

static VkDescriptorBufferInfo whole(Buffer buffer) {
    return (VkDescriptorBufferInfo){buffer.handle, 0, VK_WHOLE_SIZE};
}

// `what` is of the kind that the type needs.
static void set_one(Gpu* gpu, VkDescriptorSet set, uint32_t binding, uint32_t element,
                    VkDescriptorType type, const void* what) {
    VkWriteDescriptorSet write = {
        S(WRITE_DESCRIPTOR_SET), NULL, set, binding, element, 1, type, what, what, what};
    vkUpdateDescriptorSets(gpu->device, 1, &write, 0, NULL);
}

static VkCommandBuffer begin_as(Gpu* gpu, VkCommandBufferLevel level,
                                VkCommandBufferUsageFlags flags) {
    VkCommandBufferAllocateInfo one = {S(COMMAND_BUFFER_ALLOCATE_INFO), NULL, gpu->commands, level,
                                       1};
    VkCommandBuffer commands;
    OK(vkAllocateCommandBuffers(gpu->device, &one, &commands));
    VkCommandBufferInheritanceInfo nothing = {S(COMMAND_BUFFER_INHERITANCE_INFO)};
    VkCommandBufferBeginInfo info = {S(COMMAND_BUFFER_BEGIN_INFO), NULL, flags, &nothing};
    OK(vkBeginCommandBuffer(commands, &info));
    return commands;
}

static VkCommandBuffer begin(Gpu* gpu) { return begin_as(gpu, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 0); }

static void barrier(VkCommandBuffer commands) {
    VkMemoryBarrier all = {S(MEMORY_BARRIER), NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                           VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &all, 0, NULL, 0, NULL);
}

static void change_layout(VkCommandBuffer commands, Image image, VkImageLayout from,
                          VkImageLayout to) {
    VkImageMemoryBarrier change = {S(IMAGE_MEMORY_BARRIER),
                                   NULL,
                                   VK_ACCESS_MEMORY_WRITE_BIT,
                                   VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
                                   from,
                                   to,
                                   VK_QUEUE_FAMILY_IGNORED,
                                   VK_QUEUE_FAMILY_IGNORED,
                                   image.handle,
                                   {VK_IMAGE_ASPECT_COLOR_BIT, 0, VK_REMAINING_MIP_LEVELS, 0, 1}};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1, &change);
}

static void use(VkCommandBuffer commands, Kernel kernel, VkDescriptorSet set) {
    vkCmdBindPipeline(commands, COMPUTE, kernel.pipeline);
    if (set) vkCmdBindDescriptorSets(commands, COMPUTE, kernel.layout, 0, 1, &set, 0, NULL);
}

static void end(VkCommandBuffer commands) {
    barrier(commands);
    OK(vkEndCommandBuffer(commands));
}

static void submit(VkQueue queue, VkCommandBuffer commands) {
    VkSubmitInfo info = {S(SUBMIT_INFO), .commandBufferCount = 1, &commands};
    OK(vkQueueSubmit(queue, 1, &info, NULL));
}

static void finish(Gpu* gpu, VkCommandBuffer commands) {
    end(commands);
    submit(gpu->queue, commands);
    OK(vkQueueWaitIdle(gpu->queue));
}
