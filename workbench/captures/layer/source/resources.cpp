// Following memory, buffers, images and samplers, and making them fit to be copied.
#include "create_infos.h"
#include "device.h"
#include "log.h"

namespace {

constexpr VkBufferUsageFlags SEEN_BY_DISPATCHES =
    VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
    VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
    VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;

// Makes the buffer a source of copies if a dispatch may see it. False if it is then none.
bool allow_copies(VkBufferCreateInfo& info, Log& copies) {
    constexpr auto WIDER = VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO;
    if (!in_chain<VkBufferUsageFlags2CreateInfo>(info.pNext, WIDER)) {
        if (info.usage & SEEN_BY_DISPATCHES) info.usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
        return info.usage & VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    }
    const void* chain = copy_chain(copies, info.pNext);
    if (copies.refused) return false;
    info.pNext = chain;
    auto& usage = const_cast<VkBufferUsageFlags2&>(
        in_chain<VkBufferUsageFlags2CreateInfo>(chain, WIDER)->usage);
    if (usage & SEEN_BY_DISPATCHES) usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    return usage & VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
}

bool allow_copies(VkImageCreateInfo& info, const Device& device) {
    VkFormatProperties format;
    device.format_properties(device.physical, info.format, &format);
    bool seen = info.usage & (VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT);
    bool possible = info.tiling == VK_IMAGE_TILING_OPTIMAL
                        ? format.optimalTilingFeatures & VK_FORMAT_FEATURE_TRANSFER_SRC_BIT
                        : info.tiling == VK_IMAGE_TILING_LINEAR &&
                              format.linearTilingFeatures & VK_FORMAT_FEATURE_TRANSFER_SRC_BIT;
    // An image that is shared with something else must be made just as that expects.
    bool shared = in_chain<void>(info.pNext, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO) ||
                  in_chain<void>(info.pNext, VK_STRUCTURE_TYPE_IMAGE_SWAPCHAIN_CREATE_INFO_KHR);
    if (seen && possible && !shared) info.usage |= VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    return info.usage & VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
}

template <class Handle, class Destroy>
void release_when_unused(shared_ptr<Object> object, Destroy destroy, VkDevice device, Handle handle,
                         Allocator allocator) {
    if (!object) return destroy(device, handle, allocator);
    auto callbacks = allocator ? std::optional(*allocator) : std::nullopt;
    object->release = [=] { destroy(device, handle, callbacks ? &*callbacks : nullptr); };
}

void bind(Device& device, VkBuffer handle, VkDeviceMemory memory, VkDeviceSize offset) {
    std::lock_guard lock(device.mutex);
    if (auto buffer = device.buffers.get(handle)) {
        buffer->memory = device.memories.get(memory);
        buffer->memory_offset = offset;
    }
}

}  // namespace

HOOK(keeping_data, VkResult, AllocateMemory, VkDevice handle, const VkMemoryAllocateInfo* info,
     Allocator allocator, VkDeviceMemory* made) {
    Device& device = device_of(handle);
    VkResult result = device.vk.AllocateMemory(handle, info, allocator, made);
    if (result != VK_SUCCESS) return result;
    device.allocated_bytes += info->allocationSize;
    auto memory = std::make_shared<Memory>();
    memory->imported =
        in_chain<void>(info->pNext, VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT);
    device.memories.put(*made, memory);
    return result;
}

HOOK(keeping_data, void, FreeMemory, VkDevice handle, VkDeviceMemory memory, Allocator allocator) {
    Device& device = device_of(handle);
    release_when_unused(device.memories.take(memory), device.vk.FreeMemory, handle, memory,
                        allocator);
}

// Always, since the counts of an indirect dispatch are copied too.
HOOK(always, VkResult, CreateBuffer, VkDevice handle, const VkBufferCreateInfo* given,
     Allocator allocator, VkBuffer* made) {
    Device& device = device_of(handle);
    VkBufferCreateInfo info = *given;
    Log copies;
    auto buffer = std::make_shared<Buffer>();
    buffer->copyable = allow_copies(info, copies);
    VkResult result = device.vk.CreateBuffer(handle, &info, allocator, made);
    if (result != VK_SUCCESS) return result;
    buffer->handle = *made;
    buffer->size = info.size;
    buffer->sparse = info.flags & VK_BUFFER_CREATE_SPARSE_BINDING_BIT;
    device.buffers.put(*made, buffer);
    return result;
}

HOOK(always, void, GetDeviceBufferMemoryRequirements, VkDevice handle,
     const VkDeviceBufferMemoryRequirements* given, VkMemoryRequirements2* needs) {
    VkBufferCreateInfo info = *given->pCreateInfo;
    Log copies;
    allow_copies(info, copies);
    VkDeviceBufferMemoryRequirements asked{given->sType, given->pNext, &info};
    device_of(handle).vk.GetDeviceBufferMemoryRequirements(handle, &asked, needs);
}

