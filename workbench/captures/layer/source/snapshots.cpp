#include "snapshots.h"

#include <algorithm>

#include "bindings.h"
#include "recording.h"

namespace {

// Thrown inside the constructor, with the rest of a sentence that begins "cannot be replayed:".
using Refusal = std::string;

std::string amount_of(uint64_t nbytes) {
    if (nbytes < 1 << 20) return std::to_string(nbytes) + " bytes";
    return std::to_string((nbytes + (1 << 20) - 1) >> 20) + " MiB";
}

const Format& format_of(VkFormat format) {
    auto found = color_formats.find(format);
    if (found == color_formats.end()) throw Refusal("it has a depth, compressed or video format");
    return found->second;
}

void refuse_unknown(const char* object, const std::string& unknown) {
    if (unknown.empty()) return;
    throw Refusal(object + (" was made with " + unknown) +
                  ", which the workbench does not support");
}

Json described(const Sampler& sampler) {
    refuse_unknown("one of its samplers", sampler.unknown);
    const VkSamplerCreateInfo& info = sampler.info;
    Json note;
#define FIELD(name) note(#name, info.name)
    FIELD(magFilter), FIELD(minFilter), FIELD(mipmapMode), FIELD(addressModeU), FIELD(addressModeV);
    FIELD(addressModeW), FIELD(mipLodBias), FIELD(anisotropyEnable), FIELD(maxAnisotropy);
    FIELD(compareEnable), FIELD(compareOp), FIELD(minLod), FIELD(maxLod), FIELD(borderColor);
    FIELD(unnormalizedCoordinates);
    return note;
}

bool is_swizzled(const VkComponentMapping& mapping) {
    uint32_t own = VK_COMPONENT_SWIZZLE_R;
    for (uint32_t each : {mapping.r, mapping.g, mapping.b, mapping.a})
        if (each != own++ && each != VK_COMPONENT_SWIZZLE_IDENTITY) return true;
    return false;
}

bool is_pushed(const Buffer& buffer, std::string_view push) {
    for (size_t at = 0; at + 8 <= push.size(); at += 4) {
        uint64_t value;
        std::memcpy(&value, &push[at], 8);
        if (value - buffer.address <= buffer.size) return true;
    }
    return false;
}

}  // namespace

Snapshot::Snapshot(Device& device, const Launch& launch) : device(device) {
    try {
        const Pipeline& pipeline = *launch.pipeline;
        if (!pipeline.module) throw Refusal("the program gave the driver no SPIR-V for it");
        if (launch.obstacle) throw Refusal(launch.obstacle);
        refuse_unknown("its pipeline", pipeline.unknown());
        const Usage& usage = usage_in(launch);
        for (auto& [place, written] : usage.bindings) {
            bool is_bound = place.first < launch.sets.size() && launch.sets[place.first].set;
            if (!is_bound) throw Refusal("it has no descriptor set " + std::to_string(place.first));
            add_binding(launch.sets[place.first], place.first, place.second, written);
        }
        asked_groups.assign(launch.asked_groups, launch.asked_groups + 3);
        follows_addresses = usage.follows_addresses;
        if (follows_addresses) add_addressable(launch, usage);
        allocate();
    } catch (const Refusal& why) {
        refusal = why;
        pieces.clear();
    }
}

void Snapshot::add_binding(const BoundSet& bound, uint32_t set, uint32_t binding, bool written) {
    auto declared = bound.set->layout->bindings.find(binding);
    if (declared == bound.set->layout->bindings.end()) return;
    const SetLayout::Binding& layout = declared->second;
    auto place = [&](uint32_t element, VkDescriptorType type) {
        return Json()("set", set)("binding", binding)("element", element)("type", type);
    };
    if (auto block = bound.set->inline_blocks.find(binding);
        block != bound.set->inline_blocks.end())
        return bindings.push_back(place(0, layout.type)("inline", block->second));
    std::map<uint32_t, Descriptor> held;
    for (uint32_t i = 0; layout.type == VK_DESCRIPTOR_TYPE_SAMPLER && i < layout.immutable.size();
         i++)
        held[i] = {layout.type};
    const auto& all = bound.set->descriptors;
    for (auto at = all.lower_bound({binding, 0}); at != all.lower_bound({binding + 1, 0}); ++at)
        held[at->first.second] = at->second;
    for (auto& [element, descriptor] : held) {
        VkDescriptorType type = descriptor.type;
        Json note = place(element, type);
        if (type <= VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER) {
            auto sampler =
                layout.immutable.empty() ? descriptor.sampler : layout.immutable[element];
            if (!sampler) continue;
            note("sampler", described(*sampler));
        }
        bool stores = descriptor.can_store();
        // Only the images that a dispatch really reads need be in the layout that is stated.
        if (layout.partial && !descriptor.view.expired())
            throw Refusal("it has a partially bound array of images, whose layouts are unknown");
        VkDeviceSize shift = bound.shift_of(layout, element);
        if (type == VK_DESCRIPTOR_TYPE_SAMPLER ||
            add_buffer(note, descriptor, shift, written && stores) ||
            add_image(note, descriptor, written && stores))
            bindings.push_back(note("partial", layout.partial));
    }
}

