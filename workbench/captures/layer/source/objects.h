// What the layer knows of the program's objects.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <shared_mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "json.h"
#include "robustness.h"
#include "table.h"

using std::shared_ptr;
using std::weak_ptr;
using Bytes = std::vector<uint8_t>;

// Objects by handle, for any thread.
template <class T> class Objects {
  public:
    template <class Handle> shared_ptr<T> get(Handle handle) const {
        std::shared_lock lock(mutex);
        auto found = items.find(uint64_t(handle));
        return found == items.end() ? nullptr : found->second;
    }
    template <class Handle> void put(Handle handle, shared_ptr<T> item) {
        std::unique_lock lock(mutex);
        items[uint64_t(handle)].swap(item);
    }
    template <class Handle> shared_ptr<T> take(Handle handle) {
        std::unique_lock lock(mutex);
        auto node = items.extract(uint64_t(handle));
        return node ? node.mapped() : nullptr;
    }
    std::vector<shared_ptr<T>> all() const {
        std::shared_lock lock(mutex);
        std::vector<shared_ptr<T>> found;
        for (auto& each : items) found.push_back(each.second);
        return found;
    }

  private:
    mutable std::shared_mutex mutex;
    std::unordered_map<uint64_t, shared_ptr<T>> items;
};

struct Object {
    inline static std::atomic<uint32_t> count{0};
    const uint32_t id = ++count;
    std::string name;
    // The program may destroy what its dispatch does not touch while the layer still copies it.
    // So the driver hears of that only when the last owner lets go.
    std::function<void()> release;
    ~Object() {
        if (release) release();
    }
};

struct Memory : Object {
    bool imported = false;
};

struct Buffer : Object {
    VkBuffer handle;
    VkDeviceSize size, memory_offset = 0;
    weak_ptr<Memory> memory;
    std::atomic<VkDeviceAddress> address{0};
    bool copyable, sparse;
};

// Here and below, `unknown` names what a replay does not understand of the create-info, if
// anything.
struct Image : Object {
    VkImage handle;
    VkImageCreateInfo info;
    std::string unknown;
    bool copyable;
};

struct ImageView {
    weak_ptr<Image> image;
    VkImageViewCreateInfo info;
    std::string unknown;
};

struct BufferView {
    weak_ptr<Buffer> buffer;
    VkBufferViewCreateInfo info;
    std::string unknown;
};

struct Sampler {
    VkSamplerCreateInfo info;
    std::string unknown;
};

struct Descriptor {
    VkDescriptorType type;
    weak_ptr<Buffer> buffer;
    VkDeviceSize offset, range;
    shared_ptr<BufferView> texels;
    weak_ptr<ImageView> view;
    VkImageLayout layout;
    shared_ptr<Sampler> sampler;

    bool can_store() const {
        return type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE ||
               type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER ||
               type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER ||
               type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
    }
    // The offset and the size of what it shows of its buffer, given its dynamic offset.
    std::pair<VkDeviceSize, VkDeviceSize> range_in(const Buffer& whole, VkDeviceSize shift) const {
        VkDeviceSize start = std::min(offset + shift, whole.size);
        return {start, std::min(range, whole.size - start)};
    }
};

struct SetLayout {
    struct Binding {
        VkDescriptorType type;
        uint32_t count, first_dynamic;
        bool partial;
        std::vector<shared_ptr<Sampler>> immutable;

        bool is_dynamic() const {
            return type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC ||
                   type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
        }
    };
    std::map<uint32_t, Binding> bindings;
    uint32_t dynamic_count = 0;
};

struct Set {
    shared_ptr<SetLayout> layout;
    // By binding and element.
    std::map<std::pair<uint32_t, uint32_t>, Descriptor> descriptors;
    std::map<uint32_t, Bytes> inline_blocks;
    bool is_pushed = false;
};

struct BoundSet {
    shared_ptr<Set> set;
    std::vector<uint32_t> dynamic_offsets;

    // A descriptor's dynamic offset, or 0.
    VkDeviceSize shift_of(const SetLayout::Binding& binding, uint32_t element) const {
        return binding.is_dynamic() ? dynamic_offsets[binding.first_dynamic + element] : 0;
    }
};

struct Layout {
    std::vector<shared_ptr<SetLayout>> sets;
    uint32_t push_bytes;
};

struct Template {
    std::vector<VkDescriptorUpdateTemplateEntry> entries;
    VkPipelineBindPoint bind_point;
};

struct Module : Object {
    std::vector<uint32_t> code;
    std::optional<uint64_t> written_at;
};

// What an entry point does with memory.
struct Usage {
    // For each set and binding that it uses, whether it may write there.
    std::map<std::pair<uint32_t, uint32_t>, bool> bindings;
    // Those whose array's length it reads; and whether it reads one of a binding that is not known.
    std::set<std::pair<uint32_t, uint32_t>> measured;
    bool measures_any = false;
    bool follows_addresses = false, reads_addresses_from_buffers = false;

    bool measures(std::pair<uint32_t, uint32_t> place) const {
        return measures_any || measured.count(place);
    }
};
Usage usage_of(const std::vector<uint32_t>& code, const std::string& entry);

// A compute pipeline, or a shader object.
struct Pipeline : Object {
    VkPipeline handle = VK_NULL_HANDLE;
    VkPipelineLayout layout = VK_NULL_HANDLE;
    shared_ptr<Module> module;
    std::string entry;
    std::map<uint32_t, Bytes> constants;
    uint32_t subgroup_size = 0, push_bytes = 0;
    // Pipelines without a module are told apart by the order of their creation, from 1.
    uint32_t ordinal = 0;
    VkPipelineShaderStageCreateFlags stage_flags = 0;
    VkPipelineCreateFlags2 flags = 0;
    // Whether they came in a VkPipelineCreateFlags2CreateInfo.
    bool has_wide_flags = false;
    // What the program asked for this pipeline, and what follows from that and the device's own.
    std::optional<VkPipelineRobustnessCreateInfo> asked_robustness;
    Robustness robustness;
    std::string unknown_struct, unknown_flag;

    const std::string& unknown() const {
        return unknown_struct.empty() ? unknown_flag : unknown_struct;
    }
    bool is_unoptimized() const { return flags & VK_PIPELINE_CREATE_DISABLE_OPTIMIZATION_BIT; }

    std::once_flag introduced;
    std::atomic<bool> is_introduced{false}, has_finished{false};
    struct Tally* tally = nullptr;
    // Filled in by `usage_in`.
    std::optional<Usage> usage;

    // What runs in its place, and what its group counts are then multiplied and divided by.
    shared_ptr<Pipeline> substitute;
    uint32_t scale_up[3], scale_down[3];
    uint32_t replaces = 0;
};