HOOK(always, void, DestroyBuffer, VkDevice handle, VkBuffer buffer, Allocator allocator) {
    Device& device = device_of(handle);
    release_when_unused(device.buffers.take(buffer), device.vk.DestroyBuffer, handle, buffer,
                        allocator);
}

HOOK(keeping_data, VkResult, BindBufferMemory, VkDevice handle, VkBuffer buffer,
     VkDeviceMemory memory, VkDeviceSize offset) {
    Device& device = device_of(handle);
    VkResult result = device.vk.BindBufferMemory(handle, buffer, memory, offset);
    if (result == VK_SUCCESS) bind(device, buffer, memory, offset);
    return result;
}

HOOK(keeping_data, VkResult, BindBufferMemory2, VkDevice handle, uint32_t count,
     const VkBindBufferMemoryInfo* infos) {
    Device& device = device_of(handle);
    VkResult result = device.vk.BindBufferMemory2(handle, count, infos);
    for (uint32_t i = 0; result == VK_SUCCESS && i < count; i++)
        bind(device, infos[i].buffer, infos[i].memory, infos[i].memoryOffset);
    return result;
}

HOOK(keeping_data, VkDeviceAddress, GetBufferDeviceAddress, VkDevice handle,
     const VkBufferDeviceAddressInfo* info) {
    Device& device = device_of(handle);
    VkDeviceAddress address = device.vk.GetBufferDeviceAddress(handle, info);
    if (auto buffer = device.buffers.get(info->buffer)) buffer->address = address;
    return address;
}

HOOK(keeping_data, VkResult, CreateBufferView, VkDevice handle, const VkBufferViewCreateInfo* info,
     Allocator allocator, VkBufferView* made) {
    Device& device = device_of(handle);
    VkResult result = device.vk.CreateBufferView(handle, info, allocator, made);
    BufferView view{device.buffers.get(info->buffer), *info, unknown_in(*info)};
    if (result == VK_SUCCESS) device.buffer_views.put(*made, std::make_shared<BufferView>(view));
    return result;
}

FORGET(keeping_data, BufferView, buffer_views)

HOOK(keeping_data, VkResult, CreateImage, VkDevice handle, const VkImageCreateInfo* given,
     Allocator allocator, VkImage* made) {
    Device& device = device_of(handle);
    VkImageCreateInfo info = *given;
    auto image = std::make_shared<Image>();
    image->copyable = allow_copies(info, device);
    VkResult result = device.vk.CreateImage(handle, &info, allocator, made);
    if (result != VK_SUCCESS) return result;
    image->handle = *made;
    image->info = *given;
    image->unknown = unknown_in(*given);
    device.images.put(*made, image);
    return result;
}

HOOK(keeping_data, void, GetDeviceImageMemoryRequirements, VkDevice handle,
     const VkDeviceImageMemoryRequirements* given, VkMemoryRequirements2* needs) {
    Device& device = device_of(handle);
    VkImageCreateInfo info = *given->pCreateInfo;
    allow_copies(info, device);
    VkDeviceImageMemoryRequirements asked{given->sType, given->pNext, &info, given->planeAspect};
    device.vk.GetDeviceImageMemoryRequirements(handle, &asked, needs);
}

FORGET(keeping_data, Image, images)

HOOK(keeping_data, VkResult, CreateImageView, VkDevice handle, const VkImageViewCreateInfo* given,
     Allocator allocator, VkImageView* made) {
    Device& device = device_of(handle);
    auto image = device.images.get(given->image);
    VkImageViewCreateInfo info = *given;
    // A framebuffer without images states each view's usage, so that must stay the program's.
    VkImageViewUsageCreateInfo usage{VK_STRUCTURE_TYPE_IMAGE_VIEW_USAGE_CREATE_INFO, info.pNext};
    constexpr auto ATTACHED = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
                              VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT |
                              VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT;
    if (image && image->info.usage & ATTACHED && device.has_imageless_framebuffers &&
        !in_chain<void>(info.pNext, usage.sType)) {
        usage.usage = image->info.usage;
        info.pNext = &usage;
    }
    VkResult result = device.vk.CreateImageView(handle, &info, allocator, made);
    ImageView view{image, *given, unknown_in(*given)};
    if (result == VK_SUCCESS) device.image_views.put(*made, std::make_shared<ImageView>(view));
    return result;
}

FORGET(keeping_data, ImageView, image_views)

HOOK(keeping_data, VkResult, CreateSampler, VkDevice handle, const VkSamplerCreateInfo* info,
     Allocator allocator, VkSampler* made) {
    Device& device = device_of(handle);
    VkResult result = device.vk.CreateSampler(handle, info, allocator, made);
    Sampler sampler{*info, unknown_in(*info)};
    if (result == VK_SUCCESS) device.samplers.put(*made, std::make_shared<Sampler>(sampler));
    return result;
}

FORGET(keeping_data, Sampler, samplers)