bool Snapshot::add_buffer(Json& note, const Descriptor& descriptor, VkDeviceSize shift,
                          bool written) {
    Held held(descriptor.buffer.lock());
    if (!held.is_usable()) return false;
    auto [offset, size] = descriptor.range_in(*held.buffer, shift);
    if (!size) return false;
    note("window", add_range(held, offset, size, written));
    if (const BufferView* view = descriptor.texels.get()) {
        refuse_unknown("one of its buffer views", view->unknown);
        note("texel_format", format_of(view->info.format).name);
    }
    return true;
}

// Gives where the range lies in its memory, since two buffers may share that.
Json Snapshot::add_range(const Held& held, VkDeviceSize offset, VkDeviceSize size, bool written) {
    const auto& [buffer, memory] = held;
    if (!buffer->copyable || buffer->sparse)
        throw Refusal("one of its buffers is sparse, or cannot be copied");
    Json note;
    note("memory", memory->id)("start", buffer->memory_offset + offset)("size", size);
    note("name", buffer->name);
    for (Piece& each : pieces) {
        bool covers = each.offset <= offset && offset + size <= each.offset + each.size;
        if (each.buffer == buffer && covers && (each.written || !written)) return note;
    }
    Piece piece{buffer, memory, offset, size};
    piece.written = written;
    piece.note("window", note);
    pieces.push_back(std::move(piece));
    return note;
}

bool Snapshot::add_image(Json& note, const Descriptor& descriptor, bool written) {
    auto view = descriptor.view.lock();
    if (!view) return false;
    auto image = view->image.lock();
    if (!image || !image->copyable)
        throw Refusal("one of its images cannot be copied, as a swapchain's cannot");
    refuse_unknown("one of its images", image->unknown);
    refuse_unknown("one of its image views", view->unknown);
    const VkImageCreateInfo& info = image->info;
    uint32_t texel = format_of(info.format).texel_bytes;
    if (info.samples != VK_SAMPLE_COUNT_1_BIT) throw Refusal("one of its images is multisampled");
    if (is_swizzled(view->info.components)) throw Refusal("one of its image views is swizzled");
    if ((info.imageType == VK_IMAGE_TYPE_3D) != (view->info.viewType == VK_IMAGE_VIEW_TYPE_3D))
        throw Refusal("it sees a 3D image through a 2D view");
    Piece piece;
    piece.image = image;
    piece.layout = descriptor.layout;
    piece.written = written;
    VkImageSubresourceRange& range = piece.range = view->info.subresourceRange;
    range.levelCount = std::min(range.levelCount, info.mipLevels - range.baseMipLevel);
    range.layerCount = std::min(range.layerCount, info.arrayLayers - range.baseArrayLayer);
    for (uint32_t level = range.baseMipLevel; level < range.baseMipLevel + range.levelCount;
         level++) {
        auto side = [&](uint32_t whole) { return std::max(whole >> level, 1u); };
        VkExtent3D extent{side(info.extent.width), side(info.extent.height),
                          side(info.extent.depth)};
        piece.size = (piece.size + 3) / 4 * 4;
        if (piece.size % texel) throw Refusal("it has mipmaps of a format with three channels");
        piece.levels.push_back({piece.size,
                                0,
                                0,
                                {range.aspectMask, level, range.baseArrayLayer, range.layerCount},
                                {},
                                extent});
        piece.size +=
            VkDeviceSize(texel) * extent.width * extent.height * extent.depth * range.layerCount;
    }
    auto [width, height, depth] = piece.levels[0].imageExtent;
    Json shown;
    shown("id", image->id)("name", image->name)("view", view->info.viewType);
    shown("format", format_of(view->info.format).name)("extent", std::vector{width, height, depth});
    shown("first_level", range.baseMipLevel)("levels", range.levelCount);
    shown("first_layer", range.baseArrayLayer)("layers", range.layerCount);
    shown("is_linear", info.tiling == VK_IMAGE_TILING_LINEAR);
    note("image", shown);
    piece.note("image", shown);
    pieces.push_back(std::move(piece));
    return true;
}

