// Following what each descriptor set holds.
#include "descriptors.h"

namespace {

enum class Holds { image, buffer, texels, bytes, other };

Holds holds(VkDescriptorType type) {
    switch (type) {
        case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER:
        case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER:
        case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC:
        case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC:
            return Holds::buffer;
        case VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER:
        case VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER:
            return Holds::texels;
        case VK_DESCRIPTOR_TYPE_SAMPLER:
        case VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER:
        case VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE:
        case VK_DESCRIPTOR_TYPE_STORAGE_IMAGE:
        case VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT:
        case VK_DESCRIPTOR_TYPE_SAMPLE_WEIGHT_IMAGE_QCOM:
        case VK_DESCRIPTOR_TYPE_BLOCK_MATCH_IMAGE_QCOM:
            return Holds::image;
        case VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK:
            return Holds::bytes;
        default:
            return Holds::other;
    }
}

// A place in a set. An update that runs past a binding's end goes on in the next one.
class Cursor {
  public:
    Cursor(Set& set, uint32_t binding, uint32_t element)
        : set(set), at(set.layout->bindings.lower_bound(binding)), element(element) {}

    // False at the end of the set.
    bool settle() {
        for (; at != set.layout->bindings.end() && element >= at->second.count; ++at)
            element -= at->second.count;
        return at != set.layout->bindings.end();
    }
    void advance() { element++; }
    bool is_inline() const { return holds(at->second.type) == Holds::bytes; }
    Descriptor& descriptor() { return set.descriptors[{at->first, element}]; }
    uint8_t& byte() {
        Bytes& block = set.inline_blocks[at->first];
        block.resize(at->second.count);
        return block[element];
    }

  private:
    Set& set;
    std::map<uint32_t, SetLayout::Binding>::iterator at;
    uint32_t element;
};

Descriptor described(Device& device, const VkWriteDescriptorSet& write, uint32_t i) {
    Descriptor made{write.descriptorType};
    if (holds(made.type) == Holds::buffer) {
        made.buffer = device.buffers.get(write.pBufferInfo[i].buffer);
        made.offset = write.pBufferInfo[i].offset;
        made.range = write.pBufferInfo[i].range;
    } else if (holds(made.type) == Holds::image) {
        made.view = device.image_views.get(write.pImageInfo[i].imageView);
        made.layout = write.pImageInfo[i].imageLayout;
        made.sampler = device.samplers.get(write.pImageInfo[i].sampler);
    } else if (holds(made.type) == Holds::texels) {
        if (auto view = device.buffer_views.get(write.pTexelBufferView[i]))
            made = {made.type, view->buffer, view->info.offset, view->info.range, view};
    }
    return made;
}

void apply(Device& device, const VkCopyDescriptorSet& copy) {
    auto source = device.sets.get(copy.srcSet), target = device.sets.get(copy.dstSet);
    if (!source || !target) return;
    Cursor from(*source, copy.srcBinding, copy.srcArrayElement);
    Cursor to(*target, copy.dstBinding, copy.dstArrayElement);
    for (uint32_t i = 0; i < copy.descriptorCount && from.settle() && to.settle(); i++) {
        if (from.is_inline())
            to.byte() = from.byte();
        else
            to.descriptor() = from.descriptor();
        from.advance();
        to.advance();
    }
}

template <class T>
const T* gathered(const VkDescriptorUpdateTemplateEntry& entry, const void* data, Log& copies) {
    std::vector<T> items(entry.descriptorCount);
    for (size_t i = 0; i < items.size(); i++)
        std::memcpy(&items[i], (const char*)data + entry.offset + i * entry.stride, sizeof(T));
    return copies.copy(items.data(), items.size());
}

void forget_sets(Device& device, VkDescriptorPool pool) {
    auto sets = device.descriptor_pools.get(pool);
    if (!sets) return;
    for (VkDescriptorSet each : *sets) device.sets.take(each);
    sets->clear();
}

}  // namespace

