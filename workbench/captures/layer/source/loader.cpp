// The layer's place in the loader's chain: instances, devices, and who gets which call.
#include <unistd.h>
#include <vulkan/vk_layer.h>

#include <string_view>

#include "create_infos.h"
#include "device.h"
#include "log.h"

namespace {

struct Instance {
    VkInstance handle;
    uint32_t api_version;
    PFN_vkGetInstanceProcAddr next_proc;
    PFN_vkDestroyInstance destroy;
    PFN_vkGetPhysicalDeviceProperties properties;
    PFN_vkGetPhysicalDeviceMemoryProperties memory_properties;
    PFN_vkGetPhysicalDeviceQueueFamilyProperties families;
    PFN_vkGetPhysicalDeviceFormatProperties format_properties;
};

// Never destroyed, since a program may call Vulkan from its own destructors.
auto& instances = *new Objects<Instance>;
auto& devices = *new Objects<Device>;

struct Hook {
    When when;
    PFN_vkVoidFunction function;
};

std::map<std::string_view, Hook>& hooks() {
    static auto& all = *new std::map<std::string_view, Hook>;
    return all;
}

// All handles of one instance or device begin with the same pointer.
void* key_of(const void* handle) { return *static_cast<void* const*>(handle); }

template <class Info> Info* link_in(const void* next, VkStructureType type) {
    auto info = in_chain<Info>(next, type);
    while (info && info->function != VK_LAYER_LINK_INFO) info = in_chain<Info>(info->pNext, type);
    return const_cast<Info*>(info);
}

VkResult create_instance(const VkInstanceCreateInfo* info, Allocator allocator, VkInstance* made) {
    control()->instances++;
    auto link = link_in<VkLayerInstanceCreateInfo>(info->pNext,
                                                   VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    PFN_vkGetInstanceProcAddr next = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result =
        PFN_vkCreateInstance(next(nullptr, "vkCreateInstance"))(info, allocator, made);
    if (result != VK_SUCCESS) return result;
#define NEXT(Name) PFN_##Name(next(*made, #Name))
    uint32_t asked = info->pApplicationInfo ? info->pApplicationInfo->apiVersion : 0;
    Instance instance{*made,
                      std::max(asked, VK_API_VERSION_1_0),
                      next,
                      NEXT(vkDestroyInstance),
                      NEXT(vkGetPhysicalDeviceProperties),
                      NEXT(vkGetPhysicalDeviceMemoryProperties),
                      NEXT(vkGetPhysicalDeviceQueueFamilyProperties),
                      NEXT(vkGetPhysicalDeviceFormatProperties)};
    instances.put(key_of(*made), std::make_shared<Instance>(instance));
    return result;
}

void destroy_instance(VkInstance handle, Allocator allocator) {
    if (handle) instances.take(key_of(handle))->destroy(handle, allocator);
}

bool enables_imageless_framebuffers(const VkDeviceCreateInfo& info) {
    auto core = in_chain<VkPhysicalDeviceVulkan12Features>(
        info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    auto own = in_chain<VkPhysicalDeviceImagelessFramebufferFeatures>(
        info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_IMAGELESS_FRAMEBUFFER_FEATURES);
    return (core && core->imagelessFramebuffer) || (own && own->imagelessFramebuffer);
}

// The names of the extensions and features that the program switches on.
std::vector<std::string> enabled_by(const VkDeviceCreateInfo& info) {
    std::vector<std::string> names(info.ppEnabledExtensionNames,
                                   info.ppEnabledExtensionNames + info.enabledExtensionCount);
    VkPhysicalDeviceFeatures2 first{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                    const_cast<void*>(info.pNext)};
    if (info.pEnabledFeatures) first.features = *info.pEnabledFeatures;
    VkBaseInStructure header;
    for (const void* each = &first; each; each = header.pNext) {
        std::memcpy(&header, each, sizeof header);
        list_features(header.sType, each, names);
    }
    return names;
}

void describe(Device& device, const Instance& instance, const VkDeviceCreateInfo& info) {
    VkPhysicalDeviceProperties properties;
    instance.properties(device.physical, &properties);
    instance.memory_properties(device.physical, &device.memory_properties);
    uint32_t count, bits = 64;
    instance.families(device.physical, &count, nullptr);
    device.families.resize(count);
    instance.families(device.physical, &count, device.families.data());
    for (auto& each : device.families)
        if (each.timestampValidBits) bits = std::min(bits, each.timestampValidBits);
    device.format_properties = instance.format_properties;
    device.limits = properties.limits;
    device.is_cpu = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    Json note;
    note("name", properties.deviceName)("is_cpu", device.is_cpu)("process", getpid());
    note("vendor_id", properties.vendorID)("device_id", properties.deviceID);
    note("driver_version", properties.driverVersion);
    note("period_ns", properties.limits.timestampPeriod)("timestamp_bits", bits);
    uint32_t version = std::min(instance.api_version, properties.apiVersion);
    note("api_minor", VK_API_VERSION_MINOR(version))("enabled", enabled_by(info));
    device.journal.note("device", note);
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       Allocator allocator, VkDevice* made) {
    auto instance = instances.get(key_of(physical));
    auto link =
        link_in<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    VkLayerDeviceLink next = *link->u.pLayerInfo;
    link->u.pLayerInfo = next.pNext;
    auto create = next.pfnNextGetInstanceProcAddr(instance->handle, "vkCreateDevice");
    VkResult result = PFN_vkCreateDevice(create)(physical, info, allocator, made);
    if (result != VK_SUCCESS) return result;
    auto device = std::make_shared<Device>();
    device->handle = *made;
    device->physical = physical;
    device->next_proc = next.pfnNextGetDeviceProcAddr;
    device->robustness = Robustness::enabled_by(*info);
    device->has_imageless_framebuffers = enables_imageless_framebuffers(*info);
    for (const Function& each : functions) {
        auto slot = (PFN_vkVoidFunction*)((char*)&device->vk + each.offset_in_table);
        if (!*slot) *slot = device->next_proc(*made, each.spelling);
    }
    describe(*device, *instance, *info);
    devices.put(key_of(*made), device);
    return result;
}

HOOK(always, void, DestroyDevice, VkDevice handle, Allocator allocator) {
    if (!handle) return;
    void* key = key_of(handle);
    Device& device = device_of(handle);
    device.flights.close();
    for (auto each : device.retired_layouts) device.vk.DestroyPipelineLayout(handle, each, nullptr);
    device.slabs->close();
    device.journal.note("closed", Json());
    auto destroy = device.vk.DestroyDevice;
    devices.take(key);
    destroy(handle, allocator);
}

// The layer's own function of this name, if it has one.
PFN_vkVoidFunction own_function(std::string_view spelling) {
    for (const Function& each : functions) {
        if (each.spelling != spelling) continue;
        auto hook = hooks().find(each.name);
        bool needed =
            hook != hooks().end() && (hook->second.when == When::always || control()->keeps_data());
        return needed ? hook->second.function : each.twin;
    }
    return nullptr;
}

HOOK(always, PFN_vkVoidFunction, GetDeviceProcAddr, VkDevice handle, const char* name) {
    Device& device = device_of(handle);
    PFN_vkVoidFunction next = device.next_proc(handle, name), own = own_function(name);
    if (next && !own && std::string_view(name).substr(0, 5) == "vkCmd") {
        std::lock_guard lock(device.mutex);
        device.unknown_command = name;
        device.has_unknown_command = true;
    }
    return next && own ? own : next;
}

PFN_vkVoidFunction instance_proc(VkInstance handle, const char* spelling) {
    std::string_view name = spelling;
    if (name == "vkGetInstanceProcAddr") return PFN_vkVoidFunction(instance_proc);
    if (name == "vkCreateInstance") return PFN_vkVoidFunction(create_instance);
    if (name == "vkDestroyInstance") return PFN_vkVoidFunction(destroy_instance);
    if (name == "vkCreateDevice") return PFN_vkVoidFunction(create_device);
    auto instance = handle ? instances.get(key_of(handle)) : nullptr;
    PFN_vkVoidFunction next = instance ? instance->next_proc(handle, spelling) : nullptr;
    PFN_vkVoidFunction own = next ? own_function(name) : nullptr;
    return own ? own : next;
}

}  // namespace

Device& device_of(const void* handle) { return *devices.get(key_of(handle)); }

bool add_hook(const char* name, When when, PFN_vkVoidFunction hook) {
    return hooks().emplace(name, Hook{when, hook}).second;
}

extern "C" __attribute__((visibility("default"))) VkResult
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface* interface) {
    // A process that outlives its capture finds no spool. The loader then goes on without us.
    if (!control() || interface->loaderLayerInterfaceVersion < 2)
        return VK_ERROR_INITIALIZATION_FAILED;
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = instance_proc;
    interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = nullptr;
    return VK_SUCCESS;
}