// Which buffers an address in memory leads to is known only afterwards. So if the shader may read
// addresses from memory, all buffers that have one are copied, as far as the limits allow.
void Snapshot::add_addressable(const Launch& launch, const Usage& usage) {
    std::vector<Held> others;
    auto list = [&](const Held& held, bool kept) {
        Json note;
        note("address", held.buffer->address.load())("size", held.buffer->size);
        if (kept) note("window", add_range(held, 0, held.buffer->size, true));
        addressable.push_back(note);
    };
    for (auto& buffer : device.buffers.all()) {
        Held each(buffer);
        if (!buffer->address || !each.is_usable()) continue;
        if (is_pushed(*buffer, launch.push))
            list(each, true);
        else
            others.push_back(each);
    }
    bool guesses = usage.reads_addresses_from_buffers || addressable.empty();
    std::sort(others.begin(), others.end(),
              [](auto& a, auto& b) { return a.buffer->size < b.buffer->size; });
    const Control& limits = *control();
    uint64_t spent = std::min(limits.data_bytes.load(), limits.max_total_bytes);
    uint64_t room = std::min(limits.max_dispatch_bytes, limits.max_total_bytes - spent);
    uint64_t needed = total_bytes();
    for (auto& each : others) {
        // The program may unmap imported memory as soon as it has freed it.
        bool safe = each.buffer->copyable && !each.buffer->sparse && !each.memory->imported;
        needed += 2 * each.buffer->size;
        list(each, guesses && safe && needed <= room);
    }
}

uint64_t Snapshot::total_bytes() const {
    uint64_t total = 0;
    for (const Piece& each : pieces) total += each.size * (1 + each.written);
    return total;
}

void Snapshot::allocate() {
    Control& limits = *control();
    uint64_t total = total_bytes();
    if (total > limits.max_dispatch_bytes)
        throw Refusal("its " + amount_of(total) + " of data are more than max_dispatch_mb");
    // lavapipe keeps all of a device's memory in one file, to which that limit applies too.
    if (is_past_limit(total + (device.is_cpu ? device.allocated_bytes.load() : 0)))
        throw Refusal("the limit on a file's size (ulimit -f) leaves no room on the disk for its " +
                      amount_of(total) + " of data");
    // The rest of the device's allocations are the program's.
    if (device.readbacks + 2 * pieces.size() > device.limits.maxMemoryAllocationCount / 2)
        throw Refusal("the device allows too few allocations to copy so much at once");
    if ((limits.data_bytes += total) > limits.max_total_bytes) {
        limits.data_bytes -= total;
        throw Refusal("its " + amount_of(total) +
                      " of data would take the capture past max_total_mb");
    }
    for (Piece& piece : pieces) {
        for (int after = 0; after <= piece.written; after++) {
            piece.copies[after] = std::make_unique<Readback>(device, piece.size);
            if (piece.copies[after]->mapped) continue;
            limits.data_bytes -= total;
            throw Refusal("there was no memory for a copy of its " + amount_of(total) + " of data");
        }
    }
}

void Snapshot::record(VkCommandBuffer commands, bool after) const {
    if (!refusal.empty()) return;
    full_barrier(device.vk, commands);
    for (const Piece& piece : pieces) {
        if (!piece.copies[after]) continue;
        VkBuffer to = piece.copies[after]->buffer;
        VkBufferCopy region{piece.offset, 0, piece.size};
        if (piece.image)
            record_image(commands, piece, to);
        else
            device.vk.CmdCopyBuffer(commands, piece.buffer->handle, to, 1, &region);
    }
    full_barrier(device.vk, commands);
}

void Snapshot::record_image(VkCommandBuffer commands, const Piece& piece, VkBuffer to) const {
    bool general = piece.layout == VK_IMAGE_LAYOUT_GENERAL;
    VkImageLayout source = general ? piece.layout : VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    auto change_layout = [&](VkImageLayout from, VkImageLayout into) {
        VkImageMemoryBarrier barrier{VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                     nullptr,
                                     VK_ACCESS_MEMORY_WRITE_BIT,
                                     VK_ACCESS_MEMORY_READ_BIT,
                                     from,
                                     into,
                                     VK_QUEUE_FAMILY_IGNORED,
                                     VK_QUEUE_FAMILY_IGNORED,
                                     piece.image->handle,
                                     piece.range};
        constexpr auto ALL = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
        if (from != into)
            device.vk.CmdPipelineBarrier(commands, ALL, ALL, 0, 0, nullptr, 0, nullptr, 1,
                                         &barrier);
    };
    change_layout(piece.layout, source);
    device.vk.CmdCopyImageToBuffer(commands, piece.image->handle, source, to, piece.levels.size(),
                                   piece.levels.data());
    change_layout(source, piece.layout);
}

void Snapshot::write(uint64_t index) const {
    if (!refusal.empty())
        return device.journal.note("refusal", Json()("index", index)("why", refusal));
    std::vector<Json> notes;
    std::vector<std::string_view> copies;
    uint64_t end = 0;
    for (const Piece& piece : pieces) {
        Json note = piece.note;
        note("size", piece.size);
        for (int after = 0; after <= piece.written; after++) {
            note(after ? "after" : "before", end);
            copies.emplace_back((const char*)piece.copies[after]->mapped, piece.size);
            end += piece.size;
        }
        notes.push_back(note);
    }
    if (int error = write_data(index, copies))
        return device.journal.note("unwritten", Json()("index", index)("error", error));
    Json data;
    data("index", index)("bindings", bindings)("pieces", notes)("asked_groups", asked_groups);
    data("follows_addresses", follows_addresses)("addressable", addressable);
    device.journal.note("data", data);
}