void deepen(Log& log, VkWriteDescriptorSet& write) {
    Holds kind = holds(write.descriptorType);
    uint32_t count = write.descriptorCount;
    write.pNext = copy_chain(log, write.pNext);
    write.pImageInfo = log.copy(write.pImageInfo, kind == Holds::image ? count : 0);
    write.pBufferInfo = log.copy(write.pBufferInfo, kind == Holds::buffer ? count : 0);
    write.pTexelBufferView = log.copy(write.pTexelBufferView, kind == Holds::texels ? count : 0);
}

void apply(Device& device, Set& set, const VkWriteDescriptorSet& write) {
    auto block = in_chain<VkWriteDescriptorSetInlineUniformBlock>(
        write.pNext, VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_INLINE_UNIFORM_BLOCK);
    Cursor to(set, write.dstBinding, write.dstArrayElement);
    for (uint32_t i = 0; i < write.descriptorCount && to.settle(); i++, to.advance()) {
        if (to.is_inline() && block)
            to.byte() = static_cast<const uint8_t*>(block->pData)[i];
        else
            to.descriptor() = described(device, write, i);
    }
}

std::vector<VkWriteDescriptorSet> writes_of(const Template& pattern, const void* data,
                                            Log& copies) {
    std::vector<VkWriteDescriptorSet> writes;
    for (auto& entry : pattern.entries) {
        VkWriteDescriptorSet write{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET};
        write.dstBinding = entry.dstBinding;
        write.dstArrayElement = entry.dstArrayElement;
        write.descriptorCount = entry.descriptorCount;
        write.descriptorType = entry.descriptorType;
        VkWriteDescriptorSetInlineUniformBlock block{
            VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_INLINE_UNIFORM_BLOCK, nullptr,
            entry.descriptorCount, (const char*)data + entry.offset};
        switch (holds(entry.descriptorType)) {
            case Holds::image:
                write.pImageInfo = gathered<VkDescriptorImageInfo>(entry, data, copies);
                break;
            case Holds::buffer:
                write.pBufferInfo = gathered<VkDescriptorBufferInfo>(entry, data, copies);
                break;
            case Holds::texels:
                write.pTexelBufferView = gathered<VkBufferView>(entry, data, copies);
                break;
            case Holds::bytes:
                write.pNext = copy_chain(copies, &block);
                break;
            case Holds::other:
                copies.refuse("a template with an unknown kind of descriptor");
        }
        writes.push_back(write);
    }
    return writes;
}

HOOK(keeping_data, VkResult, CreateDescriptorSetLayout, VkDevice handle,
     const VkDescriptorSetLayoutCreateInfo* info, Allocator allocator,
     VkDescriptorSetLayout* made) {
    Device& device = device_of(handle);
    VkResult result = device.vk.CreateDescriptorSetLayout(handle, info, allocator, made);
    if (result != VK_SUCCESS) return result;
    auto flags = in_chain<VkDescriptorSetLayoutBindingFlagsCreateInfo>(
        info->pNext, VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO);
    auto layout = std::make_shared<SetLayout>();
    for (uint32_t i = 0; i < info->bindingCount; i++) {
        const VkDescriptorSetLayoutBinding& given = info->pBindings[i];
        SetLayout::Binding binding{given.descriptorType, given.descriptorCount};
        binding.partial = flags && flags->bindingCount &&
                          flags->pBindingFlags[i] & VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT;
        bool samples = given.descriptorType <= VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
        for (uint32_t n = 0; samples && given.pImmutableSamplers && n < binding.count; n++)
            binding.immutable.push_back(device.samplers.get(given.pImmutableSamplers[n]));
        layout->bindings[given.binding] = binding;
    }
    for (auto& [number, binding] : layout->bindings) {
        if (!binding.is_dynamic()) continue;
        binding.first_dynamic = layout->dynamic_count;
        layout->dynamic_count += binding.count;
    }
    device.set_layouts.put(*made, layout);
    return result;
}

FORGET(keeping_data, DescriptorSetLayout, set_layouts)

