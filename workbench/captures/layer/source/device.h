// An open device, and how a file of the layer takes over one of Vulkan's functions.
#pragma once

#include <set>

#include "choosing.h"
#include "flights.h"
#include "journal.h"
#include "objects.h"
#include "queue.h"
#include "stamps.h"

struct Device {
    VkDevice handle;
    VkPhysicalDevice physical;
    Table vk{};
    PFN_vkGetDeviceProcAddr next_proc;
    PFN_vkGetPhysicalDeviceFormatProperties format_properties;
    VkPhysicalDeviceLimits limits;
    VkPhysicalDeviceMemoryProperties memory_properties;
    std::vector<VkQueueFamilyProperties> families;
    bool is_cpu, has_imageless_framebuffers;
    Robustness robustness;
    Journal journal;
    std::atomic<uint32_t> readbacks{0}, pipelines_without_code{0};
    // Of the memory that the program and the layer have allocated, freed or not.
    std::atomic<uint64_t> allocated_bytes{0};
    std::atomic<bool> has_unknown_command{false};

    Objects<Memory> memories;
    Objects<Buffer> buffers;
    Objects<Image> images;
    Objects<BufferView> buffer_views;
    Objects<ImageView> image_views;
    Objects<Sampler> samplers;
    Objects<SetLayout> set_layouts;
    Objects<Set> sets;
    Objects<std::set<VkDescriptorSet>> descriptor_pools;
    Objects<Layout> layouts;
    Objects<Template> templates;
    Objects<Module> modules;
    Objects<Pipeline> pipelines, shaders;
    Objects<struct Pool> command_pools;
    // It stands for any that was made in a way that the layer does not follow.
    const shared_ptr<Pipeline> unknown_pipeline = std::make_shared<Pipeline>();

    // It guards the members below, the objects' names, and the contents of descriptor sets.
    std::recursive_timed_mutex mutex;
    std::map<VkQueue, Queue> queues;
    std::map<std::string, uint32_t> labels;
    Chooser chooser{*this};
    std::set<std::string> warnings;
    std::vector<VkPipelineLayout> retired_layouts;
    // A command of an extension that is newer than the layer, which no log would hold.
    std::string unknown_command;

    shared_ptr<Slabs> slabs = std::make_shared<Slabs>(*this);
    Flights flights{*this};

    Queue& queue(VkQueue handle) {
        return queues.try_emplace(handle, Queue{uint32_t(queues.size())}).first->second;
    }
    void warn(const std::string& text) {
        std::lock_guard lock(mutex);
        if (warnings.insert(text).second) journal.note("warning", Json()("text", text));
    }
};

// From a device, or one of its queues or command buffers.
Device& device_of(const void* handle);

template <class T> const T* in_chain(const void* next, VkStructureType type) {
    auto each = static_cast<const VkBaseInStructure*>(next);
    while (each && each->sType != type) each = each->pNext;
    return reinterpret_cast<const T*>(each);
}

// When a hook is needed.
enum class When { always, keeping_data };
bool add_hook(const char* name, When when, PFN_vkVoidFunction hook);

// Defines what the program gets for vk<Name> and its aliases.
#define HOOK(when, Result, Name, ...)                                                      \
    static Result Name(__VA_ARGS__);                                                       \
    static const bool added_##Name =                                                       \
        add_hook(#Name, When::when, (PFN_vkVoidFunction) static_cast<PFN_vk##Name>(Name)); \
    static Result Name(__VA_ARGS__)

using Allocator = const VkAllocationCallbacks*;

// Defines vkDestroy<Kind> for objects that need only be forgotten.
#define FORGET(when, Kind, table)                                                            \
    HOOK(when, void, Destroy##Kind, VkDevice handle, Vk##Kind object, Allocator allocator) { \
        Device& device = device_of(handle);                                                  \
        device.table.take(object);                                                           \
        device.vk.Destroy##Kind(handle, object, allocator);                                  \
    }