HOOK(keeping_data, VkResult, AllocateDescriptorSets, VkDevice handle,
     const VkDescriptorSetAllocateInfo* info, VkDescriptorSet* made) {
    Device& device = device_of(handle);
    VkResult result = device.vk.AllocateDescriptorSets(handle, info, made);
    if (result != VK_SUCCESS) return result;
    if (!device.descriptor_pools.get(info->descriptorPool))
        device.descriptor_pools.put(info->descriptorPool,
                                    std::make_shared<std::set<VkDescriptorSet>>());
    auto pool = device.descriptor_pools.get(info->descriptorPool);
    for (uint32_t i = 0; i < info->descriptorSetCount; i++) {
        pool->insert(made[i]);
        device.sets.put(made[i],
                        std::make_shared<Set>(Set{device.set_layouts.get(info->pSetLayouts[i])}));
    }
    return result;
}

HOOK(keeping_data, VkResult, FreeDescriptorSets, VkDevice handle, VkDescriptorPool pool,
     uint32_t count, const VkDescriptorSet* sets) {
    Device& device = device_of(handle);
    for (uint32_t i = 0; i < count; i++)
        if (device.sets.take(sets[i])) device.descriptor_pools.get(pool)->erase(sets[i]);
    return device.vk.FreeDescriptorSets(handle, pool, count, sets);
}

HOOK(keeping_data, VkResult, ResetDescriptorPool, VkDevice handle, VkDescriptorPool pool,
     VkDescriptorPoolResetFlags flags) {
    Device& device = device_of(handle);
    forget_sets(device, pool);
    return device.vk.ResetDescriptorPool(handle, pool, flags);
}

HOOK(keeping_data, void, DestroyDescriptorPool, VkDevice handle, VkDescriptorPool pool,
     Allocator allocator) {
    Device& device = device_of(handle);
    forget_sets(device, pool);
    device.descriptor_pools.take(pool);
    device.vk.DestroyDescriptorPool(handle, pool, allocator);
}

HOOK(keeping_data, void, UpdateDescriptorSets, VkDevice handle, uint32_t write_count,
     const VkWriteDescriptorSet* writes, uint32_t copy_count, const VkCopyDescriptorSet* copies) {
    Device& device = device_of(handle);
    device.vk.UpdateDescriptorSets(handle, write_count, writes, copy_count, copies);
    std::lock_guard lock(device.mutex);
    for (uint32_t i = 0; i < write_count; i++)
        if (auto set = device.sets.get(writes[i].dstSet)) apply(device, *set, writes[i]);
    for (uint32_t i = 0; i < copy_count; i++) apply(device, copies[i]);
}

// Always, since a log holds a pushed template as the writes that it stands for.
HOOK(always, VkResult, CreateDescriptorUpdateTemplate, VkDevice handle,
     const VkDescriptorUpdateTemplateCreateInfo* info, Allocator allocator,
     VkDescriptorUpdateTemplate* made) {
    Device& device = device_of(handle);
    VkResult result = device.vk.CreateDescriptorUpdateTemplate(handle, info, allocator, made);
    auto first = info->pDescriptorUpdateEntries;
    Template pattern{{first, first + info->descriptorUpdateEntryCount}, info->pipelineBindPoint};
    if (result == VK_SUCCESS) device.templates.put(*made, std::make_shared<Template>(pattern));
    return result;
}

FORGET(always, DescriptorUpdateTemplate, templates)

HOOK(keeping_data, void, UpdateDescriptorSetWithTemplate, VkDevice handle, VkDescriptorSet target,
     VkDescriptorUpdateTemplate pattern, const void* data) {
    Device& device = device_of(handle);
    device.vk.UpdateDescriptorSetWithTemplate(handle, target, pattern, data);
    Log copies;
    std::lock_guard lock(device.mutex);
    auto set = device.sets.get(target);
    for (auto& write : writes_of(*device.templates.get(pattern), data, copies))
        if (set) apply(device, *set, write);
}
